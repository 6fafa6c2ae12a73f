// A convolution or one of its gradients, as a matmul whose loader computes the patches.
//
// A block has one tile. Several blocks share a multiprocessor, so that some multiply while others
// are at their epilogues. The sums reach the epilogue through shared memory, which gives a thread
// whole packs of results, and lets a cluster add up its parts on the way.
#pragma once

#include "base/cluster.cuh"
#include "convolution/parts.cuh"
#include "convolution/pipelines.cuh"

namespace mu::convolution {

template <class C, class Pipeline>
class Tiles {
  static constexpr int kDepth = Tile<C>::kDepth;

  // A row has the first halves of its packs of eight, and then the second halves. With the gaps
  // that follow those, neither the writes nor the reads of a warp meet in a bank.
  struct Staging {
    static constexpr int kSecondHalves = C::kColumns < 64 ? 16 : C::kColumns / 2 + 16;
    static constexpr int kPitch = kSecondHalves + C::kColumns / 2 + 4;

    __device__ f32* at(u32 row, u32 column) {
      return values + row * kPitch + column / 4 % 2 * kSecondHalves + column / 8 * 4 + column % 4;
    }

    f32 values[C::kRows * kPitch];
  };

  // A thread's results are the same pack of every few rows. The blocks of a cluster share out the
  // rows.
  template <class Epilogue>
  struct Packs {
    static constexpr int kWidth = Epilogue::kWidth;
    static constexpr int kAcross = C::kColumns / kWidth;
    static constexpr int kDown = C::kThreads / kAcross;
    static constexpr int kOwnRows = C::kRows / C::kClusterSize;
    static constexpr int kCount = (kOwnRows + kDown - 1) / kDown;
    static constexpr int kAtOnce = kCount < 8 ? kCount : 8;

    __device__ static bool is_busy() {
      return kOwnRows >= kDown || threadIdx.x / kAcross < kOwnRows;
    }
    __device__ static u32 column() { return threadIdx.x % kAcross * kWidth; }
    __device__ static u32 row(const Tile<C>& tile, int i) {
      return (C::kClusterSize > 1 ? tile.part * kOwnRows : 0) + threadIdx.x / kAcross + i * kDown;
    }

    __device__ static auto positions(const Tile<C>& tile, int first) {
      using Index = typename Epilogue::Index;
      Fragment<Index, kAtOnce> all;
#pragma unroll
      for (int u = 0; u < kAtOnce; ++u) {
        all.values[u] =
            is_busy() ? tile.template position<Index>(row(tile, first + u), column()) : -1;
      }
      return all;
    }
  };

 public:
  template <class Epilogue>
  __device__ static void run(const Problem<C>& problem, const Epilogue& epilogue,
                             const auto&... maps) {
    extern __shared__ __align__(1024) char tile_memory[];
    const Tile<C> tile(problem);
    const Pipeline pipeline(tile, tile_memory, maps...);
    if (C::kPass == Pass::output && tile.top == 0) prefetch_weights(tile);
    await_earlier_kernels();

    Sums<C> sums;
    if (tile.steps() > 0) pipeline.run(sums);
    __syncthreads();  // the staging takes the stages' place

    Staging& staging = reinterpret_cast<Staging&>(tile_memory);
    if (stage(sums, staging)) mend(problem, staging);
    finish(tile, staging, epilogue);
  }

 private:
  // The kernel before may still be running, and at a small batch a layer mostly waits for these.
  __device__ static void prefetch_weights(const Tile<C>& tile) {
    constexpr int kLines = (C::kColumns + kDepth - 1) / kDepth;
    const i32 column = tile.left + threadIdx.x % kLines * kDepth;
    if (column >= i32(tile.problem.outputs)) return;
#pragma unroll 1
    for (i32 k = tile.begin + threadIdx.x / kLines; k < tile.end; k += C::kThreads / kLines)
      prefetch_into_l2(tile.other_row(k) + column);
  }

  // Returns whether some sum of the block may have to be mended.
  __device__ __forceinline__ static bool stage(const Sums<C>& sums, Staging& staging) {
    f32* first = staging.at(sums.row(0, 0), sums.column(0));
    f32 total = 0;
#pragma unroll
    for (int slab = 0; slab < sums.kSlabs; ++slab) {
#pragma unroll
      for (int i = 0; i < C::kColumns / 2; i += 2) {
        const float2 pair = {sums.slabs[slab][i], sums.slabs[slab][i + 1]};
        // The place is the thread's own plus a constant, which the compiler does not see otherwise.
        const int further =
            staging.at(slab * sums.kSlabStride + i / 2 % 2 * 8, i / 4 * 8) - staging.values;
        write(first + further, pair);
        total += pair.x + pair.y;
      }
    }
    return C::kMends && __syncthreads_or(total != total);
  }

  // A NaN may have come from a product that the definition does not have.
  __device__ __noinline__ static void mend(const Problem<C>& problem, Staging& staging) {
    const Tile<C> tile(problem);
#pragma unroll 1
    for (u32 i = threadIdx.x; i < C::kRows * C::kColumns; i += C::kThreads) {
      const u32 row = i / C::kColumns;
      const u32 column = i % C::kColumns;
      f32& sum = *staging.at(row, column);
      if (sum != sum && tile.template position<i64>(row, column) >= 0)
        sum = tile.exact_sum(row, column);
    }
  }

  // All loads for several packs start before the first is used, and those packs share the values
  // that depend only on the column.
  template <class Epilogue>
  __device__ __forceinline__ static void finish(const Tile<C>& tile, Staging& staging,
                                                const Epilogue& epilogue) {
    using Own = Packs<Epilogue>;
    constexpr int kRead = Own::kWidth < 4 ? Own::kWidth : 4;
#pragma unroll 1
    for (int first = 0; first < Own::kCount; first += Own::kAtOnce) {
      const auto positions = Own::positions(tile, first);
      const auto fetched = epilogue.fetch(positions);
      if (first == 0) C::kClusterSize > 1 ? cluster::synchronize() : __syncthreads();
      if (!Own::is_busy()) break;
      const f32* own = staging.at(Own::row(tile, first), Own::column());
#pragma unroll
      for (int u = 0; u < Own::kAtOnce; ++u) {
        Fragment<f32, Own::kWidth> sums;
#pragma unroll
        for (int v = 0; v < Own::kWidth; v += kRead) {
          const auto read = total<kRead>(own + (staging.at(u * Own::kDown, v) - staging.values));
          memcpy(sums.values + v, &read, sizeof read);
        }
        epilogue(Fragment<typename Epilogue::Index, 1>{positions[u]}, sums, fetched.of_pack(u));
      }
    }
    // A block's shared memory has to last until the others have read it.
    if constexpr (C::kClusterSize > 1) cluster::meet();
  }

  // Adds up what the blocks of the cluster have at this place.
  template <int Count>
  __device__ __forceinline__ static Fragment<f32, Count> total(const f32* own) {
    const auto read = [](const f32* first) {
      using Words = typename Word<Count * sizeof(f32)>::Type;
      return bit_cast<Fragment<f32, Count>>(Words(*reinterpret_cast<const Words*>(first)));
    };
    if constexpr (C::kClusterSize == 1) {
      return read(own);
    } else {
      Fragment<f32, Count> sums = read(cluster::in_block(0, own));
#pragma unroll
      for (int rank = 1; rank < C::kClusterSize; ++rank) {
        sums =
            map<f32>([](f32 a, f32 b) { return a + b; }, sums, read(cluster::in_block(rank, own)));
      }
      // Even loads for a result that is not stored have to arrive before the other blocks end.
      hopper::pin(sums.values);
      return sums;
    }
  }
};

}  // namespace mu::convolution
