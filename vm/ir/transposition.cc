#include "muricea/vm/ir/transposition.h"

#include <cstdlib>

namespace muricea {

std::optional<Transposition> transposition_of(const Shape& space, const IndexMap& load,
                                              std::int64_t element_bytes) {
  // A contiguous run of this many bytes is read efficiently by itself.
  constexpr std::int64_t kLongRunBytes = 128;
  // With fewer cells than this between neighbours in memory, they are read together anyway.
  constexpr std::int64_t kFewCells = 16;

  const auto stride = [&load](int axis) { return std::abs(load.strides[axis]); };
  const int last = space.rank() - 1;
  const bool has_cells = stride(last) == 1;
  if (has_cells && space[last] * element_bytes >= kLongRunBytes) return std::nullopt;
  const std::int64_t cell_size = has_cells ? space[last] : 1;
  const int column = has_cells ? last - 1 : last;
  if (column < 1 || stride(column) <= cell_size) return std::nullopt;
  for (int row = 0; row < column; ++row) {
    if (stride(row) == cell_size && sub_shape(space, row + 1, column + 1).count() >= kFewCells)
      return Transposition{row, column, has_cells ? std::optional(last) : std::nullopt};
  }
  return std::nullopt;
}

}  // namespace muricea
