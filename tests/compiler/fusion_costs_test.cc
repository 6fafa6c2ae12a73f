// The rewrites and fusions that depend on sizes: each leaves the plan that it is meant to, and
// gives the reference's values. The sizes are just large enough for them to apply.
#include <array>
#include <cmath>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/arrays.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

using reference::Sizes;
using reference::Value;
using reference::Values;

class FusionCosts : public OnTargets {
 protected:
  /// An input of random values near 1 in size, and those values.
  std::pair<Expr, Array> operand(const Sizes& shape, DType dtype = f32) {
    const Array array = random_array(dtype, shape, Fill::moderate, random_);
    data_.push_back(to_tensor(array));
    inputs_.push_back(input("x" + std::to_string(inputs_.size()), dtype, data_.back().shape()));
    return {inputs_.back(), array};
  }

  /// Returns the plan's instructions. `scale` is the size of the terms that a result is made of.
  Strings check(const Expr& result, const Array& expected, double scale, Options options = {}) {
    const Machine compiled = machine(Graph(inputs_, {result}), std::move(options));
    EXPECT_TRUE(matches(compiled.run(data_)[0], expected, {.ulps = 8, .scale = scale}));
    return instructions(compiled);
  }

  static Array total(const Array& x, const Sizes& axes) {
    return reference::reduce(x.dtype, x, axes, false,
                             [&](const Values& terms) { return reference::sum(terms, x.dtype); });
  }

 private:
  std::mt19937_64 random_{20};
  std::vector<Expr> inputs_;
  std::vector<Tensor> data_;
};
INSTANTIATE_TEST_SUITE_P(, FusionCosts,
                         testing::Values(Target::cpu, Target::fake_gpu, Target::cuda),
                         testing::PrintToStringParamName());

// Σⱼ (xⱼ - xᵢ) / (|xⱼ - xᵢ|² + 1) for each point i.
Array forces_on(const Array& points) {
  const std::int64_t width = points.shape[1];
  std::vector<double> x;
  x.reserve(points.values.size());
  for (const Value& each : points.values) x.push_back(static_cast<double>(each.real()));
  return reference::tabulate(points.dtype, points.shape, [&](const Sizes& at) {
    const double* own = x.data() + at[0] * width;
    double force = 0;
    for (const double* other = x.data(); other != x.data() + x.size(); other += width) {
      double squared = 1;
      for (int k = 0; k < width; ++k) squared += (other[k] - own[k]) * (other[k] - own[k]);
      force += (other[at[1]] - own[at[1]]) / squared;
    }
    return Value(force);
  });
}

TEST_P(FusionCosts, StoreNothingForEachPairOfPoints) {
  constexpr int kPoints = 1031;
  const auto [x, points] = operand({kPoints, 3});
  const Array forces = forces_on(points);

  const Expr d = expand_dims(x, 0) - expand_dims(x, 1);
  const Expr squared = sum(d * d, -1, true) + 1;
  EXPECT_EQ(check(sum(d / squared, 1), forces, 100).size(), 2);

  const Expr weights = reshape(1 / squared, {kPoints, kPoints});
  for (const Expr& spelling :
       {grad(sum(log(squared)) / -4, x), matmul(weights, x) - x * sum(weights, 1, true)}) {
    check(spelling, forces, 200);
    const Machine planned = machine(Graph({x}, {spelling}));
    for (const auto& value : MachineState::of(planned).lowered.program->values)
      EXPECT_LE(value.type.shape.count(), 4 * kPoints);
  }
}

TEST_P(FusionCosts, ReduceWidePointsWithVectorsAcrossThem) {
  constexpr int kPoints = 170;
  const auto [x, points] = operand({kPoints, 19});
  const Expr d = expand_dims(x, 0) - expand_dims(x, 1);
  const Expr squared = sum(d * d, -1, true) + 1;
  const Expr forces = sum(d / squared, 1);
  EXPECT_EQ(check(forces, forces_on(points), 10)[0], "transpose");
  if (GetParam() != Target::fake_gpu) {
    EXPECT_TRUE(contains(machine(Graph({x}, {squared})).explain(), "columns"));
  }
}

// On a GPU a thread takes 4 × 4 of these results, and the last squares overlap.
TEST_P(FusionCosts, FillALargeTableOfDistances) {
  constexpr std::int64_t kWidth = 17;
  const auto [x, first] = operand({727, 1, kWidth});
  const auto [y, second] = operand({731, kWidth});
  const auto plain = [](const Array& array) { return to_tensor(array).to_vector<double>(); };
  const Array distances =
      reference::tabulate(f32, {727, 731}, [a = plain(first), b = plain(second)](const Sizes& at) {
        const double* from = a.data() + at[0] * kWidth;
        const double* to = b.data() + at[1] * kWidth;
        double distance = 0;
        for (int k = 0; k < kWidth; ++k) distance += std::abs(from[k] - to[k]);
        return Value(distance);
      });
  check(sum(abs(x - y), -1), distances, 0);
}

TEST_P(FusionCosts, MultiplyThinMatricesWithAVeryLongSum) {
  constexpr std::int64_t kTerms = 200003;
  const Expr k = arange(kTerms);
  const Tensor a = evaluate(cast((expand_dims(arange(19), 1) * 5 + k) % 7 - 3, f32));
  const Tensor b = evaluate(cast((expand_dims(k, 1) + arange(9) * 3) % 7 - 2, f32));
  // The terms repeat after every seven.
  const Array expected = reference::tabulate(f32, {19, 9}, [](const Sizes& at) {
    std::int64_t all = 0;
    for (std::int64_t i = 0; i < 7; ++i)
      all += (kTerms + 6 - i) / 7 * ((at[0] * 5 + i) % 7 - 3) * ((i + at[1] * 3) % 7 - 2);
    return Value(static_cast<double>(all));
  });
  EXPECT_TRUE(matches(evaluate(matmul(a, b)), expected));
}

TEST_P(FusionCosts, FindTheFirstPlaceInRowsOfNothingButTheWorstValue) {
  const Tensor worst = evaluate(full({40, 3000}, HUGE_VAL, f32));
  EXPECT_EQ(values(argmin(worst, 1)), Doubles(40, 0));
  EXPECT_EQ(values(argmax(-Expr(worst), 0)), Doubles(3000, 0));
}

TEST_P(FusionCosts, FindTheNearestOfAFewCentres) {
  const auto [x, points] = operand({4100, 1, 2}, i32);
  const auto [c, centres] = operand({19, 2}, i32);
  const Array squares = reference::map(
      i64, {points, centres}, [](const Values& v) { return (v[0] - v[1]) * (v[0] - v[1]); });
  const Array nearest = reference::reduce(
      i64, total(squares, {2}), {1}, false,
      [](const Values& v) { return Value(reference::extreme_position(v, false)); });
  const Strings plan = check(argmin(sum(square(x - c), -1), 1), nearest, 0);
  ASSERT_EQ(plan.size(), 2);
  EXPECT_EQ(plan[0], "transpose");
}

TEST_P(FusionCosts, ComputeACheapBroadcastInEachOfItsUsers) {
  const auto [a, rows] = operand({300, 1});
  const auto [b, columns] = operand({300});
  const Array gaps = reference::map(f32, {rows, columns},
                                    [](const Values& v) { return Value(std::abs(v[0] - v[1])); });
  const Expr gap = abs(a - b);
  const Array expected = reference::map(f32, {total(gaps, {0}), total(gaps, {1})},
                                        [](const Values& v) { return v[0] + v[1]; });
  EXPECT_EQ(check(sum(gap, 0) + sum(gap, 1), expected, 1),
            (Strings{"subtract, abs, sum", "subtract, abs, sum, add"}));
}

TEST_P(FusionCosts, FuseTinyMatmulsLikeElementwiseOps) {
  for (const DType dtype : {bf16, f32, i32, c64}) {
    const auto [a, left] = operand({7283, 3, 4}, dtype);
    const auto [b, right] = operand({7283, 4, 3}, dtype);
    const Array negated = reference::map(dtype, {reference::matmul(left, right)},
                                         [](const Values& v) { return -v[0]; });
    EXPECT_EQ(check(-matmul(a, b), negated, dtype == bf16 ? 0.125 : 4).size(), 1);
  }
}

TEST_P(FusionCosts, TakeTheSumsOfAThinGramMatrixInOnePass) {
  const auto [a, left] = operand({2, 16411, 3});
  const auto [b, right] = operand({2, 16411, 2});
  const Array expected = reference::matmul(reference::transpose(left, {0, 2, 1}), right);
  const Strings plan = check(matmul(transpose(a, {0, 2, 1}), b), expected, 128);
  ASSERT_EQ(plan.size(), 1);
  EXPECT_TRUE(contains(plan[0], "concat"));
}

TEST_P(FusionCosts, TakeAnEmptyMatmulWithALongSum) {
  const auto [a, left] = operand({0, 16411});
  const auto [b, right] = operand({16411, 3});
  check(matmul(a, b), reference::matmul(left, right), 0);
}

TEST_P(FusionCosts, StoreATableThatABroadcastReadsManyTimes) {
  const Expr frames = input("frames", f32, {100, 1 << 16});
  const Expr rate = input("rate", f32, {});
  const Graph graph({frames, rate}, {frames * cos(rate * arange(1 << 16, f32))});
  EXPECT_EQ(instructions(machine(graph)).back(), "multiply");
}

TEST_P(FusionCosts, FuseAShortSumIntoTheReductionThatFollows) {
  const auto [x, values] = operand({8209, 3}, f16);
  const Array sums = reference::cast(total(values, {1}), f16);
  const Array largest = reference::reduce(f16, sums, {0}, false, [](const Values& v) {
    return v[reference::extreme_position(v, true)];
  });
  EXPECT_EQ(check(max(sum(x, 1)), largest, 0).size(), 1);
}

TEST_P(FusionCosts, NormaliseShortRows) {
  const auto [x, values] = operand({1009, 5});
  const Array expected = reference::tabulate(f32, values.shape, [&](const Sizes& at) {
    Value weights = 0;
    for (int k = 0; k < 5; ++k) weights += std::exp(values.at({at[0], k}));
    return std::exp(values.at(at)) / weights;
  });
  EXPECT_EQ(check(softmax(x, 1), expected, 0.25).size(), 1);
}

TEST_P(FusionCosts, RunASumOfProductsAsAMatmulInAnyOrderOfAxes) {
  // The product's axes are the summed one, columns, a batch, rows, and another summed one.
  const auto [a, left] = operand({9, 1, 2, 67, 4});
  const auto [b, right] = operand({9, 61, 2, 1, 4});
  const Array products =
      reference::map(f32, {left, right}, [](const Values& v) { return v[0] * v[1]; });
  const auto has_matmul = [](const Strings& plan) {
    return std::ranges::any_of(plan, [](const auto& label) { return label.starts_with("matmul"); });
  };
  const Array expected = total(products, {0, 4});
  EXPECT_TRUE(has_matmul(check(sum(a * b, {0, 4}), expected, 8)));
  EXPECT_FALSE(has_matmul(check(sum(a * b, {0, 4}), expected, 8, {.precision = Precision::tf32})));
  EXPECT_FALSE(has_matmul(check(sum(a * b, {0, 1}), total(products, {0, 1}), 32)));
}

TEST_P(FusionCosts, MultiplyBatchesOfSmallMatrices) {
  for (const auto& [m, k, n] : {std::array<std::int64_t, 3>{7, 13, 6}, {5, 40, 2}}) {
    const auto [a, left] = operand({1699, m, k});
    const auto [b, right] = operand({1699, k, n});
    check(matmul(a, b), reference::matmul(left, right), 8);
  }
}

TEST_P(FusionCosts, InterleaveTheComponentsOfAStack) {
  for (const auto& [dtype, count] : {std::pair{u8, 3}, {f64, 16}}) {
    const auto [x, values] = operand({1001, 1}, dtype);
    std::vector<Expr> parts;
    parts.reserve(count);
    for (int i = 0; i < count; ++i) parts.push_back(x + i);
    const Array expected = reference::map(dtype, {values, counting(dtype, {count})},
                                          [](const Values& v) { return v[0] + v[1]; });
    EXPECT_EQ(check(concat(parts, 1), expected, 1).size(), 1);
  }
}

TEST_P(FusionCosts, MakeThePartsOfAStackInOneKernelAlsoUnderAMemoryLimit) {
  const auto [x, values] = operand({3001, 8});
  const Array sums = total(values, {1});
  const Array expected = reference::tabulate(f32, {3001, 3}, [&](const Sizes& at) {
    return at[1] == 1 ? values.at({at[0], 2}) : sums.at({at[0]}) * Value(at[1] + 1);
  });
  const Expr stacked = concat({sum(x, 1, true), slice(x, 1, 2, 3), 3 * sum(x, 1, true)}, 1);
  EXPECT_EQ(check(stacked, expected, 8), Strings{"sum, multiply, concat"});
  check(stacked, expected, 8, {.device_memory_limit = 48 << 10});
}

}  // namespace
}  // namespace muricea::test
