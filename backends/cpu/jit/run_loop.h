// A native loop whose caller has written out the work on a *run* of several vectors. That suits
// operands that advance at different rates, such as packed integers and the scales of their groups.
#pragma once

#include <memory>
#include <vector>

#include "muricea/backends/cpu/jit/native_loop.h"

namespace muricea::cpu::jit {

inline constexpr int kMostRunPointers = 9;

/// What a loop over [rows][runs] does in each run. A `consecutive` operand is one vector of the
/// run, and a `per_row` operand is one element. No value has more than 32 bits.
struct RunSource : LoopSource {
  /// The lanes of a vector: 8, or with AVX-512 also 16.
  int lanes;
  /// How many of them are written and summed: all, or only the first.
  int points;
  /// The operands that each run only prefetches.
  std::vector<int> prefetched;
};

/// The loop's `length` counts runs. It computes each once, and in order, so it may write where it
/// has read. Returns null as `compile` does.
std::shared_ptr<const NativeLoop> compile_runs(const RunSource& source, int vector_bytes);

}  // namespace muricea::cpu::jit
