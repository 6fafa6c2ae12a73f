// The tile for elementwise kernels with transposed operands. It is fast because every access to
// global memory is coalesced, and in packs where the sizes allow: a block takes a rectangle of the
// space, reads those operands along their own direction, and transposes them in shared memory.
//
// The space is viewed as [batch][row][column][cell], and each of those may be several axes, so that
// short and odd axes still fill a rectangle. The stores are contiguous along the columns, and the
// transposed operands along the rows. A cell is a short last axis along which both are contiguous,
// such as the channels of a pixel.
#pragma once

#include "base/access.cuh"

namespace mu {

/// The axes from `First` up to `Last`, taken as one, of which a block has `Length` points. Packs
/// along them have `Width` points.
template <int First, int Last, int Length, int Width>
struct Side {
  static constexpr int kFirst = First;
  static constexpr int kLast = Last;
  static constexpr int kLength = Length;
  static constexpr int kWidth = Width;

  template <class Space>
  __device__ static auto size(const typename Space::Geometry& geometry) {
    typename Space::Index size = 1;
#pragma unroll
    for (int axis = First; axis < Last; ++axis) size *= decltype(size)(geometry.axes[axis].size);
    return size;
  }
};

/// The tile that access.cuh is given. It goes through a block's rectangle line by line, where a
/// line runs along `Fast`. `origin` is the rectangle's first point along `Fast` and along `Slow`.
template <class Space, int Threads, class Slow, class Fast, int Cell>
class RectanglePoints {
  static constexpr int kLine = Fast::kLength * Cell;
  static constexpr int kStep = Threads * Fast::kWidth;

 public:
  using Index = typename Space::Index;
  static constexpr int kCount = Slow::kLength * kLine;
  static constexpr int kWidth = Fast::kWidth;
  static constexpr int kPacks = (kCount + kStep - 1) / kStep;
  static constexpr bool kRagged = false;

  struct Place {
    u32 slow;
    u32 fast;
    u32 in_cell;
  };

  __device__ RectanglePoints(const typename Space::Geometry& geometry, Index batch, Index slow,
                             Index fast)
      : geometry_(geometry), batch_(batch), slow_(slow), fast_(fast) {}

  /// Where a point lies within the rectangle. The cases let the compiler see what a thread's points
  /// have in common, which then is computed once.
  __device__ static Place place(int u, int v) {
    const u32 first = threadIdx.x * kWidth;
    const u32 within = kLine % kWidth == 0 ? v : 0;
    const u32 start = kStep % kLine == 0 ? first + v - within : first + u * kStep + v - within;
    const u32 along = start % kLine + within;
    return {start / kLine + (kStep % kLine == 0 ? u * (kStep / kLine) : 0), along / Cell,
            along % Cell};
  }

  /// Whether pack u lies in the rectangle, which the last one may not.
  __device__ static bool has_pack(int u) {
    return (u + 1) * kStep <= kCount || u * kStep + threadIdx.x * kWidth < kCount;
  }

  __device__ bool contains(int u, int) const {
    const Place at = place(u, 0);
    return has_pack(u) && slow_ + Index(at.slow) < Slow::template size<Space>(geometry_) &&
           fast_ + Index(at.fast) < Fast::template size<Space>(geometry_);
  }

  __device__ Index index(const typename Space::Access& access, int u, int v) const {
    constexpr int kBatchAxes = Slow::kFirst < Fast::kFirst ? Slow::kFirst : Fast::kFirst;
    const Place at = place(u, v);
    return Index(access.offset) +
           Space::template distance<0, kBatchAxes>(geometry_, access, batch_) +
           distance<Slow>(access, slow_ + Index(at.slow)) +
           distance<Fast>(access, fast_ + Index(at.fast)) +
           Index(at.in_cell) * Index(access.strides[Space::kRank - 1]);
  }

 private:
  template <class Along>
  __device__ Index distance(const typename Space::Access& access, Index position) const {
    return Space::template distance<Along::kFirst, Along::kLast>(geometry_, access, position);
  }

  const typename Space::Geometry& geometry_;
  Index batch_;
  Index slow_;
  Index fast_;
};

/// `ElementBytes` is the size of the largest transposed element.
template <class Space, int Threads, class Rows, class Columns, int Cell, int ElementBytes>
class TransposeTile : public RectanglePoints<Space, Threads, Rows, Columns, Cell> {
  using Written = RectanglePoints<Space, Threads, Rows, Columns, Cell>;
  using Read = RectanglePoints<Space, Threads, Columns, Rows, Cell>;
  using Geometry = typename Space::Geometry;

 public:
  using Index = typename Space::Index;

  __device__ explicit TransposeTile(const Geometry& geometry)
      : TransposeTile(geometry, corner_of_block(geometry)) {}

  /// Loads a transposed operand. Every thread of the block has to call it.
  template <class T, Pattern P>
  __device__ auto load_transposed(const typename Space::Access& access) const {
    const auto raw = load_stored<T, P>(read_, access);
    __syncthreads();  // an earlier operand may still be being read
#pragma unroll
    for (int i = 0; i < raw.kSize; ++i) {
      const auto at = Read::place(i / Read::kWidth, i % Read::kWidth);
      if (Read::has_pack(i / Read::kWidth)) *shared<T>(at.fast, at.slow, at.in_cell) = raw[i];
    }
    __syncthreads();

    using Pack = Fragment<T, Written::kWidth>;
    FragmentOf<Written, Computed<T>> result = {};
#pragma unroll
    for (int u = 0; u < Written::kPacks; ++u) {
      if (!Written::has_pack(u)) continue;
      const auto at = Written::place(u, 0);
      const auto pack = bit_cast<Pack>(*reinterpret_cast<const typename Word<sizeof(Pack)>::Type*>(
          shared<T>(at.slow, at.fast, at.in_cell)));
#pragma unroll
      for (int v = 0; v < Written::kWidth; ++v) result.values[u * Pack::kSize + v] = widen(pack[v]);
    }
    return result;
  }

 private:
  struct Corner {
    Index batch;
    Index row;
    Index column;
  };

  __device__ static Corner corner_of_block(const Geometry& geometry) {
    const u32 across = (Columns::template size<Space>(geometry) - 1) / Columns::kLength + 1;
    const u32 down = (Rows::template size<Space>(geometry) - 1) / Rows::kLength + 1;
    return {Index(blockIdx.x / across / down), Index(blockIdx.x / across % down) * Rows::kLength,
            Index(blockIdx.x % across) * Columns::kLength};
  }

  __device__ TransposeTile(const Geometry& geometry, Corner corner)
      : Written(geometry, corner.batch, corner.row, corner.column),
        read_(geometry, corner.batch, corner.column, corner.row) {}

  // Shared memory holds the rectangle row by row. The threads of a warp write to rows that are a
  // pack apart, so a gap after that many rows spreads them over the banks.
  static constexpr int kRow = Columns::kLength * Cell;
  static constexpr bool kHasGaps = kRow % 16 == 0;
  static constexpr int kGap = kHasGaps ? largest(Written::kWidth, 4 / ElementBytes) : 0;
  static constexpr int kRoom = Written::kCount + (Rows::kLength / Read::kWidth + 1) * kGap;

  template <class T>
  __device__ static T* shared(u32 row, u32 column, u32 in_cell) {
    return reinterpret_cast<T*>(room()) + row * kRow + row / Read::kWidth * kGap + column * Cell +
           in_cell;
  }

  __device__ static char* room() {
    __shared__ __align__(16) char bytes[kRoom * ElementBytes];
    return bytes;
  }

  Read read_;
};

}  // namespace mu
