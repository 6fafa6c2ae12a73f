#include "muricea/backends/cpu/thin_matmul/weights_writer.h"

#include <algorithm>
#include <utility>

namespace muricea::cpu {
namespace {

using Special = jit::LoopSource::Special;

constexpr int kBf16Digits = 8;
// x · kShift has its last place where the bf16 nearest to x has its own.
constexpr float kShift = 0x1p16F;

int digits_of(DType dtype) { return dtype == bf16 ? kBf16Digits : dtype == f16 ? 11 : 24; }

bool is_float(DType dtype) { return kind_of(dtype) == Kind::floating; }

bool applies_one_of(const Step& step, std::initializer_list<Opcode> opcodes) {
  const auto* apply = step.as<step::Apply>();
  return apply != nullptr && std::ranges::count(opcodes, apply->opcode) > 0;
}

}  // namespace

// Every op on floats has to pass an overflow on, and must not depend on the sign of a zero.
bool rounds_by_splitting(const ThinProduct& product) {
  const std::vector<Step>& steps = product.weights.steps;
  const auto passes_it_on = [&](const Step& step) {
    using enum Opcode;
    return std::ranges::none_of(step.arguments, [&](int i) { return is_float(steps[i].dtype); }) ||
           (step.is<step::Cast>() && is_float(step.dtype)) ||
           applies_one_of(step, {add, subtract, multiply, neg});
  };
  const auto rounds = [](const Step& step) {
    return step.dtype == bf16 && !step.arguments.empty();
  };
  return !product.tabulated && product.m <= kMostThinRows && std::ranges::any_of(steps, rounds) &&
         std::ranges::all_of(steps, passes_it_on);
}

WeightsWriter::WeightsWriter(const ThinProduct& product, const Stretch& stretch,
                             RunBuilder& builder)
    : product_(product),
      fused_(stretch.weights),
      builder_(builder),
      splits_(rounds_by_splitting(product)) {}

std::optional<int> WeightsWriter::values(const Store& store, const RunBuilder::Point& point) {
  if (product_.tabulated) return from_table(store, point);
  values_.clear();
  ranges_.clear();
  for (const Step& each : std::span(fused_.steps).first(store.step + 1)) {
    ranges_.push_back(integer_range(each, ranges_));
    std::optional<Value> value = compute(each, point);
    if (!value) return std::nullopt;
    if (ranges_.back()) value->digits = kBf16Digits;
    if (!each.arguments.empty()) {
      value->is_same_in_lanes = std::ranges::all_of(
          each.arguments, [this](int i) { return values_[i].is_same_in_lanes; });
    }
    values_.push_back(*value);
  }
  return values_.back().statement;
}

// The codes of a unit fill a vector of bytes, with the low halves first. Its weights are four
// vectors, for two stores at two points.
int WeightsWriter::from_table(const Store& store, RunBuilder::Point point) {
  std::int64_t& byte = point[fused_.space.rank() - 1];
  const bool is_later = byte % TabulatedWeights::kUnitBytes != 0;
  byte -= byte % TabulatedWeights::kUnitBytes;
  const auto streamed = [&](int number, jit::Operand::Layout layout) {
    const Step& load = fused_.steps[number];
    const int operand = builder_.operand(*load.input(), load.dtype, load.map, point, layout);
    builder_.prefetch_ahead_of(operand);
    return operand;
  };
  const auto with_bits = [this](Opcode opcode, int x, std::vector<std::int32_t> bits) {
    return builder_.apply(opcode, i32, {x, builder_.constant(std::move(bits), i32)});
  };
  const int bytes = builder_.read(streamed(product_.tabulated->codes, jit::Operand::half_vector));
  const int codes =
      with_bits(Opcode::bitwise_and,
                with_bits(Opcode::right_shift, bytes, {0, 0, 0, 0, 4, 4, 4, 4}), {0x0f0f0f0f});
  const int scale = streamed(product_.tabulated->scales, jit::Operand::per_row);
  const auto picked = [&](int offset) {
    return builder_.apply(Special::shuffle_bytes,
                          {builder_.read(builder_.table_operand(scale, offset)), codes});
  };
  const int pairs = builder_.apply(is_later ? Special::interleave_high : Special::interleave_low,
                                   {picked(0), picked(jit::Operand::kTableRowBytes / 2)});
  const bool is_first = &store == fused_.stores.data();
  if (fused_.steps[store.step].dtype == f16)
    return builder_.apply(is_first ? Special::widen_low_f16 : Special::widen_high_f16, {pairs});
  return is_first ? with_bits(Opcode::left_shift, pairs, {16})
                  : with_bits(Opcode::bitwise_and, pairs, {-0x10000});
}

auto WeightsWriter::compute(const Step& step, const RunBuilder::Point& point)
    -> std::optional<Value> {
  if (!is_exact(step.dtype) && compute_dtype(step.dtype) != f32) return std::nullopt;
  if (const auto* constant = step.as<step::Constant>()) {
    if (is_exact(step.dtype)) return known({constant->value.as<std::int64_t>()}, step.dtype);
    return Value{builder_.constant(constant->value.as<float>()), digits_of(step.dtype), true};
  }
  if (product_.is_known(step, product_.line_axes))
    return known(numbers_at(step, point), step.dtype);
  if (step.is<step::Load>()) return load(step, point);
  if (step.is<step::Gather>()) return look_up(step, point);
  if (step.is<step::Cast>()) return cast(step);
  if (!step.is<step::Apply>()) return std::nullopt;
  const std::optional<Value> of_bits = apply_to_bits(step);
  return of_bits ? of_bits : apply(step);
}

std::vector<std::int64_t> WeightsWriter::numbers_at(const Step& step,
                                                    const RunBuilder::Point& point) const {
  std::vector<std::int64_t> numbers(builder_.is_same_in_lanes(step.map) ? 1 : builder_.lanes());
  std::int64_t index = RunBuilder::index(step.map, point);
  for (std::int64_t& number : numbers) {
    number = product_.known_at(step, index);
    index += step.map.strides[fused_.space.rank() - 1];
  }
  return numbers;
}

void WeightsWriter::note_range(const std::vector<std::int64_t>& numbers) {
  const auto [lowest, highest] = std::ranges::minmax(numbers);
  if (is_within(IndexRange{lowest, highest}, -kLargestExactInteger, kLargestExactInteger))
    ranges_.back() = {lowest, highest};
}

auto WeightsWriter::known(const std::vector<std::int64_t>& numbers, DType dtype)
    -> std::optional<Value> {
  const auto fits = [dtype](std::int64_t number) {
    return dtype == u32 || (std::in_range<std::int32_t>(number) && (dtype != u64 || number >= 0));
  };
  if (!std::ranges::all_of(numbers, fits)) return std::nullopt;
  note_range(numbers);
  return Value{.statement = builder_.constant({numbers.begin(), numbers.end()}, i32),
               .is_same_in_lanes = numbers.size() == 1,
               .is_word = dtype == u32};
}

auto WeightsWriter::load(const Step& step, const RunBuilder::Point& point) -> std::optional<Value> {
  const bool is_same = builder_.is_same_in_lanes(step.map);
  IndexMap map = step.map;
  if (!is_same && map.strides[fused_.space.rank() - 1] != 1) return std::nullopt;
  if (const auto table = product_.tables.find(*step.input()); table != product_.tables.end())
    note_range(table->second);
  // A small integer is all in the low half of its 64 bits.
  if (size_of(step.dtype) == 8) {
    if (!is_same || !ranges_.back()) return std::nullopt;
    map.offset *= 2;
    for (std::int64_t& stride : map.strides) stride *= 2;
  }
  const DType stored = compute_dtype(step.dtype) == i64 ? i32 : step.dtype;
  const int operand = builder_.operand(*step.input(), stored, map, point);
  builder_.prefetch_ahead_of(operand);
  return Value{builder_.read(operand), digits_of(step.dtype), is_same, step.dtype == u32};
}

// Takes a table of floats that fills one or two vectors, if no index can be out of its range.
auto WeightsWriter::look_up(const Step& step, const RunBuilder::Point& point)
    -> std::optional<Value> {
  const step::Gather& table = *step.as<step::Gather>();
  const int lanes = builder_.lanes();
  const IntegerRange& range = ranges_[step.arguments[0]];
  if (!is_float(step.dtype) || table.stride != 1 || !is_within(range, 0, table.size - 1) ||
      table.size < lanes || range->highest >= std::int64_t{2} * lanes) {
    return std::nullopt;
  }
  const int index = values_[step.arguments[0]].statement;
  const auto from = [&](std::int32_t first) {
    IndexMap map = step.map;
    map.offset += first;
    const int entries = builder_.read(
        builder_.operand(table.input, step.dtype, map, point, jit::Operand::consecutive));
    // Only the low bits of a lane's number count.
    const int lane = first % lanes == 0 ? index
                                        : builder_.apply(Opcode::subtract, i32,
                                                         {index, builder_.constant({first}, i32)});
    return builder_.apply(Special::permute, {lane, entries});
  };
  int found = from(0);
  if (range->highest >= lanes) {
    const int is_later =
        builder_.apply(Opcode::greater, i32, {index, builder_.constant({lanes - 1}, i32)});
    const int later = from(static_cast<std::int32_t>(range->highest) + 1 - lanes);
    found = builder_.apply(Opcode::where, f32, {is_later, later, found});
  }
  return Value{found, digits_of(step.dtype)};
}

auto WeightsWriter::cast(const Step& step) -> std::optional<Value> {
  const Value& x = values_[step.arguments[0]];
  const IntegerRange& range = ranges_[step.arguments[0]];
  const DType from = fused_.steps[step.arguments[0]].dtype;
  const DType to = step.dtype;
  const DType held = is_exact(from) ? i32 : f32;
  const auto converted = [&](DType dtype) {
    return Value{builder_.apply({{}, held, dtype}, {x.statement})};
  };
  if (to == boolean) return converted(boolean);
  if (is_float(from)) return is_float(to) ? std::optional(rounded(x, to)) : std::nullopt;
  if (is_float(to)) {
    // An integer of more than 24 bits would be rounded twice.
    const bool is_held = range || size_of(from) <= 2 || (to == f32 && from == i32);
    if (!is_held) return std::nullopt;
    return range ? converted(f32) : rounded(converted(f32), to);
  }
  const bool fits = range && Scalar(range->lowest).fits(to) && Scalar(range->highest).fits(to);
  if (from == boolean) return Value{builder_.apply(Opcode::abs, i32, {x.statement})};
  if (!fits && to == u64 && !x.is_word) return std::nullopt;
  if (!fits && size_of(to) < 4) return converted(to);
  return Value{.statement = x.statement, .is_word = to == u32 || (x.is_word && to != i32)};
}

// Shifts and masks, if they change nothing or work on a u32.
auto WeightsWriter::apply_to_bits(const Step& step) -> std::optional<Value> {
  if (!applies_one_of(step, {Opcode::right_shift, Opcode::bitwise_and})) return std::nullopt;
  const Value& a = values_[step.arguments[0]];
  const Value& b = values_[step.arguments[1]];
  const IntegerRange& second = ranges_[step.arguments[1]];
  if (step.as<step::Apply>()->opcode == Opcode::right_shift) {
    if (is_within(second, 0, 0)) return a;
    if (!a.is_word || !is_within(second, 0, 31)) return std::nullopt;
    return Value{.statement = builder_.apply(Special::shift_in_zeros, {a.statement, b.statement}),
                 .is_word = true};
  }
  if (!is_within(second, 0, kLargestExactInteger)) return std::nullopt;
  const std::int64_t mask = second->lowest;
  if (mask == second->highest && (mask & (mask + 1)) == 0 &&
      is_within(ranges_[step.arguments[0]], 0, mask)) {
    return a;
  }
  return Value{builder_.apply(Opcode::bitwise_and, i32, {a.statement, b.statement})};
}

auto WeightsWriter::apply(const Step& step) -> std::optional<Value> {
  const Opcode opcode = step.as<step::Apply>()->opcode;
  const auto in_lanes = [](DType dtype) { return compute_dtype(dtype) == i64 ? i32 : dtype; };
  const jit::Op op = {opcode, in_lanes(fused_.steps[step.arguments.back()].dtype),
                      in_lanes(step.dtype)};
  std::vector<int> arguments;
  arguments.reserve(step.arguments.size());
  for (const int i : step.arguments) {
    if (values_[i].is_word && !ranges_[i]) return std::nullopt;
    arguments.push_back(values_[i].statement);
  }
  const bool may_outgrow_its_lane =
      op.result != step.dtype && !ranges_.back() && opcode != Opcode::right_shift;
  if (!jit::can_compile(op) || may_outgrow_its_lane) return std::nullopt;
  Value result{builder_.apply(op, arguments)};
  if (is_exact(step.dtype)) {
    if (!needs_narrowing(opcode, op.result)) return result;
    return Value{builder_.apply({{}, i32, op.result}, {result.statement})};
  }
  if (ranges_.back()) return result;
  const auto is_short = [this](int i) { return values_[i].digits <= kBf16Digits; };
  if (opcode == Opcode::multiply && std::ranges::all_of(step.arguments, is_short)) {
    const auto varies_less = [this](int i) { return values_[i].is_same_in_lanes || !ranges_[i]; };
    const int first = varies_less(step.arguments[1]) ? 1 : 0;
    result.factors = {arguments[first], arguments[1 - first]};
  }
  return rounded(result, step.dtype);
}

auto WeightsWriter::rounded(const Value& value, DType dtype) -> Value {
  // f16 has too small a range to hold all values with few digits.
  if (dtype == f32 || (dtype == bf16 && value.digits <= kBf16Digits)) return value;
  if (dtype == f16 || !splits_)
    return {builder_.apply({{}, f32, dtype}, {value.statement}), digits_of(dtype)};
  const auto times = [this](int a, int b) { return builder_.apply(Opcode::multiply, f32, {a, b}); };
  const auto minus = [this](int a, int b) { return builder_.apply(Opcode::subtract, f32, {a, b}); };
  if (value.factors) {
    // Of a · b · (kShift + 1) - a · b · kShift, only the first product is rounded. The factors of
    // `a` serve all the vectors of its group.
    const auto [a, b] = *value.factors;
    const int down = times(a, builder_.constant(-kShift));
    return {builder_.apply(Special::multiply_add, {b, down, times(b, minus(a, down))}),
            kBf16Digits};
  }
  // This is Veltkamp's splitting.
  const int up = times(value.statement, builder_.constant(kShift + 1));
  return {minus(up, minus(up, value.statement)), kBf16Digits};
}

}  // namespace muricea::cpu
