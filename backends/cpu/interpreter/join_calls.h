// Joins neighbouring calls into one precompiled loop, so that the value between them is not stored.
// Each register must be written only once.
#pragma once

#include "muricea/backends/cpu/interpreter/block_program.h"

namespace muricea::cpu {

/// Joins two float ops into a pair, and the cheap ops round a slow function into its frame.
void join_maps(BlockProgram& program, const KernelSet& kernels);

/// Lets a call write its result straight into the ring or the output that it is bound for.
void join_stores(BlockProgram& program);

}  // namespace muricea::cpu
