// How the CPU divides a fused kernel's space into blocks that stay in cache, and the blocks into
// tasks. The division depends only on shapes, so results do not depend on the number of threads.
#pragma once

#include <cstdint>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/ir/fused.h"

namespace muricea::cpu {

/// The number of points that makes a task worth waking a thread for.
std::int64_t points_per_task(const Fused& fused);

/// Rows that are processed together: `outer` × `lanes` of them, starting at `first_row`.
struct RowBlock {
  std::int64_t first_row;
  std::int64_t outer;
  std::int64_t lanes;
};

/// Views the space as [outer][length][lanes], where `length` runs along a row. There is more than
/// one lane only if rows lie side by side in memory, or are very short. Every block is a run of
/// consecutive points in that order.
class Partition {
 public:
  /// With `across`, the lanes run across the rows whatever the loads are.
  explicit Partition(const Fused& fused, bool across = false);

  /// The axes of `fused` in the order [outer][length][lanes].
  const std::vector<int>& element_order() const { return element_order_; }

  /// The largest number of points in a block.
  std::int64_t block_size() const { return block_.count(); }
  std::int64_t rows_per_block() const { return block_.rows(); }
  /// How many points of each row one block holds.
  std::int64_t stretch() const { return block_.length; }
  std::int64_t row_length() const { return whole_.length; }
  bool holds_whole_rows() const { return block_.length == whole_.length; }
  bool across_rows() const { return whole_.lanes > 1; }

  std::int64_t row_block_count() const;
  RowBlock row_block(std::int64_t number) const;
  /// The index, in the element order, of these rows' first point at `position`.
  std::int64_t first_element(const RowBlock& rows, std::int64_t position) const;

  /// If there are only a few long rows, they are divided into parts whose states are combined
  /// afterwards. A part's length is a multiple of `stretch()`.
  std::int64_t part_count() const { return ceil_divide(whole_.length, part_length_); }
  std::int64_t part_length() const { return part_length_; }
  std::int64_t row_blocks_per_task() const { return row_blocks_per_task_; }

 private:
  std::vector<int> element_order_;
  BlockShape whole_{};
  BlockShape block_{};
  std::int64_t part_length_;
  std::int64_t row_blocks_per_task_;
};

}  // namespace muricea::cpu
