#include "muricea/backends/cuda/source.h"

#include <array>

#include "muricea/backends/cuda/bodies.h"

namespace muricea::cuda {
namespace {

std::string includes(const Tiled& tiled) {
  constexpr std::array kHeaders = {"flat_tile.cuh",     "transpose_tile.cuh", "row_layout.cuh",
                                   "column_layout.cuh", "shifts.cuh",         "tally.cuh"};
  const bool bins = std::ranges::any_of(tiled.fused.steps, &Step::is<step::Bin>);
  return format("{}#include \"{}\"\n", bins ? "#include \"bins.cuh\"\n" : "",
                kHeaders.at(static_cast<std::size_t>(tiled.tiling.kind)));
}

std::string tile_type(const Tiled& tiled) {
  const Tiling& t = tiled.tiling;
  const std::string space = format("Space<{}, {}, {}>", t.wide_indices ? i64 : i32,
                                   tiled.fused.space.rank(), tiled.fused.kept);
  if (t.kind == Template::flat) {
    return format("FlatTile<{}, {}, {}, {}, {}, {}>", space, t.threads, t.width, t.packs, t.ragged,
                  t.ahead);
  }
  if (t.kind == Template::transposed) {
    return format("TransposeTile<{}, {}, {}, {}>", space, t.threads, t.side,
                  tiled.fused.widest_value());
  }
  if (t.kind == Template::sweep) {
    const SweepShape& s = t.sweep;
    const auto halo = [](Interval reach) { return format("Halo<{}, {}>", -reach.lowest, reach.highest); };
    return format("SweepTile<{}, SweepLayout<{}, {}, {}, {}, {}, {}>, {}, {}>", space, s.lanes,
                  t.width, s.planes, s.rows, s.in_line, t.ragged, s.warm_up, join(s.halo, ", ", halo));
  }
  return format("ReductionTile<{}, {}Layout<{}, {}>, {}, {}, {}, {}>", space,
                t.kind == Template::columns ? "Column" : "Row", t.threads, t.depth, t.width, t.packs,
                t.ragged, t.parts > 1);
}

}  // namespace

std::string kernel_source(const Tiled& tiled, const Arguments& arguments, std::size_t capacity) {
  Code code;
  code.line(format("{}using namespace mu;\nusing Tile = {};\n", includes(tiled), tile_type(tiled)));
  const char* least = std::getenv("MU_BLOCKS");  // TUNE
  code.line(format("extern \"C\" __global__ void __launch_bounds__({}{}) {}(", tiled.tiling.threads, least ? std::string(", ") + least : "",
                   kKernelName));
  const std::string type = format("Arguments<{}, {}, {}>", tiled.fused.space.rank(),
                                  arguments.access_count(), arguments.word_count());
  if (capacity == 1) {
    code.open(format("    const __grid_constant__ {} args)", type));
  } else {
    code.open(format("    const __grid_constant__ Batch<{}, {}> batch)", type, capacity));
    code.line("if (blockIdx.x >= batch.blocks[blockIdx.z]) return;");
    code.line("const auto& args = batch.pieces[blockIdx.z];");
  }
  code.line("Tile tile(args.geometry);");
  const Template kind = tiled.tiling.kind;
  const auto print = kind == Template::sweep   ? print_sweep
                     : kind == Template::tally ? print_tally
                                               : print_passes;
  print(tiled, StepSource(tiled, arguments), code);
  code.close();
  return code.text();
}

}  // namespace muricea::cuda
