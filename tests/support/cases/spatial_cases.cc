// The op cases of convolution, pooling and resampling.
#include <muricea/muricea.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "muricea/tests/support/cases/case_writing.h"
#include "muricea/tests/support/convolutions.h"

namespace muricea::test {
namespace {

using reference::Real;
using reference::Sizes;
using reference::Value;

// A 16-bit result is rounded once, from a sum in f32.
Tolerance of_short_sums(DType dtype) {
  return dtype == f16 || dtype == bf16 ? Tolerance{0.51, 1} : Tolerance{16, 8};
}

void add_convolution(std::vector<OpCase>& cases, DType dtype, const reference::Convolution& c) {
  cases.push_back({"convolution",
                   {{dtype, c.input_shape()}, {dtype, c.weight_shape()}},
                   BOTH(convolved(c, x[0], x[1]), c.output(x[0], x[1])),
                   of_short_sums(dtype)});
}

void add_transposed(std::vector<OpCase>& cases, DType dtype, const reference::Convolution& c) {
  cases.push_back({"conv_transpose",
                   {{dtype, c.output_shape()}, {dtype, c.weight_shape()}},
                   BOTH(convolved_back(c, x[0], x[1]), c.input_gradient(x[1], x[0])),
                   of_short_sums(dtype)});
}

// The elements of one axis that count towards a result, each with its weight.
using Shares = std::vector<std::pair<std::int64_t, Real>>;
using SharesOf = std::function<Shares(std::int64_t result, std::int64_t length, std::int64_t size)>;

// Resizes each spatial axis in turn, by weighted sums or else by maxima.
Array axis_by_axis(Array x, const Sizes& sizes, const SharesOf& shares_of, bool largest = false) {
  for (std::size_t axis = 2; axis < x.shape.size(); ++axis) {
    Sizes shape = x.shape;
    const std::int64_t length = std::exchange(shape[axis], sizes[axis - 2]);
    x = reference::tabulate(x.dtype, shape, [&](Sizes point) {
      Real total = largest ? -HUGE_VALL : 0;
      for (const auto& [position, weight] : shares_of(point[axis], length, shape[axis])) {
        point[axis] = position;
        const Real value = x.at(point).real();
        total = largest ? std::max(total, value) : total + weight * value;
      }
      return Value(total);
    });
  }
  return x;
}

Shares even_shares(std::int64_t start, std::int64_t end) {
  Shares shares;
  shares.reserve(end - start);
  for (std::int64_t at = start; at < end; ++at) shares.emplace_back(at, Real{1} / (end - start));
  return shares;
}

// Windows of 3 with a stride of 2 and a padding of 1, which does not count.
Shares pool_shares(std::int64_t i, std::int64_t length, std::int64_t /*size*/) {
  return even_shares(std::max<std::int64_t>(2 * i - 1, 0), std::min(2 * i + 2, length));
}

Shares adaptive_shares(std::int64_t i, std::int64_t length, std::int64_t size) {
  return even_shares(i * length / size, ((i + 1) * length + size - 1) / size);
}

Real tent(Real distance) { return std::max<Real>(1 - std::abs(distance), 0); }

Real keys(Real distance) {
  const Real d = std::abs(distance);
  if (d <= 1) return 1.25L * d * d * d - 2.25L * d * d + 1;
  return d < 2 ? -0.75L * d * d * d + 3.75L * d * d - 6 * d + 3 : 0;
}

SharesOf filtered_by(Real (*filter)(Real)) {
  return [filter](std::int64_t i, std::int64_t length, std::int64_t size) {
    const Real point = (i + 0.5L) * length / size - 0.5L;
    Shares shares;
    shares.reserve(length + 4);
    for (std::int64_t at = -2; at < length + 2; ++at)
      shares.emplace_back(std::clamp<std::int64_t>(at, 0, length - 1), filter(at - point));
    return shares;
  };
}

// Bilinear sampling, with zeros outside.
Array sampled(const Array& x, const Array& grid) {
  const Sizes shape = {x.shape[0], x.shape[1], grid.shape[1], grid.shape[2]};
  return reference::tabulate(x.dtype, shape, [&](const Sizes& at) {
    const auto point = [&](int axis) {
      return ((grid.at({at[0], at[2], at[3], 3 - axis}).real() + 1) * x.shape[axis] - 1) / 2;
    };
    Value total = 0;
    for (std::int64_t i = 0; i < x.shape[2]; ++i) {
      for (std::int64_t j = 0; j < x.shape[3]; ++j)
        total += x.at({at[0], at[1], i, j}) * tent(i - point(2)) * tent(j - point(3));
    }
    return total;
  });
}

void add_pooling(std::vector<OpCase>& cases) {
  const nn::PoolOptions options = {
      .stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false};
  cases.push_back(
      {"pooling",
       {{f32, {1, 2, 4, 5, 2}}},
       BOTH(nn::max_pool3d(x[0], 3, options), axis_by_axis(x[0], {3, 3, 2}, pool_shares, true))});
  cases.push_back({"pooling",
                   {{f32, {2, 2, 5, 7}}},
                   BOTH(nn::adaptive_max_pool2d(x[0], {3, 4}),
                        axis_by_axis(x[0], {3, 4}, adaptive_shares, true))});
  for (const DType dtype : {bf16, f32}) {
    cases.push_back(
        {"pooling",
         {{dtype, {2, 2, 6, 5}}},
         BOTH(nn::avg_pool2d(x[0], 3, options), axis_by_axis(x[0], {4, 3}, pool_shares)),
         of_short_sums(dtype)});
  }
  cases.push_back(
      {"pooling",
       {{f32, {2, 2, 5, 3}}},
       BOTH(nn::adaptive_avg_pool2d(x[0], {3, 4}), axis_by_axis(x[0], {3, 4}, adaptive_shares)),
       of_short_sums(f32)});
}

void add_resampling(std::vector<OpCase>& cases) {
  const SharesOf first_edge = [](std::int64_t i, std::int64_t length, std::int64_t size) {
    return Shares{{i * length / size, 1}};
  };
  cases.push_back({"interpolate",
                   {{u8, {2, 2, 5, 3}}},
                   BOTH(nn::interpolate(x[0], {3, 7}), axis_by_axis(x[0], {3, 7}, first_edge))});
  for (const std::int64_t batch : {0, 2}) {
    cases.push_back({"interpolate",
                     {{f32, {batch, 2, 5, 3}}},
                     BOTH(nn::interpolate(x[0], {7, 2}, {.mode = nn::Interpolation::linear}),
                          axis_by_axis(x[0], {7, 2}, filtered_by(tent))),
                     of_short_sums(f32)});
    cases.push_back({"grid_sample",
                     {{f32, {batch, 2, 4, 3}}, {f32, {batch, 2, 5, 2}}},
                     BOTH(nn::grid_sample(x[0], x[1]), sampled(x[0], x[1])),
                     of_short_sums(f32)});
  }
  cases.push_back({"interpolate",
                   {{f16, {1, 2, 6}}},
                   BOTH(nn::interpolate(x[0], 11, {.mode = nn::Interpolation::cubic}),
                        axis_by_axis(x[0], {11}, filtered_by(keys))),
                   of_short_sums(f16)});
}

}  // namespace

void add_spatial_cases(std::vector<OpCase>& cases) {
  const reference::Convolution grouped = {2,      4,      6,      2,      {5, 4},
                                          {3, 2}, {2, 1}, {1, 2}, {1, 0}, {2, 1}};
  for (const DType dtype : {i8, f16, bf16, f32, c128}) add_convolution(cases, dtype, grouped);
  add_convolution(cases, f32, {2, 3, 3, 3, {4, 5}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}});
  add_convolution(cases, f32, {2, 2, 4, 2, {9}, {3}, {2}, {1}, {1}, {0}});
  add_convolution(cases, f32, {2, 2, 5, 1, {4}, {2}, {1}, {1}, {0}, {0}});
  add_convolution(cases, f32,
                  {1, 2, 2, 1, {3, 4, 3}, {2, 2, 3}, {1, 2, 1}, {1, 1, 1}, {0, 1, 1}, {0, 1, 1}});
  add_convolution(cases, f32, {0, 2, 3, 1, {4}, {2}, {1}, {1}, {0}, {0}});
  add_convolution(cases, f32, {2, 0, 3, 1, {4}, {2}, {1}, {1}, {0}, {0}});
  for (const DType dtype : {bf16, f32}) add_transposed(cases, dtype, grouped);
  add_pooling(cases);
  add_resampling(cases);
}

}  // namespace muricea::test
