#include "muricea/bench/workloads/stepping_programs.h"

#include <array>
#include <cmath>
#include <complex>
#include <random>
#include <tuple>
#include <utility>

#include "muricea/bench/in_parallel.h"
#include "muricea/bench/workloads/science.h"

namespace bench {
namespace {

namespace mu = muricea;
using Exprs = std::vector<mu::Expr>;
using Tensors = std::vector<mu::Tensor>;
using Index = std::int64_t;

// The mean of each of the three values that `of_point` gives.
template <class Function>
Expected means_over(Index points, const Function& of_point) {
  std::vector<std::array<double, 3>> all(points);
  in_parallel(points, [&](Index i) { all[i] = of_point(i); });
  std::vector<double> means(3);
  for (const std::array<double, 3>& each : all) {
    for (int k = 0; k < 3; ++k) means[k] += each[k] / static_cast<double>(points);
  }
  return listed(std::move(means));
}

ScienceProgram trajectory(int shrink) {
  const Index n = pick(shrink, 1024, 1024, 16);
  const Index steps = pick(shrink, 2000, 2000, 50);
  return {{hashed_uniform({n}, 1, -1, 1)},
          [=](const Exprs& in) {
            const auto step = [](const Exprs& state, const mu::Expr&) {
              const mu::Expr v = state[1] - 0.01 * mu::sin(state[0]);
              const mu::Expr x = state[0] + 0.01 * v;
              return mu::Scanned{{x, v}, {x}};
            };
            return mu::scan_steps(steps, {in[0], mu::zeros({n})}, step).outputs;
          },
          [=](const Tensors& in) {
            std::vector<double> angles(steps * n);
            in_parallel(n, [&](Index i) {
              double x = in[0].data<float>()[i];
              double v = 0;
              for (Index step = 0; step < steps; ++step) {
                v -= 0.01 * std::sin(x);
                angles[step * n + i] = x += 0.01 * v;
              }
            });
            return listed(std::move(angles));
          },
          2e-5};
}

// Near the set's edge a count depends on every rounding, so this rounds to f32 as the program does.
Expected mandelbrot_reference(const Tensors& in, Index steps) {
  return [=, n = in[0].shape()[0]](Index i) {
    const float cx = in[0].data<float>()[i % n];
    const float cy = in[1].data<float>()[i / n];
    Index count = 0;
    for (float x = 0, y = 0; count < steps && x * x + y * y <= 4; ++count)
      std::tie(x, y) = std::pair(x * x - y * y + cx, 2 * x * y + cy);
    return static_cast<double>(count);
  };
}

ScienceProgram mandelbrot(int shrink) {
  const Index n = pick(shrink, 2048, 384, 64);
  const Index steps = pick(shrink, 256, 256, 32);
  const auto axis_from = [n](double first) {
    std::vector<float> values(n);
    for (Index i = 0; i < n; ++i)
      values[i] = static_cast<float>(first + 3 * static_cast<double>(i) / static_cast<double>(n));
    return mu::tensor<float>({n}, values);
  };
  return {{axis_from(-2), axis_from(-1.5)},
          [=](const Exprs& in) {
            const mu::Expr cx = mu::expand_dims(in[0], 0);
            const mu::Expr cy = mu::expand_dims(in[1], 1);
            const auto step = [&](const Exprs& state) {
              const auto& [x, y, count] = std::tie(state[0], state[1], state[2]);
              const mu::Expr inside = x * x + y * y <= 4;
              return Exprs{mu::where(inside, x * x - y * y + cx, x),
                           mu::where(inside, 2 * x * y + cy, y), count + mu::cast(inside, mu::i32)};
            };
            const mu::Expr zero = mu::zeros({n, n});
            return Exprs{mu::repeat(steps, {zero, zero, mu::zeros({n, n}, mu::i32)}, step)[2]};
          },
          [=](const Tensors& in) { return mandelbrot_reference(in, steps); },
          0};
}

// One step of the classical Runge-Kutta method for Lorenz's system, on Exprs or on numbers.
template <class Vector>
Vector rk4_step(const Vector& state, const Vector& p) {
  constexpr double kStep = 0.002;
  const auto slope = [&p](const Vector& s) {
    return Vector{p[0] * (s[1] - s[0]), s[0] * (p[1] - s[2]) - s[1], s[0] * s[1] - p[2] * s[2]};
  };
  const auto moved = [](const Vector& s, double by, const Vector& k) {
    return Vector{s[0] + by * k[0], s[1] + by * k[1], s[2] + by * k[2]};
  };
  const Vector k1 = slope(state);
  const Vector k2 = slope(moved(state, kStep / 2, k1));
  const Vector k3 = slope(moved(state, kStep / 2, k2));
  const Vector k4 = slope(moved(state, kStep, k3));
  return moved(moved(moved(moved(state, kStep / 6, k1), kStep / 3, k2), kStep / 3, k3), kStep / 6,
               k4);
}

// A tiny imaginary part on one parameter gives the derivative for it, with no cancellation.
Expected rk4_grad_reference(const Tensors& in, Index steps) {
  using Vector = std::array<std::complex<double>, 3>;
  constexpr double kTiny = 1e-30;
  const Index n = in[0].shape()[1];
  const double* x = in[0].data<double>();
  const double* given = in[1].data<double>();
  return means_over(n, [&](Index i) {
    std::array<double, 3> slopes{};
    for (int k = 0; k < 3; ++k) {
      Vector p = {given[0], given[1], given[2]};
      p[k].imag(kTiny);
      Vector s = {x[i], x[n + i], x[2 * n + i]};
      for (Index step = 0; step < steps; ++step) s = rk4_step(s, p);
      slopes[k] = (s[0] * s[0] + s[1] * s[1] + s[2] * s[2]).imag() / kTiny;
    }
    return slopes;
  });
}

ScienceProgram rk4_grad(int shrink) {
  const Index n = pick(shrink, 65536, 4096, 64);
  const Index steps = pick(shrink, 200, 200, 20);
  return {{hashed_uniform<double>({3, n}, 1, -10, 10), mu::tensor<double>({3}, {10, 28, 8.0 / 3})},
          [=](const Exprs& in) {
            const Exprs p = mu::split(in[1], 3);
            const Exprs s = mu::repeat(steps, mu::split(in[0], 3),
                                       [&](const Exprs& state) { return rk4_step(state, p); });
            return Exprs{mu::grad(mu::mean(s[0] * s[0] + s[1] * s[1] + s[2] * s[2]), in[1])};
          },
          [=](const Tensors& in) { return rk4_grad_reference(in, steps); },
          1e-10};
}

constexpr double kRate = 0.05;
constexpr double kStrike = 100;

// It draws paths of its own, and carries each path's two derivatives forwards.
Expected mc_grad_reference(const Tensors& in, Index steps) {
  constexpr Index kPaths = 1 << 17;
  const auto dt = 1 / static_cast<double>(steps);
  const double sigma = in[1].item<float>();
  return means_over(kPaths, [&](Index path) {
    std::mt19937_64 random(path);
    std::normal_distribution<double> normal;
    // The price, and its derivatives for the first price and for sigma.
    std::array<double, 3> now = {in[0].item<float>(), 1, 0};
    std::array<double, 3> mean{};
    for (Index step = 0; step < steps; ++step) {
      const double vol = sigma * std::sqrt(kStrike / now[0]);
      const double noise = std::sqrt(dt) * normal(random);
      const double growth = std::exp((kRate - 0.5 * vol * vol) * dt + vol * noise);
      const double by_log_vol = vol * (noise - vol * dt);
      now[1] = growth * now[1] * (1 - 0.5 * by_log_vol);
      now[2] = growth * (now[2] * (1 - 0.5 * by_log_vol) + now[0] * by_log_vol / sigma);
      now[0] *= growth;
      for (int k = 0; k < 3; ++k) mean[k] += now[k] * dt;
    }
    const double weight = mean[0] > kStrike ? std::exp(-kRate) : 0;
    return std::array{weight * (mean[0] - kStrike), weight * mean[1], weight * mean[2]};
  });
}

ScienceProgram mc_grad(int shrink) {
  const Index n = pick(shrink, 1 << 20, 1 << 16, 1 << 16);
  const Index steps = pick(shrink, 252, 32, 12);
  const auto dt = 1 / static_cast<double>(steps);
  return {{mu::tensor<float>({}, {100}), mu::tensor<float>({}, {0.2F})},
          [=](const Exprs& in) {
            const mu::Random rng(1);
            const auto step = [&](const Exprs& state) {
              const mu::Expr vol = in[1] * mu::sqrt(kStrike / state[0]);
              const mu::Expr next = state[0] * mu::exp((kRate - 0.5 * vol * vol) * dt +
                                                       vol * std::sqrt(dt) * mu::normal(rng, {n}));
              return Exprs{next, state[1] + next};
            };
            const mu::Expr total =
                mu::repeat(steps, {mu::broadcast_to(in[0], {n}), mu::zeros({n})}, step)[1];
            const mu::Expr price =
                std::exp(-kRate) * mu::mean(mu::maximum(total * dt - kStrike, 0));
            const Exprs slopes = mu::grad(price, in);
            return Exprs{mu::stack({price, slopes[0], slopes[1]})};
          },
          [=](const Tensors& in) { return mc_grad_reference(in, steps); },
          // This is about three standard errors of the difference between the two samples.
          0.03};
}

}  // namespace

std::vector<Workload> stepping_programs() {
  return {science_workload("trajectory", trajectory), science_workload("mandelbrot", mandelbrot),
          science_workload("rk4_grad", rk4_grad), science_workload("mc_grad", mc_grad)};
}

}  // namespace bench
