#pragma once

#include "muricea/compiler/lowering/lower.h"

namespace muricea {

/// Moves each instruction that writes in place after all that read the value which it overwrites. A
/// reader that also needs the new value cannot come first, and reads a copy instead.
///
///     y = overwrite(x); s = sum(x); d = y - x   →   s = sum(x); c = x; y = overwrite(x); d = y - c
void order_overwrites(Lowered& lowered);

}  // namespace muricea
