#include "muricea/bench/workloads/transformed_programs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "muricea/bench/in_parallel.h"
#include "muricea/bench/workloads/science.h"

namespace bench {
namespace {

namespace mu = muricea;
using Exprs = std::vector<mu::Expr>;
using Tensors = std::vector<mu::Tensor>;
using Index = std::int64_t;
using Doubles = std::vector<double>;

// Adds the product of a row and a matrix to `sums`.
void add_row_product(const double* row, const Doubles& matrix, Doubles& sums) {
  for (std::size_t k = 0; k < matrix.size() / sums.size(); ++k) {
    for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += row[k] * matrix[k * sums.size() + j];
  }
}

std::vector<Doubles> as_doubles(const Tensors& tensors) {
  std::vector<Doubles> all;
  all.reserve(tensors.size());
  for (const mu::Tensor& x : tensors) all.push_back(x.to_vector<double>());
  return all;
}

ScienceProgram gaussian_jacobian(int shrink) {
  static constexpr Index kPeaks = 10;
  const Index n = pick(shrink, 20000, 20000, 50);
  return {{hashed_uniform<double>({3 * kPeaks}, 1, 0.1, 1), hashed_uniform<double>({n}, 2),
           hashed_uniform<double>({n}, 3)},
          [](const Exprs& in) {
            const Exprs p = mu::split(in[0], 3);
            const mu::Expr distance = (mu::expand_dims(in[1], 1) - p[1]) / p[2];
            const mu::Expr model = mu::sum(p[0] * mu::exp(-0.5 * mu::square(distance)), 1);
            return Exprs{mu::jacobian(model - in[2], in[0])};
          },
          [](const Tensors& in) {
            return [x = as_doubles(in)](Index i) {
              const Index peak = i % kPeaks;
              const double width = x[0][2 * kPeaks + peak];
              const double distance = (x[1][i / (3 * kPeaks)] - x[0][kPeaks + peak]) / width;
              const double bell = std::exp(-0.5 * distance * distance);
              const double by_centre = x[0][peak] * bell * distance / width;
              return std::array{bell, by_centre, by_centre * distance}.at(i / kPeaks % 3);
            };
          },
          1e-12};
}

// The inputs are the samples, their labels, and then each layer's weight and bias.
Expected per_sample_reference(const Tensors& in) {
  constexpr std::size_t kLayers = 3;
  const std::vector<Doubles> x = as_doubles(in);
  const Index samples = in[0].shape()[0];
  std::vector<Index> starts = {0};
  starts.reserve(in.size());
  for (std::size_t i = 2; i < in.size(); ++i)
    starts.push_back(starts.back() + samples * std::ssize(x[i]));

  Doubles all(starts.back());
  in_parallel(samples, [&](Index sample) {
    const auto first = x[0].begin() + sample * in[0].shape()[1];
    std::array<Doubles, kLayers + 1> values = {Doubles(first, first + in[0].shape()[1])};
    for (std::size_t layer = 0; layer < kLayers; ++layer) {
      Doubles& next = values.at(layer + 1) = x[3 + 2 * layer];
      add_row_product(values.at(layer).data(), x[2 + 2 * layer], next);
      for (double& z : next) z = layer + 1 < kLayers ? std::tanh(z) : std::exp(z);
    }
    Doubles g = values.back();
    const double total = std::accumulate(g.begin(), g.end(), 0.0);
    for (double& share : g) share /= total;
    g[static_cast<std::size_t>(x[1][sample])] -= 1;

    for (std::size_t layer = kLayers; layer-- > 0;) {
      const Doubles& weight = x[2 + 2 * layer];
      const Doubles& h = values.at(layer);
      std::ranges::copy(g, all.begin() + starts[2 * layer + 1] + sample * std::ssize(g));
      double* const of_weight = &all[starts[2 * layer] + sample * std::ssize(weight)];
      Doubles below(h.size());
      for (std::size_t i = 0; i < weight.size(); ++i) {
        const std::size_t row = i / g.size();
        of_weight[i] = h[row] * g[i % g.size()];
        below[row] += weight[i] * g[i % g.size()] * (1 - h[row] * h[row]);
      }
      g = std::move(below);
    }
  });
  return listed(std::move(all));
}

ScienceProgram per_sample_grad(int shrink) {
  const Index n = pick(shrink, 256, 256, 4);
  const std::array<Index, 4> widths = {pick(shrink, 196, 196, 7), pick(shrink, 128, 128, 6),
                                       pick(shrink, 64, 64, 5), 10};
  Tensors inputs = {hashed_uniform({n, widths[0]}, 1, -1, 1), hashed_indices(n, 2, 10)};
  for (std::uint32_t layer = 0; layer < 3; ++layer) {
    const Index width = widths.at(layer + 1);
    inputs.push_back(hashed_uniform({widths.at(layer), width}, 3 + 2 * layer, -0.1, 0.1));
    inputs.push_back(hashed_uniform({width}, 4 + 2 * layer, -0.1, 0.1));
  }
  return {inputs,
          [](const Exprs& in) {
            const Exprs p(in.begin() + 2, in.end());
            const auto gradients = [&p](const Exprs& sample) {
              mu::Expr h = mu::tanh(mu::matmul(sample[0], p[0]) + p[1]);
              h = mu::tanh(mu::matmul(h, p[2]) + p[3]);
              return mu::grad(mu::nn::cross_entropy(mu::matmul(h, p[4]) + p[5], sample[1]), p);
            };
            return mu::vmap(gradients, {in[0], in[1]});
          },
          per_sample_reference, 1e-5};
}

Expected lstm_reference(const Tensors& in) {
  const std::vector<Doubles> x = as_doubles(in);
  const Index batch = in[0].shape()[1];
  const Index width = in[0].shape()[2];
  const auto sigmoid = [](double z) { return 1 / (1 + std::exp(-z)); };
  Doubles all(batch * width);
  in_parallel(batch, [&](Index item) {
    double* const h = &all[item * width];
    Doubles c(width);
    for (Index step = 0; step < in[0].shape()[0]; ++step) {
      Doubles z = x[3];
      add_row_product(&x[0][(step * batch + item) * width], x[1], z);
      add_row_product(h, x[2], z);
      for (Index i = 0; i < width; ++i) {
        c[i] = sigmoid(z[width + i]) * c[i] + sigmoid(z[i]) * std::tanh(z[2 * width + i]);
        h[i] = sigmoid(z[3 * width + i]) * std::tanh(c[i]);
      }
    }
  });
  return listed(std::move(all));
}

ScienceProgram lstm(int shrink) {
  const Index steps = pick(shrink, 256, 64, 8);
  const Index batch = pick(shrink, 64, 32, 4);
  const Index width = pick(shrink, 256, 256, 16);
  return {{hashed_uniform({steps, batch, width}, 1, -1, 1),
           hashed_uniform({width, 4 * width}, 2, -0.06, 0.06),
           hashed_uniform({width, 4 * width}, 3, -0.06, 0.06),
           hashed_uniform({4 * width}, 4, -0.06, 0.06)},
          [=](const Exprs& in) {
            const auto step = [&in](const Exprs& state, const Exprs& rows) {
              const Exprs gates = mu::split(rows[0] + mu::matmul(state[0], in[2]), 4, 1);
              const mu::Expr c =
                  mu::sigmoid(gates[1]) * state[1] + mu::sigmoid(gates[0]) * mu::tanh(gates[2]);
              return mu::Scanned{{mu::sigmoid(gates[3]) * mu::tanh(c), c}};
            };
            const Exprs first(2, mu::zeros({batch, width}));
            return Exprs{mu::scan(first, {mu::matmul(in[0], in[1]) + in[3]}, step).state[0]};
          },
          lstm_reference,
          1e-5};
}

}  // namespace

std::vector<Workload> transformed_programs() {
  return {science_workload("jacobian", gaussian_jacobian),
          science_workload("per_sample_grad", per_sample_grad), science_workload("lstm", lstm)};
}

}  // namespace bench
