#include "muricea/backends/cpu/convolution/kernels.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "muricea/backends/cpu/convolution/geometry.h"
#include "muricea/backends/cpu/matmul/epilogue.h"

namespace muricea::cpu {
namespace {

// Unless depthwise, the input's gradient is a convolution for each remainder of a position by the
// strides.
std::int64_t phase_count(const Convolution& c) {
  if (c.pass != Convolution::Pass::input_gradient || c.is_depthwise()) return 1;
  return std::reduce(c.stride.begin(), c.stride.end(), std::int64_t{1}, std::multiplies());
}

// Whether every position within a padded plane fits in 32 bits, with room to add an image's.
bool has_small_planes(const Convolution& c) {
  double volume = 1;
  for (const SlidingAxis& axis : sliding_axes(c)) {
    volume *= static_cast<double>(axis.length + axis.before + axis.places * axis.stride +
                                  axis.taps * axis.dilation - (axis.stride + axis.dilation));
  }
  return volume < kFarthestOffset;
}

// The depthwise kernel keeps at least a few whole rows in scratch, with a vector for each element.
bool has_small_bands(const Convolution& c) {
  constexpr std::int64_t kMostVectors = 1 << 18;
  const SlidingAxes axes = depthwise_axes(c);
  const double rows = (DepthwiseBand::kRowStep - 1) * static_cast<double>(axes[0].stride) +
                      static_cast<double>(axes[0].taps * axes[0].dilation);
  return rows * static_cast<double>(axes[1].length * axes[2].length) +
             static_cast<double>(DepthwiseBand::kRowStep * axes[1].places * axes[2].places) <=
         kMostVectors;
}

}  // namespace

bool has_kernel(const Convolution& c) {
  // Larger strides mostly come with windows that do not overlap, for which the expansion copies
  // nothing.
  constexpr std::int64_t kMostPhases = 64;
  // A single plane would leave all lanes but one idle, while a stencil has them along the rows.
  constexpr std::int64_t kFewestPlanes = 2;
  if (kind_of(c.dtype) != Kind::floating ||
      std::min({c.batch, c.channels, c.outputs, c.lengths.count()}) == 0 || !has_small_planes(c)) {
    return false;
  }
  if (c.has_transposed_filters && (c.is_depthwise() || c.kernel.count() == 1)) return false;
  if (c.is_depthwise()) return c.outputs >= kFewestPlanes && has_small_bands(c);
  return c.pass != Convolution::Pass::input_gradient ||
         (std::ranges::max(c.stride) <= kMostPhases && phase_count(c) <= kMostPhases);
}

bool takes_epilogue(const MatmulChain& chain) {
  const MatmulStage& stage = chain.stages[0];
  return phase_count(stage.convolution.value()) == 1 && MatmulEpilogue::runs_along_rows(stage);
}

std::unique_ptr<Kernel> convolution_kernel(const ConvolutionJob& job) {
  if (job.convolution.is_depthwise()) {
    std::unique_ptr<Kernel> along_rows = depthwise_rows_kernel(job);
    return along_rows ? std::move(along_rows) : depthwise_kernel(job);
  }
  if (job.convolution.pass == Convolution::Pass::weight_gradient)
    return weight_gradient_kernel(job);
  return patch_matmul_kernel(job);
}

}  // namespace muricea::cpu
