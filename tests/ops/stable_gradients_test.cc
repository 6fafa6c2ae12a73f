// Gradients that are easily NaN, zero or halved under a finite loss. The values are worked out by
// hand.
#include <algorithm>
#include <cmath>
#include <limits>

#include "muricea/graph/traversal.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(StableGradients, Target::cpu, Target::cuda);

constexpr float kNever = -std::numeric_limits<float>::infinity();

Expr element(const Expr& x, int i) { return sum(slice(x, 0, i, i + 1)); }

TEST_P(StableGradients, FollowTheStableFormsOfLogarithms) {
  for (const DType dtype : {f16, f32}) {
    const Expr x = eval(cast(vec({-120, 0, 120}), dtype));
    EXPECT_EQ(values(grad(sum(log(1 + exp(x))), x)), (Doubles{0, 0.5, 1}));
    EXPECT_EQ(values(grad(sum(log1p(exp(x))), x)), (Doubles{0, 0.5, 1}));
    EXPECT_EQ(values(grad(sum(log(sigmoid(x))), x)), (Doubles{1, 0.5, 0}));
    EXPECT_EQ(values(grad(sum(log(1 - sigmoid(x))), x)), (Doubles{0, -0.5, -1}));
    EXPECT_EQ(values(grad(sum(grad(sum(log(exp(x) + 1)), x)), x)), (Doubles{0, 0.25, 0}));
    EXPECT_EQ(values(grad(element(log(softmax(x)), 0), x)), (Doubles{1, 0, -1}));
    EXPECT_EQ(values(grad(element(log(exp(x) / sum(exp(x))), 0), x)), (Doubles{1, 0, -1}));
  }
  const Expr x = vec({0, -120});
  EXPECT_EQ(values(grad(element(log(softmax(x)), 1), x)), (Doubles{-1, 1}));
}

TEST_P(StableGradients, FollowThemThroughViewsLookupsAndCasts) {
  for (const DType dtype : {f16, bf16, f32}) {
    const Expr x = eval(cast(vec({0, -120}), dtype));
    EXPECT_EQ(values(grad(-sum(log(take(softmax(x), {1}))), x)), (Doubles{1, -1}));
    EXPECT_EQ(values(grad(sum(log(cast(expand_dims(sigmoid(x), 0), f32))), x)), (Doubles{0.5, 1}));
  }
}

// Here the function has rounded to 1, and its derivative has not rounded to 0.
TEST_P(StableGradients, DoNotExplodeWhereAFunctionSaturates) {
  for (const auto& [dtype, at] : {std::pair{f16, 9.0}, {bf16, 7.0}, {f32, 17.0}}) {
    const Expr x = eval(full({1}, at, dtype));
    const Expr p = sigmoid(x);
    const auto slope = [&](const Expr& loss) { return values(grad(sum(loss), x))[0]; };
    EXPECT_NEAR(slope(nn::binary_cross_entropy(p, zeros({1}))), 1, 0.01) << dtype;
    EXPECT_NEAR(slope(log(1 - p + 1e-12)), -1, 0.01) << dtype;
    EXPECT_NEAR(slope(log(1 - square(tanh(x / 2)) + 1e-12)), -1, 0.01) << dtype;
    EXPECT_NEAR(slope(log(1 + tanh(-x / 2) + 1e-12)), -1, 0.01) << dtype;
    EXPECT_NEAR(slope(pow(1 - p, 0.5) * log(p)), 0, 1e-3) << dtype;
  }
  const Expr x = eval(cast(vec({0, -12}), f16));
  EXPECT_NEAR(values(grad(element(log(softmax(x) + 1e-7), 1), x))[1], 1, 0.03);
}

TEST_P(StableGradients, TheSquareOfARootIsItsOperand) {
  const Expr x = vec({0});
  EXPECT_EQ(values(grad(sum(exp(-square(sqrt(x)))), x)), Doubles{-1});
  const Expr distance = sqrt(sum(x * x));
  EXPECT_EQ(values(grad(sum(grad(distance * distance, x)), x)), Doubles{2});
}

TEST_P(StableGradients, APartOfAStableFormCanStillBeAskedFor) {
  const Expr x = vec({0});
  const Expr power = exp(x);
  const std::vector<Expr> g = grad(sum(log(1 + power)), {x, power});
  EXPECT_EQ(values(g[0]), Doubles{0.5});
  EXPECT_EQ(values(g[1]), Doubles{0.5});
}

TEST_P(StableGradients, AHiddenValueHasNoEffect) {
  const Expr x = vec({-1, 0, 4});
  EXPECT_EQ(values(grad(sum(where(x > 0, sqrt(x), 0)), x)), (Doubles{0, 0, 0.25}));
  EXPECT_EQ(values(grad(sum(where(x > 0, x * log2(x), 0)), x))[1], 0);
  EXPECT_EQ(values(grad(element(sin(1 / x), 2), x))[1], 0);
  EXPECT_EQ(values(grad(sum(relu(log(abs(x)))), x)), (Doubles{0, 0, 0.25}));
  const Expr slope = grad(sum(where(x > 0, sqrt(x), 0)), x);
  EXPECT_EQ(values(grad(sum(slope), x)), (Doubles{0, 0, -1.0 / 32}));

  const Expr far = vec({-200, 0});
  EXPECT_EQ(values(grad(sum(1 / (1 + exp(-far))), far)), (Doubles{0, 0.25}));
  const Expr rate = vec({1});
  EXPECT_EQ(values(grad(logsumexp(vec({kNever, 3}) * rate), rate)), Doubles{3});
  const Expr rows = tensor<float>({2, 2}, {kNever, kNever, 0, 0});
  EXPECT_EQ(values(grad(logsumexp(logsumexp(rows, 1)), rows)), (Doubles{0, 0, 0.5, 0.5}));
  const Expr losses = nn::cross_entropy(rows, vec<int>({0, 0}), nn::Reduction::none);
  EXPECT_EQ(values(grad(element(losses, 1), rows)), (Doubles{0, 0, -0.5, 0.5}));
}

TEST_P(StableGradients, AValueThatIsHiddenFurtherOnHasNoEffect) {
  const Expr x = vec({1, 2, 0});
  EXPECT_EQ(values(grad(sum(shift(log(x), {-1})), x)), (Doubles{1, 0.5, 0}));
  EXPECT_EQ(values(grad(element(matmul(reshape(log(x), {3, 1}), ones({1, 2})), 0), x)),
            (Doubles{2, 0, 0}));
  // The last term of the series is infinite, and is never added.
  const Expr one = vec({1});
  const std::vector<Expr> series =
      repeat(3, {zeros({1}), one}, [&](const std::vector<Expr>& s, const Expr& i) {
        return std::vector{s[0] + s[1], s[1] * one / (2 - i)};
      });
  EXPECT_EQ(values(grad(sum(series[0]), one)), Doubles{3.5});
}

TEST_P(StableGradients, FollowTheStableFormsInALoop) {
  const Expr x = vec({100});
  EXPECT_EQ(values(grad(sum(repeat(2, x, [](const Expr& s) { return log(1 + exp(s)); })), x)),
            Doubles{1});
}

TEST_P(StableGradients, AValueThatIsNotHiddenStillShows) {
  const Expr x = vec({-1, 0});
  const Doubles slopes = values(grad(sum(sqrt(x)), x));
  EXPECT_TRUE(std::isnan(slopes[0]));
  EXPECT_EQ(slopes[1], -kNever);
}

TEST_P(StableGradients, AZeroGradientStillHasDerivatives) {
  const Expr x = vec({4});
  const Expr weight = vec({0});
  EXPECT_EQ(values(grad(sum(grad(sum(weight * sqrt(x)), x)), weight)), Doubles{0.25});
}

TEST_P(StableGradients, ADistanceOfZeroHasAGradientOfZero) {
  const Expr x = vec({2, 2});
  EXPECT_EQ(values(grad(sqrt(sum(square(x - 2))), x)), (Doubles{0, 0}));
  EXPECT_EQ(values(grad(sqrt(sum((x - 2) * (x - 2))), x)), (Doubles{0, 0}));
  EXPECT_EQ(values(grad(sqrt(matmul(x - 2, x - 2)), x)), (Doubles{0, 0}));
  EXPECT_EQ(values(grad(sqrt(matmul(x - 2, matmul(3 * eye(2), x - 2))), x)), (Doubles{0, 0}));
  EXPECT_EQ(values(grad(sqrt(var(x)), x)), (Doubles{0, 0}));
}

TEST_P(StableGradients, AnEqualValueIsTheSameValue) {
  const Variable w(vec({3, 4}));
  EXPECT_EQ(values(grad(sum(square(slice(w, 0, 0, 1))), slice(w, 0, 0, 1))), Doubles{6});
  EXPECT_EQ(values(grad(sum(named(w * 2, "twice") * 3), w * 2)), (Doubles{3, 3}));
  const Expr twice = w * 2;
  EXPECT_EQ(values(grad(sum(twice * (w * 2)), twice)), (Doubles{12, 16}));
  EXPECT_EQ(values(grad(sum(twice), named(twice, "late"))), (Doubles{1, 1}));
  const Tensor t = vec({1, 2});
  const Expr e = t;
  EXPECT_ERROR(Error, "also used through another Expr", grad(sum(e * t), e));
  EXPECT_EQ(values(grad(sum(e * t), {t})[0]), (Doubles{2, 4}));
}

TEST_P(StableGradients, EqualValuesThatAreMeantApartStayApart) {
  const Expr a = ones({1});
  const Expr b = ones({1});
  EXPECT_EQ(values(grad(sum(a + 2 * b), a)), Doubles{1});
  const Expr grid = linspace(1, 2, 2);
  const Expr across = cast(grid, f64);
  EXPECT_EQ(values(grad(sum(across * square(cast(grid, f64))), across)), (Doubles{1, 4}));
  const Tensor t = vec({1});
  const std::vector<Expr> both = {t, t};
  EXPECT_EQ(values(concat(grad(sum(both[0] + 2 * both[1]), both), 0)), (Doubles{1, 2}));
  const Expr leaf = stop_gradient(both[0]);
  EXPECT_EQ(values(grad(sum(leaf + 2 * stop_gradient(both[0])), leaf)), Doubles{1});
}

TEST_P(StableGradients, AValueThatTheLossLacksIsAnError) {
  const Variable w(vec({3, 4}));
  const Expr loss = sum(slice(w, 0, 0, 1));
  for (const Expr& x : {slice(w, 0, 1, 2), w * 2, Expr(vec({3, 4})), cast(1.0, f32)}) {
    EXPECT_ERROR(Error, "not an input or a Variable", grad(loss, x));
  }
  EXPECT_EQ(values(grad(loss, Variable(vec({1})))), Doubles{0});
  const Expr head = slice(w, 0, 0, 1);
  const Expr looped = repeat(3, head, [&](const Expr& s) { return s + slice(w, 0, 0, 1); });
  EXPECT_ERROR(Error, "makes an equal value of its own", grad(sum(looped), head));
  EXPECT_EQ(values(grad(sum(repeat(3, head, [&](const Expr& s) { return s + head; })), head)),
            Doubles{4});
}

TEST_P(StableGradients, SixteenBitRulesAndSumsWorkInF32) {
  const Expr x = eval(cast(vec({0.012, 0.016}), f16));
  const Doubles slopes = values(grad(sum(x * rsqrt(sum(x * x))), x));
  EXPECT_NEAR(slopes[0], 8, 0.1);
  EXPECT_NEAR(slopes[1], -6, 0.1);

  const Expr shared = eval(cast(vec({1}), bf16));
  Expr loss = sum(cast(shared, f32));
  for (int user = 1; user < 1000; ++user) loss += sum(cast(shared, f32));
  EXPECT_EQ(values(grad(loss, shared)), Doubles{1000});
}

TEST_P(StableGradients, ProdHasEveryDerivativeAtZerosAndAtTheEndsOfTheRange) {
  const Expr x = vec({0, 0, 0});
  const Expr first = element(grad(prod(x), x), 0);
  EXPECT_EQ(values(grad(element(grad(first, x), 1), x)), (Doubles{0, 0, 1}));
  for (const auto& [dtype, size] : {std::pair{f32, 0x1p100}, {f64, 0x1p800}}) {
    for (const double factor : {size, 1 / size}) {
      const Expr pair = eval(cast(vec<double>({factor, -2 * factor}), dtype));
      const Doubles slopes = values(grad(prod(pair), pair));
      EXPECT_NEAR(slopes[0] / factor, -2, 1e-6);
      EXPECT_NEAR(slopes[1] / factor, 1, 1e-6);
    }
  }
  const Expr endless = vec({kNever, 2, 3});
  EXPECT_EQ(values(grad(prod(endless), endless)), (Doubles{6, kNever, kNever}));
}

TEST_P(StableGradients, PaddingNeverWinsAMaxPool) {
  const Expr x = tensor<float>({1, 1, 3}, {kNever, kNever, 1});
  EXPECT_EQ(values(grad(sum(nn::max_pool1d(x, 3, {.stride = 2, .padding = 1})), x)),
            (Doubles{1, 0, 1}));
  const Expr image = eval(full({1, 1, 2, 2}, kNever));
  EXPECT_EQ(values(grad(sum(nn::max_pool2d(image, 2, {.padding = 1})), image)),
            (Doubles{1, 1, 1, 1}));
}

// Part i has the weight i + 1. A gradient that spread each part over the whole would do n² work.
TEST_P(StableGradients, ManyPartsOfOneTensorTakeLinearWork) {
  using Part = std::function<Expr(const Expr&, int)>;
  using Places = std::function<std::vector<int>(int)>;
  constexpr int kParts = 40;
  const std::vector<std::pair<Part, Places>> kinds = {
      {[](const Expr& x, std::int64_t i) { return slice(x, 0, 3 * i, 3 * i + 2); },
       [](int i) { return std::vector{3 * i, 3 * i + 1}; }},
      {[](const Expr& x, int i) { return slice(x, 0, i + 2, i, -1); },
       [](int i) { return std::vector{i + 1, i + 2}; }},
      {[](const Expr& x, int i) { return take(x, vec<int>({i, -1})); },
       [](int i) { return std::vector{i, 65535}; }},
      {[](const Expr& x, int i) { return slice(slice(reshape(x, {2, -1}), 0, 0, 1), 1, i, i + 1); },
       [](int i) { return std::vector{i}; }}};
  for (const auto& [part, places] : kinds) {
    const Expr x = input("x", f32, {65536});
    Expr loss = 0.0;
    Doubles expected(65536);
    for (int i = 0; i < kParts; ++i) {
      loss += (i + 1) * sum(part(x, i));
      for (const int place : places(i)) expected[place] += i + 1;
    }
    const Graph graph({x}, {grad(loss, x)});
    EXPECT_EQ(machine(graph).run({tensor(f32, {65536})})[0].to_vector<double>(), expected);
    const std::vector<Expr> nodes = topological_order(graph.outputs());
    EXPECT_LT(std::ranges::count_if(nodes,
                                    [](const Expr& each) { return each.shape().count() >= 32768; }),
              kParts);
  }
}

// Each of these terms is too small for f16, and their sum is not.
TEST_P(StableGradients, OfF16AreNotRoundedOnTheWay) {
  constexpr double kTerm = 0x1p-27;
  const Expr x = eval(ones({4096, 2}, f16));
  const Expr w = eval(ones({2, 2}, f16));
  const Expr b = eval(ones({2}, f16));
  const auto expect_sums = [&](const Expr& y, const Expr& parameter, double terms) {
    const Expr g = grad(sum(cast(y, f32)) * kTerm, parameter);
    EXPECT_EQ(g.dtype(), f16);
    EXPECT_EQ(values(g), Doubles(g.shape().count(), terms * kTerm)) << y;
  };
  expect_sums(nn::linear(x, w, b), w, 4096);
  expect_sums(nn::linear(x, w, b), b, 4096);
  expect_sums(nn::linear(matmul(x, w), w + 0), w, 3 * 4096 + 4096);
  const Expr shifted = x + b;
  expect_sums(shifted + shifted, b, 2 * 4096);
  expect_sums(pad(real(shifted), {{1, 1}}), b, 4096);
  expect_sums(nn::conv1d(reshape(x, {2, 2, -1}), reshape(w, {2, 2, 1}), b), b, 4096);
  expect_sums(nn::max_pool1d(reshape(shifted, {1, -1, 2}), 1), b, 4096);
  expect_sums(repeat(8, x, [&](const Expr& u) { return u + b; }), b, 8 * 4096);
}

TEST_P(StableGradients, OfF16ReachTheOptimiserUnrounded) {
  const Variable p(ones({}, f16));
  const Machine step = machine(
      Graph({}, {}, nn::SGD({p}, {.learning_rate = 0x1p24}).minimize(cast(p, f32) * 0x1p-26)));
  step.run();
  EXPECT_EQ(p.value().item<double>(), 0.75);
}

// The terms of the gradient are far outside f16's range, on either side.
TEST_P(StableGradients, OfF16MatmulsAreScaledToItsRange) {
  const Expr w = eval(ones({2, 2}, f16));
  for (const double size : {0x1p-14, 0x1p14}) {
    const Expr y = nn::linear(eval(full({4, 2}, size, f16)), w, zeros({2}, f16));
    const Expr g = grad(sum(cast(y, f32) * vec({1, 0x1p-12})) * (0x1p10 / size), w);
    EXPECT_EQ(values(g), (Doubles{4096, 4096, 1, 1}));
    EXPECT_EQ(values(grad(sum(cast(y, f32)) * 0, w)), Doubles(4, 0));
  }
}

// Row 1 of the data is not finite. A mask leaves it out of the loss, so the gradients are those of
// the other rows alone.
TEST_P(StableGradients, IgnoreRowsThatTheLossLeavesOutBehindMatmuls) {
  const Expr keep = reshape(vec<std::uint8_t>({1, 0, 1}), {3, 1}) > 0;
  using Function = std::function<Expr(const Expr&)>;
  const std::vector<Function> masks = {
      [&](const Expr& y) { return where(keep, y, 0); },
      [](const Expr& y) { return slice(y, 0, 0, 3, 2); },
      [](const Expr& y) { return windows(transpose(y), 1, {.stride = 2}); },
      [](const Expr& y) { return take(y, vec<int>({0, 2}), 0); },
      [](const Expr& y) { return slice(transpose(y), 1, 0, 3, 2); },
      [&](const Expr& y) {
        return repeat(1, y, [&](const Expr& u) { return where(keep, u, 0); });
      }};
  for (const DType dtype : {bf16, f32}) {
    for (const float bad : {std::nanf(""), kNever}) {
      const Expr x = eval(cast(reshape(vec({1, 2, bad, 5, 3, 4}), {3, 2}), dtype));
      for (const int outputs : {1, 3}) {
        const Variable first(ones({2, 2}, dtype));
        const Variable second(ones({outputs, 2}, dtype));
        const Expr hidden = relu(nn::linear(x, first, zeros({2}, dtype)));
        const Expr looped = repeat(1, x, [&](const Expr& u) { return nn::linear(u, first); });
        for (const Expr& y : {nn::linear(hidden, second), nn::linear(looped, second)}) {
          for (const Function& mask : masks) {
            const std::vector<Expr> g = grad(sum(mask(y)), {first, second});
            EXPECT_EQ(values(g[0] / outputs), (Doubles{4, 6, 4, 6}));
            EXPECT_EQ(values(g[1]), Doubles(second.shape().count(), 10));
          }
        }
      }
    }
  }
}

// Row 1 of the data is infinite, and the loss is finite because a function saturates there. The
// gradients are then those of row 0 alone.
TEST_P(StableGradients, IgnoreInfiniteRowsThatSaturateAFunctionBehindMatmuls) {
  using Function = std::function<Expr(const Expr&)>;
  const std::vector<Function> losses = {
      [](const Expr& y) { return sum(tanh(y)); }, [](const Expr& y) { return sum(exp(-y)); },
      [](const Expr& y) { return sum(relu(1 - y)); },
      [](const Expr& y) {
        return nn::binary_cross_entropy_with_logits(y, ones(y.shape(), y.dtype())) * y.shape()[0];
      }};
  for (const DType dtype : {f16, f32}) {
    const Expr x = eval(cast(reshape(vec({0.125, 0.25, -kNever, 5}), {2, 2}), dtype));
    const Variable first(ones({2, 2}, dtype));
    const Variable second(ones({3, 2}, dtype));
    for (const Function& loss : losses) {
      const auto gradients = [&](const Expr& data) {
        return grad(loss(nn::linear(relu(nn::linear(data, first)), second)), {first, second});
      };
      const std::vector<Expr> all = gradients(x);
      const std::vector<Expr> expected = gradients(slice(x, 0, 0, 1));
      EXPECT_EQ(values(all[0]), values(expected[0]));
      EXPECT_EQ(values(all[1]), values(expected[1]));
    }
  }
}

TEST_P(StableGradients, IgnoreARowThatADivisionMadeInfiniteUnlessTheLossIsInfiniteToo) {
  const Variable w(ones({2, 2}));
  const Expr x = cast(reshape(vec<int>({0, 0, 1, 1}), {2, 2}), f32) /
                 cast(reshape(vec<int>({1, 1, 0, 1}), {2, 2}), f32);
  EXPECT_EQ(values(grad(sum(tanh(matmul(x, w))), w)), Doubles(4, 0));
  EXPECT_EQ(values(grad(sum(relu(matmul(x, w))), w)), (Doubles{-kNever, -kNever, 1, 1}));
}

TEST_P(StableGradients, IgnoreSuchRowsInVjpAndInSecondDerivatives) {
  const Expr x = reshape(vec({1, 2, std::nanf(""), 5}), {2, 2});
  const Expr w = eval(ones({2, 2}));
  const Expr y = matmul(x, w);
  EXPECT_EQ(values(vjp({y}, {w}, {reshape(vec({1, 1, 0, 0}), {2, 2})})[0]), (Doubles{1, 1, 2, 2}));
  const Expr slope = grad(sum(where(reshape(vec({1, 0}), {2, 1}) > 0, square(y), 0)), w);
  EXPECT_EQ(values(grad(sum(slope), w)), (Doubles{6, 6, 12, 12}));
}

TEST_P(StableGradients, IgnoreKeysThatAttentionLeavesOutAndRowsOfAVariable) {
  const Variable x(reshape(vec({1, 2, std::nanf(""), 5}), {2, 2}));
  const Variable w(ones({2, 2}));
  const Expr keys = matmul(x, w);
  const auto attend = [&](const Expr& q) {
    return nn::attention(q, keys, eye(2), {.mask = arange(2) < 1});
  };
  const Expr q = ones({1, 2}, f32);
  EXPECT_EQ(values(grad(sum(repeat(2, q, attend)), w)), Doubles(4, 0));
  EXPECT_EQ(values(grad(sum(nn::attention(q, keys, eye(2), {.causal = true})), w)), Doubles(4, 0));
  EXPECT_EQ(values(grad(sum(slice(keys, 0, 0, 1)), {w, x})[0]), (Doubles{1, 1, 2, 2}));
}

TEST_P(StableGradients, IgnoreARowThatOnlyALoopsUnusedLastStateReads) {
  const Expr x = reshape(vec({1, 2, std::nanf(""), 5}), {2, 2});
  const Expr w = eval(ones({2, 2}));
  const auto delay = [&](const std::vector<Expr>& state, const Expr& step) {
    return std::vector{matmul(take(x, step, 0), w), state[0]};
  };
  const Expr delayed = repeat(2, {zeros({2}, f32), zeros({2}, f32)}, delay)[1];
  EXPECT_EQ(values(grad(sum(delayed), w)), (Doubles{1, 1, 2, 2}));
}

TEST_P(StableGradients, StillShowANanThatTheLossUses) {
  const Expr x = reshape(vec({1, 2, std::nanf(""), 5}), {2, 2});
  const Expr w = eval(ones({2, 2}));
  const Expr loss = sum(where(reshape(vec({0, 1}), {2, 1}) > 0, matmul(x, w), 0));
  EXPECT_EQ(values(isnan(grad(loss, w))), (Doubles{1, 1, 0, 0}));
}

TEST_P(StableGradients, OfALogisticRegressionAreFiniteAtAnInfiniteFeature) {
  const Expr w = vec({0, -1});
  const Expr logits = matmul(reshape(vec({1, kNever, 2, 0}), {2, 2}), w);
  EXPECT_EQ(values(grad(sum(softplus(-logits)), w)), (Doubles{-1, 0}));
}

TEST(MatmulGradients, AreNotGuardedWhereNoRowCanBeHidden) {
  const nn::Module model(Random(1));
  // Raw data could be infinite and saturate the loss, which takes a guard too.
  const Expr x = nn::LayerNorm(model / "norm", 4)(input("x", f32, {2, 3, 4}));
  const Expr labels = input("labels", i64, {6});
  const Expr mixed = nn::MultiheadAttention(model / "a", 4, 2)(x, x, x, {.causal = true});
  const Expr logits = reshape(nn::Linear(model / "b", 4, 5)(nn::leaky_relu(mixed)), {6, 5});
  const Expr picked = take_along_axis(log_softmax(logits), expand_dims(labels, 1), 1);
  const auto is_guard = [](const Expr& each) {
    const Node& node = Node::of(each);
    return node.is(Opcode::logical_or) && node.operand(1).is(Opcode::isfinite);
  };
  const auto guards = [&](const Expr& loss) {
    return std::ranges::count_if(topological_order(grad(loss, model.parameters())), is_guard);
  };
  EXPECT_EQ(guards(nn::cross_entropy(logits, labels)), 0);
  EXPECT_EQ(guards(sum(picked)), 0);
  EXPECT_GT(guards(sum(slice(picked, 0, 0, 5))), 0);
}

}  // namespace
}  // namespace muricea::test
