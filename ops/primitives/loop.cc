// The rules of loops, and of the results of any node that has several.
#include <algorithm>

#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/node_map.h"
#include "muricea/ops/batching/loop_batching.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"
#include "muricea/ops/transforms/loops/loop_adjoint.h"
#include "muricea/ops/transforms/loops/loop_tangent.h"

namespace muricea {
namespace {

TensorType type_of(const Expr& x) { return Node::of(x).type(); }

void require_parameters(const Call& call, const LoopBody& body) {
  NodeSet seen;
  for (const Exprs* list : {&body.states, &body.slices}) {
    for (const Expr& x : *list) {
      if (!Node::of(x).is<op::Parameter>() || !seen.insert(Node::of(x)))
        call.refuse<Error>("each state and slice has to be a parameter of its own");
    }
  }
}

void require_closed(const Call& call, const LoopBody& body) {
  const NodeTest is_parameter = one_of(body.parameters());
  for_each_node(body.results(), is_parameter, [&](const Expr& x) {
    const Node& node = Node::of(x);
    if (!is_parameter(node) && (node.is_given() || node.is<op::Draw>())) {
      call.refuse<Error>("the body uses {} without capturing it", describe(x));
    }
  });
  const NodeTest is_capture = one_of(body.captures);
  const auto is_counter = [&](const Expr& x) {
    return !Node::is_absent(x) && is_parameter(Node::of(x)) && type_of(x) == TensorType{i64, {}};
  };
  if (!body.draws.empty() && (!is_counter(body.step) || is_capture(Node::of(body.step)) ||
                              !std::ranges::all_of(body.draws, [&](const Expr& x) {
                                return is_counter(x) && is_capture(Node::of(x));
                              }))) {
    call.refuse<Error>(
        "the step has to be a state or a slice, and the draws captures, all i64 of rank 0");
  }
}

void require_one_way_to_stop(const Call& call, const op::Loop& loop) {
  const LoopBody& body = *loop.body;
  if (loop.count && (loop.condition || loop.max_steps))
    call.refuse<Error>("with a fixed count it has neither a condition nor max_steps");
  const bool has_stacks = !body.slices.empty() || !body.collected.empty() || loop.backwards;
  if (loop.most_steps().value_or(has_stacks ? 0 : 1) < 1)
    call.refuse<Error>("it needs a fixed count of 1 or more, or such a max_steps");
  if (!loop.condition) return;
  if (loop.backwards || *loop.condition < 0 || *loop.condition >= std::ssize(body.states) ||
      type_of(body.states[*loop.condition]) != TensorType{boolean, {}}) {
    call.refuse<Error>("the condition has to be a boolean state of rank 0, in a forward loop");
  }
}

}  // namespace

std::vector<TensorType> op::Loop::types(const Signature& in) const {
  if (body->results().empty() ||
      !std::ranges::equal(body->states, body->next, {}, type_of, type_of)) {
    in.refuse<ShapeError>("the body has no results, or changes its states' types");
  }
  require_one_way_to_stop(in, *this);
  require_parameters(in, *body);
  require_closed(in, *body);

  std::vector<TensorType> wanted;
  for (const Expr& x : body->parameters()) wanted.push_back(type_of(x));
  for (TensorType& row : std::span(wanted).subspan(body->states.size(), body->slices.size()))
    row = stack_type(row, most_steps().value_or(0));
  if (has_count_operand()) wanted.push_back({i64, {}});
  if (!std::ranges::equal(in.operands(), wanted, {}, type_of))
    in.refuse<ShapeError>("the body takes {}", join(wanted, ", "));
  return result_types(*this);
}

Exprs op::Loop::vjp(const Pullback& pullback) { return loop_gradients(pullback); }

Exprs op::Loop::jvp(const Pushforward& pushforward) { return loop_tangents(pushforward); }

Exprs op::Loop::vmap(const Batching& batching) { return batched_loop(batching); }

TensorType op::Result::types(const Signature& in) const {
  in.require_operands(1);
  const std::vector<TensorType>& results = Node::of(in[0]).results;
  if (number >= results.size())
    fail<Error>("{} has no result {}", op_name(Node::of(in[0])), number);
  return results[number];
}

}  // namespace muricea
