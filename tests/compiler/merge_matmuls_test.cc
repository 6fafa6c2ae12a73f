#include "muricea/compiler/planning/merge_matmuls.h"

#include <algorithm>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/matmuls.h"

namespace muricea::test {
namespace {

using Outputs = std::vector<Expr>;

// How many instructions the first product is merged from, and how many values they store.
std::pair<std::size_t, std::size_t> merging(const std::function<Outputs(const Expr&)>& after) {
  const Expr x = input("x", f32, {8, 8});
  const Machine machine(Graph({x}, after(x)), {.placement = Placement::cpu});
  const Program& program = *MachineState::of(machine).lowered.program;
  const auto merged =
      MatmulMerger(program).merge(0, program.instructions.size(), [](const auto&) { return true; });
  if (!merged) return {1, 1};
  return {merged->count, merged->instruction.outputs.size()};
}

#define EXPECT_MERGES(count, stored, ...)  \
  EXPECT_EQ(merging([](const Expr& x) {    \
              const Expr y = matmul(x, x); \
              return Outputs{__VA_ARGS__}; \
            }),                            \
            (std::pair<std::size_t, std::size_t>{count, stored}))

TEST(MatmulMerging, TakesTailsAndFurtherProductsOfTheSameRows) {
  EXPECT_MERGES(2, 1, relu(y + x));
  EXPECT_MERGES(2, 2, y, relu(y));
  EXPECT_MERGES(4, 1, tanh(matmul(tanh(y), x)));
  EXPECT_MERGES(2, 1, matmul(y, transpose(x)));
}

TEST(MatmulMerging, StopsWhereARowWouldReadAnother) {
  EXPECT_MERGES(1, 1, y + transpose(y));
  EXPECT_MERGES(1, 1, softmax(y));
  EXPECT_MERGES(1, 1, y + shift(y, 1));
  EXPECT_MERGES(1, 1, matmul(x, y));
  EXPECT_MERGES(1, 1, matmul(transpose(y), x));
  EXPECT_MERGES(1, 1, matmul(reshape(y, {4, 16}), reshape(x, {16, 4})));
  EXPECT_MERGES(1, 1, -slice(y, 0, 0, 4));
  EXPECT_MERGES(2, 2, matmul(y, x) + y);
}

TEST(MatmulMerging, TakesATailThatReadsWholeSectionsOfTheColumns) {
  EXPECT_MERGES(2, 1, slice(y, 1, 0, 4) * tanh(slice(y, 1, 4, 8)));
  EXPECT_MERGES(2, 1, slice(y, 1, 2, 4) - slice(y, 1, 6, 8));
  EXPECT_MERGES(1, 1, slice(y, 1, 0, 4) * slice(y, 1, 2, 6));
  EXPECT_MERGES(1, 1, slice(y, 1, 0, 1) * slice(y, 1, 1, 2));
  EXPECT_MERGES(2, 2, y, slice(y, 1, 0, 4) * slice(y, 1, 4, 8));
}

// The bias and the rounding of a large 16-bit layer are an instruction of their own.
TEST(MatmulMerging, JoinsTheInstructionsOfATailAndRepeatsTheFirstForEachSection) {
  const Expr x = input("x", bf16, {4, 256, 8});
  const Expr w = input("w", bf16, {1024, 8});
  const Expr bias = input("bias", bf16, {1024});
  const Expr layer = nn::linear(x, w, bias);
  const auto offsets_of_loads = [&](const Outputs& outputs) {
    std::vector<std::int64_t> offsets;
    const MatmulChain chain = chain_of(Graph({x, w, bias}, outputs));
    for (const Step& step : chain.stages[0].epilogue.steps) {
      if (step.is<step::Load>()) offsets.push_back(step.map.offset);
    }
    return offsets;
  };
  const Outputs halves = split(layer, 2, -1);
  EXPECT_EQ(offsets_of_loads({layer, tanh(layer)}), std::vector<std::int64_t>{0});
  EXPECT_EQ(offsets_of_loads({halves[0] * halves[1]}), (std::vector<std::int64_t>{0, 512}));
}

TEST(MatmulMerging, FindsATailThatHasToWaitForOtherWork) {
  const Expr x = input("x", f32, {8, 8});
  const auto order = [&x](const Expr& y) {
    return instructions(Machine(Graph({x}, {y}), {.placement = Placement::cpu}));
  };
  EXPECT_EQ(order(matmul(x, x) + cumsum(x, 0)), (Strings{"cumsum", "matmul", "add"}));
  EXPECT_EQ(order(sum(matmul(x, x) + cumsum(x, 0))), (Strings{"matmul", "cumsum", "add, sum"}));
}

TEST(MatmulMerging, GivesWayToThePartsIfTheKernelFails) {
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->takes_chains = true;
  const Expr x = ones({2, 2}) + vec({1, 2});
  const Machine machine =
      machine_with(gpu, Graph({}, {matmul(x, x) + 1}), {.placement = Placement::require_cuda});
  EXPECT_EQ(machine.run()[0].to_vector<double>(), (Doubles{11, 16, 11, 16}));
}

class MergedMatmuls : public TargetTest {
 protected:
  Target target() const override { return Target::cuda; }

  // On small integers, which every method multiplies exactly, against the CPU.
  void check(DType dtype, const std::vector<Shape>& shapes, const std::string& method,
             const std::function<Outputs(const Outputs&)>& build, const Options& options = {}) {
    const Random rng(1);
    const Options cpu = {.placement = Placement::cpu};
    Outputs inputs;
    std::vector<Tensor> given;
    for (const Shape& shape : shapes) {
      inputs.push_back(input("x", dtype, shape));
      given.push_back(eval(cast(floor(uniform(rng, shape) * 5) - 2, dtype), cpu));
    }
    const Graph graph(inputs, build(inputs));
    const Machine merged = machine(graph, options);
    const std::vector<Tensor> expected = Machine(graph, cpu).run(given);
    const std::vector<Tensor> found = merged.run(given);
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(found[i].to_vector<double>() == expected[i].to_vector<double>())
          << shapes[0] << i;
    }
    EXPECT_TRUE(contains(merged.explain(), method));
    // All from the product on is one action.
    const auto last = std::get<Compute>(MachineState::of(merged).executor.plan()->actions.back());
    const Strings labels = instructions(merged);
    EXPECT_EQ(last.instruction, std::ranges::find(labels, "matmul") - labels.begin())
        << merged.explain();
  }

  static Outputs dense_layer(const Outputs& x) {
    const Expr y = matmul(x[0], x[1]);
    return {y, relu(y + x[2]) * x[3], cast(y, f64) / 4};
  }
};

TEST_F(MergedMatmuls, SplitOnesHaveATail) {
  for (const std::int64_t n : {1501, 1502}) {
    check(f32, {{1283, 520}, {520, n}, {n}, {1283, n}}, "split f32", dense_layer);
  }
}

TEST_F(MergedMatmuls, TilesThatTheGuardRejectsHaveItToo) {
  check(f32, {{1283, 520}, {520, 1500}, {1500}, {1283, 1}}, "split f32", dense_layer);
  const Expr tiny = where(equal(reshape(arange(1280 * 512), {1280, 512}), 7), 1e-30, 1.0);
  const Expr y = matmul(evaluate(tiny), evaluate(ones({512, 1280}))) + arange(1280, f32);
  const Machine guarded = machine(Graph({}, {y}));
  EXPECT_TRUE(contains(guarded.explain(), "split f32"));
  const Doubles found = guarded.run()[0].to_vector<double>();
  EXPECT_EQ(found[5], 511 + 5);
  EXPECT_EQ(found[1280 + 5], 512 + 5);
  EXPECT_EQ(found.back(), 512 + 1279);
}

TEST_F(MergedMatmuls, SmallIntegerOnesHaveATailThatSeesWrappedSums) {
  for (const std::int64_t n : {67, 68}) {
    check(i8, {{2, 70, 200}, {2, 200, n}, {n}, {70, 1}}, "tiles of", dense_layer);
  }
}

TEST_F(MergedMatmuls, TailsMayGatherPadAndCompare) {
  const auto tail = [](const Outputs& x) {
    const Expr y = matmul(x[0], x[1]);
    const Expr looked_up = take(x[2], cast(clip(y, -9, 8), i32), 0);
    return Outputs{looked_up + concat({x[3], zeros({70, 3})}, 1), y > arange(67, f32)};
  };
  check(f32, {{70, 30}, {30, 67}, {9}, {70, 64}}, "(pinned)", tail, {.blocking = Blocking{}});
}

TEST_F(MergedMatmuls, ComplexOnesHaveATail) {
  const auto tail = [](const Outputs& x) {
    return Outputs{imag(matmul(x[0], x[1]) * x[2] * vec<std::complex<float>>({{0, 1}}))};
  };
  check(c64, {{70, 30}, {30, 68}, {68}}, "(pinned)", tail, {.blocking = Blocking{}});
}

TEST_F(MergedMatmuls, DropoutInATailDrawsAsItDoesAlone) {
  const auto dropped = [this](const Options& options) {
    const Expr x = input("x", f32, {70, 300});
    const Expr y = matmul(x, evaluate(ones({300, 67})));
    const Machine once = machine(Graph({x}, {y * (uniform(Random(5), y.shape()) < 0.5)}), options);
    EXPECT_EQ(once.explain().find("matmul; random") != std::string::npos,
              options.blocking.has_value());
    return once.run({evaluate(ones({70, 300}))})[0].to_vector<double>();
  };
  EXPECT_EQ(dropped({.blocking = Blocking{}}), dropped({.precision = Precision::tf32}));
}

TEST_F(MergedMatmuls, ABiasAloneIsTheLibrarysEpilogue) {
  const auto layer = [](const Outputs& x) { return Outputs{matmul(x[0], x[1]) + x[2]}; };
  check(f32, {{1024, 96}, {96, 1000}, {1000}}, "cuBLASLt", layer);
  check(f32, {{3, 571, 101}, {3, 101, 667}, {667}}, "cuBLASLt", layer);
  check(f32, {{571, 100}, {3, 100, 668}, {668}}, "cuBLASLt", layer);
}

TEST_F(MergedMatmuls, SmallOnesOfAnyWidthsAreOneKernel) {
  for (const DType dtype : {f32, f64}) {
    check(dtype, {{37, 19}, {37, 101}, {101}, {7, 101}, {7, 7}, {7, 200}}, "row by row",
          [](const Outputs& x) {
            const Expr hidden = relu(matmul(transpose(x[0]), x[1]) + x[2]);
            Expr y = matmul(hidden, transpose(x[3]));
            for (int i = 0; i < 5; ++i) y = clip(matmul(y, x[4]) - i, -9, 9);
            return Outputs{hidden, matmul(y, x[5])};
          });
  }
}

TEST_F(MergedMatmuls, FewRowsByALayersWeightsTakeTheirTail) {
  check(f32, {{19, 260}, {301, 260}, {301}, {19, 301}}, "sliced tiles", [](const Outputs& x) {
    return Outputs{relu(matmul(x[0], transpose(x[1])) + x[2]) + x[3]};
  });
}

TEST_F(MergedMatmuls, BriefOnesTakeTheirTail) {
  check(f32, {{50, 260}, {260, 604}, {604}, {50, 604}}, "sliced tiles",
        [](const Outputs& x) { return Outputs{relu(matmul(x[0], x[1]) + x[2]) + x[3]}; });
}

TEST_F(MergedMatmuls, SectionsOfBriefOnesMeetInTheirTail) {
  for (const auto& [sections, rows, width, is_turned] : {std::tuple{4, 64, 256, false},
                                                         {3, 50, 301, false},
                                                         {3, 5, 70, true},
                                                         {2, 130, 260, true}}) {
    const Shape weight = is_turned ? Shape{sections * width, 260} : Shape{260, sections * width};
    check(f32, {{rows, 260}, weight, {sections * width}, {rows, width}}, "sliced tiles",
          [count = sections, turn = is_turned](const Outputs& x) {
            Expr state = x[3];
            for (const Expr& gate :
                 split(matmul(x[0], turn ? transpose(x[1]) : x[1]) + x[2], count, 1))
              state = 2 * state + gate;
            return Outputs{state, state};
          });
  }
}

// The bias and the rounding of so large a layer are an instruction of their own.
TEST_F(MergedMatmuls, TensorTilesTakeALayerAndWhatFollowsIt) {
  check(bf16, {{3, 700, 200}, {1032, 200}, {1032}, {3, 700, 1032}}, "mma tiles",
        [](const Outputs& x) {
          const Expr layer = nn::linear(x[0], x[1], x[2]);
          return Outputs{layer, relu(layer) * x[3]};
        });
  check(f16, {{2050, 200}, {200, 1031}, {2050, 1}}, "mma tiles", [](const Outputs& x) {
    return Outputs{cast(matmul(x[0], x[1]), f32) * x[2] + arange(1031, f32)};
  });
}

TEST_F(MergedMatmuls, TensorTilesTakeAGate) {
  for (const bool is_turned : {false, true}) {
    check(bf16, {{2000, 200}, is_turned ? Shape{200, 2032} : Shape{2032, 200}, {2032}}, "mma tiles",
          [is_turned](const Outputs& x) {
            const Expr layer = nn::linear(x[0], is_turned ? transpose(x[1]) : x[1], x[2]);
            const Outputs halves = split(layer, 2, 1);
            const Expr gated = relu(halves[0]) * halves[1];
            return is_turned ? Outputs{gated} : Outputs{layer, gated};
          });
  }
}

TEST_F(MergedMatmuls, TensorTilesSumBytesIn32Bits) {
  for (const DType dtype : {i8, u8}) {
    check(dtype, {{600, 700}, {700, 660}, {660}}, "mma tiles", [](const Outputs& x) {
      return Outputs{matmul(cast(x[0] * 50, i32), cast(x[1] * 50, i32)) * x[2]};
    });
  }
}

TEST_F(MergedMatmuls, InALoopAreOneLaunchAStep) {
  // With a shorter sum, the whole loop would be one kernel.
  const Expr turn = eval(roll(eye(8), 1, 1), {.placement = Placement::cpu});
  const Machine loop =
      machine(Graph({}, {repeat(5, tensor<float>({1, 8}, {0, 1, 2, 3, 4, 5, 6, 7}),
                                [&](const Expr& v) { return 2 * matmul(v, turn); })}));
  EXPECT_EQ(loop.run()[0].to_vector<double>(), (Doubles{96, 128, 160, 192, 224, 0, 32, 64}));
  EXPECT_EQ(loop.stats().kernels, 5);
}

}  // namespace
}  // namespace muricea::test
