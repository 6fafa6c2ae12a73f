#pragma once

#include "muricea/compiler/attention/step_writer.h"
#include "muricea/ops/attention/records.h"
#include "muricea/vm/ir/attention.h"

namespace muricea {

/// Translates the change that attention makes to its scores into the steps of a kernel. Elementwise
/// work that makes the change's operands is taken in too, so that nothing of the scores' size is
/// stored.
///
///     scores - slope * cast(i - j)   →   result; load slope; index; index; subtract; cast; …
Attention::Change write_change(const op::AttentionFields& fields, const AttentionOperands& operands,
                               bool needs_slope, const InputNumber& input_number);

}  // namespace muricea
