#include "muricea/compiler/scheduling/pieces.h"

#include <algorithm>
#include <string>
#include <utility>

#include "muricea/core/base/text.h"

namespace muricea {
namespace {

bool same_work(const Fused& a, const Fused& b) {
  const auto same_step = [](const Step& x, const Step& y) {
    const auto* applied = x.as<step::Apply>();
    return x.what.index() == y.what.index() && x.dtype == y.dtype && x.arguments == y.arguments &&
           (applied == nullptr || applied->opcode == y.as<step::Apply>()->opcode);
  };
  return a.space.rank() == b.space.rank() && a.kept == b.kept &&
         std::ranges::equal(a.steps, b.steps, same_step);
}

// A set is named after the instruction that moves the most bytes.
std::string label_of(const std::vector<Instruction>& instructions, const InstructionSet& set) {
  const Instruction& largest = instructions[std::ranges::max(
      set, {}, [&](std::size_t i) { return instructions[i].work.bytes; })];
  const auto is_alike = [&](std::size_t i) {
    return same_work(std::get<Fused>(instructions[i].operation),
                     std::get<Fused>(largest.operation));
  };
  if (set.size() == 1) return largest.label;
  return std::ranges::all_of(set, is_alike)
             ? format("{} x ({})", set.size(), largest.label)
             : format("({}) and {} others", largest.label, set.size() - 1);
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

std::vector<InstructionSet> sets_of_the_same_work(const Program& program,
                                                  const InstructionSet& all) {
  const auto fused = [&program](std::size_t i) -> const Fused& {
    return std::get<Fused>(program.instructions[i].operation);
  };
  std::vector<InstructionSet> sets;
  for (const std::size_t i : all) {
    const auto alike = std::ranges::find_if(
        sets, [&](const InstructionSet& set) { return same_work(fused(i), fused(set[0])); });
    (alike == sets.end() ? sets.emplace_back() : *alike).push_back(i);
  }
  std::erase_if(sets, [](const InstructionSet& set) { return set.size() < 2; });
  return sets;
}

void merge_into_pieces(Lowered& lowered, const std::vector<InstructionSet>& sets, ProgramEnd end) {
  std::vector<Instruction> old = std::exchange(lowered.program->instructions, {});
  auto old_nodes = std::exchange(lowered.nodes, {});
  std::vector<Instruction>& instructions = lowered.program->instructions;
  instructions.reserve(old.size());
  lowered.nodes.reserve(old.size());
  std::vector<bool> was_merged(old.size());
  for (const InstructionSet& set : sets) {
    Instruction merged{Pieces{}, {}, {}, label_of(old, set)};
    InputNumbers numbers(merged);
    std::vector<const Node*>& nodes = lowered.nodes.emplace_back();
    for (const std::size_t i : set) {
      add_piece(merged, numbers, old[i]);
      nodes.insert(nodes.end(), old_nodes[i].begin(), old_nodes[i].end());
      was_merged[i] = true;
    }
    merged.work = measure(*lowered.program, merged);
    instructions.push_back(std::move(merged));
  }
  for (std::size_t i = 0; i < old.size(); ++i) {
    if (was_merged[i]) continue;
    instructions.push_back(std::move(old[i]));
    lowered.nodes.push_back(std::move(old_nodes[i]));
  }
  if (end == ProgramEnd::first) return;
  std::ranges::rotate(instructions, instructions.begin() + std::ssize(sets));
  std::ranges::rotate(lowered.nodes, lowered.nodes.begin() + std::ssize(sets));
}

}  // namespace muricea
