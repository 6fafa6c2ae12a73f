// Lets the result of an elementwise instruction take the memory of an operand that nothing reads
// afterwards. The gradient of a language model's logits thus replaces the logits.
#pragma once

#include <functional>
#include <optional>

#include "muricea/vm/ir/program.h"

namespace muricea {

/// Sets `Fused::may_alias` in the instructions at which the program's memory peaks, where that
/// saves much. Such a kernel is a little slower, so the others are left alone.
void allow_reusing_operands(Program& program);

struct Reuse {
  ValueId operand;
  ValueId result;
};

/// Finds an operand that the instruction may overwrite with a result, among those for which
/// `is_dead` holds.
std::optional<Reuse> reusable_operand(const Program& program, const Instruction& instruction,
                                      const std::function<bool(ValueId)>& is_dead);

}  // namespace muricea
