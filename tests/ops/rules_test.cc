// What the builders give and refuse, before anything runs.
#include <cmath>
#include <tuple>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

Expr of(DType dtype) { return input("x", dtype, {2}); }

TEST(Promotion, OfTensorsFollowsTheTableWhateverTheRank) {
  const std::vector<std::tuple<DType, DType, DType>> table = {
      {boolean, boolean, boolean},
      {boolean, u8, u8},
      {u8, i8, i16},
      {u8, i16, i16},
      {u16, i8, i32},
      {u16, u32, u32},
      {u32, i32, i64},
      {u32, i8, i64},
      {i8, i64, i64},
      {i64, f16, f16},
      {u8, bf16, bf16},
      {f16, bf16, f32},
      {f16, f64, f64},
      {i64, c64, c64},
      {f32, c64, c64},
      {f64, c64, c128},
      {c64, c128, c128},
  };
  for (const auto& [a, b, result] : table) {
    EXPECT_EQ((of(a) + of(b)).dtype(), result) << a << " and " << b;
    EXPECT_EQ((input("scalar", b, {}) + of(a)).dtype(), result) << b << " and " << a;
  }
}

TEST(Numbers, TakeTheTensorsTypeIfItIsOfTheirKindOrAbove) {
  EXPECT_EQ((of(u8) + 1).dtype(), u8);
  EXPECT_EQ((of(f16) * 0.5).dtype(), f16);
  EXPECT_EQ((of(c64) * 2).dtype(), c64);
  EXPECT_EQ((of(bf16) * sqrt(Expr(2) / 3)).dtype(), bf16);
  EXPECT_EQ((of(i64) * 0.5).dtype(), f32);
  EXPECT_EQ((of(boolean) + 1).dtype(), i64);
  EXPECT_EQ((of(f32) * cast(2, f64)).dtype(), f64);
  EXPECT_EQ(where(of(boolean), 1.0, 0).dtype(), f32);
}

TEST(Numbers, KeepDoublePrecisionAmongThemselves) {
  EXPECT_EQ(eval(vec<double>({1}) * sqrt(Expr(1) / 3)).item<double>(), std::sqrt(1.0 / 3));
  EXPECT_EQ(eval(vec({1}) * ((Expr(1) + 1e-10) - 1)).item<float>(),
            static_cast<float>((1 + 1e-10) - 1));
  EXPECT_EQ(eval(Expr(0.1)).item<double>(), 0.1);
  EXPECT_EQ(eval(floor_divide(Expr(INT64_MAX) - 1, -2)).item<std::int64_t>(), -(INT64_MAX / 2));
}

TEST(Numbers, StayNumbersWhenRearranged) {
  EXPECT_EQ((of(f32) * broadcast_to(2.0, {2})).dtype(), f32);
  EXPECT_EQ((of(f16) * stack({1.0, 2})).dtype(), f16);
  EXPECT_EQ(outer(2, of(u8)).dtype(), u8);
  EXPECT_ERROR(TypeError, "300 does not fit u8", matmul(of(u8), broadcast_to(300, {2})));
}

TEST(Numbers, NeverWrap) {
  EXPECT_EQ(eval(pow(Expr(10), 20)).item<double>(), 1e20);
  EXPECT_EQ(eval(-Expr(INT64_MIN)).item<double>(), 0x1p63);
  EXPECT_EQ(eval(Expr(INT64_MAX) * 2 + 2).item<double>(), 0x1p64);
  EXPECT_EQ(eval(vec<std::uint8_t>({1}) + where(Expr(1) < 2, 300, 1)).item<int>(), 301);
}

TEST(Numbers, AreNotConfusedWithTheirCasts) {
  const Expr number = 5'000'000'000;
  EXPECT_EQ(eval({number, pow(cast(number, i64), 2)})[1].item<std::int64_t>(),
            6'553'255'926'290'448'384);
}

TEST(Numbers, ThatDoNotFitAreRefused) {
  EXPECT_ERROR(TypeError, "add: x u8[2] and the number 300: 300 does not fit u8", of(u8) + 300);
  EXPECT_ERROR(TypeError, "-1 does not fit u32", of(u32) * -1);
  EXPECT_ERROR(TypeError, "300 does not fit u8", of(u8) + (Expr(100) + 200));
  EXPECT_ERROR(TypeError, "18446744073709551615 does not fit i64", of(i64) + UINT64_MAX);
  EXPECT_ERROR(TypeError, "full: 128 does not fit i8", full({1}, 128, i8));
  EXPECT_ERROR(TypeError, "299 does not fit u8", arange(300, u8));
}

TEST(Numbers, CompareExactly) {
  const Tensor bytes = vec<std::uint8_t>({44, 255});
  EXPECT_EQ(eval(bytes < 300).to_vector<double>(), (Doubles{1, 1}));
  EXPECT_EQ(eval(equal(bytes, -1)).to_vector<double>(), (Doubles{0, 0}));
  EXPECT_TRUE(eval(vec<int>({16777217}) > 16777216.5).item<bool>());
  EXPECT_TRUE(eval(vec<std::int64_t>({INT64_MAX}) < (std::uint64_t{1} << 63)).item<bool>());
  EXPECT_TRUE(eval(equal(vec({0.1F}), 0.1)).item<bool>());
}

template <class Axis>
concept CanBeAxes = requires(Expr x, Axis axis) { max(x, axis); };
static_assert(CanBeAxes<int> && CanBeAxes<std::size_t> && !CanBeAxes<double> && !CanBeAxes<bool>);

TEST(Errors, NameTheOpTheOperandsAndTheRule) {
  const Expr x = input("x", f32, {2, 3});
  const Expr w = input("w", f32, {4, 5});
  EXPECT_ERROR(ShapeError, "matmul: x f32[2,3] and w f32[4,5]: the inner sizes 3 and 4 differ",
               matmul(x, w));
  EXPECT_ERROR(ShapeError, "add: x f32[2,3] and f32[4,5]: the sizes 2 and 4 do not broadcast",
               x + tanh(w));
  EXPECT_ERROR(ShapeError, "matmul: x f32[2,3] and the number 2: a scalar", matmul(x, 2));
  EXPECT_ERROR(ShapeError, "dot: x f32[2,3] and w f32[4,5]: the inner sizes 3 and 4", dot(x, w));
  EXPECT_ERROR(ShapeError, "do not both have 3 axes", tensordot(x, w, 3));
  EXPECT_ERROR(ShapeError, "the axes [0,1] and [0] do not pair up", tensordot(x, w, {0, 1}, 0));
  EXPECT_ERROR(ShapeError, "sum: x f32[2,3]: there is no axis -3 in rank 2", sum(x, -3));
  EXPECT_ERROR(ShapeError, "the axes [1,-1] name axis 1 twice", mean(x, {1, -1}));
  EXPECT_ERROR(ShapeError, "argmin: f32[2,0]: an empty axis", argmin(zeros({2, 0}), 1));
  EXPECT_ERROR(ShapeError, "reshape: x f32[2,3]: [4] holds 4 elements, not 6", reshape(x, {4}));
  EXPECT_ERROR(ShapeError, "more than one -1", reshape(x, {-1, -1}));
  EXPECT_ERROR(ShapeError, "no one size in place of the -1 in [4,-1]", reshape(x, {4, -1}));
  EXPECT_ERROR(ShapeError, "the order [1] does not name all 2 axes", transpose(x, 1));
  EXPECT_ERROR(ShapeError, "it cannot shrink to [3]", broadcast_to(x, {3}));
  EXPECT_ERROR(ShapeError, "slice: x f32[2,3]: the step is 0", slice(x, 0, 0, 1, 0));
  EXPECT_ERROR(ShapeError, "axis 1 has size 3, not 1", squeeze(x, 1));
  EXPECT_ERROR(ShapeError, "would have 9 axes", expand_dims(x, {0, 1, 2, 3, 4, 5, 6}));
  EXPECT_ERROR(ShapeError, "part 1 is [4,5] and part 0 is [2,3], but only axis 0 may differ",
               concat({x, w}));
  EXPECT_ERROR(ShapeError, "stack: x f32[2,3], x f32[2,3], x f32[2,3] and 2 more: part 4",
               stack({x, x, x, x, w}));
  EXPECT_ERROR(ShapeError, "concat: there is nothing to join", concat({}));
  EXPECT_ERROR(TypeError, "indices are integers, not f32", take(x, w, 0));
  EXPECT_ERROR(TypeError, "and the number 1.0: indices are integers", take(x, 1.0, 0));
  EXPECT_ERROR(ShapeError, "the ranks differ", take_along_axis(x, arange(2), 0));
  EXPECT_ERROR(IndexError, "axis 0 of f32[0], which is empty", take(zeros({0}), 0, 0));
  EXPECT_ERROR(TypeError, "bitwise_not: x f32[2]: it takes only integers", ~of(f32));
  EXPECT_ERROR(TypeError, "max: x c64[2]: complex operands are not supported", max(of(c64)));
}

TEST(Errors, CoverImpossibleSizes) {
  EXPECT_ERROR(ShapeError, "input: the shape [2,-3] has a negative size", input("x", f32, {2, -3}));
  EXPECT_ERROR(ShapeError, "too many elements", zeros({1LL << 40, 1LL << 40}));
  EXPECT_ERROR(ShapeError, "too many elements", ones({1LL << 40, 1}) + ones({1LL << 40}));
  EXPECT_ERROR(ShapeError, "too many elements", arange(INT64_MIN, INT64_MAX));
  EXPECT_ERROR(ShapeError, "too many elements", reshape(of(f32), {SIZE_MAX}));
  EXPECT_ERROR(ShapeError, "the step is 0", arange(0, 5, 0));
  EXPECT_ERROR(ShapeError, "inf is not finite", arange(INFINITY));
  EXPECT_ERROR(ShapeError, "negative size", linspace(0, 1, -1));
  EXPECT_ERROR(ShapeError, "at most 8 axes", Shape(1, 1, 1, 1, 1, 1, 1, 1, 1));
  EXPECT_ERROR(MemoryError, "cannot allocate 16.0 PiB of host memory",
               eval(zeros({1LL << 52}), {.placement = Placement::cpu}));
}

TEST(CustomOps, NeedANameAShapeRuleAndACpuFunction) {
  CustomOp op;
  EXPECT_ERROR(Error, "the op has no name", custom(op, {}));
  op.name = "mine";
  EXPECT_ERROR(Error, "mine: x f32[2]: the op has no shape_rule", custom(op, {of(f32)}));
  op.shape_rule = [](const std::vector<TensorType>&) { return TensorType{i32, {-4}}; };
  EXPECT_ERROR(Error, "no cpu function", custom(op, {}));
  op.cpu = [](const std::vector<Tensor>&, const Tensor&) {};
  EXPECT_ERROR(ShapeError, "mine: the shape [-4] has a negative size", custom(op, {}));
}

}  // namespace
}  // namespace muricea::test
