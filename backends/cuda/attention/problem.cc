#include "muricea/backends/cuda/attention/problem.h"

#include <algorithm>
#include <utility>

#include "muricea/vm/plan.h"

namespace muricea::cuda {
namespace {

AttentionProblem::Array located(const std::byte* first, const IndexMap& map, DType dtype) {
  AttentionProblem::Array array = {first + map.offset * static_cast<std::int64_t>(size_of(dtype)),
                                   {}};
  std::copy_n(map.strides.begin(), array.strides.size(), array.strides.begin());
  return array;
}

}  // namespace

AttentionProblem problem_of(const Attention& attention, const AttentionTiles& tiles,
                            const Operands& operands) {
  // The kernels clamp the offset to this too, so their difference cannot overflow.
  constexpr std::int64_t kLongestWindow = std::int64_t{1} << 62;
  const auto input = [&](const Attention::Array& array, DType dtype) {
    return located(operands.inputs[array.number], array.map, dtype);
  };
  const auto output = [&](const Attention::Array& array) {
    return located(operands.outputs[array.number], array.map, attention.output_dtype());
  };
  const AttentionScratch scratch(attention, tiles);
  const auto streamed = [&](const Attention::Array& array, int number) {
    return attention.computed(number) == nullptr
               ? input(array, attention.dtype)
               : located(operands.scratch + scratch.computed[number], array.map, attention.dtype);
  };
  AttentionProblem problem = {};
  problem.own[0] = input(attention.q, attention.dtype);
  problem.streamed = {streamed(attention.k, 0), streamed(attention.v, 1)};
  if (attention.offset) problem.offset = input(*attention.offset, i64);
  if (attention.length) problem.length = input(*attention.length, i64);

  if (const auto* forward = std::get_if<Attention::Forward>(&attention.pass)) {
    problem.results[0] = output(forward->result);
    if (const auto& wanted = forward->statistics)
      problem.statistics = {operands.outputs[wanted->peak], operands.outputs[wanted->log2_total]};
    problem.partial_results = operands.scratch + scratch.partial_results;
  } else {
    const auto& backward = std::get<Attention::Backward>(attention.pass);
    problem.own[1] = input(backward.gradient, attention.dtype);
    problem.results = {output(tiles.owns_keys() ? backward.dk : backward.dq), output(backward.dv)};
    problem.statistics = {operands.inputs[backward.statistics.peak],
                          operands.inputs[backward.statistics.log2_total],
                          operands.inputs[backward.delta]};
  }
  if (tiles.owns_keys()) std::swap(problem.own, problem.streamed);

  problem.window = std::min(attention.window, kLongestWindow);
  problem.heads = static_cast<int>(attention.batch[Attention::head_axis]);
  problem.group = static_cast<int>(attention.batch[Attention::group_axis]);
  problem.queries = static_cast<int>(attention.queries);
  problem.keys = static_cast<int>(attention.keys);
  problem.widths = {static_cast<int>(attention.width), static_cast<int>(attention.value_width)};
  problem.causal = attention.causal ? 1 : 0;
  problem.interleaved = tiles.interleaved;
  problem.paired = tiles.paired ? 1 : 0;
  problem.parts = tiles.parts;
  problem.scale = static_cast<float>(attention.scale);
  problem.blind_total = attention.blind_gives_zeros ? 1 : 0;
  return problem;
}

AttentionScratch::AttentionScratch(const Attention& attention, const AttentionTiles& tiles) {
  for (int i = 0; i < 2; ++i) {
    computed[i] = bytes;
    if (const Fused* steps = attention.computed(i))
      bytes += round_up(byte_size(attention.dtype, steps->space), kArenaAlignment);
  }
  partial_results = bytes;
  if (tiles.merge != AttentionMerge::in_memory) return;
  bytes += byte_size(
      f32, attention.batch.count() * attention.queries * tiles.parts * (2 + attention.value_width));
}

}  // namespace muricea::cuda
