#include "muricea/bench/cliff_finder/rates.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <string>
#include <thread>

#include "muricea/bench/cliff_finder/operands.h"
#include "muricea/bench/in_parallel.h"
#include "muricea/bench/timing.h"

namespace bench {
namespace {

namespace mu = muricea;
using Index = std::int64_t;

// A piece of work with a CPU form and a CUDA form, which runs as a custom op. Both forms get an
// array of ones and a result of the same length, in f32.
struct Probe {
  Index length;
  /// Does one of `parts` equal parts.
  std::function<void(const float* in, float* out, Index part, Index parts)> cpu;
  /// The body of a kernel with `in`, `out`, `length`, and the thread's number `i`.
  std::string cuda;
  Index cuda_threads;
};

double probe_seconds(const Probe& probe, mu::Device device) {
  constexpr unsigned kBlock = 256;
  const mu::CustomOp op = {
      .name = "probe",
      .shape_rule = [](const auto& types) { return types[0]; },
      .cpu =
          [&](const std::vector<mu::Tensor>& in, const mu::Tensor& out) {
            in_parallel(usable_cores(), [&](Index part) {
              probe.cpu(in[0].data<float>(), static_cast<float*>(out.data()), part, usable_cores());
            });
          },
      .cuda_source = R"(extern "C" __global__ void kernel(const float* in, float* out,
                                                          long long length) {
        const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;)" +
                     probe.cuda + "}",
      .cuda_launch =
          [&](const auto&, const auto&) {
            return mu::CudaLaunch{
                .grid = {static_cast<unsigned>(probe.cuda_threads / kBlock), 1, 1},
                .block = {kBlock, 1, 1},
                .sizes = {probe.length}};
          }};
  const mu::Expr x = mu::input("x", mu::f32, {probe.length});
  const mu::Machine machine(mu::Graph({x}, {mu::custom(op, {x})}), options_for(device));
  const mu::Tensor ones = mu::eval(mu::ones({probe.length}), options_for(device));
  // Every bound depends on these times, so they get more tries than a program does.
  return std::min({best_seconds(machine, {ones}), best_seconds(machine, {ones})});
}

double copy_rate(mu::Device device) {
  const Index length = device.is_cpu() ? 1 << 24 : 1 << 27;
  const Probe probe = {length,
                       [=](const float* in, float* out, Index part, Index parts) {
                         const Index share = length / parts;
                         std::memcpy(out + part * share, in + part * share, share * sizeof(float));
                       },
                       "((float4*)out)[i] = ((const float4*)in)[i];", length / 4};
  return 2.0 * sizeof(float) * static_cast<double>(length) / probe_seconds(probe, device);
}

// This many independent chains of multiply-adds hide each other's latency.
constexpr Index kChains = 12;

// Does `count` multiply-adds, in vectors of `Bytes`. The caller's target decides the instructions.
template <class T, int Bytes>
[[gnu::always_inline]] inline T multiply_adds(T factor, Index count) {
  using Vector [[gnu::vector_size(Bytes)]] = T;
  Vector chains[kChains];
  for (Index k = 0; k < kChains; ++k) chains[k] = Vector{} + static_cast<T>(k);
  for (Index done = 0; done < count; done += kChains * Bytes / sizeof(T)) {
#pragma GCC unroll 12
    for (Vector& chain : chains) chain = chain * factor + factor;
  }
  for (Index k = 1; k < kChains; ++k) chains[0] += chains[k];
  T sum = 0;
  for (std::size_t lane = 0; lane < Bytes / sizeof(T); ++lane) sum += chains[0][lane];
  return sum;
}

template <class T>
[[gnu::target("avx512f")]] T multiply_adds_avx512(T factor, Index count) {
  return multiply_adds<T, 64>(factor, count);
}

template <class T>
[[gnu::target("avx2,fma")]] T multiply_adds_avx2(T factor, Index count) {
  return multiply_adds<T, 32>(factor, count);
}

template <class T>
double instruction_rate(const std::string& type, mu::Device device) {
  constexpr Index kThreads = 1 << 21;
  constexpr Index kOnCpu = 1 << 29;
  const Probe probe = {1024,
                       [](const float* in, float* out, Index part, Index parts) {
                         const auto loop = __builtin_cpu_supports("avx512f")
                                               ? multiply_adds_avx512<T>
                                           : __builtin_cpu_supports("avx2") ? multiply_adds_avx2<T>
                                                                            : multiply_adds<T, 16>;
                         out[part] = static_cast<float>(loop(in[0], kOnCpu / parts));
                       },
                       "using T = " + type + R"(;
      const T factor = in[0];
      T chains[8] = {0, 1, 2, 3, 4, 5, 6, 7};
      _Pragma("unroll 32") for (int step = 0; step < length; ++step) {
        for (T& chain : chains) chain = fma(chain, factor, factor);
      }
      for (const T chain : chains) if (chain == 0) out[0] = 0;)",
                       kThreads};
  const Index count = device.is_cpu() ? kOnCpu : kThreads * 8 * probe.length;
  return static_cast<double>(count) / probe_seconds(probe, device);
}

double matmul_rate(mu::DType dtype, mu::Device device) {
  constexpr Index kSide = 4096;
  const mu::Expr x = mu::input("x", dtype, {kSide, kSide});
  const mu::Machine machine(mu::Graph({x}, {mu::matmul(x, x)}), options_for(device));
  const mu::Tensor ones = mu::eval(mu::ones(x.shape(), dtype), options_for(device));
  return std::pow(kSide, 3) / best_seconds(machine, {ones});
}

// The places come from a hash of the access's number, so that no index is read.
double random_access_rate(Index length, bool updates, mu::Device device) {
  constexpr Index kOnCpu = 1 << 21;
  constexpr Index kThreads = 1 << 21;
  const auto on_cpu = [=](const float* in, float* out, Index part, Index parts) {
    const auto place = [](Index number, Index size) {
      const std::uint32_t bits = static_cast<std::uint32_t>(number) * 0x9E3779B9U;
      const std::uint32_t mixed = (bits ^ (bits >> 15)) * 0x85EBCA6BU;
      return mixed * static_cast<std::uint64_t>(size) >> 32;
    };
    const Index share = length / parts;
    float largest = 0;
    for (Index i = kOnCpu * part / parts, end = i + kOnCpu / parts; i < end; ++i) {
      // Each thread updates a part of the table, so that none needs atomics.
      if (updates) out[part * share + place(i, share)] += 1;
      if (!updates && in[place(i, length)] > 1) ++largest;
    }
    out[part * share] = largest;
  };
  const std::string access = updates ? "atomicAdd(out + place, 1.0f);" : "sum += in[place];";
  const Probe probe = {length, on_cpu,
                       R"(
      float sum = 0;
      for (unsigned k = 0; k < 8; ++k) {
        const unsigned bits = (8 * i + k) * 0x9E3779B9u;
        const unsigned place = __umulhi((bits ^ (bits >> 15)) * 0x85EBCA6Bu, length);)" +
                           access + "} if (sum < 0) out[0] = sum;",
                       kThreads};
  return static_cast<double>(device.is_cpu() ? kOnCpu : 8 * kThreads) /
         probe_seconds(probe, device);
}

}  // namespace

double best_seconds(const mu::Machine& machine, const std::vector<mu::Tensor>& inputs) {
  const auto batch_ms = [&](int count) {
    std::vector<mu::Tensor> results;
    const auto start = Clock::now();
    for (int i = 0; i < count; ++i) {
      results.clear();
      results = machine.run(inputs);
    }
    results[0].wait();
    return milliseconds_since(start) / count;
  };
  // The first runs allocate memory and record the launches. A slow program gets fewer tries.
  constexpr double kBatchMs = 1.5;
  constexpr double kPatienceMs = 60;
  const auto start = Clock::now();
  double best = batch_ms(1);
  for (int tries = 0; tries < 7; ++tries) {
    if (milliseconds_since(start) > (tries == 0 ? 5 : 1) * kPatienceMs) break;
    const int count = tries < 2 ? 1 : std::clamp(static_cast<int>(kBatchMs / best), 1, 200);
    best = std::min(best, batch_ms(count));
  }
  return best / 1e3;
}

void measure_rates(mu::Device device, Rates& rates) {
  const auto raise = [](double& rate, double measured) { rate = std::max(rate, measured); };
  const mu::Expr x = mu::input("x", mu::f32, {1});
  const mu::Machine least(mu::Graph({x}, {x + 1}), options_for(device));
  rates.launch_seconds = std::min(
      rates.launch_seconds, best_seconds(least, {mu::copy_to(mu::tensor(mu::f32, {1}), device)}));
  raise(rates.bytes, copy_rate(device));
  raise(rates.f32_instructions, instruction_rate<float>("float", device));
  raise(rates.f64_instructions, instruction_rate<double>("double", device));
  if (device.is_cuda()) {
    for (const mu::DType dtype : {mu::f16, mu::bf16, mu::f64}) {
      raise(rates.tensor_cores[dtype], matmul_rate(dtype, device));
    }
  }
  // Atomics on a small table collide, which a good method avoids. So no table counts as slower than
  // a larger one.
  double reads = 0;
  double updates = 0;
  for (Index length = device.is_cpu() ? 1 << 24 : 1 << 26; length >= 1 << 14; length /= 4) {
    const auto bytes = static_cast<double>(length * sizeof(float));
    raise(reads, random_access_rate(length, false, device));
    raise(updates, random_access_rate(length, true, device));
    raise(rates.random_reads[bytes], reads);
    raise(rates.random_updates[bytes], updates);
  }
}

}  // namespace bench
