#include <muricea/muricea.h>

#include <cmath>

#include "muricea/tests/support/cases/case_writing.h"

namespace muricea::test {
namespace {

using reference::Sizes;

// The tolerance for sums of k terms of magnitude near 1. 16-bit types round only once, at the end.
Tolerance for_sums_of(std::int64_t k, DType dtype) {
  const double root = std::sqrt(static_cast<double>(k));
  return size_of(dtype) == 2 ? Tolerance{0.6, 1} : Tolerance{4 + root, 4 * root};
}

void add_matmul(std::vector<OpCase>& cases, DType dtype, const Sizes& a, const Sizes& b) {
  const Fill fill = reference::is_integer(dtype) ? Fill::wild : Fill::moderate;
  cases.push_back({"matmul",
                   {{dtype, a, fill}, {dtype, b, fill}},
                   [](const Exprs& x) { return matmul(x[0], x[1]); },
                   [](const Arrays& x) { return reference::matmul(x[0], x[1]); },
                   for_sums_of(a.back(), dtype)});
}

void add_transposed(std::vector<OpCase>& cases, DType dtype, bool turn_a, bool turn_b) {
  cases.push_back({"matmul",
                   {{dtype, turn_a ? Sizes{19, 13} : Sizes{13, 19}},
                    {dtype, turn_b ? Sizes{27, 19} : Sizes{19, 27}}},
                   [=](const Exprs& x) {
                     return matmul(turn_a ? transpose(x[0]) : x[0],
                                   turn_b ? transpose(x[1]) : x[1]);
                   },
                   [=](const Arrays& x) {
                     return reference::matmul(turn_a ? reference::transpose(x[0], {1, 0}) : x[0],
                                              turn_b ? reference::transpose(x[1], {1, 0}) : x[1]);
                   },
                   for_sums_of(19, dtype)});
}

void add_contractions(std::vector<OpCase>& cases) {
  const Tolerance close = for_sums_of(12, f32);
  cases.push_back(
      {"dot",
       {{f32, {2, 3, 4}}, {f32, {5, 4, 6}}},
       [](const Exprs& x) { return dot(x[0], x[1]); },
       [](const Arrays& x) {
         return reshaped(
             reference::matmul(x[0], reshaped(reference::transpose(x[1], {1, 0, 2}), {4, 30})),
             {2, 3, 5, 6});
       },
       close});
  cases.push_back({"dot",
                   {{f32, {9}}, {f32, {9}}},
                   [](const Exprs& x) { return dot(x[0], x[1]); },
                   [](const Arrays& x) { return reference::matmul(x[0], x[1]); },
                   close});
  cases.push_back({"outer",
                   {{f32, {2, 3}}, {f32, {5}}},
                   [](const Exprs& x) { return outer(x[0], x[1]); },
                   [](const Arrays& x) {
                     return reference::matmul(reshaped(x[0], {6, 1}), reshaped(x[1], {1, 5}));
                   },
                   {0.51}});
  cases.push_back({"tensordot",
                   {{f32, {2, 3, 4}}, {f32, {3, 4, 5}}},
                   [](const Exprs& x) { return tensordot(x[0], x[1]); },
                   [](const Arrays& x) {
                     return reference::matmul(reshaped(x[0], {2, 12}), reshaped(x[1], {12, 5}));
                   },
                   close});
  cases.push_back({"tensordot",
                   {{f32, {3, 2, 4}}, {f32, {4, 5, 3}}},
                   [](const Exprs& x) { return tensordot(x[0], x[1], {-1, 0}, {0, 2}); },
                   [](const Arrays& x) {
                     return reference::matmul(
                         reshaped(reference::transpose(x[0], {1, 2, 0}), {2, 12}),
                         reshaped(reference::transpose(x[1], {0, 2, 1}), {12, 5}));
                   },
                   close});
}

}  // namespace

void add_matmul_cases(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) {
    add_matmul(cases, dtype, {2, 9, 300}, {2, 300, 11});
    add_matmul(cases, dtype, {21, 5}, {5});
    add_transposed(cases, dtype, true, true);
  }
  for (const DType dtype : {i32, bf16, f32}) {
    add_transposed(cases, dtype, true, false);
    add_transposed(cases, dtype, false, true);
  }
  const std::vector<std::pair<Sizes, Sizes>> shapes = {
      {{7}, {7}},
      {{7}, {7, 40}},
      {{7}, {3, 7, 4}},
      {{3, 4, 7}, {7}},
      {{5, 1}, {1, 6}},
      {{1, 1}, {1, 1}},
      {{3, 0}, {0, 4}},
      {{0, 3}, {3, 4}},
      {{4, 5, 6}, {6, 7}},
      {{5, 6}, {4, 6, 7}},
      {{2, 1, 5, 6}, {3, 6, 7}},
      {{0, 2, 3}, {3, 2}},
      {{230, 17}, {17, 610}},
  };
  for (const auto& [a, b] : shapes) {
    for (const DType dtype : {i32, f32}) add_matmul(cases, dtype, a, b);
  }

  const Tolerance close = for_sums_of(12, f32);
  // Views that BLAS can read in place, and one that it cannot.
  for (const std::int64_t step : {1, 2, -1}) {
    const Sizes columns = step == 1 ? Sizes{3, 4, 5} : step == 2 ? Sizes{3, 5, 7} : Sizes{3, 2, 1};
    cases.push_back(
        {"matmul",
         {{f32, {5, 9}}, {f32, {3, 4}}},
         [=](const Exprs& x) { return matmul(slice(x[0], 1, 3, 3 + 3 * step, step), x[1]); },
         [=](const Arrays& x) {
           return reference::matmul(reference::select(x[0], 1, columns), x[1]);
         },
         close});
  }
  cases.push_back({"matmul",
                   {{f32, {2, 5, 3, 4}}, {f32, {2, 6, 3, 4}}},
                   [](const Exprs& x) {
                     return matmul(transpose(x[0], {0, 2, 1, 3}), transpose(x[1], {0, 2, 3, 1}));
                   },
                   [](const Arrays& x) {
                     return reference::matmul(reference::transpose(x[0], {0, 2, 1, 3}),
                                              reference::transpose(x[1], {0, 2, 3, 1}));
                   },
                   close});
  add_contractions(cases);
}

}  // namespace muricea::test
