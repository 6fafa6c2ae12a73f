// Combines unsigned integers by destination, with atomics. Their sum and their maximum do not
// depend on the order, so any update may be merged with any other on its way:
//
// - A thread merges a run of equal destinations in registers, which serves sorted indices.
// - A block merges in shared memory, so that updates of one popular destination do not queue up at
//   one address of global memory.
#pragma once

#include "base/fragment.cuh"

namespace mu {

/// What a block keeps in shared memory for each of its rows. It mirrors codegen/tiling.h.
enum class Sharing {
  /// Nothing.
  none,
  /// A hash table of a few destinations. The first to come keeps an entry, and the popular ones
  /// mostly come first.
  cache,
  /// Every destination, in several copies if they fit.
  all,
  /// The same with about a copy for each lane. A warp's atomics then hardly meet, whatever the
  /// indices are, so runs are not worth looking for.
  per_lane,
  /// Every destination, in a block that takes whole rows and so can write their results itself.
  whole_rows,
};

/// The number of entries for each row in shared memory, and the base-2 logarithm of the number of
/// copies of them.
struct SharedShape {
  i64 entries;
  i64 log_copies;
};

/// An array in shared memory, of 32-bit or 64-bit words.
template <class Word, bool Largest>
struct SharedWords {
  // Shared memory has no 64-bit atomic addition, only a loop of compare-and-swaps. So the halves
  // are added separately, in arrays of their own.
  static constexpr bool kInHalves = sizeof(Word) == 8 && !Largest;

  u32* cells;
  int count;

  __device__ Word operator[](int i) const {
    if constexpr (kInHalves) return cells[i] | u64(cells[count + i]) << 32;
    return reinterpret_cast<const Word*>(cells)[i];
  }

  __device__ void merge(int i, Word x) const {
    if constexpr (kInHalves) {
      const u32 low = u32(x);
      const bool carries = atomicAdd(cells + i, low) > ~low;
      atomicAdd(cells + count + i, u32(x >> 32) + carries);
    } else if constexpr (Largest) {
      atomicMax(reinterpret_cast<Word*>(cells) + i, x);
    } else {
      atomicAdd(cells + i, x);
    }
  }
};

/// A row's totals in global memory. Word i of a destination is at `first[destination * stride + i *
/// plane]`.
template <class Total>
struct RowTotals {
  Total* first;
  i64 stride;
  i64 plane;
};

/// Each destination has `Count` words, which start as 0. Only the first `Shared` of them go through
/// shared memory, where they are of the type `Word`. The others had better be mostly 0. Every
/// thread of the block has to call the constructor, `settle` and `flush`.
template <class Tile, Sharing How, class Word, class Total, bool Largest, int Count = 1,
          int Shared = Count>
class Accumulators {
 public:
  using Index = typename Tile::Index;
  using Words = Fragment<Total, Count>;

  /// Its shared memory starts `skipped` 32-bit cells into the block's.
  __device__ Accumulators(const SharedShape& shape, RowTotals<Total> totals, int skipped = 0)
      : totals_(totals),
        entries_(int(shape.entries)),
        copies_(1 << int(shape.log_copies)),
        slots_(entries_ * Tile::kRows * copies_),
        cells_(block_cells() + skipped) {
    if constexpr (How != Sharing::none) {
      for (int i = threadIdx.x; i < cell_count(); i += Tile::kThreads) cells_[i] = 0;
      __syncthreads();
    }
  }

  __device__ int cell_count() const {
    return slots_ * (Shared * kCellsPerWord + (How == Sharing::cache ? 1 : 0));
  }

  /// Does nothing unless the update `counts`.
  __device__ void add(bool counts, Index destination, const Words& words) {
    if constexpr (kHasAll && sizeof(Word) < sizeof(Total)) {
      // An increment is as cheap as looking for a run. The last entry is a spare one, which saves a
      // branch.
      shared(0).merge(own_slot(counts ? int(destination) : entries_ - 1), Word(words[0]));
    } else if constexpr (How == Sharing::per_lane) {
      if (counts) pass_on(destination, words);
    } else if (counts) {
      if (destination != run_destination_) end_run();
      run_destination_ = destination;
#pragma unroll
      for (int i = 0; i < Count; ++i) run_.values[i] = merged(run_[i], words[i]);
    }
  }

  /// Waits until the block's updates are all in shared memory.
  __device__ void settle() {
    end_run();
    if constexpr (How != Sharing::none) __syncthreads();
  }

  /// What an entry of the thread's row holds, over all its copies.
  __device__ Words collected(int entry) const {
    Words words = {};
    // Each lane starts at a different copy, and so in a different bank.
#pragma unroll 4
    for (int copy = 0; copy < copies_; ++copy) {
#pragma unroll
      for (int i = 0; i < Shared; ++i) {
        const Word word = shared(i)[first_slot(entry) + ((entry + copy) & (copies_ - 1))];
        words.values[i] = merged(words[i], word);
      }
    }
    return words;
  }

  /// After `settle`, this puts each entry's maximum in its first copy, where `largest` reads it.
  __device__ void gather_copies() const
    requires Largest
  {
    if (copies_ == 1) return;
    for (int entry = Tile::depth(); entry < entries_; entry += Tile::kDepth) {
      shared(0).merge(first_slot(entry), collected(entry)[0]);
    }
    __syncthreads();
  }
  __device__ Word largest(int entry) const { return shared(0)[first_slot(entry)]; }

  /// Passes all that the block holds on to global memory.
  __device__ void flush(Index size) {
    settle();
    if constexpr (How != Sharing::none) {
      const int entries = kHasAll ? int(size) : entries_;
      for (int entry = Tile::depth(); entry < entries; entry += Tile::kDepth) {
        to_global(kHasAll ? entry : int(tags()[first_slot(entry)]) - 1, collected(entry), 0);
      }
    }
  }

 private:
  static constexpr bool kHasAll = How != Sharing::none && How != Sharing::cache;
  static constexpr int kCellsPerWord = sizeof(Word) / sizeof(u32);

  __device__ static u32* block_cells() {
    extern __shared__ u64 shared_memory[];
    return reinterpret_cast<u32*>(shared_memory);
  }
  __device__ static Total merged(Total a, Total b) { return Largest ? max(a, b) : a + b; }

  __device__ SharedWords<Word, Largest> shared(int word) const {
    return {cells_ + word * kCellsPerWord * slots_, slots_};
  }
  // In a cache, each entry's destination plus 1, or 0 while it is free.
  __device__ u32* tags() const { return cells_ + Shared * kCellsPerWord * slots_; }

  __device__ int first_slot(int entry) const {
    return entry * (Tile::kRows * copies_) + Tile::row() * copies_;
  }
  __device__ int own_slot(int entry) const {
    return first_slot(entry) + (Tile::depth() & (copies_ - 1));
  }

  // Returns the destination's slot in shared memory, or -1 if it has none.
  __device__ int slot_of(Index destination) const {
    if constexpr (How == Sharing::cache) {
      constexpr u32 kGoldenRatio = 0x9e3779b9;
      const u32 tag = u32(destination) + 1;
      const int slot = first_slot(int(__umulhi(tag * kGoldenRatio, entries_)));
      u32 owner = static_cast<const volatile u32*>(tags())[slot];
      if (owner == 0) owner = atomicCAS(tags() + slot, 0, tag);
      return owner == 0 || owner == tag ? slot : -1;
    } else {
      return kHasAll ? own_slot(int(destination)) : -1;
    }
  }

  __device__ void end_run() {
    if (run_destination_ < 0) return;
    pass_on(run_destination_, run_);
    run_destination_ = -1;
    run_ = {};
  }

  __device__ void pass_on(Index destination, const Words& words) const {
    const int slot = slot_of(destination);
    const bool is_shared = kHasAll || slot >= 0;
#pragma unroll
    for (int i = 0; i < Shared; ++i) {
      if (is_shared && (i == 0 || words[i] != 0)) shared(i).merge(slot, Word(words[i]));
    }
    to_global(destination, words, is_shared ? Shared : 0);
  }

  __device__ void to_global(Index destination, const Words& words, int first_word) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (i < first_word || words[i] == 0) continue;
      Total* total = totals_.first + destination * totals_.stride + i * totals_.plane;
      if constexpr (Largest) {
        // A read is cheaper than an atomic, and a stale one only costs the atomic.
        if (words[i] > *total) atomicMax(total, words[i]);
      } else {
        atomicAdd(total, words[i]);
      }
    }
  }

  RowTotals<Total> totals_;
  int entries_;
  int copies_;
  int slots_;
  u32* cells_;
  Index run_destination_ = -1;
  Words run_ = {};
};

}  // namespace mu
