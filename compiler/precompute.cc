#include "muricea/compiler/precompute.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/thin_weights.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/compiler/invariants.h"
#include "muricea/compiler/shared_precomputations.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// The largest value of Variables that is precomputed without a request.
constexpr std::int64_t kMostSmallElements = 1 << 14;

// Finds the invariants that cost a run more than their arithmetic: those that need a kernel of
// their own, and those that a broadcast has computed again for many points. Any other is computed
// in passing, by an elementwise kernel or as a thin matmul loads its weights.
NodeSet costly_invariants(std::span<const Expr> roots, const Invariants& invariants) {
  const std::vector<Expr> nodes = topological_order(roots);
  NodeSet costly;
  const auto is_costly = [&costly](const Expr& x) { return costly.contains(Node::of(x)); };
  for (const Expr& x : nodes) {
    const Node& node = Node::of(x);
    if (node.operands.empty() || !invariants.contains(node)) continue;
    if ((!is_pointwise(node) && !node.is_view()) || std::ranges::any_of(node.operands, is_costly))
      costly.insert(node);
  }
  NodeSet in_thin_weights;
  for (const Expr& x : std::views::reverse(nodes)) {
    const Node& node = Node::of(x);
    if (const Node* weights = node.is<op::Matmul>() ? thin_weights_of(node) : nullptr) {
      in_thin_weights.insert(*weights);
      continue;
    }
    if (in_thin_weights.contains(node) &&
        (is_pointwise(node) || node.is_view() || node.is<op::Gather>())) {
      for (const Expr& operand : node.operands) in_thin_weights.insert(Node::of(operand));
      continue;
    }
    const bool burdens_operands =
        invariants.contains(node)
            ? node.is<op::Broadcast>() || (is_costly(x) && (node.is_view() || node.is<op::Cast>()))
            : !is_pointwise(node);
    if (!burdens_operands) continue;
    for (const Expr& operand : node.operands) costly.insert(Node::of(operand));
  }
  return costly;
}

// A matmul reads narrow and quantised weights as they are stored, which decides its method and its
// rounding. So it has to see the cast or the formula.
bool widens_stored_values(const Node& node) {
  return (node.is<op::Cast>() && size_of(node.dtype) > size_of(node.operand(0).dtype)) ||
         (!is_exact(node.dtype) && unpacks_integers(node));
}

std::vector<Expr> values_to_precompute(std::span<const Expr> roots,
                                       const PrecomputeOptions& options) {
  const Invariants invariants(roots, options.updated);
  NodeSet requested;
  for (const Expr& x : options.requested) requested.insert(through_reshapes(Node::of(x)));
  const NodeSet costly = options.is_automatic ? costly_invariants(roots, invariants) : NodeSet();

  return outermost(roots, [&](const Node& node) {
    if (!invariants.contains(node) || node.operands.empty() || node.shape.count() == 0)
      return false;
    if (requested.contains(node)) return true;
    if (!options.is_automatic) return false;
    // The factors of a 16-bit layer are often in f32, and so have twice the bytes.
    const bool is_worth_keeping = node.is_or_depends_on<op::Variable>()
                                      ? node.shape.count() <= kMostSmallElements &&
                                            costly.contains(node) && invariants.is_compact(node, 2)
                                      : invariants.is_compact(node, 1);
    return is_worth_keeping && !widens_stored_values(node);
  });
}

// Sorts the values into groups that share no computed node, by union-find.
std::vector<std::vector<Expr>> independent_groups(std::span<const Expr> values) {
  std::vector<std::size_t> parents;
  const auto set_of = [&parents](std::size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  NodeSet is_value;
  for (const Expr& x : values) is_value.insert(Node::of(x));
  // Given values, numbers and views of them have no entry, since sharing those saves nothing.
  NodeMap<std::size_t> numbers;
  for_each_node(values, {}, [&](const Expr& x) {
    const Node& node = Node::of(x);
    const bool is_free =
        node.operands.empty() || (node.is_view() && numbers.find(node.operand(0)) == nullptr);
    if (is_free && !is_value.contains(node)) return;
    const std::size_t number = numbers[node] = parents.size();
    parents.push_back(number);
    for (const Expr& operand : node.operands) {
      if (const std::size_t* other = numbers.find(Node::of(operand)))
        parents[set_of(*other)] = number;
    }
  });
  std::vector<std::vector<Expr>> groups(parents.size());
  for (const Expr& x : values) groups[set_of(numbers[Node::of(x)])].push_back(x);
  std::erase_if(groups, [](const std::vector<Expr>& group) { return group.empty(); });
  return groups;
}

void build(Precomputation& precomputation, std::span<const Expr> values,
           const PrecomputeOptions& options) {
  precomputation.program = options.compile(values);
  precomputation.placeholders.reserve(values.size());
  for (const Expr& x : values) {
    const Node& node = Node::of(x);
    precomputation.placeholders.push_back(std::make_shared<VariableState>(
        node.type(), [] { return Tensor(); }, node.name.empty() ? "precomputed" : node.name));
  }
}

}  // namespace

void Precomputed::attach_to(Program& program) const {
  if (precomputations.empty()) return;
  std::unordered_set<const VariableState*> read;
  for (const auto& variable : program.variables) read.insert(variable.get());
  for (const auto& each : precomputations) {
    std::size_t results_read = 0;
    // A graph may have the same precomputation twice. Erasing its placeholders attaches it once.
    for (const auto& placeholder : each->placeholders)
      results_read += read.erase(placeholder.get());
    if (results_read > 0) program.precomputations.push_back(each);
  }
}

Precomputed precompute(std::span<const Expr> roots, const PrecomputeOptions& options) {
  Precomputed result{{roots.begin(), roots.end()}, {}};
  if (!options.is_automatic && options.requested.empty()) return result;
  const std::vector<Expr> values = values_to_precompute(roots, options);
  if (values.empty()) return result;

  NodeMap<Expr> placeholders;
  for (const std::vector<Expr>& group : independent_groups(values)) {
    const auto& precomputation = result.precomputations.emplace_back(
        shared_precomputation(group, [&](Precomputation& blank) { build(blank, group, options); }));
    for (std::size_t i = 0; i < group.size(); ++i)
      placeholders[Node::of(group[i])] = variable_node(precomputation->placeholders[i]);
  }
  result.roots = rewrite(roots, [&placeholders](const Expr& x, const Node& original) {
    const Expr* placeholder = placeholders.find(original);
    return placeholder != nullptr ? *placeholder : x;
  });
  return result;
}

}  // namespace muricea
