// The engine for sm_80 and later, and for f32 on any card. It has the interface of
// hopper_engine.cuh. All threads copy the next step's tiles with `cp.async`, and then each warp
// multiplies this step's with `mma.sync`. Each warp reads the whole tile from shared memory, which
// takes longer than the multiplications unless it has two bands of own rows to use it for.
//
// An f32 operand is split into two tf32 parts, and a product takes three `mma`s.
#pragma once

#include "attention/scores.cuh"
#include "attention/statistics.cuh"

namespace mu::attention {

template <class C>
class AmpereEngine {
  using T = typename C::Element;
  using Step = typename Piece<C>::Step;
  using Four = ampere::Four;
  static constexpr int kThreads = 2 * C::kOwnRows * C::kSlices / C::kBands;
  static constexpr int kPack = 16 / sizeof(T);
  static_assert(C::kStages == 2 && (C::kBands == 1 || C::kSlices == 1));

 public:
  using Config = C;
  static constexpr bool kIsAsynchronous = false;
  __device__ static constexpr int columns(int operand) { return C::width(operand); }

  template <class Work>
  __device__ static void run(const Problem& problem, const Work& work) {
    AmpereEngine engine;
    Piece<C>::for_each(problem, [&](const Piece<C>& piece) { work(engine, piece); });
  }

  __device__ int warp() const { return threadIdx.x / 32 - C::slice() * (C::kOwnRows / 16); }

  __device__ void await_own(const Piece<C>& piece) {
    __syncthreads();  // an earlier piece may still be reading
    load_own<0>(piece);
    if constexpr (C::kOwnOperands > 1) load_own<1>(piece);
    load_step(piece, {}, stage_);
  }
  __device__ void release_own() {}

  __device__ void await_step(const Piece<C>& piece, Step step) {
    ampere::await_copies();
    __syncthreads();
    piece.advance(step);
    if (step.number < piece.steps()) load_step(piece, step, stage_ ^ 1);
  }
  __device__ void release_step() { stage_ ^= 1; }
  __device__ const StreamedStatistics<C>& statistics() const { return shared().statistics[stage_]; }

  __device__ void await_turn() const {}
  __device__ void pass_turn() const {}

  template <int Operand>
  __device__ void start_scores(Sums<C::kTileRows>* sums) const {
    constexpr int kPitch = pitch(Operand);
    const int lane = threadIdx.x % 32;
    const T* own =
        own_tile(Operand) + (16 * C::kBands * warp() + lane % 16) * kPitch + lane / 16 * kPack;
    const T* streamed =
        warps_tile(Operand) + (lane / 16 * 8 + lane % 8) * kPitch + lane / 8 % 2 * kPack;
#pragma unroll
    for (int b = 0; b < C::kBands; ++b) sums[b] = {};
#pragma unroll(sizeof(T) == 2 ? 16 : 2)
    for (int k = 0; k < C::width(Operand); k += 2 * kPack) {
      Four left[C::kBands];
#pragma unroll
      for (int b = 0; b < C::kBands; ++b)
        left[b] = ampere::load_matrices</*Transposed=*/false>(own + 16 * b * kPitch + k);
#pragma unroll
      for (int column = 0; column < C::kTileRows; column += 16) {
        const Four right =
            ampere::load_matrices</*Transposed=*/false>(streamed + column * kPitch + k);
#pragma unroll
        for (int b = 0; b < C::kBands; ++b)
          add_product(sums[b].values + column / 2, left[b], right);
      }
    }
  }

  template <int Operand, int Size>
  __device__ void start_weighted_sum(Fragment<f32, Size>* sums,
                                     const Weights<T, C::kTileRows>* weights) const {
#pragma unroll
    for (int k = 0; k < C::kTileRows; k += 2 * kPack) {
#pragma unroll
      for (int column = 0; column < 2 * Size; column += 16) {
        const Four right = load_terms<Operand>(warps_tile(Operand) + k * pitch(Operand) + column);
#pragma unroll
        for (int b = 0; b < C::kBands; ++b) {
          const u32* w = weights[b].words + k / (2 * kPack) * 4;
          add_product(sums[b].values + column / 2,
                      sizeof(T) == 2 ? Four{w[0], w[1], w[2], w[3]} : Four{w[0], w[2], w[1], w[3]},
                      right);
        }
      }
    }
  }

  template <class Values>
  __device__ void finish_first(Values&) const {}
  template <int Pending, class... Ready>
  __device__ static void await_sums(Ready&...) {}

 private:
  // A spare pack in each row spreads a column over the banks.
  __device__ static constexpr int pitch(int operand) { return C::width(operand) + kPack; }
  __device__ static constexpr int elements(int rows, int operands) {
    return rows * ((operands > 0 ? pitch(0) : 0) + (operands > 1 ? pitch(1) : 0));
  }

  // backends/cuda/attention/tiles.cc works out its size too.
  struct Shared {
    T own[elements(C::kOwnRows, C::kOwnOperands)];
    T stages[2][elements(C::kStepRows, 2)];
    StreamedStatistics<C> statistics[C::kOwnsKeys ? 2 : 1];
  };
  __device__ static Shared& shared() {
    extern __shared__ __align__(16) char memory[];
    return *reinterpret_cast<Shared*>(memory);
  }
  __device__ static T* own_tile(int operand) {
    return shared().own + elements(C::kOwnRows, operand);
  }
  __device__ static T* streamed_tile(int stage, int operand) {
    return shared().stages[stage] + elements(C::kStepRows, operand);
  }
  __device__ const T* warps_tile(int operand) const {
    return streamed_tile(stage_, operand) + C::slice() * C::kTileRows * pitch(operand);
  }

  // Loads 16 columns of the streamed rows that one product weighs.
  template <int Operand>
  __device__ static Four load_terms(const T* corner) {
    constexpr int kPitch = pitch(Operand);
    const int lane = threadIdx.x % 32;
    if constexpr (sizeof(T) == 2) {
      return ampere::load_matrices</*Transposed=*/true>(corner + lane % 16 * kPitch +
                                                        lane / 16 * 8);
    } else {
      // The order of a sum's terms is free, so they are taken as the thread holds its weights.
      const auto* right = reinterpret_cast<const u32*>(corner) + lane % 4 * 2 * kPitch + lane / 4;
      return {right[0], right[kPitch], right[8], right[kPitch + 8]};
    }
  }

  // `at(row, down, column)` gives an address in row `row + down`. Only `count` rows exist, and all
  // else is filled with zeros. A thread usually keeps its row and column, so that only `down` costs
  // work.
  template <int Operand, int Rows, class At>
  __device__ static void load_tile(T* tile, const Problem& problem, int count, const At& at) {
    constexpr int kEach = C::kAligned ? kPack : 1;
    constexpr int kAcross = C::width(Operand) / kEach;
    constexpr int kTurns = (Rows * kAcross + kThreads - 1) / kThreads;
    constexpr bool kKeepsColumn = kThreads % kAcross == 0;
#pragma unroll(C::kAligned ? 8 : 4)
    for (int turn = 0; turn < kTurns; ++turn) {
      if (Rows * kAcross % kThreads != 0 && threadIdx.x + turn * kThreads >= Rows * kAcross) break;
      const u32 i = threadIdx.x + (kKeepsColumn ? 0 : turn * kThreads);
      const int down = kKeepsColumn ? turn * (kThreads / kAcross) : 0;
      const int row = i / kAcross;
      const int column = i % kAcross * kEach;
      const int rows_left = column < problem.widths[Operand] ? count - row : 0;
      T* target = tile + (row + down) * pitch(Operand) + column;
      const T* source = at(row, down, column);
      if constexpr (C::kAligned) {
        ampere::start_copy<16>(target, source, down < rows_left ? 16 : 0);
      } else {
        *target = down < rows_left ? read(source) : T{};
      }
    }
  }

  template <int Operand>
  __device__ static void load_own(const Piece<C>& piece) {
    const Array& array = piece.problem.own[Operand];
    load_tile<Operand, C::kOwnRows>(own_tile(Operand), piece.problem, C::kOwnRows,
                                    [&](int first, int down, int column) {
                                      const Row row = piece.row(first + down);
                                      return array.row<T>(row.at, row.position) + column;
                                    });
  }

  template <int Operand>
  __device__ static void load_streamed(const Piece<C>& piece, Step step, int stage) {
    if (!piece.brings(step, Operand)) return;
    const Array& array = piece.problem.streamed[Operand];
    const int first = piece.first_position(step, Operand);
    const T* top = array.row<T>(piece.streamed_head(step), first);
    const T* next = nullptr;
    int last_down = 0;
    load_tile<Operand, C::kStepRows>(
        streamed_tile(stage, Operand), piece.problem, piece.streamed_end() - first,
        [&](int row, int down, int column) {
          next = down == 0 ? top + (row * array.strides[3] + column)
                           : next + (down - last_down) * array.strides[3];
          last_down = down;
          // Otherwise the compiler multiplies each row's number by the stride, in 64 bits.
          asm("" : "+l"(next));
          return next;
        });
  }

  __device__ static void load_step(const Piece<C>& piece, Step step, int stage) {
    load_streamed<0>(piece, step, stage);
    load_streamed<1>(piece, step, stage);
    if constexpr (C::kOwnsKeys)
      shared().statistics[stage].template start_loading<kThreads>(piece, step);
  }

  // The high part is kept finite, so that the low part alone carries any infinity or NaN.
  __device__ static ampere::Tf32Parts parts_of(Four x) {
    const auto finite = [](u32 bits) {
      constexpr f32 kLargestTf32 = 0x1.ffcp127F;
      return __float_as_uint(fminf(fmaxf(__uint_as_float(bits), -kLargestTf32), kLargestTf32));
    };
    const auto rest = [](u32 all, u32 part) {
      return __float_as_uint(__uint_as_float(all) - __uint_as_float(part));
    };
    const Four high = ampere::parts_of(map<u32>(finite, x)).high;
    return {high, map<u32>(rest, x, high)};
  }

  // Adds a product to 16 columns of sums.
  __device__ static void add_product(f32* sums, Four a, Four b) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      if constexpr (sizeof(T) == 2) {
        ampere::multiply<T>(sums + 2 * i, a, b[i], b[i + 1]);
      } else {
        ampere::multiply_in_parts(sums + 2 * i, parts_of(a), parts_of(b), i);
      }
    }
  }

  int stage_ = 0;
};

}  // namespace mu::attention
