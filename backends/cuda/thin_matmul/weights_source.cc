#include "muricea/backends/cuda/thin_matmul/weights_source.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "muricea/backends/cuda/codegen/code.h"
#include "muricea/backends/cuda/codegen/step_source.h"
#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/thin_matmul/layout.h"
#include "muricea/vm/ir/integer_ranges.h"

namespace muricea::cuda {
namespace {

using Integers = std::vector<std::int64_t>;

// The step's values in a run, if they are integers that are known now and the same in every run.
// Compiled in, they turn the unpacking of a byte into a shift and a mask by constants.
std::optional<Integers> known_values(const ThinMatmul& matmul, const WeightRuns& runs,
                                     const Step& step) {
  if (const auto* constant = step.as<step::Constant>()) {
    if (!is_exact(step.dtype) || step.dtype == u64) return std::nullopt;
    return Integers{constant->value.as<std::int64_t>()};
  }
  const auto table =
      step.is<step::Load>() ? matmul.tables.find(*step.input()) : matmul.tables.end();
  if (step.map.varies(0, runs.outer_axes) ||
      (table == matmul.tables.end() && !step.is<step::Index>())) {
    return std::nullopt;
  }
  Integers values = runs.within_run(step.map);
  for (std::int64_t& value : values) {
    value += step.map.offset;
    if (table != matmul.tables.end()) value = table->second[value];
  }
  return values;
}

bool is_loaded(const ThinMatmul& matmul, const WeightRuns& runs, const Step& step) {
  return step.is<step::Load>() && !known_values(matmul, runs, step);
}

// The elements from the first to the last that a run takes.
std::int64_t span_of(const WeightRuns& runs, const Step& load) {
  return std::ranges::max(runs.within_run(load.map)) + 1;
}

// The bytes of the widest loads that are aligned in every run.
std::size_t load_bytes(const WeightRuns& runs, const Step& load) {
  std::int64_t elements = std::gcd(span_of(runs, load), load.map.offset);
  for (int axis = 0; axis < runs.outer_axes; ++axis)
    elements = std::gcd(elements, load.map.strides[axis]);
  return std::gcd(byte_size(load.dtype, elements), std::size_t{kPackBytes});
}

const char* pair_operation(const Step& step) {
  const auto* apply = step.as<step::Apply>();
  if (apply == nullptr) return nullptr;
  switch (apply->opcode) {
    case Opcode::add: return "add";
    case Opcode::subtract: return "subtract";
    case Opcode::multiply: return "multiply";
    default: return nullptr;
  }
}

}  // namespace

// For tensor cores, each float step `v3` has a twin `p3`: its values rounded to the matmul's dtype,
// in pairs. Where the twins of its arguments lost nothing to that rounding, it is computed from
// those, in half the instructions. Integers from 0 to 255 have such twins too. The compiler drops
// whichever of the two is not used.
class WeightsSource::Printer {
 public:
  explicit Printer(const WeightsSource& of)
      : matmul_(of.matmul_),
        runs_(of.runs_),
        fused_(of.runs_.fused),
        in_pairs_(of.in_pairs_),
        arguments_(of.arguments_),
        steps_(of.tiled_, of.arguments_),
        points_(std::ssize(runs_.within_run({}))) {}

  std::string run(std::string_view name) && {
    code_.open(format("struct {}", name));
    code_.line(format("static constexpr int kRun = {};", points_ * std::ssize(fused_.stores)));
    code_.line(format("Arguments<{}, {}, {}> args;", fused_.space.rank(), arguments_.access_count(),
                      arguments_.word_count()));
    print_loads();
    code_.open("__device__ __forceinline__ auto values(const Raw& raw) const");
    for (int i = 0; i < std::ssize(fused_.steps); ++i) {
      print_step(i);
      if (in_pairs_) print_twin(i);
      if (in_pairs_ && is_byte(i)) print_byte_twin(i);
    }
    code_.line(format("return {};", result()));
    code_.close();
    code_.close(";");
    return code_.text();
  }

 private:
  void print_loads() {
    std::vector<int> loads;
    for (int i = 0; i < std::ssize(fused_.steps); ++i) {
      if (is_loaded(matmul_, runs_, fused_.steps[i])) loads.push_back(i);
    }
    code_.open("struct Raw");
    for (const int i : loads) {
      const Step& load = fused_.steps[i];
      code_.line(format("thin::Stored<{}, {}, {}> v{};", load.dtype, span_of(runs_, load),
                        load_bytes(runs_, load), i));
    }
    code_.close(";");
    code_.line("template <class Visit>");
    code_.open(
        "__device__ __forceinline__ void locate(Raw& raw, u32 line, u32 run, u32 ahead, Visit "
        "visit) const");
    for (const int i : loads) code_.line(format("visit(raw.v{}, {});", i, address(i)));
    code_.close();
  }

  // Only the strides between lines depend on the matrix's size, so the others are compiled in.
  std::string address(int load) const {
    const Step& step = fused_.steps[load];
    // Where `ahead` carries into no other coordinate, its share is a constant of its own, and the
    // loads of a batch have one address register.
    const int inner = std::min(runs_.line_axes + 1, runs_.outer_axes);
    const bool is_apart =
        kThinRunsAtOnce % sub_shape(fused_.space, inner, runs_.outer_axes).count() == 0;
    const auto positions = is_apart ? std::vector{"run", "ahead"} : std::vector{"(run + ahead)"};
    std::string text =
        format("static_cast<const {0}*>({1}.data) + {1}.offset", step.dtype, steps_.access(load));
    for (int axis = 0; axis < runs_.outer_axes; ++axis) {
      if (step.map.strides[axis] == 0) continue;
      if (axis < runs_.line_axes) {
        text += format(" + {} * {}.strides[{}]", coordinate("line", 0, axis, runs_.line_axes),
                       steps_.access(load), axis);
        continue;
      }
      for (const std::string_view position : positions) {
        text +=
            format(" + {} * {}LL", coordinate(position, runs_.line_axes, axis, runs_.outer_axes),
                   step.map.strides[axis]);
      }
    }
    return text;
  }

  // One coordinate of a row-major position within the axes from `first` up to `end`.
  std::string coordinate(std::string_view position, int first, int axis, int end) const {
    return format("({} / {}{})", position, sub_shape(fused_.space, axis + 1, end).count(),
                  axis == first ? "" : format(" % {}", fused_.space[axis]));
  }

  void print_step(int number) {
    const Step& step = fused_.steps[number];
    const DType wide = compute_dtype(step.dtype);
    const std::string operands = join(step.arguments, ", ", [](int i) { return format("v{}", i); });
    ranges_.push_back(integer_range(step, ranges_));
    if (const auto known = known_values(matmul_, runs_, step)) {
      const auto [lowest, highest] = std::ranges::minmax(*known);
      if (is_within(IndexRange{lowest, highest}, -kLargestExactInteger, kLargestExactInteger))
        ranges_.back() = {lowest, highest};
      const auto literal = [wide](std::int64_t value) {
        return format("{}({}ULL)", wide, static_cast<std::uint64_t>(value));
      };
      code_.define(number, format("Fragment<{}, {}>{{{}}}", wide, known->size(),
                                  join(*known, ", ", literal)));
    } else if (step.is<step::Load>()) {
      code_.define(number, picked("pick", number));
    } else if (converts_integers(step, -kLargestExactInteger, kLargestExactInteger)) {
      code_.define(number, format("thin::small_to_f32({})", operands));
    } else {
      code_.define(number,
                   steps_.value(number, {format("thin::TablePoints<{}>{{}}", points_)}, operands));
    }
  }

  void print_twin(int number) {
    const Step& step = fused_.steps[number];
    const DType half = matmul_.dtype;
    const auto is_exact_twin = [this](int i) -> bool { return is_exact_twin_[i]; };
    const bool has_twin = step.dtype == f32 || step.dtype == half;
    const bool from_twins =
        !step.arguments.empty() && std::ranges::all_of(step.arguments, is_exact_twin);
    is_exact_twin_.push_back(has_twin && (step.dtype == half || ranges_[number] ||
                                          (step.is<step::Cast>() && from_twins)));
    if (!has_twin) return;

    std::string twin = format("thin::paired<{}, {}>(v{})", half, points_, number);
    if (step.is<step::Load>() && step.dtype == half) {
      twin = picked("pick_pairs", number);
    } else if (converts_integers(step, 0, INT8_MAX)) {
      twin = format("thin::tiny_to_pairs<{}>(p{})", half, step.arguments[0]);
    } else if (converts_integers(step, INT8_MIN, INT8_MAX) && is_loaded_i8(step.arguments[0])) {
      twin = format("thin::signed_to_pairs<{}>({})", half, picked("pick_pairs", step.arguments[0]));
    } else if (step.is<step::Cast>() &&
               (from_twins || fused_.steps[step.arguments[0]].dtype == f32)) {
      twin = format("p{}", step.arguments[0]);
    } else if (pair_operation(step) != nullptr && from_twins) {
      twin = format("thin::map_pairs<thin::PairMath<{}>::{}>(p{}, p{})", half, pair_operation(step),
                    step.arguments[0], step.arguments[1]);
    }
    code_.line(format("const auto p{} = {};", number, twin));
  }

  bool is_loaded_i8(int number) const {
    return fused_.steps[number].dtype == i8 && is_loaded(matmul_, runs_, fused_.steps[number]);
  }

  bool is_byte(int number) const {
    return is_exact(fused_.steps[number].dtype) && is_within(ranges_[number], 0, UINT8_MAX);
  }

  void print_byte_twin(int number) {
    const Step& step = fused_.steps[number];
    const std::vector<int>& from = step.arguments;
    const bool from_twins =
        !from.empty() && std::ranges::all_of(from, [this](int i) { return is_byte(i); });
    const auto applies = [&](Opcode opcode) {
      return from_twins && step.is<step::Apply>() && step.as<step::Apply>()->opcode == opcode;
    };
    std::string twin = format("thin::paired<u8, {}>(v{})", points_, number);
    if (is_loaded(matmul_, runs_, step) && step.dtype == u8) {
      twin = picked("pick_pairs", number);
    } else if (step.is<step::Cast>() && from_twins && size_of(step.dtype) > 1) {
      twin = format("p{}", from[0]);
    } else if (applies(Opcode::bitwise_and) ||
               (applies(Opcode::right_shift) && is_within(ranges_[from[1]], 0, 7))) {
      twin = format("thin::map_pairs<thin::PairMath<u8>::{}>(p{}, p{})",
                    applies(Opcode::bitwise_and) ? "bitwise_and" : "right_shift", from[0], from[1]);
    }
    code_.line(format("const auto p{} = {};", number, twin));
  }

  bool converts_integers(const Step& step, std::int64_t lowest, std::int64_t highest) const {
    return step.is<step::Cast>() && compute_dtype(step.dtype) == f32 &&
           is_exact(fused_.steps[step.arguments[0]].dtype) &&
           is_within(ranges_[step.arguments[0]], lowest, highest);
  }

  std::string picked(std::string_view function, int load) const {
    return format("thin::{}<{}>(raw.v{})", function,
                  join(runs_.within_run(fused_.steps[load].map), ", "), load);
  }

  // The stores' values, in the order in which they would lie in memory.
  std::string result() const {
    if (fused_.stores.size() == 1 && in_pairs_) return format("p{}", fused_.stores[0].step);
    std::vector<std::string> values(points_ * fused_.stores.size());
    for (const Store& store : fused_.stores) {
      for (int point = 0; const std::int64_t place : runs_.within_run(store.map))
        values.at(store.map.offset + place) = format("v{}[{}]", store.step, point++);
    }
    const std::string all = format("Fragment<f32, kRun>{{{}}}", join(values, ", "));
    return in_pairs_ ? format("thin::paired<{}, kRun>({})", matmul_.dtype, all) : all;
  }

  const ThinMatmul& matmul_;
  const WeightRuns& runs_;
  const Fused& fused_;
  bool in_pairs_;
  const Arguments& arguments_;
  StepSource steps_;
  /// The points of the kernel's space that make up a run.
  std::int64_t points_;
  std::vector<IntegerRange> ranges_;
  std::vector<bool> is_exact_twin_;
  Code code_;
};

bool WeightsSource::suits(const WeightRuns& runs) {
  const auto can_print = [&](const Step& step) {
    if (step.is<step::Load>()) {
      return kind_of(step.dtype) != Kind::complex && std::ranges::min(step.map.strides) >= 0 &&
             span_of(runs, step) <= std::int64_t{2} * kWarp;
    }
    if (step.is<step::Index>()) return !step.map.varies(0, runs.outer_axes);
    if (step.is<step::Gather>()) return !step.map.varies(0);
    return step.is<step::Constant>() || step.is<step::Cast>() || step.is<step::Apply>();
  };
  return runs.within_run({}).size() % 2 == 0 && std::ranges::all_of(runs.fused.steps, can_print);
}

WeightsSource::WeightsSource(const ThinMatmul& matmul, const WeightRuns& runs, bool in_pairs)
    : matmul_(matmul),
      runs_(runs),
      in_pairs_(in_pairs),
      tiled_{{runs.fused.space, runs.fused.kept, runs.fused.steps}, {}},
      arguments_(tiled_) {}

std::string WeightsSource::source(std::string_view name) const { return Printer(*this).run(name); }

int WeightsSource::loaded_bytes() const {
  std::size_t bytes = 0;
  for (const Step& step : runs_.fused.steps) {
    if (is_loaded(matmul_, runs_, step)) bytes += byte_size(step.dtype, span_of(runs_, step));
  }
  return static_cast<int>(bytes);
}

}  // namespace muricea::cuda
