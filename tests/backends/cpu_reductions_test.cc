// The CPU's reduction loops choose how their vectors lie by the shape of a block. These shapes have
// rows and columns below, at and above the width of each instruction set's vectors.
#include <array>
#include <random>

#include "muricea/tests/support/cases/reductions.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(CpuReductions, Target::cpu, Target::cpu_baseline, Target::cpu_avx2);

TEST_P(CpuReductions, AgreeWithTheReferenceInBlocksOfEveryShape) {
  const std::vector<reference::Sizes> shapes = {
      {2, 3, 1},  {3, 7, 1},   {19, 16, 1}, {5, 19, 1},  {2, 2100, 1}, {1, 700, 2},  {2, 400, 3},
      {9, 17, 3}, {1, 300, 5}, {3, 90, 8},  {2, 99, 13}, {1, 70, 21},  {1, 17, 1030}};
  std::mt19937_64 random(1);
  for (const Reduction& r : reductions()) {
    const bool picks = r.result == Result::same || r.result == Result::position;
    if (!picks && r.name != "sum") continue;
    for (const DType dtype : {i32, i64, f32, f64}) {
      for (const reference::Sizes& shape : shapes) {
        for (const Fill fill : {Fill::moderate, picks ? Fill::wild : Fill::near_one}) {
          const Array x = random_array(dtype, shape, fill, random);
          const Array expected =
              reference::reduce(dtype_given(r.result, dtype), x, {1}, false,
                                [&](const reference::Values& row) { return r.of_row(row, dtype); });
          const Tensor found = machine(Graph({}, {r.op(to_tensor(x), 1, false)})).run()[0];
          EXPECT_TRUE(matches(found, expected, picks ? Tolerance{} : Tolerance{1, 1}))
              << r.name << " of " << dtype << Shape(shape);
        }
      }
    }
  }
}

// The widths leave from none to seven terms over, with vectors across the rows and along them.
TEST_P(CpuReductions, CombineTheTermsBetweenPairsOfPointsInGroups) {
  std::mt19937_64 random(2);
  for (const DType dtype : {f32, f64}) {
    for (const auto& [n, m, width] :
         {std::array<std::int64_t, 3>{60, 30, 24}, {17, 131, 23}, {9, 133, 201}}) {
      const Array x = random_array(dtype, {n, 1, width}, Fill::moderate, random);
      const Array y = random_array(dtype, {1, m, width}, Fill::moderate, random);
      const Array gaps = reference::cast(
          reference::map(dtype, {x, y}, [](const auto& two) { return std::abs(two[0] - two[1]); }),
          dtype);
      const Expr gap = abs(to_tensor(x) - to_tensor(y));
      const std::vector<Tensor> found = machine(Graph({}, {sum(gap, 2), max(gap, 2)})).run();
      const auto along_width = [&](const auto& of_row) {
        return reference::reduce(dtype, gaps, {2}, false, of_row);
      };
      EXPECT_TRUE(matches(
          found[0], along_width([&](const auto& row) { return reference::sum(row, dtype); }), {2}));
      EXPECT_TRUE(matches(found[1], along_width([](const auto& row) {
                            return row[reference::extreme_position(row, /*largest=*/true)];
                          })));
    }
  }
}

TEST_P(CpuReductions, FindTheFirstOfEqualExtremesWhateverTheSignOfZero) {
  std::vector<float> zeros(3000, -0.0F);
  zeros[40] = zeros[2500] = 0;
  const Expr x = vec(zeros);
  for (const Tensor& position : machine(Graph({}, {argmax(x), argmin(-x)})).run())
    EXPECT_EQ(position.item<std::int64_t>(), 0);
}

}  // namespace
}  // namespace muricea::test
