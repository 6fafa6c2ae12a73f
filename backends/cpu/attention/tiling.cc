#include "muricea/backends/cpu/attention/tiling.h"

#include <algorithm>
#include <utility>

#include "muricea/backends/cpu/interpreter/interpreter.h"

namespace muricea::cpu {
namespace {

// A tile of scores, its queries and its sums together fit the second-level cache. The more rows
// there are, the more of them share the packing of the keys.
constexpr std::int64_t kTileKeys = 128;
constexpr std::int64_t kBlockRows = 192;
// A change is interpreted once for each row of a tile, so longer rows cost less.
constexpr std::int64_t kChangedTileKeys = 256;

BlockProgram program_for(const Attention::Change& change, const KernelSet& kernels) {
  IndexMap by_key;
  by_key.strides[Attention::last_axis] = 1;
  Fused fused = change.steps;
  fused.stores.push_back({change.changed, 0, by_key});
  if (change.slope) fused.stores.push_back({*change.slope, 1, by_key});
  return make_block_program(fused, Partition(fused), kernels);
}

}  // namespace

std::size_t ScratchLayout::reserve(std::int64_t count, std::size_t size) {
  const std::size_t more = round_up(static_cast<std::size_t>(count) * size, kCacheLine);
  return std::exchange(bytes, add_bytes(bytes, more));
}

AttentionTiling::AttentionTiling(const Attention& attention, const KernelSet& kernels)
    : attention(attention),
      kernels(kernels),
      stored_size(ElementSizes(attention.dtype).stored),
      output_size(ElementSizes(attention.output_dtype()).stored),
      gemm(kernels.gemm(attention.dtype)),
      softmax(kernels.softmax(compute_dtype(attention.dtype))),
      load(kernels.load(attention.dtype)),
      store(kernels.store(attention.output_dtype())),
      heads(attention.batch[Attention::item_axis] * attention.batch[Attention::head_axis]),
      rows(attention.batch[Attention::group_axis] * attention.queries),
      tile_keys(std::min(attention.change ? kChangedTileKeys : kTileKeys,
                         round_up(attention.keys, ScoreRows::kPadding))),
      block_rows(std::min(kBlockRows, rows)),
      blocks(ceil_divide(rows, block_rows)) {
  if (attention.change) change = program_for(*attention.change, kernels);
  const std::size_t size = size_of(compute_dtype(attention.dtype));
  const bool has_slopes = attention.change && attention.change->slope;
  const std::int64_t side =
      std::max({block_rows, tile_keys, attention.width, attention.value_width});
  seen_keys = scratch.reserve(block_rows, sizeof(Positions));
  queries = scratch.reserve(block_rows * attention.width, size);
  scores = scratch.reserve(block_rows * tile_keys, size);
  slopes = scratch.reserve(has_slopes ? block_rows * tile_keys : 0, size);
  packing = scratch.reserve(Gemm::packed_elements(side, side, side, attention.dtype), size);
  changed_row = scratch.reserve(change ? attention.keys : 0, size);
  slope_row = scratch.reserve(has_slopes ? attention.keys : 0, size);
  interpreter = scratch.reserve(1, change ? Interpreter::bytes_needed(*change) : 0);
  for (int i = 0; i < 2; ++i) {
    if (const Fused* steps = attention.computed(i))
      computed_tiles[i] =
          scratch.reserve(1, computed[i].emplace(*steps, tile_keys, kernels).scratch_bytes());
  }
}

int AttentionTiling::useful_threads(int threads, std::int64_t tasks) const {
  constexpr double kProductsPerThread = 1 << 18;
  // A few rows take about as long as this many, since the time goes on loading the keys.
  constexpr std::int64_t kFewestRows = 16;
  const double products = static_cast<double>(heads * std::max(rows, kFewestRows)) *
                          static_cast<double>(attention.keys) *
                          static_cast<double>(attention.width + attention.value_width);
  const auto most = static_cast<double>(std::min<std::int64_t>(threads, tasks));
  return static_cast<int>(std::clamp(products / kProductsPerThread, 1.0, most));
}

std::int64_t AttentionTiling::start_of(const IndexMap& map, std::int64_t head) const {
  const std::int64_t per_item = attention.batch[Attention::head_axis];
  return map.offset + head / per_item * map.strides[Attention::item_axis] +
         head % per_item * map.strides[Attention::head_axis];
}

}  // namespace muricea::cpu
