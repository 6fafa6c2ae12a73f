#pragma once

#include <cstdint>
#include <optional>

#include "muricea/backends/cpu/interpreter/block_program.h"

namespace muricea::cpu {

/// The points from one row of a stencil's patch to the next.
struct Pitches {
  std::int64_t in_block;
  std::int64_t in_space;
};

/// Replaces each run of simple Maps by a native loop. The loop also does the loads that feed it and
/// the stores that follow, if their rows are contiguous or broadcast, so a broadcast is never
/// written out. Each register must be written only once.
void compile_calls(BlockProgram& program, int vector_bytes, const std::optional<Pitches>& patch);

}  // namespace muricea::cpu
