// One small, ragged case for each kernel template. tools/bundled/sanitize runs these
// under compute-sanitizer.
#include "muricea/tests/support/cases/case_writing.h"
#include "muricea/tests/support/cases/definitions.h"
#include "muricea/tests/support/cases/functions.h"
#include "muricea/tests/support/cases/op_cases.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

using reference::Beyond;
using reference::Sizes;

class EachTemplate : public OnTargets {
 protected:
  // Compares the results with the reference, on integer inputs so that they have to be exact.
  // `method` is what `explain()` has to say on a GPU. Returns the number of instructions.
  std::size_t compare(const std::string& method, const std::vector<Sizes>& shapes,
                      const std::function<Exprs(const Exprs&)>& build,
                      const std::function<Arrays(const Arrays&)>& expected) {
    std::mt19937_64 random(shapes.size());
    Exprs inputs;
    Arrays arrays;
    std::vector<Tensor> tensors;
    for (const Sizes& shape : shapes) {
      inputs.push_back(input("x", i32, shape));
      arrays.push_back(random_array(i32, shape, Fill::moderate, random));
      tensors.push_back(resident(to_tensor(arrays.back())));
    }
    const Machine compiled = machine(Graph(inputs, build(inputs)));
    const std::vector<Tensor> results = compiled.run(tensors);
    const Arrays wanted = expected(arrays);
    for (std::size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(matches(results.at(i), wanted[i]));
    if (GetParam() == Target::cuda) {
      EXPECT_TRUE(contains(compiled.explain(), method));
    }
    return instructions(compiled).size();
  }

  // For work that has to fuse into one instruction.
  void check(const std::string& method, const std::vector<Sizes>& shapes,
             const std::function<Exprs(const Exprs&)>& build,
             const std::function<Arrays(const Arrays&)>& expected) {
    EXPECT_EQ(compare(method, shapes, build, expected), 1);
  }

  // For work with one input and one result, in any number of instructions.
  void check_unary(const std::string& method, const Sizes& shape,
                   const std::function<Expr(const Expr&)>& build,
                   const std::function<Array(const Array&)>& expected) {
    compare(
        method, {shape}, [&](const Exprs& x) { return Exprs{build(x[0])}; },
        [&](const Arrays& x) { return Arrays{expected(x[0])}; });
  }

  void check_cumsum(const std::string& method, const Sizes& shape, int axis) {
    check_unary(
        method, shape, [axis](const Expr& x) { return cumsum(x, axis); },
        [axis](const Array& x) { return running_sums(x, axis); });
  }

  void check_top_k(const std::string& method, const Sizes& shape, std::int64_t k) {
    check_unary(
        method, shape, [k](const Expr& x) { return top_k(x, k).indices; },
        [k](const Array& x) { return best_of(x, k, 1, /*largest=*/true, /*positions=*/true); });
  }

  void check_sum_and_argmax(const std::string& method, const Sizes& shape, int axis) {
    check(
        method, {shape},
        [axis](const Exprs& x) { return Exprs{sum(x[0], axis), argmax(x[0], axis)}; },
        [axis](const Arrays& x) {
          return Arrays{
              reference::reduce(i64, x[0], {axis}, false,
                                [](const auto& row) { return reference::sum(row, i64); }),
              reference::reduce(i64, x[0], {axis}, false, [](const auto& row) {
                return static_cast<reference::Real>(reference::extreme_position(row, true));
              })};
        });
  }

  void check_three_passes(const Sizes& shape) {
    const auto less_extreme = [](const Array& x, bool largest) {
      const auto pick = [largest](const auto& row) {
        return row[reference::extreme_position(row, largest)];
      };
      return function("subtract").expected({x, reference::reduce(i32, x, {1}, true, pick)});
    };
    check(
        "rows", {shape},
        [](const Exprs& x) {
          const Expr below = x[0] - max(x[0], 1, true);
          return Exprs{below - min(below, 1, true)};
        },
        [&](const Arrays& x) { return Arrays{less_extreme(less_extreme(x[0], true), false)}; });
  }
};

INSTANTIATE_TEST_SUITE_P(, EachTemplate,
                         testing::Values(Target::cpu, Target::fake_gpu, Target::cuda),
                         testing::PrintToStringParamName());

Array added(const Array& a, const Array& b) { return function("add").expected({a, b}); }

TEST_P(EachTemplate, Elementwise) {
  for (const std::int64_t width : {131, 132}) {
    check(
        "elementwise", {{37, width}, {width}, {37, 1}},
        [](const Exprs& x) { return Exprs{x[0] + x[1] + x[2]}; },
        [](const Arrays& x) { return Arrays{added(added(x[0], x[1]), x[2])}; });
  }
}

TEST_P(EachTemplate, ElementwiseWithPrefetching) {
  constexpr int kSteps = 30;
  // The input is long but holds only the integers from -9 to 9, so each is worked out once.
  const auto expected = [](Array array) {
    reference::Values results;
    for (int x = -9; x <= 9; ++x) {
      reference::Real y = x;
      for (int step = 0; step < kSteps; ++step) y = reference::cast(y * y + x, i64, i32).real();
      results.emplace_back(y);
    }
    for (reference::Value& x : array.values) x = results.at(static_cast<std::size_t>(x.real() + 9));
    return array;
  };
  check_unary(
      "elementwise", {2'200'003},
      [](const Expr& x) {
        Expr y = x;
        for (int step = 0; step < kSteps; ++step) y = y * y + x;
        return y;
      },
      expected);
}

TEST_P(EachTemplate, Gather) {
  check(
      "elementwise", {{19, 7}, {333}}, [](const Exprs& x) { return Exprs{take(x[0], x[1], 0)}; },
      [](const Arrays& x) { return Arrays{reference::select(x[0], 0, whole_numbers(x[1]))}; });
}

TEST_P(EachTemplate, Transposing) {
  for (const std::int64_t rows : {21, 131}) {
    check(
        "transposing", {{rows, 67}, {67, rows}, {67, rows}},
        [](const Exprs& x) { return Exprs{x[0] + transpose(x[1]) + transpose(x[2])}; },
        [](const Arrays& x) {
          return Arrays{added(x[0], reference::transpose(added(x[1], x[2]), {1, 0}))};
        });
  }
}

TEST_P(EachTemplate, ShortRows) { check_sum_and_argmax("rows", {131, 9}, 1); }
TEST_P(EachTemplate, RowsInParts) { check_sum_and_argmax("parts", {100003}, 0); }
TEST_P(EachTemplate, ResidentRows) { check_three_passes({5, 1001}); }
TEST_P(EachTemplate, RowsTooLongToBeResident) { check_three_passes({2, 20004}); }
TEST_P(EachTemplate, Columns) { check_sum_and_argmax("columns", {37, 132}, 0); }
TEST_P(EachTemplate, ColumnsInParts) { check_sum_and_argmax("parts", {2001, 37}, 0); }
TEST_P(EachTemplate, FewLongColumns) { check_sum_and_argmax("parts", {17001, 44}, 0); }

TEST_P(EachTemplate, GuardedWindows) {
  check(
      "elementwise", {{3, 131}},
      [](const Exprs& x) { return Exprs{pad(x[0], {{0, 0}, {2, 1}}, 5)}; },
      [](const Arrays& x) {
        const auto fives = [](std::int64_t width) {
          return reference::tabulate(i32, {3, width}, [](const Sizes&) { return 5.0L; });
        };
        return Arrays{reference::concat({fives(2), x[0], fives(1)}, 1)};
      });
}

TEST_P(EachTemplate, BorderedLoads) {
  check_unary(
      "elementwise", {31, 131},
      [](const Expr& x) {
        return shift(x, {20, 50}, {Border::mirror, Border::wrap}) + shift(x, -70, Border::clamp);
      },
      [](const Array& x) {
        return added(reference::shift(x, {20, 50}, {{Beyond::mirror}, {Beyond::wrap}}),
                     reference::shift(x, {-70}, {{Beyond::clamp}}));
      });
}

TEST_P(EachTemplate, NeighboursInALine) {
  check_unary(
      "neighbours", {3001},
      [](const Expr& x) { return stencil(x, arange(5, i32), Border::mirror); },
      [](const Array& x) { return correlated(x, counting(i32, {5}), {{Beyond::mirror}}, i32); });
}

TEST_P(EachTemplate, NeighboursInAVolume) {
  const reference::Rims rims = {{Beyond::wrap}, {Beyond::clamp}, {Beyond::constant, 1}};
  check_unary(
      "neighbours", {2, 11, 14, 372},
      [&](const Expr& x) { return stencil(x, ones({3, 3, 3}, i32), border_of(rims)); },
      [&](const Array& x) {
        return correlated(x, {i32, {3, 3, 3}, reference::Values(27, 1)}, rims, i32);
      });
}

TEST_P(EachTemplate, SeveralStepsInAPlane) {
  constexpr int kSteps = 16;
  const auto build = [](const Expr& x) {
    return repeat(kSteps, x, [](const Expr& u) {
      return shift(u, {1, 1}, Border::wrap) - shift(u, {-1, -1}) * 3;
    });
  };
  const auto expected = [](Array u) {
    for (int step = 0; step < kSteps; ++step) {
      u = reference::map(i32,
                         {reference::shift(u, {1, 1}, {{Beyond::wrap}, {Beyond::wrap}}),
                          reference::shift(u, {-1, -1}, {{Beyond::constant}, {Beyond::constant}})},
                         [](const reference::Values& x) { return x[0] - x[1] * 3.0L; });
    }
    return u;
  };
  for (const std::int64_t width : {5, 371, 372})
    check_unary("8 steps a pass", {83, width}, build, expected);
}

TEST_P(EachTemplate, NeighboursInPairsOfBytes) {
  constexpr int kSteps = 3;
  const auto build = [](const Expr& x) {
    return repeat(kSteps, cast(x, u8), [](const Expr& u) {
      return stencil(u, reshape(arange(240, 249, u8), {3, 3}), Border::constant(200)) - (u > 99);
    });
  };
  const auto expected = [](const Array& x) {
    const Array weights = {u8, {3, 3}, {240, 241, 242, 243, 244, 245, 246, 247, 248}};
    const reference::Rims rims(2, {Beyond::constant, 200});
    Array u = reference::cast(x, u8);
    for (int step = 0; step < kSteps; ++step) {
      u = reference::map(u8, {correlated(u, weights, rims, u8), u}, [](const reference::Values& v) {
        return v[0].real() - (v[1].real() > 99 ? 1 : 0);
      });
    }
    return u;
  };
  for (const std::int64_t width : {797, 800})
    check_unary("neighbours", {35, width}, build, expected);
}

Edges even_edges(int bins, double low, double high) {
  Edges edges(bins + 1);
  for (int i = 0; i <= bins; ++i) edges[i] = low + i * (high - low) / bins;
  return edges;
}

TEST_P(EachTemplate, BinsInSharedMemory) {
  check_unary(
      "private bins", {2, 70001},
      [](const Expr& x) {
        return histogram(x, 7, -5, 9, {.axes = 1}) + histogram(x, 7, -9, 3, {.weights = x});
      },
      [](const Array& x) {
        const Array flat = reshaped(x, {reference::count(x.shape)});
        return added(counted({x}, even_edges(7, -5, 9)),
                     counted({flat, flat}, even_edges(7, -9, 3)));
      });
}

TEST_P(EachTemplate, BinsInGlobalMemory) {
  constexpr std::int64_t kBins = 50'000;
  check_unary(
      " bins", {5003}, [](const Expr& x) { return bincount(x + 9, kBins); },
      [](const Array& x) {
        Array counts = {i64, {kBins}, reference::Values(kBins)};
        for (const std::int64_t value : whole_numbers(x)) counts.values.at(value + 9) += 1;
        return counts;
      });
  const Edges edges = {-8, 0, 1, 7};
  check_unary(
      "bins in one block", {301, 7},
      [&](const Expr& x) { return histogram(x, edges, {.axes = 1}); },
      [&](const Array& x) { return counted({x}, edges); });
}

TEST_P(EachTemplate, ScanAlongRows) { check_cumsum("scan", {5, 77}, 1); }
TEST_P(EachTemplate, ScanOfARowInParts) { check_cumsum("parts", {17003}, 0); }
TEST_P(EachTemplate, ScanOfColumnsInParts) { check_cumsum("parts", {4501, 3}, 0); }

TEST_P(EachTemplate, SortingNetwork) { check_top_k("sorting network", {3, 901}, 901); }
TEST_P(EachTemplate, RadixSort) { check_top_k("radix sort", {2, 9001}, 9001); }
TEST_P(EachTemplate, CountingSort) {
  check_unary(
      "counting sort", {2, 9001}, [](const Expr& x) { return sort(cast(x, i8)); },
      [](const Array& x) {
        return best_of(reference::cast(x, i8), 9001, 1, /*largest=*/false, /*positions=*/false);
      });
}

TEST_P(EachTemplate, SelectionByGroups) { check_top_k("selection by groups", {2, 9001}, 45); }

// It needs more lines than the reference could sort in good time, so they are all one line.
TEST_P(EachTemplate, SelectionByWarps) {
  check_unary(
      "selection by warps", {1, 1025},
      [](const Expr& x) {
        const Expr places = top_k(broadcast_to(x, {4099, 1025}), 200).indices;
        return concat({min(places, 0, true), max(places, 0, true)});
      },
      [](const Array& x) {
        const Array places = best_of(x, 200, 1, /*largest=*/true, /*positions=*/true);
        return reference::concat({places, places}, 0);
      });
}

TEST_P(EachTemplate, RadixSelection) { check_top_k("radix selection", {2, 9001}, 1500); }

TEST_P(EachTemplate, ScatterOfFloats) {
  const auto check = [this](const char* method, const Sizes& shape, std::int64_t size) {
    const Sizes target = {size, shape[1]};
    check_unary(
        method, shape,
        [&](const Expr& x) { return scatter_add(zeros(target), x + 9, cast(x, f32)); },
        [&](const Array& x) {
          Array sums = {f32, target, reference::Values(reference::count(target))};
          std::int64_t i = 0;
          for (const std::int64_t value : whole_numbers(x))
            sums.values.at((value + 9) * shape[1] + i++ % shape[1]) += static_cast<double>(value);
          return sums;
        });
  };
  check("bins in one block", {77, 3}, 20);
  check("private bins", {2001, 33}, 20);
  check("cached bins", {40'001, 1}, 30'000);
}

TEST_P(EachTemplate, ScatterOfWideRows) {
  constexpr std::int64_t kWidth = 64;
  constexpr std::int64_t kRows = 8200;
  // The squares modulo a prime give lists of none and two, and the minimum makes one long list.
  const auto row_of = [](std::int64_t i) { return std::min<std::int64_t>(i * i % 8191, 8000); };
  check_unary(
      "lists of rows", {kRows, kWidth},
      [](const Expr& x) {
        return scatter_add(zeros({kRows, kWidth}), minimum(square(arange(kRows)) % 8191, 8000),
                           cast(x, f32));
      },
      [&](const Array& x) {
        Array sums = {f32, x.shape, reference::Values(x.values.size())};
        for (std::int64_t i = 0; i < kRows * kWidth; ++i)
          sums.values[row_of(i / kWidth) * kWidth + i % kWidth] += x.values[i];
        return sums;
      });
}

TEST_P(EachTemplate, PiecesInOneLaunch) {
  const Random rng(1);
  std::vector<Update> updates;
  for (const std::int64_t size : {5, 3001, 77}) {
    const Variable count(arange(size));
    updates.push_back({count, count + bernoulli(rng, {size}, 1.0)});
  }
  const Machine step = machine(Graph({}, {}, updates));
  for (int run = 0; run < 3; ++run) step.run();
  for (const Update& update : updates) {
    const auto after_three_runs = [](const Sizes& point) {
      return static_cast<reference::Real>(point[0] + 3);
    };
    EXPECT_TRUE(matches(update.variable.value(),
                        reference::tabulate(i64, {update.value.shape()[0]}, after_three_runs)));
  }
  EXPECT_TRUE(
      contains(step.explain(), GetParam() == Target::cuda ? "3 pieces in 1 launch" : "3 pieces"));
}

}  // namespace
}  // namespace muricea::test
