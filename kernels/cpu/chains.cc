// A chain of float ops in one loop, such as the sum of a stencil's neighbours. The running value
// stays in registers, so each op costs one load, where a loop of its own would take two and a
// store. The ops are chosen at run time, once for as many vectors as the registers hold.
#include <algorithm>
#include <array>
#include <utility>

#include "muricea/kernels/cpu/lanes.h"
#include "muricea/kernels/cpu/lookups.h"

namespace muricea::cpu {
namespace {

// Computes `Vectors` vectors of `Width` points, from `first` on.
template <class T, int Width, int Vectors>
[[gnu::flatten, gnu::always_inline]] inline void run_chain(T* out, const MapOperands& operands,
                                                           std::int64_t first) {
  using Vector = Lanes<T, Width>;
  const auto for_each_vector = [](const auto& function) {
    [&]<int... I>(std::integer_sequence<int, I...>) {
      (function(I), ...);
    }(std::make_integer_sequence<int, Vectors>());
  };
  std::size_t taken = 0;
  const auto next_operand = [&] {
    const T* block = static_cast<const T*>(operands.blocks[taken]);
    if ((operands.splat >> taken++ & 1) == 0) block += first;
    return [block](int i) { return load_lanes<Width>(block + std::ptrdiff_t{i} * Width); };
  };

  std::array<Vector, Vectors> value;
  const auto start = next_operand();
  for_each_vector([&](int i) { value[i] = start(i); });
  for (const Link link : operands.links) {
    const auto a = next_operand();
    switch (link) {
      case Link::add: for_each_vector([&](int i) { value[i] += a(i); }); break;
      case Link::subtract: for_each_vector([&](int i) { value[i] -= a(i); }); break;
      case Link::subtract_from: for_each_vector([&](int i) { value[i] = a(i) - value[i]; }); break;
      case Link::multiply: for_each_vector([&](int i) { value[i] *= a(i); }); break;
      case Link::add_product:
        for_each_vector([&, b = next_operand()](int i) { value[i] += a(i) * b(i); });
        break;
      case Link::subtract_product:
        for_each_vector([&, b = next_operand()](int i) { value[i] -= a(i) * b(i); });
        break;
    }
  }
  for_each_vector(
      [&](int i) { store_lanes<Width>(out + first + std::ptrdiff_t{i} * Width, value[i]); });
}

template <class T>
void chain_loop(void* result, const MapOperands& operands, std::int64_t count) {
  constexpr int kWidth = kLanesOf<T>;
  constexpr int kVectors = std::min<int>(8, kSplatCount / kWidth);
  constexpr std::int64_t kStep = std::int64_t{kVectors} * kWidth;
  constexpr std::int64_t kPerTurn = 128;
  auto* out = static_cast<T*>(result);
  std::int64_t done = 0;
  for (; done + kStep <= count; done += kStep) {
    run_chain<T, kWidth, kVectors>(out, operands, done);
    if (operands.prefetcher != nullptr && done % kPerTurn == 0) operands.prefetcher->take_turn();
  }
  if (done + kStep / 2 <= count) {
    run_chain<T, kWidth, kVectors / 2>(out, operands, done);
    done += kStep / 2;
  }
  for (; done + kWidth <= count; done += kWidth) run_chain<T, kWidth, 1>(out, operands, done);
  for (; done < count; ++done) run_chain<T, 1, 1>(out, operands, done);
}

}  // namespace

MapLoop find_chain(DType dtype) { return dtype == f32 ? chain_loop<float> : chain_loop<double>; }

}  // namespace muricea::cpu
