#include "muricea/bench/workloads/science_programs.h"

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

// Conjugate gradients on a grid with a border of zeros, which spares the loops their edge cases. It
// stops early once the squared residual has shrunk by `shrinkage`, and lists x and the steps taken.
Expected cg_reference(const mu::Tensor& b, Index steps, double shrinkage) {
  const Index n = b.shape()[0];
  const Index pitch = n + 2;
  std::vector<double> x(n * n);
  std::vector<double> r = b.to_vector<double>();
  std::vector<double> padded(pitch * pitch);
  double* const p = &padded[pitch + 1];
  const auto laplacian = [&](Index at) {
    return 4 * p[at] - p[at - 1] - p[at + 1] - p[at - pitch] - p[at + pitch];
  };
  // Adds up term(index in x and r, index in p) over the grid.
  const auto over_grid = [&](const auto& term) {
    std::vector<double> rows(n);
    in_parallel(n, [&](Index row) {
      double sum = 0;
      for (Index k = 0; k < n; ++k) sum += term(row * n + k, row * pitch + k);
      rows[row] = sum;
    });
    return std::accumulate(rows.begin(), rows.end(), 0.0);
  };
  double rr = over_grid([&](Index i, Index at) { return (p[at] = r[i]) * r[i]; });
  Index step = 0;
  for (const double least = shrinkage * rr; step < steps && rr > least; ++step) {
    const double alpha = rr / over_grid([&](Index, Index at) { return p[at] * laplacian(at); });
    const double before = std::exchange(rr, over_grid([&](Index i, Index at) {
                                          r[i] -= alpha * laplacian(at);
                                          return r[i] * r[i];
                                        }));
    over_grid([&, beta = rr / before](Index i, Index at) {
      x[i] += alpha * p[at];
      return p[at] = r[i] + beta * p[at];
    });
  }
  x.push_back(static_cast<double>(step));
  return listed(std::move(x));
}

Exprs cg_step(const Exprs& state) {
  const auto& [x, r, p, rr] = std::tie(state[0], state[1], state[2], state[3]);
  const mu::Expr ap = 4 * p - mu::shift(p, {0, 1}) - mu::shift(p, {0, -1}) - mu::shift(p, {1, 0}) -
                      mu::shift(p, {-1, 0});
  const mu::Expr alpha = rr / mu::sum(p * ap);
  const mu::Expr next_r = r - alpha * ap;
  const mu::Expr next_rr = mu::sum(next_r * next_r);
  return Exprs{x + alpha * p, next_r, next_r + next_rr / rr * p, next_rr};
}

ScienceProgram cg_poisson(int shrink) {
  const Index n = pick(shrink, 2048, 256, 48);
  const Index steps = pick(shrink, 200, 200, 20);
  return {{hashed_uniform<double>({n, n}, 1, -1, 1)},
          [=](const Exprs& in) {
            const mu::Expr& b = in[0];
            const Exprs start = {mu::zeros({n, n}, mu::f64), b, b, mu::sum(b * b)};
            return Exprs{mu::repeat(steps, start, cg_step)[0]};
          },
          [=](const Tensors& in) { return cg_reference(in[0], steps, 0); },
          1e-9};
}

ScienceProgram cg_while(int shrink) {
  constexpr double kShrinkage = 1e-16;
  const Index n = pick(shrink, 128, 128, 16);
  return {{hashed_uniform<double>({n, n}, 1, -1, 1)},
          [=](const Exprs& in) {
            const mu::Expr& b = in[0];
            const mu::Expr bb = mu::sum(b * b);
            const Exprs last = mu::while_loop(
                {mu::zeros({n, n}, mu::f64), b, b, bb, 0},
                [&](const Exprs& state) { return state[3] > kShrinkage * bb; },
                [](const Exprs& state) {
                  Exprs next = cg_step(state);
                  next.push_back(state[4] + 1);
                  return next;
                });
            return Exprs{last[0], last[4]};
          },
          [](const Tensors& in) { return cg_reference(in[0], INT64_MAX, kShrinkage); },
          1e-9};
}

Expected wave3d_reference(const Tensors& in, Index steps) {
  const Index n = in[0].shape()[0];
  std::vector<double> u = in[0].to_vector<double>();
  std::vector<double> old = u;
  const std::vector<double> border(n);
  const float* speed = in[1].data<float>();
  for (Index step = 0; step < steps; ++step) {
    in_parallel(n * n, [&](Index line) {
      const double* here = &u[line * n];
      const double* above = line / n > 0 ? here - n * n : border.data();
      const double* below = line / n < n - 1 ? here + n * n : border.data();
      const double* north = line % n > 0 ? here - n : border.data();
      const double* south = line % n < n - 1 ? here + n : border.data();
      for (Index k = 0; k < n; ++k) {
        const double beside = (k > 0 ? here[k - 1] : 0) + (k < n - 1 ? here[k + 1] : 0);
        const double around = above[k] + below[k] + north[k] + south[k] + beside;
        const Index i = line * n + k;
        old[i] = 2 * here[k] - old[i] + speed[i] * (around - 6 * here[k]);
      }
    });
    std::swap(u, old);
  }
  return listed(std::move(u));
}

ScienceProgram wave3d(int shrink) {
  const Index n = pick(shrink, 256, 96, 16);
  const Index steps = pick(shrink, 100, 40, 10);
  return {{hashed_uniform({n, n, n}, 1, -1, 1), hashed_uniform({n, n, n}, 2, 0.05, 0.25)},
          [=](const Exprs& in) {
            const auto step = [&](const Exprs& state) {
              const mu::Expr& u = state[0];
              const mu::Expr laplacian = mu::shift(u, {1, 0, 0}) + mu::shift(u, {-1, 0, 0}) +
                                         mu::shift(u, {0, 1, 0}) + mu::shift(u, {0, -1, 0}) +
                                         mu::shift(u, {0, 0, 1}) + mu::shift(u, {0, 0, -1}) - 6 * u;
              return Exprs{2 * u - state[1] + in[1] * laplacian, u};
            };
            return Exprs{mu::repeat(steps, {in[0], in[0]}, step)[0]};
          },
          [=](const Tensors& in) { return wave3d_reference(in, steps); },
          2e-5};
}

constexpr double kSoftening = 1e-3;

Expected nbody_reference(const Tensors& in) {
  const Index n = in[0].shape()[0];
  const std::vector<double> x = in[0].to_vector<double>();
  const float* mass = in[1].data<float>();
  std::vector<double> accelerations(3 * n);
  in_parallel(n, [&](Index i) {
    for (Index j = 0; j < n; ++j) {
      const std::array d = {x[3 * j] - x[3 * i], x[3 * j + 1] - x[3 * i + 1],
                            x[3 * j + 2] - x[3 * i + 2]};
      const double squared = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + kSoftening;
      const double pull = mass[j] / (squared * std::sqrt(squared));
      for (Index k = 0; k < 3; ++k) accelerations[3 * i + k] += d[k] * pull;
    }
  });
  return listed(std::move(accelerations));
}

ScienceProgram nbody(int shrink) {
  const Index n = pick(shrink, 16384, 2048, 128);
  return {{hashed_uniform({n, 3}, 1), hashed_uniform({n}, 2)},
          [](const Exprs& in) {
            const mu::Expr d = mu::expand_dims(in[0], 0) - mu::expand_dims(in[0], 1);
            const mu::Expr inverse = mu::rsqrt(mu::sum(d * d, -1) + kSoftening);
            return Exprs{mu::sum(d * mu::expand_dims(in[1] * inverse * inverse * inverse, -1), 1)};
          },
          nbody_reference,
          1e-5};
}

ScienceProgram nbody_soa(int shrink) {
  ScienceProgram program = nbody(shrink);
  program.outputs = [](const Exprs& in) {
    const auto differences = [&](Index k) {
      const mu::Expr component = mu::squeeze(mu::slice(in[0], 1, k, k + 1), 1);
      return mu::expand_dims(component, 0) - mu::expand_dims(component, 1);
    };
    const Exprs d = {differences(0), differences(1), differences(2)};
    const mu::Expr inverse = mu::rsqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + kSoftening);
    const mu::Expr w = in[1] * inverse * inverse * inverse;
    return Exprs{mu::stack({mu::sum(d[0] * w, 1), mu::sum(d[1] * w, 1), mu::sum(d[2] * w, 1)}, 1)};
  };
  return program;
}

constexpr Index kFeatures = 32;

Expected kmeans_reference(const Tensors& in) {
  const Index n = in[0].shape()[0];
  const Index k = in[1].shape()[0];
  const float* x = in[0].data<float>();
  const std::vector<double> centres = in[1].to_vector<double>();
  std::vector<Index> labels(n);
  in_parallel(n, [&](Index i) {
    std::array<double, kFeatures> point{};
    std::copy_n(x + i * kFeatures, kFeatures, point.begin());
    double least = HUGE_VAL;
    for (Index centre = 0; centre < k; ++centre) {
      const double distance =
          std::transform_reduce(point.begin(), point.end(), &centres[centre * kFeatures], 0.0,
                                std::plus(), [](double a, double b) { return (a - b) * (a - b); });
      if (distance < least) labels[i] = centre;
      least = std::min(least, distance);
    }
  });
  std::vector<double> means(k * kFeatures);
  std::vector<double> counts(k);
  for (const Index label : labels) ++counts[label];
  for (Index i = 0; i < n * kFeatures; ++i) {
    const Index label = labels[i / kFeatures];
    means[label * kFeatures + i % kFeatures] += x[i] / counts[label];
  }
  return listed(std::move(means));
}

ScienceProgram kmeans(int shrink) {
  const Index n = pick(shrink, 1 << 20, 1 << 16, 2048);
  const Index k = pick(shrink, 256, 256, 16);
  return {{hashed_uniform({n, kFeatures}, 1), hashed_uniform({k, kFeatures}, 2)},
          [=](const Exprs& in) {
            const auto& [x, c] = std::tie(in[0], in[1]);
            const mu::Expr labels =
                mu::argmin(mu::sum(c * c, 1) - 2 * mu::matmul(x, mu::transpose(c)), 1);
            const mu::Expr counts = mu::cast(mu::bincount(labels, k), mu::f32);
            return Exprs{mu::scatter_add(mu::zeros({k, kFeatures}), labels, x) /
                         mu::expand_dims(mu::maximum(counts, 1), 1)};
          },
          kmeans_reference,
          // In f32 a point that is almost as near to two centres may go to the other one.
          2e-3};
}

ScienceProgram segment_sum(int shrink) {
  const Index n = pick(shrink, 1 << 24, 1 << 22, 4096);
  const Index k = pick(shrink, 100000, 100000, 50);
  return {{hashed_uniform({n}, 1), hashed_indices(n, 2, k)},
          [=](const Exprs& in) { return Exprs{mu::scatter_add(mu::zeros({k}), in[1], in[0])}; },
          [=](const Tensors& in) {
            const float* values = in[0].data<float>();
            const std::int32_t* segments = in[1].data<std::int32_t>();
            std::vector<double> sums(k);
            for (Index i = 0; i < n; ++i) sums[segments[i]] += values[i];
            return listed(std::move(sums));
          },
          1e-6};
}

ScienceProgram segment_bincount(int shrink) {
  ScienceProgram program = segment_sum(shrink);
  program.outputs = [k = pick(shrink, 100000, 100000, 50)](const Exprs& in) {
    return Exprs{mu::bincount(in[1], k, {.weights = in[0]})};
  };
  return program;
}

ScienceProgram spmv_coo(int shrink) {
  static constexpr Index kPerRow = 16;
  const Index n = pick(shrink, 1 << 20, 1 << 18, 256);
  const Index entries = kPerRow * n;
  mu::Tensor rows = mu::tensor(mu::i32, {entries});
  std::generate_n(rows.data<std::int32_t>(), entries, [i = 0]() mutable { return i++ / kPerRow; });
  return {
      {hashed_uniform({entries}, 1), rows, hashed_indices(entries, 2, n), hashed_uniform({n}, 3)},
      [=](const Exprs& in) {
        return Exprs{mu::scatter_add(mu::zeros({n}), in[1], in[0] * mu::take(in[3], in[2]))};
      },
      [](const Tensors& in) {
        return [values = in[0].data<float>(), columns = in[2].data<std::int32_t>(),
                x = in[3].data<float>()](Index row) {
          double sum = 0;
          for (Index i = row * kPerRow; i < (row + 1) * kPerRow; ++i) {
            sum += double{values[i]} * x[columns[i]];
          }
          return sum;
        };
      },
      1e-6};
}

ScienceProgram cumsum(int shrink) {
  const Index n = pick(shrink, 1 << 26, 1 << 23, 4096);
  return {{hashed_uniform({n}, 1)},
          [](const Exprs& in) { return Exprs{mu::cumsum(in[0], 0)}; },
          // Only the sum before every eighth value is stored, since memory is slow to get.
          [=](const Tensors& in) {
            static constexpr Index kRun = 8;
            const float* x = in[0].data<float>();
            std::vector<double> before(n / kRun);
            for (Index i = 1; i < n / kRun; ++i) {
              before[i] = before[i - 1] + std::accumulate(x + (i - 1) * kRun, x + i * kRun, 0.0);
            }
            return [x, before = std::move(before)](Index i) {
              return std::accumulate(x + i / kRun * kRun, x + i + 1, before[i / kRun]);
            };
          },
          1e-6};
}

ScienceProgram bmm4x4(int shrink) {
  const Index n = pick(shrink, 1 << 20, 1 << 17, 256);
  return {{hashed_uniform({n, 4, 4}, 1), hashed_uniform({n, 4, 4}, 2)},
          [](const Exprs& in) { return Exprs{mu::matmul(in[0], in[1])}; },
          [](const Tensors& in) {
            return [a = in[0].data<float>(), b = in[1].data<float>()](Index i) {
              const float* row = a + i / 4 * 4;
              const float* column = b + i / 16 * 16 + i % 4;
              double sum = 0;
              for (Index k = 0; k < 4; ++k) sum += double{row[k]} * column[4 * k];
              return sum;
            };
          },
          1e-6};
}

ScienceProgram permute4d(int shrink) {
  const Index a = pick(shrink, 64, 32, 4);
  const Index b = pick(shrink, 96, 48, 6);
  const Index c = pick(shrink, 80, 40, 5);
  const Index d = pick(shrink, 128, 128, 8);
  return {{hashed_uniform({a, b, c, d}, 1)},
          [](const Exprs& in) { return Exprs{mu::transpose(in[0], {3, 1, 0, 2})}; },
          // The result's shape is [d, b, a, c].
          [=](const Tensors& in) {
            return [=, x = in[0].data<float>()](Index i) {
              return x[((i / c % a * b + i / (a * c) % b) * c + i % c) * d + i / (b * a * c)];
            };
          },
          0};
}

ScienceProgram col_mean_var(int shrink) {
  static constexpr Index kColumns = 64;
  const Index n = pick(shrink, 1 << 20, 1 << 18, 512);
  return {{hashed_uniform({n, kColumns}, 1)},
          [](const Exprs& in) { return Exprs{mu::stack({mu::mean(in[0], 0), mu::var(in[0], 0)})}; },
          [=](const Tensors& in) {
            const float* x = in[0].data<float>();
            std::vector<double> moments(2 * kColumns);
            for (Index i = 0; i < n * kColumns; ++i) moments[i % kColumns] += double{x[i]} / n;
            for (Index i = 0; i < n * kColumns; ++i) {
              moments[kColumns + i % kColumns] += std::pow(x[i] - moments[i % kColumns], 2) / n;
            }
            return listed(std::move(moments));
          },
          1e-6};
}

ScienceProgram top_k(int shrink) {
  static constexpr Index kCount = 100;
  const Index n = pick(shrink, 1 << 24, 1 << 23, 4096);
  return {{hashed_uniform({n}, 1)},
          [](const Exprs& in) {
            const mu::TopK top = mu::top_k(in[0], kCount);
            return Exprs{top.values, top.indices};
          },
          [=](const Tensors& in) {
            const float* x = in[0].data<float>();
            std::vector<std::int32_t> order(n);
            std::iota(order.begin(), order.end(), 0);
            std::ranges::partial_sort(order, order.begin() + kCount, {},
                                      [x](std::int32_t i) { return std::pair(-x[i], i); });
            order.resize(kCount);
            return [x, order](Index i) -> double {
              return i < kCount ? double{x[order[i]]} : order[i - kCount];
            };
          },
          0};
}

ScienceProgram sort(int shrink) {
  const Index n = pick(shrink, 1 << 22, 1 << 18, 4096);
  return {{hashed_uniform({n}, 1)},
          [](const Exprs& in) { return Exprs{mu::sort(in[0])}; },
          [](const Tensors& in) {
            std::vector<double> values = in[0].to_vector<double>();
            std::ranges::sort(values);
            return listed(std::move(values));
          },
          0};
}

}  // namespace

std::vector<Workload> science_programs() {
  return {science_workload("nbody", nbody),
          science_workload("nbody_soa", nbody_soa),
          science_workload("kmeans", kmeans),
          science_workload("segment_sum", segment_sum),
          science_workload("segment_bincount", segment_bincount),
          science_workload("spmv_coo", spmv_coo),
          science_workload("sort", sort),
          science_workload("top_k", top_k),
          science_workload("cumsum", cumsum),
          science_workload("bmm4x4", bmm4x4),
          science_workload("permute4d", permute4d),
          science_workload("col_mean_var", col_mean_var),
          science_workload("wave3d", wave3d),
          science_workload("cg_poisson", cg_poisson),
          science_workload("cg_while", cg_while)};
}

}  // namespace bench
