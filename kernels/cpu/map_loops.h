// The loops that apply one elementwise function to blocks.
#pragma once

#include <Eigen/Core>

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "muricea/core/element.h"
#include "muricea/kernels/cpu/kernel_set.h"

namespace muricea::cpu {

/// Applies a scalar function, in a loop that the compiler vectorises if the function is simple.
/// Booleans come out as i32, their compute type. The loop advances by a splat's length at a time,
/// and the pointer to a splat does not advance.
template <class Function, class A, class... Rest>
void scalar_loop(void* result, const MapOperands& operands, std::int64_t count) {
  using Given = std::invoke_result_t<Function, A, Rest...>;
  using Result = std::conditional_t<std::same_as<Given, bool>, std::int32_t, Given>;
  using Other = std::tuple_element_t<sizeof...(Rest), std::tuple<A, Rest...>>;
  auto* out = static_cast<Result*>(result);
  const auto* x = static_cast<const A*>(operands.blocks[0]);
  const auto* y = static_cast<const Other*>(operands.blocks[1]);
  const auto* z = static_cast<const Other*>(operands.blocks[2]);
  const auto apply = [&](std::int64_t length) __attribute__((always_inline)) {
    const Function function;
#pragma GCC ivdep
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < length; ++i) {
      if constexpr (sizeof...(Rest) == 0) {
        out[i] = function(x[i]);
      } else if constexpr (sizeof...(Rest) == 1) {
        out[i] = function(x[i], y[i]);
      } else {
        out[i] = function(x[i], y[i], z[i]);
      }
    }
  };
  if constexpr (sizeof...(Rest) > 0) {
    const auto step = [splat = operands.splat](int i) {
      return (splat >> i & 1) != 0 ? 0 : kSplatCount;
    };
    for (; count >= kSplatCount; count -= kSplatCount, out += kSplatCount) {
      apply(kSplatCount);
      x += step(0);
      y += step(1);
      if constexpr (sizeof...(Rest) > 1) z += step(2);
    }
  }
  apply(count);
}

/// Eigen's SIMD vector of T, for the instruction set that is being compiled.
template <class T>
using PacketOf = typename Eigen::internal::packet_traits<T>::type;

template <class T>
inline constexpr int kPacketWidth = Eigen::internal::unpacket_traits<PacketOf<T>>::size;

/// An operand of a framed loop, and how far its pointer advances for each packet.
template <class T>
struct Cursor {
  const T* at;
  std::int64_t step;

  PacketOf<T> next() { return Eigen::internal::ploadu<PacketOf<T>>(std::exchange(at, at + step)); }
};

template <class Function, class T>
[[gnu::flatten, gnu::noinline]] void whole_packets(T* out, const std::array<Cursor<T>, 4>& operands,
                                                   T sign, std::int64_t count,
                                                   Prefetcher* prefetcher) {
  using Eigen::internal::pmul;
  constexpr std::int64_t kPerTurn = 128;
  auto [a, b, c, d] = operands;
  const auto signs = Eigen::internal::pset1<PacketOf<T>>(sign);
  for (std::int64_t i = 0; i < count;) {
    for (const std::int64_t end = std::min(count, i + kPerTurn); i < end; i += kPacketWidth<T>) {
      const auto x = Eigen::internal::pmadd(c.next(), signs, pmul(a.next(), b.next()));
      Eigen::internal::pstoreu(out + i, pmul(Function{}(x), d.next()));
    }
    if (prefetcher != nullptr) prefetcher->take_turn();
  }
}

/// Applies a packet function as f(a · b ± c) · d. The last few elements go through the same code in
/// a padded packet, so that no result depends on its position in the tensor.
template <class Function, class T>
void framed_loop(void* result, const MapOperands& operands, std::int64_t count) {
  constexpr std::int64_t kWidth = kPacketWidth<T>;
  constexpr std::array<T, 4> kNeutral = {0, 1, -0.0, 1};
  auto* out = static_cast<T*>(result);
  if (count == 0) return;
  const std::int64_t body = count - count % kWidth;
  const T sign = operands.subtracts ? -1 : 1;
  std::array<std::array<T, kWidth>, 4> packets;
  std::array<Cursor<T>, 4> cursors;
  for (std::size_t i = 0; i < cursors.size(); ++i) {
    const auto* block = static_cast<const T*>(operands.blocks[i]);
    const bool moves = block != nullptr && (operands.splat >> i & 1) == 0;
    packets[i].fill(moves || block == nullptr ? kNeutral[i] : *block);
    cursors[i] = moves ? Cursor<T>{block, kWidth} : Cursor<T>{packets[i].data(), 0};
  }
  whole_packets<Function>(out, cursors, sign, body, operands.prefetcher);
  if (body == count) return;

  for (std::size_t i = 0; i < cursors.size(); ++i) {
    if (cursors[i].step != 0) std::copy_n(cursors[i].at + body, count - body, packets[i].begin());
    cursors[i].at = packets[i].data();
  }
  whole_packets<Function>(packets[0].data(), cursors, sign, kWidth, nullptr);
  std::copy_n(packets[0].begin(), count - body, out + body);
}

/// Applies a packet function of two operands. As in `framed_loop`, the last few elements go through
/// the same code in a padded packet.
template <class Function, class T>
[[gnu::flatten]] void binary_packet_loop(void* result, const MapOperands& operands,
                                         std::int64_t count) {
  constexpr std::int64_t kWidth = kPacketWidth<T>;
  auto* out = static_cast<T*>(result);
  std::array<Cursor<T>, 2> cursors;
  for (std::size_t i = 0; i < cursors.size(); ++i) {
    const bool is_splat = (operands.splat >> i & 1) != 0;
    cursors[i] = {static_cast<const T*>(operands.blocks[i]), is_splat ? 0 : kWidth};
  }
  std::array<std::array<T, kWidth>, 2> padded = {};
  for (; count > 0; count -= kWidth, out += kWidth) {
    const bool is_short = count < kWidth;
    for (std::size_t i = 0; is_short && i < cursors.size(); ++i) {
      std::copy_n(cursors[i].at, count, padded[i].begin());
      cursors[i].at = padded[i].data();
    }
    Eigen::internal::pstoreu(is_short ? padded[0].data() : out,
                             Function{}(cursors[0].next(), cursors[1].next()));
    if (is_short) std::copy_n(padded[0].begin(), count, out);
  }
}

}  // namespace muricea::cpu
