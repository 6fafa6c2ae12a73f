// The reference's convolutions, as one loop over all their products.
#pragma once

#include <cstdint>
#include <string>

#include "muricea/nn/spatial/convolution.h"
#include "muricea/tests/support/reference.h"

namespace reference {

/// Each list has a number for each spatial axis.
struct Convolution {
  std::int64_t batch;
  std::int64_t channels;
  std::int64_t outputs;
  std::int64_t groups;
  Sizes lengths;
  Sizes kernel;
  Sizes stride;
  Sizes dilation;
  Sizes before;
  Sizes after;

  Sizes input_shape() const;
  Sizes weight_shape() const;
  Sizes output_shape() const;

  Array output(const Array& x, const Array& w) const;
  /// These two do not conjugate.
  Array input_gradient(const Array& w, const Array& y) const;
  Array weight_gradient(const Array& x, const Array& y) const;
};

}  // namespace reference

namespace muricea::test {

/// The engine's convolution with these settings, and the transposed one that gives x's shape.
Expr convolved(const reference::Convolution& c, const Expr& x, const Expr& w);
Expr convolved_back(const reference::Convolution& c, const Expr& y, const Expr& w);

std::string describe(const reference::Convolution& c);

}  // namespace muricea::test
