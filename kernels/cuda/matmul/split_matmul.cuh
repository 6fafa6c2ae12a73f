// An f32 matmul that runs as three f16 matmuls on Hopper's tensor cores, which together are several
// times faster than f32 multiply-adds. From the parts of split.cuh it computes high × high + (high
// × low + low × high) / 2048.
//
// A tensor core truncates its sums. So high × high starts from zero for each 64 of k, and is added
// to the total by ordinary additions while the tensor cores work on the two small products. Those
// can accumulate in the tensor cores, since their error counts 2048 times less.
//
// Blocks are persistent. One warpgroup only fetches, and runs ahead into the block's next tile. Two
// others multiply, each for 64 rows.
#pragma once

#include "matmul/ring.cuh"
#include "matmul/split.cuh"

namespace mu {

class SplitMatmul {
  static constexpr int kStages = 3;
  static constexpr int kWarpgroup = 128;
  static constexpr int kMultiplyingWarps = 8;

  struct Block {
    uint4 high[kChunksInAPart];
    uint4 low[kChunksInAPart];
  };
  struct Stage {
    Block a;
    Block b;
  };
  using Ring = hopper::Ring<Stage, kStages>;
  using Turn = Ring::Turn;
  using Order = TileOrder<kBand, kBand>;
  /// A thread's share of a warpgroup's 64 rows.
  using Sums = Fragment<f32, kBand / 2>;

 public:
  /// Skips the tiles for which the parts are not accurate enough. A later launch of the plain
  /// matmul computes those.
  template <class Epilogue>
  __device__ static void run(const MatmulArguments& args, const Epilogue& epilogue) {
    extern __shared__ __align__(128) char split_memory[];
    Ring& ring = reinterpret_cast<Ring&>(split_memory);
    ring.set_up(kMultiplyingWarps);

    Turn turn;
    // The shuffle tells the compiler that all threads of a warp take the same branch.
    if (__shfl_sync(~0U, threadIdx.x / kWarpgroup, 0) == 2) {
      hopper::shrink_registers<40>();
      if (threadIdx.x % kWarpgroup != 0) return;
      for_each_tile(args, [&](Order::Place tile) { fetch(args, tile, ring, turn); });
    } else {
      hopper::grow_registers<232>();
      for_each_tile(args, [&](Order::Place tile) {
        finish(args, tile, multiply(args, tile, ring, turn), epilogue);
      });
    }
  }

 private:
  template <class Work>
  __device__ __forceinline__ static void for_each_tile(const MatmulArguments& args, Work work) {
    const Order order(args);
    const u32 tiles = order.down() * order.across() * u32(args.batch_count);
    for (u32 number = blockIdx.x; number < tiles; number += gridDim.x) {
      if (parts_suffice(args, order[number])) work(order[number]);
    }
  }

  __device__ static i64 band_of(const Lines& lines, u32 batch, u32 number) {
    return batch * bands_of(lines) + number;
  }

  // These give the place of a thread's first result within the tile.
  __device__ static int first_row() { return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4; }
  __device__ static int first_column() { return threadIdx.x % 4 * 2; }

  // The scaling exponents of a thread's results. All of them are loaded before the first is needed,
  // so that the loads overlap.
  class Exponents {
   public:
    __device__ Exponents(const MatmulArguments& args, Order::Place tile) {
      const i32* rows = args.a_parts.exponents + band_of(args.a, tile.batch, tile.down) * kBand;
      const i32* columns =
          args.b_parts.exponents + band_of(args.b, tile.batch, tile.across) * kBand;
      of_rows_ = {rows[first_row()], rows[first_row() + 8]};
#pragma unroll
      for (int j = 0; j < kBand / 8; ++j) {
        of_columns_[j] =
            bit_cast<Two>(*reinterpret_cast<const uint2*>(columns + first_column() + 8 * j));
      }
    }

    __device__ i32 operator[](int value) const {
      return of_rows_[value / 2] + of_columns_[value / 4][value];
    }

   private:
    using Two = Fragment<i32, 2>;

    Two of_rows_;
    Two of_columns_[kBand / 8];
  };

  __device__ static void fetch(const MatmulArguments& args, Order::Place tile, Ring& ring,
                               Turn& turn) {
    const u32 blocks = blocks_along(args.k);
    const Block* a = reinterpret_cast<const Block*>(args.a_parts.halves) +
                     band_of(args.a, tile.batch, tile.down) * blocks;
    const Block* b = reinterpret_cast<const Block*>(args.b_parts.halves) +
                     band_of(args.b, tile.batch, tile.across) * blocks;
    for (u32 block = 0; block < blocks; ++block, turn.advance()) {
      ring.fill(turn, [&](Stage& stage, hopper::Barrier& filled) {
        filled.copy(&stage.a, a + block, sizeof(Block));
        filled.copy(&stage.b, b + block, sizeof(Block));
      });
    }
  }

  __device__ __forceinline__ static void multiply_block(Sums& sums, const uint4* a, const uint4* b,
                                                        bool keeps) {
    constexpr u32 kChunkStride = kBand * sizeof(uint4);
    const u64 left = hopper::describe(a + threadIdx.x / kWarpgroup * 64, kChunkStride);
    const u64 right = hopper::describe(b, kChunkStride);
#pragma unroll
    for (int chunk = 0; chunk < kSplitDepth / kChunk; chunk += 2) {
      hopper::multiply<f16, kBand>(sums.values, left + chunk * kBand, right + chunk * kBand,
                                   keeps || chunk > 0);
    }
  }

  __device__ __forceinline__ static Sums multiply(const MatmulArguments& args, Order::Place tile,
                                                  Ring& ring, Turn& turn) {
    Sums total = {};
    Sums large;
    Sums small;
    u32 last_stage = 0;
    for (u32 block = 0; block < blocks_along(args.k); ++block, turn.advance()) {
      const auto& [a, b] = ring.await(turn);
      hopper::pin(large.values);
      hopper::begin_group();
      multiply_block(large, a.high, b.high, false);
      hopper::end_group();
      multiply_block(small, a.high, b.low, block > 0);
      multiply_block(small, a.low, b.high, true);
      hopper::end_group();

      hopper::await_groups<1>();
      hopper::pin(large.values);
      if (block > 0) ring.release(last_stage);
      last_stage = turn.stage;
#pragma unroll
      for (int i = 0; i < Sums::kSize; ++i) total.values[i] += large.values[i];
    }
    const Exponents exponents(args, tile);
    hopper::await_groups<0>();
    hopper::pin(small.values);
    ring.release(last_stage);
#pragma unroll
    for (int i = 0; i < Sums::kSize; ++i) {
      total.values[i] = scaled(fma(small.values[i], 1 / kLowScale, total.values[i]), exponents[i]);
    }
    return total;
  }

  // Multiplies by 2 to the `exponent` in two steps, since the whole power may be out of f32's range
  // when the result is not.
  __device__ static f32 scaled(f32 x, int exponent) {
    const auto power = [](int of_two) { return __uint_as_float((of_two + 127) << 23); };
    return x * power(exponent >> 1) * power(exponent - (exponent >> 1));
  }

  // The epilogue gets a thread's two rows in turn. A costly one is not unrolled over them, since it
  // would take most of the time to compile.
  template <class Epilogue>
  __device__ __forceinline__ static void finish(const MatmulArguments& args, Order::Place tile,
                                                const Sums& total, const Epilogue& epilogue) {
    using Index = typename Epilogue::Index;
    constexpr int kInARow = Sums::kSize / 2;
    const Index m = Index(args.a.count);
    const Index n = Index(args.b.count);
    const Index x = Index(tile.across) * kBand + first_column();
#pragma unroll Epilogue::kCostly ? 1 : 2
    for (int i = 0; i < 2; ++i) {
      const Index y = Index(tile.down) * kBand + first_row() + 8 * i;
      const Index columns = y < m ? n - x : 0;
      const Index first = y < m ? (Index(tile.batch) * m + y) * n + x : 0;
      Fragment<Index, kInARow / Epilogue::kWidth> positions;
      Fragment<f32, kInARow> values;
#pragma unroll
      for (int j = 0; j < kInARow; ++j) {
        const int column = j / 2 * 8 + j % 2;
        const int upper = j / 2 * 4 + j % 2;
        values.values[j] = i == 0 ? total.values[upper] : total.values[upper + 2];
        if (j % Epilogue::kWidth == 0)
          positions.values[j / Epilogue::kWidth] = column < columns ? first + column : -1;
      }
      epilogue(positions, values);
    }
  }
};

}  // namespace mu
