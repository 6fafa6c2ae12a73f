// A native loop is machine code that is written at run time for a run of simple elementwise ops.
// The values between the ops stay in vector registers, where a loop for each op would store and
// load them. Each op rounds as it would alone, so the results are the interpreter's.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "muricea/core/dtype.h"
#include "muricea/core/operations/opcode.h"

namespace muricea::cpu::jit {

/// An elementwise op, or without an opcode a cast. Its values are in their compute types, and only
/// a cast wraps or rounds its result.
struct Op {
  std::optional<Opcode> opcode;
  DType operands;
  DType result;
};

/// An array that a loop over [rows][length] reads or writes.
struct Operand {
  enum Layout : std::uint8_t {
    uniform,      ///< one element for all points
    per_row,      ///< one element for each row
    consecutive,  ///< one for each point of a row
    half_vector,  ///< 16 bytes, for each half of a vector of 8 lanes
  };

  DType dtype;
  Layout layout;
  /// The elements from one row to the next.
  std::int64_t pitch = 0;
  /// It starts `offset` bytes after the pointer of this number. Operands that share a pointer, as
  /// the slices of an array can, have the same dtype and pitch. Pointers are numbered in the order
  /// of their first operands.
  int pointer = 0;
  std::int32_t offset = 0;
  /// In a loop over runs (run_loop.h), the elements from one run to the next.
  std::int64_t run_pitch = 0;
  /// In such a loop, it may lie in a table with rows of `kTableRowBytes`. This operand then has the
  /// number of the row, in 16 bits.
  std::optional<int> table_row = {};

  static constexpr int kTableRowBytes = 32;
};

/// What a loop does at each point.
struct LoopSource {
  struct Read {
    int operand;
  };
  struct Write {
    int operand;
  };
  /// Work that no elementwise op stands for.
  enum class Special : std::uint8_t {
    multiply_add,    ///< a · b + c in f32, rounded once
    permute,         ///< for each lane of a, the lane of b with that number
    shift_in_zeros,  ///< a >> b, for the bits of an i32 without their sign
    // These three work on bytes, within each half of a vector.
    shuffle_bytes,    ///< for each byte of b, the byte of a with that number
    interleave_low,   ///< the first 8 bytes of a and of b, in turn
    interleave_high,  ///< the last 8
    widen_low_f16,    ///< the f16 values in the lower half of a vector, as f32
    widen_high_f16,   ///< those in the upper half
  };
  /// Only in a loop over runs: sums a · b over all points of a row, in f32. The total is written to
  /// a `per_row` operand, or added to it.
  struct SumOfProducts {
    int operand;
    bool adds;
    /// Products with different chains go to different registers, and do not wait for each other.
    int chain = 0;

    bool operator==(const SumOfProducts&) const = default;
  };
  struct Statement {
    std::variant<Read, Write, Op, Special, SumOfProducts> what;
    /// The numbers of earlier statements.
    std::vector<int> arguments = {};
  };

  std::vector<Operand> operands;
  std::vector<Statement> statements;
};

bool can_compile(const Op& op);
/// Whether an operand may have the dtype.
bool can_access(DType dtype);

/// The loop changes `pointers`. It may compute a point twice, so nothing that it writes may overlap
/// what it reads.
using LoopFunction = void(const void** pointers, std::int64_t rows, std::int64_t length);

/// A loop, which owns its code.
class NativeLoop {
 public:
  virtual ~NativeLoop() = default;
  LoopFunction* run = nullptr;
};

/// Compiles for AVX2 or for AVX-512, whose vectors have 32 and 64 bytes. Returns null if the system
/// gives the process no executable memory.
std::shared_ptr<const NativeLoop> compile(const LoopSource& source, int vector_bytes);

}  // namespace muricea::cpu::jit
