#include "muricea/ops/support/checks.h"

#include <algorithm>

#include "muricea/graph/describe.h"
#include "muricea/graph/precise.h"

namespace muricea {

Call::Call(std::string_view name, std::span<const Expr> operands)
    : name_(name), operands_(operands) {
  const auto absent = std::ranges::find_if(operands, Node::is_absent);
  if (absent != operands.end()) {
    fail<Error>("{}: operand {} is an Expr that was never assigned, or was moved from", name,
                absent - operands.begin());
  }
  names_no_float_ = std::ranges::none_of(operands, is_named_float);
}

std::string Call::preamble() const {
  constexpr std::size_t kMostShown = 4;
  std::string text = format("{}: ", name_);
  if (operands_.empty()) return text;
  const std::size_t listed = operands_.size() <= kMostShown ? operands_.size() - 1 : kMostShown - 1;
  text += join(operands_.first(listed), ", ", describe) + (listed > 0 ? " and " : "");
  const std::size_t left = operands_.size() - listed;
  return text + (left == 1 ? describe(operands_.back()) : format("{} more", left)) + ": ";
}

int Call::axis(std::int64_t axis, int rank) const {
  if (axis < -rank || axis >= rank)
    refuse<ShapeError>("there is no axis {} in rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet Call::axes(const Axes& axes, int rank) const {
  AxisSet set;
  for (const std::int64_t given : axes) {
    const int position = axis(given, rank);
    if (set[position]) refuse<ShapeError>("the axes {} name axis {} twice", axes, position);
    set[position] = true;
  }
  return set;
}

Shape Call::broadcast(const Shape& a, const Shape& b) const {
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
      refuse<ShapeError>("the sizes {} and {} do not broadcast: they differ and neither is 1",
                         a[axis], b[axis]);
    }
    result[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  require_shape(result);
  return result;
}

void Call::require_arithmetic(Domain domain) const {
  for (const Expr& x : operands_) {
    if (is_in(domain, x.dtype())) continue;
    if (domain == Domain::integer) refuse<TypeError>("it takes only integers and booleans");
    refuse<TypeError>("complex operands are not supported");
  }
}

void Call::require_shape(const Shape& shape) const {
  if (const auto fault = shape_fault(shape)) refuse<ShapeError>("{}", *fault);
}

void Call::require_rank(int rank) const {
  if (rank > kMaxRank) {
    refuse<ShapeError>("the result would have {} axes, and the most is {}", rank, kMaxRank);
  }
}

}  // namespace muricea
