// The op cases of scatter_add, scatter_max, scatter_min and scatter.
#include <muricea/muricea.h>

#include <cmath>

#include "muricea/tests/support/cases/case_writing.h"
#include "muricea/tests/support/cases/definitions.h"

namespace muricea::test {
namespace {

using reference::Sizes;

void add_sum(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, const Sizes& indices,
             const Sizes& updates, int axis) {
  cases.push_back({"scatter_add",
                   {{dtype, shape}, {i32, indices, Fill::indices}, {dtype, updates}},
                   BOTH(scatter_add(x[0], x[1], x[2], axis), scattered(x, axis, Keep::sum)),
                   {4, 4 + std::sqrt(static_cast<double>(reference::count(indices)))}});
}

void add_picks(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, const Sizes& indices,
               const Sizes& updates, int axis, Fill fill = Fill::moderate) {
  const std::vector<Operand> operands = {
      {dtype, shape, fill}, {i32, indices, Fill::indices}, {dtype, updates, fill}};
  cases.push_back(
      {"scatter", operands, BOTH(scatter(x[0], x[1], x[2], axis), scattered(x, axis, Keep::last))});
  if (reference::is_complex(dtype)) return;
  cases.push_back({"scatter_max", operands,
                   BOTH(scatter_max(x[0], x[1], x[2], axis), scattered(x, axis, Keep::largest))});
  cases.push_back({"scatter_min", operands,
                   BOTH(scatter_min(x[0], x[1], x[2], axis), scattered(x, axis, Keep::least))});
}

}  // namespace

void add_scatter_cases(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) {
    if (dtype != boolean) add_sum(cases, dtype, {4, 3, 5}, {11}, {4, 11, 5}, 1);
    add_picks(cases, dtype, {4, 9, 5}, {11}, {4, 11, 5}, 1, Fill::wild);
  }
  add_sum(cases, f32, {3}, {3000}, {3000}, 0);
  add_sum(cases, f32, {3, 8}, {}, {8}, 0);
  add_sum(cases, f32, {3, 8}, {4}, {}, 0);
  add_sum(cases, f32, {3, 8}, {0}, {0, 8}, 0);
  add_sum(cases, f32, {7, 3}, {7, 2}, {7, 2}, 1);
  add_sum(cases, f32, {2, 3, 5}, {2, 40, 5}, {2, 40, 5}, 1);
  add_sum(cases, f32, {2, 3, 5}, {1, 40, 5}, {40, 1}, 1);
  add_sum(cases, f32, {2, 3, 5}, {2, 40, 1}, {2, 40, 5}, 1);
  // Indices of a higher rank, as in finite-element assembly.
  add_sum(cases, f32, {5}, {6, 4, 4}, {6, 1, 4}, 0);
  add_sum(cases, f32, {5, 3}, {6, 4}, {6, 4, 3}, 0);
  add_sum(cases, f32, {2, 5, 3}, {6, 4}, {4, 1}, 1);

  add_picks(cases, f32, {3, 8}, {}, {8}, 0);
  add_picks(cases, f32, {3, 8}, {0}, {0, 8}, 0);
  add_picks(cases, f32, {2, 7, 5}, {2, 4, 5}, {2, 4, 5}, 1);
  add_picks(cases, f32, {8, 3}, {3, 2}, {3, 2, 3}, 0);
}

}  // namespace muricea::test
