// A matmul of few rows (vm/ir/thin_matmul.h). It is fast because memory never idles:
//
// - A block starts while the kernels before it still run, and loads its first weights. If those
//   kernels may write them, it only prefetches them into the L2 cache, which is coherent.
// - Each block stays for all its columns. A warp loads its next batch
//   of chunks before it multiplies the last.
// - The warps of a block share the sums along k, so a few columns are enough to fill the card. They
//   add their shares in shared memory, in a fixed order.
//
// backends/cuda/thin_matmul/launch.cc packs the arguments, and must agree with the layouts here.
#pragma once

#include "matmul/common.cuh"
#include "thin_matmul/engines.cuh"

namespace mu::thin {

/// How a part's work is shared out. A *unit* is what one warp sums: a slice of k, for one section
/// of one tile.
struct Shares {
  i64 first_block;
  i64 blocks;
  i64 m;
  /// The points of one row of the epilogue's space, and the tiles that cover them.
  i64 points;
  i64 tiles;
  /// The chunks along k, and the logarithm of the number of slices that they are cut into.
  i64 chunks;
  i64 log_slices;
  /// The tiles whose sums shared memory holds at once.
  i64 tiles_at_once;
  i64 prefetched_chunks;
  /// Whether no kernel that may still be running writes the weights.
  i64 loads_early;
};

template <class Weights, class Epilogue, int Rank, int Sections>
struct Part {
  Shares shares;
  Weights weights[Sections];
  /// These have no data. They map the epilogue's space to each section's columns.
  Access<Rank> columns[Sections];
  Epilogue epilogue;
};

/// One block's share of a part. A warp has `Batch` chunks in flight at a time.
template <class Engine, int Threads, int Batch, class Weights, class Epilogue, int Rank,
          int Sections>
class Block {
  static constexpr u32 kWarps = Threads / 32;
  static constexpr u32 kColumns = Engine::kColumns;
  using Raw = typename Weights::Raw;

 public:
  __device__ Block(const Part<Weights, Epilogue, Rank, Sections>& part, f32* sums)
      : part_(part), shares_(part.shares), sums_(sums) {
    const u32 block = blockIdx.x - u32(shares_.first_block);
    first_tile_ = u32(shares_.tiles) * block / u32(shares_.blocks);
    tiles_ = u32(shares_.tiles) * (block + 1) / u32(shares_.blocks) - first_tile_;
  }

  /// `make_left` returns the left operand, once it is ready for all threads.
  template <class MakeLeft>
  __device__ void run(const MakeLeft& make_left) const {
    Cursor cursor = start_of(threadIdx.x / 32);
    if (shares_.loads_early == 0) {
      prefetch(cursor);
      await_earlier_kernels();
    }
    Fragment<Raw, Batch> next = {};
    load(next, cursor);
    await_earlier_kernels();
    const auto left = make_left();

    for (u32 done = 0; done < tiles_; done += u32(shares_.tiles_at_once)) {
      const u32 tiles = min(u32(shares_.tiles_at_once), tiles_ - done);
      if (done > 0) __syncthreads();
      while (cursor.unit < units_of(done + tiles)) {
        const u32 unit = cursor.unit;
        Engine engine;
        do {
          const Cursor current = cursor;
          const Fragment<Raw, Batch> batch = next;
          advance(cursor);
          load(next, cursor);
#pragma unroll
          for (int i = 0; i < Batch; ++i) {
            if (current.chunk + i >= current.end) break;
            engine.add(weights_of(current).values(batch.values[i]), left, current.chunk + i);
          }
        } while (cursor.unit == unit);
        engine.store(sums_of(unit - units_of(done)), u32(shares_.m));
      }
      __syncthreads();
      finish(first_tile_ + done, tiles);
    }
  }

 private:
  /// Where a warp is in its units. Past the last of them there are no chunks.
  struct Cursor {
    u32 unit;
    u32 chunk;
    u32 end;
    /// The first of the lane's columns.
    u32 column;
  };

  __device__ u32 units_of(u32 tiles) const { return tiles * Sections << u32(shares_.log_slices); }
  __device__ u32 section_of(u32 unit) const { return (unit >> u32(shares_.log_slices)) % Sections; }
  __device__ const Weights& weights_of(const Cursor& cursor) const {
    return part_.weights[section_of(cursor.unit)];
  }
  __device__ f32* sums_of(u32 unit) const { return sums_ + unit * u32(shares_.m) * kColumns; }

  // A lane past the last point repeats the last columns, and its results are not used.
  __device__ Cursor start_of(u32 unit) const {
    constexpr u32 kLanesColumns = Engine::kHasColumns ? 1 : Weights::kRun;
    const u32 log_slices = shares_.log_slices;
    const u32 slice = unit & ((1 << log_slices) - 1);
    const u32 tile = first_tile_ + (unit >> log_slices) / Sections;
    const u32 own = (Engine::kHasColumns ? lanes_line() : lanes_run()) * kLanesColumns;
    const u32 point = min(tile * kColumns + own, u32(shares_.points) - kLanesColumns);
    const u32 chunks = unit < units_of(tiles_) ? u32(shares_.chunks) : 0;
    return {unit, chunks * slice >> log_slices, chunks * (slice + 1) >> log_slices,
            u32(Space<i32, Rank, Rank>::row_start(part_.epilogue.args.geometry,
                                                  part_.columns[section_of(unit)], point))};
  }

  __device__ void advance(Cursor& cursor) const {
    cursor.chunk += Batch;
    if (cursor.chunk >= cursor.end) cursor = start_of(cursor.unit + kWarps);
  }

  __device__ void load(Fragment<Raw, Batch>& batch, const Cursor& cursor) const {
#pragma unroll
    for (int i = 0; i < Batch; ++i) {
      const u32 chunk = cursor.chunk + i;
      const auto load_one = [&](auto& stored, const auto* first) {
        if (chunk < cursor.end) stored.load(first);
      };
      if constexpr (Engine::kHasColumns) {
        weights_of(cursor).locate(batch.values[i], cursor.column,
                                  cursor.chunk * kRunsAtOnce + lanes_run(), i * kRunsAtOnce,
                                  load_one);
      } else {
        weights_of(cursor).locate(batch.values[i], chunk * kLinesAtOnce + lanes_line(),
                                  cursor.column / Weights::kRun, 0, load_one);
      }
    }
  }

  // Asks for the start of each column of the warp's first unit, as one range of each array. A
  // request for each run would keep the loads that follow waiting for longer than it saves.
  __device__ void prefetch(const Cursor& cursor) const {
    const u32 runs = min(cursor.end - cursor.chunk, u32(shares_.prefetched_chunks)) * kRunsAtOnce;
    if (!Engine::kHasColumns || runs == 0 || lanes_run() != 0) return;
    const u32 run = cursor.chunk * kRunsAtOnce;
    Raw unused;
    const void* starts[sizeof(Raw)];
    int count = 0;
    weights_of(cursor).locate(unused, cursor.column, run, 0,
                              [&](auto&, const auto* first) { starts[count++] = first; });
    count = 0;
    weights_of(cursor).locate(
        unused, cursor.column, run + runs - 1, 0,
        [&](auto& stored, const auto* last) { stored.prefetch(starts[count++], last, runs); });
  }

  // Adds up the slices of some tiles, and hands them to the epilogue.
  __device__ void finish(u32 first_tile, u32 tiles) const {
    using Index = typename Epilogue::Index;
    const u32 width = tiles * kColumns;
    for (u32 i = threadIdx.x; i < u32(shares_.m) * width; i += Threads) {
      const u32 row = i / width;
      const u32 own = i % width;
      Fragment<f32, 1> totals[Sections] = {};
#pragma unroll
      for (int section = 0; section < Sections; ++section) {
        const u32 first = (own / kColumns * Sections + section) << shares_.log_slices;
#pragma unroll 2
        for (u32 slice = 0; slice < 1U << u32(shares_.log_slices); ++slice)
          totals[section].values[0] += sums_of(first + slice)[row * kColumns + own % kColumns];
      }
      const Index point = first_tile * kColumns + own;
      if (point < Index(shares_.points))
        part_.epilogue(Fragment<Index, 1>{Index(row) * Index(shares_.points) + point}, totals);
    }
  }

  const Part<Weights, Epilogue, Rank, Sections>& part_;
  const Shares& shares_;
  f32* sums_;
  u32 first_tile_;
  u32 tiles_;
};

/// Runs the block if it belongs to this part or an earlier one, and returns whether it has.
template <class Engine, int Threads, int Batch, class Weights, class Epilogue, int Rank,
          int Sections, class MakeLeft>
__device__ bool run_part(const Part<Weights, Epilogue, Rank, Sections>& part, void* sums,
                         const MakeLeft& make_left) {
  if (blockIdx.x >= u32(part.shares.first_block + part.shares.blocks)) return false;
  Block<Engine, Threads, Batch, Weights, Epilogue, Rank, Sections>(part, static_cast<f32*>(sums))
      .run(make_left);
  return true;
}

}  // namespace mu::thin
