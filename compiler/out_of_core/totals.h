// Reductions, scatters and matmuls along a cut. Each tile's partial result is combined with the
// running total, and the last tile finishes the work that needs the total.
//
//     y = sqrt(sum(x))   →   p = sum(x's tile);  total = total + p;  at last y = sqrt(total)
#pragma once

#include <functional>
#include <vector>

#include "muricea/vm/ir/program.h"
#include "muricea/vm/out_of_core/tiles.h"

namespace muricea::out_of_core {

/// What `with_totals` needs to know about the tile and its body.
struct Totalling {
  /// The tile's span along the reducing cut, and that cut's number.
  Span span;
  std::size_t cut;
  /// The distance between that cut's points within a row, and the value that holds the tile's
  /// origins.
  std::int64_t row_stride;
  ValueId origins;
  /// These create a value for this tile alone, and a value that passes from tile to tile. Every
  /// tile must ask for the latter in the same order. An instruction that both reads and writes one
  /// reads the old value.
  std::function<ValueId(const TensorType&)> new_partial;
  std::function<ValueId(const TensorType&)> new_total;
};

/// Expands `part`, the work over the tile's span alone, into instructions that also maintain the
/// total. If `part` is a matmul or a scatter, `result` is the type of its output.
std::vector<Instruction> with_totals(Instruction part, const TensorType& result,
                                     const Totalling& totalling);

}  // namespace muricea::out_of_core
