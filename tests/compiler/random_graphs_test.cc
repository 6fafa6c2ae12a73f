#include <cstdlib>
#include <tuple>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/random_graph.h"

namespace muricea::test {
namespace {

constexpr int kBatches = 8;

class RandomGraphs : public TargetTest,
                     public testing::WithParamInterface<std::tuple<Target, int>> {
 protected:
  Target target() const override { return std::get<0>(GetParam()); }

  void check(const std::vector<DType>& dtypes) {
    const char* setting = std::getenv("MURICEA_RANDOM_GRAPHS");
    const long usual = target() == Target::cuda ? 48 : 320;  // a GPU compiles for each
    const long total = setting != nullptr ? std::strtol(setting, nullptr, 10) : usual;
    for (long seed = std::get<1>(GetParam()); seed < total; seed += kBatches) {
      const DType dtype = dtypes[seed / kBatches % dtypes.size()];
      const RandomGraph made = random_graph(seed, dtype);
      const Machine fused = machine(made.graph);
      const std::vector<Tensor> results = fused.run(made.inputs);
      const std::vector<Tensor> unfused = machine(made.graph, {}, /*fuse=*/false).run(made.inputs);
      for (std::size_t i = 0; i < results.size(); ++i) {
        ASSERT_TRUE(matches(results[i], to_array(unfused[i])))
            << "seed " << seed << ", output " << i << '\n'
            << fused.explain();
        if (!reference::is_integer(dtype)) continue;
        ASSERT_TRUE(matches(results[i], made.expected[i]))
            << "seed " << seed << ", output " << i << '\n'
            << fused.explain();
      }
    }
  }
};

TEST_P(RandomGraphs, OfIntegersEqualTheReferenceFusedOrNot) { check({i32, i8, i64, u16}); }

TEST_P(RandomGraphs, OfFloatsAreTheSameFusedOrNot) { check({f32, f16, f64, bf16}); }

INSTANTIATE_TEST_SUITE_P(, RandomGraphs,
                         testing::Combine(testing::Values(Target::cpu, Target::fake_gpu,
                                                          Target::cuda),
                                          testing::Range(0, kBatches)),
                         [](const auto& info) {
                           return std::to_string(std::get<1>(info.param)) + "_" +
                                  name_of(std::get<0>(info.param));
                         });

}  // namespace
}  // namespace muricea::test
