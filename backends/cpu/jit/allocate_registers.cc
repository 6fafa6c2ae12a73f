#include "muricea/backends/cpu/jit/allocate_registers.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "muricea/core/dtype_rules.h"

namespace muricea::cpu::jit {
namespace {

class RegisterAllocator {
 public:
  RegisterAllocator(const Instructions& instructions, const std::vector<Operand>& operands,
                    int registers)
      : instructions_(instructions),
        operands_(operands),
        values_(instructions.size()),
        holders_(registers, kNoSource) {
    for (int i = static_cast<int>(instructions.size()) - 1; i >= 0; --i) {
      for (const int source : instructions[i].sources) {
        if (source != kNoSource) values_[source].uses.push_back(i);
      }
    }
  }

  LoopBody run() && {
    for (now_ = 0; now_ < std::ssize(instructions_); ++now_) {
      const Instruction& instruction = instructions_[now_];
      const auto operand = static_cast<int>(instruction.number);
      if (is_set_up(instruction)) {
        values_[now_].home = {Place::on_stack, body_.slots++};
      } else if (instruction.mnemonic == Mnemonic::load && !is_narrow(operands_[operand].dtype)) {
        values_[now_].home = {Place::in_operand, operand, instruction.vector};
      } else {
        place(instruction);
      }
    }
    return std::move(body_);
  }

 private:
  static constexpr int kNever = std::numeric_limits<int>::max();
  static constexpr int kSoon = 24;

  struct Value {
    /// The instructions that have yet to read it, with the next one last.
    std::vector<int> uses;
    Place held;
    Place home;
    bool is_spilled = false;
  };

  int next_use(int value) const {
    const std::vector<int>& uses = values_[value].uses;
    return uses.empty() ? kNever : uses.back();
  }

  bool is_read_in_memory(int value) const {
    const std::vector<int>& uses = values_[value].uses;
    return values_[value].held.kind == Place::nowhere &&
           (uses.size() < 2 || uses[uses.size() - 2] - now_ > kSoon);
  }

  void place(Instruction instruction) {
    std::array<int, 3>& sources = instruction.sources;
    if (commutes(instruction.mnemonic) && is_read_in_memory(sources[0]))
      std::swap(sources[0], sources[1]);
    PlacedInstruction placed{instruction, {}};
    for (std::size_t i = 0; i < sources.size() && sources[i] != kNoSource; ++i) {
      const bool stays =
          i == 1 && has_two_sources(instruction.mnemonic) && is_read_in_memory(sources[i]);
      placed.sources[i] = stays ? values_[sources[i]].home : in_a_register(sources[i]);
    }
    for (const int source : sources) {
      if (source != kNoSource) note_use(values_[source]);
    }
    if (instruction.mnemonic != Mnemonic::store && instruction.mnemonic != Mnemonic::accumulate)
      placed.result = result_register(placed);
    body_.instructions.push_back(placed);
  }

  // A multiply-add overwrites one of its sources, and otherwise needs a copy first.
  Place result_register(const PlacedInstruction& placed) {
    for (const Place& source : placed.sources) {
      if (placed.instruction.mnemonic == Mnemonic::multiply_add &&
          source.kind == Place::in_register && holders_[source.number] == kNoSource) {
        holders_[source.number] = now_;
        return values_[now_].held = source;
      }
    }
    return give_register(now_);
  }

  void note_use(Value& value) {
    value.uses.pop_back();
    if (!value.uses.empty()) return;
    if (value.held.kind != Place::nowhere) holders_[value.held.number] = kNoSource;
    if (value.is_spilled) free_slots_.push_back(value.home.number);
  }

  Place in_a_register(int value) {
    if (values_[value].held.kind == Place::nowhere)
      move(value, give_register(value), values_[value].home);
    return values_[value].held;
  }

  // The sources of the current instruction are needed soonest of all, so they are never evicted.
  Place give_register(int value) {
    const auto holder = std::ranges::max_element(
        holders_, {}, [this](int each) { return each == kNoSource ? kNever : next_use(each); });
    if (*holder != kNoSource) evict(*holder);
    *holder = value;
    return values_[value].held = {Place::in_register, static_cast<int>(holder - holders_.begin())};
  }

  void evict(int number) {
    Value& value = values_[number];
    const Place held = std::exchange(value.held, {});
    if (value.home.kind != Place::nowhere || value.uses.empty()) return;
    // The current instruction may still read a slot that it has just freed, so those wait.
    const bool reuses = free_slots_.size() > instructions_[now_].sources.size();
    value.home = {Place::on_stack, reuses ? free_slots_.front() : body_.slots++};
    if (reuses) free_slots_.erase(free_slots_.begin());
    body_.spills = value.is_spilled = true;
    move(number, value.home, held);
  }

  void move(int value, Place to, Place from) {
    body_.instructions.push_back({{Mnemonic::move, instructions_[value].dtype}, to, {from}});
  }

  const Instructions& instructions_;
  const std::vector<Operand>& operands_;
  std::vector<Value> values_;
  /// For each register, the value that it holds.
  std::vector<int> holders_;
  std::vector<int> free_slots_;
  LoopBody body_;
  int now_ = 0;
};

}  // namespace

LoopBody allocate_registers(const Instructions& instructions, const std::vector<Operand>& operands,
                            int registers) {
  return RegisterAllocator(instructions, operands, registers).run();
}

}  // namespace muricea::cpu::jit
