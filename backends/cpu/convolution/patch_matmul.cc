// A convolution, or its input's gradient, as the GEMM  filters · patches.
//
// A GEMM broadcasts the elements of its left operand, and so can read that where it lies. It needs
// only its right operand packed into panels. So the weights are never packed, and computing a block
// of patches takes the place of packing it. The vectors then run along the places, which is how
// the input and the result lie.
//
// The input's gradient sums over the outputs, along which a weight's elements lie far apart. So it
// reads the transpose, [groups, channels, taps, outputs], in which each of its taps is one run.
#include <algorithm>
#include <cstring>
#include <vector>

#include "muricea/backends/cpu/convolution/convolution_kernel.h"
#include "muricea/backends/cpu/convolution/exact_gradient.h"
#include "muricea/backends/cpu/convolution/phases.h"
#include "muricea/core/base/text.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// A block of patches stays in the second-level cache, and serves all the filters.
constexpr std::int64_t kPatchBytes = 256 << 10;
constexpr std::int64_t kUsualDepth = 576;
// A shallower block gets no wider, so that its origins and its sums stay small.
constexpr std::int64_t kLeastDepth = 64;
// The sums that a tile keeps from one block to the next.
constexpr std::int64_t kMostSumsBytes = 512 << 10;
// The filters are taken a few at a time, so that the epilogue finds their sums in the nearest
// cache.
constexpr std::int64_t kSumsBytesAtATime = 24 << 10;
constexpr std::int64_t kTasksPerThread = 8;
constexpr std::int64_t kRowStep = Strip::kMostRows;

// One convolution with its tiles. An input's gradient has one for each phase.
struct PhaseWork : Phase {
  /// The channels whose patches make one block.
  std::int64_t block_channels = 0;
  ColumnBlocks blocks = {};
  /// The filters of a group are shared out in this many parts, if the blocks are too few.
  std::int64_t row_parts = 1;
  /// Where a filter's runs start: see `Strip::runs`.
  std::vector<std::int64_t> runs = {0};
};

class PatchMatmulKernel final : public ConvolutionKernel {
 public:
  explicit PatchMatmulKernel(const ConvolutionJob& job)
      : ConvolutionKernel(job),
        is_backward_(convolution_.pass == Convolution::Pass::input_gradient),
        axes_(sliding_axes(convolution_)),
        inputs_((is_backward_ ? convolution_.outputs : convolution_.channels) / groups()),
        filters_((is_backward_ ? convolution_.channels : convolution_.outputs) / groups()),
        input_plane_((is_backward_ ? convolution_.places : convolution_.lengths).count()),
        result_plane_((is_backward_ ? convolution_.lengths : convolution_.places).count()),
        is_interleaved_(is_backward_ && product(axes_, &SlidingAxis::stride) > 1),
        panel_width_(strips_.panel_width) {
    limit_threads(INT64_MAX);
    for (const Phase& phase : is_backward_ ? phases_of(axes_) : std::vector<Phase>{{axes_}})
      phases_.push_back(tiled(phase));
    reserve_buffers();
    filter_starts_.resize(makes_transpose() ? inputs_ : 0);
    for (std::int64_t i = 0; i < std::ssize(filter_starts_); ++i)
      filter_starts_[i] = i * filters_ * convolution_.kernel.count();
  }

  void run(const Operands& operands) const override {
    const auto [first, second] = wide_operands(operands);
    const std::byte* input = is_backward_ ? second : first;
    const std::byte* weights = is_backward_ ? first : second;
    if (leaves_gaps_)
      std::memset(operands.outputs[0], 0,
                  bytes(convolution_.batch * convolution_.channels * result_plane_));
    const std::byte* filters =
        makes_transpose() ? transposed(weights, operands.scratch + transposed_) : weights;
    for (const PhaseWork& phase : phases_) {
      parallel_for(task_count(phase), threads_, [&](std::int64_t task, int worker) {
        run_tile({phase, group_of(phase, task), columns_of(phase, task), operands,
                  scratch_of(worker, operands)},
                 task, input, filters);
      });
    }
  }

  std::string method() const override {
    return phases_.size() > 1 ? format("implicit GEMM, {} phases", phases_.size())
                              : "implicit GEMM";
  }

 private:
  struct Tile {
    const PhaseWork& phase;
    std::int64_t group;
    Columns columns;
    const Operands& operands;
    std::byte* scratch;
  };
  // The parts of some planes of the input that a block of patches comes from.
  struct Source {
    const std::byte* first = nullptr;
    std::int64_t length = 0;
    std::int64_t planes = 0;
  };

  std::int64_t group_of(const PhaseWork& phase, std::int64_t task) const {
    return task / phase.row_parts % groups();
  }
  Columns columns_of(const PhaseWork& phase, std::int64_t task) const {
    return phase.blocks[task / phase.row_parts / groups()];
  }
  std::int64_t plane_at(std::int64_t image, std::int64_t group, std::int64_t channel) const {
    return image * image_pitch() + (group * inputs_ + channel) * input_plane_;
  }

  // What this thread will most likely load after the block that starts at `channel`.
  Source next_source(const PhaseWork& phase, std::int64_t task, std::int64_t channel,
                     const std::byte* input) const {
    // A smaller input is still in the caches.
    constexpr std::size_t kLeastFetchedBytes = 4 << 20;
    if (bytes(convolution_.batch * image_pitch()) < kLeastFetchedBytes) return {};
    channel += phase.block_channels;
    if (channel >= inputs_) {
      if (++task == task_count(phase)) return {};
      channel = 0;
    }
    const Columns columns = columns_of(phase, task);
    const auto [begin, end] = elements_read(phase.axes, columns);
    return {input + bytes(plane_at(columns.image, group_of(phase, task), channel) + begin),
            (end - begin) * element_size_, std::min(phase.block_channels, inputs_ - channel)};
  }

  std::int64_t groups() const { return convolution_.groups; }
  std::int64_t image_pitch() const { return groups() * inputs_ * input_plane_; }
  /// The transpose of a 1 × 1 kernel is read in place.
  bool reads_transpose() const { return is_backward_ && convolution_.kernel.count() > 1; }
  bool makes_transpose() const { return reads_transpose() && !convolution_.has_transposed_filters; }
  std::int64_t task_count(const PhaseWork& phase) const {
    return phase.blocks.count() * groups() * phase.row_parts;
  }
  std::int64_t first_row(const PhaseWork& phase, std::int64_t part) const {
    return std::min(filters_, ceil_divide(filters_, kRowStep) * part / phase.row_parts * kRowStep);
  }
  std::int64_t most_rows(const PhaseWork& phase) const {
    return ceil_divide(ceil_divide(filters_, kRowStep), phase.row_parts) * kRowStep;
  }
  std::int64_t rows_at_a_time(std::int64_t columns) const {
    return round_up(ceil_divide(kSumsBytesAtATime, columns * element_size_), kRowStep);
  }

  // The depth of a block, and whether it joins images, depend on the shapes alone. Nothing else
  // changes a result's bits.
  PhaseWork tiled(const Phase& phase) const {
    const std::int64_t taps = product(phase.axes, &SlidingAxis::taps);
    const std::int64_t places = product(phase.axes, &SlidingAxis::places);
    PhaseWork work = {phase};
    work.block_channels =
        ceil_divide(inputs_, ceil_divide(inputs_, std::max<std::int64_t>(kUsualDepth / taps, 1)));
    if (reads_transpose()) {
      // Runs of whole vectors leave no single terms in the dot products of a tail.
      work.block_channels = std::min(round_up(work.block_channels, kRunStep), inputs_);
      work.runs = phase.taps;
      for (std::int64_t& start : work.runs) start *= inputs_;
    }
    std::int64_t most =
        kPatchBytes / (std::max(work.block_channels * taps, kLeastDepth) * element_size_);
    most = std::max(most, panel_width_);
    const auto cut = [&] {
      work.blocks = ColumnBlocks(convolution_.batch, places, image_pitch(), most, panel_width_);
    };
    cut();
    if (work.block_channels < inputs_) {
      work.row_parts =
          std::min(ceil_divide(filters_ * work.blocks.widest() * element_size_, kMostSumsBytes),
                   ceil_divide(filters_, kRowStep));
    }
    // Split further until the threads are evenly loaded. More blocks read the filters again, and
    // more parts load the patches again.
    while (task_count(work) < kTasksPerThread * threads_ && task_count(work) % threads_ != 0) {
      const std::int64_t widest = work.blocks.widest();
      if (std::min(most, widest) > panel_width_ && 2 * widest > most_rows(work) &&
          !work.blocks.joins_images()) {
        most = std::max(std::min(most, widest) - panel_width_, panel_width_);
        cut();
      } else if (most_rows(work) > kRowStep) {
        ++work.row_parts;
      } else {
        break;
      }
    }
    return work;
  }

  void reserve_buffers() {
    std::int64_t columns = 0;
    std::int64_t patches = 0;
    std::int64_t sums = 0;
    std::int64_t chunk = 0;
    std::int64_t covered = 0;
    for (const PhaseWork& phase : phases_) {
      const std::int64_t taps = product(phase.axes, &SlidingAxis::taps);
      const std::int64_t widest = round_up(phase.blocks.widest(), lanes_);
      columns = std::max(columns, widest);
      patches = std::max(patches, (widest + lanes_) * phase.block_channels * taps);
      chunk = std::max(chunk, rows_at_a_time(widest) * widest);
      sums =
          std::max({sums, chunk, phase.block_channels < inputs_ ? most_rows(phase) * widest : 0});
      covered += product(phase.axes, &SlidingAxis::places);
    }
    leaves_gaps_ = covered < result_plane_;
    reserve_wide_operands();
    transposed_ = reserve_shared(makes_transpose() ? bytes(operand_count(0)) : 0);
    origins_ = reserve_for_each_thread(origins_bytes(columns));
    patches_ = reserve_for_each_thread(bytes(patches));
    sums_ = reserve_for_each_thread(bytes(sums));
    one_image_ = reserve_for_each_thread(bytes(chunk));
    positions_ = reserve_for_each_thread(is_interleaved_ ? columns * sizeof(std::int32_t) : 0);
  }

  const std::byte* transposed(const std::byte* weights, std::byte* target) const {
    constexpr std::int64_t kRows = 64;
    const std::int64_t rows = filters_ * convolution_.kernel.count();
    const std::int64_t parts = ceil_divide(rows, kRows);
    const TransposeLoop transpose = kernels_.transpose(convolution_.result_dtype());
    parallel_for(groups() * parts, threads_, [&](std::int64_t task, int) {
      const std::int64_t group = task / parts * rows * inputs_;
      const std::int64_t row = task % parts * kRows;
      transpose(target + bytes(group + row * inputs_), inputs_, weights + bytes(group + row),
                filter_starts_.data(), std::min(kRows, rows - row), inputs_);
    });
    return target;
  }

  void run_tile(const Tile& tile, std::int64_t task, const std::byte* input,
                const std::byte* filters) const {
    const auto& [phase, group, columns, operands, scratch] = tile;
    const std::int64_t taps = product(phase.axes, &SlidingAxis::taps);
    const std::int64_t padded = round_up(columns.count(), lanes_);
    const WindowOrigins origins =
        find_origins(phase.axes, columns, padded, image_pitch(), scratch + origins_);
    if (is_interleaved_) find_positions(tile);
    const std::int64_t filter_size = inputs_ * convolution_.kernel.count();
    const bool reads_columns = is_backward_ && !reads_transpose();
    const std::int64_t across = reads_columns ? filters_ : 1;
    // The terms of one channel in each run.
    const std::int64_t terms = is_backward_ ? 1 : taps;

    for (std::int64_t channel = 0; channel < inputs_; channel += phase.block_channels) {
      const std::int64_t channels = std::min(phase.block_channels, inputs_ - channel);
      const std::int64_t first = plane_at(columns.image, group, channel);
      loops_.load_patches({phase.axes, origins, input, operand_count(is_backward_ ? 1 : 0), first,
                           channels, padded, panel_width_, scratch + patches_, is_backward_});
      const Strip all = {
          .a = filters + bytes(group * filters_ * filter_size + channel * across * terms),
          .down = reads_columns ? 1 : filter_size,
          .across = across,
          .rows = filters_,
          .depth = channels * terms,
          .runs = phase.runs,
          .b = scratch + patches_,
          .columns = columns.count(),
          .tail = reads_columns ? nullptr : copy_tail(tile, channels * taps),
          .c_down = columns.count(),
          .adds = channel > 0};
      multiply_block(tile, task % phase.row_parts, all, next_source(phase, task, channel, input),
                     channel + channels == inputs_);
    }
  }

  // A vector for just a few last columns would be mostly wasted, as for a plane of 7 × 7. This
  // copies them to runs after the panels. It returns null if there are no such columns.
  const std::byte* copy_tail(const Tile& tile, std::int64_t depth) const {
    const std::int64_t count = tile.columns.count();
    const std::int64_t few = count % lanes_;
    if (few == 0 || 2 * few > lanes_ || tile.phase.blocks.joins_images()) return nullptr;
    const std::int64_t padded = round_up(count, lanes_);
    const std::int64_t panel = count / panel_width_ * panel_width_;
    std::byte* patches = tile.scratch + patches_;
    for (std::int64_t i = 0; i < few; ++i) {
      kernels_.load(convolution_.result_dtype())(
          patches + bytes((padded + i) * depth),
          patches + bytes(panel * depth + count - few + i - panel), padded - panel, depth);
    }
    return patches + bytes(padded * depth);
  }

  // Multiplies one part of `all` the group's filters by a block, strip by strip. Meanwhile it
  // fetches the next strip, the input of the next block, and in the last block the memory of the
  // results.
  void multiply_block(const Tile& tile, std::int64_t part, const Strip& all, const Source& upcoming,
                      bool is_last) const {
    const auto& [phase, group, columns, operands, scratch] = tile;
    const std::int64_t begin = first_row(phase, part);
    const std::int64_t end = first_row(phase, part + 1);
    const std::int64_t at_a_time = rows_at_a_time(round_up(phase.blocks.widest(), lanes_));
    const bool has_one_block = phase.block_channels == inputs_;
    const bool is_one_run = columns.images == 1 && !is_interleaved_;
    const auto filter = [&](std::int64_t row) {
      return static_cast<const std::byte*>(all.a) + bytes(row * all.down);
    };

    Strip strip = all;
    for (std::int64_t first = begin; first < end; first += at_a_time) {
      const std::int64_t last = std::min(first + at_a_time, end);
      std::byte* sums = scratch + sums_ + bytes((has_one_block ? 0 : first - begin) * all.columns);
      for (std::int64_t row = first; row < last; row += kRowStep) {
        strip.a = filter(row);
        strip.rows = std::min(kRowStep, last - row);
        strip.c = sums + bytes((row - first) * all.columns);
        PrefetchList ahead;
        if (const std::int64_t next = row + kRowStep; all.across == 1 && next < end) {
          for (const std::int64_t start : all.runs) {
            ahead.add(filter(next) + bytes(start), bytes(all.depth), std::min(kRowStep, end - next),
                      bytes(all.down));
          }
        }
        if (is_last && is_one_run) {
          list_results(ahead, result_at(tile, 0, row) + columns.place, result_plane_, strip.rows,
                       columns.places, operands);
        }
        const std::int64_t fetched = upcoming.planes * (row - begin) / (end - begin);
        ahead.add(upcoming.first + bytes(fetched * input_plane_), upcoming.length,
                  upcoming.planes * (row + strip.rows - begin) / (end - begin) - fetched,
                  bytes(input_plane_));
        strips_.multiply(strip, ahead);
      }
      if (!is_last) continue;
      if (is_backward_ && !strips_.are_finite(sums, (last - first) * all.columns)) {
        for (std::int64_t row = first; row < last; ++row)
          mend(tile, row, sums + bytes((row - first) * all.columns));
      }
      pass_on(tile, sums, first, last - first);
    }
  }

  // Removes the NaNs that a row of the input's gradient has from the zeros around y.
  void mend(const Tile& tile, std::int64_t row, std::byte* sums) const {
    const auto& [phase, group, columns, operands, scratch] = tile;
    const std::int64_t channel = group * filters_ + row;
    const std::int64_t size = inputs_ * convolution_.kernel.count();
    const std::byte* transpose =
        makes_transpose() ? operands.scratch + transposed_ : wide_operand(0, operands);
    const auto is_within = [](const SlidingAxis& axis) {
      return axis.before <= 0 &&
             axis.places + (axis.taps - 1) * axis.dilation - axis.before <= axis.length;
    };
    if (std::ranges::all_of(phase.axes, is_within) ||
        (reads_transpose() && strips_.are_finite(transpose + bytes(channel * size), size))) {
      return;
    }
    const ExactInputGradient exact(convolution_, operand(0, operands), operand(1, operands));
    const auto* positions = reinterpret_cast<const std::int32_t*>(scratch + positions_);
    for (std::int64_t i = 0; i < columns.count(); ++i) {
      const std::int64_t place = i % columns.places;
      exact.mend(sums + bytes(i), columns.image + i / columns.places, channel,
                 is_interleaved_ ? positions[place] : columns.place + place);
    }
  }

  // Where the result's plane for a row of the filters starts, in one of the tile's images.
  std::int64_t result_at(const Tile& tile, std::int64_t image, std::int64_t row) const {
    return (((tile.columns.image + image) * groups() + tile.group) * filters_ + row) *
           result_plane_;
  }

  // The positions of a phase's places within a plane of the result.
  void find_positions(const Tile& tile) const {
    auto* positions = reinterpret_cast<std::int32_t*>(tile.scratch + positions_);
    PlaceWalk walk(tile.phase.axes, tile.columns.place);
    for (std::int64_t i = 0; i < tile.columns.places; ++i, walk.advance()) {
      std::int64_t position = 0;
      for (int axis = 0; axis < 3; ++axis) {
        position = position * axes_[axis].length + tile.phase.first[axis] +
                   walk[axis] * axes_[axis].stride;
      }
      positions[i] = static_cast<std::int32_t>(position);
    }
  }

  // Hands finished sums to the epilogue or stores them, image by image.
  void pass_on(const Tile& tile, const std::byte* sums, std::int64_t row, std::int64_t rows) const {
    const auto& [phase, group, columns, operands, scratch] = tile;
    const auto* positions = reinterpret_cast<const std::int32_t*>(scratch + positions_);
    const auto scatter = kernels_.pattern(convolution_.result_dtype()).store;
    for (std::int64_t image = 0; image < columns.images; ++image) {
      const auto own = [&](std::int64_t i) {
        return sums + bytes(i * columns.count() + image * columns.places);
      };
      if (is_interleaved_) {
        for (std::int64_t i = 0; i < rows; ++i)
          scatter(own(i), operands.outputs[0],
                  {result_at(tile, image, row + i), positions, columns.places});
        continue;
      }
      for (std::int64_t i = 0; i < rows && columns.images > 1; ++i)
        std::memcpy(scratch + one_image_ + bytes(i * columns.places), own(i),
                    bytes(columns.places));
      finish(columns.images > 1 ? scratch + one_image_ : sums,
             result_at(tile, image, row) + columns.place, result_plane_, rows, columns.places,
             operands, scratch);
    }
  }

  bool is_backward_;
  SlidingAxes axes_;
  /// The channels that a group reads, and those that it writes.
  std::int64_t inputs_;
  std::int64_t filters_;
  std::int64_t input_plane_;
  std::int64_t result_plane_;
  /// Whether the phases take turns within the result's planes.
  bool is_interleaved_;
  /// Whether some results belong to no phase.
  bool leaves_gaps_ = false;
  std::int64_t panel_width_;
  std::vector<PhaseWork> phases_;
  /// Where the weights of each of a group's outputs start, if they are transposed.
  std::vector<std::int64_t> filter_starts_;
  // Offsets in the scratch memory. Only the first is shared.
  std::size_t transposed_ = 0;
  std::size_t origins_ = 0;
  std::size_t patches_ = 0;
  std::size_t sums_ = 0;
  std::size_t one_image_ = 0;
  std::size_t positions_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> patch_matmul_kernel(const ConvolutionJob& job) {
  return std::make_unique<PatchMatmulKernel>(job);
}

}  // namespace muricea::cpu
