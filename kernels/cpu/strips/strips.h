// The micro-kernel of matmuls and convolutions of floats, compiled for each instruction set. It
// broadcasts the elements of a few rows of `a`, and so reads those where they lie. Vectors run
// along the columns of `b`, which streams past one panel at a time while the sums stay in
// registers.
#pragma once

#include <cstdint>
#include <span>

#include "muricea/kernels/cpu/strips/prefetch_list.h"

namespace muricea::cpu {

/// Writes a × b into `c`, or adds it there. Each sum takes its terms in order, so its bits depend
/// neither on its place nor on which operand is `a`. Only those of a `tail` differ.
struct Strip {
  static constexpr std::int64_t kMostRows = 6;

  /// Element k of row i is at i · `down` + k · `across`, from the start of a run.
  const void* a;
  std::int64_t down;
  std::int64_t across;
  std::int64_t rows;
  /// A row consists of runs of `depth` elements, which start at these offsets. `b` has a row for
  /// each element of each run. Without offsets, there is one run at 0.
  std::int64_t depth;
  std::span<const std::int64_t> runs = {};

  /// Its rows are padded to whole vectors, and lie `b_down` apart. If it is packed, it is instead a
  /// sequence of dense panels of `panel_width` columns, of which the last may be narrower.
  const void* b = nullptr;
  std::int64_t b_down = 0;
  bool is_packed = true;
  std::int64_t columns = 0;
  /// If set, the last few columns that do not fill a vector lie here too, one after another. They
  /// are then dot products along the rows of `a`, whose `across` has to be 1.
  const void* tail = nullptr;

  void* c = nullptr;
  std::int64_t c_down = 0;
  bool adds = false;
};

/// The vectors in a row of a panel. AVX-512 has 32 registers, which is room for twice as many sums.
constexpr int panel_vectors(int vector_bytes) { return vector_bytes == 64 ? 4 : 2; }

struct StripLoops {
  std::int64_t panel_width;
  void (*multiply)(const Strip& strip, const PrefetchList& ahead);
  /// For kernels that take a short cut which is right only for finite values.
  bool (*are_finite)(const void* values, std::int64_t count);
};

struct StripTable {
  StripLoops of_f32;
  StripLoops of_f64;
};

// NOLINTBEGIN(readability-identifier-naming): named by the build, for each instruction set
extern "C" const StripTable muricea_baseline_strips;
extern "C" const StripTable muricea_avx2_strips;
extern "C" const StripTable muricea_avx512_strips;
// NOLINTEND(readability-identifier-naming)

/// The loops for floats of that size, in the instruction set whose KernelSet has such vectors.
const StripLoops& strip_loops(int vector_bytes, std::int64_t element_size);

}  // namespace muricea::cpu
