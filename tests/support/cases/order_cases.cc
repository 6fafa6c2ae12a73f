// The op cases of cumprod, cummax, cummin, and the ops that sort or search.
#include <muricea/muricea.h>

#include "muricea/tests/support/cases/case_writing.h"
#include "muricea/tests/support/cases/order_definitions.h"

namespace muricea::test {
namespace {

using reference::Sizes;

void add_running(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, int axis) {
  // A product of doubles rounds at each factor.
  const Tolerance tolerance = {dtype == f64 ? static_cast<double>(shape[axis]) : 1};
  cases.push_back({"cumprod",
                   {{dtype, shape, Fill::near_one}},
                   BOTH(cumprod(x[0], axis), running_products(x[0], axis)),
                   tolerance});
  const std::vector<Operand> wild = {{dtype, shape, Fill::wild}};
  cases.push_back({"cummax", wild, BOTH(cummax(x[0], axis), running_extremes(x[0], axis, true))});
  cases.push_back({"cummin", wild, BOTH(cummin(x[0], axis), running_extremes(x[0], axis, false))});
}

void add_sorts(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, int axis) {
  const std::vector<Operand> wild = {{dtype, shape, Fill::wild}};
  cases.push_back({"sort", wild, BOTH(sort(x[0], axis), in_order(x[0], axis, false))});
  cases.push_back({"argsort", wild, BOTH(argsort(x[0], axis), in_order(x[0], axis, true))});
}

void add_quantiles(std::vector<OpCase>& cases, const Operand& operand, int axis) {
  cases.push_back(
      {"median", {operand}, BOTH(median(x[0], axis, true), quantiles(x[0], 0.5, axis)), {2, 1}});
  cases.push_back({"quantile",
                   {operand},
                   BOTH(quantile(x[0], 0.3, axis, true), quantiles(x[0], 0.3, axis)),
                   {4, 1}});
}

void add_searches(std::vector<OpCase>& cases, DType dtype, std::int64_t length) {
  cases.push_back({"searchsorted",
                   {{dtype, {length}, Fill::wild}, {dtype, {4, 9}, Fill::wild}},
                   BOTH(searchsorted(sort(x[0]), x[1]), counts_below(x[0], x[1]))});
}

void add_interp(std::vector<OpCase>& cases, DType dtype, std::int64_t length) {
  cases.push_back(
      {"interp",
       {{dtype, {4, 9}}, {dtype, {length}}, {dtype, {length}}},
       BOTH(interp(x[0], sort(x[1]), x[2]), interpolated(x[0], in_order(x[1], 0, false), x[2])),
       {4, 4}});
}

void add_lists(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, std::int64_t size) {
  const std::vector<Operand> wild = {{dtype, shape, Fill::wild}};
  cases.push_back({"nonzero", wild,
                   BOTH(nonzero(x[0], size).values, cut_or_padded(nonzero_positions(x[0]), size))});
  cases.push_back(
      {"nonzero", wild, BOTH(nonzero(x[0], size).count, length_of(nonzero_positions(x[0])))});
  if (reference::is_complex(dtype)) return;
  cases.push_back({"unique", wild,
                   BOTH(unique(x[0], size).values, cut_or_padded(distinct_values(x[0]), size))});
  cases.push_back(
      {"unique", wild, BOTH(unique(x[0], size).count, length_of(distinct_values(x[0])))});
}

}  // namespace

void add_order_cases(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) {
    if (!reference::is_complex(dtype)) add_sorts(cases, dtype, {3, 101}, 1);
  }
  add_sorts(cases, f32, {101, 2, 3}, 0);
  add_sorts(cases, f32, {3, 0}, 1);
  add_sorts(cases, i32, {3, 1}, 1);

  for (const DType dtype : {boolean, i8, u32, u64, i64, bf16, f64})
    add_running(cases, dtype, {37, 5}, 0);
  add_running(cases, f32, {40, 6}, 1);
  add_running(cases, f32, {3, 0}, 1);
  cases.push_back({"cumprod",
                   {{f32, {40, 6}, Fill::moderate}},
                   BOTH(cumprod(x[0], 1), running_products(x[0], 1)),
                   {1}});
  cases.push_back({"cummax",
                   {{i8, {3, 4}}},
                   BOTH(cummax(x[0]), running_extremes(reshaped(x[0], {12}), 0, true))});

  add_quantiles(cases, {f32, {3, 101}}, 1);
  add_quantiles(cases, {f16, {4, 50}, Fill::wild}, 0);
  add_quantiles(cases, {i32, {3, 100}}, 1);
  add_quantiles(cases, {i32, {3, 0}}, 1);
  cases.push_back(
      {"median",
       {{i32, {10, 3, 10}}},
       BOTH(median(x[0], {0, 2}),
            reshaped(quantiles(reshaped(reference::transpose(x[0], {1, 0, 2}), {3, 100}), 0.5, 1),
                     {3}))});

  for (const DType dtype : {u8, u64, f16, f32}) add_searches(cases, dtype, 101);
  for (const std::int64_t length : {0, 1}) add_searches(cases, f32, length);
  for (const DType dtype : {i32, bf16, f32}) add_interp(cases, dtype, 7);
  add_interp(cases, i32, 1);

  for (const DType dtype : {boolean, i64, f32, c64}) add_lists(cases, dtype, {5, 21}, 120);
  add_lists(cases, i64, {5, 21}, 7);
  add_lists(cases, i64, {5, 21}, 0);
  add_lists(cases, i64, {0}, 3);
}

}  // namespace muricea::test
