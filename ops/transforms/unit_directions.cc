#include "muricea/ops/transforms/unit_directions.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "muricea/graph/loop.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/pushforward.h"

namespace muricea {

std::optional<UnitDirections::Selection> UnitDirections::selection_in(const TangentTerm& term,
                                                                      int axis) const {
  const Node* node = &through_aliases(Node::of(term.source));
  const std::int64_t length = node->shape[axis];
  if (node->shape.rank() == kMaxRank) return std::nullopt;
  while (node->is<op::Broadcast>()) node = &through_aliases(node->operand(0));
  if (node->shape[axis] != length || node->shape.count() != length) return std::nullopt;

  std::vector<std::int64_t> elements(length);
  std::iota(elements.begin(), elements.end(), 0);
  for (; node != &Node::of(direction_); node = &node->operand(0)) {
    // The others could give one element twice.
    if (!node->is_view() || node->is<op::Window>() ||
        node->shape.count() > node->operand(0).shape.count()) {
      return std::nullopt;
    }
    const IndexMap map = view_map(*node);
    for (std::int64_t& element : elements) element = index_at(node->shape, map, element);
  }
  return Selection{term.factor, std::move(elements)};
}

// Removes the first selection and all that share no element with those before, and returns their
// sum.
Expr UnitDirections::take_disjoint(std::vector<Selection>& selections, int axis) {
  constexpr std::int64_t kUnused = -1;
  std::vector<std::int64_t> places(count(), kUnused);
  const auto is_free = [&places](std::int64_t element) { return places[element] == kUnused; };
  Exprs factors;
  std::int64_t length = 0;
  for (Selection& each : std::exchange(selections, {})) {
    if (!std::ranges::all_of(each.elements, is_free)) {
      selections.push_back(std::move(each));
      continue;
    }
    for (const std::int64_t element : each.elements) places[element] = length++;
    factors.push_back(each.factor);
  }

  TensorType one = Node::of(factors[0]).type();
  one.shape[axis] = 1;
  if (length < count()) factors.push_back(zeros(one.shape, one.dtype));
  std::ranges::replace(places, kUnused, length);
  Expr all = concat(factors, axis);
  if (length < count() || !std::ranges::is_sorted(places))
    all = take(all, tensor<std::int64_t>({count()}, places), axis);
  Expr sum = parameter("a column of a Jacobian", {all.dtype(), one.shape});
  batch_.replace(sum, swapaxes(expand_dims(all, 0), 0, axis + 1));
  return sum;
}

Expr UnitDirections::take_sum(std::vector<TangentTerm>& terms, int axis) {
  std::vector<Selection> selections;
  for (TangentTerm& term : std::exchange(terms, {})) {
    if (std::optional<Selection> selection = selection_in(term, axis)) {
      selections.push_back(std::move(*selection));
    } else {
      terms.push_back(std::move(term));
    }
  }
  std::ranges::stable_sort(selections, {}, [](const Selection& each) { return each.elements[0]; });
  Expr total;
  while (!selections.empty()) total = sum_of_terms(total, take_disjoint(selections, axis));
  return total;
}

}  // namespace muricea
