// The CPU's quicker ways, each at sizes that choose it.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(CpuWays, Target::cpu, Target::cpu_baseline, Target::cpu_avx2);

Array drawn(DType dtype, const reference::Sizes& shape) {
  std::mt19937_64 random(reference::count(shape));
  return random_array(dtype, shape, Fill::moderate, random);
}

TEST_P(CpuWays, TransposeInSquaresWithRaggedEdges) {
  for (const DType dtype : {u8, f16, f32, f64, c128}) {
    const Array x = counting(dtype, {2, 131, 70}, 251);
    const Machine transposing = machine(Graph({}, {transpose(to_tensor(x), {0, 2, 1})}));
    EXPECT_TRUE(contains(transposing.explain(), "transposing"));
    EXPECT_TRUE(matches(transposing.run()[0], reference::transpose(x, {0, 2, 1}))) << dtype;
  }
}

TEST_P(CpuWays, LoadManyShortRunsAtOnce) {
  for (const DType dtype : {u8, i16, f16, f32, i64, c64}) {
    for (const std::int64_t length : {8, 13, 341}) {
      for (const reference::Sizes& shape : {reference::Sizes{37, 1, length}, {1, 5, 1}}) {
        const Array x = counting(dtype, shape, 251);
        const Array all = reference::map(dtype, {x, counting(dtype, {37, 5, length})},
                                         [](const reference::Values& both) { return both[0]; });
        const Graph graph({}, {broadcast_to(to_tensor(x), {37, 5, length})});
        EXPECT_TRUE(matches(machine(graph).run()[0], all)) << dtype << Shape(shape);
      }
    }
  }
}

TEST_P(CpuWays, RoundPairsOfOpsAsIfEachWereAlone) {
  const auto apply = [](int op, const auto& a, const auto& b) {
    return op == 0 ? a + b : op == 1 ? a - b : op == 2 ? a * b : a / b;
  };
  const std::vector<float> a = to_tensor(drawn(f32, {200})).to_vector<float>();
  const std::vector<float> b(a.rbegin(), a.rend());
  for (int choice = 0; choice < 32; ++choice) {
    const auto pair = [&](const auto& x, const auto& y, const auto& z) {
      const auto inner = apply(choice % 4, x, y);
      return choice < 16 ? apply(choice / 4, inner, z) : apply(choice / 4 - 4, z, inner);
    };
    const Expr x = input("x", f32, {200});
    const Expr y = input("y", f32, {200});
    const Expr z = input("z", f32, {});
    const auto results =
        machine(Graph({x, y, z}, {pair(x, y, z), pair(z, y, x)})).run({vec(a), vec(b), 0.7F});
    std::vector<float> first(a.size());
    std::vector<float> second(a.size());
    for (std::size_t i = 0; i < a.size(); ++i) {
      first[i] = pair(a[i], b[i], 0.7F);
      second[i] = pair(0.7F, b[i], a[i]);
    }
    EXPECT_EQ(results[0].to_vector<float>(), first) << choice;
    EXPECT_EQ(results[1].to_vector<float>(), second) << choice;
  }
}

TEST_P(CpuWays, RoundOpsRoundAFunctionAsIfEachWereAlone) {
  for (const DType dtype : {f32, f64}) {
    const Expr x = to_tensor(drawn(dtype, {3, 1101}));
    const Expr y = slice(to_tensor(drawn(dtype, {3, 1102})), 1, 1, 1102);
    const Expr top = max(x, 1, true);
    for (const Expr& inner : {x * y, x + y, x - 0.3, 0.3 - x, x * y + 2, 2 + x * y, x * 0.7 - y,
                              y - x * 0.7, x * y * y, (x + y) - x, x - top, top * x + y}) {
      for (const Expr& whole : {tanh(inner), exp(inner) * y, 3 * sigmoid(inner) * top}) {
        const Graph graph({}, {whole});
        EXPECT_EQ(machine(graph).run()[0].to_vector<double>(),
                  machine(graph, {}, /*fuse=*/false).run()[0].to_vector<double>())
            << instructions(machine(graph)).back();
      }
    }
  }
}

// Small whole numbers make every sum exact.
TEST_P(CpuWays, ApplyAProductsTailToEachTile) {
  const Array a = counting(f32, {401, 9}, 7);
  const Array b = counting(f32, {9, 270}, 5);
  const Array bias = counting(f32, {270}, 100);
  const Machine dense =
      machine(Graph({}, {relu(matmul(to_tensor(a), to_tensor(b)) - to_tensor(bias))}));
  const Array expected =
      reference::map(f32, {reference::matmul(a, b), bias}, [](const reference::Values& x) {
        return std::max<reference::Real>(x[0].real() - x[1].real(), 0);
      });
  EXPECT_TRUE(matches(dense.run()[0], expected));
  EXPECT_EQ(dense.stats().kernels, 1);
}

TEST_P(CpuWays, GoDownTheColumnsOfATallProduct) {
  const Array a = counting(f32, {2, 389, 128}, 11);
  const Array b = counting(f32, {2, 128, 260}, 7);
  const Array expected = reference::matmul(a, b);
  const Graph graph({}, {matmul(to_tensor(a), to_tensor(b))});
  for (const int threads : {1, 3})
    EXPECT_TRUE(matches(machine(graph, {.threads = threads}).run()[0], expected)) << threads;
}

TEST_P(CpuWays, PackAnOperandAgainThatChangedInPlace) {
  const Array a = counting(f32, {20, 9}, 7);
  const Expr y = input("y", f32, {9, 11});
  const Machine product = machine(Graph({y}, {matmul(to_tensor(a), y)}));
  const Tensor place = tensor(f32, {9, 11});
  for (const int period : {4, 5}) {
    const Array b = counting(f32, {9, 11}, period);
    std::ranges::copy(to_tensor(b).to_vector<float>(), place.data<float>());
    EXPECT_TRUE(matches(product.run({place})[0], reference::matmul(a, b))) << period;
  }
}

TEST_P(CpuWays, WidenAnOperandAsItIsPacked) {
  for (const DType dtype : {f16, bf16}) {
    for (const std::int64_t n : {3, 64, 277}) {
      const Array a = counting(dtype, {19, 403}, 2);
      const Array b = counting(dtype, {403, n}, 5);
      const Array expected = reference::matmul(a, b);
      const Tensor columns = to_tensor(reference::transpose(b, {1, 0}));
      EXPECT_TRUE(matches(evaluate(matmul(to_tensor(a), to_tensor(b))), expected)) << dtype << n;
      EXPECT_TRUE(matches(evaluate(matmul(to_tensor(a), transpose(columns))), expected))
          << dtype << n;
    }
  }
}

TEST_P(CpuWays, ReadALayersWeightsWhereTheyLie) {
  for (const DType dtype : {f32, bf16, f64}) {
    for (const std::int64_t m : {dtype == bf16 ? 30 : 17, 79}) {
      const Array a = drawn(dtype, {m, 403});
      const Array lines = drawn(dtype, {173, 403});
      const Expr x = input("x", dtype, a.shape);
      // Both operands are parts of larger matrices.
      const auto inside = [](const Expr& part) {
        const Variable whole(pad(part, {{1, 0}, {2, 3}}));
        return slice(slice(whole, 0, 1, INT64_MAX), 1, 2, -3);
      };
      const Expr sums = matmul(inside(to_tensor(a)), transpose(inside(to_tensor(lines))));
      const Machine bare = machine(Graph({}, {sums}), {.threads = 3});
      const Tensor found = bare.run()[0];
      EXPECT_TRUE(contains(bare.explain(), "transposed GEMM"));
      const Array rows = reference::transpose(lines, {1, 0});
      EXPECT_TRUE(matches(found, reference::matmul(a, rows), {is_half(dtype) ? 0.51 : 32, 40}));
      EXPECT_TRUE(matches(evaluate(matmul(to_tensor(a), to_tensor(rows))), to_array(found)));

      const Expr bias = to_tensor(drawn(dtype, {173}));
      const Machine layer =
          machine(Graph({x}, {relu(matmul(x, transpose(to_tensor(lines))) + bias)}));
      EXPECT_TRUE(matches(layer.run({to_tensor(a)})[0], to_array(evaluate(relu(found + bias)))));
    }
  }
}

TEST_P(CpuWays, MultiplyNarrowIntegersInPairs) {
  std::mt19937_64 random(1);
  for (const DType dtype : {i8, u8, i16, u16}) {
    const Array a = random_array(dtype, {23, 405}, Fill::wild, random);
    const Array b = random_array(dtype, {405, 71}, Fill::wild, random);
    const auto widened = [](const Array& x) {
      return reference::map(i32, {x}, [](const reference::Values& each) { return each[0]; });
    };
    const auto stored = [](const Array& x, bool is_transposed) -> Expr {
      if (!is_transposed) return to_tensor(x);
      return transpose(to_tensor(reference::transpose(x, {1, 0})));
    };
    for (int layouts = 0; layouts < 4; ++layouts) {
      const Expr left = stored(a, layouts % 2 == 1);
      const Expr right = stored(b, layouts / 2 == 1);
      EXPECT_TRUE(matches(evaluate(matmul(left, right)), reference::matmul(a, b))) << dtype;
      EXPECT_TRUE(matches(evaluate(matmul(cast(left, i32), cast(right, i32))),
                          reference::matmul(widened(a), widened(b))))
          << dtype;
    }
  }
}

TEST_P(CpuWays, CutADeepProductIntoParts) {
  const Array a = counting(f32, {5, 4999}, 7);
  const Array b = counting(f32, {4999, 3}, 11);
  const Machine deep = machine(Graph({}, {matmul(to_tensor(a), to_tensor(b))}));
  EXPECT_TRUE(contains(deep.explain(), "4 parts"));
  EXPECT_TRUE(matches(deep.run()[0], reference::matmul(a, b)));
}

TEST_P(CpuWays, GiveTheSameBitsWithAnyNumberOfThreads) {
  const Expr x = to_tensor(drawn(f32, {300, 517}));
  const Expr z = cast(slice(x, 0, 0, 90), c64);
  const Expr smoothed =
      repeat(5, x, [](const Expr& u) { return 0.3 * (u + shift(u, {1, 0}) + shift(u, {0, -1})); });
  const Graph graph(
      {},
      {tanh(matmul(x, transpose(x))), matmul(reshape(x, {6, -1}), reshape(x, {-1, 6})),
       real(matmul(z, transpose(z))), sum(exp(x)), sum(x, 0), softmax(x), smoothed, cumsum(x, 0)});
  const std::vector<Tensor> alone = machine(graph, {.threads = 1}).run();
  for (const int threads : {2, 7}) {
    const std::vector<Tensor> shared = machine(graph, {.threads = threads}).run();
    for (std::size_t i = 0; i < alone.size(); ++i) {
      EXPECT_TRUE(shared[i].to_vector<float>() == alone[i].to_vector<float>())
          << "output " << i << ", " << threads << " threads";
    }
  }
}

class InstructionSetVariable : public testing::Test {
 protected:
  void TearDown() override { unsetenv("MURICEA_INSTRUCTION_SET"); }

  static std::string plan_with(const char* setting) {
    setenv("MURICEA_INSTRUCTION_SET", setting, /*replace=*/1);
    return Machine(Graph({}, {sum(arange(9))})).explain();
  }
};

TEST_F(InstructionSetVariable, ForcesALowerOneAndNeverAHigher) {
  const std::vector<const cpu::KernelSet*> sets = cpu::usable_kernel_sets();
  for (const cpu::KernelSet* set : sets)
    EXPECT_TRUE(contains(plan_with(set->name), std::string("cpu (") + set->name + ","));
  EXPECT_TRUE(contains(plan_with("avx512"), std::string("cpu (") + sets.back()->name + ","));
  EXPECT_ERROR(Error, "MURICEA_INSTRUCTION_SET is \"sse9\", not one of baseline, avx2, avx512",
               plan_with("sse9"));
}

TEST_P(CpuWays, TransposeSquaresWhoseSidesSpanSeveralAxes) {
  const reference::Sizes shape = {3, 50, 5, 9, 7};
  std::vector<std::int64_t> order = {0, 1, 2, 3, 4};
  for (int turn = 0; std::ranges::next_permutation(order).found; ++turn) {
    if (turn % 4 != 0) continue;
    const DType dtype = std::array{u8, bf16, f32, f64, i16}[turn % 5];
    const Array x = counting(dtype, shape, 251);
    const Graph graph({}, {transpose(to_tensor(x), Axes(order))});
    EXPECT_TRUE(
        matches(machine(graph).run()[0], reference::transpose(x, {order.begin(), order.end()})))
        << dtype << Axes(order);
  }
}

TEST_P(CpuWays, MultiplyManySmallMatricesInChunks) {
  for (const auto& [m, k, n] : {std::array{5, 5, 5}, {1, 16, 9}, {13, 7, 16}, {6, 9, 1}}) {
    for (int layout = 0; layout < 4; ++layout) {
      const DType dtype = std::array{f32, f16, f64, bf16}[(layout + m) % 4];
      const Array a = counting(dtype, {301, m, k}, 5);
      const Array b = counting(dtype, {301, k, n}, 3);
      const auto stored = [](const Array& x, bool transposed) -> Expr {
        if (!transposed) return to_tensor(x);
        return transpose(to_tensor(reference::transpose(x, {0, 2, 1})), {0, 2, 1});
      };
      const Machine all =
          machine(Graph({}, {matmul(stored(a, layout & 1), stored(b, layout & 2))}));
      EXPECT_TRUE(contains(all.explain(), "small matrices"));
      EXPECT_TRUE(matches(all.run()[0], reference::matmul(a, b))) << dtype << m << ' ' << layout;
    }
  }
}

TEST_P(CpuWays, CutADeepProductOfHalvesIntoParts) {
  const Array a = counting(f16, {5, 5000}, 2);
  const Array b = counting(f16, {5000, 6}, 2);
  const Machine deep = machine(Graph({}, {matmul(to_tensor(a), to_tensor(b))}));
  EXPECT_TRUE(contains(deep.explain(), "parts"));
  EXPECT_TRUE(matches(deep.run()[0], reference::matmul(a, b)));
}

TEST_P(CpuWays, CountLongLinesOfNarrowElements) {
  for (const DType dtype : {u8, i8, i16, f16, bf16}) {
    const std::int64_t length = size_of(dtype) == 1 ? 131 : 70001;
    const Tensor x = to_tensor(drawn(dtype, {1, length}));
    const Machine sorting = machine(Graph({}, {sort(x)}));
    EXPECT_TRUE(contains(sorting.explain(), "counting sort"));
    std::vector<double> expected = x.to_vector<double>();
    std::ranges::sort(expected);
    EXPECT_EQ(sorting.run()[0].to_vector<double>(), expected) << dtype;
  }
}

TEST_P(CpuWays, ScatterDoublesWhosePartialSumsOverflow) {
  const Expr sums = scatter_add(zeros({2}, f64), vec<std::int32_t>({0, 1, 0, 0, 1, 1}),
                                vec<double>({1e308, 1e30, 1e308, -1e308, 0.5, -1e30}));
  EXPECT_EQ(machine(Graph({}, {sums})).run()[0].to_vector<double>(), (std::vector{1e308, 0.5}));
}

}  // namespace
}  // namespace muricea::test
