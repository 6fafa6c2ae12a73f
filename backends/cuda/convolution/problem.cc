#include "muricea/backends/cuda/convolution/problem.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "muricea/backends/cuda/codegen/arguments.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

int phase_entries(const Convolution& c) {
  return has_phases(c) ? kMostPhaseEntries : c.kernel.rank();
}

// The taps of one phase are this far apart.
std::int64_t weight_step(const Convolution& c, int axis) {
  return has_phases(c) ? c.stride[axis] / std::gcd(c.stride[axis], c.dilation[axis]) : 1;
}

}  // namespace

bool has_phases(const Convolution& c) {
  return gives_x(c) && !c.is_depthwise() && std::ranges::max(c.stride) > 1;
}

IndexRange reach_of_first_windows(const Convolution& c, int axis) {
  const std::int64_t span = (c.kernel[axis] - 1) * c.dilation[axis];
  const std::int64_t before = c.before[axis];
  if (!gives_x(c)) return {-before, span - before};
  return {(before - span) / c.stride[axis], ceil_divide(before, c.stride[axis])};
}

std::array<int, 2> source_and_other(const MatmulStage& stage) {
  return gives_x(stage.convolution.value()) ? std::array{stage.b, stage.a}
                                            : std::array{stage.a, stage.b};
}

void open_config(const Convolution& c, Code& code) {
  constexpr std::array kPasses = {"output", "input_gradient", "weight_gradient"};
  code.open("struct Config");
  code.line(format("using Element = {};", c.dtype));
  code.line(format("static constexpr Pass kPass = Pass::{};", kPasses[static_cast<int>(c.pass)]));
  code.line(format("static constexpr int kRank = {}, kPhaseEntries = {};", c.kernel.rank(),
                   phase_entries(c)));
  code.line(format("static constexpr bool kIsGuarded = {};", c.is_guarded));
}

ConvolutionProblem::ConvolutionProblem(const MatmulStage& stage, const ConvolutionShares& shares)
    : inputs_(source_and_other(stage)), words_(3) {
  const Convolution& c = stage.convolution.value();
  add(stage.matmul.m * stage.matmul.n);
  add(c.channels / c.groups);
  add(c.outputs / c.groups);
  const auto [inputs, outputs, merged] = c.channels_last.value_or(Convolution::ChannelsLast{1, 1});
  add_divisor(inputs);
  add_divisor(outputs);
  add_divisor(c.channels / c.groups / merged);
  add_divisor(c.outputs / c.groups / merged);
  add_divisor(c.groups);
  add(shares.windows);
  add_divisor(shares.parts);
  add(shares.part_steps);
  add_divisor(shares.across);
  for (int axis = 0; axis < c.kernel.rank(); ++axis) {
    for (const std::int64_t word :
         {c.lengths[axis], c.places[axis], c.kernel[axis], c.dilation[axis], c.before[axis]}) {
      add(word);
    }
    add_divisor(c.stride[axis]);
    add_divisor(shares.windows_along[axis]);
    add(weight_step(c, axis));
    const std::int64_t reach = weight_step(c, axis) * c.dilation[axis];
    add(gives_x(c) ? -reach / c.stride[axis] : reach);
    add(reach_of_first_windows(c, axis).lowest);
  }
  constexpr std::size_t kWordsOfAPhase = 3;
  const std::size_t size = words_.size() + kWordsOfAPhase * phase_entries(c);
  for (int axis = 0; axis < c.kernel.rank(); ++axis) add_phases(c, axis);
  words_.resize(size);
}

void ConvolutionProblem::add_divisor(std::int64_t size) {
  add(size);
  words_.push_back(division_constants(std::max<std::int64_t>(size, 1)));
}

// Position q · stride + r of x meets tap k in window q + (r + before - k · dilation) / stride, if
// that is a whole number.
void ConvolutionProblem::add_phases(const Convolution& c, int axis) {
  const std::int64_t count = has_phases(c) ? c.stride[axis] : 1;
  for (std::int64_t remainder = 0; remainder < count; ++remainder) {
    const auto distance = [&](std::int64_t tap) {
      return remainder + c.before[axis] - tap * c.dilation[axis];
    };
    std::int64_t first = 0;
    while (first < c.kernel[axis] && distance(first) % count != 0) ++first;
    const std::int64_t origin = gives_x(c) ? distance(first) / count : -c.before[axis];
    add_divisor(ceil_divide(c.kernel[axis] - first, weight_step(c, axis)));
    words_.push_back(static_cast<std::uint64_t>(first) | static_cast<std::uint64_t>(origin) << 32);
  }
}

std::vector<std::uint64_t> ConvolutionProblem::bind(const Operands& operands) const {
  std::vector<std::uint64_t> words = words_;
  words[0] = reinterpret_cast<std::uintptr_t>(operands.inputs[inputs_[0]]);
  words[1] = reinterpret_cast<std::uintptr_t>(operands.inputs[inputs_[1]]);
  words[2] = reinterpret_cast<std::uintptr_t>(operands.scratch);
  return words;
}

}  // namespace muricea::cuda
