#include "muricea/compiler/fold_constants.h"

#include "muricea/compiler/compile.h"
#include "muricea/compiler/passes/snapshot_constants.h"
#include "muricea/compiler/planning/planning.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/shapes.h"
#include "muricea/vm/run/executor.h"

namespace muricea {
namespace {

// A value of up to this many elements costs nothing to keep.
constexpr std::int64_t kFewElements = 64;

// Whether the node can be evaluated at compile time if its operands can. Gathers and scatters are
// excluded, because an IndexError has to be thrown by the run and not by the compiler.
bool is_foldable(const Node& node) {
  if (const auto* constant = node.as<op::Constant>()) return constant->tensor.device().is_cpu();
  return !node.is_given() && !node.is<op::Gather>() && !node.is<op::Scatter>() &&
         !node.has_several_results() && !node.is(Form::composite) && !node.op.traits().is_unique;
}

// Gives each foldable node the bytes of constants that it could replace. A node's bytes are shared
// among its users, so that those cannot together take more.
NodeMap<double> replaced_bytes(std::span<const Expr> roots, std::int64_t most_elements) {
  NodeMap<int> users;
  for (const Expr& root : roots) ++users[Node::of(root)];
  for_each_node(roots, {}, [&users](const Expr& x) {
    for (const Expr& operand : Node::of(x).operands) ++users[Node::of(operand)];
  });
  NodeMap<double> replaced;
  for_each_node(roots, {}, [&](const Expr& x) {
    const Node& node = Node::of(x);
    if (node.shape.count() > most_elements || !is_foldable(node)) return;
    auto bytes = static_cast<double>(node.is_given() ? byte_size(node.dtype, node.shape) : 0);
    for (const Expr& operand : node.operands) {
      const double* own = replaced.find(Node::of(operand));
      if (own == nullptr) return;
      bytes += *own / users[Node::of(operand)];
    }
    replaced[node] = bytes;
  });
  return replaced;
}

// Finds the last nodes that are worth folding, through values of at most `most_elements`.
std::vector<Expr> largest_foldable(std::span<const Expr> roots, std::int64_t most_elements) {
  const NodeMap<double> replaced = replaced_bytes(roots, most_elements);
  const auto is_worth_folding = [&replaced](const Node& node) {
    const double* bytes = replaced.find(node);
    if (bytes == nullptr || node.is_view()) return false;
    if (node.operands.empty()) return node.is<op::Constant>() && node.shape.count() == 1;
    return node.shape.count() <= kFewElements ||
           static_cast<double>(byte_size(node.dtype, node.shape)) <= *bytes + 0.5;
  };
  NodeSet seen;
  std::vector<Expr> found;
  std::vector<Expr> waiting(roots.begin(), roots.end());
  while (!waiting.empty()) {
    const Expr x = std::move(waiting.back());
    waiting.pop_back();
    const Node& node = Node::of(x);
    if (!seen.insert(node)) continue;
    if (is_worth_folding(node)) {
      found.push_back(x);
    } else {
      waiting.insert(waiting.end(), node.operands.begin(), node.operands.end());
    }
  }
  return found;
}

std::vector<Tensor> evaluate(std::span<const Expr> values, const Backends& backends) {
  const auto program = lower({}, values, {}, fuse(values, true), {}).program;
  const Planner on_the_host = [&](const PlanConstraints& constraints, Counters& counters) {
    return make_plan(*program, {.placement = Placement::cpu}, backends, constraints, counters);
  };
  return Executor(program, backends, on_the_host).run({});
}

Expr as_constant(const Tensor& value) {
  if (value.shape().count() > kFewElements) return shared_with_other_machines(value);
  if (value.shape().count() != 1) return value;
  return reshape(literal(Scalar(value.dtype(), value.data())), value.shape());
}

}  // namespace

std::vector<Expr> fold_constants(std::span<const Expr> roots, bool of_any_size,
                                 const Backends& backends) {
  const std::vector<Expr> found =
      largest_foldable(roots, of_any_size ? kMaxElements : kFewElements);
  if (found.empty()) return {roots.begin(), roots.end()};

  const std::vector<Tensor> values = evaluate(found, backends);
  NodeMap<Expr> constants;
  for (std::size_t i = 0; i < found.size(); ++i) {
    constants[Node::of(found[i])] = as_constant(values[i]);
  }
  return rewrite(roots, [&constants](const Expr& x, const Node& original) {
    const Expr* constant = constants.find(original);
    return constant != nullptr ? *constant : x;
  });
}

}  // namespace muricea
