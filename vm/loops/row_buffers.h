// A recorded loop has the same addresses each time round, so its passes cannot walk along the
// stacks. They work on fixed buffers instead, and rows are copied between those and the stacks, at
// the place that the loop's GateRecord gives.
#pragma once

#include <memory>
#include <vector>

#include "muricea/vm/loops/loop_setup.h"

namespace muricea {

/// Copies one of `rows` rows of input `number` to output `number`. The GateRecord is the input
/// `record`, and says which in the word at the offset `field`.
Fused row_fetch(const TensorType& type, int number, std::int64_t rows, std::size_t pitch,
                int record, std::size_t field);

class RowBuffers {
 public:
  /// The rows that are copied: `count` blocks of `rows` rows each, from row `first` on. A buffer
  /// holds one block, and `GateRecord::row` is the number of a block.
  struct Blocks {
    std::int64_t first;
    std::int64_t rows;
    std::int64_t count;
  };

  RowBuffers(const Loop& loop, const Blocks& blocks, LoopSetup& setup);
  /// Gives the buffers their places. Call it once, before any of the functions below.
  void lay_out(LoopSetup& setup);

  /// The address of a row in the buffer for one of the loop's inputs or outputs, which is a stack.
  std::byte* input_row(const Operands& loop, std::size_t input, std::int64_t row) const;
  std::byte* output_row(const Operands& loop, std::size_t output, std::int64_t row) const;

  /// Visits what has to run once, before the loop's first gate.
  void clear(const Operands& loop, const Kernel::PartVisitor& visit) const;
  /// These visit the copies of one block: from the stacks, and to them.
  void fetch(const Operands& loop, std::byte* record, const Kernel::PartVisitor& visit) const;
  void store(const Operands& loop, std::byte* record, const Kernel::PartVisitor& visit) const;
  /// How many parts `fetch` and `store` have together, at most.
  double part_count() const { return static_cast<double>(1 + collected_.size()); }

 private:
  struct Stack {
    std::size_t pitch;
    /// Where its buffer lies in the scratch memory.
    std::size_t offset = 0;
  };

  static std::byte* in_buffer(const Operands& loop, const Stack& stack, std::int64_t row);
  std::size_t skipped_bytes(const Stack& stack) const;

  std::size_t states_;
  Blocks blocks_;
  std::vector<Stack> slices_;
  std::vector<Stack> collected_;
  /// Each is null if it has nothing to write. There is a store for each stack that is collected.
  std::unique_ptr<Kernel> clear_;
  std::unique_ptr<Kernel> fetch_;
  std::vector<std::unique_ptr<Kernel>> stores_;
};

}  // namespace muricea
