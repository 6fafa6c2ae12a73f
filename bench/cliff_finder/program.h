// A drawn program, with the least work that any implementation of it must do.
#pragma once

#include <muricea/muricea.h>

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

/// How indices are distributed.
enum class Spread {
  uniform,
  /// A few are very common, as words are in a text.
  skewed,
  /// Ascending, with each index repeated about equally often.
  sorted,
};

/// An input. It holds random values, or indices below `bound` if that is not 0.
struct Operand {
  muricea::Expr input;
  std::int64_t bound = 0;
  Spread spread = Spread::uniform;
};

/// Accesses to unpredictable places in a table.
struct RandomAccesses {
  double count = 0;
  double table_bytes = 0;
  /// Whether each adds to its element, or only reads it.
  bool updates = false;
};

struct Program {
  std::string family;
  /// What it computes, in NumPy's notation. The report adds the operands' types.
  std::string formula;
  std::vector<Operand> operands;
  std::vector<muricea::Expr> outputs;

  /// Arithmetic instructions in the first operand's dtype. A multiply-add is one.
  double instructions = 0;
  /// Whether they are a matmul's, which tensor cores may run.
  bool is_matmul = false;
  /// Traffic beyond reading each input and writing each output once. It is negative if a part of an
  /// input is never read.
  double extra_bytes = 0;
  RandomAccesses random_accesses;

  /// These add an operand, and return it.
  muricea::Expr values(const std::string& name, muricea::DType dtype, const muricea::Shape& shape) {
    return operands.emplace_back(muricea::input(name, dtype, shape)).input;
  }
  muricea::Expr indices(muricea::DType dtype, const muricea::Shape& shape, std::int64_t bound,
                        Spread spread) {
    return operands.emplace_back(muricea::input("i", dtype, shape), bound, spread).input;
  }
};

inline double count_of(const muricea::Expr& x) { return static_cast<double>(x.shape().count()); }

inline double bytes_of(const muricea::Expr& x) {
  return count_of(x) * static_cast<double>(muricea::size_of(x.dtype()));
}

}  // namespace bench
