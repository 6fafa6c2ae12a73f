#include "muricea/compiler/fold_constants.h"

#include "muricea/compiler/compile.h"
#include "muricea/compiler/planning/planning.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/shapes.h"
#include "muricea/vm/run/executor.h"

namespace muricea {
namespace {

constexpr std::int64_t kMostFoldedElements = 64;

// Whether the node can be evaluated at compile time if its operands can. Gathers and scatters are
// excluded, because an IndexError has to be thrown by the run and not by the compiler.
bool is_foldable(const Node& node) {
  if (node.shape.count() > kMostFoldedElements) return false;
  if (const auto* constant = node.as<op::Constant>()) return constant->tensor.device().is_cpu();
  return !node.is_given() && !node.is<op::Gather>() && !node.is<op::Scatter>() &&
         !node.has_several_results() && !node.is(Form::composite) && !node.op.traits().is_unique;
}

// Finds the maximal foldable subgraphs: foldable nodes that are roots or have an unfoldable user.
std::vector<Expr> largest_foldable(std::span<const Expr> roots) {
  NodeSet foldable;
  NodeSet chosen;
  std::vector<Expr> found;
  const auto choose = [&](const Expr& used) {
    const Expr* x = &used;
    if (!foldable.contains(Node::of(*x))) return;
    while (Node::of(*x).is_view()) x = Node::of(*x).operands.data();
    const Node& node = Node::of(*x);
    const bool is_scalar_tensor = node.is<op::Constant>() && node.shape.count() == 1;
    if ((!node.operands.empty() || is_scalar_tensor) && chosen.insert(node)) {
      found.push_back(*x);
    }
  };
  for_each_node(roots, {}, [&](const Expr& x) {
    const Node& node = Node::of(x);
    const auto known = [&](const Expr& operand) { return foldable.contains(Node::of(operand)); };
    if (is_foldable(node) && std::ranges::all_of(node.operands, known)) {
      foldable.insert(node);
    } else {
      std::ranges::for_each(node.operands, choose);
    }
  });
  std::ranges::for_each(roots, choose);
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
  if (value.shape().count() != 1) return value;
  return reshape(literal(Scalar(value.dtype(), value.data())), value.shape());
}

}  // namespace

std::vector<Expr> fold_constants(std::span<const Expr> roots, const Backends& backends) {
  const std::vector<Expr> found = largest_foldable(roots);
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
