// The kernel op `overwrite`, which writes slices into an array that is already in its output's
// memory. It does not read input 0. Input 1 has the i64 positions, which are in range, and input 2
// the slices. Equal positions have equal slices, so they may be written in any order.
#pragma once

#include <cstdint>
#include <span>

#include "muricea/vm/ir/program.h"

namespace muricea {

/// If the array is a Variable, this input holds the slices that are overwritten.
inline constexpr std::size_t kUndoInput = 3;
/// It may then also have a boolean, without which nothing is written
/// (compiler/passes/guard_updates.h).
inline constexpr std::size_t kGuardInput = 4;

/// Returns null if there is no guard.
inline const std::byte* guard_among(std::span<std::byte* const> inputs) {
  return inputs.size() > kGuardInput ? inputs[kGuardInput] : nullptr;
}

/// The array is [outer, size, `pitch` bytes], and the slices are [outer, count, `bytes`].
struct SliceWrites {
  std::int64_t outer;
  std::int64_t size;
  std::int64_t pitch;
  std::int64_t count;
  std::int64_t bytes;

  explicit SliceWrites(const OpCall& call) {
    const auto axis = static_cast<int>(call.attributes.get<std::int64_t>("axis"));
    const Shape whole = around(call.operands[0].shape, axis);
    const Shape slices = around(call.operands[2].shape, axis);
    const auto element = static_cast<std::int64_t>(size_of(call.operands[0].dtype));
    outer = whole[0];
    size = whole[1];
    pitch = whole[2] * element;
    count = slices[1];
    bytes = slices[2] * element;
  }
};

}  // namespace muricea
