#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Replaces attention and its gradient by an `AttentionCall`, which reads its operands where they
/// lie, computes cheap masks itself, and writes its results as their users want them.
///
///     swapaxes(attention(swapaxes(slice(qkv)), …))   →   attention_call(qkv)
std::vector<Expr> lower_attention(std::span<const Expr> roots);

}  // namespace muricea
