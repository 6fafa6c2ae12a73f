// How windows slide along one axis, for `windows`, pooling and convolution.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "muricea/ops/support/checks.h"

namespace muricea {

/// The largest window size, stride or padding. Sums and products of a few still fit in 64 bits.
inline constexpr std::int64_t kLargestWindowSetting = INT32_MAX;
inline constexpr int kMostWindowAxes = 3;

/// Element j of window i is at i · stride + j · dilation - before. Past either end of the axis it
/// is padding.
struct WindowAxis {
  std::int64_t length;  ///< of the axis that it slides along
  std::int64_t count;   ///< of windows
  std::int64_t size;    ///< of each
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t before;

  std::int64_t span() const { return (size - 1) * dilation + 1; }
  /// Whether there are windows, and all settings and positions are within bounds.
  bool is_valid() const;
  /// It errs towards false for windows that are dilated and have a stride too.
  bool reads_every_element() const;
  /// The same windows. Settings that have no effect take the values that make a fold cheapest.
  WindowAxis simplified() const;
};

/// A user's settings. Each list has a number for each of the window's axes, or one for all.
struct WindowSettings {
  AxisList stride;
  AxisList dilation;
  AxisList before;
  AxisList after;
  /// Whether a last window may reach past the padding, if it starts before that padding.
  bool ceil_mode = false;
};

/// The number for one of `axes` axes, from such a list. It has to be `least` or more.
std::int64_t window_setting(const Call& call, std::string_view name, const AxisList& list, int axis,
                            int axes, std::int64_t least);

/// Checks the settings, and fits as many windows of `size` as it can along the last axes of x.
std::vector<WindowAxis> window_axes(const Call& call, const Shape& x, const Shape& size,
                                    const WindowSettings& settings);

}  // namespace muricea
