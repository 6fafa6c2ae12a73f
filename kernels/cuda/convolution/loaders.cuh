// One step of a convolution's two matrices in shared memory, and the copies that bring it there.
#pragma once

#include "convolution/patches.cuh"
#include "matmul/ampere.cuh"

namespace mu::convolution {

/// One step of `Lines` rows of the left matrix, or columns of the right one. It has rows of 128
/// bytes, whose 16-byte chunks are permuted so that a column is spread over the banks, as `wgmma`
/// expects. If it is `Transposed`, a row has one summand of some lines, and further lines are in
/// further panels.
template <class T, int Lines, bool Transposed>
struct Block {
  static constexpr bool kTransposed = Transposed;
  static constexpr int kSide = 128 / sizeof(T);
  static constexpr int kPanelRows = Transposed ? kSide : Lines;
  static constexpr int kPanels = Transposed ? (Lines + kSide - 1) / kSide : 1;

  /// A warp reads a transposed f32 block by words, two chunks from each of four rows.
  __device__ static u32 swizzled(u32 row, u32 column) {
    const u32 chunks = Transposed && sizeof(T) == 4 ? row % 4 * 2 : row % 8;
    return row * kSide + (column ^ chunks * (kSide / 8));
  }

  __device__ const T* at(u32 line, u32 k) const {
    return Transposed ? panels[line / kSide] + swizzled(k, line % kSide)
                      : panels[0] + swizzled(line, k);
  }

  alignas(1024) T panels[kPanels][kPanelRows * kSide];
};

/// A thread's share of the copies into a block: the same `Bytes` of every few rows of each panel.
template <class C, class Target, int Bytes>
struct Share {
  using T = typename C::Element;
  static constexpr int kAcross = 128 / Bytes;
  static constexpr int kDown = C::kThreads / kAcross;
  static constexpr int kRows = (Target::kPanelRows + kDown - 1) / kDown;
  static_assert(kDown % 8 == 0, "its rows have the same swizzle");

  __device__ static i32 row(int i) { return threadIdx.x / kAcross + i * kDown; }
  __device__ static i32 column(int panel = 0) {
    return panel * Target::kSide + threadIdx.x % kAcross * (Bytes / sizeof(T));
  }

  __device__ static void copy(Target& block, int panel, int i, const T* source, bool exists) {
    if (Target::kPanelRows < kDown && row(0) >= Target::kPanelRows) return;
    T* target =
        block.panels[panel] + Target::swizzled(row(0), column()) + i * kDown * Target::kSide;
    ampere::start_copy_or_clear<Bytes>(target, source, exists);
  }
};

template <class C>
struct Stage {
  Block<typename C::Element, C::kRows, Problem<C>::kGivesW> a;
  Block<typename C::Element, C::kColumns, !Problem<C>::kGivesX> b;
};

/// Copies the steps of a tile. A thread works out once what stays the same from step to step: its
/// windows, or for the weight's gradient its terms.
template <class C>
class Loader {
  using T = typename C::Element;
  using Window = typename Patches<C>::Window;
  using Term = typename Patches<C>::Term;
  using A = decltype(Stage<C>::a);
  using B = decltype(Stage<C>::b);
  static constexpr bool kGivesX = Problem<C>::kGivesX;
  static constexpr bool kGivesW = Problem<C>::kGivesW;
  using OfA = Share<C, A, kGivesX ? C::kOutputBytes : C::kInputBytes>;
  using OfB = Share<C, B, C::kOutputBytes>;

 public:
  __device__ explicit Loader(const Tile<C>& tile) : tile_(tile) {
    if constexpr (kGivesW) {
#pragma unroll
      for (int p = 0; p < A::kPanels; ++p) terms_[p] = tile.patches.term(tile.top + OfA::column(p));
    } else {
#pragma unroll
      for (int i = 0; i < OfA::kRows; ++i)
        windows_[i] = tile.patches.window(tile.top + OfA::row(i));
    }
  }

  /// Starts the copies of the step that begins at k.
  __device__ __forceinline__ void start(Stage<C>& stage, i32 k) const {
    const Patches<C>& patches = tile_.patches;
    const Term term = patches.term(k + OfA::column());
#pragma unroll
    for (int i = 0; i < OfA::kRows; ++i) {
      const Window window = kGivesW ? patches.window(k + OfA::row(i)) : windows_[i];
#pragma unroll
      for (int p = 0; p < A::kPanels; ++p) {
        const Term& own = kGivesW ? terms_[p] : term;
        OfA::copy(stage.a, p, i, window.corner + own.offset, patches.is_in_source(window, own));
      }
    }
    if constexpr (kGivesX) {
      const Problem<C>& problem = tile_.problem;
      const i32 input = tile_.left + OfB::row(0);
      const T* first = tile_.other_row(term.tap * i32(problem.padded_inputs.size) + input);
      start_other(stage.b, first + term.channel, i32(problem.inputs) - input,
                  tile_.end - k - OfB::column());
    } else {
      const i32 column = tile_.left + OfB::column();
      start_other(stage.b, tile_.other_row(k + OfB::row(0)) + column, tile_.end - k - OfB::row(0),
                  min(i32(tile_.problem.padded_outputs.size), tile_.left + C::kColumns) - column);
    }
  }

 private:
  // The other operand is a plain matrix, of which so much lies beyond the thread's first element.
  __device__ __forceinline__ void start_other(B& block, const T* first, i32 rows,
                                              i32 columns) const {
#pragma unroll
    for (int i = 0; i < OfB::kRows; ++i) {
      const T* row = first + i64(i * OfB::kDown) * tile_.problem.other_pitch();
#pragma unroll
      for (int p = 0; p < B::kPanels; ++p)
        OfB::copy(block, p, i, row + p * B::kSide, i * OfB::kDown < rows && p * B::kSide < columns);
    }
  }

  const Tile<C>& tile_;
  Window windows_[kGivesW ? 1 : OfA::kRows];
  Term terms_[A::kPanels];
};

}  // namespace mu::convolution
