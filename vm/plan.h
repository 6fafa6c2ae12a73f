// How a Program runs: a device for each instruction, the transfers between them, and an address
// for each value.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "muricea/vm/backend.h"

namespace muricea {

/// What cuBLAS likes best, and a multiple of every cache line.
inline constexpr std::size_t kArenaAlignment = 256;

struct Plan;

struct Compute {
  std::size_t instruction;
  Side side;
  std::shared_ptr<const Kernel> kernel;
  /// Why it is on this side.
  std::string reason;
  /// Whether it was meant for the accelerator.
  bool fell_back = false;
  /// In its side's arena.
  std::size_t scratch_offset = 0;
  /// In a plan that can be replayed: the earlier actions that it has to wait for.
  std::vector<std::size_t> after = {};
  /// For a loop, the plan of each of its strides.
  std::vector<std::shared_ptr<const Plan>> bodies = {};
  /// Set if it stands for `count` instructions, from `instruction` on.
  std::shared_ptr<const Instruction> merged = {};
  std::size_t count = 1;

  const Instruction& work_in(const Program& program) const {
    return merged ? *merged : program.instructions[instruction];
  }
};

/// Copies a value that one side computed to the other.
struct Transfer {
  ValueId value;
  Side to;
};

using Action = std::variant<Compute, Transfer>;

/// What one side holds during a run.
struct SideMemory {
  std::vector<ValueId> inputs;
  std::vector<ValueId> constants;
  std::vector<ValueId> variables;
  /// Intermediate values, with their offsets in an arena where the dead make room for the living.
  std::vector<std::pair<ValueId, std::size_t>> intermediates;
  std::size_t arena_bytes = 0;
  /// The arena, and the inputs, constants, variables and outputs.
  std::size_t peak_bytes = 0;
};

struct Plan {
  std::vector<Action> actions;
  std::vector<Side> output_sides;
  BySide<SideMemory> memory;
  /// Where the inputs were expected when it was made.
  std::vector<Side> input_sides;
  /// If the side was chosen automatically: the seconds that a run was expected to take on each.
  std::optional<BySide<double>> estimate;
  /// Whether steady runs are one launch of a recording. The actions then say what they wait for.
  bool replayed = false;

  bool uses(Side side) const;
  std::size_t fallbacks() const;
  /// Of all its kernels.
  double part_count() const;
};

/// What runs have shown, which the next plan has to respect.
struct Experience {
  std::vector<Side> input_sides;
  /// Instructions that the accelerator failed at, with the reasons.
  std::map<std::size_t, std::string> failed_instructions = {};
  /// Set if it cannot be used for this program at all.
  std::optional<std::string> device_failure = {};
  /// Set if its memory did not suffice for the quickest kernels.
  bool short_of_memory = false;
};

}  // namespace muricea
