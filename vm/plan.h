// A Plan says how a Program runs: a device for each instruction, the transfers between devices, and
// an address for each value.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "muricea/vm/backend.h"

namespace muricea {

/// The alignment that cuBLAS prefers, which is also a multiple of every cache line size.
inline constexpr std::size_t kArenaAlignment = 256;

struct Plan;
struct TiledWork;

/// Runs one instruction, or several merged ones, as a kernel on one side.
struct Compute {
  std::size_t instruction;
  Side side;
  std::shared_ptr<const Kernel> kernel;
  /// Why it runs on this side, for `explain()`.
  std::string reason;
  /// Whether it was meant for the accelerator but runs on the host.
  bool fell_back = false;
  /// The offset of its scratch memory in its side's arena.
  std::size_t scratch_offset = 0;
  /// In a plan that can be replayed: the earlier actions that it has to wait for.
  std::vector<std::size_t> after = {};
  /// For a loop, the plan of each of its unrollings.
  std::vector<std::shared_ptr<const Plan>> bodies = {};
  /// If set, this instruction replaces `count` instructions of the program, from `instruction` on.
  std::shared_ptr<const Instruction> merged = {};
  std::size_t count = 1;
  /// Set if the instructions run out of core. `side` is then the host, where their operands are.
  std::shared_ptr<const TiledWork> tiled = {};

  /// The side that does the arithmetic, which for out-of-core work may differ from `side`.
  Side computes_on() const { return kernel->tile_needs().room_bytes > 0 ? Side::device : side; }

  const Instruction& work_in(const Program& program) const {
    return merged ? *merged : program.instructions[instruction];
  }
};

/// Copies a value that one side computed to the other.
struct Transfer {
  ValueId value;
  Side to;
};

/// One step of a plan.
using Action = std::variant<Compute, Transfer>;

/// The values that one side holds during a run.
struct SideMemory {
  std::vector<ValueId> inputs;
  std::vector<ValueId> constants;
  std::vector<ValueId> variables;
  /// The intermediate values, with their offsets in an arena that reuses the memory of dead values.
  std::vector<std::pair<ValueId, std::size_t>> intermediates;
  std::size_t arena_bytes = 0;
  /// The size of the arena plus that of the inputs, constants, Variables and outputs, and what
  /// the precomputations hold.
  std::size_t peak_bytes = 0;
};

/// How one of a program's precomputations runs.
struct PlannedPrecomputation {
  /// Where its results are kept: on the accelerator if an instruction reads one there.
  Side side = Side::host;
  /// Such an instruction. It takes the blame if the precomputation fails, and so falls back with
  /// it.
  std::optional<std::size_t> reader = {};
  std::shared_ptr<const Plan> plan = {};
};

/// The actions of one run in order, and the memory that they need.
struct Plan {
  std::vector<Action> actions;
  std::vector<Side> output_sides;
  BySide<SideMemory> memory;
  /// The side on which each input was expected when the plan was made.
  std::vector<Side> input_sides;
  /// If the side was chosen automatically, the estimated seconds of a run on each side.
  std::optional<BySide<double>> estimate;
  /// Whether repeated runs replay a recording as one launch. If so, each action has its `after`
  /// list.
  bool replayed = false;
  /// Whether the last action writes the program's `overwritable` Variables in place. That cannot be
  /// undone, so a run starts it only when all else has succeeded.
  bool ends_in_place = false;
  /// Whether runs take turns and keep few spare buffers, so that `peak_bytes` is all the memory
  /// that the plan uses.
  bool frugal = false;
  /// Whether the plan has host working memory of its own, so that a run takes no shared lock.
  bool real_time = false;
  /// If the accelerator works out of core: the reason, and the inputs that only its tiles read,
  /// which may stay on either side.
  std::string why_streamed = {};
  std::set<ValueId> streamed_inputs = {};
  /// One for each of `Program::precomputations`.
  std::vector<PlannedPrecomputation> precomputations = {};

  /// The actions that a run can give up after: all but a last one that writes in place.
  std::span<const Action> revocable_actions() const {
    return std::span(actions).first(actions.size() - (ends_in_place ? 1 : 0));
  }
  bool uses(Side side) const;
  /// The number of instructions that fell back to the host.
  std::size_t fallbacks() const;
  /// The sum over all of the plan's kernels.
  double part_count() const;
  TileNeeds tile_needs() const;
};

/// What earlier runs have revealed, which the next plan has to respect.
struct PlanConstraints {
  std::vector<Side> input_sides;
  /// Whether much data comes from the host and returns to it, so that overlapping the copies with
  /// the work pays.
  bool passes_through = false;
  /// The instructions that failed on the accelerator, with the reasons.
  std::map<std::size_t, std::string> failed_instructions = {};
  /// Set if the accelerator cannot be used for this program at all.
  std::optional<std::string> device_failure = {};
  /// Set if the accelerator's memory did not suffice for the quickest kernels.
  bool short_of_memory = false;
  /// A cap on the accelerator's memory, set if even the amount that it reported as free could not
  /// be allocated.
  std::optional<std::size_t> most_bytes = {};
};

}  // namespace muricea
