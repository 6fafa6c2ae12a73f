// Splits a fused loop into three kernels for a block of points: one that enters the loop, one for
// each step, and one that leaves it. They pass values to each other through buffers of one block.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "muricea/vm/ir/program.h"

namespace muricea::cpu {

struct LoopStages {
  struct Buffer {
    std::size_t element_bytes;
    /// The number of its elements, each of which is a value that all points share. If it is 0, the
    /// buffer holds one value, whose map is dense over the whole space.
    int shared_values;
    /// Whether each step writes it anew. Otherwise it holds a value that is the same in all steps.
    bool is_carried;
  };
  std::vector<Buffer> buffers;
  /// The buffers are further inputs and outputs, after this many of the loop's own.
  int inputs;
  int outputs;
  /// Where a while loop's condition is.
  struct Place {
    std::size_t buffer;
    std::int64_t element;
  };
  std::optional<Place> condition;

  Fused enter;
  Fused step;
  Fused leave;
};

LoopStages loop_stages(const Loop& loop);

}  // namespace muricea::cpu
