// What the op cases and the random rules leave out: known values, fusion and errors.
#include <numbers>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/neighbours.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Neighbours, Target::cpu, Target::cuda);

Expr laplacian(const Expr& u, const Border& border) {
  return shift(u, {-1, 0}, border) + shift(u, {1, 0}, border) + shift(u, {0, -1}, border) +
         shift(u, {0, 1}, border) - 4 * u;
}

TEST_P(Neighbours, EachBorderHasScipysValues) {
  const auto sums = [this](const Border& border) {
    return values(stencil(vec({1, 2, 3}), vec({1, 1, 1}), border));
  };
  EXPECT_EQ(sums(Border::constant), (Doubles{3, 6, 5}));
  EXPECT_EQ(sums(Border::constant(100.0)), (Doubles{103, 6, 105}));
  EXPECT_EQ(sums(Border::clamp), (Doubles{4, 6, 8}));
  EXPECT_EQ(sums(Border::mirror), (Doubles{5, 6, 7}));
  EXPECT_EQ(sums(Border::wrap), (Doubles{6, 6, 6}));
  EXPECT_EQ(values(stencil(vec({1, 2, 3}), vec({10, 1}))), (Doubles{1, 12, 23}));
}

TEST_P(Neighbours, OffsetsMayBeOfAnySize) {
  EXPECT_EQ(values(shift(vec({1, 2, 3}), INT64_MAX, Border::wrap)), (Doubles{2, 3, 1}));
  EXPECT_EQ(values(shift(vec({1, 2, 3}), INT64_MIN, Border::clamp)), (Doubles{1, 1, 1}));
  EXPECT_EQ(values(shift(vec({1, 2, 3}), INT64_MIN, Border::constant(9))), (Doubles{9, 9, 9}));
}

TEST_P(Neighbours, AnUpdateDoesNotRaceWithItself) {
  constexpr int kCount = 1'000'000;
  const Variable u(cast(arange(kCount) % 1001, f32));
  const Doubles before = u.value().to_vector<double>();
  machine(Graph({}, {}, {{u, stencil(u, vec({1, 1, 1}))}})).run();
  Doubles expected = before;
  for (int i = 0; i < kCount; ++i) {
    expected[i] += (i > 0 ? before[i - 1] : 0) + (i + 1 < kCount ? before[i + 1] : 0);
  }
  EXPECT_TRUE(u.value().to_vector<double>() == expected);
}

TEST_P(Neighbours, ASineWaveDecaysAsTheHeatEquationSays) {
  const Expr start = sin(2 * std::numbers::pi * arange(64, f64) / 64);
  const Expr later = repeat(1000, start, [](const Expr& u) {
    return u + 0.25 * (shift(u, -1, Border::wrap) - 2 * u + shift(u, 1, Border::wrap));
  });
  EXPECT_NEAR(values(later)[16], 0.0897668359878, 1e-13);
}

TEST_P(Neighbours, AGliderCrossesAWrappedBoard) {
  std::vector<std::uint8_t> cells(std::size_t{40} * 400);
  for (const int i : {1, 402, 800, 801, 802}) cells[i] = 1;
  const Tensor start = tensor<std::uint8_t>({40, 400}, cells);
  const Expr board = repeat(4 * 403, start, [](const Expr& alive) {
    const Expr near = stencil(alive, ones({3, 3}, u8), Border::wrap) - alive;
    return cast(logical_or(equal(near, 3), logical_and(alive, equal(near, 2))), u8);
  });
  const reference::Rims wrapped(2, {reference::Beyond::wrap});
  EXPECT_TRUE(matches(evaluate(board), reference::shift(to_array(start), {-403, -403}, wrapped)));
}

TEST_P(Neighbours, ShiftsOfComputedValuesAreOneKernelAndChangeNoBit) {
  std::mt19937_64 random(1);
  const Tensor given = to_tensor(random_array(f32, {75, 380}, Fill::moderate, random));
  const Expr u = input("u", f32, given.shape());
  const Expr inner = laplacian(tanh(u), Border::mirror);
  const Graph graph({u}, {inner, laplacian(inner * u, {Border::clamp, Border::constant(2)})});
  const Machine fused = machine(graph);
  EXPECT_EQ(instructions(fused).size(), 1);
  EXPECT_TRUE(contains(fused.explain(), "neighbours"));
  const std::vector<Tensor> one_by_one = machine(graph, {}, /*fuse=*/false).run({given});
  for (const int i : {0, 1}) EXPECT_TRUE(matches(fused.run({given})[i], to_array(one_by_one[i])));
}

TEST_P(Neighbours, FuseIntoSumsAndCounts) {
  const Expr u = input("u", i32, {2, 3});
  const Tensor given = tensor<int>({2, 3}, {0, 1, 2, 3, 4, 5});
  const Expr product = u * shift(u, {1, 1}, {Border::constant(1), Border::wrap});
  const Machine total = machine(Graph({u}, {sum(product)}));
  const Machine counts = machine(Graph({u}, {bincount(product, 7)}));
  EXPECT_EQ(total.run({given})[0].item<int>(), 23);
  EXPECT_EQ(counts.run({given})[0].to_vector<double>(), (Doubles{1, 0, 0, 1, 1, 2, 1}));
  EXPECT_EQ(instructions(total).size() + instructions(counts).size(), 2);
}

TEST_P(Neighbours, TheRimOfAHaloRaisesNoIndexError) {
  const Expr positions = cast(arange(300), i32);
  const Expr ones_or_zeros = shift(positions, 1, Border::clamp) - positions;
  const Expr taken = take(vec({5, 7}), ones_or_zeros);
  EXPECT_EQ(values(sum(evaluate(taken + shift(taken, -1)))), Doubles{299 * 14 + 5});
}

TEST(StencilGradient, KeepsNoFieldForEachWeight) {
  const Expr x = input("x", f32, {512, 512});
  const Expr w = input("w", f32, {15, 15});
  const Expr loss = sum(square(stencil(x, w, Border::mirror)));
  const Machine machine(Graph({x, w}, {grad(loss, w)}),
                        {.placement = Placement::cpu, .threads = 1});
  EXPECT_LT(MachineState::of(machine).executor.plan()->memory.host.peak_bytes, 16 << 20);
}

TEST(NeighbourErrors, NameTheCause) {
  const Expr x = input("x", u8, {4, 5});
  EXPECT_ERROR(ShapeError, "shift: x u8[4,5]: the offsets are for 3 axes, and x has 2",
               shift(x, {1, 1, 1}));
  EXPECT_ERROR(ShapeError, "there are 2 borders; give one, or one for each of the 1 axes",
               shift(x, 1, {Border::wrap, Border::clamp}));
  EXPECT_ERROR(TypeError, "300 does not fit u8", shift(x, 1, Border::constant(300)));
  EXPECT_ERROR(TypeError, "0.5 does not fit u8", stencil(x, ones({3}, u8), Border::constant(0.5)));
  EXPECT_ERROR(ShapeError, "the weights are empty", stencil(x, ones({0, 3})));
  EXPECT_ERROR(ShapeError, "the weights are for 3 axes", stencil(x, ones({3, 3, 3})));
  EXPECT_ERROR(Error, "only Border::constant takes a value", Border::wrap(1));
  EXPECT_ERROR(ShapeError, "more than 8 axes", Border(std::vector(9, Border::wrap)));
  EXPECT_ERROR(ShapeError, "Border: the list is empty", Border(std::vector<Border>()));
}

}  // namespace
}  // namespace muricea::test
