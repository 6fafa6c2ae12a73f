#pragma once

#include <span>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

/// Gives convolutions their channels last, and keeps them there through the work that follows:
/// elementwise ops, norms, pooling, padding, resampling and concatenation.
///
///     conv(relu(conv(x, v)), w)   →   first(conv′(relu(conv′(last(x), last(v))), last(w)))
///
/// Each such op is only put between a pair of transposes, and `simplify` cancels those that meet.
/// A 1 × 1 or depthwise convolution is as quick with its channels first, so it changes only if an
/// operand lies the other way already, or for a depthwise weight's gradient. Nor does one change
/// unless `is_claimed` takes its new form.
std::vector<Expr> choose_layouts(std::span<const Expr> roots, const NodeTest& is_claimed);

/// The rearranged weights of those convolutions.
std::vector<Expr> rearranged_weights(std::span<const Expr> roots);

}  // namespace muricea
