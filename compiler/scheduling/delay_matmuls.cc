#include "muricea/compiler/scheduling/delay_matmuls.h"

#include <algorithm>
#include <cstddef>
#include <optional>

namespace muricea {
namespace {

bool is_a_product(const Instruction& instruction) {
  return std::holds_alternative<Matmul>(instruction.operation) ||
         convolution_with_images(instruction.operation);
}

// Finds the matmul's elementwise reader. A matmul never moves past another, so at any time only one
// keeps its operands waiting in memory.
std::optional<std::ptrdiff_t> epilogue_of(const Program& program, std::ptrdiff_t matmul) {
  constexpr std::ptrdiff_t kFarthestEpilogue = 8;
  const ValueId result = program.instructions[matmul].outputs[0];
  const std::ptrdiff_t end =
      std::min(matmul + 1 + kFarthestEpilogue, std::ssize(program.instructions));
  for (std::ptrdiff_t i = matmul + 1; i < end; ++i) {
    const Instruction& next = program.instructions[i];
    if (is_a_product(next)) break;
    if (std::ranges::count(next.inputs, result) == 0) continue;
    const auto* fused = std::get_if<Fused>(&next.operation);
    return fused != nullptr && !fused->reduces() ? std::optional(i) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

void delay_matmuls(Lowered& lowered) {
  std::vector<Instruction>& instructions = lowered.program->instructions;
  for (std::ptrdiff_t i = 0; i < std::ssize(instructions); ++i) {
    if (!is_a_product(instructions[i])) continue;
    const std::optional<std::ptrdiff_t> epilogue = epilogue_of(*lowered.program, i);
    if (!epilogue) continue;
    const auto delay = [&](auto& list) {
      std::rotate(list.begin() + i, list.begin() + i + 1, list.begin() + *epilogue);
    };
    delay(instructions);
    delay(lowered.nodes);
    i = *epilogue;
  }
}

}  // namespace muricea
