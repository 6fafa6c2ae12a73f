#pragma once

#include "muricea/compiler/lowering/lower.h"

namespace muricea {

/// Gathers the elementwise instructions that read only Variables and apply the same steps, as the
/// casts of mixed precision do, into one instruction at the start of the program.
///
///     { cast w1 }; matmul; { cast w2 }; matmul   →   { cast w1 | cast w2 }; matmul; matmul
///
/// Large results are gathered only if they would all be in memory at once anyway, as they are when
/// a backward pass reads them again.
void merge_conversions(Lowered& lowered);

}  // namespace muricea
