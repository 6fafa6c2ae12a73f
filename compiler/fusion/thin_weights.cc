#include "muricea/compiler/fusion/thin_weights.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/vm/ir/thin_matmul.h"
#include "muricea/vm/ir/unpacked_weights.h"

namespace muricea {
namespace {

constexpr std::size_t kMostVisited = 64;

// A shape is known by the sizes of its blocks: the products of its last axes, for each number of
// those.
using BlockSizes = std::set<std::int64_t, std::greater<>>;

BlockSizes with_blocks_of(BlockSizes sizes, const Shape& shape) {
  for (int axis = 0; axis <= shape.rank(); ++axis)
    sizes.insert(sub_shape(shape, axis, shape.rank()).count());
  return sizes;
}

bool is_one_shape(const BlockSizes& sizes) {
  const auto is_ragged = [](std::int64_t outer, std::int64_t inner) { return outer % inner != 0; };
  return std::ssize(sizes) < kMaxRank &&
         std::ranges::adjacent_find(sizes, is_ragged) == sizes.end();
}

}  // namespace

const Node* thin_weights_of(const Node& matmul) {
  const Matmul lowered = matmul_of(matmul, Precision::full);
  const std::optional<ThinView> view = as_thin(lowered);
  if (!view && !may_unpack_weights(lowered)) return nullptr;
  const Node& weights =
      through_reshapes(*matrix_access(matmul.operand(view ? view->weights : 1)).node);
  const bool is_computed = view ? is_pointwise(weights) : unpacks_integers(weights);
  return is_computed && weights.shape.count() >= kFewestThinWeights ? &weights : nullptr;
}

bool unpacks_integers(const Node& node) {
  constexpr std::int64_t kMostPerInteger = 32;
  if (!is_pointwise(node)) return false;
  std::vector<const Node*> found = {&node};
  for (std::size_t i = 0; i < std::min(found.size(), kMostVisited); ++i) {
    const Node& each = *found[i];
    // A comparison, as in a one-hot matrix, unpacks nothing.
    if (each.dtype == boolean || each.shape.count() < node.shape.count() / kMostPerInteger)
      continue;
    if (each.is_given() && kind_of(each.dtype) == Kind::integer) return true;
    if (!is_pointwise(each) && !each.is<op::Reshape>() && !each.is<op::Broadcast>()) continue;
    for (const Expr& x : each.operands) found.push_back(&Node::of(x));
  }
  return false;
}

Shape space_for_weights(const Node& weights) {
  BlockSizes sizes = with_blocks_of({}, weights.shape);
  std::vector<const Node*> found = {&weights};
  for (std::size_t i = 0; i < std::min(found.size(), kMostVisited); ++i) {
    const Node& node = *found[i];
    if (node.is<op::Broadcast>()) {
      if (BlockSizes finer = with_blocks_of(sizes, node.shape); is_one_shape(finer)) sizes = finer;
    }
    if (!is_pointwise(node) && !node.is<op::Reshape>() && !node.is<op::Gather>()) continue;
    for (const Expr& x : node.operands) {
      if (x.shape().count() == weights.shape.count()) found.push_back(&Node::of(x));
    }
  }
  Shape space;
  for (auto outer = sizes.begin(); *outer > 1; ++outer) space.push_back(*outer / *std::next(outer));
  return space;
}

}  // namespace muricea
