#include "muricea/backends/cuda/codegen/epilogue.h"

#include "muricea/backends/cuda/codegen/bodies.h"
#include "muricea/backends/cuda/codegen/traffic.h"

namespace muricea::cuda {

namespace {

// Ops with a floating result, such as division and `exp`, take tens of instructions each.
bool is_costly(const Step& step) {
  const auto* apply = step.as<step::Apply>();
  return apply != nullptr && info(apply->opcode).rule == TypeRule::floating;
}

// The packs of one call lie a multiple of this apart. They are in the same columns, except in the
// strips of a convolution that has its channels first.
std::int64_t period_of_packs(const MatmulStage& stage) {
  if (stage.convolution && !stage.convolution->channels_last) return 1;
  return stage.matmul.n / stage.sections;
}

}  // namespace

Epilogue::Epilogue(const MatmulStage& stage, int width)
    : tiled_{stage.epilogue, {.width = width, .wide_indices = needs_wide_indices(stage.epilogue)}},
      arguments_(tiled_),
      carried_(stage.carried),
      period_(period_of_packs(stage)) {}

Epilogue Epilogue::fetching(const MatmulStage& stage, int width, std::size_t most_bytes) {
  Epilogue epilogue(stage, width);
  std::vector<int>& fetched = epilogue.fetched_.emplace();
  std::size_t bytes = 0;
  for (int i = 0; i < std::ssize(stage.epilogue.steps); ++i) {
    const Step& step = stage.epilogue.steps[i];
    if (!step.is<step::Load>() || !step.map.varies(0)) continue;
    bytes += size_of(step.dtype);
    if (bytes <= most_bytes) fetched.push_back(i);
  }
  return epilogue;
}

// Whether the index depends only on the column, as a bias's does.
bool Epilogue::is_same_in_each_pack(const IndexMap& map) const {
  const Shape& space = tiled_.fused.space;
  int first = 0;
  while (first < space.rank() && map.strides[first] == 0) ++first;
  return tiled_.tiling.width > 1 && period_ % sub_shape(space, first, space.rank()).count() == 0;
}

std::string Epilogue::tile_source(std::string_view tile, std::string_view positions,
                                  std::string_view packs) const {
  return format("const Results<Space<Index, {0}, {0}>, kWidth, {1}> {2}{{args.geometry, {3}}};",
                tiled_.fused.space.rank(), packs, tile, positions);
}

void Epilogue::print_fetch(const StepSource& steps, Code& code) const {
  const std::vector<Step>& all = tiled_.fused.steps;
  code.line("template <int Packs>");
  code.open("struct Loads");
  for (const int i : *fetched_) {
    code.line(format("Fetched<{}, kWidth{}> v{};", all[i].dtype,
                     is_same_in_each_pack(all[i].map) ? "" : " * Packs", i));
  }
  code.line(format("__device__ Loads<1> of_pack(int u) const {{ return {{{}}}; }}",
                   join(*fetched_, ", ", [&](int i) {
                     return format(
                         "v{}{}", i,
                         is_same_in_each_pack(all[i].map) ? "" : ".template pack<kWidth>(u)");
                   })));
  code.close(";");
  code.line("template <int Packs>");
  code.open(
      "__device__ __forceinline__ Loads<Packs> fetch(const Fragment<Index, Packs>& positions) "
      "const");
  // A load behind a test takes more instructions, so a pack outside the matrix reads position 0.
  code.line(
      "const auto inside = map<Index>([](Index at) { return max(at, Index(0)); }, positions);");
  code.line("const Fragment<Index, 1> first = any_of(inside);");
  code.line(tile_source("tile", "inside", "Packs"));
  code.line(tile_source("first_pack", "first", "1"));
  // A fetched pack may have 32 bytes, which take two loads.
  const auto pattern = [&](const Step& load) {
    return access_pattern(tiled_, load.map, load.dtype,
                          load.map.offset == 0 ? std::size_t{2} * kPackBytes : kPackBytes);
  };
  code.line(format("return {{{}}};", join(*fetched_, ", ", [&](int i) {
                     return format(
                         "load_stored<{}, Pattern::{}>({}, {})", all[i].dtype, pattern(all[i]),
                         is_same_in_each_pack(all[i].map) ? "first_pack" : "tile", steps.access(i));
                   })));
  code.close();
}

std::string Epilogue::source(std::string_view name) const {
  const int rank = tiled_.fused.space.rank();
  Code code;
  if (std::ranges::any_of(tiled_.fused.steps, &Step::is<step::Bin>))
    code.line("#include \"bins.cuh\"");
  code.open(format("struct {}", name));
  code.line(format("using Index = {};", tiled_.tiling.wide_indices ? i64 : i32));
  code.line(format("static constexpr int kWidth = {};", tiled_.tiling.width));
  code.line(format("static constexpr bool kCostly = {};",
                   std::ranges::any_of(tiled_.fused.steps, is_costly)));
  code.line(format("Arguments<{}, {}, {}> args;\n", rank, arguments_.access_count(),
                   arguments_.word_count()));
  const StepSource steps(tiled_, arguments_,
                         fetched_ ? std::span(*fetched_) : std::span<const int>());
  if (fetched_) print_fetch(steps, code);
  code.line("template <int Packs, class Sums>");
  code.open(format(
      "__device__ __forceinline__ auto operator()(const Fragment<Index, Packs>& positions, const "
      "Sums& sums{}) const",
      fetched_ ? ", const Loads<Packs>& fetched" : ""));
  code.line(tile_source("tile", "positions", "Packs"));
  print_passes(tiled_, steps, code);
  code.line(carried_ ? format("return v{};", *carried_) : "return sums;");
  code.close();
  code.close(";");
  return code.text();
}

}  // namespace muricea::cuda
