#include "muricea/compiler/fusion/epilogue_ends.h"

#include <algorithm>
#include <vector>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/ops/convolution/channels_last.h"

namespace muricea {
namespace {

bool gives_unrounded_sums(const Node& node) {
  const op::ConvolutionFields* fields = node.as<op::Convolution>();
  if (fields == nullptr) fields = node.as<op::ChannelsLastConvolution>();
  return fields != nullptr && fields->gives != ConvolutionTensor::weight &&
         is_half(node.operand(0).dtype);
}

bool is_read_across(const Expr& x) {
  const Shape& shape = x.shape();
  const IndexMap map = through_views(shape, {&Node::of(x), IndexMap::dense(shape)}).map;
  int last = shape.rank() - 1;
  while (last > 0 && shape[last] == 1) --last;
  return last >= 0 && std::abs(map.strides[last]) > 1;
}

}  // namespace

NodeSet epilogue_ends(std::span<const Expr> order) {
  const auto first = std::ranges::find_if(order, gives_unrounded_sums, &Node::of);
  NodeMap<int> users;
  for (const Expr& x : std::span(first, order.end())) {
    const Exprs& operands = Node::of(x).operands;
    for (auto each = operands.begin(); each != operands.end(); ++each) {
      const auto is_same = [&](const Expr& y) { return &Node::of(y) == &Node::of(*each); };
      if (!is_pointwise(Node::of(x)) || std::none_of(operands.begin(), each, is_same))
        ++users[Node::of(*each)];
    }
  }

  // A chain goes from a convolution through values that have one user each. Where two meet, the
  // later convolution goes on, since the earlier one has been stored by then.
  NodeMap<std::size_t> chain_of;
  std::vector<const Node*> ends;
  for (const Expr& x : std::span(first, order.end())) {
    const Node& node = Node::of(x);
    if (gives_unrounded_sums(node)) {
      chain_of[node] = ends.size();
      ends.push_back(nullptr);
    }
    if (!is_pointwise(node) && !node.is<op::Reshape>()) continue;
    std::optional<std::size_t> chain;
    for (const Expr& operand : node.operands) {
      const std::size_t* own = chain_of.find(Node::of(operand));
      if (own != nullptr && users[Node::of(operand)] == 1)
        chain = std::max(*own, chain.value_or(0));
    }
    if (!chain || std::ranges::any_of(node.operands, is_read_across)) continue;
    chain_of[node] = *chain;
    if (is_half(node.dtype) && is_pointwise(node)) ends[*chain] = &node;
  }
  NodeSet found;
  for (const Node* end : ends) {
    if (end != nullptr) found.insert(*end);
  }
  return found;
}

}  // namespace muricea
