// The op cases of pad and windows, which read past the edges.
#include <muricea/muricea.h>

#include "muricea/tests/support/cases/case_writing.h"
#include "muricea/tests/support/cases/definitions.h"

namespace muricea::test {
namespace {

using reference::Sizes;

void add_pad(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, const Widths& widths,
             int fill) {
  cases.push_back({"pad",
                   {{dtype, shape, Fill::wild}},
                   BOTH(pad(x[0], widths, fill), padded(x[0], widths, fill))});
}

Array bordered(const Array& x, const Widths& widths, const reference::Rims& rims) {
  return reference::tabulate(x.dtype, padded(x, widths, 0).shape, [&](Sizes point) {
    for (std::size_t i = point.size(); i-- > 0;) {
      const auto at = reference::inside(point[i] - widths[i].first, x.shape[i], rims[i].beyond);
      if (!at) return reference::Value(rims[i].fill);
      point[i] = *at;
    }
    return x.at(point);
  });
}

void add_bordered_pad(std::vector<OpCase>& cases, const Sizes& shape, const Widths& widths,
                      const reference::Rims& rims) {
  cases.push_back({"pad",
                   {{f32, shape, Fill::wild}},
                   BOTH(pad(x[0], widths, border_of(rims)), bordered(x[0], widths, rims))});
}

void add_windows(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, const Slide& s) {
  cases.push_back({"windows",
                   {{dtype, shape, Fill::wild}},
                   BOTH(windows(x[0], s.size, s.sliding()), slid(x[0], s))});
}

}  // namespace

void add_window_cases(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) add_pad(cases, dtype, {5, 7}, {{1, 2}, {3, 0}}, 1);
  add_pad(cases, f32, {1003}, {{4, 1}}, 0);
  add_pad(cases, f32, {2, 3, 4}, {{1, 2}}, -5);
  add_pad(cases, f32, {2, 3}, {{0, 0}}, 0);
  add_pad(cases, f32, {0, 3}, {{1, 1}}, 2);
  using enum reference::Beyond;
  add_bordered_pad(cases, {4, 5}, {{3, 1}, {2, 4}}, {{mirror}, {mirror}});
  add_bordered_pad(cases, {3, 2, 4}, {{1, 2}, {0, 3}, {4, 1}}, {{constant, 7}, {clamp}, {wrap}});
  add_bordered_pad(cases, {1, 3, 2}, {{1, 1}, {7, 3}, {3, 5}}, {{mirror}, {mirror}, {wrap}});
  add_bordered_pad(cases, {0, 3}, {{0, 0}, {1, 2}}, {{wrap}, {wrap}});

  for (const DType dtype : {u8, bf16, f32}) {
    add_windows(cases, dtype, {2, 9, 8}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}});
  }
  add_windows(cases, f32, {3, 8, 6}, {{2, 2}, {2, 2}, {0, 0}, {1, 1}});
  add_windows(cases, f32, {2, 2, 11, 10}, {{3, 2}, {2, 3}, {1, 0}, {1, 1}});
  add_windows(cases, f32, {11, 12}, {{2, 3}, {1, 2}, {3, 2}, {3, 2}});
  add_windows(cases, f32, {2, 4, 5, 3}, {{2, 2, 3}, {1, 2, 1}, {0, 1, 1}, {2, 2, 1}});
  add_windows(cases, f32, {2, 50}, {{5}, {3}, {4}, {2}});
  add_windows(cases, f32, {5}, {{5}, {1}, {0}, {1}});
  add_windows(cases, f32, {0, 6}, {{2}, {1}, {1}, {1}});
}

}  // namespace muricea::test
