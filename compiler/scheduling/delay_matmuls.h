#pragma once

#include "muricea/compiler/lowering/lower.h"

namespace muricea {

/// Moves a matmul or a convolution down past the instructions between it and its elementwise
/// reader, so that a backend can run the two as one kernel.
///
///     matmul; cast of the bias; add   →   cast of the bias; matmul; add
void delay_matmuls(Lowered& lowered);

}  // namespace muricea
