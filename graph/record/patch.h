#pragma once

#include "muricea/graph/expr.h"

namespace muricea {

/// An op's result, given as the few slices in which it differs from operand 0. The compiler writes
/// only those if nothing needs the operand afterwards (compiler/passes/write_in_place.h).
struct Patch {
  int axis;
  /// An i64 vector of positions along the axis, which have been checked. Equal positions have equal
  /// slices.
  Expr positions;
  /// It has the operand's shape, but for one slice for each position.
  Expr slices;
};

/// Whether a value is large enough for patches to be worth their extra kernels, and is written to
/// sparsely enough.
inline bool is_worth_patching(const Expr& whole, const Shape& written) {
  constexpr std::int64_t kLeastElements = 4096;
  constexpr std::int64_t kLeastRatio = 8;
  return whole.shape().count() >= kLeastElements &&
         whole.shape().count() / kLeastRatio >= written.count();
}

}  // namespace muricea
