// Sums of wide rows of floats by index, such as the gradient of an embedding. One index serves a
// whole row, so it is cheap to list the updates of each destination. A thread then sums a list for
// a few columns in registers, and the values and the results each cross the memory bus once.
//
//     count     gives each update a rank among those of its destination
//     allocate  gives each destination room for its list
//     place     fills the lists
//     measure   finds the tops, and sums the short lists
//
// The order within a list varies from run to run, so the sums are in fixed point (fixed_point.cuh).
// A long list is cut into pieces, which keeps skewed indices quick. Its pieces meet by atomics in a
// slot of the scratch, in `measure` and `add`, and `finish` rounds the slots.
#pragma once

#include "scatter/fixed_point.cuh"
#include "scatter/target.cuh"

namespace mu {

/// A thread's packs lie across `Width` neighbouring rows, at any `Packs` positions along them.
template <class Space, int Threads, int Width, int Packs>
struct ListTile {
  using Index = typename Space::Index;
  using Access = typename Space::Access;
  static constexpr int kWidth = Width;
  static constexpr int kPacks = Packs;
  static constexpr bool kRagged = false;
  static constexpr int kThreads = Threads;

  const typename Space::Geometry& geometry;
  Index row = 0;
  Index positions[Packs] = {};
  int count = 0;

  __device__ explicit ListTile(const typename Space::Geometry& geometry) : geometry(geometry) {}

  __device__ IndexFault* fault() const { return geometry.fault; }
  __device__ Index row_start(const Access& access) const {
    return Space::row_start(geometry, access, row);
  }

  __device__ bool contains(int u, int) const { return u < count; }
  __device__ Index index(const Access& access, int u, int v) const {
    return Space::row_start(geometry, access, row + v) +
           Space::along_row(geometry, access, positions[u]);
  }
};

/// codegen/scatter_tiling.cc computes the size of the scratch, and must agree with its layout here.
template <class Target, Real T>
class RowLists {
  using Fixed = FixedPoint<T>;
  using Tile = typename Target::Tile;
  using Index = typename Tile::Index;
  static constexpr int kWidth = Tile::kWidth;
  static constexpr int kPieceLength = 32;
  using Tops = Fragment<int, kWidth>;
  using Sums = Fragment<typename Fixed::Digits, kWidth>;

  struct alignas(16) Header {
    int entries;
    int pieces;
  };
  /// A destination's list, or a piece of a long one. A long list has two pieces or more, so half
  /// the number of its first is a slot that no other list has.
  struct alignas(16) List {
    int length;
    int begin;
    int first_piece;
    int destination;
  };

 public:
  __device__ explicit RowLists(const Target& target)
      : target_(target),
        tile_(target.tile),
        fixed_(int(target.words.digit_bits)),
        rows_(Index(tile_.geometry.rows)),
        updates_(int(tile_.geometry.row_length)),
        header_(reinterpret_cast<Header*>(tile_.geometry.part_states)),
        lists_(reinterpret_cast<List*>(header_ + 1)),
        pieces_(lists_ + target.size()),
        sums_(reinterpret_cast<u64*>(pieces_ + 2 * slots())),
        tops_(reinterpret_cast<int*>(sums_ + slots() * rows_ * Fixed::kDigits)),
        ranks_(tops_ + slots() * rows_),
        entries_(ranks_ + updates_) {}

  template <class Points>
  __device__ void run(Stage stage, const Points& points) const {
    if (stage == Stage::clear) {
      Target::clear(header_, sizeof(Header) + target_.size() * sizeof(List));
    } else if (stage == Stage::count || stage == Stage::place) {
      in_whole_warps(updates_, [&](i64 update) { enter(stage, update, points); });
      if (stage == Stage::place) clear_slots();
    } else if (stage == Stage::allocate) {
      in_whole_warps(target_.size(), [&](i64 destination) { allocate(destination); });
    } else {
      // The pieces come first, since they take longest.
      const Index pieces = header_->pieces;
      const Index packs = rows_ / kWidth;
      const i64 lists = pieces + (stage == Stage::measure ? target_.size() : 0);
      Target::in_parallel(lists * packs, [&](i64 i) {
        const Index number = u64(i) >> 32 == 0 ? Index(u32(i) / u32(packs)) : Index(i / packs);
        tile_.row = Index(i - i64(number) * packs) * kWidth;
        sum(stage, number, number < pieces ? -1 : number - pieces, points);
      });
    }
  }

 private:
  static constexpr int kWarp = 32;

  __device__ static int lane() { return threadIdx.x % kWarp; }
  __device__ i64 slots() const { return updates_ / kPieceLength + 1; }

  template <class Visitor>
  __device__ static void in_whole_warps(i64 count, const Visitor& visit) {
    Target::in_parallel((count + kWarp - 1) / kWarp * kWarp, visit);
  }

  template <class Points>
  __device__ void enter(Stage stage, i64 update, const Points& points) const {
    tile_.positions[0] = Index(update);
    tile_.count = update < updates_ ? 1 : 0;
    int destination = -1;
    target_.check_each_point(points().indices, [&](int i, bool counts, Index own) {
      if (i == 0 && counts) destination = int(own);
    });
    if (stage == Stage::count) {
      // The lanes that have one destination make one atomic addition.
      const u32 peers = __match_any_sync(~0U, destination);
      const int leader = __ffs(peers) - 1;
      int rank = 0;
      if (lane() == leader && destination >= 0)
        rank = atomicAdd(&lists_[destination].length, __popc(peers));
      rank = __shfl_sync(~0U, rank, leader) + __popc(peers & ((1U << lane()) - 1));
      if (destination >= 0) ranks_[update] = rank;
    } else if (destination >= 0) {
      const List list = lists_[destination];
      const int rank = ranks_[update];
      entries_[list.begin + rank] = int(update);
      if (list.length > kPieceLength && rank % kPieceLength == 0) {
        pieces_[list.first_piece + rank / kPieceLength] = {min(list.length - rank, kPieceLength),
                                                           list.begin + rank, list.first_piece,
                                                           destination};
      }
    }
  }

  // Gives each lane of a warp its own `count` numbers from a counter, and returns the first.
  __device__ static int reserve(int* counter, int count) {
    int end = count;
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const int earlier = __shfl_up_sync(~0U, end, distance);
      if (lane() >= distance) end += earlier;
    }
    const int first = lane() == kWarp - 1 && end > 0 ? atomicAdd(counter, end) : 0;
    return __shfl_sync(~0U, first, kWarp - 1) + end - count;
  }

  __device__ void allocate(i64 destination) const {
    const bool exists = destination < target_.size();
    const int length = exists ? lists_[destination].length : 0;
    const int begin = reserve(&header_->entries, length);
    const int first_piece =
        reserve(&header_->pieces, length > kPieceLength ? (length - 1) / kPieceLength + 1 : 0);
    if (exists) lists_[destination] = {length, begin, first_piece, int(destination)};
  }

  // The digits of a slot are [digit][row].
  __device__ void clear_slots() const {
    const i64 tops = i64(header_->pieces / 2) * rows_;
    Target::clear(sums_, tops * Fixed::kDigits * sizeof(u64));
    Target::in_parallel(tops, [&](i64 i) { tops_[i] = 0; });
  }

  // Calls `visit(v, value)` for each update of the list, in each row v of the thread.
  template <class Points, class Visitor>
  __device__ void for_each_value(const List& list, const Points& points,
                                 const Visitor& visit) const {
    for (int done = 0; done < list.length; done += Tile::kPacks) {
      tile_.count = list.length - done;
#pragma unroll
      for (int u = 0; u < Tile::kPacks; ++u) {
        if (u < tile_.count) tile_.positions[u] = entries_[list.begin + done + u];
      }
      const auto values = points().values;
#pragma unroll
      for (int i = 0; i < Tile::kPacks * kWidth; ++i) {
        visit(i % kWidth, i / kWidth < tile_.count ? values[i] : T(0));
      }
    }
  }

  // Does the stage's work on a destination's list, or if that is -1, on a piece.
  template <class Points>
  __device__ void sum(Stage stage, Index piece, Index destination, const Points& points) const {
    const bool is_piece = destination < 0;
    const List list = is_piece ? pieces_[piece] : lists_[destination];
    if (list.length > kPieceLength) return;
    if (stage == Stage::finish && piece != list.first_piece) return;
    const i64 slot = list.first_piece / 2;
    int* slot_tops = tops_ + slot * rows_ + tile_.row;
    u64* slot_sums = sums_ + slot * rows_ * Fixed::kDigits + tile_.row;

    Tops tops = {};
    Fragment<T, kWidth> results = {};
    if (stage == Stage::measure) {
      for_each_value(list, points, [&](int v, T value) {
        tops.values[v] = max(tops[v], Fixed::exponent(value));
        results.values[v] += value;
      });
      // Two terms add up to the same in either order.
      if (!is_piece && list.length <= 2) return store(list, results);
    }
#pragma unroll
    for (int v = 0; v < kWidth && is_piece; ++v) {
      if (stage == Stage::measure && tops[v] > slot_tops[v]) atomicMax(slot_tops + v, tops[v]);
      if (stage != Stage::measure) tops.values[v] = slot_tops[v];
    }
    if (is_piece && stage == Stage::measure) return;

    Sums sums = {};
    if (stage != Stage::finish) {
      for_each_value(list, points, [&](int v, T value) {
        const auto digits = fixed_.digits(fixed_.scaled_or_counted(value, tops[v]));
#pragma unroll
        for (int i = 0; i < Fixed::kDigits; ++i) sums.values[v].values[i] += digits[i];
      });
    }
#pragma unroll
    for (int v = 0; v < kWidth; ++v) {
#pragma unroll
      for (int i = 0; i < Fixed::kDigits; ++i) {
        u64* total = slot_sums + i64(i) * rows_ + v;
        if (stage == Stage::add && sums[v][i] != 0) atomicAdd(total, sums[v][i]);
        if (stage == Stage::finish) sums.values[v].values[i] = *total;
      }
      if (stage != Stage::add) results.values[v] = fixed_.value(sums[v], tops[v]);
    }
    if (stage != Stage::add) store(list, results);
  }

  __device__ void store(const List& list, const Fragment<T, kWidth>& results) const {
    write(target_.template row_in<T>(target_.output.data) + list.destination * target_.words.stride,
          results);
  }

  const Target& target_;
  Tile& tile_;
  Fixed fixed_;
  Index rows_;
  int updates_;
  Header* header_;
  List* lists_;
  List* pieces_;
  u64* sums_;
  int* tops_;
  int* ranks_;
  int* entries_;
};

}  // namespace mu
