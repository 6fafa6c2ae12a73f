// Training in mixed precision, against the losses that pytorch_gpt.py has from PyTorch's autocast.
#include "muricea/models/gpt.h"

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(SmallGpt, Target::cpu, Target::fake_gpu);

TEST_P(SmallGpt, FollowsPyTorchsLossesForFiftySteps) {
  const auto stored = load_safetensors("tests/nn/pytorch_gpt.safetensors");
  const nn::Module model(Random(0));
  const models::Gpt gpt(model,
                        {.tokens = 32, .positions = 16, .width = 32, .heads = 2, .layers = 2});
  Checkpoint(model.variables()).assign(stored);
  const nn::AdamW adamw(model.parameters());
  const Expr number = input("number", i64, {});
  const Expr rows = take(stored.at("batches"), number, 0);
  const Expr loss = gpt.loss(slice(rows, 1, 0, 16), slice(rows, 1, 1, 17));
  const Machine step = machine(
      Graph({number}, {loss}, adamw.step(nn::clip_grad_norm(grad(loss, model.parameters()), 1))));

  const Doubles rates = stored.at("rates").to_vector<double>();
  const Doubles losses = stored.at("losses").to_vector<double>();
  ASSERT_LT(losses.at(49), 0.6 * losses[0]);
  for (int i = 0; i < 50; ++i) {
    const double rate =
        nn::warmup_cosine(i, {.peak = 5e-3, .warmup_steps = 5, .total_steps = 50, .end = 5e-4});
    EXPECT_NEAR(rate, rates[i], 1e-15) << i;
    adamw.set_learning_rate(rate);
    EXPECT_NEAR(step.run({i})[0].item<double>(), losses[i], 0.01 * losses[i]) << i;
  }
}

TEST(WarmupCosine, StaysAtItsEndAndChecksItsOptions) {
  EXPECT_EQ(nn::warmup_cosine(0, {.peak = 2, .total_steps = 4}), 2);
  EXPECT_EQ(nn::warmup_cosine(9, {.warmup_steps = 4, .total_steps = 4, .end = 0.5}), 0.5);
  EXPECT_ERROR(Error, "total_steps is 0", nn::warmup_cosine(0, {}));
  EXPECT_ERROR(Error, "include the warm-up",
               nn::warmup_cosine(0, {.warmup_steps = 5, .total_steps = 4}));
  EXPECT_ERROR(Error, "the step -1", nn::warmup_cosine(-1, {.total_steps = 4}));
}

}  // namespace
}  // namespace muricea::test
