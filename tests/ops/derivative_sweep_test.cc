// Each derivative rule over all f16 values and over f32's range, against its textbook formula in
// long double. The incoming gradient is large and small too, to show the order of the factors.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <numeric>
#include <random>

#include "muricea/tests/support/cases/functions.h"
#include "muricea/tests/support/cases/special_functions.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

using Long = long double;
using Slope = Long (*)(Long x, Long y);

Long logistic(Long x) { return 1 / (1 + std::exp(-x)); }
Long erf_slope(Long x) { return 2 * std::numbers::inv_sqrtpi_v<Long> * std::exp(-x * x); }
Long share(Long x, Long y) { return x == y ? 0.5 : x > y ? 1 : 0; }

#define SLOPE(...) \
  []([[maybe_unused]] Long x, [[maybe_unused]] Long y) -> Long { return __VA_ARGS__; }

// By each operand. `where` and `clip` only select, and have no range to sweep.
const std::map<std::string, std::vector<Slope>>& textbook() {
  static const std::map<std::string, std::vector<Slope>> all = {
      {"neg", {SLOPE(-1)}},
      {"abs", {SLOPE(2 * share(x, 0) - 1)}},
      {"sign", {SLOPE(0)}},
      {"ceil", {SLOPE(0)}},
      {"floor", {SLOPE(0)}},
      {"round", {SLOPE(0)}},
      {"trunc", {SLOPE(0)}},
      {"square", {SLOPE(2 * x)}},
      {"cube", {SLOPE(3 * x * x)}},
      {"sqrt", {SLOPE(0.5 / std::sqrt(x))}},
      {"rsqrt", {SLOPE(-0.5 / (x * std::sqrt(x)))}},
      {"reciprocal", {SLOPE(-1 / (x * x))}},
      {"exp", {SLOPE(std::exp(x))}},
      {"exp2", {SLOPE(std::exp2(x) * std::numbers::ln2_v<Long>)}},
      {"expm1", {SLOPE(std::exp(x))}},
      {"log", {SLOPE(1 / x)}},
      {"log2", {SLOPE(1 / (x * std::numbers::ln2_v<Long>))}},
      {"log10", {SLOPE(1 / (x * std::numbers::ln10_v<Long>))}},
      {"log1p", {SLOPE(1 / (1 + x))}},
      {"sin", {SLOPE(std::cos(x))}},
      {"cos", {SLOPE(-std::sin(x))}},
      {"tan", {SLOPE(1 / (std::cos(x) * std::cos(x)))}},
      {"asin", {SLOPE(1 / std::sqrt(1 - x * x))}},
      {"acos", {SLOPE(-1 / std::sqrt(1 - x * x))}},
      {"atan", {SLOPE(1 / (1 + x * x))}},
      {"sinh", {SLOPE(std::cosh(x))}},
      {"cosh", {SLOPE(std::sinh(x))}},
      {"tanh", {SLOPE(1 / (std::cosh(x) * std::cosh(x)))}},
      {"asinh", {SLOPE(1 / std::sqrt(x * x + 1))}},
      {"acosh", {SLOPE(1 / std::sqrt(x * x - 1))}},
      {"atanh", {SLOPE(1 / (1 - x * x))}},
      {"erf", {SLOPE(erf_slope(x))}},
      {"erfc", {SLOPE(-erf_slope(x))}},
      {"erfinv", {SLOPE(1 / erf_slope(reference::erfinv(x)))}},
      {"lgamma", {SLOPE(reference::digamma(x))}},
      {"digamma", {SLOPE(reference::trigamma(x))}},
      {"sigmoid", {SLOPE(logistic(x) * logistic(-x))}},
      {"softplus", {SLOPE(logistic(x))}},
      {"relu", {SLOPE(x > 0 ? 1 : 0)}},
      {"conj", {SLOPE(1)}},
      {"real", {SLOPE(1)}},
      {"imag", {SLOPE(0)}},
      {"add", {SLOPE(1), SLOPE(1)}},
      {"subtract", {SLOPE(1), SLOPE(-1)}},
      {"multiply", {SLOPE(y), SLOPE(x)}},
      {"divide", {SLOPE(1 / y), SLOPE(-x / (y * y))}},
      {"mod", {SLOPE(1), SLOPE(-std::floor(x / y))}},
      {"floor_divide", {SLOPE(0), SLOPE(0)}},
      {"pow", {SLOPE(y * std::pow(x, y) / x), SLOPE(std::log(x) * std::pow(x, y))}},
      {"atan2", {SLOPE(y / (x * x + y * y)), SLOPE(-x / (x * x + y * y))}},
      {"hypot", {SLOPE(x / std::hypot(x, y)), SLOPE(y / std::hypot(x, y))}},
      {"logaddexp", {SLOPE(logistic(x - y)), SLOPE(logistic(y - x))}},
      {"copysign", {SLOPE((2 * share(x, 0) - 1) * std::copysign(1.0L, y)), SLOPE(0)}},
      {"maximum", {SLOPE(share(x, y)), SLOPE(share(y, x))}},
      {"minimum", {SLOPE(share(y, x)), SLOPE(share(x, y))}}};
  return all;
}

Strings swept_names() {
  Strings names;
  for (const Function& f : functions()) {
    if (f.is_swept()) names.push_back(f.name);
  }
  return names;
}

// For f16 every value once. For f32 as many, half of any bits and half of moderate size.
Tensor sweep_points(DType dtype, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::uint16_t> every(1 << 16);
  std::iota(every.begin(), every.end(), 0);
  std::ranges::shuffle(every, random);
  Tensor points = tensor(dtype, {1 << 16});
  if (dtype == f16) {
    std::ranges::copy(every, static_cast<std::uint16_t*>(points.data()));
    return points;
  }
  std::uniform_real_distribution<float> unit(-1, 1);
  for (std::size_t i = 0; i < every.size(); ++i) {
    const float size = std::exp2(7 * unit(random));
    static_cast<float*>(points.data())[i] =
        i % 2 == 0 ? std::bit_cast<float>(static_cast<std::uint32_t>(random()))
                   : size * unit(random);
  }
  return points;
}

using DerivativeSweep = OnTargetsByName;

TEST_P(DerivativeSweep, IsRightWhereverTheValueIsFinite) {
  const Function& f = function(name());
  for (const DType dtype : {f16, f32}) {
    const std::vector<Tensor> points = {sweep_points(dtype, 1), sweep_points(dtype, 2)};
    const double reach = dtype == f16 ? 0x1p10 : 0x1p20;
    const Tensor given = eval(cast(pow(reach, arange(1 << 16) % 3 - 1.0), dtype));
    const std::vector<Expr> operands(points.begin(), points.begin() + static_cast<int>(f.arity()));
    const std::vector<Tensor> found =
        machine(Graph({}, vjp({f.apply(operands)}, operands, {given}))).run({});

    const Doubles x = points[0].to_vector<double>();
    const Doubles y = points[1].to_vector<double>();
    const Doubles g = given.to_vector<double>();
    const double largest = dtype == f16 ? 65504 : std::numeric_limits<float>::max();
    for (std::size_t operand = 0; operand < found.size(); ++operand) {
      const Doubles slopes = found[operand].to_vector<double>();
      int compared = 0;
      for (std::size_t i = 0; i < x.size(); ++i) {
        const Long slope = textbook().at(name())[operand](x[i], y[i]);
        const Long value = std::abs(f.on_reals(x[i], y[i], 0));
        if (!std::isfinite(x[i] + y[i]) || !std::isfinite(slope) ||
            !(value <= std::numeric_limits<float>::max()))
          continue;
        if (std::abs(g[i] * slope) > 0.99 * largest) {
          ASSERT_GT(std::abs(slopes[i]), 0.98 * largest) << dtype << " at " << x[i] << ", " << y[i];
          continue;
        }
        // What f32 holds as a subnormal has lost digits that no later factor brings back.
        const Long factor = std::max<Long>(1, value > 0 ? std::abs(slope) / value : 1);
        // The slope of lgamma is digamma, whose terms may cancel.
        const double terms = name() == "lgamma" ? g[i] * function("digamma").scale_at(x[i], 0) : 0;
        const auto floor =
            std::max(terms, static_cast<double>(std::max(g[i], 1.0) * factor * 0x1p-126));
        // erf's slope magnifies the rounding of x² up to a hundred times, pow's that of y - 1, and
        // logaddexp's that of x - y.
        const bool magnifies =
            name().starts_with("erf") || name() == "pow" || name() == "logaddexp";
        const double ulps = dtype == f16 ? 0.51 : magnifies ? 128 : 16;
        ASSERT_LE(ulp_error(slopes[i], g[i] * slope, dtype, floor), ulps)
            << dtype << " operand " << operand << " at " << x[i] << ", " << y[i] << " times "
            << g[i] << ": " << slopes[i] << ", not " << g[i] * slope;
        ++compared;
      }
      EXPECT_GT(compared, 10000);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, DerivativeSweep,
                         testing::Combine(testing::Values(Target::cpu, Target::cuda),
                                          testing::ValuesIn(swept_names())),
                         OnTargetsByName::label);

}  // namespace
}  // namespace muricea::test
