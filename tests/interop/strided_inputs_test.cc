// Inputs that are not row-major are read where they lie, and give the results of dense ones.
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

constexpr std::int64_t kRows = 140;
constexpr std::int64_t kColumns = 132;
constexpr std::int64_t kPitch = 160;

struct Layout {
  std::int64_t first;
  Strides strides;
};

const Layout kColumnMajor = {0, {1, kRows}};
const Layout kPitched = {0, {kPitch, 1}};
const Layout kUnalignedBlock = {kPitch + 1, {kPitch, 1}};
const Layout kUpsideDown = {(kRows - 1) * kPitch, {-kPitch, 1}};

class StridedInputs : public OnTargets {
 protected:
  Tensor view(const Layout& layout) {
    if (memory_.shape().count() == 0)
      memory_ = resident(eval(cast(arange(kPitch * kPitch) * 37 % 101, f32)));
    return borrow(memory_.data<float>() + layout.first, {kRows, kColumns}, layout.strides,
                  memory_.device());
  }

  // Returns the plan that read the strided input.
  std::string compare(const Machine& compiled, const Layout& layout) {
    const Tensor strided = view(layout);
    const std::vector<Tensor> expected =
        compiled.run({tensor<float>({kRows, kColumns}, strided.to_vector<float>())});
    const std::uint64_t transfers = compiled.stats().transfers;
    const std::vector<Tensor> found = compiled.run({strided});
    EXPECT_EQ(compiled.stats().transfers, transfers);
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(found[i].to_vector<double>() == expected[i].to_vector<double>())
          << "result " << i << " with the strides " << layout.strides;
    }
    return compiled.explain();
  }

  const Expr x_ = input("x", f32, {kRows, kColumns});

 private:
  Tensor memory_;
};

INSTANTIATE_TEST_SUITE_P(, StridedInputs, testing::Values(Target::cpu, Target::cuda),
                         testing::PrintToStringParamName());

TEST_P(StridedInputs, NeedNoCopyForElementwiseWorkAndReductions) {
  const Machine compiled = machine(Graph({x_}, {2 * x_ + 1, sum(cast(x_, i32), 1), argmax(x_)}));
  EXPECT_TRUE(contains(compare(compiled, kColumnMajor), "transposing"));
  for (const Layout& layout : {kColumnMajor, kPitched, kUnalignedBlock, kUpsideDown})
    EXPECT_FALSE(contains(compare(compiled, layout), "copy"));
  EXPECT_EQ(compiled.stats().runs, 10);
}

TEST_P(StridedInputs, NeedNoCopyForAMatmulOnAGpu) {
  const Machine compiled = machine(Graph({x_}, {matmul(transpose(x_), x_)}));
  for (const Layout& layout : {kColumnMajor, kUnalignedBlock}) {
    const bool copies = compare(compiled, layout).find("copy") != std::string::npos;
    EXPECT_EQ(copies, GetParam() == Target::cpu);
  }
  EXPECT_TRUE(contains(compare(compiled, kUpsideDown), "copy"));
}

TEST_P(StridedInputs, AreCopiedOnlyForWorkThatWouldBeSlowOrImpossible) {
  const Machine along_rows =
      machine(Graph({x_}, {x_ - shift(x_, {1, 1}), take(x_, vec<int>({5, 0, 139}), 0),
                           min(x_ - max(x_, 1, true), 1)}));
  EXPECT_FALSE(contains(compare(along_rows, kPitched), "copy"));
  EXPECT_TRUE(contains(compare(along_rows, kColumnMajor), "copy"));
  const Machine whole = machine(Graph({x_}, {cumsum(x_, 0), pad(x_, {{1, 2}, {0, 1}})}));
  EXPECT_TRUE(contains(compare(whole, kPitched), "copy"));
}

TEST_P(StridedInputs, GiveTheSameBitsWithAnyNumberOfThreads) {
  const Graph graph({x_}, {sum(sin(cast(x_, f64)), 1), matmul(x_, sin(arange(kColumns, f32)))});
  const std::vector<Tensor> alone = machine(graph, {.threads = 1}).run({view(kColumnMajor)});
  const std::vector<Tensor> shared = machine(graph, {.threads = 2}).run({view(kColumnMajor)});
  for (const int i : {0, 1}) EXPECT_EQ(alone[i].to_vector<double>(), shared[i].to_vector<double>());
}

TEST_P(StridedInputs, MayHaveANewLayoutInEachRun) {
  const Machine compiled = machine(Graph({x_}, {x_ + 1}));
  for (std::int64_t pitch = kPitch - 12; pitch <= kPitch; ++pitch)
    compare(compiled, {0, {pitch, 1}});
}

}  // namespace
}  // namespace muricea::test
