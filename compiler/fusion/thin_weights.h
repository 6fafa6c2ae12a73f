// The weights of a matmul of few rows (vm/ir/thin_matmul.h). The matmul can compute them in place
// of loading them, but only if they are one kernel with no other result.
#pragma once

#include "muricea/graph/node.h"

namespace muricea {

/// The node that computes the weights of a thin matmul point by point, or null. Small weights do
/// not count. Weights that are unpacked from integers count for more rows too.
const Node* thin_weights_of(const Node& matmul);

/// Whether the node is a short elementwise formula of given integers, each of which holds at most
/// 32 of its elements. Quantised weights are.
bool unpacks_integers(const Node& node);

/// The space for the weights' kernel. It also has the axes that reshapes on the way to them have
/// merged, since the work beneath those could not join it otherwise.
///
///     reshape(bytes[n, k / 2, 1] >> shifts[2], {n, k}) * scales[n, 1]   →   [n, k / 2, 2]
Shape space_for_weights(const Node& weights);

}  // namespace muricea
