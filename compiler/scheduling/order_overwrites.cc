#include "muricea/compiler/scheduling/order_overwrites.h"

#include <algorithm>
#include <list>
#include <utility>

namespace muricea {
namespace {

class OverwriteOrder {
 public:
  explicit OverwriteOrder(Lowered& lowered)
      : lowered_(lowered),
        program_(*lowered.program),
        reads_left_(program_.values.size()),
        is_pending_(program_.values.size()) {}

  void run() && {
    auto nodes = std::exchange(lowered_.nodes, {});
    std::vector<Instruction> all = std::exchange(program_.instructions, {});
    for (const Instruction& instruction : all) {
      for (const ValueId input : instruction.inputs) ++reads_left_[input];
      for (const ValueId output : instruction.outputs) is_pending_[output] = true;
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
      waiting_.push_back({std::move(all[i]), std::move(nodes[i])});
      if (is_ready(waiting_.back().instruction)) emit_all_that_are_ready();
    }
    // The first that still waits is an overwrite, since all before it have been emitted.
    while (!waiting_.empty()) {
      copy_for_later_readers();
      emit_all_that_are_ready();
    }
  }

 private:
  struct Entry {
    Instruction instruction;
    std::vector<const Node*> nodes;
  };

  bool is_ready(const Instruction& instruction) const {
    const auto is_pending = [this](ValueId id) -> bool { return is_pending_[id]; };
    return std::ranges::none_of(instruction.inputs, is_pending) &&
           (!instruction.in_place || reads_left_[instruction.inputs[0]] == 1);
  }

  void emit(Entry entry) {
    for (const ValueId input : entry.instruction.inputs) --reads_left_[input];
    for (const ValueId output : entry.instruction.outputs) is_pending_[output] = false;
    program_.instructions.push_back(std::move(entry.instruction));
    lowered_.nodes.push_back(std::move(entry.nodes));
  }

  void emit_all_that_are_ready() {
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
      if (!is_ready(entry->instruction)) {
        ++entry;
        continue;
      }
      emit(std::move(*entry));
      waiting_.erase(entry);
      entry = waiting_.begin();
    }
  }

  void copy_for_later_readers() {
    ValueId& overwritten = waiting_.front().instruction.inputs[0];
    const ValueId old = overwritten;
    const ValueId copy = add_copy(program_, old);
    Instruction& copying = program_.instructions.back();
    copying.work = measure(program_, copying);
    lowered_.nodes.emplace_back();
    for (Entry& entry : waiting_) std::ranges::replace(entry.instruction.inputs, old, copy);
    overwritten = old;
    reads_left_.push_back(std::exchange(reads_left_[old], 1) - 1);
    is_pending_.push_back(false);
  }

  Lowered& lowered_;
  Program& program_;
  /// For each value, how often the instructions that have not been emitted read it, and whether one
  /// of them writes it.
  std::vector<int> reads_left_;
  std::vector<bool> is_pending_;
  std::list<Entry> waiting_;
};

}  // namespace

void order_overwrites(Lowered& lowered) {
  if (std::ranges::any_of(lowered.program->instructions, &Instruction::in_place))
    OverwriteOrder(lowered).run();
}

}  // namespace muricea
