#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "muricea/vm/ir/program.h"

namespace muricea {

/// Finds the updates that can be written over their Variables, and notes them in
/// `Program::overwritable`. `updates` are fused instructions whose outputs are updates that nothing
/// reads. Returns those of them that have to run side by side as the last instruction.
///
/// A kernel may overwrite a Variable if it is elementwise, if it loads each element only at the
/// point that stores it, and if none of the others reads the Variable.
std::vector<std::size_t> allow_overwriting(Program& program, std::span<const std::size_t> updates);

}  // namespace muricea
