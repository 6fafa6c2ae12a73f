#include "muricea/compiler/attention/computed_caches.h"

#include <algorithm>
#include <utility>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/passes/write_in_place.h"

namespace muricea {

std::optional<Fused> steps_from_cache(const Node& operand, const InputNumber& input_number) {
  constexpr int kMostTakenIn = 24;
  const Shape& space = operand.shape;
  const IndexMap dense = IndexMap::dense(space);
  // What is broadcast would be computed once for each copy.
  const Node& top = *through_views(space, {&operand, dense}).node;
  if (!is_pointwise(top) || top.shape.count() < space.count()) return std::nullopt;

  int taken_in = 0;
  StepWriter writer(space, [&](const Access&) { return taken_in++ < kMostTakenIn; });
  const int last = writer.write(operand);
  // Any other large value is computed whole in each run, and takes this work as its epilogue.
  const auto is_large = [&](const Node* node) { return 4 * node->shape.count() >= space.count(); };
  const auto is_computed_whole = [&](const Node* node) {
    return is_large(node) && !node->is_given() && !node->is<Overwrite>();
  };
  if (writer.has_indices() || std::ranges::none_of(writer.loaded(), is_large) ||
      std::ranges::any_of(writer.loaded(), is_computed_whole)) {
    return std::nullopt;
  }
  Fused fused = std::move(writer).finish(input_number);
  fused.stores.push_back({last, 0, dense});
  return fused;
}

}  // namespace muricea
