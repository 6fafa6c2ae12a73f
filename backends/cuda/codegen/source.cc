#include "muricea/backends/cuda/codegen/source.h"

#include <array>

#include "muricea/backends/cuda/codegen/bodies.h"
#include "muricea/backends/cuda/codegen/traffic.h"

namespace muricea::cuda {
namespace {

std::string includes(const Tiled& tiled) {
  constexpr std::array kHeaders = {"flat_tile.cuh",     "transpose_tile.cuh", "row_layout.cuh",
                                   "column_layout.cuh", "shifts.cuh",         "scatter/exact.cuh"};
  const bool bins = std::ranges::any_of(tiled.fused.steps, &Step::is<step::Bin>);
  return format("{}{}#include \"{}\"\n", bins ? "#include \"bins.cuh\"\n" : "",
                tiled.tiling.stencil.reduces ? "#include \"stencil_reduction.cuh\"\n" : "",
                tiled.tiling.scatter.by_lists ? "scatter/row_lists.cuh"
                : tiled.tiling.scatter.digits > 0
                    ? "scatter/float_sum.cuh"
                    : kHeaders.at(static_cast<std::size_t>(tiled.tiling.kind)));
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
    const auto side = [](const TransposeShape::Side& s) {
      return format("Side<{}, {}, {}, {}>", s.first, s.last, s.length, s.width);
    };
    return format("TransposeTile<{}, {}, {}, {}, {}, {}>", space, t.threads, side(t.transpose.rows),
                  side(t.transpose.columns), t.transpose.cell, t.transpose.element_bytes);
  }
  if (t.kind == Template::stencil) {
    const StencilShape& s = t.stencil;
    const auto halo = [&s](Role role) {
      return format("Halo<{}, {}, Edge::{}>", -s.halo[role].lowest, s.halo[role].highest,
                    name_of(s.halo_rules[role]));
    };
    return format("StencilTile<{}, StencilLayout<{}, {}, {}, {}, {}, {}, {}, {}>, {}, {}>", space,
                  t.threads, s.lanes, s.rows, t.width, s.planes, s.strips, t.ragged,
                  tiled.fused.widest_value(), s.warm_up,
                  join(std::array{stream_role, middle_role, lane_role}, ", ", halo));
  }
  if (t.scatter.by_lists)
    return format("ListTile<{}, {}, {}, {}>", space, t.threads, t.width, t.packs);
  if (t.kind == Template::scatter) {
    return format("ScatterTile<{}, {}, {}, {}, {}, {}, {}>", space, t.threads, t.depth,
                  t.scatter.across, t.width, t.packs, t.ragged);
  }
  return format("ReductionTile<{}, {}Layout<{}, {}>, {}, {}, {}, {}>", space,
                t.kind == Template::columns ? "Column" : "Row", t.threads, t.depth, t.width,
                t.packs, t.ragged, t.parts > 1);
}

}  // namespace

void print_preamble(const Tiled& tiled, const Arguments& arguments, Code& code) {
  if (tiled.fused.may_alias) code.line("#define MU_MAY_ALIAS");
  code.line(
      format("{}#include \"base/dependent_launch.cuh\"\nusing namespace mu;\nusing Tile = {};",
             includes(tiled), tile_type(tiled)));
  code.line(format("using Args = Arguments<{}, {}, {}>;\n", tiled.fused.space.rank(),
                   arguments.access_count(), arguments.word_count()));
}

std::string kernel_source(const Tiled& tiled, const Arguments& arguments, std::size_t capacity) {
  const StepSource steps(tiled, arguments);
  const Template kind = tiled.tiling.kind;
  Code code;
  print_preamble(tiled, arguments, code);
  if (kind == Template::stencil) print_sweep(tiled, steps, code);

  const int resident = tiled.tiling.stencil.resident_blocks;
  code.line(format("extern \"C\" __global__ void __launch_bounds__({}{}) {}(", tiled.tiling.threads,
                   resident > 0 ? format(", {}", resident) : "", kKernelName));
  const char* stage = kind == Template::scatter ? ", const Stage stage" : "";
  code.open(capacity == 1 ? format("    const __grid_constant__ Args args{})", stage)
                          : format("    const __grid_constant__ Batch<Args, {}> batch)", capacity));
  code.line("await_earlier_kernels();");
  if (capacity > 1) {
    code.line("if (blockIdx.x >= batch.blocks[blockIdx.z]) return;");
    code.line("const Args& args = batch.pieces[blockIdx.z];");
  }
  if (kind == Template::stencil) {
    print_stencil(tiled, steps, code);
  } else {
    code.line("Tile tile(args.geometry);");
    // If a thread has only one pack, this one test spares each load and store a test of its own.
    // Interleaved stores need the whole warp.
    if (kind == Template::flat && tiled.tiling.packs == 1 && !has_interleaved_stores(tiled))
      code.line("if (!tile.contains(0, 0)) return;");
    (kind == Template::scatter ? print_scatter : print_passes)(tiled, steps, code);
  }
  code.close();
  return code.text();
}

}  // namespace muricea::cuda
