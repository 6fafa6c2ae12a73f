#include "muricea/graph/node.h"

#include <atomic>
#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/graph/equal_nodes.h"
#include "muricea/graph/precise.h"

namespace muricea {

namespace {

std::atomic<std::uint64_t> nodes_made = 0;

struct HeldNode {
  Node node;
  HeldNode* next_to_destroy = nullptr;
};

// Destroying a node releases its operands, so a long chain would overflow the stack. The outermost
// call on a thread destroys the others in a loop, and the nested ones only queue. The queue runs
// through the nodes themselves, since this may be happening because memory has run out.
void destroy(HeldNode* held) noexcept {
  thread_local HeldNode* queue = nullptr;
  thread_local bool is_emptying = false;
  held->next_to_destroy = std::exchange(queue, held);
  if (std::exchange(is_emptying, true)) return;
  while (queue != nullptr) delete std::exchange(queue, queue->next_to_destroy);
  is_emptying = false;
}

}  // namespace

const Node& Node::refuse_absent() {
  throw Error("an Expr is used that was never assigned, or was moved from");
}

std::uint64_t Node::next_serial() { return nodes_made.load(std::memory_order_relaxed); }

// NOLINTNEXTLINE(misc-no-recursion): a precise form has none of its own
Expr Node::into_expr() && {
  use_precise_operands(*this);
  if (std::optional<Node> twin = precise_form_of(*this)) precise = std::move(*twin).into_expr();
  serial = nodes_made.fetch_add(1, std::memory_order_relaxed);
  records_beneath = Searched::bit_of(op);
  forms_beneath = bit_of(op.traits().form);
  updates_beneath = updates != nullptr;
  for (const Expr& x : operands) {
    records_beneath |= of(x).records_beneath;
    forms_beneath |= of(x).forms_beneath;
    updates_beneath = updates_beneath || of(x).updates_beneath;
  }
  fingerprint = fingerprint_of(*this);
  const std::shared_ptr<HeldNode> held(new HeldNode{std::move(*this)}, destroy);
  Expr x;
  x.node_ = {held, &held->node};
  return x;
}

std::vector<TensorType> operand_types(const Node& node) {
  std::vector<TensorType> types;
  types.reserve(node.operands.size());
  for (const Expr& x : node.operands) types.push_back(Node::of(x).type());
  return types;
}

std::vector<TensorType> result_types(const Node& node) {
  return node.has_several_results() ? node.results : std::vector{node.type()};
}

Exprs results_of(const Expr& x) {
  if (!Node::of(x).has_several_results()) return {x};
  Exprs results;
  for (const auto& [dtype, shape] : Node::of(x).results)
    results.push_back(Node{op::Result{results.size()}, dtype, shape, {x}}.into_expr());
  return results;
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

bool yields(const Node& node) { return node.weak && (node.dtype != i64 || literal_value(node)); }

Expr yielding_to(const Expr& x, DType dtype) {
  const Node& node = Node::of(x);
  if (has_precise_form(x) && dtype == precise_dtype(x.dtype())) return node.precise;
  if (!(is_exact(dtype) ? yields(node) : node.weak) || kind_of(node.dtype) > kind_of(dtype))
    return x;
  if (const auto number = literal_value(node); number && !number->fits(dtype)) return x;
  return Node{op::Cast{}, dtype, node.shape, {x}}.into_expr();
}

std::optional<Scalar> literal_value(const Node& node) {
  const Node* base = &node;
  // Stop at a node with attached updates, since a caller that used only the number would lose them.
  while (base->is_view() && !base->updates) base = &base->operand(0);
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
  return Node::of(variable).as<op::Variable>()->state;
}

}  // namespace muricea
