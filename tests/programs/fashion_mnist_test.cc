#include <cstdlib>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(FashionMnist, Target::cpu, Target::cuda);

TEST_P(FashionMnist, IsClassifiedByTheNearestTrainingImage) {
  setenv("MURICEA_FASHION_MNIST", "/usr/share/datasets/fashion-mnist", /*replace=*/0);
  if (!std::filesystem::exists(std::getenv("MURICEA_FASHION_MNIST")))
    GTEST_SKIP() << "dataset-fashion-mnist is not installed, or in MURICEA_FASHION_MNIST";
  const std::string placement = GetParam() == Target::cuda ? "require_cuda" : "cpu";
  const Outcome outcome = shell("MURICEA_PLACEMENT=" + placement +
                                " examples/nearest --data \"$MURICEA_FASHION_MNIST\"");
  EXPECT_TRUE(ends_with_status(outcome, 0, "8497 of 10000 right"));
  EXPECT_TRUE(contains(outcome.output, "[18094, 8572, 285, 8903, 21043]"));
  EXPECT_TRUE(contains(outcome.output, "device:   " + name_of(GetParam())));
}

}  // namespace
}  // namespace muricea::test
