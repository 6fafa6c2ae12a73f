#include <cmath>
#include <sstream>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

std::string printed(const Tensor& x) {
  std::ostringstream text;
  text << x;
  return text.str();
}

TEST(Tensor, HasItsTypeAndLayout) {
  const Tensor x = tensor<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(x.shape(), (Shape{2, 3}));
  EXPECT_EQ(x.shape()[-1], 3);
  EXPECT_EQ(x.strides(), (Strides{3, 1}));
  EXPECT_EQ(x.dtype(), f32);
  EXPECT_EQ(x.device(), Device::cpu());
  EXPECT_EQ(x.data<float>()[4], 5);
}

TEST(Tensor, ConvertsWhenRead) {
  EXPECT_EQ(vec({-1.9F, 300, NAN}).to_vector<std::int8_t>(),
            (std::vector<std::int8_t>{-1, 127, 0}));
  EXPECT_EQ(vec({0, 0.5}).to_vector<bool>(), (std::vector{false, true}));
  EXPECT_EQ(vec<bool>({true, false}).to_vector<double>(), (Doubles{1, 0}));
  EXPECT_EQ(vec<std::uint64_t>({UINT64_MAX}).item<double>(), 0x1p64);
}

TEST(Tensor, RefusesMisuse) {
  EXPECT_ERROR(ShapeError, "tensor: the shape [2,2] takes 4 values, not 3",
               tensor<int>({2, 2}, {1, 2, 3}));
  EXPECT_ERROR(ShapeError, "item: f32[2] has 2 elements, not one", vec({1, 2}).item<float>());
  EXPECT_ERROR(TypeError, "f32[1] does not hold f64", vec({1}).data<double>());
  EXPECT_ERROR(ShapeError, "[2] has no axis 1", vec({1, 2}).shape()[1]);
}

TEST(Tensor, Prints) {
  EXPECT_EQ(printed(Tensor()), "f32[0] []");
  EXPECT_EQ(printed(tensor<bool>({}, {true})), "boolean[] true");
  EXPECT_EQ(printed(vec<std::complex<float>>({{1, -0.5}})), "c64[1] [1-0.5i]");
  EXPECT_EQ(printed(eval(cast(vec({0.1F, NAN, 1000}), f16))), "f16[3] [0.1, nan, 1000]");
  EXPECT_EQ(printed(tensor<int>({2, 1, 2}, {1, -20, 3, 4})),
            "i32[2,1,2]\n[[[  1, -20]],\n\n [[  3,   4]]]");
  EXPECT_EQ(printed(eval(arange(2000))), "i64[2000] [0, 1, 2, ..., 1997, 1998, 1999]");
}

}  // namespace
}  // namespace muricea::test
