// The engine for 16-bit attention on sm_90. An engine brings tiles into shared memory and
// multiplies them; forward.cuh and backward.cuh say what to do with the products.
//
// One warp does nothing but start TMA copies, several steps ahead. One or two more warpgroups have
// 64 own rows each, and start `wgmma`s that run while they take exponentials.
#pragma once

#include "attention/scores.cuh"
#include "attention/statistics.cuh"
#include "matmul/hopper.cuh"

namespace mu::attention {

template <class C>
class HopperEngine {
  using T = typename C::Element;
  using Step = typename Piece<C>::Step;
  static constexpr int kPanelWidth = 64;
  static constexpr int kGroups = C::kOwnRows / 64;
  // Tensor cores read a stage for a whole warp, but each thread reads the statistics itself.
  static constexpr int kReleasingLanes = C::kOwnsKeys ? 32 : 1;
  static_assert(kGroups <= 2 && C::kBands == 1);

 public:
  using Config = C;
  /// Whether a matmul goes on after the call that starts it.
  static constexpr bool kIsAsynchronous = true;
  /// How many columns the sums have for an operand's width.
  __device__ static constexpr int columns(int operand) {
    return (C::width(operand) + kPanelWidth - 1) / kPanelWidth * kPanelWidth;
  }

  /// Calls `work(engine, piece)` for each piece of the block, in the threads that have own rows.
  template <class Work>
  __device__ static void run(const Problem& problem, const Work& work) {
    HopperEngine engine;
    if (threadIdx.x == 0) set_up_barriers();
    __syncthreads();
    if (engine.group_ < 0) {
      if constexpr (kGroups > 1) hopper::shrink_registers<24>();
      if (threadIdx.x >= (C::kOwnsKeys ? 32 : 1)) return;
      Piece<C>::for_each(problem, [&](const Piece<C>& piece) { engine.load(piece); });
    } else {
      if constexpr (kGroups > 1) hopper::grow_registers<240>();
      if (engine.group_ == 1) engine.pass_turn();
      Piece<C>::for_each(problem, [&](const Piece<C>& piece) { work(engine, piece); });
    }
  }

  __device__ int warp() const { return threadIdx.x / 32 - 4; }

  /// The own rows can be used between these two calls.
  __device__ void await_own(const Piece<C>&) { shared().own_full.wait(own_phase_); }
  __device__ void release_own() {
    if (threadIdx.x % 32 == 0) shared().own_empty.arrive();
    own_phase_ ^= 1;
  }

  /// And a step's tiles between these two.
  __device__ void await_step(const Piece<C>& piece, Step step) {
    shared().full[stage_].wait(phase_);
    if constexpr (C::kPass == Pass::queries) clear_past_length<0>(piece, step);
    if constexpr (!C::kOwnsKeys) clear_past_length<1>(piece, step);
  }
  __device__ void release_step() {
    if (threadIdx.x % 32 < kReleasingLanes) shared().empty[stage_].arrive();
    advance();
  }
  __device__ const StreamedStatistics<C>& statistics() const { return shared().statistics[stage_]; }

  /// The warpgroups start their matmuls in turn, which keeps one at its exponentials while the
  /// tensor cores work for the other.
  __device__ void await_turn() const {
    if constexpr (kGroups > 1) hopper::await_turn(group_);
  }
  __device__ void pass_turn() const {
    if constexpr (kGroups > 1) hopper::pass_turn(group_);
  }

  /// Starts own · streamedᵀ. This and the next take an array, with an entry for each band.
  template <int Operand>
  __device__ void start_scores(Sums<C::kTileRows>* sums) const {
    const u64 own = hopper::describe_swizzled(own_tile(Operand) + group_ * 64 * kRowBytes, 0);
    const u64 streamed = hopper::describe_swizzled(streamed_tile(Operand), 0);
    hopper::begin_group();
#pragma unroll
    for (int k = 0; k < C::width(Operand); k += 16) {
      const auto at = [k](int rows) {
        return (k / kPanelWidth * rows * kRowBytes + k % kPanelWidth * 2) >> 4;
      };
      hopper::multiply<T, C::kTileRows>(sums->values, own + at(C::kOwnRows),
                                        streamed + at(C::kTileRows), k > 0);
    }
    hopper::end_group();
  }

  /// Starts adding weights · streamed.
  template <int Operand, int Size>
  __device__ void start_weighted_sum(Fragment<f32, Size>* sums,
                                     Weights<T, C::kTileRows>* weights) const {
    constexpr int kPanelBytes = C::kTileRows * kRowBytes;
    const u64 streamed = hopper::describe_swizzled(streamed_tile(Operand), kPanelBytes);
    hopper::pin(sums->values);
    hopper::pin(weights->words);
    hopper::begin_group();
#pragma unroll
    for (int k = 0; k < C::kTileRows; k += 16) {
      const u32* left = weights->words + k / 4;
      const auto at = [&](int column) {
        return streamed + ((column / kPanelWidth * kPanelBytes + k * kRowBytes) >> 4);
      };
      constexpr int kPaired = Size / 64 * 128;
#pragma unroll
      for (int column = 0; column < kPaired; column += 128)
        hopper::multiply<T, 128>(sums->values + column / 2, left, at(column));
      if constexpr (kPaired < 2 * Size)
        hopper::multiply<T, 64>(sums->values + kPaired / 2, left, at(kPaired));
    }
    hopper::end_group();
  }

  /// Makes the values be computed before a wait that follows. The assembler would start with the
  /// wait, but moves nothing across a loop, even one that ends at once.
  template <class Values>
  __device__ void finish_first(Values& values) const {
    hopper::pin(values.values);
    shared().full[stage_].wait(phase_);
  }

  /// Waits for all but the latest `Pending` of those, which makes these sums ready.
  template <int Pending, class... Ready>
  __device__ static void await_sums(Ready&... sums) {
    hopper::await_groups<Pending>();
    (hopper::pin(sums.values), ...);
  }

 private:
  // A tile is stored as panels of 64 columns, whose rows TMA swizzles to suit `wgmma`.
  static constexpr int kRowBytes = kPanelWidth * sizeof(T);
  __device__ static constexpr int bytes(int rows, int operands) {
    return rows * sizeof(T) * ((operands > 0 ? columns(0) : 0) + (operands > 1 ? columns(1) : 0));
  }

  // backends/cuda/attention/tiles.cc works out its size too.
  struct Shared {
    char own[bytes(C::kOwnRows, C::kOwnOperands)];
    char stages[C::kStages][bytes(C::kTileRows, 2)];
    hopper::Barrier own_full;
    hopper::Barrier own_empty;
    hopper::Barrier full[C::kStages];
    hopper::Barrier empty[C::kStages];
    StreamedStatistics<C> statistics[C::kOwnsKeys ? C::kStages : 1];
  };
  __device__ static Shared& shared() {
    extern __shared__ __align__(1024) char memory[];
    return *reinterpret_cast<Shared*>(memory);
  }
  __device__ static char* own_tile(int operand) {
    return shared().own + bytes(C::kOwnRows, operand);
  }
  __device__ char* streamed_tile(int operand) const {
    return shared().stages[stage_] + bytes(C::kTileRows, operand);
  }

  __device__ static void set_up_barriers() {
    shared().own_full.set_up(1);
    shared().own_empty.set_up(4 * kGroups);
    for (hopper::Barrier& full : shared().full) full.set_up(C::kOwnsKeys ? 1 + 32 : 1);
    for (hopper::Barrier& empty : shared().empty) empty.set_up(4 * kGroups * kReleasingLanes);
  }

  __device__ void advance() {
    if (++stage_ < C::kStages) return;
    stage_ = 0;
    phase_ ^= 1;
  }

  // A map has the size 1 along an axis that its array is broadcast along.
  __device__ static void load_tile(hopper::Barrier& barrier, char* tile, int rows, int operand,
                                   const hopper::TensorMap& map, const Array& array, Head at,
                                   int first) {
    const auto along = [&](int axis, int place) { return array.strides[axis] != 0 ? place : 0; };
#pragma unroll
    for (int column = 0; column < columns(operand); column += kPanelWidth) {
      barrier.copy_box(tile + column / kPanelWidth * rows * kRowBytes, &map,
                       {column, first, along(2, at.member), along(1, at.head), along(0, at.item)});
    }
  }

  __device__ void load(const Piece<C>& piece) {
    if (piece.steps() == 0) return;
    const Problem& problem = piece.problem;
    if (threadIdx.x == 0) {
      shared().own_empty.wait(own_phase_ ^= 1);
      shared().own_full.arrive_expecting(bytes(C::kOwnRows, C::kOwnOperands));
#pragma unroll
      for (int i = 0; i < C::kOwnOperands; ++i) {
        load_tile(shared().own_full, own_tile(i), C::kOwnRows, i, problem.own_maps[i],
                  problem.own[i], piece.at, piece.first_row);
      }
    }
#pragma unroll 1
    for (Step step; step.number < piece.steps(); piece.advance(step), advance()) {
      hopper::Barrier& full = shared().full[stage_];
      shared().empty[stage_].wait(phase_ ^ 1);
      if (threadIdx.x == 0) load_step(piece, step, full);
      if constexpr (C::kOwnsKeys) {
        shared().statistics[stage_].template start_loading<32>(piece, step);
        ampere::await_copies();
        full.arrive();
      }
    }
  }

  __device__ void load_step(const Piece<C>& piece, Step step, hopper::Barrier& full) const {
    const Problem& problem = piece.problem;
    const auto width = [&](int i) { return piece.brings(step, i) ? columns(i) : 0; };
    full.arrive_expecting(C::kTileRows * sizeof(T) * (width(0) + width(1)));
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (!piece.brings(step, i)) continue;
      load_tile(full, streamed_tile(i), C::kTileRows, i, problem.streamed_maps[i],
                problem.streamed[i], piece.streamed_head(step), piece.first_position(step, i));
    }
  }

  // TMA gives zeros past the end of the keys, but knows nothing of `length`. A weight of 0 would
  // not hide a NaN there.
  template <int Operand>
  __device__ void clear_past_length(const Piece<C>& piece, Step step) const {
    const int kept = piece.length - piece.first_position(step, Operand);
    if (kept >= C::kTileRows || piece.length == piece.problem.keys || !piece.brings(step, Operand))
      return;
    constexpr int kPanelPacks = C::kTileRows * kRowBytes / 16;
    auto* packs = reinterpret_cast<uint4*>(streamed_tile(Operand));
#pragma unroll 1
    for (int i = threadIdx.x - 128; i < kPanelPacks * columns(Operand) / kPanelWidth;
         i += 128 * kGroups) {
      if (i % kPanelPacks >= kept * (kRowBytes / 16)) packs[i] = {};
    }
    hopper::publish_shared_writes();
    asm volatile("bar.sync 3, %0;" : : "n"(128 * kGroups) : "memory");
  }

  /// The shuffle tells the compiler that it is the same throughout the warp.
  int group_ = __shfl_sync(~0U, int(threadIdx.x / 128), 0) - 1;
  int stage_ = 0;
  u32 phase_ = 0;
  u32 own_phase_ = 0;
};

}  // namespace mu::attention
