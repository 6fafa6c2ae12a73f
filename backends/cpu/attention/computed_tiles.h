#pragma once

#include <cstddef>
#include <cstdint>

#include "muricea/backends/cpu/interpreter/block_program.h"
#include "muricea/vm/backend.h"

namespace muricea::cpu {

/// Computes tiles of keys or values that are not in memory (`Attention::computed`).
class ComputedTiles {
 public:
  ComputedTiles(const Fused& whole, std::int64_t tile_keys, const KernelSet& kernels);

  std::size_t scratch_bytes() const;
  /// Returns where in the scratch the dense rows of a head lie, from key `first` on. The heads are
  /// numbered across the items.
  const std::byte* compute(const Operands& operands, std::int64_t head, std::int64_t first,
                           std::byte* scratch) const;

 private:
  /// The scratch holds the tile, the addresses of its inputs, and the interpreter's memory.
  std::size_t tile_bytes() const;
  std::size_t pointer_bytes() const;

  Fused whole_;
  const KernelSet& kernels_;
  std::int64_t keys_in_tile_;
  /// The kernel of one tile. Each load has an input of its own, which begins at the tile's corner.
  Fused tile_;
  Partition partition_;
  BlockProgram program_;
};

}  // namespace muricea::cpu
