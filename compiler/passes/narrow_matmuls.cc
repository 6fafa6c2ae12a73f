#include "muricea/compiler/passes/narrow_matmuls.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <utility>

#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/reductions.h"

namespace muricea {
namespace {

// The chain of views from a node down to its base, the first node that is not a view. A named view
// also ends the chain, so that it is preserved.
struct ViewChain {
  explicit ViewChain(const Node& top) : base(&top) {
    for (; base->is_view() && base->name.empty(); base = &base->operand(0)) views.push_back(base);
  }

  /// Applies the same views to x, which must have the base's shape.
  Expr over(Expr x) const {
    for (const Node* view : std::views::reverse(views)) {
      x = Node{view->op->for_dtype(x.dtype()), x.dtype(), view->shape, {x}}.into_expr();
    }
    return x;
  }

  const Node* base;
  std::vector<const Node*> views;
};

bool is_byte(DType dtype) { return dtype == i8 || dtype == u8; }

Expr cast_node(const Expr& x, DType dtype) {
  return x.dtype() == dtype ? x : Node{op::Cast{}, dtype, x.shape(), {x}}.into_expr();
}

// A matmul whose operands are both views of casts.
struct CastOperands {
  static std::optional<CastOperands> of(const Node& node) {
    if (!node.is<op::Matmul>()) return std::nullopt;
    CastOperands both = {node, {ViewChain(node.operand(0)), ViewChain(node.operand(1))}};
    const auto is_cast = [](const ViewChain& chain) { return chain.base->is<op::Cast>(); };
    return std::ranges::all_of(both.chains, is_cast) ? std::optional(both) : std::nullopt;
  }

  const Expr& source(int number) const { return chains[number].base->operands[0]; }
  DType dtype_of(int number) const { return source(number).dtype(); }
  /// The same matmul of other sources, with a result of `dtype`.
  Expr over(const Expr& a, const Expr& b, DType dtype) const {
    Node other = matmul;
    other.dtype = dtype;
    other.operands = {chains[0].over(a), chains[1].over(b)};
    return std::move(other).into_expr();
  }

  const Node& matmul;
  std::array<ViewChain, 2> chains;
};

// Either 16-bit float holds every byte exactly.
std::optional<Expr> on_16_bit_floats(const Node& node) {
  const std::optional<CastOperands> x = CastOperands::of(node);
  if (!x || node.operand(0).dtype != f32) return std::nullopt;
  const DType half = is_half(x->dtype_of(0)) ? x->dtype_of(0) : x->dtype_of(1);
  const auto fits = [&](int i) { return x->dtype_of(i) == half || is_byte(x->dtype_of(i)); };
  if (!is_half(half) || !fits(0) || !fits(1)) return std::nullopt;
  return x->over(cast_node(x->source(0), half), cast_node(x->source(1), half), f32);
}

// Tensor cores take bytes of one sign, so the u8 operand is moved down into the range of an i8.
Expr sums_of_mixed_bytes(const CastOperands& x) {
  constexpr int kMoved = 128;
  const int moved = x.dtype_of(0) == u8 ? 0 : 1;
  std::array sources = {x.source(0), x.source(1)};
  sources[moved] = cast(cast(sources[moved], i32) - kMoved, i8);
  const Expr other = x.chains[1 - moved].over(cast(sources[1 - moved], i32));
  return x.over(sources[0], sources[1], i32) +
         kMoved * cast(sum(other, moved == 0 ? -2 : -1, true), i32);
}

std::optional<Expr> on_bytes(const Node& node) {
  // Smaller matmuls have methods that do well with floats, and would not pay for further kernels.
  constexpr std::int64_t kShortestSide = 64;
  constexpr std::int64_t kLongestExactSum = INT32_MAX / (UINT8_MAX * UINT8_MAX);
  const std::optional<CastOperands> x = CastOperands::of(node);
  if (!x || !is_byte(x->dtype_of(0)) || !is_byte(x->dtype_of(1))) return std::nullopt;
  const bool is_mixed = x->dtype_of(0) != x->dtype_of(1);
  const DType wide = node.operand(0).dtype;
  if (wide == i32 && !is_mixed) return x->over(x->source(0), x->source(1), i32);

  const std::int64_t k = node.operand(0).shape[-1];
  const bool is_exact = wide == i32 || ((wide == f32 || is_half(wide)) && k <= kLongestExactSum);
  if (!is_exact || !node.name.empty() ||
      std::min({node.shape[-2], node.shape[-1], k}) < kShortestSide) {
    return std::nullopt;
  }
  return cast_node(is_mixed ? sums_of_mixed_bytes(*x) : x->over(x->source(0), x->source(1), i32),
                   node.dtype);
}

bool rounds_a_wide_matmul(const Node& node, const ViewChain& chain) {
  const Node& matmul = *chain.base;
  return matmul.is<op::Matmul>() && matmul.name.empty() && matmul.dtype == f32 &&
         matmul.operand(0).dtype == node.dtype;
}

// Folds casts to 16 bits into the matmuls that feed them. A matmul whose f32 result has another
// user is left alone, since it would have to be computed twice.
std::vector<Expr> with_narrow_results(std::span<const Expr> roots) {
  NodeMap<int> users;
  for (const Expr& root : roots) ++users[Node::of(root)];
  for_each_node(roots, {}, [&users](const Expr& x) {
    for (const Expr& operand : Node::of(x).operands) ++users[Node::of(operand)];
  });
  return rewrite(roots, [&users](const Expr& x, const Node& original) {
    if (!original.is<op::Cast>() || !is_half(original.dtype) || !original.name.empty()) return x;
    const ViewChain old(original.operand(0));
    const auto is_shared = [&users](const Node* node) { return users[*node] > 1; };
    if (!rounds_a_wide_matmul(original, old) || is_shared(old.base) ||
        std::ranges::any_of(old.views, is_shared)) {
      return x;
    }
    const ViewChain chain(Node::of(x).operand(0));
    Node matmul = *chain.base;
    matmul.dtype = original.dtype;
    return chain.over(std::move(matmul).into_expr());
  });
}

}  // namespace

std::vector<Expr> narrow_matmuls(std::span<const Expr> roots, Precision precision) {
  bool found = false;
  const std::vector<Expr> narrowed = rewrite(
      roots,
      [&found, precision](const Expr& x, const Node&) {
        if (precision == Precision::ieee && x.dtype() == f32) return x;
        const std::optional<Expr> on_halves = on_16_bit_floats(Node::of(x));
        found = found || on_halves;
        const Expr narrow = on_halves.value_or(x);
        return on_bytes(Node::of(narrow)).value_or(narrow);
      },
      has_none_of<op::Matmul>);
  return found ? with_narrow_results(narrowed) : narrowed;
}

}  // namespace muricea
