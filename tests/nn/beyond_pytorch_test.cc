// sparsemax and BarzilaiBorwein, which PyTorch lacks, against plain loops.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Sparsemax, Target::cpu, Target::cuda);

// Finds by bisection the threshold above which the row sums to 1.
reference::Value threshold_of(const reference::Values& row) {
  reference::Real low = -100;
  reference::Real high = 100;
  for (int step = 0; step < 100; ++step) {
    const reference::Real middle = (low + high) / 2;
    reference::Real total = 0;
    for (const reference::Value& x : row) total += std::max<reference::Real>(x.real() - middle, 0);
    (total > 1 ? low : high) = middle;
  }
  return low;
}

TEST_P(Sparsemax, IsTheProjectionOntoTheSimplex) {
  std::mt19937_64 random(1);
  const Array x = random_array(f32, {3, 40, 5}, Fill::moderate, random);
  const Array expected = reference::map(
      f32, {x, reference::reduce(f64, x, {1}, true, threshold_of)}, [](const reference::Values& v) {
        return std::max<reference::Real>((v[0] - v[1]).real(), 0);
      });
  EXPECT_TRUE(matches(evaluate(nn::sparsemax(to_tensor(x), 1)), expected, {4, 1}));
}

MURICEA_TEST_ON(SparsemaxOnTheHost, Target::cpu);

// On the support S, the Jacobian is the identity less 1 / |S|.
TEST_P(SparsemaxOnTheHost, HasDerivativesOnlyOnItsSupport) {
  const Expr x = vec({1, -INFINITY, 1.5, 0});
  const Expr y = nn::sparsemax(x);
  EXPECT_EQ(values(y), (Doubles{0.25, 0, 0.75, 0}));
  EXPECT_EQ(values(grad(take(y, 0), x)), (Doubles{0.5, 0, -0.5, 0}));
  EXPECT_EQ(values(jvp({y}, {x}, {vec({4, 1, 2, 1})})[0]), (Doubles{1, 0, -1, 0}));
}

TEST_P(SparsemaxOnTheHost, TakesExtremeValuesNarrowFloatsAndNothing) {
  EXPECT_EQ(values(nn::sparsemax(vec({1e30, 1e30, 0}))), (Doubles{0.5, 0.5, 0}));
  EXPECT_EQ(values(nn::sparsemax(vec({INFINITY, 3, INFINITY}))), (Doubles{0.5, 0, 0.5}));
  EXPECT_EQ(values(isnan(nn::sparsemax(vec({NAN, 3})))), (Doubles{1, 1}));
  EXPECT_EQ(nn::sparsemax(ones({2}, f16)).dtype(), f16);
  EXPECT_EQ(evaluate(nn::sparsemax(zeros({2, 0}))).shape(), (Shape{2, 0}));
  EXPECT_ERROR(TypeError, "sparsemax: ", nn::sparsemax(arange(3)));
}

MURICEA_TEST_ON(BarzilaiBorwein, Target::cpu, Target::fake_gpu);

using Point = std::array<double, 3>;
constexpr Point kCurvatures = {1, 7, 30};

// Descends on Σ curvature · x² / 2, with a weight decay of 0.5.
Point after_steps(Point x, int count, bool short_step) {
  Point s = {};
  Point last = {};
  for (int step = 0; step < count; ++step) {
    double ss = 0;
    double sy = 0;
    double yy = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double g = (kCurvatures.at(i) + 0.5) * x.at(i);
      const double y = g - std::exchange(last.at(i), g);
      ss += s.at(i) * s.at(i);
      sy += s.at(i) * y;
      yy += y * y;
    }
    const double size = step == 0 ? 0.01 : short_step ? sy / yy : ss / sy;
    for (std::size_t i = 0; i < x.size(); ++i) x.at(i) += s.at(i) = -size * last.at(i);
  }
  return x;
}

TEST_P(BarzilaiBorwein, TakesOneStepSizeForAllParametersAndStaysAtTheMinimum) {
  for (const bool short_step : {false, true}) {
    const Variable a(vec<double>({3, -2}));
    const Variable b(vec<double>({1}));
    const Expr x = concat({a, b});
    const nn::BarzilaiBorwein optimizer(
        {a, b}, {.learning_rate = 0.01, .weight_decay = 0.5, .short_step = short_step});
    const Expr loss = sum(vec<double>({kCurvatures.begin(), kCurvatures.end()}) * square(x)) / 2;
    const Machine step = machine(Graph({}, {}, optimizer.minimize(loss)));
    for (int i = 0; i < 5; ++i) step.run();
    const Point expected = after_steps({3, -2, 1}, 5, short_step);
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_NEAR(values(x)[i], expected.at(i), 1e-12);
    for (int i = 0; i < 200; ++i) step.run();
    EXPECT_LT(values(norm(x))[0], 1e-30);
  }
}

TEST_P(BarzilaiBorwein, UsesItsLearningRateWhereTheCurvatureIsNegative) {
  const Variable x(vec({1}));
  const nn::BarzilaiBorwein optimizer({x}, {.learning_rate = 0.5});
  const Machine step = machine(Graph({}, {}, optimizer.minimize(-sum(square(x)))));
  for (int i = 0; i < 3; ++i) step.run();
  EXPECT_EQ(values(x), Doubles{8});
}

}  // namespace
}  // namespace muricea::test
