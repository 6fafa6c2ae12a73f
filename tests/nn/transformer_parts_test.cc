// What PyTorch's stored values cannot show of RMSNorm, rope and cross-entropy's options.
#include <cmath>
#include <numbers>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(TransformerParts, Target::cpu, Target::fake_gpu);

TEST_P(TransformerParts, RmsNormTakesRowsWhoseSquaresAreOutOfRange) {
  for (const auto& [dtype, size] : {std::pair(f32, 0x1p100), {f32, 0x1p-100}, {f64, 0x1p900}}) {
    const nn::RMSNorm norm(nn::Module(Random(0), dtype), 4, {.eps = 0});
    const Expr x = cast(vec<double>({0, -size, 0, 0}), dtype);
    const Doubles found = values(concat({norm(x), grad(sum(norm(x)), x) * size}));
    const Doubles expected = {0, -2, 0, 0, 2, 0, 2, 2};
    for (std::size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], 1e-6) << size;
  }
}

TEST_P(TransformerParts, RopeIsAccurateAtFarPositions) {
  const Doubles found = values(nn::rope(vec({0, 1, 0, 0}), 10'000'001, 7));
  const double angle = 10'000'001 / std::sqrt(7.0);
  EXPECT_NEAR(found[1], std::cos(angle), 1e-6);
  EXPECT_NEAR(found[3], std::sin(angle), 1e-6);
}

TEST_P(TransformerParts, RopeTakesAnyFrequencies) {
  const Doubles found = values(nn::rope(vec({1, 2, 0, 0}), 3, vec({0.5, 0})));
  const Doubles expected = {std::cos(1.5), 2, std::sin(1.5), 0};
  for (std::size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], 1e-6);
  EXPECT_ERROR(ShapeError, "each of the 2 pairs", nn::rope(ones(4), 3, ones(4)));
}

TEST_P(TransformerParts, AnIgnoredItemHasNoEffect) {
  const Expr logits = tensor<float>({2, 2}, {NAN, INFINITY, 3, 3});
  const Expr loss = nn::cross_entropy(logits, vec<int>({-100, 1}), {.label_smoothing = 0.5});
  EXPECT_NEAR(values(loss)[0], std::numbers::ln2, 1e-6);
  EXPECT_EQ(values(grad(loss, logits)), (Doubles{0, 0, 0.25, -0.25}));

  const Expr of_none = nn::cross_entropy(logits, vec<int>({-100, -100}));
  EXPECT_TRUE(std::isnan(values(of_none)[0]));
  EXPECT_EQ(values(grad(of_none, logits)), (Doubles{0, 0, 0, 0}));
}

TEST(TransformerArguments, KeepTheirTypesAndMayBeEmpty) {
  const nn::RMSNorm norm(nn::Module(Random(0), bf16), 4);
  const Tensor none = eval(nn::rope(norm(zeros({2, 0, 4}, bf16)), arange(0)));
  EXPECT_EQ(none.dtype(), bf16);
  EXPECT_EQ(none.shape(), (Shape{2, 0, 4}));
  EXPECT_EQ(eval(nn::rope(zeros({3, 0}), arange(3))).shape(), (Shape{3, 0}));
  const Expr total = nn::cross_entropy(zeros({0, 3}, f16), zeros(0, u8), nn::Reduction::sum);
  EXPECT_EQ(eval(total).item<float>(), 0);
  EXPECT_EQ(eval(nn::cross_entropy(ones({2, 1}), zeros(2, u8), {})).item<float>(), 0);
}

TEST(TransformerArguments, AreChecked) {
  const nn::Module model(Random(0));
  const Expr x = ones({2, 4});
  EXPECT_ERROR(ShapeError, "the last axes have to be [3]", nn::RMSNorm(model / "a", 3)(x));
  EXPECT_ERROR(Error, "RMSNorm: eps is -1", nn::RMSNorm(model / "b", 3, {.eps = -1}));
  EXPECT_ERROR(ShapeError, "an even width", nn::rope(ones({2, 3}), arange(2)));
  EXPECT_ERROR(ShapeError, "do not broadcast to [2]", nn::rope(x, ones({3, 2})));
  EXPECT_ERROR(ShapeError, "[..., positions, width]", nn::rope(ones({5, 3, 4}), arange(5)));
  EXPECT_ERROR(Error, "the base 0 is not", nn::rope(x, arange(2), 0));
  EXPECT_ERROR(Error, "the label smoothing 2",
               nn::cross_entropy(x, arange(2), {.label_smoothing = 2}));
  EXPECT_ERROR(Error, "only integer targets", nn::cross_entropy(x, x, {.ignore_index = 0}));
  EXPECT_ERROR(IndexError, "the index -100 is out of range",
               eval(nn::cross_entropy(x, vec<int>({0, -100}), {.ignore_index = -1})));
}

}  // namespace
}  // namespace muricea::test
