#include "muricea/backends/cuda/source.h"

#include <algorithm>
#include <array>
#include <vector>

#include "muricea/core/overloaded.h"
#include "muricea/core/text.h"
#include "muricea/kernels/cuda/forms.h"
#include "muricea/vm/schedule.h"

namespace muricea::cuda {
namespace {

// Up to this many loads go first, to be in flight together. More would only take up registers.
constexpr std::ptrdiff_t kMostLoadsFirst = 8;

std::string_view header(Template kind) {
  constexpr std::array kHeaders = {"flat_tile.cuh", "transpose_tile.cuh", "row_layout.cuh",
                                   "column_layout.cuh"};
  return kHeaders.at(static_cast<std::size_t>(kind));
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
  return format("ReductionTile<{}, {}Layout<{}, {}>, {}, {}, {}, {}>", space,
                t.kind == Template::rows ? "Row" : "Column", t.threads, t.depth, t.width, t.packs,
                t.ragged, t.parts > 1);
}

class Printer {
 public:
  Printer(const Tiled& tiled, const Arguments& arguments)
      : tiled_(tiled),
        fused_(tiled.fused),
        arguments_(arguments),
        schedule_(make_schedule(fused_, tiled.tiling.resident)) {}

  std::string print(std::size_t capacity) && {
    text_ = format("#include \"{}\"\nusing namespace mu;\nusing Tile = {};\n\n",
                   header(tiled_.tiling.kind), tile_type(tiled_));
    text_ += format("extern \"C\" __global__ void __launch_bounds__({}) {}(\n",
                    tiled_.tiling.threads, kKernelName);
    print_parameter(capacity);
    line("Tile tile(args.geometry);");
    for (const Pass& pass : schedule_.passes) print_pass(pass);
    if (tiled_.tiling.parts > 1) line("if (tile.only_a_part()) return;");
    print_steps(schedule_.last_row_steps);
    for (const int store : schedule_.row_stores) print_store(store);
    return text_ + "}\n";
  }

 private:
  void line(std::string_view code) { text_ += format("{:{}}{}\n", "", indent_, code); }

  void print_parameter(std::size_t capacity) {
    const std::string type = format("Arguments<{}, {}, {}>", fused_.space.rank(),
                                    arguments_.access_count(), arguments_.word_count());
    if (capacity == 1) {
      text_ += format("    const __grid_constant__ {} args) {{\n", type);
      return;
    }
    text_ += format("    const __grid_constant__ Batch<{}, {}> batch) {{\n", type, capacity);
    line("if (blockIdx.x >= batch.blocks[blockIdx.z]) return;");
    line("const auto& args = batch.pieces[blockIdx.z];");
  }

  void print_pass(const Pass& pass) {
    print_steps(pass.row_steps);
    for (const int index : pass.reductions) {
      const Step& step = fused_.steps[index];
      line(format("Tile::Reduction<{}<{}, Tile::Index>> r{};",
                  form(step.as<step::Reduce>()->reducer),
                  compute_dtype(fused_.steps[step.arguments[0]].dtype), index));
    }
    const bool loops = !tiled_.tiling.resident;
    line(loops ? "for (tile.rewind(); tile.more(); tile.advance()) {" : "tile.rewind();");
    if (loops) indent_ += 2;
    print_steps(pass.element_steps);
    for (const int index : pass.reductions) {
      line(format("tile.accumulate(r{}, v{});", index, fused_.steps[index].arguments[0]));
    }
    for (const int store : pass.stores) print_store(store);
    if (loops) {
      indent_ -= 2;
      line("}");
    }
    for (const int index : pass.reductions) {
      define(index, narrowed(format("tile.finish(r{}, {})", index, reductions_++),
                             fused_.steps[index].dtype));
    }
  }

  void print_steps(std::vector<int> steps) {
    // A turned load waits at a barrier, so it comes after the others.
    const auto is_load = [this](int i) { return fused_.steps[i].is<step::Load>(); };
    const auto is_direct = [&](int i) {
      return is_load(i) && !is_turned(tiled_, fused_.steps[i].map);
    };
    if (std::ranges::count_if(steps, is_load) <= kMostLoadsFirst) {
      std::ranges::stable_partition(steps, is_load);
      std::ranges::stable_partition(steps, is_direct);
    }
    for (const int index : steps) define(index, expression(index));
  }

  void define(int index, const std::string& value) {
    line(format("const auto v{} = {};", index, value));
  }

  // Where a kernel reduces, some values exist once for each row rather than at each point.
  bool is_per_row(bool varies_along_row) const { return fused_.reduces() && !varies_along_row; }

  std::string expression(int index) const {
    const Step& step = fused_.steps[index];
    const bool per_row = is_per_row(schedule_.per_element[index]);
    const std::string access = format("args.accesses[{}]", arguments_.access_of_step(index));
    const std::string points = format("{}, {}", per_row ? "tile.rows()" : "tile", access);
    const std::string words = format("args.words + {}", arguments_.word_of_step(index));
    const std::string operands = join(step.arguments, ", ", [](int i) { return format("v{}", i); });
    return std::visit(
        Overloaded{
            [&](const step::Constant&) { return format("constant<{}>({})", step.dtype, words); },
            [&](const step::Index&) { return format("indices({})", points); },
            [&](const step::Load&) {
              if (is_turned(tiled_, step.map)) {
                return format("tile.load_turned<{}>({})", step.dtype, access);
              }
              return format("load<{}, Pattern::{}>({})", step.dtype,
                            step.map.varies(0) ? pattern(step.map, per_row) : "uniform", points);
            },
            [&](const step::LoadIf&) {
              return format("load_if<{}>({}, {}, {})", step.dtype, points, operands, words);
            },
            [&](const step::Within&) { return format("within({}, {})", points, words); },
            [&](const step::Philox& philox) {
              return format(
                  "map<{0}>([](i64 a, i64 b, i64 c) {{ return philox<{0}, {1}>(a, b, c); }}, {2})",
                  step.dtype, philox.part, operands);
            },
            [&](const step::Gather&) {
              return format("gather<{}>({}, {}, {}, args.geometry.fault)", step.dtype, points,
                            operands, words);
            },
            [&](const step::Cast&) {
              return cast(operands, fused_.steps[step.arguments[0]].dtype, step.dtype);
            },
            [&](const step::Apply& apply) { return applied(apply.opcode, step, operands); },
            [](const step::Reduce&) { return std::string(); },  // print_pass defines it
        },
        step.what);
  }

  std::string applied(Opcode opcode, const Step& step, const std::string& operands) const {
    char name = 'a';
    const std::string parameters = join(step.arguments, ", ", [&](int i) {
      return format("{} {}", compute_dtype(fused_.steps[i].dtype), name++);
    });
    const std::string value = format("map<{}>([]({}) {{ return {}; }}, {})",
                                     compute_dtype(step.dtype), parameters, form(opcode), operands);
    return needs_narrowing(opcode, step.dtype) ? narrowed(value, step.dtype) : value;
  }

  static std::string cast(const std::string& value, DType from, DType to) {
    return format("map<{}>([]({} a) {{ return cast<{}>(a); }}, {})", compute_dtype(to),
                  from == u64 ? u64 : compute_dtype(from), to, value);
  }

  static std::string narrowed(const std::string& value, DType dtype) {
    return is_narrow(dtype) ? cast(value, compute_dtype(dtype), dtype) : value;
  }

  std::string_view pattern(const IndexMap& map, bool per_row) const {
    return per_row ? "strided" : access_pattern(tiled_, map);
  }

  void print_store(int index) {
    const Store& store = fused_.stores[index];
    const bool per_row = is_per_row(fused_.varies_along_row(store.map));
    line(format("store<{}, Pattern::{}>({}, args.accesses[{}], v{});",
                fused_.steps[store.step].dtype, pattern(store.map, per_row),
                per_row ? "tile.stored_rows()" : "tile", arguments_.access_of_store(index),
                store.step));
  }

  const Tiled& tiled_;
  const Fused& fused_;
  const Arguments& arguments_;
  Schedule schedule_;
  std::string text_;
  int indent_ = 2;
  int reductions_ = 0;
};

}  // namespace

std::string kernel_source(const Tiled& tiled, const Arguments& arguments, std::size_t capacity) {
  return Printer(tiled, arguments).print(capacity);
}

}  // namespace muricea::cuda
