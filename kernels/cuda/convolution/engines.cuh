// The ways to multiply one step of a tile. They all leave the sums in the same registers.
//
// `multiply` may leave out the summands from `depth` on, which are zeros. It calls `meanwhile`
// once, at a point where the multipliers have work waiting.
#pragma once

#include "convolution/loaders.cuh"
#include "matmul/hopper.cuh"

namespace mu::convolution {

/// The warps take turns at slabs of 16 rows, which have all of the tile's columns.
template <class C>
struct Sums {
  static constexpr int kSlabStride = C::kThreads / 2;
  static constexpr int kSlabs = C::kRows / kSlabStride;

  __device__ static u32 top(int slab) { return slab * kSlabStride + threadIdx.x / 32 * 16; }
  /// Sum 4j + 2i + v of a slab is in `row(slab, i)`, and in `column(j)` + v.
  __device__ static u32 row(int slab, int i) { return top(slab) + threadIdx.x % 32 / 4 + 8 * i; }
  __device__ static u32 column(int j) { return 8 * j + threadIdx.x % 4 * 2; }

  f32 slabs[kSlabs][C::kColumns / 2] = {};
};

/// The members of an engine that has done with a stage when `multiply` returns.
struct SynchronousEngine {
  /// How many earlier stages may still be in use.
  static constexpr int kLag = 0;
  /// A thread calls this when its copies into a stage have arrived.
  __device__ static void publish() {}
  /// These come before the first step and after the last.
  __device__ static void begin(auto& /*sums*/) {}
  __device__ static void finish(auto& /*sums*/) {}
};

/// For 16-bit floats on sm_90.
template <class C, int Lag = (C::kStages > 3)>
struct WgmmaEngine {
  /// With few stages, it is another block's work that keeps the tensor cores busy between steps.
  static constexpr int kLag = Lag;

  __device__ static void publish() { hopper::publish_shared_writes(); }

  __device__ __forceinline__ static void multiply(Sums<C>& sums, const Stage<C>& stage,
                                                  i32 /*depth*/, const auto& meanwhile) {
    constexpr bool kTransposedA = decltype(stage.a)::kTransposed;
    constexpr bool kTransposedB = decltype(stage.b)::kTransposed;
    // Descriptors count in 16 bytes. One multiplication takes 32 bytes of each row, or 16 rows.
    constexpr u32 kPanelBytes = 64 * 128;
    // The shuffle tells the compiler that all threads of a warp have the same descriptor.
    const u32 group = __shfl_sync(~0U, threadIdx.x / 128, 0);
    const u64 a = hopper::describe_swizzled(&stage.a, kPanelBytes) + group * (kPanelBytes / 16);
    const u64 b = hopper::describe_swizzled(&stage.b, kPanelBytes);
    hopper::begin_group();
#pragma unroll
    for (int k = 0; k < 4; ++k) {
#pragma unroll
      for (int slab = 0; slab < sums.kSlabs; ++slab) {
        hopper::multiply<typename C::Element, C::kColumns, kTransposedA, kTransposedB>(
            sums.slabs[slab], a + slab * sums.kSlabStride * 8 + k * (kTransposedA ? 128 : 2),
            b + k * (kTransposedB ? 128 : 2), true);
      }
    }
    hopper::end_group();
    meanwhile();
    hopper::await_groups<kLag>();
  }

  // If the compiler moved the zeroing of the sums into the loop, it would wait for each `wgmma`.
  __device__ __forceinline__ static void begin(Sums<C>& sums) { pin(sums); }
  __device__ __forceinline__ static void finish(Sums<C>& sums) {
    hopper::await_groups<0>();
    pin(sums);
  }

 private:
  __device__ __forceinline__ static void pin(Sums<C>& sums) {
#pragma unroll
    for (auto& slab : sums.slabs) hopper::pin(slab);
  }
};

/// For any card from sm_80 on. An f32 product takes three of tf32.
template <class C>
class MmaEngine : public SynchronousEngine {
  using T = typename C::Element;
  using Four = ampere::Four;
  static constexpr int kPack = 16 / sizeof(T);

 public:
  __device__ __forceinline__ static void multiply(Sums<C>& sums, const Stage<C>& stage,
                                                  i32 /*depth*/, const auto& meanwhile) {
#pragma unroll
    for (int k = 0; k < Tile<C>::kDepth; k += 2 * kPack) {
      Four rows[Sums<C>::kSlabs];
#pragma unroll
      for (int slab = 0; slab < sums.kSlabs; ++slab)
        rows[slab] = load<true>(stage.a, sums.top(slab), k);
#pragma unroll
      for (int j = 0; j < C::kColumns / 16; ++j) {
        const Four columns = load<false>(stage.b, 16 * j, k);
#pragma unroll
        for (int slab = 0; slab < sums.kSlabs; ++slab)
          add_product(sums.slabs[slab] + 8 * j, rows[slab], columns);
      }
      if (k == 0) meanwhile();
    }
  }

 private:
  // Loads 16 lines and two packs' worth of summands, as four matrices. Those of the left operand go
  // through the lines first, and those of the right one through the summands.
  template <bool IsLeft, class From>
  __device__ __forceinline__ static Four load(const From& block, u32 line, u32 k) {
    const auto at = [&](u32 matrix, u32 more_lines, u32 more_k) {
      return block.at(line + 8 * (IsLeft ? matrix % 2 : matrix / 2) + more_lines,
                      k + kPack * (IsLeft ? matrix / 2 : matrix % 2) + more_k);
    };
    const u32 lane = threadIdx.x % 32;
    if constexpr (!From::kTransposed) {
      return ampere::load_matrices<false>(at(lane / 8, lane % 8, 0));
    } else if constexpr (sizeof(T) == 2) {
      return ampere::load_matrices<true>(at(lane / 8, 0, lane % 8));
    } else {
      Four four;
#pragma unroll
      for (int i = 0; i < 4; ++i) four.values[i] = __float_as_uint(*at(i, lane / 4, lane % 4));
      return four;
    }
  }

  // Adds a product to 16 columns of sums.
  __device__ __forceinline__ static void add_product(f32* sums, Four a, Four b) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      if constexpr (sizeof(T) == 2) {
        ampere::multiply<T>(sums + 2 * i, a, b[i], b[i + 1]);
      } else {
        ampere::multiply_in_parts(sums + 2 * i, ampere::parts_of(a), ampere::parts_of(b), i);
      }
    }
  }
};

/// Plain multiply-adds of f32, for short sums and for cards with slow tensor cores.
template <class C>
struct PlainEngine : SynchronousEngine {
  __device__ __forceinline__ static void multiply(Sums<C>& sums, const Stage<C>& stage, i32 depth,
                                                  const auto& meanwhile) {
    meanwhile();
#pragma unroll 1
    for (int k = 0; k < min(depth, Tile<C>::kDepth); k += 4) {
      Four rows[Sums<C>::kSlabs][2];
#pragma unroll
      for (int i = 0; i < 2 * sums.kSlabs; ++i)
        rows[i / 2][i % 2] = load(stage.a, sums.row(i / 2, i % 2), k);
#pragma unroll
      for (int j = 0; j < C::kColumns / 4; ++j) {
        const Four column = load(stage.b, sums.column(j / 2) + j % 2, k);
#pragma unroll
        for (int i = 0; i < 2 * sums.kSlabs; ++i) {
          f32& sum = sums.slabs[i / 2][j / 2 * 4 + i % 2 * 2 + j % 2];
#pragma unroll
          for (int t = 0; t < 4; ++t) sum = __fmaf_rn(rows[i / 2][i % 2][t], column[t], sum);
        }
      }
    }
  }

 private:
  using Four = Fragment<f32, 4>;

  template <class From>
  __device__ __forceinline__ static Four load(const From& block, u32 line, u32 k) {
    if constexpr (From::kTransposed) {
      return {*block.at(line, k), *block.at(line, k + 1), *block.at(line, k + 2),
              *block.at(line, k + 3)};
    } else {
      return bit_cast<Four>(*reinterpret_cast<const uint4*>(block.at(line, k)));
    }
  }
};

}  // namespace mu::convolution
