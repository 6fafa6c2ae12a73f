#include "muricea/ops/attention/causal_masks.h"

#include <cstdlib>

#include "muricea/ops/support/pullback.h"

namespace muricea {
namespace {

// The elements of a node that the points of the condition read.
struct Elements {
  const Node* node;
  IndexMap map;
};

// Goes beneath views, and beneath casts that change no position or truth value.
std::optional<Elements> source_of(const Shape& space, Elements at) {
  for (;; at.node = &at.node->operand(0)) {
    const Node& node = *at.node;
    if (node.is<op::Cast>() && is_exact(node.operand(0).dtype) &&
        (node.dtype == i32 || node.dtype == i64 || node.dtype == node.operand(0).dtype)) {
      continue;
    }
    if (!node.is_view()) return at;
    const std::optional<IndexMap> map = compose(space, at.map, node.shape, view_map(node));
    if (!map) return std::nullopt;
    at.map = *map;
  }
}

// Returns a - b as a map from the space, if it is a sum of ranges and small integers.
std::optional<IndexMap> difference(const Shape& space, const Elements& comparison) {
  constexpr std::size_t kMostTerms = 12;
  constexpr std::int64_t kLargestTerm = 1 << 26;
  const auto& [compared, map] = comparison;
  std::vector<std::pair<Elements, int>> terms = {{{&compared->operand(0), map}, 1},
                                                 {{&compared->operand(1), map}, -1}};
  IndexMap sum;
  for (std::size_t next = 0; next < terms.size(); ++next) {
    const int sign = terms[next].second;
    const std::optional<Elements> term = source_of(space, terms[next].first);
    if (!term || terms.size() > kMostTerms) return std::nullopt;
    const Node& node = *term->node;
    if (node.dtype != i32 && node.dtype != i64) return std::nullopt;
    if (node.is(Opcode::add) || node.is(Opcode::subtract)) {
      terms.emplace_back(Elements{&node.operand(0), term->map}, sign);
      terms.emplace_back(Elements{&node.operand(1), term->map},
                         node.is(Opcode::add) ? sign : -sign);
    } else if (const auto number = literal_value(node);
               number && std::abs(number->as<double>()) <= kLargestTerm) {
      sum.offset += sign * number->as<std::int64_t>();
    } else if (node.is<op::Range>() && node.shape.count() <= kLargestTerm) {
      sum.offset += sign * term->map.offset;
      for (int axis = 0; axis < space.rank(); ++axis)
        sum.strides[axis] += sign * term->map.strides[axis];
    } else {
      return std::nullopt;
    }
  }
  return sum;
}

}  // namespace

std::optional<bool> value_on_lower_triangle(const Node& condition) {
  const Shape& space = condition.shape;
  std::optional<Elements> at = source_of(space, {&condition, IndexMap::dense(space)});
  bool is_negated = false;
  // `tril` of true values is where(comparison, true, false).
  while (at && at->node->dtype == boolean) {
    const Node& node = *at->node;
    const bool repeats = node.is(Opcode::where) && known_number(node.operands[1]) == 1 &&
                         known_number(node.operands[2]) == 0;
    if (!repeats && !node.is(Opcode::logical_not)) break;
    is_negated = is_negated == repeats;
    at = source_of(space, {&node.operand(0), at->map});
  }
  if (!at) return std::nullopt;
  const bool is_strict = at->node->is(Opcode::less) || at->node->is(Opcode::greater);
  const bool is_less = at->node->is(Opcode::less) || at->node->is(Opcode::less_equal);
  if (!is_strict && !is_less && !at->node->is(Opcode::greater_equal)) return std::nullopt;
  const std::optional<IndexMap> gap = difference(space, *at);
  if (!gap || gap->varies(0, space.rank() - 2)) return std::nullopt;

  // The comparison is now slope · (j - i) + excess ≤ 0.
  const int sign = is_less ? 1 : -1;
  const std::int64_t slope = sign * gap->strides[space.rank() - 1];
  const std::int64_t excess = sign * gap->offset + (is_strict ? 1 : 0);
  if (sign * gap->strides[space.rank() - 2] != -slope) return std::nullopt;
  if (slope == 1 && excess == 0) return !is_negated;
  return slope == -1 && excess == 1 ? std::optional(is_negated) : std::nullopt;
}

}  // namespace muricea
