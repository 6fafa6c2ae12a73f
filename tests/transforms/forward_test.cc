// What a comparison with vjp cannot show of jvp, jacobian and hessian.
#include <cmath>
#include <complex>

#include "muricea/tests/support/every_node.h"
#include "muricea/tests/support/transforms.h"

namespace muricea::test {
namespace {

Expr tangent_for_ones(const Expr& y, const Expr& x) {
  return jvp({y}, {x}, {ones(x.shape(), x.dtype())})[0];
}

MURICEA_TEST_ON(Tangents, Target::cpu);

// Each function acts on elements by themselves, so all three give its slopes.
TEST_P(Tangents, AreAsStableAsGradients) {
  using Formula = std::function<Expr(const Expr&)>;
  const std::vector<Formula> all = {
      [](const Expr& x) { return log(1 + exp(x)); },
      [](const Expr& x) { return log(sigmoid(x)); },
      [](const Expr& x) { return 1 / (1 + exp(-x)); },
      [](const Expr& x) { return where(x > 0, sqrt(x), 0); },
      [](const Expr& x) { return sqrt(x * x); },
      [](const Expr& x) { return abs(x) * sqrt(abs(x)); },
      [](const Expr& x) { return square(sqrt(abs(x))); },
      [](const Expr& x) { return exp(-1 / square(x)); },
      [](const Expr& x) { return tanh(exp(x)); },
      [](const Expr& x) { return logaddexp(log(abs(x)), 0); },
      [](const Expr& x) { return norm(stack({x, 2 * x}), 0); },
      [](const Expr& x) { return sqrt(sum(square(stack({x, x})), 0)); },
      [](const Expr& x) { return take(log_softmax(stack({x, 0 * x, log(0 * x)}), 0), 0, 0); },
      [](const Expr& x) { return take(log(softmax(stack({x, -x}), 0)), 1, 0); },
      [](const Expr& x) {
        return repeat(2, x, [](const Expr& y) { return abs(y) * sqrt(abs(y)); });
      }};
  const Expr x = vec({-1000, -100, -30, -1, 0, 0.5, 20, 100, 1000});
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Expr y = all[i](x);
    const Array slopes = to_array(evaluate(grad(sum(y), x)));
    EXPECT_TRUE(matches(evaluate(tangent_for_ones(y, x)), slopes, {8, 1e-30})) << i;
    EXPECT_TRUE(matches(evaluate(sum(jacobian(y, x), 0)), slopes, {8, 1e-30})) << i;
  }
}

TEST_P(Tangents, OfSixteenBitsAreRoundedOnce) {
  // In f16 the tangent between the two products would be 0.
  const Expr x = cast(vec({1, 2}), f16);
  const Expr tiny = full({2}, 0x1p-14, f16);
  const Expr tangent = jvp({x * tiny * full({2}, 0x1p14, f16)}, {x}, {tiny})[0];
  EXPECT_EQ(tangent.dtype(), f16);
  EXPECT_EQ(values(tangent), (Doubles{0x1p-14, 0x1p-14}));
}

TEST_P(Tangents, AddUpOverArgumentsThatDependOnEachOther) {
  const Variable x(vec<double>({2}));
  const Expr h = square(x);
  EXPECT_EQ(values(jvp({3 * named(h, "h")}, {x, h}, {vec<double>({1}), vec<double>({10})})[0]),
            Doubles{42});
  EXPECT_EQ(values(jvp({stop_gradient(h)}, std::vector{x}, {vec<double>({1})})[0]), Doubles{0});
}

TEST_P(Tangents, KeepDoublePrecisionWhereNoDtypeIsNamed) {
  const Expr x = linspace(0, 1, 4);
  const Expr y = mean(square(x));
  EXPECT_NEAR(values(cast(jvp({y}, {x}, {x})[0], f64))[0], 7.0 / 9, 1e-15);
  EXPECT_NEAR(values(cast(jacobian(y, x), f64))[1], 1.0 / 6, 1e-15);
}

TEST_P(Tangents, ThatAreDrawnAfterALoopAreTheSameInEachStep) {
  const Expr rate = vec<double>({1, 2, 3});
  const Expr y = repeat(8, 0 * rate, [&](const Expr& total) { return total + rate; });
  const Expr direction = normal(Random(1), {3}, f64);
  EXPECT_LT(values(max(abs(jvp({y}, {rate}, {direction})[0] - 8 * direction)))[0], 1e-13);
}

TEST_P(Tangents, NeedNoBoundOnALoop) {
  const Expr a = vec<double>({2, 9});
  const Expr root = while_loop(
      {a}, [&](const Exprs& s) { return max(abs(square(s[0]) - a)) > 1e-14; },
      [&](const Exprs& s) { return Exprs{(s[0] + a / s[0]) / 2}; })[0];
  // Reverse mode would be the cheaper one for this Jacobian.
  for (const Expr& slopes : {tangent_for_ones(root, a), jacobian(sum(root), a)})
    EXPECT_LT(values(max(abs(slopes - 0.5 / sqrt(a))))[0], 1e-12);
}

MURICEA_TEST_ON(Jacobians, Target::cpu, Target::fake_gpu, Target::cuda);

TEST_P(Jacobians, HaveTheAxesOfTheResultAndThenOfTheArgument) {
  const Expr x = tensor<double>({2, 2}, {1, 2, 3, 4});
  const Expr tall = jacobian(concat({square(x), x}), x);
  EXPECT_EQ(tall.shape(), (Shape{4, 2, 2, 2}));
  EXPECT_EQ(values(take(tall, 1, 0)), (Doubles{0, 0, 6, 0, 0, 0, 0, 8}));
  const Expr wide = jacobian(prod(x, 1), x);
  EXPECT_EQ(wide.shape(), (Shape{2, 2, 2}));
  EXPECT_EQ(values(wide), (Doubles{2, 1, 0, 0, 0, 0, 4, 3}));
}

MURICEA_TEST_ON(JacobiansOnTheHost, Target::cpu);

TEST_P(JacobiansOnTheHost, KeepAnInfiniteSlopeInItsOwnPlace) {
  const Expr x = vec({0, 1, 4, 16});
  EXPECT_EQ(values(take(jacobian(sqrt(x), x), 0, 0)), (Doubles{INFINITY, 0, 0, 0}));
  EXPECT_EQ(values(take(jacobian(log(x), x), 0, 0)), (Doubles{INFINITY, 0, 0, 0}));
  EXPECT_EQ(values(take(jacobian(sum(sqrt(x) * ones({4, 4}), 1), x), 0, 0)),
            (Doubles{INFINITY, 0.5, 0.25, 0.125}));
}

// Small whole numbers, with infinities in several rows and columns.
Doubles weights_with_infinities(std::int64_t rows, std::int64_t columns) {
  Doubles w(rows * columns);
  for (std::size_t i = 0; i < w.size(); ++i) w[i] = static_cast<double>(i * 7 % 5) + 1;
  w[1] = w[columns] = w[columns + 2] = INFINITY;
  w.back() = -INFINITY;
  return w;
}

// The sizes take both modes, with and without a branch.
TEST_P(JacobiansOnTheHost, OfALinearMapAreItsWeightsEvenIfSomeAreInfinite) {
  for (const auto& [rows, columns] : {std::pair{4, 3}, {3, 4}, {90, 70}, {70, 90}}) {
    const Doubles weights = weights_with_infinities(rows, columns);
    const Variable w(tensor<double>({rows, columns}, weights));
    const Variable x(ones({columns}, f64));
    const auto add_once_more = [&](const Expr& y) { return y + matmul(w, x) / 2; };
    for (const Expr& y : {matmul(w, x), matmul(x, transpose(w)), sum(w * x, 1),
                          take(matmul(stack({x, 2 * x}), transpose(w)), 0, 0),
                          repeat(2, zeros({rows}, f64), add_once_more)}) {
      EXPECT_EQ(values(jacobian(y, x)), weights) << rows;
      EXPECT_EQ(values(jvp({y}, {Expr(x)}, {zeros({columns}, f64)})[0]), Doubles(rows)) << rows;
      EXPECT_EQ(values(jvp({y}, {Expr(x)}, {take(eye(columns, f64), 2, 0)})[0]),
                values(take(w, 2, 1)));
    }
    const auto scaled = [&](const Exprs& by) {
      return Exprs{jacobian(matmul(w, x * by[0]), x) / by[0]};
    };
    EXPECT_EQ(values(take(vmap(scaled, {vec<double>({1, 2})})[0], 1, 0)), weights);
  }
}

TEST_P(JacobiansOnTheHost, HaveInEachRowTheGradientOfThatRowAlone) {
  const Expr w = vec<double>({2, INFINITY, 3});
  const Expr selects = tensor<double>({3, 3}, {0, 1, 2, 0, 0, 3, 0, 4, 0});
  const Expr x = vec<double>({0, 1, 1000});
  for (const Expr& y : {x * w, exp(x), square(x + w), sin(x * w), matmul(selects, sqrt(x)),
                        norm(stack({x, w}), 0), grad(sum(square(x) * w), x)}) {
    for (int row = 0; row < 3; ++row) {
      EXPECT_TRUE(matches(evaluate(take(jacobian(y, x), row, 0)),
                          to_array(evaluate(grad(take(y, row, 0), x))), {4, 0}))
          << row;
    }
  }
}

TEST_P(JacobiansOnTheHost, OfGradientsLeaveOutAnInfiniteWeight) {
  for (const int size : {3, 70}) {
    const Doubles weights = weights_with_infinities(size, size);
    const Expr w = tensor<double>({size, size}, weights);
    const Variable x(ones({size}, f64));
    Doubles both(weights.size());
    for (int i = 0; i < size * size; ++i)
      both[i] = weights[i] + weights[i % size * size + i / size];
    EXPECT_EQ(values(hessian(matmul(x, matmul(w, x)), x)), both) << size;
  }
}

// The slices overlap, are out of order, and leave some elements out.
TEST_P(JacobiansOnTheHost, OfSumsOverSlicesAgreeWithReverseMode) {
  const Variable p(linspace(1, 2, 9, f64));
  const Expr t = reshape(linspace(0, 1, 12, f64), {12, 1});
  const Expr y =
      sum(flip(slice(p, 0, 4, 7), 0) * exp(t * slice(p, 0, 0, 3)) + t / slice(p, 0, 2, 5), 1) +
      sum(t * reshape(p, {3, 1, 3}), {0, 2});
  Exprs rows(12);
  for (int i = 0; i < 12; ++i) rows[i] = grad(take(y, i, 0), p);
  EXPECT_LT(values(max(abs(jacobian(y, p) - stack(rows))))[0], 1e-13);
}

TEST_P(JacobiansOnTheHost, TakeEmptyUnusedAndComplexValues) {
  const Variable x(vec<double>({0, 0}));
  const Variable nothing(tensor(f64, {0}));
  EXPECT_EQ(evaluate(jacobian(sin(x), nothing)).shape(), (Shape{2, 0}));
  EXPECT_EQ(evaluate(jacobian(sin(nothing), x)).shape(), (Shape{0, 2}));
  EXPECT_EQ(values(jacobian(ones({1}, f64), x)), (Doubles{0, 0}));
  EXPECT_EQ(values(imag(jacobian(sum(exp(x * std::complex(0.0, 2.0))), x))), (Doubles{2, 2}));
  EXPECT_EQ(jacobian(cast(x, f32), x).dtype(), f64);
}

TEST_P(JacobiansOnTheHost, PassThroughDeeplyNestedBranches) {
  const Expr x = reshape(vec({1.5}), {});
  const std::function<Exprs(int)> piece = [&](int i) {
    const auto own = [&] { return Exprs{x * x * i}; };
    return i == 30 ? own() : cond(x > 30 - i, own, [&] { return piece(i + 1); });
  };
  EXPECT_EQ(values(hessian(piece(0)[0], x)), std::vector<double>{58});
}

TEST_P(JacobiansOnTheHost, OfGradientsAreHessians) {
  const Expr p = vec<double>({2, 3});
  const Expr x = take(p, 0);
  const Expr y = take(p, 1);
  const Expr loss = cube(x) * square(y);
  EXPECT_EQ(values(hessian(loss, p)), (Doubles{108, 72, 72, 16}));
  EXPECT_EQ(values(jacobian(hessian(loss, p), p)), (Doubles{54, 72, 72, 24, 72, 24, 24, 0}));
  EXPECT_EQ(values(grad(trace(hessian(loss, p)), p)), (Doubles{78, 72}));
  EXPECT_EQ(values(hessian(sum(2 * p), p)), Doubles(4, 0));
}

TEST(JacobianPlans, TakeTheCheaperModeAndMultiplyMatrices) {
  const Expr data = input("data", f32, {4000, 32});
  const Expr w = input("w", f32, {32});
  const auto plan = [&](const Expr& y) {
    return Machine(Graph({data, w}, {y}), {.placement = Placement::cpu}).explain();
  };
  const Expr y = tanh(matmul(data, w));
  EXPECT_FALSE(contains(plan(jacobian(y, w)), "4000,4000"));
  EXPECT_FALSE(contains(plan(jacobian(sum(y), data)), "128000,"));
  EXPECT_TRUE(contains(plan(hessian(sum(y), w)), "matmul"));
  const Graph of_a_sum({data, w}, {jacobian(sum(exp(data * w), 1), w)});
  EXPECT_EQ(instructions(Machine(of_a_sum, {.placement = Placement::cpu})).size(), 1);
  EXPECT_FALSE(contains(plan(of_a_sum.outputs()[0]), "sum"));
}

TEST(TangentErrors, NameTheCause) {
  const Expr x = input("x", f32, {3});
  const Expr y = sin(x);
  EXPECT_ERROR(ShapeError, "jvp: the arguments number 1, and their tangents 0", jvp({y}, {x}, {}));
  EXPECT_ERROR(ShapeError, "argument 0 and its tangent differ in shape", jvp({y}, {x}, {sum(x)}));
  EXPECT_ERROR(TypeError, "differ in dtype", jvp({y}, {x}, {cast(x, f64)}));
  EXPECT_ERROR(TypeError, "jvp: ", jvp({x > 0}, {x}, {x}));
  EXPECT_ERROR(Error, "it is not an input or a Variable", jvp({y}, {cos(x)}, {x}));
  EXPECT_ERROR(Error, "jacobian: ", jacobian(y, cos(x)));
  EXPECT_ERROR(TypeError, "x is complex", jacobian(y, cast(x, c64)));
  EXPECT_ERROR(ShapeError, "hessian: ", hessian(y, x));

  const Expr opaque = custom(reversal_op(), {x});
  EXPECT_ERROR(Error, "jvp: reversal(x) has no derivative", jvp({opaque}, {x}, {x}));
  EXPECT_NO_THROW(jvp({y * stop_gradient(opaque)}, {x}, {x}));
}

}  // namespace
}  // namespace muricea::test
