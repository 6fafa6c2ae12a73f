// The directions of a Jacobian in forward mode, which are the rows of an identity matrix.
//
// A sum of factor · direction has only one term that is not 0. So its values for all directions are
// the factor's own elements, in another order. That takes no arithmetic, and an infinite factor
// meets no zeros.
//
//     sum(f * broadcast(direction[2:5]), axis)     →     concat(0, 0, f)
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/ops/support/batching.h"
#include "muricea/ops/transforms/tangent_terms.h"

namespace muricea {

class UnitDirections {
 public:
  /// The only item of the batch is the direction, a vector.
  explicit UnitDirections(Batch& batch) : batch_(batch), direction_(batch.items.at(0)) {}

  std::int64_t count() const { return batch_.size; }

  /// Removes the terms whose sources are elements of the direction along `axis`, and returns their
  /// sum along it, or nothing. That is made of new items of the batch.
  Expr take_sum(std::vector<TangentTerm>& terms, int axis);

 private:
  /// A factor, and the element of the direction that multiplies each of its slices.
  struct Selection {
    Expr factor;
    std::vector<std::int64_t> elements;
  };

  std::optional<Selection> selection_in(const TangentTerm& term, int axis) const;
  Expr take_disjoint(std::vector<Selection>& selections, int axis);

  Batch& batch_;
  Expr direction_;
};

}  // namespace muricea
