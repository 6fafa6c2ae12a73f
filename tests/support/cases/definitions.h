// What the ops that are neither elementwise nor reductions should give, in the reference's terms.
#pragma once

#include <utility>
#include <vector>

#include "muricea/ops/windows.h"
#include "muricea/tests/support/cases/op_cases.h"
#include "muricea/tests/support/neighbours.h"

namespace muricea::test {

/// Replaces each line along an axis by `function` of it, which has `length` values.
Array along_lines(DType dtype, const Array& x, int axis, std::int64_t length,
                  const std::function<reference::Values(const reference::Values&)>& function);

Array running_sums(const Array& x, int axis);
/// `top_k`'s values or positions.
Array best_of(const Array& x, std::int64_t k, int axis, bool largest, bool positions);
/// What a scatter keeps of an element and its updates.
enum class Keep : std::uint8_t { sum, largest, least, last };
/// A scatter of the base, the indices and the updates.
Array scattered(const Arrays& x, int axis, Keep keep);

using Widths = std::vector<std::pair<std::int64_t, std::int64_t>>;
Array padded(const Array& x, Widths widths, reference::Real fill);

inline constexpr int kWindowFill = 7;
struct Slide {
  reference::Sizes size, stride, padding, dilation;

  Sliding sliding() const {
    return {.stride = stride, .padding = padding, .dilation = dilation, .fill = kWindowFill};
  }
};
Array slid(const Array& x, const Slide& slide);

using Edges = std::vector<double>;
/// The histogram along the last axis of x[0], with the weights x[1] if there are any.
Array counted(const Arrays& x, const Edges& edges);

Array correlated(const Array& x, const Array& weights, const reference::Rims& rims, DType dtype);

}  // namespace muricea::test
