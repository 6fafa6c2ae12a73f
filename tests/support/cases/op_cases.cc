#include "muricea/tests/support/cases/op_cases.h"

namespace muricea::test {

const std::vector<OpCase>& op_cases() {
  static const std::vector<OpCase> kAll = [] {
    std::vector<OpCase> cases;
    add_elementwise_cases(cases);
    add_reduction_cases(cases);
    add_shape_cases(cases);
    add_array_cases(cases);
    add_matmul_cases(cases);
    add_line_cases(cases);
    add_order_cases(cases);
    add_window_cases(cases);
    add_neighbour_cases(cases);
    add_scatter_cases(cases);
    add_count_cases(cases);
    add_draw_cases(cases);
    add_attention_cases(cases);
    add_spatial_cases(cases);
    return cases;
  }();
  return kAll;
}

std::set<std::string> case_names() {
  std::set<std::string> names;
  for (const OpCase& each : op_cases()) names.insert(each.name);
  return names;
}

std::string describe(const std::vector<Operand>& operands) {
  std::string text;
  for (const Operand& operand : operands)
    text += to_string(TensorType{operand.dtype, operand.shape}) + " ";
  return text;
}

std::optional<std::vector<Operand>> widened_operands(const OpCase& each) {
  const auto is_wide = [](DType dtype) { return dtype == f64 || dtype == c128; };
  std::vector<Operand> operands = each.operands;
  bool varies = false;
  for (Operand& operand : operands) {
    if (operand.dtype == f32) operand.dtype = f64;
    varies = varies || is_wide(operand.dtype);
  }
  if (!varies || !is_wide(each.build(inputs_for(operands)).dtype())) return std::nullopt;
  return operands;
}

Exprs inputs_for(const std::vector<Operand>& operands) {
  Exprs inputs;
  for (const Operand& operand : operands)
    inputs.push_back(input("x", operand.dtype, operand.shape));
  return inputs;
}

}  // namespace muricea::test
