#include "muricea/compiler/lowering/merge_updates.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "muricea/core/base/text.h"

namespace muricea {
namespace {

// A larger update fills a GPU by itself, and its operands should not be kept waiting in memory.
constexpr std::int64_t kLargestMergedSpace = std::int64_t{1} << 20;

bool same_work(const Fused& a, const Fused& b) {
  const auto same_step = [](const Step& x, const Step& y) {
    const auto* applied = x.as<step::Apply>();
    return x.what.index() == y.what.index() && x.dtype == y.dtype && x.arguments == y.arguments &&
           (applied == nullptr || applied->opcode == y.as<step::Apply>()->opcode);
  };
  return a.space.rank() == b.space.rank() && a.kept == b.kept &&
         std::ranges::equal(a.steps, b.steps, same_step);
}

// Finds the instructions that can be moved to the end, and groups them into sets that do the same
// work.
std::vector<std::vector<std::size_t>> similar_updates(const Program& program) {
  const auto updates = std::span(program.outputs).subspan(program.result_count());
  std::unordered_set<ValueId> unread_updates(updates.begin(), updates.end());
  for (const Instruction& instruction : program.instructions) {
    for (const ValueId input : instruction.inputs) unread_updates.erase(input);
  }
  std::vector<std::vector<std::size_t>> sets;
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    const auto* fused = std::get_if<Fused>(&instruction.operation);
    // A scatter cannot be merged, because it writes its instruction's only output without a
    // store.
    if (fused == nullptr || fused->scatter() != nullptr ||
        fused->space.count() > kLargestMergedSpace ||
        !std::ranges::all_of(instruction.outputs,
                             [&](ValueId id) { return unread_updates.contains(id); })) {
      continue;
    }
    const auto alike = std::ranges::find_if(sets, [&](const std::vector<std::size_t>& set) {
      return same_work(*fused, std::get<Fused>(program.instructions[set[0]].operation));
    });
    (alike == sets.end() ? sets.emplace_back() : *alike).push_back(i);
  }
  std::erase_if(sets, [](const auto& set) { return set.size() < 2; });
  return sets;
}

void add_piece(Instruction& merged, InputNumbers& numbers, const Instruction& part) {
  Fused piece = std::get<Fused>(part.operation);
  for (Step& step : piece.steps) {
    if (int* input = step.input()) *input = numbers.of(part.inputs[*input]);
  }
  for (Store& store : piece.stores) store.output += static_cast<int>(merged.outputs.size());
  merged.outputs.insert(merged.outputs.end(), part.outputs.begin(), part.outputs.end());
  merged.checks_indices = merged.checks_indices || part.checks_indices;
  std::get<Pieces>(merged.operation).pieces.push_back(std::move(piece));
}

}  // namespace

void merge_updates(Lowered& lowered) {
  std::vector<Instruction>& instructions = lowered.program->instructions;
  std::vector<bool> was_merged(instructions.size());
  for (const std::vector<std::size_t>& set : similar_updates(*lowered.program)) {
    Instruction merged{
        Pieces{}, {}, {}, format("{} x ({})", set.size(), instructions[set[0]].label)};
    InputNumbers numbers(merged);
    std::vector<const Node*> nodes;
    for (const std::size_t i : set) {
      add_piece(merged, numbers, instructions[i]);
      nodes.insert(nodes.end(), lowered.nodes[i].begin(), lowered.nodes[i].end());
      was_merged[i] = true;
    }
    merged.work = measure(*lowered.program, merged);
    instructions.push_back(std::move(merged));
    lowered.nodes.push_back(std::move(nodes));
  }
  was_merged.resize(instructions.size());
  auto nodes = std::exchange(lowered.nodes, {});
  std::vector<Instruction> all = std::exchange(instructions, {});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (was_merged[i]) continue;
    instructions.push_back(std::move(all[i]));
    lowered.nodes.push_back(std::move(nodes[i]));
  }
}

}  // namespace muricea
