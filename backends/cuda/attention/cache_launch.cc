#include "muricea/backends/cuda/attention/cache_launch.h"

#include <algorithm>

#include "muricea/backends/cuda/codegen/source.h"
#include "muricea/backends/cuda/codegen/traffic.h"

namespace muricea::cuda {
namespace {

// A matmul's epilogue is also elementwise work on the packs that a kernel picks.
Epilogue on_chosen_packs(const Fused& fused) {
  Tiled tiled = {fused, {}};
  choose_width(tiled, traffic_of(fused));
  while (fused.space[-1] % tiled.tiling.width != 0) tiled.tiling.width /= 2;
  return {{.matmul = {}, .a = 0, .b = 0, .epilogue = fused}, tiled.tiling.width};
}

}  // namespace

std::optional<CacheLaunch> CacheLaunch::of(const Attention& attention, int multiprocessors) {
  constexpr std::int64_t kResidentBlocks = 4;
  constexpr std::int64_t kFewestPointsInABlock = 4096;
  CacheLaunch launch;
  for (int i = 0; i < 2; ++i) {
    if (const Fused* steps = attention.computed(i))
      launch.operands_.push_back({i, on_chosen_packs(*steps)});
  }
  if (launch.operands_.empty()) return std::nullopt;
  const std::int64_t heads = sub_shape(attention.batch, 0, Attention::group_axis).count();
  const std::int64_t count = std::ssize(launch.operands_);
  const std::int64_t blocks =
      std::min(ceil_divide(kResidentBlocks * multiprocessors, heads * count),
               ceil_divide(attention.keys * attention.width, kFewestPointsInABlock));
  launch.grid_ = {static_cast<unsigned>(heads), static_cast<unsigned>(blocks),
                  static_cast<unsigned>(count)};
  return launch;
}

std::string CacheLaunch::source() const {
  Code code;
  code.line(
      "#define MU_MAY_ALIAS\n#include \"attention/computed_cache.cuh\"\nusing namespace mu;\n");
  for (const auto& [number, steps] : operands_) code.line(steps.source(format("Steps{}", number)));
  code.open("struct All");
  for (const Operand& each : operands_) code.line(format("Steps{0} steps{0};", each.number));
  code.close(";\n");
  code.open(format(
      "extern \"C\" __global__ void __launch_bounds__({}) {}(\n"
      "    const __grid_constant__ attention::Problem problem, const __grid_constant__ All all)",
      kThreads, kKernelName));
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    code.line(format("if (blockIdx.z == {0}) attention::compute_cache(problem, {1}, all.steps{1});",
                     i, operands_[i].number));
  }
  code.close();
  return code.text();
}

std::vector<std::uint64_t> CacheLaunch::bind(const Operands& operands,
                                             const AttentionScratch& scratch) const {
  std::vector<std::uint64_t> words;
  for (const auto& [number, steps] : operands_) {
    const std::array outputs = {operands.scratch + scratch.computed[number]};
    steps.arguments().append_to(words, {operands.inputs, outputs}, /*combining=*/false);
  }
  return words;
}

}  // namespace muricea::cuda
