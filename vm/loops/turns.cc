#include "muricea/vm/loops/turns.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace muricea {
namespace {

// The bytes that one step reads from the stacks and writes to them.
double row_bytes(const Loop& loop) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < loop.body().input_count; ++i) bytes += loop.input_pitch(i);
  for (std::size_t i = 0; i < loop.body().outputs.size(); ++i) bytes += loop.output_pitch(i);
  return static_cast<double>(bytes);
}

// Returns how many passes a turn should have, or 0 if turns do not pay.
std::int64_t turn_length(const Loop& loop, const Plan& plan) {
  // Up to this many launches are quickly recorded, and need no gates or copies.
  constexpr double kMostUnrolledParts = 128;
  // Beside this many launches, a turn's gate and copies take a few percent.
  constexpr double kPartsInATurn = 96;
  // Copying more than this takes a good part of a launch's time. Such rows also bound the count.
  constexpr double kMostRowBytesForAPart = 1 << 19;
  // The buffers should stay in the cache between the copies and the passes.
  constexpr double kMostBufferBytes = 1 << 24;
  const double parts = plan.part_count();
  const std::int64_t passes = loop.passes(0, loop.count.value_or(0));
  if (std::isinf(parts) || static_cast<double>(passes) * parts <= kMostUnrolledParts ||
      row_bytes(loop) > kMostRowBytesForAPart * parts) {
    return 0;
  }
  const double wanted = std::min(kPartsInATurn / parts, kMostBufferBytes / (row_bytes(loop) + 1));
  const std::int64_t length = 2 * std::max<std::int64_t>(static_cast<std::int64_t>(wanted) / 2, 1);
  return passes > 2 * length ? length : 0;
}

}  // namespace

std::unique_ptr<Turns> Turns::make(const Loop& loop, const Plan& plan, LoopSetup setup) {
  const std::int64_t length = turn_length(loop, plan);
  if (length == 0) return nullptr;
  const std::int64_t passes = loop.passes(0, loop.count.value());
  const std::int64_t count = (passes - 1) / length;
  const auto gate = [&](Gate::Role role, int steps) {
    return setup.gate(
        {.role = role, .steps = steps, .most_steps = count, .backwards = loop.backwards});
  };
  std::unique_ptr<Kernel> begin_while = gate(Gate::Role::begin_while, 0);
  if (!begin_while) return nullptr;

  const std::int64_t first_passes = passes - count * length;
  std::unique_ptr<Turns> turns(
      new Turns(loop, first_passes, {loop.backwards ? 0 : first_passes, length, count}, setup));
  turns->begin_while_ = std::move(begin_while);
  turns->end_while_ = gate(Gate::Role::end_while, 1);
  return turns;
}

Turns::Turns(const Loop& loop, std::int64_t first_passes, const RowBuffers::Blocks& blocks,
             LoopSetup& setup)
    : first_passes_(first_passes), blocks_(blocks), rows_(loop, blocks, setup) {
  rows_.lay_out(setup);
  record_offset_ = setup.take(sizeof(GateRecord));
  scratch_bytes_ = setup.scratch_bytes();
}

void Turns::begin(const Operands& loop, const Kernel::PartVisitor& visit) const {
  rows_.clear(loop, visit);
  visit_gate(*begin_while_, loop, visit);
  rows_.fetch(loop, loop.scratch + record_offset_, visit);
}

void Turns::end(const Operands& loop, const Kernel::PartVisitor& visit) const {
  rows_.store(loop, loop.scratch + record_offset_, visit);
  visit_gate(*end_while_, loop, visit);
}

double Turns::part_count() const {
  constexpr double kGatesAndClear = 3;
  return kGatesAndClear + rows_.part_count();
}

void Turns::visit_gate(const Kernel& gate, const Operands& loop,
                       const Kernel::PartVisitor& visit) const {
  const std::array<std::byte*, 1> no_count = {};
  std::byte* const record = loop.scratch + record_offset_;
  visit(gate, {no_count, {&record, 1}});
}

}  // namespace muricea
