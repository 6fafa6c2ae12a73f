#pragma once

#include "muricea/compiler/lowering/lower.h"

namespace muricea {

/// Gathers the elementwise instructions that read only Variables and apply the same steps, as the
/// casts of mixed precision do, into one instruction at the start of the program.
///
///     { cast w1 }; matmul; { cast w2 }; matmul   →   { cast w1 | cast w2 }; matmul; matmul
///
/// A large result is moved only if that does not raise the peak memory. It does not in training,
/// where the backward pass keeps all of them in memory anyway.
void merge_conversions(Lowered& lowered);

}  // namespace muricea
