// Calls that C++, NumPy or PyTorch would lead one to write: each is right, or is refused.
#include <cmath>
#include <sstream>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

template <class Options>
concept TakesAList = requires { Options{1, 1}; };
static_assert(TakesAList<nn::AdamOptions> && !TakesAList<Sliding> && !TakesAList<Counting> &&
              !TakesAList<nn::PoolOptions> && !TakesAList<nn::ConvOptions> &&
              !TakesAList<nn::AttentionOptions>);

template <class T>
concept CanBeACount = requires(T count) { linspace(0, 1, count); };
template <class T>
concept CanBeAnAxis = requires(Expr x, T axis) { top_k(x, 1, axis); };
template <class T>
concept CanBeKeepdims =
    requires(Expr x, T flag) { var(x, 0, flag); } || requires(Expr x, T flag) { norm(x, 0, flag); };
static_assert(CanBeACount<int> && !CanBeACount<double> && CanBeAnAxis<int> && !CanBeAnAxis<bool> &&
              CanBeKeepdims<bool> && !CanBeKeepdims<int>);

// A reference into a temporary would dangle in a range-for.
template <class... Results>
constexpr bool kAreCopies = (!std::is_reference_v<Results> && ...);
static_assert(
    kAreCopies<decltype(Tensor().shape()), decltype(Tensor().strides()), decltype(Expr().shape()),
               decltype(Variable().shape()), decltype(Graph({}, {}).inputs()),
               decltype(Graph({}, {}).outputs()), decltype(Graph({}, {}).updates()),
               decltype(Random(0).state()), decltype(Checkpoint().add({})),
               decltype(nn::Context().updates()), decltype(nn::SGD({}).parameters())>);

TEST(Habits, ATemporarysPartsOutliveIt) {
  std::int64_t count = 1;
  for (const std::int64_t size : tensor(f32, {2, 3}).shape()) count *= size;
  for (const Expr& output : Graph({}, {ones({5})}).outputs()) count *= output.shape()[0];
  EXPECT_EQ(count, 30);

  const Variable w(vec({1}), "w");
  const auto& state = Checkpoint().add({w});
  state.assign({{"w", vec({2})}});
  EXPECT_EQ(w.value().item<int>(), 2);
}

TEST(Habits, ABracedListOfIndicesKeepsItsAxis) {
  const Tensor x = tensor<int>({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(matches(eval(take(x, {1}, 0)), {i32, {1, 2}, {3, 4}}));
  EXPECT_TRUE(matches(eval(take(x, 1, 0)), {i32, {2}, {3, 4}}));
  EXPECT_TRUE(matches(eval(take(x, {3, 0})), {i32, {2}, {4, 1}}));
}

TEST(Habits, APointerOfAnotherTypeIsNotReadAsBits) {
  std::vector<float> floats = {1, 2};
  const std::uint16_t half_one = 0x3c00;
  EXPECT_ERROR(TypeError, "tensor: the pointer is to f32, not f16",
               tensor(f16, {2}, floats.data(), 2));
  EXPECT_ERROR(TypeError, "borrow: the pointer is to f32, not i32",
               borrow(floats.data(), i32, {2}));
  EXPECT_ERROR(Error, "tensor: the pointer for f32[2] is null", tensor(f32, {2}, nullptr, 2));
  EXPECT_EQ(borrow(&half_one, f16, {}).item<int>(), 1);
  EXPECT_EQ(borrow(floats.data(), c64, {}).item<std::complex<float>>(), std::complex<float>(1, 2));
  EXPECT_EQ(borrow(static_cast<void*>(floats.data()), i32, {}).item<int>(), 0x3f800000);
}

TEST(Habits, AVastViewPrintsWithoutACopy) {
  const std::vector<int> values = {1, 2};
  const Tensor vast = borrow(&values[1], {std::int64_t{1} << 50, 2}, {0, -1});
  EXPECT_TRUE(contains((std::ostringstream() << vast).str(), " [2, 1],\n ...,\n [2, 1],"));
}

TEST(Habits, APathDoesNotEndAtANul) {
  const std::filesystem::path folder = scratch_folder();
  const std::filesystem::path path = folder / std::string("x\0.npy", 6);
  EXPECT_ERROR(FileError, "NUL", save_npy(path, vec({1})));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
  save_npy(folder / "x", vec({1}));
  EXPECT_ERROR(FileError, "NUL", load_npy(path));
}

}  // namespace
}  // namespace muricea::test
