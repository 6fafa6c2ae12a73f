// Turns a loop's statements into vector instructions, whose values are not yet in any register.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "muricea/backends/cpu/jit/native_loop.h"

namespace muricea::cpu::jit {

/// A comparison gives a mask: a lane of all ones or all zeros, as wide as the compared values.
enum class Mnemonic : std::uint8_t {
  // These have no source. The number is the constant's bits, or else names the operand.
  constant,
  uniform,
  load,       ///< of consecutive elements, which are extended to their compute type
  broadcast,  ///< the same of one element
  broadcast_half,

  // These have one source.
  store,  ///< into the operand that the number names
  move,
  sqrt,
  convert,     ///< from the dtype that the number gives; narrowing integers have to fit
  widen_mask,  ///< from 4 bytes to 8
  upper_half,
  shift_left,  ///< these three shift by the number
  shift_right,
  shift_right_signed,

  // These have two, of which the second may be in memory. From `add` on, they commute.
  subtract,
  divide,
  max,  ///< these two give the second source if either is NaN
  min,
  compare,        ///< of floats, by the number's Predicate
  greater,        ///< this and `equal` compare integers
  shift_left_by,  ///< these three shift each lane by a count of its own
  shift_right_by,
  shift_right_signed_by,
  permute,  ///< the first source has the numbers of the second's lanes
  shuffle_bytes,
  interleave_low,
  interleave_high,
  add,
  multiply,
  equal,
  bit_and,
  bit_or,
  bit_xor,
  accumulate,    ///< adds the product to the running sum that the number names, and has no result
  multiply_add,  ///< adds it to a third source

  select,  ///< mask ? second : third
};

constexpr bool has_two_sources(Mnemonic mnemonic) {
  return mnemonic >= Mnemonic::subtract && mnemonic < Mnemonic::select;
}
constexpr bool commutes(Mnemonic mnemonic) {
  return mnemonic >= Mnemonic::add && mnemonic < Mnemonic::select;
}

/// The comparisons of floats, as the processor numbers them. Only `unordered` and `not_equal` hold
/// for a NaN.
enum class Predicate : std::uint8_t {
  equal = 0,
  less = 1,
  less_equal = 2,
  unordered = 3,
  not_equal = 4,
};

inline constexpr int kNoSource = -1;

/// An instruction's value is known by its position in the list.
struct Instruction {
  Mnemonic mnemonic;
  /// The type of the result's lanes, or of those that are stored.
  DType dtype;
  std::array<int, 3> sources = {kNoSource, kNoSource, kNoSource};
  std::int64_t number = 0;
  /// In an unrolled loop, how many vectors further on it works.
  int vector = 0;
};
using Instructions = std::vector<Instruction>;

/// Whether its value is the same at all points, and so is made once, before the loop.
inline bool is_set_up(const Instruction& instruction) {
  return instruction.mnemonic == Mnemonic::constant || instruction.mnemonic == Mnemonic::uniform;
}

/// The source's running sums: one for each chain of each operand that takes a total.
std::vector<LoopSource::SumOfProducts> running_sums(const LoopSource& source);

/// The instructions that are set up come first.
Instructions select_instructions(const LoopSource& source);

/// Repeats each instruction for several vectors in a row, which hides its latency. Values that are
/// the same along a row are still computed once.
Instructions unrolled(const Instructions& instructions, int vectors);

}  // namespace muricea::cpu::jit
