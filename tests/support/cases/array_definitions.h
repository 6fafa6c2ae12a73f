// Reference definitions of the ops that rearrange arrays, and of einsum. Axes are not negative.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "muricea/tests/support/reference.h"

namespace reference {

Array flip(const Array& x, const Sizes& axes);
Array roll(const Array& x, std::int64_t shift, int axis);
/// There is a count for each axis.
Array tile(const Array& x, const Sizes& repeats);

/// x with zeros outside the diagonals from `lowest` to `highest`.
Array band(const Array& x, std::int64_t lowest, std::int64_t highest);
Array diagonal(const Array& x, std::int64_t k);
Array on_diagonal(const Array& vector, std::int64_t k);

Array differences(const Array& x, int axis);

/// The start may be negative.
Array slice_from(const Array& x, int axis, std::int64_t start, std::int64_t length);
Array with_slice(const Array& x, int axis, std::int64_t start, const Array& values);

/// The equation has a "->" and no "...". The operands have one dtype.
Array einsum(const std::string& equation, const std::vector<Array>& operands);

}  // namespace reference
