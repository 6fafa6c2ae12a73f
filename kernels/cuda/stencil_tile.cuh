// The tile for stencils, which are kernels with shifts. It is fast because every value stays in
// registers: a strip is read from memory once, however many steps of a loop the kernel takes. A
// warp takes a strip with its halo, and sweeps down it a few planes at a time, with no barrier.
// vm/ir/stencil_schedule.h describes the scheme.
//
// In a volume, a warp's registers would hold little but halo. There a whole block takes one tile,
// with a row of it for each few lanes, and the rows pass their values through shared memory.
//
// The kernel's body is compiled twice. Most tiles lie wholly inside the space, and run a copy that
// has no bounds checks, no wrapping and no borders.
#pragma once

#include "base/access.cuh"

namespace mu {

/// The last three axes of the space: the one that the tile sweeps along, the rows of a plane, and
/// the one along a row. It mirrors vm/ir/stencil_schedule.h.
enum Role { stream_role, middle_role, lane_role };

/// How many of a tile's points along an axis are halo, before and after those that it stores. Past
/// the ends of the axis, the halo holds the points that `Rule` leads to.
template <int Before, int After, Edge Rule>
struct Halo {
  static constexpr Edge kRule = Rule;
  static constexpr int kBefore = Before;
  static constexpr int kAfter = After;
};

/// A tile has `Rows` rows of `Lanes` threads, each with `Planes` × `Strips` packs of `Width`
/// points. A tile with several rows fills its block. There are several strips only if the space is
/// a single line, and they then follow each other along it. `ValueBytes` is the size of the widest
/// value.
template <int Threads, int Lanes, int Rows, int Width, int Planes, int Strips, bool Ragged,
          int ValueBytes>
struct StencilLayout {
  static constexpr int kThreads = Threads;
  static constexpr int kLanes = Lanes;
  static constexpr int kRows = Rows;
  static constexpr int kWidth = Width;
  static constexpr int kPlanes = Planes;
  static constexpr int kStrips = Strips;
  static constexpr bool kRagged = Ragged;
  static constexpr int kValueBytes = ValueBytes;
  static constexpr int kTilesPerBlock = Threads / (Lanes * Rows);

  /// The thread's row within its tile.
  __device__ static int row() { return Rows == 1 ? 0 : threadIdx.x / Lanes; }
};

/// The sweep starts `WarmUp` planes before the first one that is stored, to fill the histories.
template <class SpaceType, class LayoutType, int WarmUp, class StreamHalo, class MiddleHalo,
          class LaneHalo>
class StencilTile {
 public:
  using Space = SpaceType;
  using Layout = LayoutType;
  using Index = typename Space::Index;
  using Geometry = typename Space::Geometry;

  __device__ static constexpr Edge rule_of(Role role) {
    return role == stream_role   ? StreamHalo::kRule
           : role == middle_role ? MiddleHalo::kRule
                                 : LaneHalo::kRule;
  }

  /// blockIdx.y selects a part of the swept axis. The last part lies at an edge, which makes it
  /// slower, so it is started first.
  __device__ explicit StencilTile(const Geometry& geometry)
      : StencilTile(geometry, 0, blockIdx.x, blockIdx.y == 0 ? gridDim.y - 1 : blockIdx.y - 1) {}

  /// Takes the thread's tile of a `block` across the space, in a `part` of the swept axis. In a
  /// kernel that reduces, the blocks cover only the batches of one `result`.
  __device__ StencilTile(const Geometry& geometry, Index result, Index block, Index part)
      : geometry_(geometry) {
    const auto number = math::wrapping(block) * Layout::kTilesPerBlock +
                        threadIdx.x / (Layout::kLanes * Layout::kRows);
    const u32 bands = bands_of(geometry);
    const u32 strips = strips_of(geometry);
    const Index batch = number / bands / strips;
    is_spare_ = batch >= batches_of(geometry);
    batch_ = result * batches_of(geometry) + (is_spare_ ? 0 : batch);

    const int along = threadIdx.x % Layout::kLanes * Layout::kWidth;
    const int row = Layout::row() - MiddleHalo::kBefore;
    is_owner_ = !is_spare_ && row >= 0 && row < kOwnedRows && along >= LaneHalo::kBefore &&
                along < LaneHalo::kBefore + kOwnedWidth;
    left_ = Index(number / bands % strips) * kOwnedLength - LaneHalo::kBefore;
    corner_[lane_role] = left_ + along;
    corner_[middle_role] = Index(number % bands) * kOwnedRows + row;

    begin_ = part * Index(geometry.part_length);
    end_ = min(begin_ + Index(geometry.part_length), size(stream_role));
    corner_[stream_role] = begin_ - WarmUp;
  }

  /// The ranges of that constructor's `block` and `part`.
  __device__ static Index blocks_of(const Geometry& geometry) {
    const Index tiles = batches_of(geometry) * bands_of(geometry) * strips_of(geometry);
    return (tiles - 1) / Layout::kTilesPerBlock + 1;
  }
  __device__ static Index parts_of(const Geometry& geometry) {
    return (size_in(geometry, stream_role) - 1) / Index(geometry.part_length) + 1;
  }

  /// Whether the warp has no work, and whether its tile touches no edge. Both are the same for all
  /// threads of a warp and of a tile, so a branch on them does not diverge.
  __device__ bool is_idle() const { return __all_sync(~0U, is_spare_); }
  __device__ bool is_inside() const {
    const auto fits = [this](Role role, Index first, Index end) {
      return first >= 0 && end <= size(role);
    };
    const Index top = corner_[middle_role] - Layout::row();
    return __all_sync(
        ~0U, fits(lane_role, left_, left_ + LaneHalo::kBefore + kOwnedLength + LaneHalo::kAfter) &&
                 fits(middle_role, top, top + Layout::kRows) &&
                 fits(stream_role, begin_ - WarmUp - StreamHalo::kBefore,
                      begin_ - WarmUp + planes_swept() + StreamHalo::kAfter));
  }

  __device__ bool more() const { return corner_[stream_role] < end_; }
  __device__ void advance() { corner_[stream_role] += Layout::kPlanes; }

  __device__ const Axis& axis(Role role) const { return geometry_.axes[kFirstRole + role]; }
  __device__ Index size(Role role) const { return size_in(geometry_, role); }

  /// Returns a coordinate of the first point of pack u. It may lie outside the space.
  __device__ Index coordinate(Role role, int u) const {
    if (role == stream_role) return corner_[stream_role] + u / Layout::kStrips;
    return corner_[role] + (role == lane_role ? u % Layout::kStrips * kOwnedWidth : 0);
  }

  /// Whether this thread stores pack u, as opposed to computing it only as halo.
  __device__ bool owns(int u) const {
    const Index plane = coordinate(stream_role, u);
    return is_owner_ && plane >= begin_ && plane < end_;
  }

  /// Returns 0 and 1 in turn. It says which of two buffers the next exchange of rows uses.
  __device__ int take_turn() { return turn_ ^= 1; }

  __device__ Index index(const typename Space::Access& access, Index plane, Index row,
                         Index along) const {
    const i64* strides = access.strides + kFirstRole;
    return Index(access.offset) +
           Space::template distance<0, kFirstRole>(geometry_, access, batch_) +
           row * Index(strides[middle_role]) + along * Index(strides[lane_role]) +
           plane * Index(strides[stream_role]);
  }

 private:
  static constexpr int kFirstRole = Space::kRank - 3;
  static constexpr int kOwnedRows = Layout::kRows - MiddleHalo::kBefore - MiddleHalo::kAfter;
  static constexpr int kOwnedWidth =
      Layout::kLanes * Layout::kWidth - LaneHalo::kBefore - LaneHalo::kAfter;
  static constexpr int kOwnedLength = kOwnedWidth * Layout::kStrips;

  __device__ static Index size_in(const Geometry& geometry, Role role) {
    return Index(geometry.axes[kFirstRole + role].size);
  }
  __device__ static u32 bands_of(const Geometry& geometry) {
    return Layout::kRows == 1 ? 1 : (size_in(geometry, middle_role) - 1) / kOwnedRows + 1;
  }
  __device__ static u32 strips_of(const Geometry& geometry) {
    return (size_in(geometry, lane_role) - 1) / kOwnedLength + 1;
  }
  __device__ static Index batches_of(const Geometry& geometry) {
    constexpr int kFirstBatch = Space::kKept < Space::kRank ? Space::kKept : 0;
    Index batches = 1;
#pragma unroll
    for (int axis = kFirstBatch; axis < kFirstRole; ++axis)
      batches *= Index(geometry.axes[axis].size);
    return batches;
  }

  __device__ Index planes_swept() const {
    return (end_ - begin_ + WarmUp + Layout::kPlanes - 1) / Layout::kPlanes * Layout::kPlanes;
  }

  const Geometry& geometry_;
  Index corner_[3];
  Index left_;
  Index begin_;
  Index end_;
  Index batch_;
  bool is_spare_;
  bool is_owner_;
  int turn_ = 0;
};

/// The tile that access.cuh is given in a stencil. Its points are those `Lead` planes ahead of the
/// sweep, or if `Stored` is set, those that the thread stores.
template <class Tile, bool AtEdge, int Lead, bool Stored>
struct StencilPoints {
  using Index = typename Tile::Index;
  using Layout = typename Tile::Layout;
  static constexpr int kWidth = Layout::kWidth;
  static constexpr int kPacks = Layout::kPlanes * Layout::kStrips;
  static constexpr bool kRagged = AtEdge && Layout::kRagged;
  static constexpr bool kBreaksPacks =
      AtEdge && !Stored && (Layout::kRagged || Tile::rule_of(lane_role) != Edge::wrap);

  /// Whether a shift has to apply its border itself, since the halo does not hold it already.
  __device__ static constexpr bool lacks_border(Role role, Edge rule) {
    return AtEdge && rule != Tile::rule_of(role);
  }

  __device__ Index size(Role role) const { return tile.size(role); }

  /// Returns a coordinate of a point. Unless the point is to be stored, it is folded into the
  /// space.
  __device__ Index coordinate(Role role, int u, int v) const {
    const Index first = tile.coordinate(role, u) + (role == stream_role ? Lead : 0);
    const int along = role == lane_role ? v : 0;
    if constexpr (!AtEdge || Stored) return first + along;
    return kBreaksPacks ? folded(role, first + along) : folded(role, first) + along;
  }

  __device__ bool contains(int u, int v) const {
    if constexpr (!Stored) return true;
    return tile.owns(u) &&
           (!AtEdge || (coordinate(middle_role, u, v) < size(middle_role) &&
                        coordinate(lane_role, u, kRagged ? v : 0) < size(lane_role)));
  }

  __device__ Index index(const typename Tile::Space::Access& access, int u, int v) const {
    return tile.index(access, coordinate(stream_role, u, v), coordinate(middle_role, u, v),
                      coordinate(lane_role, u, v));
  }

  __device__ Index folded(Role role, Index at) const {
    const Index last = size(role) - 1;
    if (Tile::rule_of(role) == Edge::mirror) at = at < 0 ? -at : min(at, last - (at - last));
    if (Tile::rule_of(role) != Edge::wrap) return min(max(at, Index(0)), last);
    const Index distance = at < 0 ? ~at : at;
    const Index rest = distance - Tile::Space::divide(distance, tile.axis(role)) * size(role);
    return at < 0 ? last - rest : rest;
  }

  const Tile& tile;
};

template <bool AtEdge, int Lead, class Tile>
__device__ StencilPoints<Tile, AtEdge, Lead, false> ahead(const Tile& tile) {
  return {tile};
}

/// Prefetches the points `Lead` planes ahead into L2. An address outside the array does no harm.
template <class T, int Lead, class Tile, class Access>
__device__ void prefetch_planes(const Tile& tile, const Access& access) {
  const auto points = ahead</*AtEdge=*/false, Lead>(tile);
#pragma unroll
  for (int u = 0; u < points.kPacks; ++u)
    prefetch_into_l2(static_cast<const T*>(access.data) + points.index(access, u, 0));
}

template <bool AtEdge, class Tile>
__device__ StencilPoints<Tile, AtEdge, 0, true> stored(const Tile& tile) {
  return {tile};
}

}  // namespace mu
