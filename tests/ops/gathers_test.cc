// What the op cases leave out: rows of every width, views beneath a gather, and its fusion.
#include <numeric>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Gathers, Target::cpu, Target::cuda);

// Each element is its own flat position.
Tensor numbered(const Shape& shape) {
  std::vector<float> numbers(shape.count());
  std::iota(numbers.begin(), numbers.end(), 0);
  return tensor<float>(shape, numbers);
}

TEST_P(Gathers, TakeRowsOfAnyWidth) {
  constexpr std::int64_t kRows = 11;
  std::vector<std::int64_t> indices(300);
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = i * i % (2 * kRows) - kRows;
  for (const std::int64_t width : {3, 8, 33, 1500}) {
    const Expr x = input("x", f32, {2, kRows, width});
    const Expr rows = input("rows", i64, {indices.size()});
    const Machine taking = machine(Graph({x, rows}, {take(x, rows, 1)}));
    Doubles expected(2 * indices.size() * width);
    for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
      const std::int64_t row = (indices[i / width % std::ssize(indices)] + kRows) % kRows;
      const std::int64_t table = i / width / std::ssize(indices);
      expected[i] = static_cast<double>((table * kRows + row) * width + i % width);
    }
    EXPECT_TRUE(taking.run({numbered(x.shape()), vec(indices)})[0].to_vector<double>() == expected)
        << width;

    std::vector<std::int64_t> bad = indices;
    bad[200] = -kRows - 1;
    EXPECT_ERROR(IndexError, "take: the index -12 is out of range",
                 taking.run({numbered(x.shape()), vec(bad)})[0].wait());
  }
}

TEST_P(Gathers, ReadThroughViewsOfTheirSource) {
  const Expr x = input("x", f32, {3, 40});
  const Expr picks = input("picks", i32, {2});
  const auto check = [&](const Expr& y, const Doubles& expected) {
    const Machine taking = machine(Graph({x, picks}, {y}));
    EXPECT_EQ(taking.run({numbered(x.shape()), vec<int>({2, -1})})[0].to_vector<double>(),
              expected);
    return instructions(taking).size();
  };
  EXPECT_EQ(check(take(transpose(x), picks, 0), {2, 42, 82, 39, 79, 119}), 1);
  EXPECT_EQ(check(take(slice(x, 1, 5, 9), picks, 1), {7, 8, 47, 48, 87, 88}), 1);
  check(take(flip(x, 1), picks, 1), {37, 0, 77, 40, 117, 80});
}

TEST_P(Gathers, CheckIndicesWithoutATable) {
  const Expr picks = input("picks", i32, {2});
  const Machine taking = machine(Graph({picks}, {take(arange(std::int64_t{1} << 40), picks)}));
  EXPECT_EQ(taking.run({vec<int>({7, -1})})[0].to_vector<double>(), (Doubles{7, 0x1p40 - 1}));
}

}  // namespace
}  // namespace muricea::test
