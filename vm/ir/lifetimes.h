// When a program's values exist, and how much memory they take together. Passes use it to weigh a
// change before there is a plan.
#pragma once

#include <cstddef>
#include <vector>

#include "muricea/vm/ir/program.h"

namespace muricea {

/// The numbers of the first and the last instruction that use a value, and how many read it.
struct Lifetime {
  std::size_t first = 0;
  std::size_t last = 0;
  int readers = 0;
  /// Whether it is neither given nor an output, and so lies in the arena.
  bool is_intermediate = false;
};

/// Returns the lifetime of each value.
std::vector<Lifetime> lifetimes_in(const Program& program);

/// For each instruction, the bytes of the intermediate values that exist while it runs. They are
/// doubles, which no size overflows.
std::vector<double> live_bytes(const Program& program, const std::vector<Lifetime>& lifetimes);

}  // namespace muricea
