// The rules of the ops that hold a user's code: custom ops, custom derivatives and probes.
#include <algorithm>
#include <string>
#include <utility>

#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"
#include "muricea/ops/batching/sweep.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"
#include "muricea/ops/transforms/forward.h"

namespace muricea {
namespace {

Exprs checked_gradients(const Pullback& pullback, Exprs gradients) {
  const std::span<const Expr> operands = differentiated_operands(pullback.node());
  const std::string whose =
      format("{}: the derivative of {}", pullback.caller, formula(pullback.node()));
  if (gradients.size() != operands.size()) {
    fail<ShapeError>("{} has to give a gradient for each operand: {}, not {}", whose,
                     operands.size(), gradients.size());
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (Node::is_absent(gradients[i]) || is_exact(operands[i].dtype())) continue;
    const TensorType given = Node::of(gradients[i]).type();
    if (given.shape != operands[i].shape()) {
      fail<ShapeError>("{} gives {} for {}, of another shape", whose, given, describe(operands[i]));
    }
    if (given.dtype != operands[i].dtype()) {
      fail<TypeError>("{} gives {} for {}, of another dtype", whose, given, describe(operands[i]));
    }
  }
  return gradients;
}

void require_complete(const Call& call, const CustomOp& op) {
  const bool has_several = op.multi_shape_rule || op.multi_cpu;
  if (has_several && (op.shape_rule || op.cpu))
    call.refuse<Error>("the op mixes shape_rule or cpu with multi_shape_rule or multi_cpu");
  const std::string_view prefix = has_several ? "multi_" : "";
  if (!op.shape_rule && !op.multi_shape_rule)
    call.refuse<Error>("the op has no {}shape_rule", prefix);
  if (!op.cpu && !op.multi_cpu)
    call.refuse<Error>("the op has no {}cpu function, which a fallback needs", prefix);
  if (op.has_effects && !op.cuda_source.empty())
    call.refuse<Error>("an op that has_effects cannot have a CUDA kernel");
}

// Maps the user's VJP for one item, which is that of the node `item`, over a batch. The VJP's
// operands are those of the item, and then the mask of the running items if the batch has one.
Derivative batched_derivative(Batch outer, Expr item) {
  return [outer = std::move(outer), item = std::move(item)](const Exprs& operands,
                                                            const Expr& result, const Expr& g) {
    const std::span<const Expr> own = differentiated_operands(Node::of(item));
    const Gradient incoming = {parameter("a gradient", Node::of(item).type())};
    Batch batch = outer;
    if (operands.size() > own.size()) batch.is_running = operands.back();
    for (std::size_t i = 0; i < own.size(); ++i) batch.replace(own[i], operands[i]);
    batch.replace(item, result);
    batch.replace(incoming.value, g);

    const NodeTest always = [](const Node&) { return true; };
    Exprs gradients = Node::of(item).op->vjp({batch.caller, item, {&incoming, 1}, always, always});
    for (std::size_t i = 0; i < own.size(); ++i) {
      Expr& x = gradients[i];
      if (Node::is_absent(x) || is_exact(own[i].dtype())) continue;
      x = batch.while_running(batch.mapped(map_over(batch, {&x, 1})[0], own[i].shape()), 0);
      if (operands[i].shape() == own[i].shape()) x = sum(x, 0);
    }
    gradients.resize(operands.size());
    return gradients;
  };
}

}  // namespace

ResultTypes op::Custom::types(const Signature& in) const {
  require_complete(in, *definition);
  std::vector<TensorType> operands;
  operands.reserve(in.size());
  for (const Expr& x : in.operands()) operands.push_back(Node::of(x).type());
  const std::vector<TensorType> results = definition->shape_rule
                                              ? std::vector{definition->shape_rule(operands)}
                                              : definition->multi_shape_rule(operands);
  for (const TensorType& result : results) check_shape(in.name(), result.shape);
  const auto is_empty = [](const TensorType& type) { return type.shape.count() == 0; };
  if (definition->has_effects && std::ranges::all_of(results, is_empty)) {
    in.refuse<ShapeError>(
        "an op that has_effects needs a result that is not empty, or it is never called");
  }
  return definition->shape_rule ? ResultTypes(results[0]) : ResultTypes(results);
}

Exprs op::Custom::vjp(const Pullback& pullback) const {
  if (!derivative) {
    fail<Error>(
        "{}: {} has no derivative; pass one to {}custom(), or use stop_gradient. A saved graph "
        "holds none, so take the gradient before save_graph",
        pullback.caller, formula(pullback.node()), definition->shape_rule ? "" : "multi_");
  }
  const Exprs results = results_of(pullback.result);
  Exprs gradients(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Expr& g = pullback.gradients[i].value;
    const DType dtype = results[i].dtype();
    if (is_exact(dtype)) continue;
    gradients[i] = Node::is_absent(g) ? zeros(results[i].shape(), dtype) : convert(g, dtype);
  }
  return checked_gradients(pullback, derivative(pullback.node().operands, results, gradients));
}

Exprs op::Custom::jvp(const Pushforward& pushforward) {
  return by_transposing_the_vjp(pushforward);
}

Exprs op::Custom::vmap(const Batching& batching) { return one_item_at_a_time(batching); }

TensorType op::CustomVjp::types(const Signature& in) { return in.type(0); }

Exprs op::CustomVjp::vjp(const Pullback& pullback) const {
  if (!derivative) {
    fail<Error>(
        "{}: a saved graph does not hold the derivative of {}; take the gradient before save_graph",
        pullback.caller, caller);
  }
  const std::span<const Expr> operands = differentiated_operands(pullback.node());
  const Expr g = convert(pullback.gradient(), pullback.result.dtype());
  return checked_gradients(pullback,
                           derivative({operands.begin(), operands.end()}, pullback.result, g));
}

Exprs op::CustomVjp::jvp(const Pushforward& pushforward) {
  return by_transposing_the_vjp(pushforward);
}

Exprs op::CustomVjp::vmap(const Batching& batching) const {
  Exprs operands = batching.operands;
  operands[0] = batching.mapped(0);
  if (!derivative) return {apply_op(*this, operands)};
  if (!Node::is_absent(batching.batch.is_running)) operands.push_back(batching.batch.is_running);
  return {
      apply_op(CustomVjp{caller, batched_derivative(batching.batch, batching.result)}, operands)};
}

TensorType op::Probe::types(const Signature& in) {
  in.refuse<Error>("only the compiler makes a probe");
}

}  // namespace muricea
