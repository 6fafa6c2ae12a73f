#include "muricea/compiler/fold_constants.h"

#include "muricea/compiler/compile.h"
#include "muricea/compiler/invariants.h"
#include "muricea/compiler/passes/snapshot_constants.h"
#include "muricea/compiler/planning/planning.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/shapes.h"
#include "muricea/vm/run/executor.h"

namespace muricea {
namespace {

// Finds the last nodes that are worth folding, through values of at most `most_elements`.
std::vector<Expr> largest_foldable(std::span<const Expr> roots, std::int64_t most_elements) {
  const Invariants foldable(roots, [most_elements](const Node& node) {
    const auto* constant = node.as<op::Constant>();
    return node.shape.count() <= most_elements &&
           (constant != nullptr ? constant->tensor.device().is_cpu() : !node.is<op::Variable>());
  });
  return outermost(roots, [&foldable](const Node& node) {
    if (node.is<op::Constant>()) return node.shape.count() == 1 && foldable.contains(node);
    return foldable.is_compact(node, /*growth=*/1);
  });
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
