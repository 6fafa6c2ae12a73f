// Reductions of what a stencil computes, so that those values need not be stored. Each thread
// combines the points that it owns while it sweeps. From there on the kernel is an ordinary
// reduction in parts: blockIdx.x selects the result, and blockIdx.y the part.
#pragma once

#include "row_layout.cuh"
#include "stencil_tile.cuh"

namespace mu {

/// The tile that combines the states of a block's threads, and then those of the blocks.
template <class Tile, bool InParts>
using StencilTotals =
    ReductionTile<typename Tile::Space, RowLayout<Tile::Layout::kThreads, Tile::Layout::kThreads>,
                  1, 1, false, InParts>;

/// Goes through the tiles of one block. There is a limited number of blocks, so that there are few
/// states to combine, and they take the tiles in turn, so that they stay close together in memory.
///
/// They start from the end of the space. Other kernels run forwards, so this one begins with what
/// the one before it left in the L2 cache, and leaves there what the next one reads first.
template <class Tile>
class StencilPieces {
  using Index = typename Tile::Index;

 public:
  __device__ explicit StencilPieces(const typename Tile::Geometry& geometry)
      : geometry_(geometry),
        blocks_(Tile::blocks_of(geometry)),
        count_(geometry.combining != 0 ? 0 : blocks_ * Tile::parts_of(geometry)) {}

  __device__ bool more() const { return piece_ < count_; }
  __device__ void advance() {
    piece_ += gridDim.y;
    if (Tile::Layout::kRows > 1) __syncthreads();  // the last rows may still be being read
  }

  __device__ Tile tile() const {
    const Index piece = count_ - 1 - piece_;
    return Tile(geometry_, blockIdx.x, piece % blocks_, piece / blocks_);
  }

 private:
  const typename Tile::Geometry& geometry_;
  Index blocks_;
  Index count_;
  Index piece_ = blockIdx.y;
};

template <class R, class Points, class Values>
__device__ void accumulate(Running<R>& running, const Points& stored, const Values& values) {
  constexpr int kCount = Points::kPacks * Points::kWidth;
  typename R::State states[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const bool is_owned = stored.contains(i / Points::kWidth, i % Points::kWidth);
    states[i] = is_owned ? R::lift(values[i], 0) : R::none();
  }
  running.add(combine_all<R, kCount>(states));
}

}  // namespace mu
