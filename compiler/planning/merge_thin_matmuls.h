#pragma once

#include <functional>
#include <optional>
#include <span>

#include "muricea/vm/ir/program.h"

namespace muricea {

/// Merges neighbouring instructions into one ThinMatmul: matmuls of few rows that share their left
/// operand, the fused kernels that make their operands, and the elementwise work on their results.
///
///     norm; dequantise; matmul; dequantise; matmul; silu, multiply   →   one instruction
///
/// `is_needed` says whether a value is read later; the others are never stored. Returns nothing if
/// any of the instructions does not fit.
std::optional<Instruction> merge_thin_matmuls(const Program& program,
                                              std::span<const Instruction> instructions,
                                              const std::function<bool(ValueId)>& is_needed);

/// How many of the instructions, from the first on, are worth offering to `merge_thin_matmuls`.
std::size_t most_thin_merged(std::span<const Instruction> instructions);

}  // namespace muricea
