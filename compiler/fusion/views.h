// Looks through views, which cost nothing when their users can fold them into an index map.
#pragma once

#include "muricea/graph/node.h"
#include "muricea/vm/ir/matmul.h"

namespace muricea {

/// A node, and a map from some index space to its row-major indices.
struct Access {
  const Node* node;
  IndexMap map;
};

/// Returns an access to the same elements, as far beneath any views as a single map can reach.
Access through_views(const Shape& space, Access access);

/// As `through_views`, except for a strided view that a large space reads many times over. That is
/// returned itself, so that it is copied once and then read with whole vectors.
Access through_views_or_to_copy(const Shape& space, int kept, const Access& access);

/// Returns the node beneath a chain of reshapes, whose memory they all share.
const Node& through_reshapes(const Node& node);

/// An operand of a matmul, as far beneath any views as BLAS can read it in place.
struct MatrixAccess {
  const Node* node;
  MatrixLayout layout;
};
MatrixAccess matrix_access(const Node& operand);

/// The operation of a matmul's node, which reads each operand by its `matrix_access`.
Matmul matmul_of(const Node& node, Precision precision);

/// An access from the operand's shape, as far beneath any views as its rows stay contiguous and no
/// axis runs backwards.
Access row_access(const Node& operand);

/// Where a gather reads its source, by a map from the source's shape. That is beneath any views,
/// unless it is cheaper to copy them first.
Access gathered_access(const Node& gather);

/// Whether a gather is from `arange`, which is how indices are checked and counted from the end. It
/// needs no table.
bool gives_positions(const Node& gather);

}  // namespace muricea
