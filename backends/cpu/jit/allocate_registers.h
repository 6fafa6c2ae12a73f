#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "muricea/backends/cpu/jit/instructions.h"

namespace muricea::cpu::jit {

/// Where a vector is.
struct Place {
  enum Kind : std::uint8_t { nowhere, in_register, on_stack, in_operand };

  Kind kind = nowhere;
  /// The number of the register, of the slot on the stack, or of the operand.
  int number = 0;
  /// In an operand, how many vectors further on it lies.
  int vector = 0;
};

struct PlacedInstruction {
  Instruction instruction;
  Place result;
  std::array<Place, 3> sources = {};
};

/// The body of a loop. It expects each constant and uniform operand in the slot that has the number
/// of its instruction.
struct LoopBody {
  std::vector<PlacedInstruction> instructions;
  int slots = 0;
  /// Whether some computed value had to wait on the stack.
  bool spills = false;
};

/// Gives the values registers. When none is free, the value that is next needed last leaves its
/// own. A value that is already in memory is read from there by the instruction that needs it,
/// unless another needs it soon.
LoopBody allocate_registers(const Instructions& instructions, const std::vector<Operand>& operands,
                            int registers);

}  // namespace muricea::cpu::jit
