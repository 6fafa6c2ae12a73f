// The tile for kernels that reduce. `Layout::kDepth` threads share each row and step along it
// together. Each combines its own values in registers, so the threads exchange only one state each,
// at the end of the row. `Layout` says which thread takes which points, and how the threads of a
// row combine their states: see row_layout.cuh and column_layout.cuh.
#pragma once

#include "base/access.cuh"
#include "base/reducers.cuh"

namespace mu {

/// The tile that access.cuh is given for the steps that have one value for each row.
template <class Space, int Width>
struct RowPoints {
  using Index = typename Space::Index;
  static constexpr int kWidth = Width;
  static constexpr int kPacks = 1;
  static constexpr bool kRagged = false;

  __device__ bool contains(int, int) const { return active; }
  __device__ Index index(const typename Space::Access& access, int, int v) const {
    return Space::row_start(geometry, access, first + v);
  }

  const typename Space::Geometry& geometry;
  Index first;
  bool active;
};

/// A thread's packs are `Width` points wide. They lie along a row, or if `Layout::kAcross` is set,
/// across that many neighbouring rows. With `InParts`, blockIdx.y selects a part of each row.
template <class Space, class Layout, int Width, int Packs, bool Ragged, bool InParts>
class ReductionTile {
  static constexpr int kRowWidth = Layout::kAcross ? Width : 1;
  static constexpr int kAlong = Width / kRowWidth;

 public:
  using Index = typename Space::Index;
  static constexpr int kWidth = Width;
  static constexpr int kPacks = Packs;
  static constexpr bool kRagged = Ragged;

  template <class R>
  struct Reduction {
    Running<R> rows[kRowWidth];
  };

  __device__ explicit ReductionTile(const typename Space::Geometry& geometry,
                                    u32 block = blockIdx.x)
      : geometry_(geometry),
        row_((Index(block) * Layout::kLanes + Layout::lane()) * kRowWidth),
        begin_(InParts ? Index(blockIdx.y) * Index(geometry.part_length) : 0),
        end_(Index(geometry.row_length)) {
    if (InParts) end_ = min(end_, begin_ + Index(geometry.part_length));
    if (!has_row() || combining()) end_ = 0;
  }

  __device__ RowPoints<Space, kRowWidth> rows() const { return {geometry_, row_, has_row()}; }
  /// All threads of a row hold its results, and only the first of them stores them.
  __device__ RowPoints<Space, kRowWidth> stored_rows() const {
    return {geometry_, row_, has_row() && Layout::depth() == 0};
  }

  /// These three run one pass along the rows.
  __device__ void rewind() { position_ = begin_ + Layout::depth() * kAlong; }
  __device__ bool more() const { return position_ < end_; }
  __device__ void advance() { position_ += Packs * Layout::kDepth * kAlong; }

  __device__ bool contains(int u, int v) const { return along(u, Ragged ? v : 0) < end_; }

  __device__ Index index(const typename Space::Access& access, int u, int v) const {
    return Space::row_start(geometry_, access, row_ + v % kRowWidth) +
           Space::along_row(geometry_, access, along(u, v));
  }

  template <class R, class Values>
  __device__ void accumulate(Reduction<R>& reduction, const Values& values) const {
#pragma unroll
    for (int row = 0; row < kRowWidth; ++row) {
      typename R::State states[Packs * kAlong];
#pragma unroll
      for (int i = 0; i < Packs * kAlong; ++i) {
        const int u = i / kAlong;
        const int v = i % kAlong + row;
        states[i] = contains(u, v) ? R::lift(values[u * Width + v], along(u, v)) : R::none();
      }
      reduction.rows[row].add(combine_all<R, Packs * kAlong>(states));
    }
  }

  /// Returns the results of the thread's rows. Every thread of the block has to call it. `number`
  /// tells the reductions of one kernel apart.
  template <class R>
  __device__ auto finish(Reduction<R>& reduction, int number) const {
    using State = typename R::State;
    auto* saved = reinterpret_cast<State*>(
        geometry_.part_states + number * geometry_.parts * geometry_.rows * kLargestState);
    if (combining() && has_row()) {
#pragma unroll(kRowWidth > 2 ? 4 : 8)
      for (int part = Layout::depth(); part < int(geometry_.parts); part += Layout::kDepth) {
#pragma unroll
        for (int row = 0; row < kRowWidth; ++row) {
          reduction.rows[row].add(saved[part * geometry_.rows + row_ + row]);
        }
      }
    }
    Fragment<typename R::Result, kRowWidth> results;
#pragma unroll
    for (int row = 0; row < kRowWidth; ++row) {
      const State total = Layout::template pool<R>(reduction.rows[row].total());
      if (only_a_part() && stored_rows().active)
        saved[blockIdx.y * geometry_.rows + row_ + row] = total;
      results.values[row] = R::finish(total);
    }
    return results;
  }

  /// Whether this launch only reduces its part of each row, and leaves the later steps to the
  /// launch that combines the parts.
  __device__ bool only_a_part() const { return InParts && !combining(); }

 private:
  static constexpr int kLargestState = 16;

  __device__ bool has_row() const { return row_ < Index(geometry_.rows); }
  __device__ bool combining() const { return InParts && geometry_.combining != 0; }
  __device__ Index along(int u, int v) const {
    return position_ + u * Layout::kDepth * kAlong + v % kAlong;
  }

  const typename Space::Geometry& geometry_;
  Index row_;
  Index begin_;
  Index end_;
  Index position_ = 0;
};

}  // namespace mu
