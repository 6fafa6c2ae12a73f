// The op cases of cumsum and top_k, which work along whole lines.
#include <muricea/muricea.h>

#include <cmath>

#include "muricea/tests/support/cases/case_writing.h"
#include "muricea/tests/support/cases/definitions.h"

namespace muricea::test {
namespace {

using reference::Sizes;

void add_cumsum(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, int axis) {
  const Fill fill = reference::is_integer(dtype) ? Fill::wild : Fill::moderate;
  cases.push_back({"cumsum",
                   {{dtype, shape, fill}},
                   BOTH(cumsum(x[0], axis), running_sums(x[0], axis)),
                   {4, 2 * std::sqrt(static_cast<double>(shape[axis]))}});
}

void add_top_k(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, std::int64_t k,
               int axis, bool largest) {
  const std::vector<Operand> operands = {{dtype, shape, Fill::wild}};
  cases.push_back(
      {"top_k", operands,
       BOTH(top_k(x[0], k, axis, largest).values, best_of(x[0], k, axis, largest, false))});
  cases.push_back(
      {"top_k", operands,
       BOTH(top_k(x[0], k, axis, largest).indices, best_of(x[0], k, axis, largest, true))});
}

}  // namespace

void add_line_cases(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) {
    add_cumsum(cases, dtype, {5, 37}, 1);
    add_cumsum(cases, dtype, {37, 5}, 0);
    if (!reference::is_complex(dtype)) add_top_k(cases, dtype, {3, 101}, 7, 1, true);
  }
  add_cumsum(cases, f32, {4, 1}, 1);
  add_cumsum(cases, f32, {3, 0}, 1);
  add_cumsum(cases, f32, {300, 7}, 1);
  add_cumsum(cases, f32, {70001}, 0);
  add_cumsum(cases, f32, {2, 3001, 3}, 1);
  cases.push_back(
      {"cumsum", {{i32, {3, 4}}}, BOTH(cumsum(x[0]), running_sums(reshaped(x[0], {12}), 0))});

  for (const bool largest : {true, false}) {
    add_top_k(cases, f32, {9, 32}, 32, 1, largest);
    add_top_k(cases, f32, {33, 2, 3}, 2, 0, largest);
    add_top_k(cases, f32, {2, 5003}, 70, 1, largest);
    add_top_k(cases, i32, {1000}, 1000, 0, largest);
  }
  add_top_k(cases, f32, {3, 4}, 0, 1, true);
  add_top_k(cases, f32, {0, 4}, 2, 1, true);
}

}  // namespace muricea::test
