#include "muricea/tests/support/cases/definitions.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "muricea/tests/support/cases/case_writing.h"

namespace muricea::test {
namespace {

using reference::Real;
using reference::Rims;
using reference::Sizes;
using reference::Value;
using reference::Values;

Value at_or(const Array& x, const Sizes& point, Real fill) {
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    if (point[axis] < 0 || point[axis] >= x.shape[axis]) return fill;
  }
  return x.at(point);
}

}  // namespace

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
  const DType dtype = reference::is_integer(x.dtype) && x.dtype != u64 ? i64 : x.dtype;
  return along_lines(dtype, x, axis, x.shape[axis], [dtype](Values line) {
    for (std::size_t i = 1; i < line.size(); ++i) {
      line[i] = reference::sum({line[i - 1], line[i]}, dtype);
      if (dtype == u64) line[i] = reference::cast(line[i], i64, u64);
    }
    return line;
  });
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

Array scattered(const Arrays& x, int axis, Keep keep) {
  Sizes full = x[0].shape;
  Sizes index_shape = x[1].shape;
  Sizes taken = full;
  if (index_shape.size() != full.size() || x[2].shape.size() > full.size()) {
    taken.insert(taken.erase(taken.begin() + axis), index_shape.begin(), index_shape.end());
    index_shape.assign(full.size(), 1);
    index_shape[axis] = reference::count(x[1].shape);
  } else {
    taken[axis] = index_shape[axis];
  }
  full[axis] = index_shape[axis];
  const Array indices = reference::broadcast_to(reshaped(x[1], index_shape), full);
  const Array updates = reshaped(reference::broadcast_to(x[2], taken), full);
  return reference::tabulate(x[0].dtype, x[0].shape, [&](Sizes point) {
    Values terms = {x[0].at(point)};
    const std::int64_t place = point[axis];
    for (point[axis] = 0; point[axis] < full[axis]; ++point[axis]) {
      const auto index = static_cast<std::int64_t>(indices.at(point).real());
      if ((index + x[0].shape[axis]) % x[0].shape[axis] == place)
        terms.push_back(updates.at(point));
    }
    if (keep == Keep::last) return terms.back();
    if (keep != Keep::sum) return terms[reference::extreme_position(terms, keep == Keep::largest)];
    const Value total = reference::sum(terms, x[0].dtype);
    return reference::is_integer(x[0].dtype) ? reference::cast(total, i64, x[0].dtype) : total;
  });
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

Array counted(const Arrays& x, const Edges& edges) {
  const bool weighted = x.size() > 1;
  const DType dtype = weighted && !reference::is_integer(x[1].dtype) ? x[1].dtype : i64;
  const Array weights = weighted ? reference::broadcast_to(x[1], x[0].shape) : x[0];
  Sizes shape = x[0].shape;
  shape.back() = std::ssize(edges) - 1;
  return reference::tabulate(dtype, shape, [&](Sizes point) {
    const auto bin = static_cast<std::size_t>(point.back());
    Value total = 0;
    for (point.back() = 0; point.back() < x[0].shape.back(); ++point.back()) {
      const Real value = x[0].at(point).real();
      const bool on_the_top = bin + 2 == edges.size() && value == edges.back();
      if (on_the_top || (value >= edges[bin] && value < edges[bin + 1])) {
        total += weighted ? weights.at(point) : 1;
      }
    }
    return total;
  });
}

Array correlated(const Array& x, const Array& weights, const Rims& rims, DType dtype) {
  std::vector<Array> neighbours;
  reference::tabulate(weights.dtype, weights.shape, [&](Sizes tap) {
    for (std::size_t i = 0; i < tap.size(); ++i) tap[i] -= weights.shape[i] / 2;
    neighbours.push_back(reference::shift(x, tap, rims));
    return Value();
  });
  return reference::map(dtype, neighbours, [&](Values terms) {
    for (std::size_t k = 0; k < terms.size(); ++k) {
      terms[k] = reference::multiply(terms[k], weights.values[k], dtype);
    }
    return reference::sum(terms, dtype);
  });
}

}  // namespace muricea::test
