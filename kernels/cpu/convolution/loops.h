// The vector loops of convolution. Like a KernelSet's, they are compiled for each instruction set.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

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

/// Runs of memory that will soon be needed. A loop fetches them a little at a time while it
/// computes, since a burst of prefetches would stall it just as the loads would.
struct PrefetchList {
  static constexpr int kMostRuns = 64;
  struct Run {
    const std::byte* begin;
    const std::byte* end;
  };

  std::array<Run, kMostRuns> runs;
  int count;
};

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
};

/// The product of a few filters and a block of patches, in panels of `panel_width` columns.
struct FilterStrip {
  static constexpr std::int64_t kMostRows = 6;

  /// Element k of filter i is at i · `down` + k · `across`.
  const void* filters;
  std::int64_t down;
  std::int64_t across;
  std::int64_t rows;
  std::int64_t depth;
  const void* patches;
  std::int64_t columns;
  /// If set, the last few columns that do not fill a vector lie here too, each as a run of `depth`.
  /// They are then dot products along the filters, whose `across` has to be 1.
  const void* tail;
  /// The dense sums, with room for a vector after them.
  void* sums;
  bool adds;
};

/// A tap of a depthwise convolution: its distance in x from its column's origin, and its place in
/// w.
struct DepthwiseTap {
  std::int64_t x;
  std::int64_t w;
};

/// One place within a row, and the taps that do not meet padding there.
struct DepthwiseColumn {
  std::int64_t origin;
  /// Its taps begin with `triples` that each stand for `kSharingTaps` along the first axis. Those
  /// lie as far apart as the rows' windows do, so each element is loaded once for all of them.
  std::int64_t first_tap;
  std::int64_t triples;
  std::int64_t singles;
};
inline constexpr int kSharingTaps = 3;

/// Some rows of a depthwise convolution, in which each element is a vector across channels. A row
/// is all that has one coordinate along the first axis. Along that axis x includes its padding, and
/// along the others it does not.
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
};

struct ConvolutionLoops {
  std::int64_t panel_width;
  void (*load_patches)(const PatchBlock& block);
  void (*multiply)(const FilterStrip& strip, const PrefetchList& ahead);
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
