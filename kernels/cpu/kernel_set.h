// The CPU's arithmetic, as a table of loops over blocks of values in their compute types. All of it
// is compiled once for each instruction set. No loop reads or writes past its count.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "muricea/core/operations/binning.h"
#include "muricea/core/operations/opcode.h"
#include "muricea/kernels/cpu/prefetcher.h"
#include "muricea/kernels/cpu/scans.h"
#include "muricea/kernels/cpu/scatters.h"

namespace muricea::cpu {

/// The size of an element in bytes: as it is stored in memory, and as it is held in a block.
struct ElementSizes {
  explicit ElementSizes(DType dtype)
      : stored(static_cast<std::int64_t>(size_of(dtype))),
        computed(static_cast<std::int64_t>(size_of(compute_dtype(dtype)))) {}

  std::int64_t stored;
  std::int64_t computed;
};

/// A splat is a block that has the same value at every point. It needs to hold only this many
/// copies of that value, however long the other blocks are.
inline constexpr std::int64_t kSplatCount = 64;

inline constexpr std::size_t kMostMapOperands = 4;

/// The operand blocks of an elementwise loop.
struct MapOperands {
  std::array<const void*, kMostMapOperands> blocks = {};
  /// Bit i is set if block i is a splat. Framed loops accept splats, and so do the loops with
  /// several operands from `map` and `pair`.
  unsigned splat = 0;
  /// For a framed loop: whether c is subtracted rather than added.
  bool subtracts = false;
  /// If set, a framed loop calls its `take_turn` as it goes.
  Prefetcher* prefetcher = nullptr;
};

/// Computes result[i] = f(a[i], b[i], c[i]). The result may be the same block as an operand only if
/// both have the same type.
using MapLoop = void (*)(void* result, const MapOperands& operands, std::int64_t count);

/// Two ops in one loop: outer(inner(a, b), c), or outer(c, inner(a, b)) if `swapped`. Each op
/// rounds as it would alone.
struct OpPair {
  Opcode inner;
  Opcode outer;
  bool swapped;
};

/// These convert between a block and stored elements that lie `stride` elements apart.
using LoadLoop = void (*)(void* block, const void* source, std::int64_t stride, std::int64_t count);
using StoreLoop = void (*)(const void* block, void* target, std::int64_t stride,
                           std::int64_t count);

/// The stored elements at `base` plus each of `offsets`.
struct Scattered {
  std::int64_t base;
  const std::int32_t* offsets;
  std::int64_t count;
};

/// The arguments of a gather along an axis of `size`.
struct Lookup {
  const void* indices;
  std::int64_t size;
  std::int64_t stride;
  bool from_end;
  /// Each point's element for the index 0. Without offsets, those lie `step` apart.
  Scattered first;
  std::int64_t step;
};
/// An index that is out of range counts as 0. Returns the position of the first such index, or the
/// count if there is none.
using GatherLoop = std::int64_t (*)(void* block, const void* source, const Lookup& lookup);

/// Loads and stores whose addresses come from a table of offsets.
struct PatternLoops {
  void (*load)(void* block, const void* source, Scattered where);
  /// Where `inside` is 0, this does not read at the offset, and gives an arbitrary value.
  void (*load_if)(void* block, const void* source, Scattered where, const std::int32_t* inside);
  void (*store)(const void* block, void* target, Scattered where);
};

/// Loads `runs` runs of `length` elements each. The pitches are the elements from the start of one
/// run to the next. Within a run the stride is 0 or 1.
using RunsLoop = void (*)(void* block, std::int64_t block_pitch, const void* source,
                          std::int64_t pitch, std::int64_t runs, std::int64_t length);
/// A RunsLoop moves this many elements at a time, and a shorter run one by one.
inline constexpr std::int64_t kRunStep = 8;

/// Tests whether each index is at least 0 and below `size`.
using WithinLoop = void (*)(std::int32_t* block, Scattered where, std::int64_t size);

/// Computes block[i · pitch + j] = source[offsets[j] + i], converting to the compute type. If
/// one vector holds all columns, the rows are written in order, and so may overlap.
using TransposeLoop = void (*)(void* block, std::int64_t pitch, const void* source,
                               const std::int64_t* offsets, std::int64_t rows,
                               std::int64_t columns);

/// Sorts each column of a block of unsigned integers, which has `length` rows of this many bytes.
inline constexpr std::size_t kNetworkRowBytes = 64;
using NetworkLoop = void (*)(void* block, std::int64_t length);

/// Finds each value's bin. The table and the values have the same type, f32 or f64.
using BinLoop = void (*)(const Binning& binning, const void* table, const void* values,
                         std::int32_t* bins, std::int64_t count);

/// A block viewed as an array [outer][length][lanes]. It holds a stretch of `length` points from
/// each of outer × lanes rows.
struct BlockShape {
  std::int64_t outer;
  std::int64_t length;
  std::int64_t lanes;

  std::int64_t rows() const { return outer * lanes; }
  std::int64_t count() const { return rows() * length; }
};

/// Repeats each row's value along its stretch of a block.
using SpreadLoop = void (*)(void* block, const void* row_values, BlockShape shape);

/// The loops that reduce many rows at once, each row with a running state.
struct ReduceLoops {
  /// The size of one row's state.
  std::size_t state_bytes;
  void (*start)(void* states, std::int64_t rows);
  /// `position` is the index within the rows at which the block's stretches begin.
  void (*accumulate)(void* states, const void* block, BlockShape shape, std::int64_t position);
  /// Merges in the states from a later part of the same rows.
  void (*combine)(void* states, const void* later, std::int64_t rows);
  void (*finish)(void* row_values, const void* states, std::int64_t rows);
};

/// A matrix in memory, whose rows (or columns, if `transposed`) start `leading` elements apart.
struct GemmOperand {
  const void* data;
  std::int64_t leading;
  bool transposed;
  /// Whether it holds the loop's own f16 or bf16, and not the compute type. Only `b` may.
  bool is_half = false;
};

/// Identifies the k × n block of an operand that has been packed. The default means that none has.
struct PackedBlock {
  const void* data = nullptr;
  std::int64_t n = 0;
  std::int64_t k = 0;

  bool operator==(const PackedBlock&) const = default;
};

/// The arguments for writing a × b into the row-major m × n matrix `c`, or for adding it there. k
/// is small enough for both operands to stay in cache.
struct Gemm {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  GemmOperand a;
  GemmOperand b;
  void* c;
  std::int64_t c_leading;
  bool adds;
  /// A buffer for `packed_elements` elements, aligned to a cache line.
  void* packing;
  /// Records what an earlier call left in `packing`. Clear it when the values or the layout of `b`
  /// change.
  PackedBlock* packed_b;

  static std::int64_t packed_elements(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype) {
    // The kernel for real floats reads `a` in place, or packs only a few rows of it at a time.
    constexpr std::int64_t kSlack = 96;
    return ((kind_of(dtype) == Kind::floating ? 0 : m) + n + kSlack) * k + kSlack;
  }
};
/// Multiplies one tile. For real floats, an element's bits do not depend on m, on n or on its
/// position in `c`.
using GemmLoop = void (*)(const Gemm& gemm);

/// Many products of dense matrices, with sides of at most `kLongestSide`. The results have the same
/// bits as a GemmLoop's. Unlike the other loops, it reads `b` and writes `c` for up to `kSlack`
/// elements past their ends.
struct SmallGemms {
  static constexpr std::int64_t kLongestSide = 16;
  static constexpr std::int64_t kSlack = 16;

  std::int64_t count;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  const void* a;
  const void* b;
  void* c;
  bool a_transposed;
};
using SmallGemmLoop = void (*)(const SmallGemms& gemms);

/// A tile of attention's scores, with a row for each query. The rows are aligned, and are padded
/// with -∞ to `columns`, a multiple of `kPadding`.
struct ScoreRows {
  static constexpr std::int64_t kPadding = 16;

  void* scores;
  std::int64_t rows;
  std::int64_t columns;
};

/// Each row's softmax over the tiles so far: its highest score, which starts at -∞, the total of
/// its weights, and its `width` weighted sums of values.
struct RunningSoftmax {
  void* peaks;
  void* totals;
  void* sums;
  std::int64_t width;
};

/// What the backward pass has beside the scores. The first two are laid out like them, and the
/// others have a number for each row. `slopes` may be null, for ones.
struct SoftmaxGradient {
  void* gradients;
  const void* slopes;
  const void* peaks;
  const void* inverse_totals;
  const void* deltas;
};

struct SoftmaxLoops {
  /// Turns the scores into weights below the new peaks, and rescales the running values to those.
  void (*advance)(const ScoreRows& tile, const RunningSoftmax& running);
  /// Turns the scores into probabilities, and the gradients of those into the scores' gradients.
  void (*differentiate)(const ScoreRows& tile, const SoftmaxGradient& with);
};

/// The loops that were compiled for one instruction set.
struct KernelSet {
  const char* name;
  int vector_bytes;
  /// Whether backends/cpu/jit can write code for this instruction set.
  bool has_native_loops;
  /// These three take compute types. `map` returns null if the op does not support the type.
  MapLoop (*map)(Opcode opcode, DType operands);
  ReduceLoops (*reduce)(Reducer reducer, DType operand, std::int64_t row_length);
  /// Sums i32 values to an i64 result, or else f32 values or their squares to an f64 result.
  ReduceLoops (*wide_sum)(DType result, bool of_squares);
  /// Sums f64 values or their squares, and compensates only the additions of whole blocks.
  ReduceLoops (*blockwise_sum)(bool of_squares);
  GemmLoop (*gemm)(DType operands);
  /// These two take f32 or f64.
  SmallGemmLoop (*small_gemm)(DType operands);
  SoftmaxLoops (*softmax)(DType scores);

  /// Whether the op's loop from `map` is framed, which means that it computes f(a · b ± c) · d.
  /// Each op rounds as it would alone, and any operand but `a` may be null. Slow functions are
  /// framed, because the cheap ops around them then cost almost nothing.
  bool (*is_framed)(Opcode opcode, DType operands);

  MapLoop (*philox)(DType result, int part);
  MapLoop (*cast)(DType from, DType to);
  LoadLoop (*load)(DType dtype);
  StoreLoop (*store)(DType dtype);
  GatherLoop (*gather)(DType dtype, DType indices);
  TransposeLoop (*transpose)(DType dtype);
  RunsLoop (*runs)(DType dtype, bool repeats);
  SpreadLoop (*spread)(DType dtype);
  PatternLoops (*pattern)(DType dtype);
  WithinLoop within;
  BinLoop (*bins)(DType dtype);
  /// For integers of 4, 8 or 16 bytes. The last take two rows each, the upper halves first.
  NetworkLoop (*network)(std::size_t item_bytes);
  /// Returns null if there is no such loop.
  MapLoop (*pair)(OpPair ops, DType dtype);
  ScanLoops (*scan)(const Cumulative& op);
  /// For i32 or i64 indices, and for values of i32, i64, f32 or f64.
  ScatterLoops (*scatter)(Reducer reducer, DType indices, DType values);
  /// Sums f64 values again, in a slower type of more range, for the results that are not finite.
  ScatterLoops (*wide_scatter)(DType indices);
};

/// The kernel sets that this processor can run, with the best one last.
std::vector<const KernelSet*> usable_kernel_sets();
/// The best usable kernel set that is not above MURICEA_INSTRUCTION_SET.
const KernelSet& chosen_kernel_set();

}  // namespace muricea::cpu
