#include "muricea/backends/cuda/matmul/choice.h"

#include <array>
#include <random>

#include "muricea/tests/support/cards.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/matmuls.h"

namespace muricea::test {
namespace {

using cuda::MatmulMethod;

const cuda::MatmulChooser kOnAnH100 = chooser_for(cuda::kH100);

Matmul square_of(DType dtype, std::int64_t side, std::int64_t k, Precision precision = {}) {
  return product_of(dtype, {side, k}, {k, side}, precision);
}

MatmulMethod best(const Matmul& product, const cuda::MatmulChooser& chooser = kOnAnH100) {
  return chooser.choices(product)[0].variant.method;
}

TEST(MatmulChoice, SplitsOnlyLargeFullPrecisionProductsOnHopper) {
  EXPECT_EQ(best(square_of(f32, 4096, 256)), MatmulMethod::split);
  EXPECT_EQ(best(square_of(f32, 4096, 255)), MatmulMethod::blas);
  EXPECT_EQ(best(square_of(f32, 256, 4096)), MatmulMethod::blas);
  EXPECT_EQ(best(square_of(f32, 4096, 256, Precision::ieee)), MatmulMethod::blas);
  EXPECT_EQ(best(square_of(f32, 4096, 256), chooser_for(kRtx4090)), MatmulMethod::blas);
  EXPECT_EQ(best(square_of(f32, 4096, 256), chooser_for(cuda::kH100, {.spare_memory = true})),
            MatmulMethod::blas);
  EXPECT_EQ(best(square_of(f64, 32, 32), chooser_for(kT4)), MatmulMethod::rows);
  EXPECT_EQ(best(square_of(i32, 4096, 256)), MatmulMethod::plain);
  EXPECT_EQ(best(square_of(i32, 4, 256)), MatmulMethod::fused);
}

TEST(MatmulChoice, SlicesSmallLinearLayersAndBatchesOfThem) {
  const auto layer = [](DType dtype, std::int64_t rows, std::int64_t width) {
    const Expr x = input("x", dtype, {rows, width});
    const Expr w = input("w", dtype, {512, width});
    return best(first_matmul(Graph({x, w}, {matmul(x, transpose(w))})));
  };
  EXPECT_EQ(layer(f32, 32, 384), MatmulMethod::sliced);
  const Expr x = input("x", f32, {4, 16, 256});
  const Expr w = input("w", f32, {4, 512, 256});
  EXPECT_EQ(best(first_matmul(Graph({x, w}, {matmul(x, swapaxes(w, 1, 2))}))),
            MatmulMethod::sliced);
  EXPECT_EQ(layer(f32, 7, 384), MatmulMethod::sliced);
  EXPECT_EQ(layer(f32, 33, 384), MatmulMethod::sliced);
  EXPECT_EQ(layer(f32, 32, 385), MatmulMethod::sliced);
  EXPECT_EQ(layer(f64, 32, 384), MatmulMethod::blas);
  EXPECT_EQ(best(product_of(f32, {32, 384}, {384, 512})), MatmulMethod::sliced);
}

TEST(MatmulChoice, SlicesOnlyWhatTheCardFinishesInMicroseconds) {
  EXPECT_EQ(best(square_of(f32, 512, 256)), MatmulMethod::sliced);
  EXPECT_EQ(best(square_of(f32, 512, 256), chooser_for(kT4)), MatmulMethod::blas);
  EXPECT_EQ(best(square_of(f32, 512, 256, Precision::tf32)), MatmulMethod::blas);
  EXPECT_EQ(best(square_of(f32, 512, 1024)), MatmulMethod::blas);
  EXPECT_EQ(best(square_of(f32, 64, 4096)), MatmulMethod::blas);
  EXPECT_EQ(best(product_of(f32, {1024, 1024}, {1024, 1})), MatmulMethod::blas);
}

TEST(MatmulChoice, GivesSectionsOnlyToSlicedTiles) {
  const auto gated = [](DType dtype, std::int64_t rows, std::int64_t width) {
    const Expr x = input("x", dtype, {rows, width});
    const Expr w = input("w", dtype, {2 * width, width});
    const std::vector<Expr> halves = split(matmul(x, transpose(w)), 2, 1);
    return kOnAnH100.choice(chain_of(Graph({x, w}, {halves[0] * sigmoid(halves[1])})));
  };
  EXPECT_EQ(gated(f32, 16, 256).value().variant.method, MatmulMethod::sliced);
  EXPECT_FALSE(gated(f64, 16, 16));
  EXPECT_FALSE(gated(f32, 4096, 1024));
}

TEST(MatmulChoice, TakesTensorTilesWhereCublasIsSlowOrCannotRunTheEpilogue) {
  EXPECT_EQ(best(square_of(bf16, 4096, 1024)), MatmulMethod::blas);
  EXPECT_EQ(best(square_of(bf16, 4096, 1025)), MatmulMethod::tensor);
  EXPECT_EQ(best(square_of(i8, 4096, 1024)), MatmulMethod::tensor);
  EXPECT_EQ(best(square_of(i8, 4096, 1024), chooser_for(kRtx4090)), MatmulMethod::tensor);
  EXPECT_EQ(best(square_of(i8, 4096, 1024), chooser_for(kT4)), MatmulMethod::plain);
  EXPECT_EQ(best(square_of(f16, 4096, 1025), chooser_for(cuda::kH100, {.spare_memory = true})),
            MatmulMethod::blas);

  const auto takes_gelu = [](std::int64_t rows, std::int64_t width) {
    const Expr x = input("x", bf16, {rows, width});
    const Expr w = input("w", bf16, {3072, width});
    const Expr bias = input("bias", bf16, {3072});
    return kOnAnH100.choice(chain_of(Graph({x, w, bias}, {nn::gelu(nn::linear(x, w, bias))})))
        .has_value();
  };
  EXPECT_TRUE(takes_gelu(8192, 768));
  // So few tiles would leave most of the card idle.
  EXPECT_FALSE(takes_gelu(128, 4096));
}

TEST(MatmulChoice, ReadsBytesThatAreCastTo32BitsAsTheyAre) {
  const Expr a = input("a", i8, {600, 700});
  const Matmul product =
      first_matmul(Graph({a}, {matmul(cast(a, i32), transpose(cast(a, i32)))}), Precision::ieee);
  EXPECT_EQ(product.dtype, i8);
  EXPECT_EQ(product.result_dtype(), i32);
  EXPECT_EQ(best(product), MatmulMethod::tensor);
}

TEST(MatmulChoice, TakesOneLaunchOfItsOwnOverManyShortCallsOfCublas) {
  const auto by_heads = [](std::int64_t side) {
    const Expr x = input("x", f32, {64, side, 12, 200});
    const Expr heads = transpose(x, {0, 2, 1, 3});
    return best(first_matmul(Graph({x}, {matmul(heads, transpose(heads, {0, 1, 3, 2}))})));
  };
  EXPECT_EQ(by_heads(128), MatmulMethod::plain);
  EXPECT_EQ(by_heads(1024), MatmulMethod::blas);
}

TEST(MatmulChoice, WeighsLaunchesAgainstTheCardsRateForTheDtype) {
  const auto by_heads = [](DType dtype, const cuda::CardAttributes& card) {
    const Expr x = input("x", dtype, {64, 128, 12, 200});
    const Expr heads = transpose(x, {0, 2, 1, 3});
    return best(first_matmul(Graph({x}, {matmul(heads, transpose(heads, {0, 1, 3, 2}))})),
                chooser_for(card));
  };
  EXPECT_EQ(by_heads(f32, kRtx4090), MatmulMethod::plain);
  EXPECT_EQ(by_heads(f64, kRtx4090), MatmulMethod::blas);
  EXPECT_EQ(by_heads(f32, kT4), MatmulMethod::blas);
}

TEST(MatmulChoice, TakesAPinOverATuningAndATuningOnlyWhereItMayRun) {
  cuda::MatmulChooser chooser = kOnAnH100;
  chooser.tuned = [](const Matmul&) { return cuda::Winners{{MatmulMethod::split}}; };
  EXPECT_EQ(best(square_of(f32, 256, 256), chooser), MatmulMethod::split);
  EXPECT_EQ(chooser.choices(square_of(f32, 256, 256))[0].origin, "tuned");
  EXPECT_EQ(best(square_of(f32, 256, 252), chooser), MatmulMethod::sliced);

  chooser.policy.pinned = Blocking{.rows = 128, .depth = 16};
  const std::vector pinned = chooser.choices(square_of(f32, 256, 256));
  ASSERT_EQ(pinned.size(), 1);
  EXPECT_EQ(pinned[0].variant.blocking, (Blocking{.rows = 128, .depth = 16}));
  EXPECT_ERROR(Error, "for c128 it needs 100.0 KiB of shared memory, and a block has 48.0 KiB",
               chooser.choices(square_of(c128, 256, 256)));
}

TEST(MatmulChoice, SaysWhenItSparesMemory) {
  const cuda::MatmulChooser sparing = chooser_for(cuda::kH100, {.spare_memory = true});
  EXPECT_EQ(sparing.choices(square_of(f32, 4096, 256))[0].origin, "to spare memory");
  EXPECT_EQ(sparing.choices(square_of(f32, 4096, 255))[0].origin, "");
}

TEST(MatmulChoice, GivesATailToOurTemplateIfThatWasCloseOrCublasIsMissing) {
  const Expr x = input("x", f32, {600, 200});
  const MatmulChain layer = chain_of(Graph({x}, {relu(matmul(x, transpose(x)))}));
  cuda::MatmulChooser chooser = kOnAnH100;
  EXPECT_FALSE(chooser.choice(layer));
  cuda::Winners winners = {{MatmulMethod::blas}};
  chooser.tuned = [&winners](const Matmul&) { return winners; };
  EXPECT_FALSE(chooser.choice(layer));
  winners.push_back({MatmulMethod::plain, {.rows = 32}});
  EXPECT_EQ(chooser.choice(layer).value().variant, winners[1]);
  EXPECT_EQ(best(layer.stages[0].matmul, chooser), MatmulMethod::blas);

  winners.clear();
  chooser.has_blas = [] { return false; };
  EXPECT_EQ(chooser.choice(layer).value().variant.method, MatmulMethod::plain);
}

TEST(MatmulChoice, GivesTheLibraryOnlyATailThatIsItsBias) {
  using Epilogue = std::function<std::vector<Expr>(const Expr&, const Expr&)>;
  const auto merges = [](DType dtype, const Shape& shape, const Epilogue& tail) {
    const Expr x = input("x", dtype, {1000, 200});
    const Expr bias = input("bias", dtype, shape);
    const auto choice =
        kOnAnH100.choice(chain_of(Graph({x, bias}, tail(matmul(x, transpose(x)), bias))));
    return choice && cuda::is_library(choice->variant.method);
  };
  const Epilogue add = [](const Expr& y, const Expr& bias) { return std::vector{bias + y}; };
  EXPECT_TRUE(merges(f32, {1000}, add));
  EXPECT_TRUE(merges(f32, {1, 1000}, add));
  EXPECT_FALSE(merges(f64, {1000}, add));
  EXPECT_FALSE(merges(bf16, {1000}, add));
  EXPECT_FALSE(merges(f32, {1000, 1}, add));
  EXPECT_FALSE(merges(f32, {1000, 1000}, add));
  EXPECT_FALSE(merges(f32, {}, add));
  for (const Epilogue& other : std::vector<Epilogue>{
           [](const Expr& y, const Expr& bias) { return std::vector{y - bias}; },
           [](const Expr& y, const Expr& bias) { return std::vector{relu(y + bias)}; },
           [](const Expr& y, const Expr& bias) { return std::vector{y, y + bias}; },
           [](const Expr& y, const Expr& bias) {
             return std::vector{y + slice(bias, 0, 999, -1001, -1)};
           },
           [](const Expr& y, const Expr& bias) {
             return std::vector{reshape(y, {10000, 100}) + slice(bias, 0, 0, 100)};
           },
       }) {
    EXPECT_FALSE(merges(f32, {1000}, other));
  }
}

TEST(PinnedBlocking, ThatBreaksARuleIsAnErrorOnAnyDevice) {
  const auto pin = [](const Blocking& blocking) {
    return eval(ones({2}), {.placement = Placement::cpu, .blocking = blocking});
  };
  EXPECT_ERROR(Error,
               "Options::blocking is 96 x 64 x 8, 4 x 4 a thread: rows is 96, not a power of two "
               "from 16 to 512",
               pin({.rows = 96}));
  EXPECT_ERROR(Error, "thread_rows is 0", pin({.thread_rows = 0}));
  EXPECT_ERROR(Error, "unroll is 32, not a power of two from 1 to 8", pin({.unroll = 32}));
  EXPECT_ERROR(Error, "max_registers is 300", pin({.max_registers = 300}));
  EXPECT_ERROR(Error, "that is 16 x 4 threads", pin({.thread_columns = 16}));
  EXPECT_ERROR(Error, "that is 64 x 64 threads", pin({.rows = 256, .columns = 256}));
  EXPECT_ERROR(Error, "of shared memory", pin({.depth = 64}));
}

// Each that the tuner tries, and the ends of what may be pinned.
std::vector<Blocking> all_blockings() {
  std::vector<Blocking> all = {{16, 32, 4, 4, 4, 1, false, 32},
                               {128, 128, 4, 4, 4, 0, true, 255},
                               {64, 64, 64, 4, 4, 8, false, 0},
                               {64, 512, 4, 16, 16, 2, true, 0}};
  for (const cuda::MatmulVariant& each : cuda::candidates_for(square_of(f32, 4096, 4096), 90)) {
    if (each.method == MatmulMethod::plain) all.push_back(each.blocking);
  }
  return all;
}

class EachBlocking : public TargetTest, public testing::WithParamInterface<std::size_t> {
 protected:
  Target target() const override { return Target::cuda; }

  // Small integers, so that the result is exact.
  void check(const reference::Sizes& sizes, bool turn_a, bool turn_b) {
    const auto [batch, m, n, k] = std::array{sizes[0], sizes[1], sizes[2], sizes[3]};
    std::mt19937_64 random(GetParam());
    const Array a = reference::cast(random_array(i8, {batch, m, k}, Fill::indices, random), f32);
    const Array b = reference::cast(random_array(i8, {batch, k, n}, Fill::indices, random), f32);
    const auto operand = [](const Array& x, bool turn) {
      return turn ? transpose(to_tensor(reference::transpose(x, {0, 2, 1})), {0, 2, 1})
                  : Expr(to_tensor(x));
    };
    const Machine pinned = machine(Graph({}, {matmul(operand(a, turn_a), operand(b, turn_b))}),
                                   {.blocking = all_blockings()[GetParam()]});
    EXPECT_TRUE(matches(pinned.run()[0], reference::matmul(a, b))) << Shape(sizes);
    if (Shape(sizes).count() > 0) {
      EXPECT_TRUE(contains(pinned.explain(), "(pinned)"));
    }
  }
};

TEST_P(EachBlocking, IsRightOnRaggedSkinnyBatchedAndEmptyShapes) {
  check({2, 260, 132, 72}, false, false);
  for (const reference::Sizes& sizes : std::vector<reference::Sizes>{{1, 259, 131, 67},
                                                                     {1, 3, 521, 5},
                                                                     {5, 301, 2, 3},
                                                                     {1, 2, 3, 1001},
                                                                     {0, 3, 3, 3},
                                                                     {2, 0, 5, 3},
                                                                     {1, 4, 5, 0}}) {
    check(sizes, true, true);
  }
}

INSTANTIATE_TEST_SUITE_P(, EachBlocking, testing::Range<std::size_t>(0, all_blockings().size()));

}  // namespace
}  // namespace muricea::test
