#include "muricea/backends/cuda/convolution/tiling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "muricea/backends/cuda/codegen/tiling.h"
#include "muricea/backends/cuda/convolution/problem.h"
#include "muricea/backends/cuda/convolution/tensor_maps.h"
#include "muricea/backends/cuda/matmul/launches.h"

namespace muricea::cuda {
namespace {

using Engine = ConvolutionEngine;

constexpr int kRowBytes = 128;

int depth_of(DType dtype) { return kRowBytes / static_cast<int>(size_of(dtype)); }
bool uses_wgmma(Engine engine) { return engine == Engine::wgmma || engine == Engine::tma; }

struct TileSizes {
  int rows;
  int columns;
  int threads;
  int stages;
};

// A large tile with many stages has a multiprocessor to itself.
constexpr auto kWgmmaTiles = std::to_array<TileSizes>({{128, 128, 256, 3},
                                                       {128, 128, 256, 6},
                                                       {256, 128, 256, 4},
                                                       {128, 64, 128, 3},
                                                       {64, 128, 128, 4},
                                                       {64, 64, 128, 6}});
// With a single step, a block is mostly at its epilogue, and many small ones hide that best.
constexpr auto kShallowWgmmaTiles =
    std::to_array<TileSizes>({{64, 128, 128, 2}, {128, 64, 128, 3}});
// The first leaves too few registers for f32.
constexpr auto kMmaTiles = std::to_array<TileSizes>({{128, 128, 128, 3},
                                                     {128, 64, 128, 3},
                                                     {128, 32, 128, 3},
                                                     {128, 16, 128, 3},
                                                     {64, 64, 128, 4},
                                                     {64, 32, 128, 3}});

class TilingChooser {
 public:
  TilingChooser(const Convolution& convolution, const ConvolutionCard& card)
      : convolution_(convolution), card_(card), matmul_(convolution) {}

  std::vector<ConvolutionTiling> candidates() const {
    std::vector<ConvolutionTiling> all;
    for (const Engine engine : engines()) {
      for (const auto& [rows, columns, threads, stages] : tiles_for(engine))
        add_with_parts({engine, rows, columns, threads, stages}, all);
    }
    return all;
  }

  // A multiprocessor is bound by the work of all its blocks, or by the latencies of each. The times
  // are in microseconds, and are fitted to an H100's for the layers of //bench:convolutions.
  double time_of(const ConvolutionTiling& tiling) const {
    constexpr double kToLoadALine = 0.0013;
    constexpr double kLoadLatency = 1;
    constexpr double kToStartABlock = 0.77;
    constexpr double kToStartTheCopyEngine = 0.8;
    constexpr double kToFinishAResult = 1.26e-4;
    constexpr double kForAThreadToFinishAResult = 0.024;
    constexpr double kToDoubleACluster = 1.08;
    constexpr double kToLaunchASum = 7.7;
    constexpr double kToAddAPartialSum = 1.34e-6;
    // These are factors. Four warps alone cannot keep the multipliers busy, except by wgmma.
    constexpr double kCopyingByThreads = 1.06;
    constexpr double kMultiplyingAlone = 2.2;
    // A cluster lies within one group of multiprocessors, so large ones leave some of them unused.
    constexpr double kShareForLargeClusters = 0.9;

    const auto parts = static_cast<double>(tiling.parts);
    const double usable =
        card_.multiprocessors * (tiling.is_cluster && parts > 2 ? kShareForLargeClusters : 1);
    const double blocks = std::ceil(static_cast<double>(tiling.tiles(matmul_)) * parts / usable);
    const double steps = std::ceil(static_cast<double>(matmul_.steps) / parts);
    const double results = tiling.rows * tiling.columns;
    const bool by_tma = tiling.engine == Engine::tma;
    const double multiplying = results * time_to_multiply(tiling.engine);
    const double step = std::max((tiling.rows + tiling.columns) * kToLoadALine, multiplying) *
                        (by_tma ? 1 : kCopyingByThreads);
    const double work = blocks * (steps * step + results * kToFinishAResult);

    const int ahead = tiling.stages - (tiling.stages > 3 ? 2 : 1);
    const double lone_step =
        std::max({step, kLoadLatency / ahead,
                  uses_wgmma(tiling.engine) ? 0 : multiplying * kMultiplyingAlone});
    const double one_block = kToStartABlock + (by_tma ? kToStartTheCopyEngine : 0) +
                             steps * lone_step +
                             (tiling.is_cluster ? kToDoubleACluster * std::log2(parts) : 0) +
                             results / tiling.threads * kForAThreadToFinishAResult;
    const double latency =
        one_block * std::ceil(blocks / tiling.resident_blocks(convolution_, card_.architecture));

    const double both = std::cbrt(std::pow(work, 3) + std::pow(latency, 3));
    if (tiling.parts == 1 || tiling.is_cluster) return both;
    const auto sums = static_cast<double>(matmul_.count * matmul_.rows * matmul_.columns);
    return both + kToLaunchASum + parts * sums * kToAddAPartialSum;
  }

 private:
  std::vector<Engine> engines() const {
    // In a shorter sum, the two bits that the parts of tf32 lose would outweigh all other rounding.
    constexpr std::int64_t kFewestStepsInParts = 3;
    // Narrower tiles wait for their loads, whatever multiplies them.
    constexpr std::int64_t kMostColumnsOfMma = 32;
    if (convolution_.dtype == f32) {
      const bool in_parts = matmul_.steps >= kFewestStepsInParts &&
                            time_to_multiply(Engine::mma) < time_to_multiply(Engine::plain);
      return {in_parts ? Engine::mma : Engine::plain};
    }
    if (card_.architecture != kHopper || matmul_.columns <= kMostColumnsOfMma) return {Engine::mma};
    if (!suits_copy_engine(convolution_)) return {Engine::wgmma};
    return {Engine::wgmma, Engine::tma};
  }

  std::span<const TileSizes> tiles_for(Engine engine) const {
    if (!uses_wgmma(engine)) return std::span(kMmaTiles).subspan(convolution_.dtype == f32 ? 1 : 0);
    if (matmul_.steps == 1) return kShallowWgmmaTiles;
    return kWgmmaTiles;
  }

  // For one result and one step, on one multiprocessor. The rates are those that the engines reach
  // on an H100, as shares of a matmul's.
  double time_to_multiply(Engine engine) const {
    const MatmulRates& library = card_.speed.library_matmul;
    const double of_mma = convolution_.dtype == f32 ? 0.14 * library.tf32 : 0.6 * library.f16;
    const double rate = uses_wgmma(engine)      ? 1.2 * library.f16
                        : engine == Engine::mma ? of_mma
                                                : 0.6 * card_.speed.plain_matmul.f32;
    return 2e6 * depth_of(convolution_.dtype) * card_.multiprocessors / rate;
  }

  void add_with_parts(ConvolutionTiling tiling, std::vector<ConvolutionTiling>& all) const {
    constexpr std::int64_t kMostBlocksOfAMultiprocessor = 6;
    all.push_back(tiling);
    for (std::int64_t blocks = 1; blocks <= kMostBlocksOfAMultiprocessor; ++blocks) {
      const std::int64_t wanted = blocks * card_.multiprocessors / tiling.tiles(matmul_);
      if (wanted < 2 || matmul_.steps < 2) continue;
      tiling.parts = ceil_divide(matmul_.steps, ceil_divide(matmul_.steps, wanted));
      all.push_back(tiling);
    }
    tiling.is_cluster = true;
    for (const int parts : {2, 4, 8}) {
      tiling.parts = parts;
      if (card_.architecture == kHopper && parts <= matmul_.steps) all.push_back(tiling);
    }
  }

  const Convolution& convolution_;
  const ConvolutionCard& card_;
  ImplicitMatmul matmul_;
};

}  // namespace

ImplicitMatmul::ImplicitMatmul(const Convolution& c) : windows_along(c.places), count(c.groups) {
  std::int64_t terms =
      gives_x(c) ? c.channels_last.value().outputs : c.channels_last.value().inputs;
  for (int axis = 0; axis < c.kernel.rank(); ++axis) {
    const std::int64_t phases = gives_x(c) ? c.stride[axis] : 1;
    if (gives_x(c)) windows_along[axis] = ceil_divide(c.lengths[axis], phases);
    count *= phases;
    terms *= ceil_divide(c.kernel[axis], phases / std::gcd(phases, c.dilation[axis]));
  }
  windows = c.batch * windows_along.count();
  rows = gives_w(c) ? terms : windows;
  columns = (gives_x(c) ? c.channels : c.outputs) / c.groups;
  steps = ceil_divide<std::int64_t>(gives_w(c) ? windows : terms, depth_of(c.dtype));
}

std::int64_t ConvolutionTiling::tiles(const ImplicitMatmul& matmul) const {
  return matmul.count * ceil_divide<std::int64_t>(matmul.rows, rows) *
         ceil_divide<std::int64_t>(matmul.columns, columns);
}

int ConvolutionTiling::shared_bytes(const Convolution& c) const {
  // A transposed operand has whole panels, and a ring's barriers follow its stages.
  const int lines = rows + (gives_x(c) ? columns : std::max(columns, depth_of(c.dtype)));
  const int of_stages = stages * lines * kRowBytes + (engine == Engine::tma ? 256 : 0);
  // The staging of tiles.cuh pads its rows by up to so many sums.
  constexpr int kPadding = 20;
  return std::max(of_stages, rows * (columns + kPadding) * static_cast<int>(sizeof(float)));
}

int ConvolutionTiling::resident_blocks(const Convolution& c, int architecture) const {
  constexpr int kRegisters = 1 << 16;
  constexpr int kRegistersOfAnEpilogue = 128;
  // The system takes this much shared memory for each block.
  constexpr int kReserved = 1 << 10;
  const int beside_the_sums = uses_wgmma(engine) ? 64 : c.dtype == f32 ? 128 : 96;
  const int registers =
      std::max(rows * columns / threads + beside_the_sums, kRegistersOfAnEpilogue);
  const int by_memory =
      (most_shared_bytes(architecture) + kReserved) / (shared_bytes(c) + kReserved);
  return std::max(std::min(kRegisters / (threads * registers), by_memory), 1);
}

ConvolutionTiling choose_convolution_tiling(const Convolution& c, const ConvolutionCard& card) {
  const TilingChooser chooser(c, card);
  return std::ranges::min(chooser.candidates(), {}, [&chooser](const ConvolutionTiling& each) {
    return chooser.time_of(each);
  });
}

}  // namespace muricea::cuda
