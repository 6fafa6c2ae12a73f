#include "muricea/graph/node.h"

#include <atomic>
#include <utility>

#include "muricea/core/error.h"

namespace muricea {

const Node& Node::of(const Expr& x) {
  if (!x.node_) throw Error("an Expr is used that was never assigned, or was moved from");
  return *x.node_;
}

Expr Node::into_expr() && {
  static std::atomic<std::uint64_t> made = 0;
  serial = made.fetch_add(1, std::memory_order_relaxed);
  Expr x;
  x.node_ = std::shared_ptr<const Node>(new Node(std::move(*this)), release);
  return x;
}

// Deleting a node releases its operands, so a long chain would overflow the stack. The outermost
// release on a thread deletes in a loop, and the nested ones only queue.
void Node::release(const Node* node) {
  thread_local std::vector<const Node*>* queue = nullptr;
  if (queue != nullptr) {
    queue->push_back(node);
    return;
  }
  std::vector<const Node*> pending;
  queue = &pending;
  delete node;
  while (!pending.empty()) {
    const Node* next = pending.back();
    pending.pop_back();
    delete next;
  }
  queue = nullptr;
}

Expr literal(const Scalar& value) {
  return Node{op::Literal{value}, value.dtype(), {}}.into_expr();
}

Expr alias(const Expr& x) {
  if (is_exact(x.dtype())) return x;
  return Node{op::Reshape{}, x.dtype(), x.shape(), {x}, {}, Node::of(x).weak}.into_expr();
}

bool is_alias(const Node& node) {
  return node.is<op::Reshape>() && node.name.empty() && node.shape == node.operand(0).shape;
}

const Node& through_aliases(const Node& node) {
  const Node* base = &node;
  while (is_alias(*base)) base = &base->operand(0);
  return *base;
}

Expr yielding_to(const Expr& x, DType dtype) {
  const Node& node = Node::of(x);
  if (!node.weak || kind_of(node.dtype) > kind_of(dtype)) return x;
  if (const auto number = literal_value(node); number && !number->fits(dtype)) return x;
  return Node{op::Cast{}, dtype, node.shape, {x}}.into_expr();
}

std::optional<Scalar> literal_value(const Node& node) {
  const Node* base = &node;
  while (base->is_view()) base = &base->operand(0);
  const auto* found = base->as<op::Literal>();
  return found != nullptr ? std::optional(found->value) : std::nullopt;
}

IndexMap view_map(const Node& view) {
  if (view.is<op::Reshape>()) return IndexMap::dense(view.shape);
  // A broadcast needs nothing more, since the operand's axes of size 1 have stride 0.
  const IndexMap source = IndexMap::dense(view.operand(0).shape);
  if (const auto* window = view.as<op::Window>()) return window_map(*window, source);
  IndexMap map = source;
  if (const auto* transpose = view.as<op::Transpose>()) {
    for (int axis = 0; axis < view.shape.rank(); ++axis) {
      map.strides[axis] = source.strides[transpose->order[axis]];
    }
  } else if (const auto* slice = view.as<op::Slice>()) {
    map.offset = slice->start * source.strides[slice->axis];
    map.strides[slice->axis] *= slice->step;
  }
  return map;
}

IndexMap window_map(const op::Window& window, const IndexMap& source) {
  IndexMap map{.offset = source.offset};
  for (std::size_t axis = 0; axis < window.coordinates.size(); ++axis) {
    const IndexMap& coordinate = window.coordinates[axis];
    map.offset += source.strides[axis] * coordinate.offset;
    for (int along = 0; along < kMaxRank; ++along) {
      map.strides[along] += source.strides[axis] * coordinate.strides[along];
    }
  }
  return map;
}

const std::shared_ptr<VariableState>& state_of(const Expr& variable) {
  return std::get<op::Variable>(Node::of(variable).op).state;
}

}  // namespace muricea
