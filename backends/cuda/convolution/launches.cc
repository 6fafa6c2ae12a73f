#include "muricea/backends/cuda/convolution/launches.h"

#include <algorithm>
#include <numeric>

#include "muricea/backends/cuda/codegen/tiling.h"
#include "muricea/backends/cuda/convolution/depthwise_launches.h"
#include "muricea/backends/cuda/convolution/problem.h"
#include "muricea/backends/cuda/convolution/tile_launches.h"

namespace muricea::cuda {
namespace {

// The kernels count the positions of a batch, the elements of an image and the weights in 32 bits.
// A depthwise one counts its threads so too.
bool has_small_indices(const Convolution& c) {
  constexpr double kMost = 0x1p30;
  double volume = 1;
  for (int axis = 0; axis < c.kernel.rank(); ++axis) {
    const std::int64_t margin = c.before[axis] + (c.kernel[axis] - 1) * c.dilation[axis];
    const auto length =
        static_cast<double>(std::max(c.lengths[axis], c.places[axis] * c.stride[axis]) + margin);
    if (length > kMost / 4) return false;
    volume *= length;
  }
  const auto [inputs, outputs, merged] = c.channels_last.value_or(Convolution::ChannelsLast{1, 1});
  const auto pitch = static_cast<double>(c.groups * std::max(inputs, outputs));
  const double items = static_cast<double>(c.batch) * (c.is_depthwise() ? pitch : 1);
  const auto weights = static_cast<double>(c.kernel.count() * inputs * c.groups * outputs);
  return std::max({volume * items, volume * pitch / 2, weights}) <= kMost;
}

}  // namespace

bool has_kernel(const Convolution& c, int architecture) {
  constexpr int kOldestArchitecture = 80;
  if (architecture < kOldestArchitecture || (!is_half(c.dtype) && c.dtype != f32) ||
      std::min({c.batch, c.channels, c.outputs, c.lengths.count()}) == 0 || !has_small_indices(c)) {
    return false;
  }
  if (c.is_depthwise()) return suits_strips(c);
  return c.channels_last &&
         (!has_phases(c) || std::reduce(c.stride.begin(), c.stride.end()) <= kMostPhaseEntries);
}

bool takes_epilogue(const MatmulChain& chain, int multiprocessors) {
  constexpr std::size_t kMostSteps = 64;
  const MatmulStage& stage = chain.stages[0];
  // An epilogue that reads or writes across the rows is better off with the transposing template.
  return chain.stages.size() == 1 && stage.sections == 1 &&
         stage.epilogue.steps.size() <= kMostSteps &&
         choose_tiling(stage.epilogue, multiprocessors).tiling.kind == Template::flat;
}

MatmulLaunches convolution_launches(const MatmulStage& stage, const ConvolutionCard& card) {
  const Convolution& c = stage.convolution.value();
  if (c.is_depthwise()) return depthwise_launches(stage, card.multiprocessors);
  return tile_launches(stage, choose_convolution_tiling(c, card), card.architecture);
}

}  // namespace muricea::cuda
