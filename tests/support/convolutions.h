// The reference's convolutions, as one loop over all their products.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "muricea/tests/support/fixtures.h"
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

/// The inputs are x, w and y's gradient. The results are y, the two gradients, and the transposed
/// convolution. With `channels_last`, the images come in that order, and are transposed in the
/// graph.
Graph with_gradients(const reference::Convolution& c, DType dtype, bool channels_last = false);

/// A Machine on a fake GPU that `guesses_convolutions`. They get their channels last, and then run
/// as their expansions.
Machine on_an_old_card(const Graph& graph);

/// Layers that between them take each of a GPU's kernels, and each way to cut up their sums.
struct GpuLayer {
  reference::Convolution shape;
  DType dtype;
  /// Part of the method of each pass on an H100: y, x's gradient and w's.
  std::array<const char*, 3> methods;
};
const std::vector<GpuLayer>& gpu_layers();

}  // namespace muricea::test
