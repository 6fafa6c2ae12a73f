// A depthwise convolution, or one of its gradients, as a stencil with its vectors across channels.
//
// A band of a few planes is transposed to channels last in the cache, and its results are
// transposed back. Every load is then aligned and every lane is used, whatever the stride and
// however small the planes are. For the input's gradient, a band's x is the convolution's y, and
// its y the result.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "muricea/backends/cpu/convolution/convolution_kernel.h"
#include "muricea/backends/cpu/convolution/depthwise_columns.h"
#include "muricea/backends/cpu/convolution/exact_gradient.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// A band's input and its results should stay in the first-level cache.
constexpr std::int64_t kBandBytes = 32 << 10;
constexpr std::int64_t kMostLanes = 16;

// Rows that lie a large power of two apart would compete for the same lines of the cache.
std::int64_t row_pitch(std::int64_t vectors) { return vectors % 32 == 0 ? vectors + 2 : vectors; }

class DepthwiseKernel final : public ConvolutionKernel {
 public:
  explicit DepthwiseKernel(const ConvolutionJob& job)
      : ConvolutionKernel(job),
        axes_(depthwise_axes(convolution_)),
        spread_(gives_input() ? sliding_axes(convolution_)[0].stride : 1),
        planes_(gives_input() ? convolution_.channels : convolution_.outputs),
        taps_(convolution_.kernel.count()),
        x_row_(axes_[1].length * axes_[2].length),
        y_row_(axes_[1].places * axes_[2].places),
        x_pitch_(row_pitch(x_row_)),
        y_pitch_(row_pitch(y_row_)),
        table_(convolution_, x_pitch_, lanes_),
        bundles_(ceil_divide(planes_, lanes_)),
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
    results_ = reserve_for_each_thread(vector_bytes(std::max(band_rows_ * y_pitch_, taps_)));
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
  // The first image, plane of y and row of a band.
  struct Corner {
    std::int64_t image;
    std::int64_t plane;
    std::int64_t row;
  };
  // Rows of a plane of x, from `begin` up to `end`.
  struct Rows {
    std::int64_t begin;
    std::int64_t end;
  };

  bool gives_input() const { return convolution_.pass == Convolution::Pass::input_gradient; }
  bool gives_weights() const { return convolution_.pass == Convolution::Pass::weight_gradient; }
  std::int64_t multiplier() const { return convolution_.outputs / convolution_.channels; }
  std::int64_t task_count() const {
    return gives_weights() ? bundles_ : convolution_.batch * bundles_ * bands_;
  }
  std::int64_t vector_bytes(std::int64_t vectors) const { return vectors * kernels_.vector_bytes; }
  std::int64_t x_rows(std::int64_t y_rows) const {
    return (y_rows - 1) * axes_[0].stride + (axes_[0].taps - 1) * axes_[0].dilation + 1;
  }
  std::int64_t live_lanes(std::int64_t plane) const { return std::min(lanes_, planes_ - plane); }
  /// The input's gradient has a *part* for each output of a channel, and is their sum.
  std::int64_t filter_of(std::int64_t plane, std::int64_t part) const {
    return gives_input() ? plane * multiplier() + part : plane;
  }
  const std::byte* x_of(const Operands& operands) const {
    return operand(gives_input() ? 1 : 0, operands);
  }
  std::int64_t x_start(std::int64_t image, std::int64_t plane, std::int64_t part) const {
    const std::int64_t number = gives_input()
                                    ? image * convolution_.outputs + filter_of(plane, part)
                                    : image * convolution_.channels + plane / multiplier();
    return number * axes_[0].length * x_row_;
  }
  std::int64_t y_start(const Corner& corner, std::int64_t plane) const {
    return ((corner.image * planes_ + plane) * axes_[0].places + corner.row) * y_row_;
  }
  /// The position of a band's first row of x, counting the zeros of a stride's gaps.
  std::int64_t top_of(const Corner& corner) const {
    return corner.row * axes_[0].stride - axes_[0].before;
  }
  Rows rows_within(std::int64_t top, std::int64_t count) const {
    const auto rows_before = [this](std::int64_t position) {
      return std::min(ceil_divide(std::max<std::int64_t>(position, 0), spread_), axes_[0].length);
    };
    return {rows_before(top), rows_before(top + count)};
  }

  // Transposes `rows` runs of `length` elements into vectors. `start_of` says where the first
  // starts for each plane. Spare lanes repeat the last plane.
  template <class StartOf>
  void load_lanes(const std::byte* source, std::int64_t plane, const StartOf& start_of,
                  std::int64_t rows, std::int64_t length, std::byte* target,
                  std::int64_t pitch) const {
    std::array<std::int64_t, kMostLanes> starts = {};
    for (std::int64_t i = 0; i < lanes_; ++i)
      starts[i] = start_of(std::min(plane + i, planes_ - 1));
    const std::int64_t step = length == 1 ? pitch : 1;
    if (pitch == length || length == 1) length *= std::exchange(rows, 1);
    const std::int64_t stored = ElementSizes(convolution_.dtype).stored;
    for (std::int64_t row = 0; row < rows; ++row) {
      transpose_in_(target + vector_bytes(row * pitch), step * lanes_,
                    source + row * length * stored, starts.data(), length, lanes_);
    }
  }

  // Loads the band's rows of x, with zeros for those in the padding and in a stride's gaps.
  DepthwiseBand load_band(const Corner& corner, std::int64_t part, const Operands& operands,
                          std::byte* scratch) const {
    // A column reads four cache lines that are new, and writes four.
    constexpr std::int64_t kPrefetches = 4;
    const std::int64_t rows = std::min(band_rows_, axes_[0].places - corner.row);
    const std::int64_t count = x_rows(round_up(rows, DepthwiseBand::kRowStep));
    const std::int64_t top = top_of(corner);
    const Rows own = rows_within(top, count);
    const std::int64_t before = std::clamp<std::int64_t>(own.begin * spread_ - top, 0, count);
    const std::int64_t after = spread_ > 1 ? before : before + own.end - own.begin;
    std::byte* x = scratch + x_;
    std::memset(x, 0, vector_bytes(before * x_pitch_));
    std::memset(x + vector_bytes(after * x_pitch_), 0, vector_bytes((count - after) * x_pitch_));
    load_lanes(
        x_of(operands), corner.plane,
        [&](std::int64_t plane) { return x_start(corner.image, plane, part) + own.begin * x_row_; },
        own.end - own.begin, x_row_, x + vector_bytes(before * x_pitch_), spread_ * x_pitch_);
    return {.columns = table_.columns,
            .taps = table_.taps.data(),
            .rows = rows,
            .x = x,
            .w = scratch + w_,
            .y = scratch + y_,
            .x_down = axes_[0].stride * x_pitch_ * lanes_,
            .w_down = table_.w_down,
            .y_down = y_pitch_ * lanes_,
            .prefetches = kPrefetches};
  }

  // Lists the elements of x that the band after this one loads.
  void list_next_input(PrefetchList& list, Corner corner, const Operands& operands) const {
    corner.row += band_rows_;
    if (corner.row >= axes_[0].places) corner = {corner.image, corner.plane + lanes_, 0};
    if (corner.plane >= planes_) corner = {corner.image + 1, 0, 0};
    if (corner.image == convolution_.batch) return;
    const auto [begin, end] = rows_within(top_of(corner), x_rows(band_rows_));
    const std::int64_t stored = ElementSizes(convolution_.dtype).stored;
    const std::int64_t planes = live_lanes(corner.plane);
    list.add(x_of(operands) + (x_start(corner.image, corner.plane, 0) + begin * x_row_) * stored,
             (end - begin) * x_row_ * stored,
             gives_input() ? planes * multiplier() : ceil_divide(planes, multiplier()),
             axes_[0].length * x_row_ * stored);
  }

  // Leaves the band's sums in its y. Returns whether they may have NaNs that are not in the sum.
  bool add_parts(const Corner& corner, const PrefetchList& ahead, const Operands& operands,
                 std::byte* scratch) const {
    bool has_doubts = false;
    for (std::int64_t part = 0; part < (gives_input() ? multiplier() : 1); ++part) {
      DepthwiseBand band = load_band(corner, part, operands, scratch);
      load_lanes(
          operand(gives_input() ? 0 : 1, operands), corner.plane,
          [&](std::int64_t plane) { return filter_of(plane, part) * taps_; }, 1, taps_,
          scratch + w_, taps_);
      has_doubts |= gives_input() && !strips_.are_finite(band.w, taps_ * lanes_);
      if (part > 0) band.y = scratch + results_;
      loops_.depthwise_output(band, ahead);
      for (std::int64_t row = 0; row < band.rows && part > 0; ++row) {
        std::byte* sums = scratch + y_ + vector_bytes(row * y_pitch_);
        kernels_.map(Opcode::add, convolution_.result_dtype())(
            sums, {{sums, scratch + results_ + vector_bytes(row * y_pitch_)}}, y_row_ * lanes_);
      }
    }
    return has_doubts;
  }

  void write_band(const Corner& corner, const Operands& operands, std::byte* scratch) const {
    const std::int64_t first = y_start(corner, corner.plane);
    const std::int64_t plane = axes_[0].places * y_row_;
    const std::int64_t count = std::min(band_rows_, axes_[0].places - corner.row) * y_row_;
    const std::int64_t planes = live_lanes(corner.plane);
    PrefetchList ahead;
    list_results(ahead, first, plane, planes, count, operands);
    list_next_input(ahead, corner, operands);
    const bool has_doubts = add_parts(corner, ahead, operands, scratch);

    std::byte* results = epilogue_ ? scratch + results_ : operands.outputs[0] + bytes(first);
    const std::int64_t pitch = epilogue_ ? count : plane;
    transpose_out_(results, pitch, scratch + y_, positions_.data(), planes, count);
    if (has_doubts) {
      const ExactInputGradient exact(convolution_, operand(0, operands), operand(1, operands));
      for (std::int64_t i = 0; i < planes * count; ++i) {
        exact.mend(results + bytes(i / count * pitch + i % count), corner.image,
                   corner.plane + i / count, corner.row * y_row_ + i % count);
      }
    }
    if (epilogue_) finish(results, first, plane, planes, count, operands, scratch);
  }

  // Each band is summed apart, so that rounding errors grow slowly.
  void write_weights(std::int64_t output, const Operands& operands, std::byte* scratch) const {
    const MapLoop add = kernels_.map(Opcode::add, convolution_.result_dtype());
    std::byte* totals = scratch + results_;
    std::memset(totals, 0, vector_bytes(taps_));
    for (std::int64_t i = 0; i < convolution_.batch * bands_; ++i) {
      const Corner corner = {i / bands_, output, i % bands_ * band_rows_};
      const DepthwiseBand band = load_band(corner, 0, operands, scratch);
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
  /// The distance in a band between neighbouring rows of x.
  std::int64_t spread_;
  /// The planes of y in an image.
  std::int64_t planes_;
  std::int64_t taps_;
  /// The elements in a row, and the vectors from one row to the next in a band.
  std::int64_t x_row_;
  std::int64_t y_row_;
  std::int64_t x_pitch_;
  std::int64_t y_pitch_;
  ColumnTable table_;
  /// The planes are taken in bundles that fill a vector.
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
