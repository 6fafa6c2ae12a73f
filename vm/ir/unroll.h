#pragma once

#include <optional>

#include "muricea/vm/ir/fused.h"

namespace muricea {

/// The elementwise op that combines two partial results of a reduction in this dtype. `prod` keeps
/// its exponent apart, and `argmax` has a position in its state, so they have none.
std::optional<Opcode> combining_opcode(Reducer reducer, DType dtype);

/// Returns the step itself if it has that dtype, and otherwise appends a cast of it.
int cast_step(Fused& fused, int step, DType dtype);

/// Combines the terms in pairs, and those again, which is as accurate as a reduction's own sum.
template <class T, class Combine>
T combined_in_pairs(std::vector<T> terms, const Combine& combine) {
  while (terms.size() > 1) {
    for (std::size_t i = 0; i < terms.size(); i += 2)
      terms[i / 2] = i + 1 < terms.size() ? combine(terms[i], terms[i + 1]) : terms[i];
    terms.resize(ceil_divide<std::size_t>(terms.size(), 2));
  }
  return terms[0];
}

inline constexpr std::int64_t kMostUnrolledPoints = 16;

/// How many axes are left without the last ones that have at most `kMostUnrolledPoints` points
/// together. The first axis always stays.
int rank_without_short_axes(const Shape& space);

/// Returns an equivalent elementwise kernel over only the first `rank` axes, whose steps are
/// written out for each point of the others. A value that several of those points share is computed
/// once. The reduced axes have to be among the others.
///
///     over [n, 2]:  y[i, j] = x[i, j] / sum(x[i, :])
///     over [n]:     s = x[i, 0] + x[i, 1];  y[i, 0] = x[i, 0] / s;  y[i, 1] = x[i, 1] / s
///
/// Returns nothing if the kernel has a step that cannot be written out.
std::optional<Fused> unrolled(const Fused& fused, int rank);

/// Returns an equivalent kernel whose rows are shorter by `factor`, since each point combines that
/// many terms before it adds to a reduction. Any terms that are left over are combined once for
/// each row.
///
///     over [n, 9]:  y[i] = sum(x[i, k])
///     over [n, 4]:  y[i] = sum(x[i, k] + x[i, 4 + k]) + x[i, 8]
///
/// The kernel has to take one pass along one axis, and store only the rows' results. Each reduction
/// needs a `combining_opcode`, and an argument of its own dtype that varies along the row.
Fused with_rows_unrolled(const Fused& fused, int factor);

/// Returns an equivalent kernel with a kept axis that is shorter by `factor`, since each point does
/// the work of that many. What does not vary along the axis is computed once for them all. If the
/// factor does not divide the axis, some results are computed and stored twice.
///
///     over [7, k]:  y[i] = sum(a[i, :] * b)
///     over [4, k]:  y[i] = sum(a[i, :] * b);  y[3 + i] = sum(a[3 + i, :] * b)
Fused with_kept_axis_unrolled(const Fused& fused, int axis, int factor);

}  // namespace muricea
