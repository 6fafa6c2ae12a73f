#pragma once

#include <vector>

#include "muricea/vm/ir/program.h"

namespace muricea {

/// Where the elements of an input lie within a flat span of memory.
struct InputLayout {
  ValueId input;
  IndexMap map;
  /// The number of elements in the span.
  std::int64_t span;
  /// Whether the results must have the bits that a dense input gives. Float sums, products and
  /// matmuls then read a copy, since the order in which they round depends on the strides.
  bool keeps_bits = false;

  bool operator==(const InputLayout&) const = default;
};

/// Returns a program that takes those inputs as their spans, and reads them where they lie. An
/// instruction that needs a dense operand, or would be slow without one, reads a copy instead.
///
///     load x[8 i + j]   →   load x[i + 100 j]
Program with_strided_inputs(Program program, const std::vector<InputLayout>& layouts);

}  // namespace muricea
