// These print the body of each kind of fused kernel. The printed statements can use the variables
// `tile` and `args`.
#pragma once

#include "muricea/backends/cuda/codegen/code.h"
#include "muricea/backends/cuda/codegen/step_source.h"

namespace muricea::cuda {

/// Prints what comes before the kernel: its includes, and the types `Tile` and `Args`.
void print_preamble(const Tiled& tiled, const Arguments& arguments, Code& code);

/// Prints elementwise work, or the passes of a kernel that reduces.
void print_passes(const Tiled& tiled, const StepSource& steps, Code& code);
/// Its statements also use the variable `stage`.
void print_scatter(const Tiled& tiled, const StepSource& steps, Code& code);

/// The first prints a whole function, `sweep<AtEdge>(tile, args)`. The second prints the body that
/// makes the tiles and calls it.
void print_sweep(const Tiled& tiled, const StepSource& steps, Code& code);
void print_stencil(const Tiled& tiled, const StepSource& steps, Code& code);

}  // namespace muricea::cuda
