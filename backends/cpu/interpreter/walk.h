// Where the points of a block lie in an operand.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "muricea/core/layout.h"
#include "muricea/kernels/cpu/kernel_set.h"

namespace muricea::cpu {

/// An index map together with the space that it starts from.
struct Walk {
  Shape space;
  IndexMap map;

  /// Makes a walk over as few axes as possible, but at least one.
  static Walk along(const Shape& space, const IndexMap& map);

  std::int64_t run_length() const { return space[-1]; }
  std::int64_t run_stride() const { return map.strides[space.size() - 1]; }
};

/// A walk over matrices whose columns are contiguous in memory. Each of their sides may span
/// several axes.
struct Transposed {
  /// Returns null if the walk is no such thing, or if a side is too short to fill a vector or the
  /// rows too long for a block.
  static std::shared_ptr<const Transposed> of(const Walk& walk);

  /// The walk down the first column, whose runs are contiguous.
  Walk rows;
  /// The offset of each column from the first.
  std::vector<std::int64_t> columns;
};

/// A table of the offsets of a few hundred points, which repeat all along a walk. It serves walks
/// whose runs are too short to be worth a call each, such as those of a sliding window.
class Pattern {
 public:
  /// Returns null if the walk's runs are long, or if the offsets would not fit 32 bits.
  static std::shared_ptr<const Pattern> of(const Walk& walk);

  /// Calls `visit(points before them, Scattered)` for `count` points from position `start` on.
  template <class Visitor>
  void for_each_part(std::int64_t start, std::int64_t count, const Visitor& visit) const {
    const std::int64_t slabs_per_table = std::ssize(offsets_) / slab_;
    std::int64_t skipped = start % slab_;
    std::int64_t done = 0;
    for_each_run(
        outer_.space, outer_.map, start / slab_, ceil_divide(skipped + count, slab_),
        [&](std::int64_t, std::int64_t index, std::int64_t stride, std::int64_t slabs) {
          for (std::int64_t slab = 0; slab < slabs; slab += slabs_per_table) {
            const std::int64_t length =
                std::min(std::min(slabs_per_table, slabs - slab) * slab_ - skipped, count - done);
            visit(done, Scattered{index + slab * stride, offsets_.data() + skipped, length});
            done += length;
            skipped = 0;
          }
        });
  }

 private:
  /// The walk over the leading axes. Each of its points stands for a slab: all points of the
  /// remaining axes.
  Walk outer_;
  std::int64_t slab_ = 1;
  /// The offsets of the points of several consecutive slabs.
  std::vector<std::int32_t> offsets_;
};

}  // namespace muricea::cpu
