// The gradient of a convolution's weight, as the GEMM  y · patchesᵀ, summed over blocks of windows.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "muricea/backends/cpu/convolution/convolution_kernel.h"
#include "muricea/core/base/text.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// A tile has about this many weights of each filter, and a block this many windows. Its patches and
// their packed copy then stay in the second-level cache.
constexpr std::int64_t kTileTerms = 144;
constexpr std::int64_t kBlockWindows = 256;
// With fewer tiles than this, the windows are divided into parts that are summed apart.
constexpr std::int64_t kWantedTasks = 16;

// The tiles and the parts depend on the shapes alone, so the threads change no bit.
class WeightGradientKernel final : public ConvolutionKernel {
 public:
  explicit WeightGradientKernel(const ConvolutionJob& job)
      : ConvolutionKernel(job),
        axes_(sliding_axes(convolution_)),
        taps_(convolution_.kernel.count()),
        inputs_(convolution_.channels / convolution_.groups),
        filters_(convolution_.outputs / convolution_.groups),
        tile_channels_(std::clamp<std::int64_t>(kTileTerms / taps_, 1, inputs_)),
        blocks_(convolution_.batch, convolution_.places.count(), image_pitch(), kBlockWindows,
                kBlockWindows / 16),
        parts_(std::min(ceil_divide(kWantedTasks, tile_count()), blocks_.count())),
        gemm_(kernels_.gemm(convolution_.result_dtype())) {
    const std::int64_t widest = round_up(blocks_.widest(), lanes_);
    limit_threads(parts_ * tile_count());
    reserve_wide_operands();
    later_parts_ = reserve_shared(bytes((parts_ - 1) * result_count()));
    origins_ = reserve_for_each_thread(origins_bytes(widest));
    patches_ = reserve_for_each_thread(bytes(tile_channels_ * taps_ * widest));
    packing_ = reserve_for_each_thread(
        bytes(Gemm::packed_elements(0, tile_channels_ * taps_, widest, f32)));
    joined_ = reserve_for_each_thread(blocks_.joins_images() ? bytes(filters_ * widest) : 0);
  }

  void run(const Operands& operands) const override {
    const auto [x, y] = wide_operands(operands);
    const auto sums_of = [&](std::int64_t part) {
      return part == 0 ? operands.outputs[0]
                       : operands.scratch + later_parts_ + bytes((part - 1) * result_count());
    };
    parallel_for(parts_ * tile_count(), threads_, [&, x = x, y = y](std::int64_t task, int worker) {
      const std::int64_t part = task / tile_count();
      const std::int64_t group = task % convolution_.groups;
      const std::int64_t channel = task % tile_count() / convolution_.groups * tile_channels_;
      const Tile tile = {x,
                         y,
                         part,
                         group,
                         channel,
                         std::min(tile_channels_, inputs_ - channel),
                         sums_of(part) + bytes((group * filters_ * inputs_ + channel) * taps_),
                         scratch_of(worker, operands)};
      element_size_ == 4 ? run_tile<float>(tile) : run_tile<double>(tile);
    });
    const MapLoop add = kernels_.map(Opcode::add, convolution_.result_dtype());
    for (std::int64_t part = 1; part < parts_; ++part)
      add(sums_of(0), {{sums_of(0), sums_of(part)}}, result_count());
  }

  std::string method() const override {
    return parts_ == 1 ? "implicit GEMM" : format("implicit GEMM, {} parts", parts_);
  }

 private:
  struct Tile {
    const std::byte* x;
    const std::byte* y;
    std::int64_t part;
    std::int64_t group;
    std::int64_t channel;
    std::int64_t channels;
    std::byte* sums;
    std::byte* scratch;
  };

  std::int64_t image_pitch() const { return convolution_.channels * convolution_.lengths.count(); }
  std::int64_t result_count() const { return convolution_.outputs * inputs_ * taps_; }
  std::int64_t tile_count() const {
    return convolution_.groups * ceil_divide(inputs_, tile_channels_);
  }

  // The guard matters only if it removes a NaN, so it costs nothing until there is one.
  template <class T>
  void run_tile(const Tile& tile) const {
    add_blocks<T>(tile, /*is_guarded=*/false);
    bool has_nan = false;
    for (std::int64_t row = 0; row < filters_ && convolution_.is_guarded; ++row) {
      const T* sums = reinterpret_cast<const T*>(tile.sums) + row * inputs_ * taps_;
      for (const T sum : std::span(sums, tile.channels * taps_)) has_nan |= std::isnan(sum);
    }
    if (has_nan) add_blocks<T>(tile, /*is_guarded=*/true);
  }

  template <class T>
  void add_blocks(const Tile& tile, bool is_guarded) const {
    const std::int64_t begin = blocks_.count() * tile.part / parts_;
    for (std::int64_t i = begin; i < blocks_.count() * (tile.part + 1) / parts_; ++i) {
      const Columns columns = blocks_[i];
      const std::int64_t padded = round_up(columns.count(), lanes_);
      const GemmOperand y = gradients_of(tile, columns);
      const WindowOrigins origins =
          find_origins(axes_, columns, padded, image_pitch(), tile.scratch + origins_);
      for (std::int64_t column = 0; column < columns.count() && is_guarded; ++column) {
        bool is_used = false;
        for (std::int64_t row = 0; row < filters_; ++row)
          is_used = is_used || static_cast<const T*>(y.data)[row * y.leading + column] != 0;
        if (!is_used) origins.coordinates[0][column] = WindowOrigins::kNowhere;
      }
      const std::int64_t first =
          columns.image * image_pitch() +
          (tile.group * inputs_ + tile.channel) * convolution_.lengths.count();
      loops_.load_patches({axes_, origins, tile.x, operand_count(0), first, tile.channels, padded,
                           padded, tile.scratch + patches_});
      PackedBlock packed;
      gemm_({filters_,
             tile.channels * taps_,
             columns.count(),
             y,
             {tile.scratch + patches_, padded, true},
             tile.sums,
             inputs_ * taps_,
             i > begin,
             tile.scratch + packing_,
             &packed});
    }
  }

  // The block's part of y, with a row for each filter of the group.
  GemmOperand gradients_of(const Tile& tile, const Columns& columns) const {
    const std::int64_t places = convolution_.places.count();
    const auto row_of = [&](std::int64_t image, std::int64_t row) {
      const std::int64_t plane =
          (columns.image + image) * convolution_.outputs + tile.group * filters_ + row;
      return tile.y + bytes(plane * places + columns.place);
    };
    if (columns.images == 1) return {row_of(0, 0), places, false};
    std::byte* joined = tile.scratch + joined_;
    for (std::int64_t image = 0; image < columns.images; ++image) {
      for (std::int64_t row = 0; row < filters_; ++row)
        std::memcpy(joined + bytes(row * columns.count() + image * places), row_of(image, row),
                    bytes(places));
    }
    return {joined, columns.count(), false};
  }

  SlidingAxes axes_;
  std::int64_t taps_;
  /// The channels and the outputs of a group.
  std::int64_t inputs_;
  std::int64_t filters_;
  std::int64_t tile_channels_;
  ColumnBlocks blocks_;
  std::int64_t parts_;
  GemmLoop gemm_;
  // Offsets in the scratch memory. Only the first is shared.
  std::size_t later_parts_ = 0;
  std::size_t origins_ = 0;
  std::size_t patches_ = 0;
  std::size_t packing_ = 0;
  std::size_t joined_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> weight_gradient_kernel(const ConvolutionJob& job) {
  return std::make_unique<WeightGradientKernel>(job);
}

}  // namespace muricea::cpu
