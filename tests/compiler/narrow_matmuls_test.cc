// Matmuls of operands that were cast read them as they are stored, and keep their results.
#include <algorithm>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/matmuls.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(NarrowMatmuls, Target::cpu, Target::cuda);

struct CastMatmul {
  DType a;
  DType b;
  DType cast_to;
  /// The dtype that the matmul has to read.
  DType read;
};

// All bytes occur, and every dtype that is tested holds them.
Tensor bytes_as(DType dtype, const Shape& shape, int step) {
  const Expr bytes = mod(arange(shape.count()) * step, 256) - (dtype == u8 ? 0 : 128);
  return eval(cast(reshape(bytes, shape), dtype), {.placement = Placement::cpu});
}

TEST_P(NarrowMatmuls, ReadBytesAsTheyAreAndRoundTheExactSums) {
  constexpr std::int64_t kRows = 70;
  constexpr std::int64_t kColumns = 65;
  constexpr std::int64_t kTerms = 83;
  for (const auto& [left, right, wide, read] :
       {CastMatmul{u8, i8, i32, i8}, CastMatmul{i8, u8, f32, i8}, CastMatmul{i8, i8, bf16, i8},
        CastMatmul{bf16, u8, f32, bf16}}) {
    const Expr a = input("a", left, {kRows, kTerms});
    const Expr b = input("b", right, {kColumns, kTerms});
    const Graph graph({a, b}, {matmul(cast(a, wide), transpose(cast(b, wide)))});
    EXPECT_EQ(first_matmul(graph).dtype, read);

    const std::vector<Tensor> data = {bytes_as(left, a.shape(), 7), bytes_as(right, b.shape(), 11)};
    const Doubles x = data[0].to_vector<double>();
    const Doubles y = data[1].to_vector<double>();
    Doubles sums(kRows * kColumns);
    for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
      for (std::int64_t k = 0; k < kTerms; ++k)
        sums[i] += x[i / kColumns * kTerms + k] * y[i % kColumns * kTerms + k];
    }
    for (double& sum : sums) sum = Scalar(sum).cast(wide).as<double>();
    EXPECT_EQ(machine(graph).run(data)[0].to_vector<double>(), sums) << left << " x " << right;
  }
}

TEST(NarrowMatmul, LeavesFloatsWhereSumsOfBytesCouldWrap) {
  const Expr a = input("a", u8, {64, 40'000});
  EXPECT_EQ(first_matmul(Graph({a}, {matmul(cast(a, f32), transpose(cast(a, f32)))})).dtype, f32);
}

}  // namespace
}  // namespace muricea::test
