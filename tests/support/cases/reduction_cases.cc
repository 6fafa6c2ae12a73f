#include <algorithm>
#include <cmath>

#include "muricea/ops/reductions.h"
#include "muricea/tests/support/cases/op_cases.h"
#include "muricea/tests/support/cases/reductions.h"

namespace muricea::test {
namespace {

using reference::Real;
using reference::Sizes;
using reference::Value;
using reference::Values;

struct Layout {
  Sizes shape;
  Sizes axes;
  bool keepdims = false;

  double row_length() const {
    double length = 1;
    for (const std::int64_t axis : axes)
      length *= static_cast<double>(Shape(shape)[static_cast<int>(axis)]);
    return length;
  }
};

Tolerance tolerance_for(const Reduction& r, const Layout& layout) {
  const double typical_sum = 2 * std::sqrt(layout.row_length());
  if (r.result == Result::same) return {};
  if (r.name == "prod") return {2 * typical_sum + 2};
  return {4, r.name == "sum" ? typical_sum : 1};
}

OpCase case_of(const Reduction& r, DType dtype, const Layout& layout, Fill fill) {
  return {r.name,
          {{dtype, layout.shape, fill}},
          [&r, layout](const Exprs& x) { return r.op(x[0], layout.axes, layout.keepdims); },
          [&r, layout, dtype](const Arrays& x) {
            return reference::reduce(dtype_given(r.result, dtype), x[0], layout.axes,
                                     layout.keepdims,
                                     [&](const Values& row) { return r.of_row(row, dtype); });
          },
          tolerance_for(r, layout)};
}

void add_softmax(std::vector<OpCase>& cases, DType dtype, const Layout& layout) {
  for (const bool logarithm : {false, true}) {
    cases.push_back(
        {logarithm ? "log_softmax" : "softmax",
         {{dtype, layout.shape}},
         [=](const Exprs& x) {
           return logarithm ? log_softmax(x[0], layout.axes) : softmax(x[0], layout.axes);
         },
         [=](const Arrays& x) {
           const Array total =
               reference::reduce(f64, x[0], layout.axes, true,
                                 [](const Values& row) { return log_sum_exp(row, f64); });
           return reference::map(
               dtype_given(Result::floats, dtype), {x[0], total},
               [=](const Values& v) { return logarithm ? v[0] - v[1] : std::exp(v[0] - v[1]); });
         },
         {logarithm ? 4.0 : 12.0, logarithm ? 1.0 : 0.0}});
  }
}

}  // namespace

void add_reduction_cases(std::vector<OpCase>& cases) {
  // Between them these take every path of both backends: short and long rows, rows in parts,
  // columns of every width, and odd sizes.
  const std::vector<Layout> layouts = {
      {{}, {}},
      {{4, 5}, {}},
      {{4, 1}, {1}},
      {{3, 0}, {1}},
      {{0, 3}, {1}},
      {{700, 2}, {1}},
      {{33, 2048}, {-1}, true},
      {{5, 1027}, {1}},
      {{3, 20000}, {1}},
      {{140001}, {0}},
      {{40000, 2}, {0}},
      {{301, 256}, {0}},
      {{70, 1031}, {0}, true},
      {{2, 3000}, {0}},
      {{7, 33, 12}, {1}},
      {{9, 5, 40}, {0, 2}, true},
      {{700, 32, 3}, {0, 2}},
      {{2, 3, 2, 3, 2, 3, 2, 3}, {0, 2, 5, 7}},
  };
  const std::vector<Layout> small = {{{37, 24}, {1}}, {{37, 24}, {0}}};

  for (const Reduction& r : reductions()) {
    for (const Layout& layout : layouts) {
      if (r.takes_empty || layout.row_length() > 0)
        cases.push_back(case_of(r, f32, layout, r.fill));
    }
    for (const DType dtype : kAllDtypes) {
      if (reference::is_complex(dtype) && !r.takes_complex) continue;
      const bool picks = r.result == Result::same || r.result == Result::position;
      const bool wraps = r.result == Result::counted && reference::is_integer(dtype);
      for (const Layout& layout : small)
        cases.push_back(case_of(r, dtype, layout, picks || wraps ? Fill::wild : r.fill));
    }
    // A sum in two steps still rounds a 16-bit result once.
    if (r.name == "sum") cases.push_back(case_of(r, bf16, {{700, 32, 3}, {0, 2}}, r.fill));
    // These test ties and f64 accumulators in a row long enough to be reduced in several parts.
    for (const DType dtype : {i32, f64})
      cases.push_back(case_of(r, dtype, {{140001}, {0}}, r.fill));
  }
  for (const Layout& layout : layouts) add_softmax(cases, f32, layout);
  for (const DType dtype : {i8, f16, bf16, f64}) add_softmax(cases, dtype, small[0]);
}

}  // namespace muricea::test
