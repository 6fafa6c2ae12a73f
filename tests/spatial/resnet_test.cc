#include "muricea/models/resnet.h"

#include <cstdlib>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(PretrainedResNet, Target::cpu, Target::cuda);

// resnet_logits.py has the same two pictures.
TEST_P(PretrainedResNet, GivesPyTorchsLogits) {
  const char* folder = std::getenv("MURICEA_RESNET50");
  if (folder == nullptr) GTEST_SKIP() << "MURICEA_RESNET50 is not set";
  const nn::Module module(Random(0));
  const models::ResNet net(module);
  Checkpoint(module.variables()).load(std::filesystem::path(folder) / "model.safetensors");

  const Expr places = arange(224, f64);
  const Expr planes = reshape(arange(6, f64), {2, 3, 1, 1});
  const Expr squares = square(expand_dims(places, 1) - 90) + square(places - 30 * planes);
  const Expr x = input("x", f32, squares.shape());
  nn::Context context;
  const Tensor logits =
      machine(Graph({x}, {net(x, context)})).run({eval(cast(2 * sin(squares / 400), f32))})[0];
  const Tensor expected = load_npy("tests/spatial/resnet_logits.npy");
  EXPECT_LT(eval(max(abs(Expr(logits) - expected))).item<double>(), 1e-4);
}

}  // namespace
}  // namespace muricea::test
