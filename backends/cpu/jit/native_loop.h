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
};

/// What a loop does at each point.
struct LoopSource {
  struct Read {
    int operand;
  };
  struct Write {
    int operand;
  };
  struct Statement {
    std::variant<Read, Write, Op> what;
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
