#include "muricea/tests/support/matmuls.h"

#include <gtest/gtest.h>

#include "muricea/api/machine_state.h"
#include "muricea/compiler/planning/merge_matmuls.h"

namespace muricea::test {

Matmul first_matmul(const Graph& graph, Precision precision) {
  const Machine machine(graph, {.placement = Placement::cpu, .precision = precision});
  for (const Instruction& each : MachineState::of(machine).lowered.program->instructions) {
    if (const auto* matmul = std::get_if<Matmul>(&each.operation)) return *matmul;
  }
  throw Error("the graph's program has no matmul");
}

Matmul product_of(DType dtype, const Shape& a, const Shape& b, Precision precision) {
  const Expr left = input("a", dtype, a);
  const Expr right = input("b", dtype, b);
  return first_matmul(Graph({left, right}, {matmul(left, right)}), precision);
}

MatmulChain chain_of(const Graph& graph) {
  const Machine machine(graph, {.placement = Placement::cpu});
  const Program& program = *MachineState::of(machine).lowered.program;
  const auto merged = MatmulMerger(program)
                          .merge(0, program.instructions.size(), [](const auto&) { return true; })
                          .value();
  EXPECT_EQ(merged.count, program.instructions.size());
  return std::get<MatmulChain>(merged.instruction.operation);
}

}  // namespace muricea::test
