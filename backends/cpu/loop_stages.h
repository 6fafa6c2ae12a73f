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
    /// Whether it has one element for all points. Otherwise its map is dense over the whole space.
    bool is_shared;
    /// Whether each step writes it anew. Otherwise it holds a value that is the same in all steps.
    bool is_carried;
  };
  std::vector<Buffer> buffers;
  /// The buffers are further inputs and outputs, after this many of the loop's own.
  int inputs;
  int outputs;
  /// The number of the buffer that holds a while loop's condition.
  std::optional<std::size_t> condition;

  Fused enter;
  Fused step;
  Fused leave;
};

LoopStages loop_stages(const Loop& loop);

}  // namespace muricea::cpu
