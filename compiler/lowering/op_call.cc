#include "muricea/compiler/lowering/op_call.h"

#include <optional>

#include "muricea/compiler/attention/attention_call.h"

namespace muricea {

OpCall op_call(const Node& node) {
  OpCall call{.name = node.op->name(),
              .attributes = node.op->attributes(),
              .operands = operand_types(node),
              .results = result_types(node),
              .cost = node.op->cost(node),
              .attention = attention_in(node)};
  if (const std::optional<int> axis = node.op->line_axis(node); axis && node.is(Form::kernel)) {
    call.is_by_lines = true;
    for (std::vector<TensorType>* types : {&call.operands, &call.results}) {
      for (TensorType& type : *types) type.shape = around(type.shape, *axis);
    }
  }
  return call;
}

}  // namespace muricea
