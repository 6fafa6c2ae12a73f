// A convolution, or one of its gradients, as a backend runs it whole. It ties together dense
// tensors x [batch, channels, lengths…], w [outputs, channels / groups, kernel…] and
// y [batch, outputs, places…]:
//
//     y[n, o, p] = Σ w[o, c, k] · x[n, c, p · stride + k · dilation - before]
//
// where c runs over the channels of o's group, and x is 0 past its edges. A GPU's kernels take
// them with the channels last instead, as ops/convolution/channels_last.h describes.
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
  struct ChannelsLast {
    /// The channels of a group in the operands, with their padding.
    std::int64_t inputs;
    std::int64_t outputs;
    /// Each of `groups` stands for so many of the user's, and the weight is 0 between those.
    std::int64_t merged = 1;
  };
  std::optional<ChannelsLast> channels_last = {};
  /// Whether w lies as ops/convolution/transposed_filters.h describes.
  bool has_transposed_filters = false;

  DType result_dtype() const { return is_half(dtype) ? f32 : dtype; }
  bool is_depthwise() const { return channels == groups && (groups > 1 || outputs == 1); }
  /// Whether each position of y is computed from just the same position of x.
  bool is_pointwise() const;
};

/// Returns nothing for a call of another op.
std::optional<Convolution> convolution_in(const OpCall& call);

/// Matmuls whose results lie as the convolution's do. With the channels first, it has to give x or
/// y, and there is a matrix for each image. They say nothing of the operands.
Matmul results_as_matmul(const Convolution& convolution);

}  // namespace muricea
