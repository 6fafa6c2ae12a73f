// The tiles that cover an index space in pieces of their own choosing, at sizes that take each of
// their forms: transposes, stencils in a volume, and stencils that end in a reduction.
#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

using reference::Sizes;

class TileShapes : public OnTargets {
 protected:
  // Compares the fused graph with one kernel for each op on the CPU. The inputs are small whole
  // numbers, so the order of a sum does not matter. Returns the plan.
  std::string compare(DType dtype, const Sizes& shape,
                      const std::function<Exprs(const Expr&)>& build, const Options& options = {}) {
    const Tensor given = to_tensor(reference::cast(whole_array(shape), dtype));
    const Expr x = input("x", dtype, shape);
    const Graph graph({x}, build(x));
    const Machine fused = machine(graph, options);
    const std::vector<Tensor> found = fused.run({given});
    const std::vector<Tensor> expected =
        MachineState::make(graph, {.placement = Placement::cpu, .steps_per_pass = 1},
                           {.fuse = false})
            .run({given});
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(found[i].to_vector<double>() == expected[i].to_vector<double>())
          << "result " << i << " for " << x << "\n"
          << fused.explain();
    }
    return fused.explain();
  }

  static Array whole_array(const Sizes& shape) {
    std::mt19937_64 random(shape.size());
    return reference::tabulate(
        i32, shape, [&](const Sizes&) { return static_cast<reference::Real>(random() % 100); });
  }
};

INSTANTIATE_TEST_SUITE_P(, TileShapes, testing::Values(Target::cpu, Target::fake_gpu, Target::cuda),
                         testing::PrintToStringParamName());

TEST_P(TileShapes, PermuteShortAndOddAxes) {
  struct Permutation {
    DType dtype;
    Sizes shape;
    std::vector<std::int64_t> order;
  };
  const std::vector<Permutation> permutations = {
      {f32, {6, 5, 20, 132}, {3, 1, 0, 2}},
      {f32, {7, 9, 5, 11, 13}, {4, 2, 0, 3, 1}},
      {u8, {2, 112, 96, 3}, {0, 3, 1, 2}},
      {u8, {2, 3, 112, 96}, {0, 2, 3, 1}},
      {u8, {176, 144, 3}, {1, 0, 2}},
      {boolean, {272, 400}, {1, 0}},
      {f16, {3, 136, 200}, {0, 2, 1}},
      {bf16, {131, 67, 6}, {1, 0, 2}},
      {i16, {5001, 5}, {1, 0}},
      {f64, {9, 70, 34}, {2, 1, 0}},
      {f64, {101, 99, 2}, {1, 0, 2}},
      {c128, {150, 130}, {1, 0}},
      {f32, {500, 6, 18}, {0, 2, 1}},
      {f32, {4, 4, 4, 4, 4, 4, 4}, {6, 5, 4, 3, 2, 1, 0}},
  };
  for (const auto& [dtype, shape, order] : permutations) {
    const Array x = reference::cast(whole_array(shape), dtype);
    const Expr given = input("x", dtype, shape);
    const Machine permuting = machine(Graph({given}, {transpose(given, order)}));
    EXPECT_TRUE(matches(permuting.run({to_tensor(x)})[0],
                        reference::transpose(x, {order.begin(), order.end()})))
        << given;
  }
}

TEST_P(TileShapes, TransposeOperandsOfSeveralSizesAndAlignments) {
  compare(u8, {164, 132}, [](const Expr& x) {
    const Expr flipped = transpose(slice(x, 1, 131, 3, -1));
    const Expr unaligned = transpose(slice(x, 1, 1, 129));
    const Expr direct = slice(reshape(x, {132, 164}), 0, 0, 128);
    return Exprs{cast(transpose(slice(x, 1, 0, 128)), f32) * unaligned + direct, flipped};
  });
}

Expr star(const Expr& u, int radius, const Border& border) {
  Expr total = -u;
  for (int reach = 1; reach <= radius; ++reach) {
    for (const int k : {reach, -reach}) {
      total = total + shift(u, {k, 0, 0}, border) + 2 * shift(u, {0, k, 0}, border) -
              shift(u, {0, 0, k}, border);
    }
  }
  return total;
}

TEST_P(TileShapes, TakeSeveralStepsOfTwoStatesInAVolume) {
  const auto leapfrog = [](const Expr& x) {
    return repeat(7, {x, x}, [&](const Exprs& s) {
      return Exprs{2 * s[0] - s[1] + x * star(s[0], 1, Border::constant), s[0]};
    });
  };
  EXPECT_TRUE(contains(compare(i32, {50, 100, 200}, leapfrog), "steps a pass"));
  compare(i32, {5, 3, 17}, leapfrog);
}

TEST_P(TileShapes, HoldAWideHaloInAVolume) {
  const auto wide = [](const Expr& x) {
    return Exprs{star(x, 4, {Border::wrap, Border::mirror, Border::clamp})};
  };
  EXPECT_TRUE(contains(compare(f64, {13, 70, 45}, wide), "neighbours"));
  compare(u8, {9, 40, 272}, [](const Expr& x) { return Exprs{star(x, 1, Border::clamp)}; });
}

Expr five_points(const Expr& u, const Border& border) {
  return 4 * u - shift(u, {0, 1}, border) - shift(u, {0, -1}, border) - shift(u, {1, 0}, border) -
         shift(u, {-1, 0}, border);
}

TEST_P(TileShapes, ReduceWhatAStencilComputes) {
  const auto product = [](const Expr& x) {
    const Expr applied = five_points(x + 1, Border::constant);
    return Exprs{applied, sum(x * applied) / 4};
  };
  const auto extremes_of_each = [](const Expr& x) {
    const Expr scale = slice(slice(x, 1, 0, 1), 2, 0, 1);
    const Expr applied = five_points(x, Border::wrap) * scale + 50'000;
    return Exprs{min(applied, {1, 2}, true) + scale, max(-applied, {1, 2}, true)};
  };
  const auto in_a_line = [](const Expr& x) { return Exprs{sum(x * shift(x, 2, Border::mirror))}; };
  const auto in_a_volume = [](const Expr& x) { return Exprs{sum(star(x, 1, Border::clamp))}; };
  for (const std::string& plan :
       {compare(f64, {301, 263}, product), compare(f32, {3, 40, 52}, extremes_of_each),
        compare(i32, {100'001}, in_a_line), compare(i32, {2, 40, 70, 36}, in_a_volume)}) {
    EXPECT_TRUE(contains(plan, "neighbours"));
    EXPECT_FALSE(contains(plan, "elementwise")) << plan;
  }
}

// The two leading axes merge into one, which is then the only axis long enough for the lanes.
TEST_P(TileShapes, KeepTheRowsOfAReductionApartIfItsAxesAreShort) {
  compare(f32, {4, 5, 11, 12, 13},
          [](const Expr& x) { return Exprs{sum(five_points(x, Border::clamp), {2, 3, 4})}; });
}

TEST_P(TileShapes, ComputeALargeStencilAgainRatherThanStoreIt) {
  const auto step = [](const Expr& x) {
    const Expr applied = five_points(x, Border::constant);
    return Exprs{sum(x - sum(x * applied) % 7 * applied)};
  };
  const std::string large = compare(i64, {2048, 1024}, step);
  if (GetParam() != Target::cpu) return;  // elsewhere the plan also lists the input's transfer
  EXPECT_FALSE(contains(large, "i64[2048,1024]"));
  EXPECT_TRUE(contains(compare(i64, {256, 512}, step), "i64[256,512]"));
}

TEST_P(TileShapes, LeaveTheHaloOutOfAReductionUnderAMemoryLimit) {
  if (GetParam() == Target::cpu) GTEST_SKIP() << "the limit is a device's";
  for (const Border& border : {Border::clamp, Border::wrap}) {
    const auto totals = [&](const Expr& x) {
      const Expr applied = five_points(x, border) + 1000;
      return Exprs{sum(applied * cast(x, i64)), min(applied), max(-applied), applied};
    };
    const std::string plan = compare(i32, {701, 500}, totals, {.device_memory_limit = 1 << 20});
    EXPECT_TRUE(contains(plan, "tiles"));
  }
}

}  // namespace
}  // namespace muricea::test
