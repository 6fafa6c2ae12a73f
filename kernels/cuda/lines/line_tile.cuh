// A block's share of an array of lines, [outer][length][inner], and the two ways to spread it over
// the threads. Loads and stores are *striped*: neighbouring threads hold neighbours in memory. Work
// along lines is *blocked*: each thread holds `Items` neighbours of a line, or several short lines.
// Shared memory turns one into the other, so the work is the same along any axis.
#pragma once

#include "lines/collectives.cuh"

namespace mu {

struct TilePoint {
  int outer;
  int row;
  int column;
};

/// The tile is [kOuters][Length][Columns]. All of its sizes are powers of 2.
template <int Threads, int Items, int Length, int Columns>
class LineTile {
 public:
  static constexpr int kThreads = Threads;
  static constexpr int kItems = Items;
  static constexpr int kLength = Length;
  static constexpr int kColumns = Columns;
  static constexpr int kOuters = Threads * Items / (Length * Columns);
  /// When blocked, so many neighbouring threads share a line, and each has so many items of it.
  static constexpr int kThreadsPerLine = Length > Items ? Length / Items : 1;
  static constexpr int kItemsPerLine = Length / kThreadsPerLine;

  /// Where a thread's striped item i lies. The two terms have no bit in common, and one is known at
  /// compile time, so an address that is made from the sum costs next to nothing for each item.
  __device__ static TilePoint point(int i) {
    const TilePoint own = point_at(threadIdx.x);
    const TilePoint step = point_at(i * Threads);
    return {own.outer + step.outer, own.row + step.row, own.column + step.column};
  }

  template <class T>
  __device__ static Fragment<T, Items> blocked(const Fragment<T, Items>& striped) {
    return exchange(striped, buffer(), striped_place, blocked_place);
  }

  template <class T>
  __device__ static Fragment<T, Items> striped(const Fragment<T, Items>& blocked) {
    return exchange(blocked, buffer(), blocked_place, striped_place);
  }

  /// Shared memory with at least a word for each item of the tile.
  __device__ static u32* buffer() {
    __shared__ u32 words[padded(Threads * Items)];
    return words;
  }

 private:
  __device__ static TilePoint point_at(u32 slot) {
    return {int(slot / (Length * Columns)), int(slot / Columns % Length), int(slot % Columns)};
  }

  // A word of padding after every 32 spreads the blocked items over the banks. Striped items of
  // several columns lie a line apart, and need some after each line too.
  __device__ static constexpr int padded(u32 place) {
    constexpr u32 kAfterLine = Columns == 1 || Length <= 32 ? 0 : Columns < 32 ? 32 / Columns : 1;
    return place + place / 32 + place / Length * kAfterLine;
  }

  __device__ static int place_of(TilePoint p) {
    return padded((p.outer * Columns + p.column) * Length + p.row);
  }
  __device__ static int striped_place(int i) {
    return place_of(point_at(threadIdx.x)) + place_of(point_at(i * Threads));
  }
  __device__ static int blocked_place(int i) { return padded(threadIdx.x * Items) + i; }
};

}  // namespace mu
