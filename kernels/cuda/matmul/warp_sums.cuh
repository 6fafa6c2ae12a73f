// The sums that a warp has made on tensor cores, and their way to the epilogue.
//
// Tensor cores leave each thread two neighbouring results of many rows and columns. Passing them
// through shared memory gives it packs of up to eight, so that the epilogue moves whole cache
// lines. It also lets the epilogue be a loop over *pieces*, whose code is there only once. Few
// warps are at work to hide latencies, and the tensor cores keep shared memory busy. So a piece's
// loads and its writes to shared memory start before the piece ahead of it is computed.
#pragma once

#include "matmul/common.cuh"

namespace mu {

/// The place of a warp's first result.
struct Corner {
  u32 batch;
  u32 row;
  u32 column;
};

/// A warp has `Slabs` slabs of 16 rows, which lie `SlabStride` rows apart. Their `Columns` columns
/// are shared out among the sections. A piece has 8 rows, and 64 columns in all.
template <class Sum, int Slabs, int SlabStride, int Columns, int Sections>
class WarpSums {
  static constexpr int kPieceRows = 8;
  static constexpr int kPieceColumns = 64 / Sections;
  static constexpr int kAcross = Columns / 64;
  static constexpr int kPieces = Slabs * 16 / kPieceRows * kAcross;
  static constexpr int kValues = kPieceRows * kPieceColumns / 32;
  static_assert(Sections <= 2);

 public:
  /// Each warp needs one in shared memory.
  struct alignas(256) Staging {
    Sum values[Sections][kPieceRows * kPieceColumns];
  };

  /// Starts the loads of the first piece, for `finish`.
  template <class Epilogue>
  __device__ __forceinline__ static auto fetch(const MatmulArguments& args, Corner corner,
                                               const Epilogue& epilogue) {
    return epilogue.fetch(positions_of<Epilogue>(args, corner, 0));
  }

  template <class Epilogue, class Loads>
  __device__ __forceinline__ void finish(const MatmulArguments& args, Corner corner,
                                         Staging& staging, const Epilogue& epilogue,
                                         Loads next) const {
    auto next_positions = positions_of<Epilogue>(args, corner, 0);
    stage(0, staging);
#pragma unroll 1
    for (u32 piece = 1; piece <= kPieces; ++piece) {
      const Loads fetched = next;
      const auto positions = next_positions;
      Fragment<Sum, kValues> sums[Sections];
      unstage<Epilogue::kWidth>(staging, sums);
      if (piece < kPieces) {
        next_positions = positions_of<Epilogue>(args, corner, piece);
        next = epilogue.fetch(next_positions);
        stage_one_of<1, kPieces - 1>(piece, staging);
      }
      epilogue(positions, sums, fetched);
    }
  }

  /// Sum 4j + 2i + v of a slab is in its row lane / 4 + 8i, and its column 8j + 2 · (lane % 4) + v.
  Sum slabs[Slabs][Columns / 2];

 private:
  // A piece's first row, as if the slabs lay side by side.
  __device__ static constexpr u32 row_of(u32 piece) { return piece / kAcross * kPieceRows; }

  // The row-major position of a thread's pack within a piece.
  template <int Width>
  __device__ static u32 place(int pack) {
    return (32 * pack + threadIdx.x % 32) * Width;
  }

  template <class Epilogue>
  __device__ __forceinline__ static auto positions_of(const MatmulArguments& args, Corner corner,
                                                      u32 piece) {
    using Index = typename Epilogue::Index;
    using Unsigned = decltype(math::wrapping(Index{}));
    const u32 m = args.a.count;
    const u32 n = args.b.count;
    const u32 top = corner.row + row_of(piece) / 16 * SlabStride + row_of(piece) % 16;
    const u32 left = corner.column + piece % kAcross * kPieceColumns;
    Fragment<Index, kValues / Epilogue::kWidth> positions;
#pragma unroll
    for (int u = 0; u < positions.kSize; ++u) {
      const u32 row = top + place<Epilogue::kWidth>(u) / kPieceColumns;
      const u32 column = left + place<Epilogue::kWidth>(u) % kPieceColumns;
      positions.values[u] =
          row < m && column < n ? Index((Unsigned(corner.batch) * m + row) * n + column) : -1;
    }
    return positions;
  }

  // Permutes the groups of four values in a row, so that neither the writes nor the reads of a warp
  // meet in a bank.
  __device__ static u32 swizzled(u32 at) {
    return at ^ (at / kPieceColumns % 4 * 8) ^ (at / 32 % 2 * 4);
  }

  // Registers cannot be indexed, so this searches for the piece's own code.
  template <int First, int Count>
  __device__ __forceinline__ void stage_one_of(u32 piece, Staging& staging) const {
    if constexpr (Count == 1) {
      stage(First, staging);
    } else if (piece < First + Count / 2) {
      stage_one_of<First, Count / 2>(piece, staging);
    } else {
      stage_one_of<First + Count / 2, Count - Count / 2>(piece, staging);
    }
  }

  // Plain stores would let the compiler join the pieces into one with a variable index, which would
  // move all sums out of their registers.
  __device__ __forceinline__ void stage(int piece, Staging& staging) const {
    const u32 lane = threadIdx.x % 32;
    const u32 first = __cvta_generic_to_shared(&staging) +
                      sizeof(Sum) * swizzled(lane / 4 * kPieceColumns + lane % 4 * 2);
#pragma unroll
    for (int at = 0; at < 64; at += 8) {
      const int section = at / kPieceColumns;
      const int column = at % kPieceColumns;
      const int in_slab = section * Columns / Sections + piece % kAcross * kPieceColumns + column;
      const Sum* pair = slabs[row_of(piece) / 16] + in_slab / 2 + row_of(piece) % 16 / 4;
      const u32 address =
          (first ^ sizeof(Sum) * swizzled(column)) + section * sizeof staging.values[0];
      asm volatile("st.shared.v2.b32 [%0], {%1, %2};"
                   :
                   : "r"(address), "r"(bit_cast<u32>(pair[0])), "r"(bit_cast<u32>(pair[1]))
                   : "memory");
    }
  }

  template <int Width>
  __device__ __forceinline__ static void unstage(const Staging& staging,
                                                 Fragment<Sum, kValues> (&sums)[Sections]) {
    constexpr int kAtOnce = Width < 4 ? Width : 4;
    using Part = typename Word<kAtOnce * sizeof(Sum)>::Type;
    __syncwarp();
#pragma unroll
    for (int section = 0; section < Sections; ++section) {
#pragma unroll
      for (int v = 0; v < kValues; v += kAtOnce) {
        const u32 at = swizzled(place<Width>(v / Width) + v % Width);
        const Part part = *reinterpret_cast<const Part*>(staging.values[section] + at);
        memcpy(sums[section].values + v, &part, sizeof part);
      }
    }
    __syncwarp();
  }
};

}  // namespace mu
