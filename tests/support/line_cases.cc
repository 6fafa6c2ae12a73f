// cumsum, top_k and scatter_add, which go along whole lines.
#include <muricea/muricea.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "muricea/tests/support/case_writing.h"

namespace muricea::test {
namespace {

using reference::Real;
using reference::Sizes;
using reference::Value;
using reference::Values;

// Replaces each line along an axis by `function` of it, which has `length` values.
Array along_lines(DType dtype, const Array& x, int axis, std::int64_t length,
                  const std::function<Values(const Values&)>& function) {
  Sizes shape = x.shape;
  shape[axis] = length;
  std::map<Sizes, Values> made;
  return reference::tabulate(dtype, shape, [&](Sizes point) {
    const std::int64_t place = std::exchange(point[axis], 0);
    const auto [line, is_new] = made.try_emplace(point);
    if (is_new) {
      Values given;
      for (; point[axis] < x.shape[axis]; ++point[axis]) given.push_back(x.at(point));
      line->second = function(given);
    }
    return line->second[place];
  });
}

Array running_sums(const Array& x, int axis) {
  const DType dtype = reference::is_integer(x.dtype) ? i64 : x.dtype;
  return along_lines(dtype, x, axis, x.shape[axis], [dtype](Values line) {
    for (std::size_t i = 1; i < line.size(); ++i) {
      line[i] = reference::sum({line[i - 1], line[i]}, dtype);
    }
    return line;
  });
}

void add_cumsum(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, int axis) {
  const Fill fill = reference::is_integer(dtype) ? Fill::wild : Fill::moderate;
  cases.push_back({"cumsum",
                   {{dtype, shape, fill}},
                   BOTH(cumsum(x[0], axis), running_sums(x[0], axis)),
                   {4, 2 * std::sqrt(static_cast<double>(shape[axis]))}});
}

Array best_of(const Array& x, std::int64_t k, int axis, bool largest, bool positions) {
  return along_lines(positions ? i64 : x.dtype, x, axis, k, [=](const Values& line) {
    const auto key = [&line](std::size_t i) {
      return std::isnan(line[i].real()) ? std::pair(1, 0.0L) : std::pair(0, line[i].real());
    };
    std::vector<std::size_t> order(line.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, [&](auto a, auto b) { return largest ? key(b) < key(a) : key(a) < key(b); });
    Values best;
    for (const std::size_t i : order) best.push_back(positions ? static_cast<Real>(i) : line[i]);
    return best;
  });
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

// The operands are the base, the indices and the updates, and the axis has 3 elements.
Array scattered(const Arrays& x, int axis) {
  Sizes full = x[0].shape;
  Sizes index_shape = x[1].shape;
  if (index_shape.size() < full.size()) {
    index_shape.assign(full.size(), 1);
    index_shape[axis] = reference::count(x[1].shape);
  }
  full[axis] = index_shape[axis];
  const Array indices = reference::broadcast_to(reshaped(x[1], index_shape), full);
  const Array updates = reference::broadcast_to(x[2], full);
  return reference::tabulate(x[0].dtype, x[0].shape, [&](Sizes point) {
    Values terms = {x[0].at(point)};
    const std::int64_t place = point[axis];
    for (point[axis] = 0; point[axis] < full[axis]; ++point[axis]) {
      const auto index = static_cast<std::int64_t>(indices.at(point).real());
      if ((index + 3) % 3 == place) terms.push_back(updates.at(point));
    }
    const Value total = reference::sum(terms, x[0].dtype);
    return reference::is_integer(x[0].dtype) ? reference::cast(total, i64, x[0].dtype) : total;
  });
}

void add_scatter(std::vector<OpCase>& cases, DType dtype, const Sizes& shape, const Sizes& indices,
                 const Sizes& updates, int axis) {
  cases.push_back({"scatter_add",
                   {{dtype, shape}, {i32, indices, Fill::indices}, {dtype, updates}},
                   BOTH(scatter_add(x[0], x[1], x[2], axis), scattered(x, axis)),
                   {4, 4 + std::sqrt(static_cast<double>(reference::count(indices)))}});
}

}  // namespace

void add_line_cases(std::vector<OpCase>& cases) {
  for (const DType dtype : kAllDtypes) {
    if (dtype == u64) continue;
    add_cumsum(cases, dtype, {5, 37}, 1);
    add_cumsum(cases, dtype, {37, 5}, 0);
    if (dtype != boolean) add_scatter(cases, dtype, {4, 3, 5}, {11}, {4, 11, 5}, 1);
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

  add_scatter(cases, f32, {3}, {3000}, {3000}, 0);
  add_scatter(cases, f32, {3, 8}, {}, {8}, 0);
  add_scatter(cases, f32, {3, 8}, {4}, {}, 0);
  add_scatter(cases, f32, {3, 8}, {0}, {0, 8}, 0);
  add_scatter(cases, f32, {7, 3}, {7, 2}, {7, 2}, 1);
  add_scatter(cases, f32, {2, 3, 5}, {2, 40, 5}, {2, 40, 5}, 1);
  add_scatter(cases, f32, {2, 3, 5}, {1, 40, 5}, {40, 1}, 1);
  add_scatter(cases, f32, {2, 3, 5}, {2, 40, 1}, {2, 40, 5}, 1);
}

}  // namespace muricea::test
