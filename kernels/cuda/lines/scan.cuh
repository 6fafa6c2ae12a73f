// Cumulative sums, products, maxima and minima, in one pass over memory.
//
// The elements of a line are combined in Sklansky's order: in every aligned range of 2, 4, 8, …
// elements, the last result of the first half is put in front of each result of the second half.
// The smallest ranges lie in a thread, the next in a warp and a block, and the rest span tiles.
// The order depends on the position in the line alone, so every run and every tile shape gives the
// same sums, and they are as accurate as pairwise ones.
//
// It also means that a running sum of values that are not negative never falls, and that a 0 leaves
// it as it is. If that holds in both halves of a range, it holds in the range, because rounding is
// monotonic. The usual scans, which add one precomputed prefix to each element, round differently
// on the two sides of a boundary, and can fall there.
#pragma once

#include "base/reducers.cuh"
#include "lines/line_tile.cuh"

namespace mu {

struct ScanArguments {
  const void* values;
  void* results;
  /// These two start as zeros, and are used only if a line spans several tiles.
  u32* tickets;
  u64* totals;
  i64 outer;
  i64 length;
  i64 inner;
};

/// The last place of the first half of the range of 2 · `half` places that holds `place`.
__device__ constexpr int end_of_first_half(int place, int half) {
  return (place & -(2 * half)) + half - 1;
}

/// The scan of a thread's N elements, in lines of `Length`. Terms are put in front of it one by
/// one. Here they are gathered into one prefix, since the order of the work hardly matters.
template <class R, int N, int Length>
class ThreadScan {
 public:
  using Reduction = R;
  using State = typename R::State;
  using Values = Fragment<typename R::Result, N>;

  __device__ explicit ThreadScan(const Values& values) : values_(values) {
#pragma unroll
    for (int i = 0; i < N; ++i) total_ = R::combine(total_, R::lift(values[i], 0));
  }

  __device__ void prepend(State term) { prefix_ = R::combine(term, prefix_); }
  __device__ State last() const { return R::combine(prefix_, total_); }

  __device__ Values finish() const {
    Values results;
    State state;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      state = R::combine(i % Length == 0 ? prefix_ : state, R::lift(values_[i], 0));
      results.values[i] = R::finish(state);
    }
    return results;
  }

 private:
  Values values_;
  State total_ = R::none();
  State prefix_ = R::none();
};

/// A sum of floats keeps to Sklansky's order, so each term is added to each element.
template <class T, class Index, int N, int Length>
  requires(!Integral<T>)
class ThreadScan<Sum<T, Index>, N, Length> {
 public:
  using Reduction = Sum<T, Index>;
  using State = T;

  __device__ explicit ThreadScan(const Fragment<T, N>& values) : sums_(values) {
#pragma unroll
    for (int half = 1; half < Length; half *= 2) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (i & half) sums_.values[i] = sums_[end_of_first_half(i, half)] + sums_[i];
      }
    }
  }

  __device__ void prepend(T term) {
#pragma unroll
    for (T& sum : sums_.values) sum = term + sum;
  }
  __device__ T last() const { return sums_[N - 1]; }
  __device__ Fragment<T, N> finish() const { return sums_; }

 private:
  Fragment<T, N> sums_;
};

/// Extends a scan from one range of a line to `Count` of them, of which it is number `own`. `Count`
/// neighbouring lanes share the line, and each brings the total of one range.
template <int Count, class Scan>
__device__ void join_ranges(Scan& scan, int own, typename Scan::State total) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int half = 1; half < Count; half *= 2) {
    const auto term = from_lane(total, (lane & -Count) + end_of_first_half(own, half));
    if (own & half) scan.prepend(term);
    const auto earlier = from_lane(total, end_of_first_half(lane, half));
    if (lane & half) total = Scan::Reduction::combine(earlier, total);
  }
}

template <class Tile, class Scan>
__device__ void scan_within_tile(Scan& scan) {
  constexpr int kLanes = Tile::kThreadsPerLine < 32 ? Tile::kThreadsPerLine : 32;
  constexpr int kWarps = Tile::kThreadsPerLine / kLanes;
  join_ranges<kLanes>(scan, threadIdx.x % kLanes, scan.last());
  if constexpr (kWarps > 1) {
    __shared__ typename Scan::State totals[Tile::kThreads / 32];
    const int warp = threadIdx.x / 32;
    if (threadIdx.x % 32 == 31) totals[warp] = scan.last();
    __syncthreads();
    join_ranges<kWarps>(scan, warp % kWarps, totals[(warp & -kWarps) + threadIdx.x % kWarps]);
  }
}

/// The totals that the tiles along one line pass to each other, one from each tile. Every word
/// travels with a flag that says it has been written, so no fence is needed.
template <class State>
struct PublishedTotals {
  static constexpr int kWords = WordsOf<State>::kSize;

  volatile u64* first;
  i64 stride;

  __device__ void publish(int part, State total) const {
    const auto words = bit_cast<WordsOf<State>>(total);
#pragma unroll
    for (int w = 0; w < kWords; ++w) first[part * stride + w] = 1ULL << 32 | words[w];
  }

  __device__ State await(int part) const {
    WordsOf<State> words;
    for (bool is_written = false; !is_written;) {
      is_written = true;
#pragma unroll
      for (int w = 0; w < kWords; ++w) {
        const u64 word = first[part * stride + w];
        words.values[w] = u32(word);
        is_written &= word >> 32 != 0;
      }
    }
    return bit_cast<State>(words);
  }
};

/// Extends the scan over the line's earlier tiles. `part` is this tile's number along the line.
///
/// The tiles are the leaves of a tree, in which a range has kRanges smaller ones. At each level the
/// tile waits for the totals of the ranges to the left of its own. The last tile of a range
/// publishes its total before it waits for anything outside that range, so no chain of waits is
/// longer than the tree is deep.
template <class Tile, class Scan>
__device__ void scan_across_tiles(Scan& scan, int part,
                                  const PublishedTotals<typename Scan::State>& totals) {
  constexpr int kRanges = Tile::kThreadsPerLine < 32 ? Tile::kThreadsPerLine : 32;
  // Only one warp of a line polls, since more would slow down the very writes that they wait for.
  __shared__ typename Scan::State fetched[Tile::kColumns][kRanges];
  const int column = threadIdx.x / Tile::kThreadsPerLine;
  const int place = threadIdx.x % Tile::kThreadsPerLine;
  bool has_published = false;
  for (int range = part, size = 1; range > 0 || !has_published; range /= kRanges, size *= kRanges) {
    const int own = range % kRanges;
    if (!has_published && own < kRanges - 1) {
      if (place == Tile::kThreadsPerLine - 1) totals.publish(part, scan.last());
      has_published = true;
    }
    __syncthreads();
    if (place < kRanges) {
      fetched[column][place] = place < own ? totals.await((range - own + place + 1) * size - 1)
                                           : Scan::Reduction::none();
    }
    __syncthreads();
    join_ranges<kRanges>(scan, own, fetched[column][place % kRanges]);
  }
}

/// `R` is a reduction of base/reducers.cuh.
template <class R, class In, class Out, class Tile>
__device__ void scan(const ScanArguments& args) {
  using Value = typename R::Result;
  const i64 inner = Tile::kColumns == 1 ? 1 : args.inner;
  const u32 across = (inner + Tile::kColumns - 1) / Tile::kColumns;
  const u32 parts = (args.length + Tile::kLength - 1) / Tile::kLength;
  const u32 tile = parts > 1 ? take_ticket(args.tickets) : blockIdx.x;
  const int part = tile / across % parts;
  const i64 outer = i64(tile / across / parts) * Tile::kOuters;
  const i64 row = i64(part) * Tile::kLength;
  const i64 column = i64(tile % across) * Tile::kColumns;

  const TilePoint end = {int(min(args.outer - outer, i64(Tile::kOuters))),
                         int(min(args.length - row, i64(Tile::kLength))),
                         int(min(inner - column, i64(Tile::kColumns)))};
  const auto is_inside = [&](int i) {
    const TilePoint p = Tile::point(i);
    return (Tile::kOuters == 1 || p.outer < end.outer) && p.row < end.row &&
           (Tile::kColumns == 1 || p.column < end.column);
  };
  const TilePoint own = Tile::point(0);
  const i64 first =
      ((outer + own.outer) * args.length + row + own.row) * inner + column + own.column;
  // Items are reached step by step, since their addresses would not all fit in the registers.
  const auto step_to = [&](int i) {
    const TilePoint from = Tile::point(i - 1);
    const TilePoint to = Tile::point(i);
    return ((to.outer - from.outer) * args.length + (to.row - from.row)) * inner +
           (to.column - from.column);
  };

  // What lies outside the array comes after every element of its line, so its value is of no
  // account.
  const In* from = static_cast<const In*>(args.values) + first;
  Fragment<In, Tile::kItems> loaded = {};
#pragma unroll
  for (int i = 0; i < Tile::kItems; ++i) {
    if (i > 0) from += step_to(i);
    if (is_inside(i)) loaded.values[i] = *from;
  }
  const auto values = Tile::blocked(map<Computed<In>>([](In x) { return widen(x); }, loaded));
  ThreadScan<R, Tile::kItems, Tile::kItemsPerLine> results(
      map<Value>([](Computed<In> x) { return Value(x); }, values));

  scan_within_tile<Tile>(results);
  if constexpr (Tile::kOuters == 1 && Tile::kThreadsPerLine > 1) {
    constexpr int kWords = PublishedTotals<typename R::State>::kWords;
    const i64 line =
        i64(tile - part * across) * Tile::kColumns + threadIdx.x / Tile::kThreadsPerLine;
    if (parts > 1) {
      scan_across_tiles<Tile>(results, part,
                              {args.totals + line * kWords, i64(across) * Tile::kColumns * kWords});
    }
  }

  const auto finished = Tile::striped(results.finish());
  Out* to = static_cast<Out*>(args.results) + first;
#pragma unroll
  for (int i = 0; i < Tile::kItems; ++i) {
    if (i > 0) to += step_to(i);
    if (is_inside(i)) *to = convert<Out>(finished[i]);
  }
}

}  // namespace mu
