// What a training step keeps in memory. Each test also compares with the unfused program.
// The sizes are just large enough for the rules to apply.
#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

constexpr std::int64_t kSide = 1024;

class TrainingTraffic : public OnTargets {
 protected:
  Expr operand(const Shape& shape, DType dtype) {
    data_.push_back(eval(normal(rng_, shape, dtype), {.placement = Placement::cpu}));
    return inputs_.emplace_back(input("x" + std::to_string(inputs_.size()), dtype, shape));
  }

  /// Returns the dtype of each value of at least kSide² elements that the program stores, by
  /// instruction. Sums may be taken in another order when they are fused, so the results are
  /// compared within `tolerance` of the largest.
  std::vector<std::vector<DType>> large_stores(const std::vector<Expr>& outputs, double tolerance) {
    const Graph graph(inputs_, outputs);
    const Machine fused = machine(graph);
    const std::vector<Tensor> found = fused.run(data_);
    const std::vector<Tensor> plain = machine(graph, {}, /*fuse=*/false).run(data_);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Expr expected = cast(plain[i], f32);
      EXPECT_LE(values(max(abs(found[i] - expected)) / max(abs(expected)))[0], tolerance) << i;
    }
    std::vector<std::vector<DType>> stores;
    const Program& program = *MachineState::of(fused).lowered.program;
    for (const Instruction& instruction : program.instructions) {
      std::vector<DType> own;
      for (const ValueId output : instruction.outputs) {
        const TensorType& type = program.values[output].type;
        if (type.shape.count() >= kSide * kSide) own.push_back(type.dtype);
      }
      if (!own.empty()) stores.push_back(own);
    }
    return stores;
  }

 private:
  Random rng_{3};
  std::vector<Expr> inputs_;
  std::vector<Tensor> data_;
};
INSTANTIATE_TEST_SUITE_P(, TrainingTraffic, testing::Values(Target::cpu),
                         testing::PrintToStringParamName());

using Stores = std::vector<std::vector<DType>>;

TEST_P(TrainingTraffic, CrossEntropyStoresOnlyItsGradient) {
  const Expr logits = operand({kSide, kSide}, bf16);
  const Expr loss = nn::cross_entropy(logits, arange(kSide));
  EXPECT_EQ(large_stores({loss, grad(loss, logits)}, 1e-2), Stores{{bf16}});
}

TEST_P(TrainingTraffic, AnActivationKeepsOnlyItsRoundedOperand) {
  const Expr x = operand({kSide, 8}, bf16);
  const Expr wide = nn::linear(x, operand({kSide, 8}, bf16), operand({kSide}, bf16));
  const Expr y = nn::linear(nn::gelu_tanh(wide), operand({8, kSide}, bf16));
  // The first two are the sums and their rounding, which a backend merges.
  EXPECT_EQ(large_stores({y, vjp({y}, {x}, {y})[0]}, 1e-2),
            (Stores{{f32}, {bf16}, {bf16}, {bf16}, {bf16}}));
}

TEST_P(TrainingTraffic, AResidualAndItsNormAreOneKernelEachWay) {
  const Expr x = operand({kSide, kSide}, f32);
  const Expr total = x + operand({kSide, kSide}, bf16);
  const nn::LayerNorm norm(nn::Module(Random(0)), kSide);
  const Expr y = nn::linear(cast(norm(total), bf16), operand({8, kSide}, bf16));
  const std::vector<Expr> gradients =
      vjp({y, total}, {x, norm.weight}, {y, operand({kSide, kSide}, f32)});
  EXPECT_EQ(large_stores({y, gradients[0], gradients[1]}, 1e-2),
            (Stores{{f32, bf16}, {bf16}, {f32}}));
}

TEST_P(TrainingTraffic, WeightsAreCastTogetherIfTheyAllStayInMemory) {
  std::vector<Expr> weights;
  weights.reserve(3);
  Expr y = operand({8, kSide}, bf16);
  const Expr x = y;
  for (int layer = 0; layer < 3; ++layer) {
    weights.emplace_back(Variable(full({kSide, kSide}, (layer + 1.0) / kSide, f32)));
    y = relu(matmul(y, cast(weights.back(), bf16)));
  }
  EXPECT_EQ(large_stores({y}, 1e-2), (Stores{{bf16}, {bf16}, {bf16}}));
  EXPECT_EQ(large_stores({y, vjp({y}, {x}, {y})[0]}, 1e-2)[0], std::vector<DType>(3, bf16));
}

TEST_P(TrainingTraffic, TheGradientOfSplitHeadsIsOneCopy) {
  const Expr x = operand({2 * kSide, 3 * kSide / 2}, bf16);
  std::vector<Expr> parts = split(x, 3, 1);
  std::vector<Expr> gradients;
  gradients.reserve(parts.size());
  for (Expr& part : parts) {
    part = swapaxes(reshape(part, {2 * kSide, 8, -1}), 0, 1);
    gradients.push_back(operand(part.shape(), bf16));
  }
  EXPECT_EQ(large_stores(vjp(parts, {x}, gradients), 0), Stores{{bf16}});
}

TEST(TrainingMemory, WeightsAreNotCastAheadOfAnEarlierPeak) {
  const Expr x = input("x", bf16, {4 * kSide, 8});
  const Expr early = matmul(matmul(x, transpose(x)), x);
  const auto weight = [] { return cast(Variable(tensor(f32, {kSide, kSide})), bf16); };
  const auto arena_bytes = [&x](const std::vector<Expr>& outputs) {
    const Machine machine(Graph({x}, outputs), {.placement = Placement::cpu});
    return MachineState::of(machine).executor.plan()->memory.host.arena_bytes;
  };
  EXPECT_EQ(arena_bytes({early, matmul(weight(), weight())}), arena_bytes({early}));
}

TEST(TrainingMemory, TheGradientOfTheLogitsTakesTheirPlace) {
  constexpr std::int64_t kClasses = 16 * kSide + 3;
  const Expr x = input("x", f32, {kSide, 16});
  const Variable weight(normal(Random(1), {kClasses, 16}));
  const Expr loss =
      nn::cross_entropy(nn::linear(cast(tanh(x), bf16), cast(weight, bf16)), arange(kSide));
  const Graph graph({x}, {loss, grad(loss, x)});
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->needs_no_scratch = true;
  const Machine step = machine_with(gpu, graph, {.placement = Placement::require_cuda});
  EXPECT_LT(step.stats().peak_device_bytes, byte_size(bf16, {kSide, kClasses}) * 5 / 4)
      << step.explain();

  const Tensor given = eval(normal(Random(2), x.shape()), {.placement = Placement::cpu});
  const Expr expected =
      MachineState::make(graph, {.placement = Placement::cpu}, {.fuse = false}).run({given})[1];
  // The second run is replayed.
  for (int run = 0; run < 2; ++run) {
    const Expr found = copy_to(step.run({given})[1], Device::cpu());
    EXPECT_LT(eval(max(abs(found - expected)) / max(abs(expected)), {.placement = Placement::cpu})
                  .item<double>(),
              1e-2);
  }
}

}  // namespace
}  // namespace muricea::test
