#pragma once

#include "muricea/compiler/lowering/lower.h"

namespace muricea {

/// Brings together the matmuls of few rows that share their left operand, with the instructions
/// that make their operands and those that read their results. A backend can then run them all as
/// one kernel (compiler/planning/merge_thin_matmuls.h).
///
///     norm; q; angles; rope; store; k; rope   →   angles; norm; q; rope; k; rope; store
void gather_thin_matmuls(Lowered& lowered);

}  // namespace muricea
