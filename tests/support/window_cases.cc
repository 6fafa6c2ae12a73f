// pad and windows, which read past the edges.
#include <muricea/muricea.h>

#include "muricea/tests/support/case_writing.h"

namespace muricea::test {
namespace {

using reference::Real;
using reference::Sizes;
using reference::Value;
using Widths = std::vector<std::pair<std::int64_t, std::int64_t>>;

Value at_or(const Array& x, const Sizes& point, Real fill) {
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    if (point[axis] < 0 || point[axis] >= x.shape[axis]) return fill;
  }
  return x.at(point);
}

Array padded(const Array& x, Widths widths, Real fill) {
  widths.resize(x.shape.size(), widths.at(0));
  Sizes shape = x.shape;
  for (std::size_t i = 0; i < shape.size(); ++i) shape[i] += widths[i].first + widths[i].second;
  return reference::tabulate(x.dtype, shape, [&](Sizes point) {
    for (std::size_t i = 0; i < point.size(); ++i) point[i] -= widths[i].first;
    return at_or(x, point, fill);
  });
}

void add_pad(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, const Widths& widths,
             int fill) {
  cases.push_back({"pad",
                   {{dtype, shape, Fill::wild}},
                   BOTH(pad(x[0], widths, fill), padded(x[0], widths, fill))});
}

struct Slide {
  Sizes size, stride, padding, dilation;
};

constexpr int kWindowFill = 7;

Array slid(const Array& x, const Slide& slide) {
  const std::size_t count = slide.size.size();
  const std::size_t first = x.shape.size() - count;
  Sizes shape = x.shape;
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t reach = (slide.size[i] - 1) * slide.dilation[i] + 1;
    shape[first + i] = (shape[first + i] + 2 * slide.padding[i] - reach) / slide.stride[i] + 1;
    shape.push_back(slide.size[i]);
  }
  return reference::tabulate(x.dtype, shape, [&](Sizes point) {
    for (std::size_t i = 0; i < count; ++i) {
      point[first + i] = point[first + i] * slide.stride[i] - slide.padding[i] +
                         point[first + count + i] * slide.dilation[i];
    }
    point.resize(x.shape.size());
    return at_or(x, point, kWindowFill);
  });
}

void add_windows(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, const Slide& s) {
  cases.push_back(
      {"windows",
       {{dtype, shape, Fill::wild}},
       BOTH(windows(x[0], s.size, {s.stride, s.padding, s.dilation, kWindowFill}), slid(x[0], s))});
}

}  // namespace

void add_window_cases(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) add_pad(cases, dtype, {5, 7}, {{1, 2}, {3, 0}}, 1);
  add_pad(cases, f32, {1003}, {{4, 1}}, 0);
  add_pad(cases, f32, {2, 3, 4}, {{1, 2}}, -5);
  add_pad(cases, f32, {2, 3}, {{0, 0}}, 0);
  add_pad(cases, f32, {0, 3}, {{1, 1}}, 2);

  for (const DType dtype : {u8, bf16, f32}) {
    add_windows(cases, dtype, {2, 9, 8}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}});
  }
  add_windows(cases, f32, {3, 8, 6}, {{2, 2}, {2, 2}, {0, 0}, {1, 1}});
  add_windows(cases, f32, {2, 2, 11, 10}, {{3, 2}, {2, 3}, {1, 0}, {1, 1}});
  add_windows(cases, f32, {11, 12}, {{2, 3}, {1, 2}, {3, 2}, {3, 2}});
  add_windows(cases, f32, {2, 50}, {{5}, {3}, {4}, {2}});
  add_windows(cases, f32, {5}, {{5}, {1}, {0}, {1}});
  add_windows(cases, f32, {0, 6}, {{2}, {1}, {1}, {1}});
}

}  // namespace muricea::test
