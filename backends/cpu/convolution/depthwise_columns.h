#pragma once

#include <cstdint>
#include <vector>

#include "muricea/backends/cpu/convolution/geometry.h"

namespace muricea::cpu {

/// The columns of a band whose vectors lie across the channels, with their taps. The band holds no
/// padding along its rows, so a column takes only the taps that meet elements.
struct ColumnTable {
  /// A row of x has `x_pitch` vectors of `lanes` elements.
  ColumnTable(const Convolution& convolution, std::int64_t x_pitch, std::int64_t lanes);

  std::vector<DepthwiseColumn> columns;
  std::vector<DepthwiseTap> taps;
  /// See `DepthwiseBand::w_down`.
  std::int64_t w_down;
};

}  // namespace muricea::cpu
