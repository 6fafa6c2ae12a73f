#include <cstdlib>
#include <tuple>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/random_rule.h"

namespace muricea::test {
namespace {

constexpr int kRuleBatches = 16;

class RandomRules : public TargetTest, public testing::WithParamInterface<std::tuple<Target, int>> {
  Target target() const override { return std::get<0>(GetParam()); }
};

TEST_P(RandomRules, EqualPlainLoopsBitForBit) {
  const char* setting = std::getenv("MURICEA_RANDOM_GRAPHS");
  const long usual = std::get<0>(GetParam()) == Target::cpu ? 400 : 96;
  const long total = setting != nullptr ? std::strtol(setting, nullptr, 10) : usual;
  for (long seed = std::get<1>(GetParam()); seed < total; seed += kRuleBatches) {
    const RandomRule rule = random_rule(seed);
    const Machine compiled = machine(rule.graph);
    const std::vector<Tensor> results = compiled.run(rule.inputs);
    for (std::size_t i = 0; i < results.size(); ++i) {
      ASSERT_TRUE(results[i].to_vector<double>() == rule.expected[i].to_vector<double>())
          << "seed " << seed << ", " << rule.description << ", field " << i << '\n'
          << compiled.explain();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomRules,
                         testing::Combine(testing::Values(Target::cpu, Target::fake_gpu,
                                                          Target::cuda),
                                          testing::Range(0, kRuleBatches)),
                         [](const auto& info) {
                           return std::to_string(std::get<1>(info.param)) + "_" +
                                  name_of(std::get<0>(info.param));
                         });

}  // namespace
}  // namespace muricea::test
