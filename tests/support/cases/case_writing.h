// What the families of op cases are written with.
#pragma once

#include "muricea/tests/support/cases/op_cases.h"

namespace muricea::test {

/// Makes two lambdas of the operands x: one builds the op, and one computes the expected result.
#define BOTH(built, wanted)                               \
  [=]([[maybe_unused]] const Exprs& x) { return built; }, \
      [=]([[maybe_unused]] const Arrays& x) { return wanted; }

inline Array reshaped(Array x, const reference::Sizes& shape) {
  x.shape = shape;
  return x;
}

inline Array same_bytes(const Array& x, DType dtype, const reference::Sizes& shape) {
  const Tensor source = to_tensor(x);
  return to_array(tensor(dtype, shape, source.data(), reference::count(shape)));
}

inline reference::Sizes whole_numbers(const Array& x) {
  reference::Sizes numbers;
  for (const auto& value : x.values) numbers.push_back(static_cast<std::int64_t>(value.real()));
  return numbers;
}

}  // namespace muricea::test
