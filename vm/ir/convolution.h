// A convolution, or one of its gradients, as a backend runs it whole. It ties together dense
// tensors x [batch, channels, lengths…], w [outputs, channels / groups, kernel…] and
// y [batch, outputs, places…]:
//
//     y[n, o, p] = Σ w[o, c, k] · x[n, c, p · stride + k · dilation - before]
//
// where c runs over the channels of o's group, and x is 0 past its edges.
#pragma once

#include <cstdint>
#include <optional>

#include "muricea/vm/ir/matmul.h"

namespace muricea {

struct OpCall;

struct Convolution {
  /// The result. The inputs are the other two tensors, in the order x, w, y.
  enum class Pass : std::uint8_t { output, input_gradient, weight_gradient };

  Pass pass;
  /// That of the inputs. The result of 16-bit floats is f32.
  DType dtype;
  std::int64_t batch;
  std::int64_t channels;
  std::int64_t outputs;
  std::int64_t groups;
  /// These have a number for each of one to three spatial axes.
  Shape lengths;
  Shape kernel;
  Shape places;
  AxisList stride;
  AxisList dilation;
  AxisList before;
  /// For the weight's gradient: where y is 0 in all outputs of a group, that group's window of x
  /// adds nothing, even if it is not finite. If depthwise, that holds for each output by itself.
  bool is_guarded;

  DType result_dtype() const { return is_half(dtype) ? f32 : dtype; }
  bool is_depthwise() const { return channels == groups && (groups > 1 || outputs == 1); }
};

/// Returns nothing for a call of another op.
std::optional<Convolution> convolution_in(const OpCall& call);

/// A batch of matmuls whose results lie as those of a convolution that gives x or y: a matrix for
/// each image, with a row for each channel. It says nothing of the operands.
Matmul results_as_matmul(const Convolution& convolution);

}  // namespace muricea
