#include <muricea/muricea.h>

#include "muricea/tests/support/cases/case_writing.h"

namespace muricea::test {
namespace {

using reference::Real;
using reference::Sizes;
using reference::Value;

void add_transpose(std::vector<OpCase>& cases, DType dtype, const Sizes& shape,
                   const Sizes& order) {
  cases.push_back({"transpose",
                   {{dtype, shape, Fill::wild}},
                   BOTH(transpose(x[0], order), reference::transpose(x[0], order))});
}

void add_views(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) add_transpose(cases, dtype, {65, 34}, {1, 0});
  add_transpose(cases, f32, {3, 2}, {1, 0});
  add_transpose(cases, f32, {128, 192}, {1, 0});
  add_transpose(cases, f32, {33, 3, 17, 2}, {3, 1, 2, 0});
  add_transpose(cases, f32, {40, 5, 70}, {2, 1, 0});
  add_transpose(cases, f32, {2, 3, 2, 3, 2, 3, 2, 3}, {7, 0, 6, 1, 5, 2, 4, 3});

  const std::vector<Operand> matrix = {{f32, {4, 6}}};
  cases.push_back({"transpose", matrix, BOTH(transpose(x[0]), reference::transpose(x[0], {1, 0}))});
  cases.push_back({"reshape", matrix, BOTH(reshape(x[0], {2, -1, 3}), reshaped(x[0], {2, 4, 3}))});
  cases.push_back({"reshape", matrix,
                   BOTH(reshape(transpose(x[0]), {3, 8}),
                        reshaped(reference::transpose(x[0], {1, 0}), {3, 8}))});
  cases.push_back(
      {"reshape", {{u64, {0, 3}}}, BOTH(reshape(x[0], {3, 0, 5}), reshaped(x[0], {3, 0, 5}))});
  cases.push_back({"squeeze", {{f32, {1, 3, 1}}}, BOTH(squeeze(x[0]), reshaped(x[0], {3}))});
  cases.push_back({"squeeze", {{f32, {1, 3, 1}}}, BOTH(squeeze(x[0], -1), reshaped(x[0], {1, 3}))});
  cases.push_back(
      {"expand_dims", matrix, BOTH(expand_dims(x[0], {0, -1}), reshaped(x[0], {1, 4, 6, 1}))});
  cases.push_back({"broadcast_to",
                   {{u64, {3, 1}, Fill::wild}},
                   BOTH(broadcast_to(x[0], {2, 3, 5}), reference::broadcast_to(x[0], {2, 3, 5}))});

  struct Slice {
    std::int64_t start, stop, step;
    Sizes positions;
  };
  const std::vector<Slice> slices = {
      {1, 5, 1, {1, 2, 3, 4}},        {0, 6, 2, {0, 2, 4}},
      {-2, 100, 1, {4, 5}},           {4, 2, 1, {}},
      {-100, 2, 1, {0, 1}},           {5, -7, -1, {5, 4, 3, 2, 1, 0}},
      {100, 0, -2, {5, 3, 1}},        {2, 4, -1, {}},
      {1, INT64_MAX, INT64_MAX, {1}}, {-1, INT64_MIN, INT64_MIN, {5}},
  };
  for (const Slice& s : slices) {
    cases.push_back(
        {"slice", matrix,
         BOTH(slice(x[0], -1, s.start, s.stop, s.step), reference::select(x[0], 1, s.positions))});
    cases.push_back(
        {"slice",
         {{f32, {6, 8}}},
         BOTH(slice(x[0], 0, s.start, s.stop, s.step), reference::select(x[0], 0, s.positions))});
  }
}

void add_joins(std::vector<OpCase>& cases) {
  for (const DType dtype : {boolean, u64, f16, f32, c128}) {
    cases.push_back({"concat",
                     {{dtype, {3, 5}}, {dtype, {3, 0}}, {dtype, {3, 8}}},
                     BOTH(concat(x, -1), reference::concat(x, 1))});
  }
  cases.push_back(
      {"concat", {{f32, {1, 8}}, {f32, {9, 8}}}, BOTH(concat(x), reference::concat(x, 0))});
  cases.push_back(
      {"concat", {{f32, {0, 2}}, {f32, {0, 3}}}, BOTH(concat(x, 1), reference::concat(x, 1))});
  cases.push_back({"concat", {{f64, {2}}, {i8, {3}}}, BOTH(concat(x), reference::concat(x, 0))});
  cases.push_back(
      {"stack",
       {{f32, {2, 3}}, {f32, {2, 3}}},
       BOTH(stack(x, -1),
            reference::concat({reshaped(x[0], {2, 3, 1}), reshaped(x[1], {2, 3, 1})}, 2))});
  cases.push_back(
      {"stack",
       {{i32, {}}, {i32, {}}},
       BOTH(stack(x), reference::concat({reshaped(x[0], {1}), reshaped(x[1], {1})}, 0))});
}

Array taken_along_last_axis(const Array& x, const Array& indices) {
  return reference::tabulate(x.dtype, {x.shape[0], indices.shape[1]}, [&](const Sizes& p) {
    const auto index =
        static_cast<std::int64_t>(indices.at({p[0] % indices.shape[0], p[1]}).real());
    return x.at({p[0], (index + 3) % 3});
  });
}

void add_indexing(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) {
    const DType index = reference::is_integer(dtype) && dtype != boolean ? dtype : i64;
    cases.push_back(
        {"take",
         {{dtype, {4, 3, 5}, Fill::wild}, {index, {2, 6}, Fill::indices}},
         BOTH(take(x[0], x[1], 1),
              reshaped(reference::select(x[0], 1, whole_numbers(x[1])), {4, 2, 6, 5}))});
  }
  cases.push_back(
      {"take",
       {{f32, {3, 8}}, {i32, {}, Fill::indices}},
       BOTH(take(x[0], x[1], 0), reshaped(reference::select(x[0], 0, whole_numbers(x[1])), {8}))});
  cases.push_back(
      {"take",
       {{f32, {2, 3}}, {i32, {9}, Fill::indices}},
       BOTH(take(x[0], x[1]), reference::select(reshaped(x[0], {6}), 0, whole_numbers(x[1])))});
  cases.push_back({"take", {{f32, {0, 2}}, {i32, {0}}}, BOTH(take(x[0], x[1], 0), x[0])});
  for (const std::int64_t rows : {1, 7}) {
    cases.push_back({"take_along_axis",
                     {{f32, {7, 3}}, {i64, {rows, 5}, Fill::indices}},
                     BOTH(take_along_axis(x[0], x[1], -1), taken_along_last_axis(x[0], x[1]))});
  }
  cases.push_back({"one_hot",
                   {{u8, {4, 5}, Fill::indices}},
                   BOTH(one_hot(x[0], 4), reference::tabulate(f32, {4, 5, 4}, [&](const Sizes& p) {
                          return x[0].at({p[0], p[1]}).real() == static_cast<Real>(p[2]) ? 1.0L
                                                                                         : 0.0L;
                        }))});
}

Array progression(DType dtype, std::int64_t count, Real first, Real step) {
  return reference::tabulate(
      dtype, {count}, [=](const Sizes& p) { return first + step * static_cast<Real>(p[0]); });
}

Array identity_matrix(DType dtype, const Sizes& shape) {
  return reference::tabulate(dtype, shape,
                             [](const Sizes& p) { return p[0] == p[1] ? 1.0L : 0.0L; });
}

void add_creation(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) {
    cases.push_back({"zeros", {}, BOTH(zeros({5}, dtype), progression(dtype, 5, 0, 0))});
    cases.push_back({"ones", {}, BOTH(ones({5}, dtype), progression(dtype, 5, 1, 0))});
  }
  cases.push_back({"full", {}, BOTH(full({3}, 0.1), progression(f32, 3, 0.1, 0))});
  cases.push_back({"full", {}, BOTH(full({3}, -7), progression(i64, 3, -7, 0))});
  cases.push_back(
      {"full", {}, BOTH(full({3}, UINT64_MAX, u64), progression(u64, 3, UINT64_MAX, 0))});
  cases.push_back({"arange", {}, BOTH(arange(5000), progression(i64, 5000, 0, 1))});
  cases.push_back({"arange", {}, BOTH(arange(10, -3, -4, i8), progression(i8, 4, 10, -4))});
  cases.push_back({"arange", {}, BOTH(arange(3, 3), progression(i64, 0, 0, 0))});
  cases.push_back({"arange", {}, BOTH(arange(2, 6, f64), progression(f64, 4, 2, 1))});
  cases.push_back(
      {"arange", {}, BOTH(arange(0.5, 2, 0.1), progression(f32, 15, 0.5, 0.1)), {0.51}});
  cases.push_back(
      {"linspace", {}, BOTH(linspace(-1, 2, 8, f64), progression(f64, 8, -1, 3.0L / 7)), {2, 1}});
  cases.push_back({"linspace", {}, BOTH(linspace(4, 9, 1), progression(f32, 1, 4, 0))});
  cases.push_back({"eye", {}, BOTH(eye(5), identity_matrix(f32, {5, 5}))});
  cases.push_back({"eye", {}, BOTH(eye(3, 7, i16), identity_matrix(i16, {3, 7}))});
}

}  // namespace

void add_shape_cases(std::vector<OpCase>& cases) {
  add_views(cases);
  add_joins(cases);
  add_indexing(cases);
  add_creation(cases);
}

}  // namespace muricea::test
