// Bitwise ops, bitcasts and u64, beyond what the case list covers.
#include <cmath>
#include <numeric>
#include <sstream>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

using Words = std::vector<std::uint64_t>;

MURICEA_TEST_ON(Integers, Target::cpu, Target::cuda);

TEST_P(Integers, HashAsCppDoes) {
  const auto mix = [](auto z) {
    z += 0x9E3779B97F4A7C15ULL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z ^= z << 27;
    return ~z % 0xF000000000000001ULL;
  };
  Words words = {0, 1, 1ULL << 63, UINT64_MAX};
  const Tensor found = evaluate(mix(Expr(vec(words))));
  for (std::uint64_t& word : words) word = mix(word);
  EXPECT_EQ(found.to_vector<std::uint64_t>(), words);
}

TEST_P(Integers, CompareExactlyAcrossSigns) {
  const Tensor large = vec<std::uint64_t>({UINT64_MAX, (1ULL << 62) + 1, 0, 5});
  const Tensor small = vec<std::int64_t>({-1, 1LL << 62, -1, 5});
  EXPECT_EQ(values(large > small), (Doubles{1, 1, 1, 0}));
  EXPECT_EQ(values(equal(small, large)), (Doubles{0, 0, 0, 1}));
  EXPECT_EQ(values(large <= -1), (Doubles{0, 0, 0, 0}));
}

TEST_P(Integers, OfU64ServeAsIndicesAndCounts) {
  const Expr x = vec<float>({5, 6, 7});
  const Expr at = vec(Words{2, 0, 2});
  EXPECT_EQ(values(grad(sum(take_along_axis(x, at, 0)), x)), (Doubles{1, 0, 2}));
  EXPECT_EQ(values(scatter_add(x, at, 1)), (Doubles{6, 6, 9}));
  EXPECT_EQ(values(bincount(at, 3)), (Doubles{1, 0, 2}));
  EXPECT_EQ(values(repeat(max(at), x, [](const Expr& y) { return y + 1; })), (Doubles{7, 8, 9}));
  EXPECT_EQ(evaluate(scatter_max(at, at, UINT64_MAX)).to_vector<std::uint64_t>(),
            (Words{UINT64_MAX, 0, UINT64_MAX}));
  // As an i64 this index would be -1, and count from the end.
  EXPECT_ERROR(IndexError, "take", values(take(x, vec(Words{UINT64_MAX}))));
}

TEST_P(Integers, BitcastEvery16BitPatternButNan) {
  std::vector<std::uint16_t> every(1 << 16);
  std::iota(every.begin(), every.end(), 0);
  for (const DType dtype : {f16, bf16}) {
    const Tensor floats = tensor(dtype, {every.size()}, every.data(), every.size());
    const Doubles exact = floats.to_vector<double>();
    const Doubles found = values(bitcast(vec(every), dtype));
    const Doubles bits = values(bitcast(floats, u16));
    for (const std::uint16_t i : every) {
      ASSERT_TRUE(std::isnan(exact[i]) ? std::isnan(found[i]) : found[i] == exact[i]) << i;
      ASSERT_TRUE(std::isnan(exact[i]) || bits[i] == i) << i;
    }
  }
}

TEST(IntegerRules, PromoteU64AsNumPyDoes) {
  const Expr x = input("x", u64, {2});
  EXPECT_EQ((x + input("y", u8, {})).dtype(), u64);
  EXPECT_EQ((x + input("y", i8, {})).dtype(), f64);
  EXPECT_ERROR(TypeError, "no integer type holds both", x & input("y", i8, {}));
  EXPECT_ERROR(TypeError, "-1 does not fit u64", x + -1);
  const auto shifted = jit([](const Expr& word, const Expr& count) { return word >> count; });
  EXPECT_EQ(shifted(vec(Words{UINT64_MAX}), 1).item<std::uint64_t>(), INT64_MAX);
}

TEST(IntegerRules, FoldBitwiseOpsOnNumbers) {
  EXPECT_EQ((input("x", u8, {}) & ((Expr(1) << 4) - 1)).dtype(), u8);
  EXPECT_EQ(eval((~Expr(5) ^ 3) >> 1).item<int>(), (~5 ^ 3) >> 1);
  EXPECT_EQ(eval(Expr(1) << 70).item<double>(), 0x1p70);
}

TEST(IntegerRules, LeaveStreamsTheirShift) {
  std::ostringstream out;
  out << (input("x", i32, {}) << 2);
  EXPECT_EQ(out.str(), "left_shift(x, 2): i32[]");
}

TEST(IntegerRules, BitcastTheDtypeThatIsReported) {
  const Expr bits = bitcast(linspace(0.1, 1, 1), i32);
  EXPECT_EQ(eval(bits * vec<double>({1})).item<double>(), 0x3DCCCCCD);
  EXPECT_EQ(eval(bitcast(1.0, u64)).item<std::uint64_t>(), 0x3FF0000000000000);
  EXPECT_ERROR(ShapeError, "the last axis has to have size 2, to fill a f64", bitcast(bits, f64));
  EXPECT_ERROR(TypeError, "a boolean has no fixed bits", bitcast(bits > 0, u8));
}

}  // namespace
}  // namespace muricea::test
