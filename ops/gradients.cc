#include "muricea/ops/gradients.h"
#include "muricea/ops/named_by_caller.h"

#include <algorithm>
#include <array>
#include <utility>

#include "muricea/core/tensor_data.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/backward.h"
#include "muricea/ops/checks.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/derivatives.h"
#include "muricea/ops/elementwise.h"

namespace muricea {
namespace {

bool same_tensor(const Expr& x, const Expr& y) {
  const auto* a = Node::of(x).as<op::Constant>();
  const auto* b = Node::of(y).as<op::Constant>();
  return a != nullptr && b != nullptr && &TensorData::of(a->tensor) == &TensorData::of(b->tensor);
}

// Refuses a constant that the outputs use only through another conversion of its Tensor.
void require_no_twin(std::string_view caller, std::span<const Expr> order, const Expr& x) {
  if (!Node::of(x).is<op::Constant>()) return;
  if (!one_of(order)(Node::of(x)) &&
      std::ranges::any_of(order, [&x](const Expr& y) { return same_tensor(x, y); })) {
    Call(caller, x).refuse<Error>(
        "each use of a Tensor is a constant of its own; convert it to an Expr once, and use that");
  }
}

// Refuses a value from inside one of the outputs' loops, which has another gradient in each step.
void require_outside_loops(std::string_view caller, std::span<const Expr> order, const Expr& x) {
  std::vector<Expr> states;
  for (const Expr& each : order) {
    if (const auto* loop = Node::of(each).as<op::Loop>()) {
      states.insert(states.end(), loop->body->states.begin(), loop->body->states.end());
    }
  }
  if (states.empty()) return;
  const NodeTest is_state = one_of(states);
  for (const Expr& source : topological_order({&x, 1})) {
    if (is_state(Node::of(source))) require_no_parameter(caller, Node::of(source));
  }
}

bool is_plain_number(const Expr& x) { return Node::of(x).is<op::Literal>() && Node::of(x).weak; }

void require_differentiable(std::string_view caller, const Expr& x) {
  if (is_exact(x.dtype())) {
    Call(caller, x).refuse<TypeError>("integers and booleans have no gradient");
  }
}

// Absent for what the outputs do not depend on.
std::vector<Expr> backward(std::string_view caller, std::span<const Expr> outputs,
                           std::span<const Expr> xs, std::span<const Expr> output_gradients) {
  for (const Expr& x : xs) {
    require_differentiable(caller, x);
    if (is_plain_number(x)) {
      Call(caller, x).refuse<TypeError>(
          "a C++ number has no gradient; give it a dtype first, as in cast(100.0, f64)");
    }
  }
  std::vector<Expr> gradients = sweep_back(caller, outputs, output_gradients, xs);
  std::vector<Expr> order;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    if (!Node::is_absent(gradients[i])) continue;
    if (order.empty()) order = topological_order(outputs);
    require_no_twin(caller, order, xs[i]);
    require_outside_loops(caller, order, xs[i]);
  }
  return gradients;
}

std::vector<Expr> with_zeros(std::vector<Expr> gradients, std::span<const Expr> xs) {
  for (std::size_t i = 0; i < xs.size(); ++i) {
    if (Node::is_absent(gradients[i])) gradients[i] = zeros(xs[i].shape(), xs[i].dtype());
  }
  return gradients;
}

}  // namespace

std::vector<Expr> grad_or_absent(std::string_view caller, const Expr& loss,
                                 std::span<const Expr> xs) {
  const Call call(caller, loss);
  if (!loss.shape().empty()) {
    call.refuse<ShapeError>("the loss is not a scalar; take its sum or mean, or use vjp");
  }
  if (kind_of(loss.dtype()) != Kind::floating) call.refuse<TypeError>("the loss is not a float");
  return backward(caller, {&loss, 1}, xs, std::array{ones({}, loss.dtype())});
}

std::vector<Expr> grad(const Expr& loss, const std::vector<Expr>& xs) {
  return with_zeros(grad_or_absent("grad", loss, xs), xs);
}

std::vector<Expr> vjp(const std::vector<Expr>& outputs, const std::vector<Expr>& xs,
                      const std::vector<Expr>& output_gradients) {
  if (outputs.size() != output_gradients.size()) {
    fail<ShapeError>("vjp: the outputs number {}, and their gradients {}", outputs.size(),
                     output_gradients.size());
  }
  std::vector<Expr> given;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::array pair = {outputs[i], output_gradients[i]};
    const Call call("vjp", pair);
    require_differentiable("vjp", pair[0]);
    if (pair[0].shape() != pair[1].shape()) {
      call.refuse<ShapeError>("output {} and its gradient differ in shape", i);
    }
    if (pair[0].dtype() != pair[1].dtype() && !Node::of(pair[1]).weak) {
      call.refuse<TypeError>("output {} and its gradient differ in dtype", i);
    }
    given.push_back(cast(pair[1], pair[0].dtype()));
  }
  return with_zeros(backward("vjp", outputs, xs, given), xs);
}

Expr stop_gradient(const Expr& x) {
  return is_exact(x.dtype()) || is_plain_number(x) ? x : derived("stop_gradient", x, {}, {});
}

Expr with_derivative(const Expr& value, const std::vector<Expr>& operands, Derivative derivative) {
  if (!derivative) Call("with_derivative", value).refuse<Error>("the derivative is empty");
  return derived("with_derivative", value, operands, std::move(derivative), /*opaque=*/true);
}

}  // namespace muricea
