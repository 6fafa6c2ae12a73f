// A depthwise convolution, or its weight's gradient, as a stencil with its vectors across channels.
//
// A band of a few planes is transposed to channels last in the cache, and its results are
// transposed back. Every load is then aligned and every lane is used, whatever the stride and
// however small the planes are.
#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "muricea/backends/cpu/convolution/convolution_kernel.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// A band's input and its results should stay in the first-level cache.
constexpr std::int64_t kBandBytes = 32 << 10;
constexpr std::int64_t kMostLanes = 16;

// Rows that lie a large power of two apart would compete for the same lines of the cache.
std::int64_t row_pitch(std::int64_t vectors) { return vectors % 32 == 0 ? vectors + 2 : vectors; }

// The taps of one place, from `first` up to `end`, that do not meet the padding.
struct TapRange {
  TapRange(const SlidingAxis& axis, std::int64_t place) {
    const std::int64_t start = place * axis.stride - axis.before;
    const auto taps_before = [&](std::int64_t edge) {
      return std::min(ceil_divide(std::max<std::int64_t>(edge - start, 0), axis.dilation),
                      axis.taps);
    };
    first = taps_before(0);
    end = taps_before(axis.length);
    origin = first < end ? start + first * axis.dilation : 0;
  }

  std::int64_t first;
  std::int64_t end;
  /// The element that the first of them meets.
  std::int64_t origin;
};

// The columns of a band with their taps. Columns that lose the same taps to the padding share a
// list.
class ColumnTable {
 public:
  ColumnTable(const SlidingAxes& axes, std::int64_t x_pitch, bool with_triples)
      : axes_(axes),
        x_pitch_(x_pitch),
        triples_(with_triples && axes[0].stride == axes[0].dilation ? axes[0].taps / kSharingTaps
                                                                    : 0) {
    std::map<std::array<std::int64_t, 4>, DepthwiseColumn> lists;
    columns.reserve(axes[1].places * axes[2].places);
    for (std::int64_t place = 0; place < axes[1].places * axes[2].places; ++place) {
      const TapRange outer(axes[1], place / axes[2].places);
      const TapRange inner(axes[2], place % axes[2].places);
      const auto [list, is_new] =
          lists.try_emplace({outer.first, outer.end, inner.first, inner.end});
      if (is_new) list->second = add_list(outer, inner);
      columns.push_back(list->second);
      columns.back().origin = outer.origin * axes[2].length + inner.origin;
    }
  }

  std::vector<DepthwiseColumn> columns;
  std::vector<DepthwiseTap> taps;

 private:
  DepthwiseColumn add_list(const TapRange& outer, const TapRange& inner) {
    const std::int64_t lines = (outer.end - outer.first) * (inner.end - inner.first);
    const std::int64_t shared = triples_ * kSharingTaps;
    const DepthwiseColumn column = {0, std::ssize(taps), triples_ * lines,
                                    (axes_[0].taps - shared) * lines};
    for (std::int64_t i = 0; i < axes_[0].taps; i += i < shared ? kSharingTaps : 1) {
      for (std::int64_t j = outer.first; j < outer.end; ++j) {
        for (std::int64_t k = inner.first; k < inner.end; ++k) {
          taps.push_back({i * axes_[0].dilation * x_pitch_ +
                              (j - outer.first) * axes_[1].dilation * axes_[2].length +
                              (k - inner.first) * axes_[2].dilation,
                          (i * axes_[1].taps + j) * axes_[2].taps + k});
        }
      }
    }
    return column;
  }

  SlidingAxes axes_;
  std::int64_t x_pitch_;
  std::int64_t triples_;
};

class DepthwiseKernel final : public ConvolutionKernel {
 public:
  explicit DepthwiseKernel(const ConvolutionJob& job)
      : ConvolutionKernel(job),
        axes_(sliding_axes(convolution_)),
        taps_(convolution_.kernel.count()),
        x_row_(axes_[1].length * axes_[2].length),
        y_row_(axes_[1].places * axes_[2].places),
        x_pitch_(row_pitch(x_row_)),
        y_pitch_(row_pitch(y_row_)),
        table_(axes_, x_pitch_, /*with_triples=*/!gives_weights()),
        bundles_(ceil_divide(convolution_.outputs, lanes_)),
        transpose_in_(kernels_.transpose(convolution_.dtype)),
        transpose_out_(kernels_.transpose(convolution_.result_dtype())) {
    const std::int64_t fitting = kBandBytes / vector_bytes(x_pitch_ * axes_[0].stride + y_pitch_);
    const std::int64_t steps = ceil_divide(axes_[0].places, DepthwiseBand::kRowStep);
    bands_ = ceil_divide(steps, std::max<std::int64_t>(fitting / DepthwiseBand::kRowStep, 1));
    band_rows_ = ceil_divide(steps, bands_) * DepthwiseBand::kRowStep;
    bands_ = ceil_divide(axes_[0].places, band_rows_);
    positions_.resize(std::max(band_rows_ * y_row_, taps_));
    for (std::int64_t i = 0; i < std::ssize(positions_); ++i)
      positions_[i] = (gives_weights() ? i : i / y_row_ * y_pitch_ + i % y_row_) * lanes_;

    limit_threads(task_count());
    x_ = reserve_for_each_thread(vector_bytes(x_rows(band_rows_) * x_pitch_));
    w_ = reserve_for_each_thread(vector_bytes(taps_));
    y_ = reserve_for_each_thread(vector_bytes(band_rows_ * y_pitch_));
    results_ = reserve_for_each_thread(vector_bytes(std::ssize(positions_)));
  }

  void run(const Operands& operands) const override {
    // Neighbouring bands and planes go to one thread, in tasks that are worth fetching.
    constexpr std::int64_t kLeastTerms = 1 << 16;
    constexpr std::int64_t kTasksPerThread = 4;
    const std::int64_t together =
        gives_weights() ? 1
                        : std::max(ceil_divide(kLeastTerms, band_rows_ * y_row_ * taps_ * lanes_),
                                   ceil_divide(task_count(), kTasksPerThread * threads_));
    parallel_for(ceil_divide(task_count(), together), threads_, [&](std::int64_t task, int worker) {
      std::byte* scratch = scratch_of(worker, operands);
      for (std::int64_t i = task * together; i < std::min((task + 1) * together, task_count());
           ++i) {
        if (gives_weights()) {
          write_weights(i * lanes_, operands, scratch);
        } else {
          write_band(
              {i / bands_ / bundles_, i / bands_ % bundles_ * lanes_, i % bands_ * band_rows_},
              operands, scratch);
        }
      }
    });
  }

  std::string method() const override { return "depthwise"; }

 private:
  // The first image, output and row of a band.
  struct Corner {
    std::int64_t image;
    std::int64_t output;
    std::int64_t row;
  };

  bool gives_weights() const { return convolution_.pass == Convolution::Pass::weight_gradient; }
  std::int64_t multiplier() const { return convolution_.outputs / convolution_.channels; }
  std::int64_t task_count() const {
    return gives_weights() ? bundles_ : convolution_.batch * bundles_ * bands_;
  }
  std::int64_t vector_bytes(std::int64_t vectors) const { return vectors * kernels_.vector_bytes; }
  std::int64_t x_rows(std::int64_t y_rows) const {
    return (y_rows - 1) * axes_[0].stride + (axes_[0].taps - 1) * axes_[0].dilation + 1;
  }
  std::int64_t live_lanes(std::int64_t output) const {
    return std::min(lanes_, convolution_.outputs - output);
  }

  // Transposes `rows` runs of `length` elements into vectors. `start_of` says where the first
  // starts for each output. Spare lanes repeat the last output.
  template <class StartOf>
  void load_lanes(const std::byte* source, std::int64_t output, const StartOf& start_of,
                  std::int64_t rows, std::int64_t length, std::byte* target,
                  std::int64_t pitch) const {
    std::array<std::int64_t, kMostLanes> starts = {};
    for (std::int64_t i = 0; i < lanes_; ++i)
      starts[i] = start_of(std::min(output + i, convolution_.outputs - 1));
    if (pitch == length) length *= std::exchange(rows, 1);
    const std::int64_t stored = ElementSizes(convolution_.dtype).stored;
    for (std::int64_t row = 0; row < rows; ++row) {
      transpose_in_(target + vector_bytes(row * pitch), lanes_, source + row * length * stored,
                    starts.data(), length, lanes_);
    }
  }

  // Loads the band's rows of x, with zeros for those in the padding.
  DepthwiseBand load_band(const Corner& corner, const Operands& operands,
                          std::byte* scratch) const {
    const std::int64_t rows = std::min(band_rows_, axes_[0].places - corner.row);
    const std::int64_t count = x_rows(round_up(rows, DepthwiseBand::kRowStep));
    const std::int64_t top = corner.row * axes_[0].stride - axes_[0].before;
    const std::int64_t begin = std::clamp<std::int64_t>(-top, 0, count);
    const std::int64_t end = std::clamp(axes_[0].length - top, begin, count);
    std::byte* x = scratch + x_;
    std::memset(x, 0, vector_bytes(begin * x_pitch_));
    std::memset(x + vector_bytes(end * x_pitch_), 0, vector_bytes((count - end) * x_pitch_));
    const auto start_of = [&](std::int64_t output) {
      const std::int64_t plane = corner.image * convolution_.channels + output / multiplier();
      return (plane * axes_[0].length + top + begin) * x_row_;
    };
    load_lanes(operand(0, operands), corner.output, start_of, end - begin, x_row_,
               x + vector_bytes(begin * x_pitch_), x_pitch_);
    return {.columns = table_.columns,
            .taps = table_.taps.data(),
            .rows = rows,
            .x = x,
            .w = scratch + w_,
            .y = scratch + y_,
            .x_down = axes_[0].stride * x_pitch_,
            .w_down = axes_[1].taps * axes_[2].taps,
            .y_down = y_pitch_};
  }

  std::int64_t y_start(const Corner& corner, std::int64_t output) const {
    return ((corner.image * convolution_.outputs + output) * axes_[0].places + corner.row) * y_row_;
  }

  // Lists the elements of x that the band after this one loads.
  void list_next_input(PrefetchList& list, Corner corner, const Operands& operands) const {
    std::int64_t plane = corner.image * convolution_.channels + corner.output / multiplier();
    corner.row += band_rows_;
    if (corner.row >= axes_[0].places) {
      plane += ceil_divide(live_lanes(corner.output), multiplier());
      corner.row = 0;
    }
    const std::int64_t top = corner.row * axes_[0].stride - axes_[0].before;
    const std::int64_t begin = std::clamp<std::int64_t>(top, 0, axes_[0].length);
    const std::int64_t end = std::min(top + x_rows(band_rows_), axes_[0].length);
    const std::int64_t row_bytes = x_row_ * ElementSizes(convolution_.dtype).stored;
    const std::int64_t planes =
        std::min(lanes_, convolution_.batch * convolution_.channels - plane);
    if (planes <= 0) return;
    add_runs(list, operand(0, operands) + (plane * axes_[0].length + begin) * row_bytes,
             axes_[0].length * row_bytes, planes, (end - begin) * row_bytes);
  }

  void write_band(const Corner& corner, const Operands& operands, std::byte* scratch) const {
    const DepthwiseBand band = load_band(corner, operands, scratch);
    load_lanes(
        operand(1, operands), corner.output, [this](std::int64_t output) { return output * taps_; },
        1, taps_, scratch + w_, taps_);
    const std::int64_t first = y_start(corner, corner.output);
    const std::int64_t plane = axes_[0].places * y_row_;
    const std::int64_t count = band.rows * y_row_;
    const std::int64_t planes = live_lanes(corner.output);
    PrefetchList ahead;  // NOLINT(*-member-init): only the first `count` are read
    ahead.count = 0;
    list_results(ahead, first, plane, planes, count, operands);
    list_next_input(ahead, corner, operands);
    loops_.depthwise_output(band, ahead);
    transpose_out_(epilogue_ ? scratch + results_ : operands.outputs[0] + bytes(first),
                   epilogue_ ? count : plane, band.y, positions_.data(), planes, count);
    if (epilogue_) finish(scratch + results_, first, plane, planes, count, operands, scratch);
  }

  // Each band is summed apart, so that rounding errors grow slowly.
  void write_weights(std::int64_t output, const Operands& operands, std::byte* scratch) const {
    const MapLoop add = kernels_.map(Opcode::add, convolution_.result_dtype());
    std::byte* totals = scratch + results_;
    std::memset(totals, 0, vector_bytes(taps_));
    for (std::int64_t i = 0; i < convolution_.batch * bands_; ++i) {
      const Corner corner = {i / bands_, output, i % bands_ * band_rows_};
      const DepthwiseBand band = load_band(corner, operands, scratch);
      load_lanes(
          operand(1, operands), output, [&](std::int64_t each) { return y_start(corner, each); },
          band.rows, y_row_, scratch + y_, y_pitch_);
      std::memset(band.w, 0, vector_bytes(taps_));
      loops_.depthwise_weight(band, convolution_.is_guarded);
      add(totals, {{totals, band.w}}, taps_ * lanes_);
    }
    transpose_out_(scratch + w_, taps_, totals, positions_.data(), live_lanes(output), taps_);
    finish(scratch + w_, output * taps_, taps_, live_lanes(output), taps_, operands, scratch);
  }

  SlidingAxes axes_;
  std::int64_t taps_;
  /// The elements in a row, and the vectors from one row to the next in a band.
  std::int64_t x_row_;
  std::int64_t y_row_;
  std::int64_t x_pitch_;
  std::int64_t y_pitch_;
  ColumnTable table_;
  /// The outputs are taken in bundles that fill a vector.
  std::int64_t bundles_;
  std::int64_t bands_ = 0;
  std::int64_t band_rows_ = 0;
  /// Where each of the results that are transposed back lies.
  std::vector<std::int64_t> positions_;
  TransposeLoop transpose_in_;
  TransposeLoop transpose_out_;
  // Offsets in a thread's scratch memory.
  std::size_t x_ = 0;
  std::size_t w_ = 0;
  std::size_t y_ = 0;
  std::size_t results_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> depthwise_kernel(const ConvolutionJob& job) {
  return std::make_unique<DepthwiseKernel>(job);
}

}  // namespace muricea::cpu
