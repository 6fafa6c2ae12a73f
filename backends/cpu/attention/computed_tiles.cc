#include "muricea/backends/cpu/attention/computed_tiles.h"

#include <algorithm>
#include <array>
#include <utility>

#include "muricea/backends/cpu/interpreter/interpreter.h"
#include "muricea/vm/ir/attention.h"

namespace muricea::cpu {
namespace {

Fused kernel_of_tile(Fused fused, std::int64_t keys) {
  fused.space[Attention::item_axis] = fused.space[Attention::head_axis] = 1;
  fused.space[Attention::position_axis] = keys;
  int loads = 0;
  for (Step& step : fused.steps) {
    if (step.input() == nullptr) continue;
    *step.input() = loads++;
    step.map.offset = step.map.strides[Attention::item_axis] =
        step.map.strides[Attention::head_axis] = 0;
  }
  fused.stores[0].map = IndexMap::dense(fused.space);
  return simplified(std::move(fused));
}

}  // namespace

ComputedTiles::ComputedTiles(const Fused& whole, std::int64_t tile_keys, const KernelSet& kernels)
    : whole_(whole),
      kernels_(kernels),
      keys_in_tile_(std::min(tile_keys, whole.space[Attention::position_axis])),
      tile_(kernel_of_tile(whole, keys_in_tile_)),
      partition_(tile_),
      program_(make_block_program(tile_, partition_, kernels)) {}

std::size_t ComputedTiles::tile_bytes() const {
  return round_up(byte_size(whole_.steps[whole_.stores[0].step].dtype, tile_.space), kCacheLine);
}

std::size_t ComputedTiles::pointer_bytes() const {
  return round_up(whole_.steps.size() * sizeof(std::byte*), kCacheLine);
}

std::size_t ComputedTiles::scratch_bytes() const {
  return tile_bytes() + pointer_bytes() + Interpreter::bytes_needed(program_);
}

const std::byte* ComputedTiles::compute(const Operands& operands, std::int64_t head,
                                        std::int64_t first, std::byte* scratch) const {
  // A tile is always whole, so one near the end begins earlier.
  const Shape& space = whole_.space;
  const std::int64_t start = std::min(first, space[Attention::position_axis] - keys_in_tile_);
  const std::int64_t corner = (head * space[Attention::position_axis] + start) * space[-1];
  auto* const inputs = reinterpret_cast<std::byte**>(scratch + tile_bytes());
  std::size_t count = 0;
  for (const Step& step : whole_.steps) {
    if (const int* input = step.input())
      inputs[count++] =
          operands.inputs[*input] + byte_size(step.dtype, index_at(space, step.map, corner));
  }
  const std::array outputs = {scratch};
  const Operands own = {{inputs, count}, outputs};
  Interpreter interpreter(program_, kernels_, own, scratch + tile_bytes() + pointer_bytes());
  for (std::int64_t block = 0; block < partition_.row_block_count(); ++block)
    interpreter.run_on_rows(program_.last, partition_.row_block(block));
  return scratch +
         byte_size(whole_.steps[whole_.stores[0].step].dtype, (first - start) * space[-1]);
}

}  // namespace muricea::cpu
