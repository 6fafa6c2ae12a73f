// Prints the kernel bodies in which every step is computed at the tile's own points: elementwise
// work, reductions and scatters.
#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>
#include <vector>

#include "muricea/backends/cuda/codegen/bodies.h"
#include "muricea/backends/cuda/codegen/transpose_tiling.h"
#include "muricea/kernels/cuda/forms.h"
#include "muricea/vm/ir/schedule.h"

namespace muricea::cuda {
namespace {

// Up to this many loads are moved to the front, to be in flight together. More would only take up
// registers.
constexpr std::ptrdiff_t kMostLoadsFirst = 8;
constexpr const char* kAlongRows = "for (tile.rewind(); tile.more(); tile.advance())";

std::string operands_of(const Step& step) {
  return join(step.arguments, ", ", [](int i) { return format("v{}", i); });
}

void print_steps(const Tiled& tiled, const StepSource& source, std::vector<int> steps,
                 const Points& points, Code& code) {
  // A transposed load waits at a barrier, so it comes after the other loads. Only unaligned ones
  // are quicker the other way round, by 4% on an H100.
  const auto is_load = [&](int i) { return tiled.fused.steps[i].is<step::Load>(); };
  const auto goes_first = [&](int i) {
    return is_load(i) &&
           is_transposed(tiled, tiled.fused.steps[i].map) == (tiled.tiling.width == 1);
  };
  if (std::ranges::count_if(steps, is_load) <= kMostLoadsFirst) {
    std::ranges::stable_partition(steps, is_load);
    std::ranges::stable_partition(steps, goes_first);
  }
  for (const int i : steps) {
    code.define(i, source.value(i, points, operands_of(tiled.fused.steps[i])));
  }
}

// Starts all loads in the first pass. A layer norm's weight, for example, is then on its way while
// the sums are being taken.
void move_loads_to_first_pass(const Fused& fused, Schedule& schedule) {
  const auto is_load = [&fused](int i) { return fused.steps[i].is<step::Load>(); };
  std::vector<int> loads;
  for (Pass& pass : schedule.passes) {
    std::ranges::copy_if(pass.element_steps, std::back_inserter(loads), is_load);
  }
  if (std::ssize(loads) > kMostLoadsFirst) return;
  for (Pass& pass : schedule.passes) std::erase_if(pass.element_steps, is_load);
  std::vector<int>& first = schedule.passes[0].element_steps;
  first.insert(first.begin(), loads.begin(), loads.end());
}

class PassPrinter {
 public:
  PassPrinter(const Tiled& tiled, const StepSource& source, Code& code)
      : tiled_(tiled), fused_(tiled.fused), source_(source), code_(code) {}

  void print() {
    Schedule schedule = make_schedule(fused_, tiled_.tiling.resident);
    if (tiled_.tiling.is_latency_bound) move_loads_to_first_pass(fused_, schedule);
    for (const Pass& pass : schedule.passes) print_pass(pass);
    if (tiled_.tiling.combines()) code_.line("if (tile.only_a_part()) return;");
    print_steps(tiled_, source_, schedule.last_row_steps, rows("tile.rows()"), code_);
    print_stores(schedule.row_stores, rows("tile.stored_rows()"));
  }

 private:
  // Without reductions, each point is a row.
  Points rows(const char* of_the_tile) const {
    return fused_.reduces() ? Points{of_the_tile, true} : Points{"tile"};
  }

  void print_pass(const Pass& pass) {
    print_steps(tiled_, source_, pass.row_steps, rows("tile.rows()"), code_);
    for (const int index : pass.reductions) {
      const Step& step = fused_.steps[index];
      code_.line(format("Tile::Reduction<{}<{}, Tile::Index>> r{};",
                        form(step.as<step::Reduce>()->reducer),
                        compute_dtype(fused_.steps[step.arguments[0]].dtype), index));
    }
    const bool loops = !tiled_.tiling.resident;
    if (loops) {
      code_.open(kAlongRows);
    } else {
      code_.line("tile.rewind();");
    }
    print_steps(tiled_, source_, pass.element_steps, {"tile"}, code_);
    for (const int index : pass.reductions) {
      code_.line(format("tile.accumulate(r{}, {});", index, operands_of(fused_.steps[index])));
    }
    print_stores(pass.stores, {"tile"});
    if (loops) code_.close();
    for (const int index : pass.reductions) {
      code_.define(index, StepSource::narrowed(format("tile.finish(r{}, {})", index, reductions_++),
                                               fused_.steps[index].dtype));
    }
  }

  void print_stores(const std::vector<int>& stores, const Points& points) {
    if (has_interleaved_stores(tiled_)) {
      const auto value = [](const Store& store) { return format("v{}", store.step); };
      code_.line(source_.interleaved_store(join(fused_.stores, ", ", value)));
      return;
    }
    for (const int i : stores) {
      code_.line(source_.store(i, points, format("v{}", unrounded(fused_.stores[i].step))));
    }
  }

  // A store rounds to 16 bits itself, and two values at a time.
  int unrounded(int index) const {
    const Step& step = fused_.steps[index];
    const bool rounds = step.is<step::Cast>() && is_half(step.dtype) &&
                        fused_.steps[step.arguments[0]].dtype == f32;
    return rounds ? step.arguments[0] : index;
  }

  const Tiled& tiled_;
  const Fused& fused_;
  const StepSource& source_;
  Code& code_;
  int reductions_ = 0;
};

}  // namespace

void print_passes(const Tiled& tiled, const StepSource& steps, Code& code) {
  PassPrinter(tiled, steps, code).print();
}

void print_scatter(const Tiled& tiled, const StepSource& steps, Code& code) {
  const Step& step = tiled.fused.steps.back();
  const step::Scatter& scatter = *tiled.fused.scatter();
  const ScatterShape& shape = tiled.tiling.scatter;
  const int last = static_cast<int>(tiled.fused.steps.size()) - 1;
  const bool counts = step.arguments.size() == 1;

  code.open("const auto points = [&]");
  std::vector<int> others(last);
  std::iota(others.begin(), others.end(), 0);
  print_steps(tiled, steps, others, {"tile"}, code);
  code.line(format("return updates({});", operands_of(step)));
  code.close(";");

  code.line(
      format("using To = Target<Tile, {}, {}>;", scatter.check.has_value(), scatter.from_end));
  code.line(format("const To target(tile, {}, {});", steps.access(last), steps.words(last)));
  if (shape.by_lists) {
    code.line(format("RowLists<To, {}>(target).run(stage, points);", step.dtype));
    return;
  }
  constexpr std::array kSharings = {"none", "cache", "all", "per_lane", "whole_rows"};
  const char* sharing = kSharings.at(static_cast<std::size_t>(shape.sharing));
  if (shape.digits > 0) {
    code.line(format("FloatSum<To, Sharing::{}, {}, {}>(target).run(stage, points);", sharing,
                     step.dtype, shape.shared_digits));
    return;
  }
  const std::string rule =
      counts ? "Counting"
      : scatter.reducer == Reducer::sum
          ? format("WrappingSum<{}>", step.dtype)
          : format("Extremum<{}, {}>", step.dtype, scatter.reducer == Reducer::max);
  code.line(format("scatter_exactly<To, Sharing::{}, {}>(target, stage, points);", sharing, rule));
}

}  // namespace muricea::cuda
