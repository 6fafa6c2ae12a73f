// What a comparison with a loop cannot show of vmap: its draws, its errors and its plans.
#include <algorithm>
#include <atomic>
#include <set>

#include "muricea/tests/support/every_node.h"
#include "muricea/tests/support/transforms.h"

namespace muricea::test {
namespace {

Expr vmap_of(const std::function<Expr(const Expr&)>& f, const Expr& x) {
  return vmap([&f](const Exprs& items) { return Exprs{f(items[0])}; }, {x})[0];
}

std::size_t count_of_distinct(const Doubles& all) {
  return std::set(all.begin(), all.end()).size();
}

Strings steps_of(const Exprs& inputs, const Exprs& outputs) {
  return instructions(Machine(Graph(inputs, outputs), {.placement = Placement::cpu}));
}

MURICEA_TEST_ON(Vmap, Target::cpu, Target::fake_gpu, Target::cuda);

TEST_P(Vmap, GivesEachItemItsOwnDrawsAndSharesThoseFromOutside) {
  const Random rng(3);
  const Expr outside = uniform(rng, {4}, f64);
  const auto draw = [&](const Exprs&) { return Exprs{uniform(rng, {4}, f64), outside}; };
  const Machine drawing = machine(Graph({}, vmap(draw, {zeros({5})})));
  const Tensors first = drawing.run();
  EXPECT_EQ(count_of_distinct(first[0].to_vector<double>()), 20);
  EXPECT_EQ(count_of_distinct(first[1].to_vector<double>()), 4);
  EXPECT_NE(first[0].to_vector<double>(), drawing.run()[0].to_vector<double>());
}

TEST_P(Vmap, RaisesTheIndexErrorOfAnyItem) {
  const Expr table = named(arange(4, f32), "table");
  const auto look_up = [&](const Expr& i) { return take(table, i); };
  EXPECT_EQ(values(vmap_of(look_up, vec<int>({3, -1, 0}))), (Doubles{3, 3, 0}));
  EXPECT_ERROR(IndexError, "take: the index 4 is out of range for table f32[4]",
               values(vmap_of(look_up, vec<int>({3, 4, 0}))));
}

MURICEA_TEST_ON(VmapOnTheHost, Target::cpu);

TEST_P(VmapOnTheHost, KeepsEachItemWithinItsOwnRow) {
  const Exprs given = {zeros({2, 3}), vec<int>({3, 0})};
  const std::vector<GraphFunction> all = {
      [](const Exprs& x) { return Exprs{take(x[0], x[1])}; },
      [](const Exprs& x) { return Exprs{scatter_add(x[0], x[1], 1)}; },
      [](const Exprs& x) { return Exprs{dynamic_slice(x[0], 0, x[1], 1)}; },
      [](const Exprs& x) { return Exprs{dynamic_update_slice(x[0], 0, x[1], ones({1}))}; }};
  for (const GraphFunction& f : all) EXPECT_ERROR(IndexError, "index 3", values(vmap(f, given)[0]));
}

TEST_P(VmapOnTheHost, DrawsAfreshInEachStepAndItemHoweverTheyNest) {
  const Random rng(4);
  const auto in_steps = [](const std::function<Expr()>& f) {
    return scan_steps(3, {}, [&](const Exprs&, const Expr&) { return Scanned{{}, {f()}}; })
        .outputs[0];
  };
  const auto in_items = [](const std::function<Expr()>& f) {
    return vmap_of([&](const Expr&) { return f(); }, zeros({3}));
  };
  using Nest = std::function<Expr(const std::function<Expr()>&)>;
  for (int bits = 0; bits < 8; ++bits) {
    const auto level = [&](int i) {
      return (bits >> i & 1) != 0 ? Nest(in_steps) : Nest(in_items);
    };
    const auto draw = [&] { return uniform(rng, {2}, f64); };
    const Expr all = level(0)([&] { return level(1)([&] { return level(2)(draw); }); });
    EXPECT_EQ(count_of_distinct(values(all)), 54) << bits;
  }
}

// The loss is x times a product of draws, so its slope times x is the loss again.
TEST_P(VmapOnTheHost, GivesADerivativeTheDrawsOfItsOwnItemAndStep) {
  const Random rng(5);
  const Expr x = vec<double>({1, 30, 900});
  const auto grown = [&](const Expr& start) {
    const auto body = [&](const Exprs& s) { return Exprs{s[0] * (1.5 + uniform(rng, {}, f64))}; };
    return while_loop({start}, [](const Exprs& s) { return s[0] < 1000; }, body,
                      {.max_steps = 40})[0];
  };
  const auto both = [&](const Expr& item) {
    const Expr y = grown(item);
    return stack({grad(y, item), jvp({y}, {item}, {1.0})[0], jacobian(y, item)}) * item / y;
  };
  const Expr y = vmap_of(grown, x);
  for (const Expr& ratio :
       {vmap_of(both, x), grad(sum(y), x) * x / y, sum(jacobian(y, x), 1) * x / y}) {
    for (const double each : values(ratio)) EXPECT_NEAR(each, 1, 1e-12);
  }
}

TEST_P(VmapOnTheHost, StopsLoopsItemByItem) {
  const auto doubled = [](const Expr& count) {
    return repeat(count, cast(1, i64), [](const Expr& x) { return 2 * x; });
  };
  EXPECT_EQ(values(vmap_of(doubled, vec<int>({3, 0, 5}))), (Doubles{8, 1, 32}));
  EXPECT_ERROR(Error, "negative", values(vmap_of(doubled, vec<int>({3, -2}))));
  const auto halvings = [](const Expr& x) {
    return while_loop(
        {x, 0}, [](const Exprs& s) { return s[0] > 1; },
        [](const Exprs& s) { return Exprs{s[0] / 2, s[1] + 1}; }, {.max_steps = 5})[1];
  };
  EXPECT_EQ(values(vmap_of(halvings, vec({8, NAN, 32, 0}))), (Doubles{3, 0, 5, 0}));
  EXPECT_ERROR(NumericError, "while_loop", values(vmap_of(halvings, vec({8, 33}))));
}

TEST_P(VmapOnTheHost, ChecksNoIndexOfALoopThatTakesNoStep) {
  const Expr table = vec({4.0, 6.0});
  const auto filled = [&](const Expr& i) {
    return while_loop(
        {0.0}, [&](const Exprs& s) { return (i < 2) & (s[0] < 10); },
        [&](const Exprs& s) { return Exprs{s[0] + take(table, i)}; }, {.max_steps = 9})[0];
  };
  const Expr outside = reshape(vec<int>({2}), {});
  EXPECT_EQ(values(filled(outside)), Doubles{0});
  EXPECT_EQ(values(grad(filled(outside), table)), (Doubles{0, 0}));
  EXPECT_EQ(values(vmap_of(filled, vec<int>({0, 2}))), (Doubles{12, 0}));
  EXPECT_EQ(values(grad(sum(vmap_of(filled, vec<int>({0, 2, 1}))), table)), (Doubles{3, 2}));
}

TEST_P(VmapOnTheHost, CallsAnOpWithEffectsOnceForEachItemThatReachesIt) {
  std::atomic<int> calls = 0;
  CustomOp counted = reversal_op();
  counted.has_effects = true;
  counted.cpu = [&calls, plain = counted.cpu](const Tensors& x, const Tensor& y) {
    ++calls;
    plain(x, y);
  };
  const auto if_positive = [&](const Expr& x) {
    return cond(
        sum(x) > 0, [&] { return Exprs{custom(counted, {x})}; }, [&] { return Exprs{x}; })[0];
  };
  EXPECT_EQ(values(vmap_of(if_positive, tensor<float>({3, 2}, {1, 2, -3, -4, 5, 6}))),
            (Doubles{2, 1, -3, -4, 6, 5}));
  EXPECT_EQ(calls, 2);
}

TEST_P(VmapOnTheHost, TakesNoItemsSharedResultsAndFloatsWithoutADtype) {
  const auto pair = [](const Exprs& x) { return Exprs{concat({x[0], x[0]}), arange(2)}; };
  EXPECT_EQ(evaluate(vmap(pair, {zeros({0, 3})})[0]).shape(), (Shape{0, 6}));
  EXPECT_EQ(values(vmap(pair, {zeros({2, 3})})[1]), (Doubles{0, 1, 0, 1}));
  const Expr thirds = vmap_of([](const Expr& x) { return x / 3; }, linspace(0, 1, 2));
  EXPECT_EQ(thirds.dtype(), f32);
  EXPECT_EQ(values(cast(thirds, f64)), (Doubles{0, 1.0 / 3}));
}

TEST_P(VmapOnTheHost, MakesSharedUpdatesAsOftenAsOneItemDoesAndInOrder) {
  using Step = std::function<Expr(const Expr&)>;
  const std::vector<std::pair<int, std::function<Expr(const Step&, const Expr&)>>> regions = {
      {3, [](const Step& step, const Expr& x) { return repeat(3, x, step); }},
      {1,
       [](const Step& step, const Expr& x) {
         return cond(
             sum(vec({1})) > 0, [&] { return Exprs{step(x)}; }, [&] { return Exprs{x}; })[0];
       }},
      {1,
       [](const Step& step, const Expr& x) {
         return recompute([&](const Exprs& y) { return Exprs{step(y[0])}; }, {x})[0];
       }},
      {4, [](const Step& step, const Expr& x) {
         return repeat(2, x, [&](const Expr& y) { return repeat(2, y, step); });
       }}};
  for (const auto& [steps, region] : regions) {
    const Variable digits(zeros({}, f64));
    const auto append = [&](const Expr& x, int digit) {
      return with_updates(x, {{digits, digits * 10 + digit}});
    };
    const auto item = [&, &inner = region](const Expr& x) {
      return append(inner([&](const Expr& y) { return append(2 * y, 2); }, append(x, 1)), 3);
    };
    EXPECT_EQ(values(vmap_of(item, vec<double>({1, 3}))),
              (Doubles{1.0 * (1 << steps), 3.0 * (1 << steps)}));
    EXPECT_EQ(values(digits), Doubles{std::stod("1" + std::string(steps, '2') + "3")});
  }
}

TEST_P(VmapOnTheHost, LetsABatchNormOfSharedDataLearnInALoop) {
  const nn::BatchNorm norm(nn::Module(Random(0)), 1);
  const Expr data = tensor<float>({2, 1}, {0, 20});
  const auto step = [&](const Expr& x) {
    nn::Context context(nn::Mode::training);
    return x + max(norm(data, context));
  };
  const Expr x = vec({1, 2, 3});
  const Expr y = vmap_of([&](const Expr& item) { return repeat(2, item, step); }, x);
  EXPECT_EQ(values(grad(sum(y), x)), Doubles(3, 1));
  EXPECT_NEAR(values(norm.running_mean)[0], 1.9, 1e-6);
  EXPECT_EQ(values(norm.num_batches_tracked), Doubles{2});
  EXPECT_ERROR(Error, "takes its own steps",
               vmap_of([&](const Expr& item) { return repeat(cast(item, i64), item, step); }, x));
}

TEST_P(VmapOnTheHost, LeavesOutTheNansThatEachItemsLossDoes) {
  const Expr data = tensor<double>({3, 2}, {1, 2, NAN, 4, 5, 6});
  const Expr w = vec<double>({1, 1});
  const auto slopes = [&](const Expr& row) { return grad(take(matmul(data, w), row), w); };
  EXPECT_EQ(values(vmap_of(slopes, vec<int>({2, 0}))), (Doubles{5, 6, 1, 2}));
  EXPECT_EQ(values(isnan(vmap_of(slopes, vec<int>({0, 1})))), (Doubles{0, 0, 1, 1}));
}

TEST(VmapPlans, AreThoseOfTheProgramWrittenForABatch) {
  const Expr x = input("x", f32, {64, 128});
  const Expr w = input("w", f32, {128, 128});
  const Expr ids = input("ids", i32, {64, 9});
  const auto expect_plan = [&](const Expr& mapped, const Expr& batched) {
    EXPECT_EQ(steps_of({x, w, ids}, {mapped}), steps_of({x, w, ids}, {batched}));
    const auto steps_of_gradient = [&](const Expr& y) {
      return steps_of({x, w, ids}, {grad(sum(square(y)), w)}).size();
    };
    EXPECT_LE(steps_of_gradient(mapped), steps_of_gradient(batched));
  };
  expect_plan(vmap_of([&](const Expr& row) { return softmax(matmul(row, w)); }, x),
              softmax(matmul(x, w)));
  expect_plan(vmap_of([&](const Expr& row) { return matmul(w, row); }, x), matmul(x, transpose(w)));
  expect_plan(vmap_of([&](const Expr& row) { return take(w, row, 0); }, ids), take(w, ids, 0));

  const auto input_gradient = [&](const Expr& row) { return grad(sum(tanh(matmul(row, w))), row); };
  EXPECT_EQ(
      std::ranges::count_if(steps_of({x, w}, {vmap_of(input_gradient, x)}),
                            [](const std::string& step) { return step.starts_with("matmul"); }),
      2);
  const auto piecewise = [](const Expr& v) {
    return cond(v > 0, [&] { return Exprs{log(v)}; }, [&] { return Exprs{exp(v)}; })[0];
  };
  EXPECT_EQ(steps_of({x}, {vmap_of(piecewise, reshape(x, -1))}).size(), 1);
}

TEST(VmapErrors, NameTheCause) {
  const Expr x = input("x", f32, {4, 3, 2});
  const auto same = [](const Exprs& items) { return items; };
  EXPECT_ERROR(ShapeError, "vmap: there is no argument", vmap(same, {}));
  EXPECT_ERROR(ShapeError, "an axis 0, of one size", vmap(same, {x, zeros({3})}));
  EXPECT_ERROR(ShapeError, "an axis 0, of one size", vmap(same, {sum(x)}));
  EXPECT_ERROR(Error, "the function is empty", vmap({}, {x}));
  EXPECT_ERROR(ShapeError, "would have 9 axes",
               vmap_of([](const Expr& y) { return reshape(y, {1, 1, 1, 1, 1, 1, 3, 2}); }, x));

  Expr escaped;
  vmap_of([&](const Expr& y) { return escaped = y; }, x);
  EXPECT_ERROR(Error, "vmap's argument 0", Graph({x}, {escaped}));

  const nn::BatchNorm norm(nn::Module(Random(0)), 2);
  nn::Context training(nn::Mode::training);
  EXPECT_ERROR(Error, "vmap: each item has its own update of",
               vmap_of([&](const Expr& y) { return norm(y, training); }, x));
  EXPECT_ERROR(Error, "reversal",
               grad(sum(vmap_of([](const Expr& y) { return custom(reversal_op(), {y}); }, x)), x));
}

TEST(VmapUnderJit, ServesEachNumberOfItems) {
  const auto norms =
      jit([](const Expr& x) { return vmap_of([](const Expr& y) { return norm(y); }, x); },
          {.placement = Placement::cpu});
  EXPECT_EQ(norms(tensor<float>({1, 2}, {3, 4})).to_vector<double>(), Doubles{5});
  EXPECT_EQ(norms(tensor<float>({2, 2}, {0, 2, 6, 8})).to_vector<double>(), (Doubles{2, 10}));
}

}  // namespace
}  // namespace muricea::test
