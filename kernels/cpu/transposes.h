#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cstdint>

#include "muricea/kernels/cpu/conversions.h"
#include "muricea/kernels/cpu/map_loops.h"

namespace muricea::cpu {

/// Computes target[i][j] = column(j)[i] for a target of `rows` by `columns`, converting to the
/// compute type. It goes one square of packets at a time.
template <DType D, class Column>
[[gnu::flatten]] void transpose(Computed<D>* target, std::int64_t pitch, std::int64_t rows,
                                std::int64_t columns, const Column& column) {
  // The packets only move bits. Those of 16 lanes would leave more shapes to the plain loop.
  using Bits = std::conditional_t<sizeof(Computed<D>) == 4, float, double>;
  using Packet = std::conditional_t<(kPacketWidth<Bits> > kRunStep),
                                    typename Eigen::internal::unpacket_traits<PacketOf<Bits>>::half,
                                    PacketOf<Bits>>;
  constexpr int kSide = Eigen::internal::unpacket_traits<Packet>::size;
  if constexpr (kSide > 1 && !Complex<Computed<D>>) {
    if (rows >= kSide && columns >= kSide) {
      // The last square in each direction overlaps the one before it.
      for (std::int64_t next_column = 0; next_column < columns; next_column += kSide) {
        const std::int64_t left = std::min(next_column, columns - kSide);
        for (std::int64_t next_row = 0; next_row < rows; next_row += kSide) {
          const std::int64_t top = std::min(next_row, rows - kSide);
          Eigen::internal::PacketBlock<Packet, kSide> square;
#pragma GCC unroll 8
          for (int j = 0; j < kSide; ++j)
            square.packet[j] =
                std::bit_cast<Packet>(from_stored_lanes<D, kSide>(column(left + j) + top));
          Eigen::internal::ptranspose(square);
#pragma GCC unroll 8
          for (int i = 0; i < kSide; ++i) {
            Eigen::internal::pstoreu(reinterpret_cast<Bits*>(target + (top + i) * pitch + left),
                                     square.packet[i]);
          }
        }
      }
      return;
    }
  }
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) target[i * pitch + j] = from_stored<D>(column(j)[i]);
  }
}

}  // namespace muricea::cpu
