#include "muricea/compiler/scheduling/delay_matmuls.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace muricea {
namespace {

bool is_a_product(const Instruction& instruction) {
  return std::holds_alternative<Matmul>(instruction.operation) ||
         convolution_with_images(instruction.operation);
}

// A product that waits keeps its operands in memory. So it moves past another only if it is a
// convolution whose sums would take more room than those.
bool may_wait_until(const Program& program, std::size_t product, std::size_t reader) {
  constexpr std::size_t kFarthestEpilogue = 8;
  const Instruction& own = program.instructions[product];
  const auto* fused = std::get_if<Fused>(&program.instructions[reader].operation);
  if (fused == nullptr || fused->reduces()) return false;
  std::size_t held = 0;
  for (const ValueId id : own.inputs) held += program.is_given(id) ? 0 : program.values[id].bytes();
  if (convolution_with_images(own.operation) && held <= program.values[own.outputs[0]].bytes())
    return true;
  const auto between = std::span(program.instructions).subspan(product + 1, reader - product - 1);
  return between.size() < kFarthestEpilogue && std::ranges::none_of(between, is_a_product);
}

template <class T>
void reorder(std::vector<T>& list, const std::vector<std::size_t>& order) {
  std::vector<T> reordered;
  reordered.reserve(list.size());
  for (const std::size_t i : order) reordered.push_back(std::move(list[i]));
  list = std::move(reordered);
}

}  // namespace

void delay_matmuls(Lowered& lowered) {
  Program& program = *lowered.program;
  const std::size_t count = program.instructions.size();
  std::vector<std::size_t> first_reader(program.values.size(), count);
  // Each instruction comes just before the one of this number, if that is not its own.
  std::vector<std::size_t> place(count);
  for (std::size_t i = count; i-- > 0;) {
    const Instruction& instruction = program.instructions[i];
    const std::size_t reader =
        is_a_product(instruction) ? first_reader[instruction.outputs[0]] : count;
    place[i] = reader < count && may_wait_until(program, i, reader) ? reader : i;
    for (const ValueId input : instruction.inputs) first_reader[input] = i;
  }
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&place](std::size_t i) { return place[i]; });
  reorder(program.instructions, order);
  reorder(lowered.nodes, order);
}

}  // namespace muricea
