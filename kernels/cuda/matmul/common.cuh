// What the matmul kernels share: their arguments, and the order of their tiles.
// backends/cuda/matmul/template_call.cc packs the arguments, and must agree with the layouts here.
#pragma once

#include "base/access.cuh"
#include "base/dependent_launch.cuh"

namespace mu {

inline constexpr int kBatchAxes = 6;

/// One operand, seen as lines of k elements: the rows of a, or the columns of b.
struct Lines {
  const void* data;
  /// If the columns are cut into sections, this counts those of one.
  i64 count;
  /// The stride between lines if each line is contiguous, and otherwise between the elements of a
  /// line.
  i64 leading;
  i64 offset;
  i64 batch_strides[kBatchAxes];
};

/// An operand after split.cuh has split it into f16 parts. A band is 128 lines, and the bands are
/// numbered through the whole batch.
struct Parts {
  /// Each line is cut into a few stretches. For each, this holds the largest and the least
  /// magnitude in it.
  uint2* ranges;
  /// A line equals its parts times 2 to the power that is stored here.
  i32* exponents;
  /// For each band, the least magnitude other than 0, after scaling. It is 0 if the parts cannot
  /// represent the band.
  f32* least;
  uint4* halves;
};

struct MatmulArguments {
  Lines a;
  Lines b;
  i64 k;
  i64 batch_rank;
  i64 batch_sizes[kBatchAxes];
  i64 batch_count;
  /// Only split matmuls use the fields from here on.
  Parts a_parts;
  Parts b_parts;
  i64 stretches;
};

/// A kernel's whole parameter. The epilogue's type is generated: see
/// backends/cuda/codegen/epilogue.h.
template <class Epilogue>
struct WithEpilogue {
  MatmulArguments matmul;
  Epilogue epilogue;
};

/// The tile that access.cuh is given in an epilogue. `positions` are the row-major positions of the
/// packs of results, or -1 for a pack outside the matrix.
template <class Space, int Width, int Packs>
struct Results {
  using Index = typename Space::Index;
  static constexpr int kWidth = Width;
  static constexpr int kPacks = Packs;
  static constexpr bool kRagged = false;

  __device__ Index position(int u) const { return positions[u]; }
  __device__ bool contains(int u, int) const { return positions[u] >= 0; }
  __device__ void prefetch(const void*, int) const {}
  __device__ Index index(const typename Space::Access& access, int u, int v) const {
    return Space::row_start(geometry, access, positions[u] + v);
  }

  const typename Space::Geometry& geometry;
  const Fragment<Index, Packs>& positions;
};

/// Elements that are on their way from memory. They stay packed until they are needed.
template <class T, int Count>
class Fetched {
  using Elements = Fragment<T, Count>;

 public:
  __device__ Fetched(const Elements& elements) { memcpy(words_, &elements, sizeof elements); }

  template <int Width>
  __device__ Fetched<T, Width> pack(int number) const {
    constexpr int kBytes = Width * sizeof(T);
    Fetched<T, Width> part;
#pragma unroll
    for (int i = 0; i < (kBytes + 3) / 4; ++i)
      part.words_[i] = words_[number * kBytes / 4 + i] >> number * kBytes % 4 * 8;
    return part;
  }

  __device__ auto widened() const {
    Elements elements;
    memcpy(&elements, words_, sizeof elements);
    auto wide = map<Computed<T>>([](T x) { return widen(x); }, elements);
    // The compiler would spend two instructions on each.
    if constexpr (kSame<T, bf16>) {
#pragma unroll
      for (int i = 0; i < Count; ++i)
        wide.values[i] =
            __uint_as_float(i % 2 == 0 ? words_[i / 2] << 16 : words_[i / 2] & ~0xffffU);
    }
    return wide;
  }

 private:
  template <class, int>
  friend class Fetched;
  Fetched() = default;

  u32 words_[(sizeof(Elements) + 3) / 4] = {};
};

/// The position of any of the packs that lies in the matrix, if one does.
template <class Index, int Packs>
__device__ Fragment<Index, 1> any_of(const Fragment<Index, Packs>& positions) {
  Index found = positions[0];
#pragma unroll
  for (int u = 1; u < Packs; ++u) found = max(found, positions[u]);
  return {found};
}

/// An epilogue is given one fragment of sums, or an array with one for each section of the columns.
template <class T, int N>
__device__ const Fragment<T, N>& section(const Fragment<T, N>& sums, int /*number*/) {
  return sums;
}
template <class Sums, int Sections>
__device__ const Sums& section(const Sums (&sums)[Sections], int number) {
  return sums[number];
}

template <class T>
__device__ const T* matrix_of(const MatmulArguments& args, const Lines& lines, u32 batch) {
  i64 index = lines.offset;
  for (int axis = int(args.batch_rank) - 1; axis >= 0; --axis) {
    index += batch % u32(args.batch_sizes[axis]) * lines.batch_strides[axis];
    batch /= u32(args.batch_sizes[axis]);
  }
  return static_cast<const T*>(lines.data) + index;
}

/// Numbers the tiles of all result matrices. The order goes down a few rows of tiles before it goes
/// across, so that the tiles in work at one time share their operands in the L2 cache.
template <int Rows, int Columns>
class TileOrder {
 public:
  struct Place {
    u32 batch;
    u32 down;
    u32 across;
  };

  __device__ explicit TileOrder(const MatmulArguments& args)
      : down_((args.a.count + Rows - 1) / Rows), across_((args.b.count + Columns - 1) / Columns) {}

  __device__ u32 down() const { return down_; }
  __device__ u32 across() const { return across_; }

  __device__ Place operator[](u32 number) const {
    const u32 within = number % (down_ * across_);
    const u32 top = within / (kGroup * across_) * kGroup;
    const u32 height = min(kGroup, down_ - top);
    const u32 rest = within - top * across_;
    return {number / (down_ * across_), top + rest % height, rest / height};
  }

 private:
  static constexpr u32 kGroup = 12;

  u32 down_;
  u32 across_;
};

}  // namespace mu
