// A matmul of 16-bit floats or 8-bit integers on Hopper's tensor cores, with any epilogue.
//
// Blocks are persistent. One thread has the copy engine fill a ring of stages, and runs ahead into
// the next tile. Two warpgroups take the block's tiles of 128 × 128 in turn, so that one is at its
// epilogue while the tensor cores work for the other. Tiles of twice the size, which both work on,
// are no quicker on an H100, and nor are clusters that share their loads.
#pragma once

#include "matmul/ring.cuh"
#include "matmul/warp_sums.cuh"

namespace mu {

/// An operand is `Transposed` if its lines are not contiguous along k.
template <class T, bool TransposedA, bool TransposedB, int Sections, u32 SharedBytes>
class WgmmaMatmul {
  static constexpr int kSide = 128;
  static constexpr int kPanelLines = 64;
  static constexpr int kPanels = kSide / kPanelLines;
  static constexpr int kDepth = 128 / sizeof(T);
  static constexpr int kSectionColumns = kSide / Sections;
  static constexpr int kWarps = 8;
  static constexpr int kStages = 6;

  /// 64 lines of an operand with 128 bytes of each, which one copy brings.
  struct Panel {
    T values[kPanelLines * kDepth];
  };
  struct Stage {
    Panel a[kPanels];
    Panel b[kPanels];
  };
  using Ring = hopper::Ring<Stage, kStages>;
  using Turn = typename Ring::Turn;
  using Sums = WarpSums<Computed<T>, kPanels, kPanelLines, kSide, Sections>;

  struct Shared {
    typename Sums::Staging staging[kWarps];
    Ring ring;
  };

  // The tiles of one block, in order.
  class Tiles {
   public:
    __device__ explicit Tiles(const MatmulArguments& args)
        : order_(args), all_(order_.down() * order_.across() * u32(args.batch_count)) {}

    __device__ bool has(u32 i) const { return number(i) < all_; }
    __device__ Corner operator[](u32 i) const {
      const auto [batch, down, across] = order_[number(i)];
      return {batch, down * kSide, across * kSectionColumns};
    }

   private:
    __device__ static u32 number(u32 i) { return blockIdx.x + i * gridDim.x; }

    TileOrder<kSide, kSectionColumns> order_;
    u32 all_;
  };

 public:
  /// Each map has the axes [three of the batch, rows, columns], as its operand lies in memory.
  template <class Epilogue>
  __device__ static void run(const MatmulArguments& args, const hopper::OperandMaps& maps,
                             const Epilogue& epilogue) {
    extern __shared__ __align__(1024) char wgmma_memory[];
    static_assert(sizeof(Shared) <= SharedBytes);
    Shared& shared = reinterpret_cast<Shared&>(wgmma_memory);
    shared.ring.set_up(kWarps / 2);

    // The shuffle tells the compiler that all threads of a warp take the same branch.
    const u32 warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (warp >= kWarps) {
      hopper::shrink_registers<24>();
      if (threadIdx.x == 32 * kWarps) fetch(args, maps, shared.ring);
    } else {
      hopper::grow_registers<240>();
      compute(args, warp, shared, epilogue);
    }
  }

 private:
  __device__ static u32 steps_of(const MatmulArguments& args) {
    return (u32(args.k) + kDepth - 1) / kDepth;
  }

  // Copies the panels of one matrix of the batch. The copy engine fills in zeros past its edges.
  template <bool Transposed>
  class Source {
   public:
    // A map has the size 1 along an axis that its operand is broadcast along.
    __device__ Source(const MatmulArguments& args, const Lines& lines, const hopper::TensorMap& map,
                      u32 batch)
        : map_(map) {
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        const int axis = int(args.batch_rank) - 1 - i;
        if (axis < 0) break;
        at_[i] = lines.batch_strides[axis] != 0 ? batch % u32(args.batch_sizes[axis]) : 0;
        batch /= u32(args.batch_sizes[axis]);
      }
    }

    __device__ void copy(Panel& panel, hopper::Barrier& barrier, int line, int k) const {
      barrier.copy_box(&panel, &map_,
                       {Transposed ? line : k, Transposed ? k : line, at_[0], at_[1], at_[2]});
    }

   private:
    const hopper::TensorMap& map_;
    int at_[3] = {};
  };

  __device__ static void fetch(const MatmulArguments& args, const hopper::OperandMaps& maps,
                               Ring& ring) {
    constexpr int kInASection = kSectionColumns / kPanelLines;
    const Tiles tiles(args);
    Turn turn;
    for (u32 i = 0; tiles.has(i); ++i) {
      const Corner tile = tiles[i];
      const Source<TransposedA> a(args, args.a, maps.a, tile.batch);
      const Source<TransposedB> b(args, args.b, maps.b, tile.batch);
#pragma unroll 1
      for (int k = 0; k < int(args.k); k += kDepth, turn.advance()) {
        ring.fill(turn, [&](Stage& stage, hopper::Barrier& filled) {
#pragma unroll
          for (int p = 0; p < kPanels; ++p)
            a.copy(stage.a[p], filled, tile.row + p * kPanelLines, k);
#pragma unroll
          for (int p = 0; p < kPanels; ++p) {
            const int line = p / kInASection * int(args.b.count) + p % kInASection * kPanelLines;
            b.copy(stage.b[p], filled, tile.column + line, k);
          }
        });
      }
    }
  }

  template <class Epilogue>
  __device__ __forceinline__ static void compute(const MatmulArguments& args, u32 warp,
                                                 Shared& shared, const Epilogue& epilogue) {
    const Tiles tiles(args);
    const u32 steps = steps_of(args);
    const u32 group = warp / 4;
    Turn turn;
    turn.skip(group * steps);
    for (u32 i = group; tiles.has(i); i += 2) {
      Corner corner = tiles[i];
      corner.row += warp % 4 * 16;
      const auto fetched = Sums::fetch(args, corner, epilogue);

      Sums sums;
      if (i > 0) hopper::await_turn(group);
      const u32 last_stage = start_multiplying(sums, steps, shared.ring, turn);
      if (tiles.has(i + 1)) hopper::pass_turn(group);
      turn.skip(steps);
      hopper::await_groups<0>();
#pragma unroll
      for (auto& slab : sums.slabs) hopper::pin(slab);
      shared.ring.release(last_stage);
      sums.finish(args, corner, shared.staging[warp], epilogue, fetched);
    }
  }

  // Returns the stage whose multiplications are still at work.
  __device__ __forceinline__ static u32 start_multiplying(Sums& sums, u32 steps, Ring& ring,
                                                          Turn& turn) {
    // Descriptors count in 16 bytes. One multiplication takes 32 bytes of each row, or 16 rows.
    constexpr u64 kAlongA = TransposedA ? 128 : 2;
    constexpr u64 kAlongB = TransposedB ? 128 : 2;
    u32 last_stage = 0;
#pragma unroll 1
    for (u32 step = 0; step < steps; ++step, turn.advance()) {
      const Stage& stage = ring.await(turn);
      const u64 a = hopper::describe_swizzled(stage.a, sizeof(Panel));
      const u64 b = hopper::describe_swizzled(stage.b, sizeof(Panel));
      hopper::begin_group();
#pragma unroll
      for (int k = 0; k < 4; ++k) {
#pragma unroll
        for (int slab = 0; slab < kPanels; ++slab) {
          hopper::multiply<T, kSide, TransposedA, TransposedB>(
              sums.slabs[slab], a + slab * (sizeof(Panel) / 16) + k * kAlongA, b + k * kAlongB,
              step > 0 || k > 0);
        }
      }
      hopper::end_group();
      hopper::await_groups<1>();
      if (step > 0) ring.release(last_stage);
      last_stage = turn.stage;
    }
    return last_stage;
  }
};

}  // namespace mu
