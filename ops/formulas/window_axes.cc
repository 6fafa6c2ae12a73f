#include "muricea/ops/formulas/window_axes.h"

#include <algorithm>

namespace muricea {

bool WindowAxis::is_valid() const {
  return std::min({count, size, stride, dilation}) >= 1 && std::min(length, before) >= 0 &&
         std::max({size, stride, dilation, before}) <= kLargestWindowSetting &&
         span() <= length + 3 * kLargestWindowSetting &&
         count - 1 <= (length + before + kLargestWindowSetting) / stride;
}

bool WindowAxis::reads_every_element() const {
  const bool has_no_gaps = dilation == 1 ? stride <= size : stride == 1 && count >= dilation;
  return has_no_gaps && (count - 1) * stride + span() >= before + length;
}

WindowAxis WindowAxis::simplified() const {
  WindowAxis axis = *this;
  if (size == 1) axis.dilation = 1;
  if (count == 1) axis.stride = axis.dilation == 1 ? size : 1;
  return axis;
}

std::int64_t window_setting(const Call& call, std::string_view name, const AxisList& list, int axis,
                            int axes, std::int64_t least) {
  if (list.rank() != 1 && list.rank() != axes) {
    call.refuse<ShapeError>("the {} {} is not one number, nor one for each of the window's axes",
                            name, list);
  }
  const std::int64_t value = list[list.rank() == 1 ? 0 : axis];
  if (value < least || value > kLargestWindowSetting) {
    call.refuse<ShapeError>("the {} {} is not from {} to {}", name, list, least,
                            kLargestWindowSetting);
  }
  return value;
}

std::vector<WindowAxis> window_axes(const Call& call, const Shape& x, const Shape& size,
                                    const WindowSettings& settings) {
  const int count = size.rank();
  if (count < 1 || count > std::min(kMostWindowAxes, x.rank())) {
    call.refuse<ShapeError>(
        "the window {} needs one to three axes, and no more than it slides over", size);
  }
  std::vector<WindowAxis> axes;
  axes.reserve(size.size());
  for (int i = 0; i < count; ++i) {
    WindowAxis axis{.length = x[i - count],
                    .count = 0,
                    .size = window_setting(call, "size", size, i, count, 1),
                    .stride = window_setting(call, "stride", settings.stride, i, count, 1),
                    .dilation = window_setting(call, "dilation", settings.dilation, i, count, 1),
                    .before = window_setting(call, "padding", settings.before, i, count, 0)};
    const std::int64_t start_of_padding = axis.before + axis.length;
    const std::int64_t room =
        start_of_padding + window_setting(call, "padding", settings.after, i, count, 0);
    const std::int64_t slack = room - axis.span() + (settings.ceil_mode ? axis.stride - 1 : 0);
    if (slack < 0) {
      call.refuse<ShapeError>("the window spans {} along axis {}, which has {} with its padding",
                              axis.span(), x.rank() - count + i, room);
    }
    axis.count = slack / axis.stride + 1;
    if (settings.ceil_mode && axis.count > 1 && (axis.count - 1) * axis.stride >= start_of_padding)
      --axis.count;
    axes.push_back(axis.simplified());
  }
  return axes;
}

}  // namespace muricea
