// A matmul of a few rows by a matrix whose columns are contiguous along k, as a linear layer's
// weights are. Tiles would be too few to fill the card, and each would walk all of k. Here a warp
// takes a small patch of results and its lanes share k among them, so the whole card is loading at
// once.
#pragma once

#include "matmul/common.cuh"

namespace mu {

/// It needs f32 lines that are contiguous, and that start and end at multiples of 16 bytes.
class DotProduct {
  static constexpr int kLanes = 32;
  /// A patch has a result for each lane, and a block has two by two patches.
  static constexpr int kRows = 8;
  static constexpr int kColumns = kLanes / kRows;
  using Pack = Fragment<f32, 4>;
  static constexpr int kStride = kLanes * Pack::kSize;
  /// The loads of this many strides along k are in flight at once.
  static constexpr int kAhead = 3;

 public:
  template <class Epilogue>
  __device__ static void run(const MatmulArguments& args, const Epilogue& epilogue) {
    using Index = typename Epilogue::Index;
    const auto tile = TileOrder<2 * kRows, 2 * kColumns>(args)[blockIdx.x];
    const int lane = threadIdx.x % kLanes;
    const int top = (2 * tile.down + threadIdx.x / kLanes % 2) * kRows;
    const int left = (2 * tile.across + threadIdx.x / kLanes / 2) * kColumns;
    if (top >= args.a.count || left >= args.b.count) return;

    const int k = int(args.k);
    const Group<kRows> a(matrix_of<f32>(args, args.a, tile.batch), args.a, top);
    const Group<kColumns> b(matrix_of<f32>(args, args.b, tile.batch), args.b, left);
    f32 sums[kLanes] = {};
    for (int at = lane * Pack::kSize; at < k; at += kAhead * kStride) {
      Pack columns[kAhead][kColumns];
#pragma unroll
      for (int i = 0; i < kAhead * kColumns; ++i)
        columns[i / kColumns][i % kColumns] = b.pack(i % kColumns, at + i / kColumns * kStride, k);
#pragma unroll
      for (int i = 0; i < kAhead * kRows; ++i) {
        const Pack row = a.pack(i % kRows, at + i / kRows * kStride, k);
        add_products(row, columns[i / kRows], &sums[i % kRows * kColumns]);
      }
    }

    const Index m = Index(args.a.count);
    const Index n = Index(args.b.count);
    const Index y = top + lane / kColumns;
    const Index x = left + lane % kColumns;
    const Fragment<Index, 1> position = {y < m && x < n ? (Index(tile.batch) * m + y) * n + x : -1};
    epilogue(position, Fragment<f32, 1>{pooled<kLanes / 2>(sums, lane)});
  }

 private:
  /// A few neighbouring lines of an operand. Those past its end repeat the last line, and their
  /// results are not stored.
  template <int Count>
  struct Group {
    __device__ Group(const f32* matrix, const Lines& lines, int first) {
#pragma unroll
      for (int i = 0; i < Count; ++i)
        starts[i] = matrix + min(i64(first + i), lines.count - 1) * lines.leading;
    }

    __device__ Pack pack(int line, int at, int k) const {
      return at < k ? bit_cast<Pack>(read_word<Pack>(starts[line] + at)) : Pack{};
    }

    const f32* starts[Count];
  };

  __device__ static void add_products(const Pack& row, const Pack (&columns)[kColumns], f32* sums) {
#pragma unroll
    for (int v = 0; v < Pack::kSize; ++v) {
#pragma unroll
      for (int j = 0; j < kColumns; ++j) sums[j] = fma(row[v], columns[j][v], sums[j]);
    }
  }

  /// Returns the warp's total of `sums[lane]`. In each round a lane hands half of its remaining
  /// sums to a partner, and keeps the half that contains its own.
  template <int Half>
  __device__ static f32 pooled(f32 (&sums)[kLanes], int lane) {
    const bool upper = (lane & Half) != 0;
#pragma unroll
    for (int i = 0; i < Half; ++i) {
      const f32 low = sums[i];
      const f32 high = sums[i + Half];
      sums[i] = (upper ? high : low) + __shfl_xor_sync(~0U, upper ? low : high, Half);
    }
    if constexpr (Half > 1) pooled<Half / 2>(sums, lane);
    return sums[0];
  }
};

}  // namespace mu
