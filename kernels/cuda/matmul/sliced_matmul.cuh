// An f32 matmul with too few results to fill the card with the usual tiles, such as one step of a
// recurrent network. Its time goes on waiting for memory. So the tiles are tiny, a block requests a
// deep slab of both operands at once, and its threads form *slices* that each take a part of that
// depth. The slices' sums are added up in shared memory, in a fixed order.
//
// If the columns are cut into sections, a tile has the same few columns of each. The epilogue can
// then combine them, as an LSTM does its gates, and a step is one launch.
#pragma once

#include "matmul/plain_matmul.cuh"

namespace mu {

/// Four elements along k of each of a thread's four lines. Element d of line i is at 4 i + d.
using Patch = Fragment<f32, 16>;

/// Moves `Count` lines of one operand into shared memory by way of registers, `Depth` elements of
/// each line at a time. They keep the orientation that they have in memory, since transposing so
/// deep a slab would put most of a warp's stores in the same bank.
template <class Reading, int Count, int Sections, int Depth, int Threads>
class DeepSlab {
  static constexpr bool kContiguous = Reading::kContiguous;
  static constexpr int kWidth = Reading::kWidth;
  static constexpr int kPacks = Count * Depth / kWidth / Threads;
  /// The elements that lie side by side, and the distance between such runs in shared memory. The
  /// padding puts neighbouring lines in different banks.
  static constexpr int kRun = kContiguous ? Depth : Count;
  static constexpr int kPitch = kContiguous ? Depth + 4 : Count;
  /// How many runs the block loads when each thread takes one pack.
  static constexpr int kRunsAtOnce = Threads * kWidth / kRun;
  static_assert(kPacks > 0 && kRunsAtOnce > 0 && Sections <= 4);
  using Pack = Fragment<f32, kWidth>;

 public:
  /// The lines from each section. With three sections, a quarter of the slab stays empty.
  static constexpr int kSectionLines = Count / (Sections == 3 ? 4 : Sections);

  struct alignas(16) Shared {
    f32 values[Count * Depth / kRun][kPitch];
  };

  /// The slab begins at line `first` of each section.
  __device__ DeepSlab(const f32* matrix, const Lines& lines, int first)
      : next_(matrix + (kContiguous ? first * lines.leading : first)),
        leading_(lines.leading),
        count_(int(lines.count)),
        first_(first) {}

  /// Loads the next slab into registers. The lines have `left` elements to go. Zeros stand in for
  /// any beyond those, and for the lines past the end of a section.
  __device__ void fetch(int left) {
#pragma unroll
    for (int u = 0; u < kPacks; ++u) {
      const int depth = kContiguous ? along() : run(u);
      const u32 own = kContiguous ? run(u) : along();
      const int section = Sections > 1 ? own / kSectionLines : 0;
      const int within = Sections > 1 ? own % kSectionLines : own;
      const int line = section * count_ + within;
      const f32* pack = next_ + (kContiguous ? line * leading_ + depth : depth * leading_ + line);
      const bool exists = depth < left && section < Sections && first_ + within < count_;
      packs_[u] = exists ? bit_cast<Pack>(read_word<Pack>(pack)) : Pack{};
    }
    next_ += kContiguous ? Depth : Depth * leading_;
  }

  __device__ void stage(Shared& shared) const {
#pragma unroll
    for (int u = 0; u < kPacks; ++u) write(&shared.values[run(u)][along()], packs_[u]);
  }

  /// The i-th of the four lines that belong to the thread at `place`, from 0 up to `Count` / 4.
  __device__ static int line(int place, int i) {
    return kContiguous ? i * (Count / 4) + place : 4 * place + i;
  }

  __device__ static Patch patch(const Shared& shared, int place, int depth) {
    Patch result;
#pragma unroll
    for (int u = 0; u < 4; ++u) {
      const f32& first = kContiguous ? shared.values[line(place, u)][depth]
                                     : shared.values[depth + u][line(place, 0)];
      const auto four = bit_cast<Fragment<f32, 4>>(reinterpret_cast<const uint4&>(first));
#pragma unroll
      for (int v = 0; v < 4; ++v) result.values[kContiguous ? 4 * u + v : 4 * v + u] = four[v];
    }
    return result;
  }

 private:
  __device__ static int run(int u) { return u * kRunsAtOnce + threadIdx.x * kWidth / kRun; }
  __device__ static int along() { return threadIdx.x * kWidth % kRun; }

  const f32* next_;
  i64 leading_;
  int count_;
  int first_;
  Pack packs_[kPacks];
};

/// A block computes `Rows` × `Columns` results. In each slice, a thread has 4 × 4 of them.
template <int Rows, int Columns, int Depth, int Threads, int Sections, class ReadingA,
          class ReadingB>
class SlicedMatmul {
  using SlabA = DeepSlab<ReadingA, Rows, 1, Depth, Threads>;
  using SlabB = DeepSlab<ReadingB, Columns, Sections, Depth, Threads>;
  static constexpr int kSectionColumns = SlabB::kSectionLines;
  static constexpr int kAcross = Columns / 4;
  static constexpr int kSliceThreads = Rows / 4 * kAcross;
  static constexpr int kSlices = Threads / kSliceThreads;
  static_assert(Depth % (4 * kSlices) == 0);
  using Order = TileOrder<Rows, kSectionColumns>;
  using Sums = Fragment<f32, 4>[4];

  struct Slabs {
    typename SlabA::Shared a;
    typename SlabB::Shared b;
  };
  struct Totals {
    /// For each of a thread's rows and each slice, the four sums of each of that slice's threads.
    f32 partial[4][kSlices][4 * kSliceThreads];
    /// The padding lets a warp read one section of several rows at once.
    f32 whole[Rows][Columns + kSectionColumns];
  };
  union Shared {
    Slabs slabs;
    Totals totals;
  };

 public:
  template <class Epilogue>
  __device__ static void run(const MatmulArguments& args, const Epilogue& epilogue) {
    __shared__ Shared shared;
    const auto tile = Order(args)[blockIdx.x];
    SlabA a(matrix_of<f32>(args, args.a, tile.batch), args.a, tile.down * Rows);
    SlabB b(matrix_of<f32>(args, args.b, tile.batch), args.b, tile.across * kSectionColumns);
    Sums sums = {};
    a.fetch(int(args.k));
    b.fetch(int(args.k));
    for (int left = int(args.k); left > 0; left -= Depth) {
      a.stage(shared.slabs.a);
      b.stage(shared.slabs.b);
      __syncthreads();
      if (left > Depth) {
        a.fetch(left - Depth);
        b.fetch(left - Depth);
      }
      multiply(shared.slabs, left, sums);
      __syncthreads();
    }
    add_up_slices(sums, shared.totals);
    finish(args, tile, shared.totals, epilogue);
  }

 private:
  __device__ static int slice() { return threadIdx.x / kSliceThreads; }
  __device__ static int place() { return threadIdx.x % kSliceThreads; }

  __device__ static void multiply(const Slabs& slabs, int left, Sums& sums) {
#pragma unroll
    for (int first = 0; first < Depth; first += 4 * kSlices) {
      if (first >= left) break;
      const Patch rows = SlabA::patch(slabs.a, place() / kAcross, first + 4 * slice());
      const Patch columns = SlabB::patch(slabs.b, place() % kAcross, first + 4 * slice());
#pragma unroll
      for (int d = 0; d < 4; ++d) {
#pragma unroll
        for (int at = 0; at < 16; ++at) {
          f32& sum = sums[at / 4].values[at % 4];
          sum = fma(rows[at / 4 * 4 + d], columns[at % 4 * 4 + d], sum);
        }
      }
    }
  }

  // The results are dealt out in the order of `partial`, so that a warp reads neighbouring sums.
  __device__ static void add_up_slices(const Sums& sums, Totals& totals) {
#pragma unroll
    for (int i = 0; i < 4; ++i) write(&totals.partial[i][slice()][4 * place()], sums[i]);
    __syncthreads();
#pragma unroll
    for (int first = 0; first < Rows * Columns; first += Threads) {
      const int i = (first + threadIdx.x) / (4 * kSliceThreads);
      const int at = (first + threadIdx.x) % (4 * kSliceThreads);
      if (i >= 4) break;
      f32 total = 0;
#pragma unroll
      for (int each = 0; each < kSlices; ++each) total += totals.partial[i][each][at];
      totals.whole[SlabA::line(at / 4 / kAcross, i)][SlabB::line(at / 4 % kAcross, at % 4)] = total;
    }
    __syncthreads();
  }

  template <class Epilogue>
  __device__ static void finish(const MatmulArguments& args, typename Order::Place tile,
                                const Totals& totals, const Epilogue& epilogue) {
    using Index = typename Epilogue::Index;
    constexpr int kPoints = (Rows * kSectionColumns + Threads - 1) / Threads;
    if (threadIdx.x >= Rows * kSectionColumns) return;
    const Index m = Index(args.a.count);
    const Index n = Index(args.b.count);
    Fragment<Index, kPoints> positions;
    Fragment<f32, kPoints> sums[Sections];
#pragma unroll
    for (int u = 0; u < kPoints; ++u) {
      const int row = (u * Threads + threadIdx.x) / kSectionColumns;
      const int column = threadIdx.x % kSectionColumns;
#pragma unroll
      for (int each = 0; each < Sections; ++each)
        sums[each].values[u] = totals.whole[row][each * kSectionColumns + column];
      const Index y = Index(tile.down) * Rows + row;
      const Index x = Index(tile.across) * kSectionColumns + column;
      positions.values[u] = y < m && x < n ? (Index(tile.batch) * m + y) * n + x : -1;
    }
    epilogue(positions, sums);
  }
};

}  // namespace mu
