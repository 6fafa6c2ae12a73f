#include "muricea/graph/variable.h"

#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/core/tensor_data.h"
#include "muricea/graph/node.h"

namespace muricea {

Expr variable_node(std::shared_ptr<VariableState> state) {
  const auto [dtype, shape] = state->type();
  std::string name = state->name();
  return Node{op::Variable{std::move(state)}, dtype, shape, {}, std::move(name)}.into_expr();
}

Variable::Variable(const Tensor& value, std::string name)
    : node_(variable_node(std::make_shared<VariableState>(host_copy(value), std::move(name)))) {}

Variable::operator Expr() const {
  if (Node::is_absent(node_)) {
    throw Error("a Variable is used that was never assigned, or was moved from");
  }
  return node_;
}

DType Variable::dtype() const { return state_of(*this)->type().dtype; }
const Shape& Variable::shape() const& { return state_of(*this)->type().shape; }
const std::string& Variable::name() const { return state_of(*this)->name(); }

Tensor Variable::value() const {
  const VariableStates state = {state_of(*this)};
  return snapshot(state)[0]->read(*state[0]);
}

void Variable::assign(const Tensor& value) const {
  const VariableStates state = {state_of(*this)};
  const TensorType given = {value.dtype(), value.shape()};
  if (given.dtype != dtype()) {
    fail<TypeError>("assign: {}: the tensor is {}, of another dtype", state[0]->description(),
                    given);
  }
  if (given.shape != shape()) {
    fail<ShapeError>("assign: {}: the tensor is {}, of another shape", state[0]->description(),
                     given);
  }
  const Tensor copy = host_copy(value);
  muricea::assign(state, {&copy, 1});
}

}  // namespace muricea
