#include "muricea/backends/cuda/convolution/depthwise_launches.h"

#include <numeric>
#include <utility>

#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/convolution/launch_writer.h"
#include "muricea/backends/cuda/matmul/template_call.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

// What one thread takes. The fields are those of the template's Config.
struct Strip {
  explicit Strip(const MatmulStage& stage) {
    const Convolution& c = stage.convolution.value();
    const std::int64_t taps = c.kernel[-1];
    // A longer strip saves more loads, but its sums take as many registers as wider packs would.
    const bool has_wide_packs = c.channels_last && taps <= 3 && is_half(c.dtype) && !gives_w(c);
    length = std::lcm(has_wide_packs ? 4 : 8, gives_x(c) ? c.stride[-1] : 1);
    if (c.channels_last) {
      channels = results = width_of_packs(stage, c.groups, has_wide_packs ? 8 : taps > 16 ? 2 : 4);
      band_lines = c.kernel.rank() > 1 ? 4 : 1;
      return;
    }
    results = width_of_packs(stage, (gives_x(c) ? c.lengths : c.places)[-1], 8);
    // A run has to be aligned in every line, and in every strip.
    const auto in_a_pack = static_cast<std::int64_t>(kPackBytes / size_of(c.dtype));
    run = std::gcd(std::gcd(in_a_pack, (gives_x(c) ? c.places : c.lengths)[-1]),
                   gives_x(c) ? length / c.stride[-1] : length * c.stride[-1]);
  }

  std::int64_t length = 0;
  int channels = 1;
  /// The width of the epilogue's packs.
  int results = 1;
  std::int64_t run = 1;
  std::int64_t band_lines = 1;
};

std::string depthwise_config(const Convolution& c, const Strip& strip) {
  // With more, the loads of all lines would not fit in the registers.
  constexpr std::int64_t kMostUnrolledTaps = 9;
  const std::int64_t lines = c.kernel.count() / c.kernel[-1];
  const bool unrolls = c.kernel.count() * (c.channels_last ? c.stride[-1] : 1) <= kMostUnrolledTaps;
  Code code;
  open_config(c, code);
  code.line(format("static constexpr bool kHasChannelsFirst = {};", !c.channels_last));
  code.line(format("static constexpr int kTaps = {}, kStride = {}, kDilation = {}, kBefore = {};",
                   c.kernel[-1], c.stride[-1], c.dilation[-1], c.before[-1]));
  code.line(format("static constexpr int kLinesOfTaps = {}, kLineUnrolling = {};", lines,
                   unrolls ? lines : 1));
  code.line(format("static constexpr int kWidth = {}, kStrip = {}, kRun = {}, kBandLines = {};",
                   strip.channels, strip.length, strip.run, strip.band_lines));
  code.close(";");
  return code.text();
}

}  // namespace

// A strip keeps all that it reads of a line in registers.
bool suits_strips(const Convolution& c) {
  constexpr std::int64_t kMostTaps = 64;
  constexpr std::int64_t kLongestStride = 8;
  constexpr std::int64_t kWidestWindow = 256;
  return c.outputs == c.groups && (c.channels_last || !gives_w(c)) && c.kernel[-1] <= kMostTaps &&
         c.stride[-1] <= kLongestStride && c.kernel[-1] * c.dilation[-1] <= kWidestWindow;
}

MatmulLaunches depthwise_launches(const MatmulStage& stage, int multiprocessors) {
  constexpr int kThreads = 128;
  constexpr int kResidentBlocks = 4;
  const Convolution& c = stage.convolution.value();
  const Strip strip(stage);

  Shape along = gives_x(c) ? c.lengths : c.places;
  const std::int64_t lines = c.batch * (c.channels_last ? 1 : c.groups) * along.count() / along[-1];
  along[along.rank() - 1] = ceil_divide(along[-1], strip.length);
  ConvolutionShares shares = {.windows_along = along,
                              .windows = lines,
                              .across = c.channels_last ? c.groups / strip.channels : 1};
  const std::int64_t strips = round_up(lines, strip.band_lines) * along[-1];
  std::int64_t threads = strips * shares.across;
  if (gives_w(c)) {
    // The parts fill the card once.
    const std::int64_t of_a_part = shares.across * (c.kernel.count() / c.kernel[-1]);
    const std::int64_t resident = std::int64_t{kThreads} * kResidentBlocks * multiprocessors;
    shares.part_steps = ceil_divide(strips, std::max<std::int64_t>(resident / of_a_part, 1));
    shares.parts = ceil_divide(strips, shares.part_steps);
    threads = shares.parts * of_a_part;
  }
  return ConvolutionWriter(stage, shares, depthwise_config(c, strip), strip.results)
      .launches(
          {.header = "depthwise.cuh",
           .attributes = launch_bounds(kThreads, kResidentBlocks),
           .statement = format("Depthwise<Config>::run(problem{})", gives_w(c) ? "" : ", epilogue"),
           .finishes = !gives_w(c),
           .blocks = ceil_divide<std::int64_t>(threads, kThreads),
           .threads = kThreads},
          "depthwise");
}

}  // namespace muricea::cuda
