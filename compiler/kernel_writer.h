#pragma once

#include "muricea/compiler/group.h"
#include "muricea/compiler/values.h"

namespace muricea {

/// A group as a fused kernel of `instruction`, which gains the operands that it needs.
Fused write_kernel(const Group& group, Values& values, Instruction& instruction);

}  // namespace muricea
