#pragma once

#include "muricea/backends/cpu/interpreter/block_program.h"
#include "muricea/backends/cpu/interpreter/patch.h"
#include "muricea/vm/ir/stencil_schedule.h"

namespace muricea::cpu {

/// Translates a fused kernel that has shifts. The program has one pass, whose sweep runs once for
/// each plane of a patch.
BlockProgram make_stencil_program(const Fused& fused_with_roles, const StencilSchedule& schedule,
                                  const Patching& patching, const KernelSet& kernels);

}  // namespace muricea::cpu
