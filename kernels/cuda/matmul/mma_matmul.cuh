// A matmul of 16-bit floats or 8-bit integers on the tensor cores of sm_80 and later, with any
// epilogue.
//
// A block has a tile of 128 × 128, and each of its four warps a quarter of that. All threads copy
// the operands with `cp.async`, three steps ahead. Two blocks fit on most multiprocessors, so that
// one multiplies while the other is at its epilogue.
#pragma once

#include "matmul/ampere.cuh"
#include "matmul/warp_sums.cuh"

namespace mu {

/// An operand is `Transposed` if its lines are not contiguous along k, which only 16-bit dtypes may
/// be.
template <class T, bool TransposedA, bool TransposedB, int Sections, u32 SharedBytes>
class MmaMatmul {
  static constexpr int kThreads = 128;
  static constexpr int kStages = 4;
  static constexpr int kSide = 128;
  static constexpr int kWarpSide = 64;
  static constexpr int kPack = 16 / sizeof(T);
  static constexpr int kDepth = 4 * kPack;
  using Four = ampere::Four;
  using Sums = WarpSums<Computed<T>, kWarpSide / 16, 16, kWarpSide, Sections>;

  // One step of an operand, laid out as it is in memory. A spare pack in each row spreads a column
  // over the banks.
  template <bool Transposed>
  struct Block {
    static constexpr int kRows = Transposed ? kDepth : kSide;
    static constexpr int kColumns = Transposed ? kSide : kDepth;
    T values[kRows][kColumns + kPack];

    // Loads 16 lines and two packs' worth of terms, as four matrices. Each is given by which half
    // of the lines and of the terms it has.
    __device__ Four load(int line, int k, int line_half, int k_half) const {
      const int row = threadIdx.x % 8;
      line += 8 * line_half;
      k += kPack * k_half;
      return ampere::load_matrices<Transposed>(Transposed ? &values[k + row][line]
                                                          : &values[line + row][k]);
    }
  };

  // A thread's share of the copies of one operand: the same pack of every few rows of a block.
  template <bool Transposed, int Parts>
  class Copier {
    using Target = Block<Transposed>;
    static constexpr int kAcross = Target::kColumns / kPack;
    static constexpr int kDown = kThreads / kAcross;
    static constexpr int kPartLines = kSide / Parts;

   public:
    /// The block has lines from `first` on, of each of the operand's parts.
    __device__ Copier(const MatmulArguments& args, const Lines& lines, u32 batch, int first)
        : lines_(lines) {
      const int in_block = Transposed ? column() : row();
      const int in_part = first + in_block % kPartLines;
      const i64 line = in_block / kPartLines * lines.count + in_part;
      const int term = Transposed ? row() : column();
      source_ = matrix_of<T>(args, lines, batch) +
                (Transposed ? term * lines.leading + line : line * lines.leading + term);
      lines_left_ = int(lines.count) - in_part;
      terms_left_ = int(args.k) - term;
    }

    /// Starts the copies of the next step. Past the operand's edges they read nothing.
    __device__ void start(Target& block) {
      const u32 bytes = sizeof(T) * min(max(Transposed ? lines_left_ : terms_left_, 0), kPack);
#pragma unroll
      for (int down = 0; down < Target::kRows; down += kDown) {
        const bool exists = Transposed ? down < terms_left_ : down % kPartLines < lines_left_;
        const i64 rows = Transposed ? down : down / kPartLines * lines_.count + down % kPartLines;
        ampere::start_copy<16>(&block.values[row() + down][column()],
                               source_ + rows * lines_.leading, exists ? bytes : 0);
      }
      source_ += Transposed ? kDepth * lines_.leading : kDepth;
      terms_left_ -= kDepth;
    }

   private:
    __device__ static int row() { return threadIdx.x / kAcross; }
    __device__ static int column() { return threadIdx.x % kAcross * kPack; }

    const Lines& lines_;
    const T* source_;
    int lines_left_;
    int terms_left_;
  };

  struct Stage {
    Block<TransposedA> a;
    Block<TransposedB> b;
  };
  union Shared {
    Stage stages[kStages];
    typename Sums::Staging staging[kThreads / 32];
  };

 public:
  template <class Epilogue>
  __device__ static void run(const MatmulArguments& args, const Epilogue& epilogue) {
    extern __shared__ __align__(256) char mma_memory[];
    static_assert(sizeof(Shared) <= SharedBytes);
    Shared& shared = reinterpret_cast<Shared&>(mma_memory);
    const auto [batch, down, across] = TileOrder<kSide, kSide / Sections>(args)[blockIdx.x];
    const u32 top = down * kSide;
    const u32 left = across * (kSide / Sections);
    Copier<TransposedA, 1> a(args, args.a, batch, top);
    Copier<TransposedB, Sections> b(args, args.b, batch, left);
    const int steps = (int(args.k) + kDepth - 1) / kDepth;
    const auto fetch = [&](int step) {
      if (step < steps) {
        Stage& stage = shared.stages[u32(step) % kStages];
        a.start(stage.a);
        b.start(stage.b);
      }
      ampere::end_copy_group();
    };

    Sums sums = {};
#pragma unroll 1
    for (int step = 0; step < kStages - 1; ++step) fetch(step);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      ampere::await_copy_groups<kStages - 2>();
      __syncthreads();
      multiply(sums, shared.stages[u32(step) % kStages], 0);
      fetch(step + kStages - 1);
      multiply(sums, shared.stages[u32(step) % kStages], kDepth / 2);
    }
    __syncthreads();  // the staging takes the stages' place
    const Corner corner = {batch, top + warp_row(), left + warp_column()};
    sums.finish(args, corner, shared.staging[threadIdx.x / 32], epilogue,
                Sums::fetch(args, corner, epilogue));
  }

 private:
  __device__ static u32 warp_row() { return threadIdx.x / 64 * kWarpSide; }
  __device__ static u32 warp_column() { return threadIdx.x / 32 % 2 * (kWarpSide / Sections); }

  __device__ __forceinline__ static void multiply(Sums& sums, const Stage& stage, int k) {
    constexpr int kSixteens = kWarpSide / 16;
    constexpr int kInASection = kSixteens / Sections;
    const int matrix = threadIdx.x % 32 / 8;
    Four rows[kSixteens];
#pragma unroll
    for (int i = 0; i < kSixteens; ++i)
      rows[i] = stage.a.load(warp_row() + 16 * i, k, matrix % 2, matrix / 2);
#pragma unroll
    for (int j = 0; j < kSixteens; ++j) {
      const int line = j / kInASection * (kSide / Sections) + warp_column() + j % kInASection * 16;
      const Four columns = stage.b.load(line, k, matrix / 2, matrix % 2);
#pragma unroll
      for (int i = 0; i < kSixteens; ++i) {
        ampere::multiply<T>(sums.slabs[i] + 8 * j, rows[i], columns[0], columns[1]);
        ampere::multiply<T>(sums.slabs[i] + 8 * j + 4, rows[i], columns[2], columns[3]);
      }
    }
  }
};

}  // namespace mu
