// The vector loops of convolution. Like a KernelSet's, they are compiled for each instruction set.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "muricea/kernels/cpu/strips/prefetch_list.h"

namespace muricea::cpu {

/// Tap k of place p meets the element at p · stride + k · dilation - before.
struct SlidingAxis {
  std::int64_t length = 1;
  std::int64_t places = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
};
using SlidingAxes = std::array<SlidingAxis, 3>;

/// Where some windows lie. Each list has a number for each window, up to a whole vector.
struct WindowOrigins {
  /// A coordinate that keeps all of a window outside the input.
  static constexpr std::int32_t kNowhere = INT32_MIN;

  /// The coordinates of the first tap.
  std::array<std::int32_t*, 3> coordinates;
  /// That tap's distance from the start of the first image's plane.
  std::int32_t* offsets;
};

/// A block of the matrix of patches, which has a row for each tap of each channel, and a column for
/// each window.
struct PatchBlock {
  const SlidingAxes& axes;
  WindowOrigins origins;
  /// The input, and the position in it of the first channel's plane in the first image. A load may
  /// stray into any of its `source_count` elements.
  const void* source;
  std::int64_t source_count;
  std::int64_t first;
  std::int64_t channels;
  /// A multiple of a vector's lanes.
  std::int64_t columns;
  /// The block is written as row-major panels of this many columns, of which the last may be
  /// narrower.
  std::int64_t panel_width;
  void* target;
  /// Whether the rows go tap by tap, and not channel by channel.
  bool is_by_taps = false;
};

/// A tap of a depthwise convolution: its distance in x from its column's origin, and the number of
/// its vector in w.
struct DepthwiseTap {
  std::int64_t x;
  std::int64_t w;
};

/// One vector of results within a row, with its taps.
struct DepthwiseColumn {
  /// Where it lies in the first rows of x and y.
  std::int64_t origin;
  std::int64_t result;
  /// Its taps begin with `triples` that each stand for `kSharingTaps` along the first axis. Those
  /// lie as far apart as the rows' windows do, so each element is loaded once for all of them.
  std::int64_t first_tap;
  std::int64_t triples;
  std::int64_t singles;
  /// The last ones meet zeros of padding that x does not hold. They add nothing, but make a NaN of
  /// a factor that is not finite.
  std::int64_t padded;
};
inline constexpr int kSharingTaps = 3;

/// Some rows of a depthwise convolution. A row is all that has one coordinate along the first axis,
/// along which x includes its padding. The lanes of a vector may be channels, or neighbouring
/// places.
struct DepthwiseBand {
  /// The output's loop takes this many rows at a time, so x and y need room for a multiple.
  static constexpr std::int64_t kRowStep = 8;

  std::span<const DepthwiseColumn> columns;
  const DepthwiseTap* taps;
  std::int64_t rows;
  const void* x;
  void* w;
  void* y;
  /// The distances between the windows of adjacent rows, between the taps of a triple, and between
  /// the rows of y.
  std::int64_t x_down;
  std::int64_t w_down;
  std::int64_t y_down;
  /// How many steps through its PrefetchList the output's loop takes for each column.
  std::int64_t prefetches;
};

/// Deals the elements of some rows out to two rows each, as a stride of 2 reads them. The rows have
/// at least two vectors.
struct RowSplit {
  const void* source;
  std::int64_t rows;
  std::int64_t length;
  /// Where the first row's even and odd elements go, and the distance to those of the next.
  void* even;
  void* odd;
  std::int64_t pitch;
};

struct ConvolutionLoops {
  void (*load_patches)(const PatchBlock& block);
  void (*split_rows)(const RowSplit& split);
  /// Writes y.
  void (*depthwise_output)(const DepthwiseBand& band, const PrefetchList& ahead);
  /// Adds to w, and takes no triples. With `is_guarded`, a zero of y adds nothing even to an x that
  /// is not finite.
  void (*depthwise_weight)(const DepthwiseBand& band, bool is_guarded);
};

struct ConvolutionTable {
  ConvolutionLoops of_f32;
  ConvolutionLoops of_f64;
};

/// The loops for the instruction set whose KernelSet has vectors of this size.
const ConvolutionTable& convolution_table(int vector_bytes);

}  // namespace muricea::cpu
