#include "muricea/bench/workloads/workloads.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>
#include <numbers>
#include <tuple>

#include "muricea/bench/workloads/counts.h"
#include "muricea/bench/workloads/formula.h"
#include "muricea/bench/workloads/science_programs.h"
#include "muricea/bench/workloads/simulations.h"
#include "muricea/bench/workloads/stepping_programs.h"
#include "muricea/bench/workloads/training.h"
#include "muricea/bench/workloads/transformed_programs.h"
#include "muricea/bench/workloads/transformers/encoders.h"
#include "muricea/bench/workloads/transformers/transformers.h"
#include "muricea/bench/workloads/vision/vision.h"

namespace bench {
namespace {

namespace mu = muricea;
using Exprs = std::vector<mu::Expr>;
using Index = std::int64_t;

constexpr Index kRow = 2048;

template <class Term>
double total(Index count, const Term& term) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum;
}

double product_at(const Array& a, const Array& b, Index index) {
  const Index row = index / b.shape[1];
  const Index column = index % b.shape[1];
  return total(a.shape[1], [&](Index k) { return a.at(row, k) * b.at(k, column); });
}

Formula chain() {
  return {
      "chain",
      [](int shrink) {
        const mu::Shape shape = {(1 << 26) / shrink};
        return Arrays{normal(shape), normal(shape), normal(shape)};
      },
      [](const Exprs& x) { return Exprs{mu::sigmoid(x[0] * x[1] + x[2]) * mu::tanh(x[0] - x[2])}; },
      [](const Arrays& x, Index i, double result) {
        return result -
               std::tanh(x[0][i] - x[2][i]) / (1 + std::exp(-(x[0][i] * x[1][i] + x[2][i])));
      },
      2e-6};
}

// The price of a call option, and its gradients with respect to the spot, the years and the
// volatility.
Formula greeks() {
  static constexpr double kRate = 0.03;
  return {
      "greeks",
      [](int shrink) {
        const mu::Shape shape = {(1 << 24) / shrink};
        return Arrays{uniform(shape, 50, 150), uniform(shape, 50, 150), uniform(shape, 0.1F, 2),
                      uniform(shape, 0.1F, 0.5F)};
      },
      [](const Exprs& x) {
        const auto& [spot, strike, years, vol] = std::tie(x[0], x[1], x[2], x[3]);
        const auto cdf = [](const mu::Expr& d) { return 0.5 * (1 + mu::erf(d * std::sqrt(0.5))); };
        const mu::Expr spread = vol * mu::sqrt(years);
        const mu::Expr d1 = (mu::log(spot / strike) + (kRate + 0.5 * vol * vol) * years) / spread;
        const mu::Expr price = spot * cdf(d1) - strike * mu::exp(-kRate * years) * cdf(d1 - spread);
        const Exprs g = mu::grad(mu::sum(price), {spot, years, vol});
        return Exprs{price, g[0], g[1], g[2]};
      },
      // Checks against the textbook's closed forms. All but delta grow with the spot.
      [](const Arrays& x, Index index, double result) {
        const Index i = index % x[0].shape.count();
        const auto [spot, strike, years, vol] = std::array{x[0][i], x[1][i], x[2][i], x[3][i]};
        const auto cdf = [](double d) { return std::erfc(-d * std::sqrt(0.5)) / 2; };
        const double spread = vol * std::sqrt(years);
        const double d1 = (std::log(spot / strike) + kRate * years) / spread + spread / 2;
        const double paid = strike * std::exp(-kRate * years) * cdf(d1 - spread);
        const double vega =
            spot * std::exp(-d1 * d1 / 2) * std::sqrt(years / (2 * std::numbers::pi));
        const std::array known = {spot * cdf(d1) - paid, cdf(d1),
                                  vega * vol / (2 * years) + kRate * paid, vega};
        const Index output = index / x[0].shape.count();
        return (result - known.at(output)) / (output == 1 ? 1 : spot);
      },
      2e-5};
}

Formula softmax() {
  return {"softmax", [](int shrink) { return Arrays{normal({32768 / shrink, kRow})}; },
          [](const Exprs& x) { return Exprs{mu::softmax(x[0], -1)}; },
          [](const Arrays& x, Index i, double result) {
            const double sum = total(kRow, [&](Index k) { return std::exp(x[0].at(i / kRow, k)); });
            return result * sum / std::exp(x[0][i]) - 1;
          },
          2e-6};
}

Formula layernorm() {
  return {"layernorm",
          [](int shrink) {
            const mu::Shape shape = {32768 / shrink, kRow};
            return Arrays{normal(shape), normal(shape), normal({kRow}), normal({kRow})};
          },
          [](const Exprs& x) {
            const mu::Expr sum = x[0] + x[1];
            const mu::Expr centred = sum - mu::mean(sum, -1, true);
            return Exprs{centred * mu::rsqrt(mu::mean(centred * centred, -1, true) + 1e-5) * x[2] +
                         x[3]};
          },
          [](const Arrays& x, Index i, double result) {
            const auto sum = [&](Index k) { return x[0].at(i / kRow, k) + x[1].at(i / kRow, k); };
            const double mean = total(kRow, sum) / kRow;
            const double variance =
                total(kRow, [&](Index k) { return std::pow(sum(k) - mean, 2); }) / kRow;
            const Index k = i % kRow;
            return result - ((sum(k) - mean) / std::sqrt(variance + 1e-5) * x[2][k] + x[3][k]);
          },
          1e-5};
}

template <Index Size>
Formula gemm(const std::string& name, mu::DType dtype, double tolerance) {
  return {
      .name = name,
      .inputs = [](int) { return Arrays{normal({Size, Size}), normal({Size, Size})}; },
      .graph = [](const Exprs& x) { return Exprs{mu::matmul(x[0], x[1])}; },
      .error = [](const Arrays& x, Index i,
                  double result) { return (result - product_at(x[0], x[1], i)) / std::sqrt(Size); },
      .tolerance = tolerance,
      .dtype = dtype,
      .gpu_only = Size > 1024};
}

Formula dense() {
  return {"dense",
          [](int shrink) {
            return Arrays{normal({8192 / shrink, 512}), normal({512, kRow}), normal({kRow})};
          },
          [](const Exprs& x) { return Exprs{mu::relu(mu::matmul(x[0], x[1]) + x[2])}; },
          [](const Arrays& x, Index i, double result) {
            return result - std::max(0.0, product_at(x[0], x[1], i) + x[2][i % kRow]);
          },
          2e-4};
}

Formula nearest() {
  return {"nearest",
          [](int shrink) {
            return Arrays{normal({side(10000, shrink), 784}), normal({side(60000, shrink), 784})};
          },
          [](const Exprs& x) {
            return Exprs{
                mu::argmin(mu::sum(x[1] * x[1], 1) - 2 * mu::matmul(x[0], mu::transpose(x[1])), 1)};
          },
          // How much farther the chosen point is than the nearest.
          [](const Arrays& x, Index query, double chosen) {
            const auto distance = [&](Index point) {
              const float* q = &x[0].values[query * 784];
              const float* p = &x[1].values.at(point * 784);
              return total(784, [&](Index k) { return std::pow(double{q[k]} - p[k], 2); });
            };
            double least = std::numeric_limits<double>::infinity();
            for (Index point = 0; point < x[1].shape[0]; ++point)
              least = std::min(least, distance(point));
            return distance(static_cast<Index>(chosen)) - least;
          },
          1e-3};
}

Formula nearest_limited() {
  Formula formula = nearest();
  formula.name += "_limited";
  formula.gpu_only = true;
  formula.device_memory_limit = std::size_t{256} << 20;
  return formula;
}

Formula tiny() {
  static constexpr Index kSide = 32;
  static constexpr int kLayers = 32;
  return {"tiny", [](int) { return Arrays{normal({kSide, kSide}), normal({kSide, kSide}, 0.2F)}; },
          [](const Exprs& x) {
            mu::Expr state = x[0];
            for (int layer = 0; layer < kLayers; ++layer) state = mu::tanh(mu::matmul(state, x[1]));
            return Exprs{state};
          },
          [](const Arrays& x, Index i, double result) {
            std::vector<double> row(kSide);
            for (Index k = 0; k < kSide; ++k) row[k] = x[0].at(i / kSide, k);
            for (int layer = 0; layer < kLayers; ++layer) {
              const std::vector<double> before = row;
              for (Index j = 0; j < kSide; ++j) {
                row[j] =
                    std::tanh(total(kSide, [&](Index k) { return before[k] * x[1].at(k, j); }));
              }
            }
            return result - row[i % kSide];
          },
          1e-4};
}

// Adds the workloads that are limited by memory bandwidth, on a matrix of Rows × Columns.
template <Index Rows, Index Columns>
void add_memory_workloads(std::vector<Formula>& list, const std::string& suffix) {
  const auto matrix = [](int shrink) {
    return Arrays{normal({side(Rows, shrink), side(Columns, shrink)})};
  };
  const std::size_t first = list.size();
  list.push_back({"column_sum", matrix, [](const Exprs& x) { return Exprs{mu::sum(x[0], 0)}; },
                  [](const Arrays& x, Index i, double result) {
                    return result -
                           total(x[0].shape[0], [&](Index row) { return x[0].at(row, i); });
                  },
                  2e-4});
  list.push_back({"whole_sum", matrix, [](const Exprs& x) { return Exprs{mu::sum(x[0])}; },
                  [](const Arrays& x, Index, double result) {
                    return result - total(x[0].shape.count(), [&](Index i) { return x[0][i]; });
                  },
                  1e-2});
  list.push_back({"broadcast_add",
                  [](int shrink) {
                    const Index columns = side(Columns, shrink);
                    return Arrays{normal({side(Rows, shrink), columns}), normal({columns})};
                  },
                  [](const Exprs& x) { return Exprs{x[0] + x[1]}; },
                  [](const Arrays& x, Index i, double result) {
                    return result - (x[0][i] + x[1][i % x[1].shape[0]]);
                  },
                  1e-6});
  list.push_back({"transposed_add",
                  [](int shrink) {
                    const Index rows = side(Rows, shrink);
                    const Index columns = side(Columns, shrink);
                    return Arrays{normal({rows, columns}), normal({columns, rows})};
                  },
                  [](const Exprs& x) { return Exprs{x[0] + mu::transpose(x[1])}; },
                  [](const Arrays& x, Index i, double result) {
                    return result - (x[0][i] + x[1].at(i % x[0].shape[1], i / x[0].shape[1]));
                  },
                  1e-6});
  for (std::size_t i = first; i < list.size(); ++i) {
    list[i].name += suffix;
    list[i].reports_rate = true;
  }
}

}  // namespace

std::vector<Workload> workloads() {
  std::vector<Formula> formulas = {
      chain(),
      greeks(),
      softmax(),
      layernorm(),
      nearest(),
      nearest_limited(),
      gemm<1024>("gemm_1024", mu::f32, 2e-5),
      gemm<4096>("gemm_4096", mu::f32, 2e-5),
      gemm<8192>("gemm_bf16", mu::bf16, 2e-2),
      dense(),
      tiny(),
  };
  add_memory_workloads<8192, 8192>(formulas, "");
  add_memory_workloads<8191, 8189>(formulas, "_odd");
  std::vector<Workload> list(formulas.size());
  std::ranges::transform(formulas, list.begin(), as_workload);
  for (const std::vector<Workload>& family : {simulations(), counts(), encoders()}) {
    list.insert(list.end(), family.begin(), family.end());
  }
  list.insert(list.end(), {mlp_step(), convnet_step(), attention_fwd(), attention_bwd(),
                           gelu_layer_4096(), gelu_layer_gpt2(), llm_prefill_1b(), gpt2_step()});
  std::ranges::copy(llm_decodes(), std::back_inserter(list));
  std::ranges::copy(vision_networks(), std::back_inserter(list));
  std::ranges::copy(science_programs(), std::back_inserter(list));
  std::ranges::copy(transformed_programs(), std::back_inserter(list));
  std::ranges::copy(stepping_programs(), std::back_inserter(list));
  return list;
}

}  // namespace bench
