// Prints the body of a stencil, in which a step may be computed some planes ahead of those that are
// stored. vm/ir/stencil_schedule.h describes the scheme.
#include <array>
#include <map>
#include <set>
#include <utility>

#include "muricea/backends/cuda/codegen/bodies.h"
#include "muricea/backends/cuda/codegen/pairs.h"
#include "muricea/kernels/cuda/forms.h"
#include "muricea/vm/ir/schedule.h"

namespace muricea::cuda {
namespace {

std::string reduction_type(const Fused& fused, const Step& step) {
  return format("Totals::Reduction<{}<{}, Tile::Index>>", form(step.as<step::Reduce>()->reducer),
                compute_dtype(fused.steps[step.arguments[0]].dtype));
}

class StencilPrinter {
 public:
  StencilPrinter(const Tiled& tiled, const StepSource& source, Code& code)
      : fused_(tiled.fused),
        schedule_(fused_),
        pair_forms_(pair_forms(fused_, schedule_)),
        width_(tiled.tiling.width),
        prefetched_planes_(tiled.tiling.stencil.prefetched_planes),
        source_(source),
        code_(code) {
    for (int i = 0; i < std::ssize(fused_.steps); ++i) {
      const Step& step = fused_.steps[i];
      if (schedule_.history[i] > 0) remembered_.insert(i);
      const auto* shift = step.as<step::Shift>();
      if (shift == nullptr) continue;
      remembered_.insert(step.arguments[0]);
      if (role_of(fused_, step) != middle_role) continue;
      Interval& offsets = unexchanged_[source_plane(i)];
      offsets = offsets | sources_of(shift->offset, shift->edge);
    }
  }

  void print() {
    code_.line("template <bool AtEdge>");
    std::string reductions;
    for (const int i : schedule_.reductions) {
      reductions += format(", {}& r{}", reduction_type(fused_, fused_.steps[i]), i);
    }
    code_.open(format("__device__ __forceinline__ void sweep(Tile& tile, const Args& args{})",
                      reductions));
    print_steps([this](int i) -> bool { return schedule_.uniform[i]; });
    for (const int i : remembered_) {
      code_.line(format("History<Tile::Layout, {}, {}> h{};",
                        pair_forms_ ? "Pair" : to_string(compute_dtype(fused_.steps[i].dtype)),
                        schedule_.history[i], i));
    }
    // The compiler does not move a load above a barrier, so the loads come first if there is one.
    const auto is_early = [this, has_barriers = !unexchanged_.empty()](int i) {
      return has_barriers && fused_.steps[i].is<step::Load>() && !schedule_.uniform[i];
    };
    code_.open("for (; tile.more(); tile.advance())");
    print_prefetches();
    print_steps(is_early);
    print_steps([&](int i) { return !schedule_.uniform[i] && !is_early(i); });
    for (const int i : schedule_.reductions) {
      code_.line(format("accumulate(r{}.rows[0], stored<AtEdge>(tile), {});", i,
                        operand(fused_.steps[i].arguments[0], 0)));
    }
    for (int i = 0; i < std::ssize(fused_.stores); ++i) {
      if (is_total(fused_, fused_.stores[i])) continue;
      const int step = fused_.stores[i].step;
      const std::string value = operand(step, 0);
      code_.line(
          source_.store(i, {"stored<AtEdge>(tile)"},
                        is_paired(step) ? format("unpaired<{}>({})", width_, value) : value));
    }
    code_.close();
    code_.close();
  }

 private:
  template <class Test>
  void print_steps(const Test& is_due) {
    for (int i = 0; i < std::ssize(fused_.steps); ++i) {
      if (!schedule_.swept[i] || !is_due(i)) continue;
      if (fused_.steps[i].is<step::Shift>() && role_of(fused_, fused_.steps[i]) == middle_role)
        print_exchange(source_plane(i));
      code_.define(i, value(i));
      if (remembered_.contains(i)) code_.line(format("h{0}.push(v{0});", i));
    }
  }

  void print_prefetches() {
    for (int i = 0; prefetched_planes_ > 0 && i < std::ssize(fused_.steps); ++i) {
      const Step& step = fused_.steps[i];
      const auto stride = [&](Role role) {
        return step.map.strides[fused_.space.rank() - kRoles + role];
      };
      if (!step.is<step::Load>() || stride(stream_role) == 0 || stride(lane_role) != 1) continue;
      code_.line(format("prefetch_planes<{}, {}>(tile, {});", step.dtype,
                        schedule_.lead[i] + prefetched_planes_, source_.access(i)));
    }
  }

  // A step, and how many planes ago it computed the values.
  using Plane = std::pair<int, int>;

  Plane source_plane(int shift) const {
    const int argument = fused_.steps[shift].arguments[0];
    return {argument, schedule_.delay(argument, schedule_.lead[shift])};
  }

  // All shifts of one plane along the middle axis share one exchange, just before the first.
  void print_exchange(Plane plane) {
    const auto entry = unexchanged_.extract(plane);
    if (entry.empty()) return;
    code_.line(format("const auto n{0}_{1} = exchange_rows<{2}, {3}>(tile, h{0}, {1});",
                      plane.first, plane.second, entry.mapped().lowest, entry.mapped().highest));
  }

  std::string operand(int step, int lead) const {
    const int delay = schedule_.delay(step, lead);
    return delay == 0 ? format("v{}", step) : format("h{}.delayed({})", step, delay);
  }

  bool is_paired(int step) const { return pair_forms_ && !schedule_.uniform[step]; }
  std::string paired(const std::string& value) const {
    return pair_forms_ ? format("paired<{}>({})", width_, value) : value;
  }

  std::string value(int index) const {
    const Step& step = fused_.steps[index];
    const int lead = schedule_.lead[index];
    const Points points{format("ahead<AtEdge, {}>(tile)", lead)};
    if (const auto* shift = step.as<step::Shift>()) {
      constexpr std::array kRoleNames = {"stream_role", "middle_role", "lane_role"};
      const Role role = role_of(fused_, step);
      const auto [argument, delay] = source_plane(index);
      return format(
          "shift<{}, {}, Edge::{}>({}, {}, {}, {})", kRoleNames.at(role), shift->offset,
          name_of(shift->edge), points.tile,
          role == middle_role ? format("n{}_{}", argument, delay) : format("h{}", argument), delay,
          paired(format("constant<{}>({})", step.dtype, source_.words(index))));
    }
    const std::string operands = join(step.arguments, ", ", [&](int i) {
      return is_paired(index) && !is_paired(i) ? paired(operand(i, lead)) : operand(i, lead);
    });
    if (!pair_forms_ || schedule_.uniform[index]) return source_.value(index, points, operands);
    if (step.arguments.empty()) return paired(source_.value(index, points, operands));
    char name = 'a';
    return format("map<Pair>([]({}) {{ return {}; }}, {})",
                  join(step.arguments, ", ", [&](int) { return format("Pair {}", name++); }),
                  (*pair_forms_)[index], operands);
  }

  const Fused& fused_;
  StencilSchedule schedule_;
  std::optional<std::vector<std::string>> pair_forms_;
  int width_;
  int prefetched_planes_;
  const StepSource& source_;
  Code& code_;
  std::set<int> remembered_;
  /// The planes that are still to be exchanged, with the offsets at which rows are read.
  std::map<Plane, Interval> unexchanged_;
};

void print_sweep_call(const std::string& arguments, Code& code) {
  code.line(format("tile.is_inside() ? sweep<false>({0}) : sweep<true>({0});", arguments));
}

// A block sweeps several tiles of one row of the reduction. The rest is as in any other reduction.
void print_reducing_stencil(const Fused& fused, const StepSource& source, Code& code) {
  const Schedule schedule = make_schedule(fused, /*resident=*/false);
  const Pass& pass = schedule.passes[0];
  code.line("Totals totals(args.geometry);");
  std::string arguments = "tile, args";
  for (const int i : pass.reductions) {
    code.line(format("{} r{};", reduction_type(fused, fused.steps[i]), i));
    arguments += format(", r{}", i);
  }
  code.open("for (StencilPieces<Tile> pieces(args.geometry); pieces.more(); pieces.advance())");
  code.line("Tile tile = pieces.tile();");
  code.line("if (tile.is_idle()) continue;");
  print_sweep_call(arguments, code);
  code.close();

  int number = 0;
  for (const int i : pass.reductions) {
    code.define(i, StepSource::narrowed(format("totals.finish(r{}, {})", i, number++),
                                        fused.steps[i].dtype));
  }
  code.line("if (totals.only_a_part()) return;");
  for (const std::vector<int>* steps : {&pass.row_steps, &schedule.last_row_steps}) {
    for (const int i : *steps) {
      const std::string operands =
          join(fused.steps[i].arguments, ", ", [](int k) { return format("v{}", k); });
      code.define(i, source.value(i, {"totals.rows()", true}, operands));
    }
  }
  for (const int i : schedule.row_stores) {
    code.line(source.store(i, {"totals.stored_rows()", true}, format("v{}", fused.stores[i].step)));
  }
}

}  // namespace

void print_sweep(const Tiled& tiled, const StepSource& steps, Code& code) {
  if (tiled.fused.reduces())
    code.line(format("using Totals = StencilTotals<Tile, {}>;\n", tiled.tiling.combines()));
  StencilPrinter(tiled, steps, code).print();
}

void print_stencil(const Tiled& tiled, const StepSource& steps, Code& code) {
  if (tiled.fused.reduces()) return print_reducing_stencil(tiled.fused, steps, code);
  code.line("Tile tile(args.geometry);");
  code.line("if (tile.is_idle()) return;");
  print_sweep_call("tile, args", code);
}

}  // namespace muricea::cuda
