#include "muricea/compiler/passes/unroll_short_axes.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "muricea/compiler/fusion/recompute.h"
#include "muricea/compiler/fusion/thin_weights.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/shapes.h"
#include "muricea/vm/ir/unroll.h"

namespace muricea {
namespace {

// With fewer points than this, launches take the time and unrolling would only slow the compile.
constexpr std::int64_t kFewestPoints = 1 << 14;
// An axis this short is unrolled even if its operand is read from memory, with that stride.
constexpr std::int64_t kShortInMemory = 4;
// These limits keep the unrolled ops within one kernel, with room for their users.
constexpr std::int64_t kMostTerms = kMostPartsInAKernel;
constexpr std::int64_t kMostNodes = 112;
constexpr std::int64_t kMostLoads = 32;

// Replaces each of the values by its slices along the axis.
Exprs sliced(const Exprs& values, int axis) {
  Exprs slices;
  for (const Expr& x : values) {
    for (std::int64_t i = 0; i < x.shape()[axis]; ++i) slices.push_back(slice(x, axis, i, i + 1));
  }
  return slices;
}

Expr as_dtype(const Expr& x, DType dtype) {
  return x.dtype() == dtype ? x : Node{op::Cast{}, dtype, x.shape(), {x}}.into_expr();
}

Expr widened(const Expr& x) { return is_half(x.dtype()) ? as_dtype(x, f32) : x; }

Expr combined(Opcode opcode, Exprs terms) {
  return combined_in_pairs(std::move(terms), [opcode](const Expr& a, const Expr& b) {
    return Node{op::Elementwise{opcode}, a.dtype(), a.shape(), {a, b}}.into_expr();
  });
}

Expr unrolled_reduction(const Node& node, Opcode opcode) {
  Exprs terms = node.operands;
  for (int axis = 0; axis < node.shape.rank(); ++axis) {
    if (node.as<op::Reduce>()->axes[axis]) terms = sliced(terms, axis);
  }
  std::ranges::transform(terms, terms.begin(), widened);
  return as_dtype(combined(opcode, std::move(terms)), node.dtype);
}

Expr split_reduction(const Node& node, int axis) {
  Exprs parts = sliced(node.operands, axis);
  for (Expr& part : parts) {
    Node reduction{node.op, node.dtype, node.shape, {part}};
    reduction.shape[axis] = 1;
    part = std::move(reduction).into_expr();
  }
  return Node{op::Concat{axis}, node.dtype, node.shape, std::move(parts)}.into_expr();
}

Expr product(const Expr& a, const Expr& b, const Shape& shape) {
  return combined(Opcode::multiply,
                  {widened(broadcast_to(a, shape)), widened(broadcast_to(b, shape))});
}

Expr as_sum_of_outer_products(const Node& node) {
  const int rank = node.shape.rank();
  Exprs terms = sliced({node.operands[0]}, rank - 1);
  const Exprs rows = sliced({node.operands[1]}, rank - 2);
  for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = product(terms[i], rows[i], node.shape);
  return as_dtype(combined(Opcode::add, std::move(terms)), node.dtype);
}

// Writes the matmul as a sum of products for each of its rows, each of its columns, or each of
// both.
Expr as_sums(const Node& node, bool by_rows, bool by_columns) {
  const int rank = node.shape.rank();
  // The terms have the axes [..., m, k, n].
  Exprs rows = {expand_dims(node.operands[0], rank)};
  Exprs columns = {expand_dims(node.operands[1], rank - 2)};
  if (by_rows) rows = sliced(rows, rank - 2);
  if (by_columns) columns = sliced(columns, rank);
  Shape terms = rows[0].shape();
  terms[-1] = columns[0].shape()[-1];
  Shape results = terms;
  results[-2] = 1;

  Exprs sums;
  sums.reserve(rows.size() * columns.size());
  const op::Reduce sum = {Reducer::sum, AxisSet().set(rank - 1)};
  for (const Expr& row : rows) {
    for (const Expr& column : columns) {
      const Expr all = product(row, column, terms);
      sums.push_back(as_dtype(Node{sum, all.dtype(), results, {all}}.into_expr(), node.dtype));
    }
  }
  return reshape(concat(sums, by_rows ? rank - 2 : rank), node.shape);
}

int last_long_axis(const Shape& shape) {
  int axis = shape.rank() - 1;
  while (axis > 0 && shape[axis] == 1) --axis;
  return axis;
}

// Vectors that lie across [n, 3] points read them with a stride of 3. This puts a [3, n] view
// between them and their broadcast, which changes no value and which fusion can choose to copy
// (`through_views_or_to_copy`). A point has at most `longest` components.
std::optional<Expr> with_transposed_view(const Node& broadcast, std::int64_t longest) {
  const Expr& x = broadcast.operands[0];
  const std::int64_t count = x.shape().count();
  if (count < 2 || broadcast.shape.count() < kFewestPoints) return std::nullopt;
  const int axis = last_long_axis(x.shape());
  const std::int64_t length = x.shape()[axis];
  if (length > longest || length == count || broadcast.shape.count() / count < kMostTerms)
    return std::nullopt;
  const Expr columns = transpose(reshape(x, {count / length, length}));
  return broadcast_to(reshape(transpose(columns), x.shape()), broadcast.shape);
}

class Unroller {
 public:
  /// `order` lists the nodes after their operands.
  explicit Unroller(std::span<const Expr> order) {
    for (const Expr& x : std::views::reverse(order)) {
      const Node& node = Node::of(x);
      std::int64_t results = fewest_results(node);
      if (node.is<op::Reduce>()) {
        results = node.shape.count();
        if (results > 0 && recomputation_.expansion(node.operand(0)) >= kMostTerms)
          in_pairwise_sum_.insert(node);
      } else if (!is_pointwise(node) && !node.is_view()) {
        continue;
      }
      for (const Expr& operand : node.operands) {
        fewest_results_[Node::of(operand)] = std::min(results, fewest_results(Node::of(operand)));
        if (in_pairwise_sum_.contains(node)) in_pairwise_sum_.insert(Node::of(operand));
      }
    }
  }

  /// `original` is the node as it was before its operands were rewritten.
  std::optional<Expr> unrolled(const Node& node, const Node& original) {
    if (node.is<op::Broadcast>())
      return with_transposed_view(
          node, in_pairwise_sum_.contains(original) ? kLongestShortRow : kMostTerms);
    if (node.is<op::Matmul>()) return unrolled_matmul(node);
    const auto* reduce = node.as<op::Reduce>();
    if (reduce == nullptr || node.operand(0).shape.count() < kFewestPoints) return std::nullopt;
    const std::optional<Opcode> opcode = combining_opcode(reduce->reducer, node.dtype);
    if (opcode && is_worth_unrolling(node, fewest_results(original) < node.shape.count()))
      return unrolled_reduction(node, *opcode);
    const std::optional<int> axis = short_kept_axis(node);
    return axis ? std::optional(split_reduction(node, *axis)) : std::nullopt;
  }

 private:
  std::int64_t fewest_results(const Node& node) const {
    const std::int64_t* found = fewest_results_.find(node);
    return found != nullptr ? *found : kMaxElements;
  }

  std::optional<Expr> unrolled_matmul(const Node& node) {
    if (node.shape.count() == 0) return std::nullopt;
    const std::int64_t k = node.operand(0).shape[-1];
    if (k <= kShortInMemory) {
      if (node.shape.count() < kFewestPoints) return std::nullopt;
      return as_sum_of_outer_products(node);
    }
    if (node.shape.rank() == kMaxRank) return std::nullopt;
    const std::int64_t m = node.shape[-2];
    const std::int64_t n = node.shape[-1];
    if (k >= kFewestPoints && m * n <= kMostTerms && m + n < kMostTerms)
      return as_sums(node, /*by_rows=*/true, /*by_columns=*/true);
    // A matmul would have an expanded operand stored, while a sum computes it on the way.
    // A matmul of few rows unpacks its weights itself.
    if (const Node* weights = thin_weights_of(node);
        weights != nullptr && unpacks_integers(*weights))
      return std::nullopt;
    const bool few_rows = m <= kShortInMemory;
    const bool few_columns = n <= kShortInMemory;
    if ((few_rows && is_expanded(node.operand(1))) || (few_columns && is_expanded(node.operand(0))))
      return as_sums(node, few_rows, few_columns);
    return std::nullopt;
  }

  bool is_expanded(const Node& operand) {
    const Node* base = &operand;
    while (base->is<op::Reshape>() || base->is<op::Transpose>()) base = &base->operand(0);
    return recomputation_.beats_storing(*base, 2);
  }

  bool fits_a_kernel(const Node& operand, std::int64_t copies) {
    if (copies > kMostTerms) return false;
    const Recomputation::Cost cost = recomputation_.cost_of(operand);
    return copies <= kShortInMemory ||
           (copies * (cost.nodes + 1) <= kMostNodes && copies * cost.loads <= kMostLoads);
  }

  // A reduction kernel is the quicker way to read short rows that lie in memory. So they are only
  // unrolled if that lets a second reduction take the results from registers.
  bool is_worth_unrolling(const Node& reduction, bool feeds_a_reduction) {
    const Node& operand = reduction.operand(0);
    const std::int64_t terms = operand.shape.count() / reduction.shape.count();
    if (recomputation_.expansion(operand) > 1) return fits_a_kernel(operand, terms);
    return terms <= kShortInMemory && feeds_a_reduction &&
           recomputation_.cost_of(operand).reads_only_stored;
  }

  // If the last axis is short and kept, its points share much of their work, as the three
  // components of a force share a distance. One thread then takes all of them.
  std::optional<int> short_kept_axis(const Node& reduction) {
    const Node& operand = reduction.operand(0);
    const int axis = last_long_axis(operand.shape);
    const std::int64_t length = reduction.shape[axis];
    const bool splits = length > 1 && recomputation_.expansion(operand) >= kMostTerms &&
                        fits_a_kernel(operand, length);
    return splits ? std::optional(axis) : std::nullopt;
  }

  Recomputation recomputation_;
  /// For each node, the fewest results of any reduction that it feeds through elementwise ops.
  NodeMap<std::int64_t> fewest_results_;
  /// The reductions of values that are computed from far fewer, and the nodes that compute those.
  NodeSet in_pairwise_sum_;
};

}  // namespace

std::vector<Expr> unroll_short_axes(std::span<const Expr> roots) {
  Unroller unroller(topological_order(roots));
  return rewrite(roots, [&unroller](const Expr& x, const Node& original) {
    const Node& node = Node::of(x);
    const std::optional<Expr> unrolled = unroller.unrolled(node, original);
    if (!unrolled) return x;
    return node.name.empty() ? *unrolled : named(*unrolled, node.name);
  });
}

bool has_few_terms(const Node& node) {
  if (node.shape.count() == 0) return false;
  if (node.is<op::Matmul>()) return node.operand(0).shape[-1] <= kShortInMemory;
  const auto* reduce = node.as<op::Reduce>();
  return reduce != nullptr && combining_opcode(reduce->reducer, node.dtype) &&
         node.operand(0).shape.count() <= kShortInMemory * node.shape.count();
}

std::vector<Expr> unroll_few_terms(std::span<const Expr> roots) {
  return rewrite(roots, [](const Expr& x, const Node&) {
    const Node& node = Node::of(x);
    if (!has_few_terms(node)) return x;
    const auto* reduce = node.as<op::Reduce>();
    return reduce == nullptr
               ? as_sum_of_outer_products(node)
               : unrolled_reduction(node, combining_opcode(reduce->reducer, node.dtype).value());
  });
}

}  // namespace muricea
