// A depthwise convolution of planes with long rows, as a stencil with its vectors along the rows.
//
// A band of one plane is copied into the cache with its padding. With a stride of 2, each row
// becomes one of its even and one of its odd elements, so that a tap always reads neighbours.
// Nothing is transposed, and memory is read and written in a single stream.
#include <algorithm>
#include <cstring>
#include <vector>

#include "muricea/backends/cpu/convolution/convolution_kernel.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

class DepthwiseRowsKernel final : public ConvolutionKernel {
 public:
  explicit DepthwiseRowsKernel(const ConvolutionJob& job)
      : ConvolutionKernel(job),
        down_(sliding_axes(convolution_)[0]),
        across_(sliding_axes(convolution_)[2]),
        stored_size_(ElementSizes(convolution_.dtype).stored),
        copy_rows_(kernels_.runs(convolution_.dtype, /*repeats=*/false)),
        repeat_taps_(kernels_.runs(convolution_.dtype, /*repeats=*/true)) {
    // The padding before a row is whole vectors, so that the row's copy is aligned.
    margin_ = round_up(ceil_divide(across_.before, across_.stride), lanes_);
    const std::int64_t reach = (across_.taps - 1) * across_.dilation - across_.before;
    const std::int64_t widest = std::max(ceil_divide(across_.length, across_.stride),
                                         across_.places + std::max<std::int64_t>(reach, 0));
    phase_pitch_ = margin_ + round_up(widest, lanes_);
    x_pitch_ = across_.stride * phase_pitch_;

    // A band's input and its results should stay in the first-level cache.
    constexpr std::int64_t kBandBytes = 20 << 10;
    const std::int64_t fitting = kBandBytes / (element_size_ * DepthwiseBand::kRowStep *
                                               (x_pitch_ * down_.stride + across_.places));
    const std::int64_t steps = ceil_divide(down_.places, DepthwiseBand::kRowStep);
    band_rows_ = ceil_divide(steps, ceil_divide(steps, std::max<std::int64_t>(fitting, 1))) *
                 DepthwiseBand::kRowStep;
    bands_ = ceil_divide(down_.places, band_rows_);
    list_columns();

    limit_threads(band_count());
    x_ = reserve_for_each_thread(x_bytes());
    w_ = reserve_for_each_thread(bytes(tap_count() * lanes_));
    y_ = reserve_for_each_thread(bytes(band_rows_ * across_.places));
    wide_ = reserve_for_each_thread(widens_first() ? bytes(x_rows() * across_.length) : 0);
  }

  void run(const Operands& operands) const override {
    constexpr std::int64_t kTasksPerThread = 8;
    const std::int64_t tasks = std::min(band_count(), kTasksPerThread * threads_);
    parallel_for(tasks, threads_, [&](std::int64_t task, int worker) {
      std::byte* scratch = scratch_of(worker, operands);
      // No band overwrites the padding of its rows.
      std::memset(scratch + x_, 0, x_bytes());
      const std::int64_t first = band_count() * task / tasks;
      for (std::int64_t i = first; i < band_count() * (task + 1) / tasks; ++i) {
        if (i == first || i % bands_ == 0) load_taps(i / bands_, operands, scratch);
        write_band(i, operands, scratch);
      }
    });
  }

  std::string method() const override { return "depthwise, along rows"; }

 private:
  // The rows of the input that one band reads, and how many rows of padding come before them.
  struct Source {
    const std::byte* data;
    std::int64_t rows;
    std::int64_t padding;
  };

  std::int64_t tap_count() const { return down_.taps * across_.taps; }
  std::int64_t band_count() const { return convolution_.batch * convolution_.outputs * bands_; }
  std::int64_t x_rows() const {
    return (band_rows_ - 1) * down_.stride + (down_.taps - 1) * down_.dilation + 1;
  }
  std::size_t x_bytes() const { return bytes(x_rows() * x_pitch_); }
  bool widens_first() const { return across_.stride > 1 && is_half(convolution_.dtype); }

  // All columns have the same taps. The last one overlaps the one before it.
  void list_columns() {
    const std::int64_t triples = down_.stride == down_.dilation ? down_.taps / kSharingTaps : 0;
    const std::int64_t shared = triples * kSharingTaps;
    for (std::int64_t i = 0; i < down_.taps; i += i < shared ? kSharingTaps : 1) {
      for (std::int64_t k = 0; k < across_.taps; ++k) {
        const std::int64_t at = margin_ * across_.stride + k * across_.dilation - across_.before;
        taps_.push_back({i * down_.dilation * x_pitch_ + at % across_.stride * phase_pitch_ +
                             at / across_.stride,
                         i * across_.taps + k});
      }
    }
    for (std::int64_t next = 0; next < across_.places; next += lanes_) {
      const std::int64_t place = std::min(next, across_.places - lanes_);
      columns_.push_back({.origin = place,
                          .result = place,
                          .first_tap = 0,
                          .triples = triples * across_.taps,
                          .singles = (down_.taps - shared) * across_.taps,
                          .padded = 0});
    }
  }

  void load_taps(std::int64_t plane, const Operands& operands, std::byte* scratch) const {
    const std::int64_t first = plane % convolution_.outputs * tap_count();
    repeat_taps_(scratch + w_, lanes_, operand(1, operands) + first * stored_size_, 1, tap_count(),
                 lanes_);
  }

  Source source_of(std::int64_t band, const Operands& operands) const {
    const std::int64_t plane = band / bands_ / (convolution_.outputs / convolution_.channels);
    const std::int64_t top = band % bands_ * band_rows_ * down_.stride - down_.before;
    const std::int64_t begin = std::clamp<std::int64_t>(top, 0, down_.length);
    const std::int64_t end = std::clamp(top + x_rows(), begin, down_.length);
    return {operand(0, operands) + (plane * down_.length + begin) * across_.length * stored_size_,
            end - begin, std::clamp<std::int64_t>(-top, 0, x_rows())};
  }

  void load_rows(const Source& source, std::byte* scratch) const {
    std::byte* x = scratch + x_;
    const std::int64_t end = source.padding + source.rows;
    std::memset(x, 0, bytes(source.padding * x_pitch_));
    std::memset(x + bytes(end * x_pitch_), 0, bytes((x_rows() - end) * x_pitch_));
    std::byte* first = x + bytes(source.padding * x_pitch_ + margin_);
    if (across_.stride == 1) {
      copy_rows_(first, x_pitch_, source.data, across_.length, source.rows, across_.length);
      return;
    }
    if (widens_first())
      kernels_.load(convolution_.dtype)(scratch + wide_, source.data, 1,
                                        source.rows * across_.length);
    loops_.split_rows({widens_first() ? scratch + wide_ : source.data, source.rows, across_.length,
                       first, first + bytes(phase_pitch_), x_pitch_});
  }

  void write_band(std::int64_t band, const Operands& operands, std::byte* scratch) const {
    const std::int64_t row = band % bands_ * band_rows_;
    const std::int64_t rows = std::min(band_rows_, down_.places - row);
    const std::int64_t first = (band / bands_ * down_.places + row) * across_.places;
    const std::int64_t count = rows * across_.places;
    load_rows(source_of(band, operands), scratch);

    PrefetchList ahead;
    list_results(ahead, first, count, 1, count, operands);
    // With a stride there is so little arithmetic for each load that prefetching them only stalls
    // it.
    const bool fetches_input = down_.stride * across_.stride == 1;
    if (fetches_input && band + 1 < band_count()) {
      const Source next = source_of(band + 1, operands);
      ahead.add(next.data, next.rows * across_.length * stored_size_);
    }
    // A step fetches two cache lines, and a column takes so many vectors of x and of y.
    const std::int64_t vectors = DepthwiseBand::kRowStep * (fetches_input ? 2 : 1);
    loops_.depthwise_output(
        {.columns = columns_,
         .taps = taps_.data(),
         .rows = rows,
         .x = scratch + x_,
         .w = scratch + w_,
         .y = scratch + y_,
         .x_down = down_.stride * x_pitch_,
         .w_down = across_.taps,
         .y_down = across_.places,
         .prefetches = vectors * kernels_.vector_bytes / std::int64_t{2 * kCacheLine}},
        ahead);
    finish(scratch + y_, first, count, 1, count, operands, scratch);
  }

  SlidingAxis down_;
  SlidingAxis across_;
  std::int64_t stored_size_;
  RunsLoop copy_rows_;
  RunsLoop repeat_taps_;
  /// A row of a band has a part for each remainder by the stride, which begins with a margin.
  std::int64_t margin_ = 0;
  std::int64_t phase_pitch_ = 0;
  std::int64_t x_pitch_ = 0;
  std::int64_t band_rows_ = 0;
  /// The bands of one plane.
  std::int64_t bands_ = 0;
  std::vector<DepthwiseColumn> columns_;
  std::vector<DepthwiseTap> taps_;
  // Offsets in a thread's scratch memory.
  std::size_t x_ = 0;
  std::size_t w_ = 0;
  std::size_t y_ = 0;
  std::size_t wide_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> depthwise_rows_kernel(const ConvolutionJob& job) {
  // In shorter rows, the last vector and the padding waste more than transposing costs.
  constexpr std::int64_t kFewestVectors = 3;
  const Convolution& c = job.convolution;
  const auto [down, middle, across] = sliding_axes(c);
  const std::int64_t lanes = job.kernels.vector_bytes / ElementSizes(c.dtype).computed;
  const bool is_plane =
      std::max({middle.length, middle.places, middle.taps, middle.before + 1}) == 1;
  const bool has_little_padding =
      across.before + (across.taps - 1) * across.dilation <= 2 * across.length;
  if (c.pass != Convolution::Pass::output || !is_plane || across.stride > 2 ||
      !has_little_padding || std::min(across.places, across.length) < kFewestVectors * lanes ||
      across.places > 2 * across.length) {
    return nullptr;
  }
  return std::make_unique<DepthwiseRowsKernel>(job);
}

}  // namespace muricea::cpu
