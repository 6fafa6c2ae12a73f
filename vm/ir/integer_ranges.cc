#include "muricea/vm/ir/integer_ranges.h"

#include <algorithm>
#include <cmath>

namespace muricea {
namespace {

IntegerRange range_of_dtype(DType dtype) {
  if (dtype == boolean) return IndexRange{0, 1};
  if (dtype == u8) return IndexRange{0, UINT8_MAX};
  if (dtype == i8) return IndexRange{INT8_MIN, INT8_MAX};
  return std::nullopt;
}

IntegerRange range_of_constant(const Scalar& value) {
  const auto number = value.as<double>();
  if (!(std::abs(number) <= kLargestExactInteger) || number != std::trunc(number))
    return std::nullopt;
  return IndexRange{static_cast<std::int64_t>(number), static_cast<std::int64_t>(number)};
}

// The range of the op's results, if they are neither wrapped nor rounded.
IntegerRange range_of_op(Opcode opcode, const IntegerRange& a, const IntegerRange& b) {
  const auto is_natural = [](const IntegerRange& range) { return range && range->lowest >= 0; };
  if (opcode == Opcode::bitwise_and && (is_natural(a) || is_natural(b))) {
    return IndexRange{0, std::min(is_natural(a) ? a->highest : INT64_MAX,
                                  is_natural(b) ? b->highest : INT64_MAX)};
  }
  if (!a || !b) return std::nullopt;
  switch (opcode) {
    case Opcode::add: return IndexRange{a->lowest + b->lowest, a->highest + b->highest};
    case Opcode::subtract: return IndexRange{a->lowest - b->highest, a->highest - b->lowest};
    case Opcode::where:
      return IndexRange{std::min(a->lowest, b->lowest), std::max(a->highest, b->highest)};
    case Opcode::right_shift:
      if (!is_natural(a) || !is_within(b, 0, 32)) return std::nullopt;
      return IndexRange{0, a->highest >> b->lowest};
    default: return std::nullopt;
  }
}

}  // namespace

IntegerRange integer_range(const Step& step, std::span<const IntegerRange> earlier) {
  if (kind_of(step.dtype) == Kind::complex) return std::nullopt;
  const std::vector<int>& arguments = step.arguments;
  IntegerRange found;
  if (const auto* constant = step.as<step::Constant>()) {
    found = range_of_constant(constant->value);
  } else if (step.is<step::Cast>()) {
    found = earlier[arguments[0]];
  } else if (step.is<step::Apply>() && arguments.size() >= 2) {
    found = range_of_op(step.as<step::Apply>()->opcode, earlier[arguments[arguments.size() - 2]],
                        earlier[arguments.back()]);
  }
  const bool is_held = is_within(found, -kLargestExactInteger, kLargestExactInteger) &&
                       step.dtype != boolean && Scalar(found->lowest).fits(step.dtype) &&
                       Scalar(found->highest).fits(step.dtype);
  return is_held ? found : range_of_dtype(step.dtype);
}

}  // namespace muricea
