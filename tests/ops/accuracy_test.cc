// Each function over its whole range, against long double.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <map>
#include <numbers>
#include <numeric>
#include <sstream>
#include <tuple>

#include "muricea/tests/support/cases/functions.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

using reference::Real;

std::int64_t sweep_points() {
  const char* setting = std::getenv("MURICEA_SWEEP_POINTS");
  return setting != nullptr ? std::strtoll(setting, nullptr, 10) : 1 << 16;
}

// A quarter each: any bits; the range where exponentials overflow; sizes near 1, where functions
// change their method; and the neighbours of multiples of π/2 and of 1.
template <class T>
Tensor sweep(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto uniform = [&random](double limit) {
    return std::uniform_real_distribution(-limit, limit)(random);
  };
  using Limits = std::numeric_limits<T>;
  std::vector<T> points;
  for (const T x :
       {T{0}, T{1}, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity()}) {
    points.insert(points.end(), {x, -x});
  }
  // Where Eigen's asin, acos, atan, tanh and log2, and a softplus on its log, are past our bounds.
  for (const double x : {-0x1.0109dp-1, 0x1.3528dap-1, -0x1.01e25ap+0, 0x1.1a94017275dedp+4,
                         0x1.7122bap-1, -0x1.0a05f8p+2}) {
    points.push_back(static_cast<T>(x));
  }
  while (std::ssize(points) < sweep_points()) {
    const std::uint64_t bits = random();
    T any = 0;
    std::memcpy(&any, &bits, sizeof any);
    const double multiple = std::round(std::exp2(std::abs(uniform(22)))) * std::numbers::pi / 2;
    const double near_one = std::copysign(1 + std::exp2(uniform(26) - 27) * uniform(1), uniform(1));
    points.insert(points.end(), {any, static_cast<T>(uniform(sizeof(T) == 4 ? 110 : 760)),
                                 static_cast<T>(uniform(1) * std::exp2(uniform(6))),
                                 static_cast<T>(bits % 2 == 0 ? multiple : near_one)});
  }
  return vec(points);
}

Tensor sweep(DType dtype, std::uint64_t seed) {
  if (dtype == f32) return sweep<float>(seed);
  if (dtype == f64) return sweep<double>(seed);
  std::vector<std::uint16_t> every(1 << 16);
  std::iota(every.begin(), every.end(), 0);
  std::ranges::shuffle(every, std::mt19937_64(seed));
  return tensor(dtype, {every.size()}, every.data(), every.size());
}

struct Points {
  Tensor tensor;
  std::vector<Real> values;
};

std::vector<Real> real_values(const Tensor& tensor) {
  const Doubles values = tensor.to_vector<double>();
  return {values.begin(), values.end()};
}

const Points& points(DType dtype, std::size_t operand) {
  static std::map<std::pair<DType, std::size_t>, Points> made;
  Points& found = made[{dtype, operand}];
  if (found.values.empty()) {
    found.tensor = sweep(dtype, operand);
    found.values = real_values(found.tensor);
  }
  return found;
}

std::vector<std::string> float_functions() {
  std::vector<std::string> names;
  for (const Function& f : functions()) {
    if (f.is_swept()) names.push_back(f.name);
  }
  return names;
}

class Accuracy : public TargetTest,
                 public testing::WithParamInterface<std::tuple<Target, std::string>> {
 protected:
  Target target() const override { return std::get<0>(GetParam()); }
  static const Function& subject() { return function(std::get<1>(GetParam())); }
};

TEST_P(Accuracy, HoldsOverTheWholeRange) {
  const Function& f = subject();
  for (const DType dtype : {f16, bf16, f32, f64}) {
    const Points& x = points(dtype, 0);
    const Points& y = points(dtype, 1);
    const std::vector<Real> found = real_values(evaluate(f.apply({x.tensor, y.tensor})));
    double worst = 0;
    std::size_t where = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      // A GPU's conversion from f16 drops the sign of a NaN.
      if (f.name == "copysign" && dtype == f16 && std::isnan(y.values[i])) continue;
      const double error = ulp_error(found[i], f.on_reals(x.values[i], y.values[i], 0), dtype,
                                     f.scale_at(x.values[i], y.values[i]));
      if (error > worst) std::tie(worst, where) = std::pair(error, i);
    }
    EXPECT_LE(worst, f.ulps) << std::hexfloat << dtype << " gives "
                             << static_cast<double>(found[where]) << " at "
                             << static_cast<double>(x.values[where]) << ", "
                             << static_cast<double>(y.values[where]);
  }
}

// Both the body of a vector loop and its tail see each special value, at each place.
TEST_P(Accuracy, DoesNotDependOnThePlaceInATensor) {
  const Function& f = subject();
  const Doubles specials = {NAN, INFINITY, -INFINITY, 0, -100, 100, 1e-40, 1e30, 0.7};
  for (const DType dtype : {f32, f64}) {
    std::vector<Real> alone;
    for (std::int64_t length = 1; length <= 65; ++length) {
      const Expr x = input("x", dtype, {length});
      const Machine compiled = machine(Graph({x}, {f.apply({x, x})}));
      for (std::size_t turn = 0; turn < specials.size(); ++turn) {
        const auto special = [&](std::int64_t place) { return (place + turn) % specials.size(); };
        const Array given = reference::tabulate(
            f64, {length}, [&](const auto& p) { return specials[special(p[0])]; });
        const std::vector<Real> found =
            real_values(compiled.run({to_tensor(reference::cast(given, dtype))})[0]);
        if (length == 1) alone.push_back(found[0]);
        for (std::int64_t place = 0; place < length; ++place) {
          const Real wanted = alone[special(place)];
          ASSERT_TRUE(found[place] == wanted || (std::isnan(found[place]) && std::isnan(wanted)))
              << dtype << " " << specials[special(place)] << " at " << place << " of " << length;
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Accuracy,
                         testing::Combine(testing::Values(Target::cpu, Target::cpu_baseline,
                                                          Target::cpu_avx2, Target::cuda),
                                          testing::ValuesIn(float_functions())),
                         [](const auto& info) {
                           return std::get<1>(info.param) + "_" + name_of(std::get<0>(info.param));
                         });

// Rows of dtype, input bits, result bits and NumPy's own allowance.
struct Validation {
  std::vector<std::uint64_t> inputs;
  std::vector<std::uint64_t> results;
};

std::map<DType, Validation> read_validation(const std::filesystem::path& path) {
  std::map<DType, Validation> sets;
  std::ifstream in(path);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with("np.float")) continue;
    std::ranges::replace(line, ',', ' ');
    std::istringstream fields(line);
    std::string dtype;
    fields >> dtype >> std::hex;
    Validation& set = sets[dtype == "np.float32" ? f32 : f64];
    fields >> set.inputs.emplace_back() >> set.results.emplace_back();
  }
  return sets;
}

Tensor from_bits(const std::vector<std::uint64_t>& bits, DType dtype) {
  const std::int64_t stride = dtype == f32 ? 2 : 1;
  return copy_to(borrow(static_cast<const void*>(bits.data()), dtype, {bits.size()}, {stride}),
                 Device::cpu());
}

MURICEA_TEST_ON(NumPyValidation, Target::cpu, Target::cpu_baseline, Target::cpu_avx2, Target::cuda);

TEST_P(NumPyValidation, IsWithinOurBounds) {
  const std::filesystem::path folder = reference_data("accuracy");
  if (folder.empty()) GTEST_SKIP() << "MURICEA_REFERENCE_DATA is not set";
  for (const std::string name :
       {"arcsin", "arctan", "exp", "log", "log1p", "log2", "sin", "sinh", "tanh"}) {
    const Function& f = function(name.starts_with("arc") ? "a" + name.substr(3) : name);
    const auto sets = read_validation(folder / ("umath-validation-set-" + name + ".csv"));
    ASSERT_EQ(sets.size(), 2) << name;
    for (const auto& [dtype, set] : sets) {
      EXPECT_TRUE(matches(evaluate(f.apply({from_bits(set.inputs, dtype)})),
                          to_array(from_bits(set.results, dtype)), {f.ulps}))
          << name;
    }
  }
}

}  // namespace
}  // namespace muricea::test
