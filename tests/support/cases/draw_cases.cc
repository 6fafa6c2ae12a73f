// Cases for the draws that have operands. Each leaves the generator no choice, or asks only for the
// range, so that the result does not depend on the draw. tests/ops/random_test.cc checks the bits.
#include <muricea/muricea.h>

#include <cmath>

#include "muricea/tests/support/cases/case_writing.h"

namespace muricea::test {
namespace {

using reference::Values;

Expr is_drawn_in_range(const Expr& low) {
  const Expr drawn = randint(Random(1), low.shape(), low, low + 7);
  return (drawn >= low) & (drawn < low + 7);
}

// Only the first of the largest values of each row has any probability.
Expr drawn_from_peaks(const Expr& x) {
  const Expr is_peak = equal(arange(x.shape()[-1]), argmax(x, -1, true));
  return categorical(Random(2), where(is_peak, x, -INFINITY));
}

Array peaks(const Array& x) {
  return reference::reduce(i64, x, {1}, false, [](const Values& row) {
    return static_cast<reference::Real>(reference::extreme_position(row, true));
  });
}

}  // namespace

void add_draw_cases(std::vector<OpCase>& cases) {
  cases.push_back({"randint",
                   {{i32, {5, 40}}},
                   BOTH(randint(Random(0), {5, 40}, x[0], x[0] + 1), reference::cast(x[0], i64))});
  cases.push_back({"randint",
                   {{i64, {200}}},
                   BOTH(is_drawn_in_range(x[0]), (Array{boolean, {200}, Values(200, 1)}))});
  for (const DType dtype : {f32, f64})
    cases.push_back({"categorical", {{dtype, {30, 7}}}, BOTH(drawn_from_peaks(x[0]), peaks(x[0]))});
}

}  // namespace muricea::test
