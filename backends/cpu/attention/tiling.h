#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "muricea/backends/cpu/attention/computed_tiles.h"
#include "muricea/backends/cpu/interpreter/block_program.h"
#include "muricea/vm/ir/attention.h"

namespace muricea::cpu {

/// Hands out aligned offsets in scratch memory.
struct ScratchLayout {
  std::size_t bytes = 0;

  std::size_t reserve(std::int64_t count, std::size_t size);
};

/// How attention is cut into tiles, and what a thread needs to compute the scores of one.
///
/// The queries that share a head of keys are the *rows* of that head. They are ordered by position
/// and then within the group, so the rows that see a tile of keys are consecutive.
struct AttentionTiling {
  AttentionTiling(const Attention& attention, const KernelSet& kernels);

  /// How many of the threads are worth waking for that many tasks.
  int useful_threads(int threads, std::int64_t tasks) const;
  /// The index of the first element of a head, which is numbered across the items.
  std::int64_t start_of(const IndexMap& map, std::int64_t head) const;

  Attention attention;
  const KernelSet& kernels;
  /// The bytes of an element of the inputs, and of the outputs.
  std::int64_t stored_size;
  std::int64_t output_size;
  GemmLoop gemm;
  SoftmaxLoops softmax;
  LoadLoop load;
  StoreLoop store;
  /// It writes the changed scores of one row to output 0, and any slopes to output 1.
  std::optional<BlockProgram> change;
  /// For k and v.
  std::array<std::optional<ComputedTiles>, 2> computed;

  std::int64_t heads;
  std::int64_t rows;
  std::int64_t tile_keys;
  std::int64_t block_rows;
  std::int64_t blocks;

  /// A thread's scratch memory, to which a kernel adds its own buffers, and the offsets in it.
  ScratchLayout scratch;
  std::size_t seen_keys;
  std::size_t queries;
  std::size_t scores;
  std::size_t slopes;
  std::size_t packing;
  std::size_t changed_row;
  std::size_t slope_row;
  std::size_t interpreter;
  std::array<std::size_t, 2> computed_tiles = {};
};

/// The keys or the rows from `begin` up to, but not including, `end`.
struct Positions {
  std::int64_t begin;
  std::int64_t end;

  std::int64_t size() const { return end - begin; }
};

}  // namespace muricea::cpu
