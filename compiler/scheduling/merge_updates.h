#pragma once

#include "muricea/compiler/lowering/lower.h"

namespace muricea {

/// Gathers small instructions that apply the same steps to different Variables into one instruction
/// at the end of the program, which a GPU runs as a single kernel.
///
///     { adam of w1 }; …; { adam of w2 }   →   …; { adam of w1 | adam of w2 }
///
/// With `in_place`, all elementwise updates of any size become the last instruction, and
/// `Program::overwritable` lists the Variables that it may write over.
void merge_updates(Lowered& lowered, bool in_place);

}  // namespace muricea
