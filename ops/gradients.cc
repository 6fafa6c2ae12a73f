#include "muricea/ops/gradients.h"

#include <array>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "muricea/core/tensor_data.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/checks.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/derivatives.h"
#include "muricea/ops/elementwise.h"

namespace muricea {
namespace {

// One sweep from the outputs to the chosen nodes.
class Backward {
 public:
  Backward(std::string_view caller, std::span<const Expr> outputs, std::span<const Expr> xs)
      : caller_(caller), order_(topological_order(outputs)) {
    for (const Expr& x : xs) chosen_.try_emplace(&Node::of(x));
    for (const Expr& x : order_) {
      const Node& node = Node::of(x);
      const auto varies = [this](const Expr& operand) { return is_varying(operand); };
      if (!is_exact(node.dtype) && (!as_chosen(node).empty() ||
                                    std::ranges::any_of(differentiated_operands(node), varies))) {
        varying_.insert(&node);
      }
    }
  }

  void receive(const Expr& x, const Expr& gradient) {
    if (is_varying(x) && x.shape().count() > 0) accumulate(pending_[&Node::of(x)], gradient);
  }

  void sweep() {
    for (const Expr& x : std::views::reverse(order_)) {
      const auto received = pending_.extract(&Node::of(x));
      if (received.empty()) continue;
      for (Expr* total : as_chosen(Node::of(x))) accumulate(*total, received.mapped());
      pass_on(x, received.mapped());
    }
  }

  Expr gradient_of(const Expr& x) const {
    const Expr& total = chosen_.at(&Node::of(x));
    if (!Node::is_absent(total)) return total;
    if (!is_varying(x) &&
        std::ranges::any_of(order_, [&x](const Expr& y) { return same_tensor(x, y); })) {
      Call(caller_, x)
          .refuse<Error>(
              "each use of a Tensor is a constant of its own; convert it to an Expr once, and use "
              "that");
    }
    return zeros(x.shape(), x.dtype());
  }

 private:
  static bool same_tensor(const Expr& x, const Expr& y) {
    const auto* a = Node::of(x).as<op::Constant>();
    const auto* b = Node::of(y).as<op::Constant>();
    return a != nullptr && b != nullptr && &TensorData::of(a->tensor) == &TensorData::of(b->tensor);
  }

  static void accumulate(Expr& total, const Expr& more) {
    total = Node::is_absent(total) ? more : total + more;
  }

  bool is_varying(const Expr& x) const { return varying_.contains(&Node::of(x)); }

  // The totals that the node's gradient counts towards: its own, and its original's.
  std::vector<Expr*> as_chosen(const Node& node) {
    std::vector<Expr*> totals;
    const Node* original = Node::is_absent(node.original) ? nullptr : &Node::of(node.original);
    for (const Node* each : {&node, original}) {
      if (const auto found = chosen_.find(each); found != chosen_.end()) {
        totals.push_back(&found->second);
      }
    }
    return totals;
  }

  void pass_on(const Expr& x, const Expr& gradient) {
    const std::span<const Expr> operands = differentiated_operands(Node::of(x));
    if (std::ranges::none_of(operands, [this](const Expr& each) { return is_varying(each); })) {
      return;
    }
    const std::vector<Expr> gradients = operand_gradients(caller_, x, gradient);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!Node::is_absent(gradients[i])) receive(operands[i], gradients[i]);
    }
  }

  std::string_view caller_;
  std::vector<Expr> order_;
  std::unordered_map<const Node*, Expr> chosen_;
  std::unordered_set<const Node*> varying_;
  std::unordered_map<const Node*, Expr> pending_;
};

bool is_plain_number(const Expr& x) { return Node::of(x).is<op::Literal>() && Node::of(x).weak; }

void require_differentiable(std::string_view caller, const Expr& x) {
  if (is_exact(x.dtype())) {
    Call(caller, x).refuse<TypeError>("integers and booleans have no gradient");
  }
}

std::vector<Expr> backward(std::string_view caller, std::span<const Expr> outputs,
                           std::span<const Expr> xs, std::span<const Expr> output_gradients) {
  for (const Expr& x : xs) {
    require_differentiable(caller, x);
    if (is_plain_number(x)) {
      Call(caller, x).refuse<TypeError>(
          "a C++ number has no gradient; give it a dtype first, as in cast(100.0, f64)");
    }
  }
  Backward pass(caller, outputs, xs);
  for (std::size_t i = 0; i < outputs.size(); ++i) pass.receive(outputs[i], output_gradients[i]);
  pass.sweep();
  std::vector<Expr> gradients;
  gradients.reserve(xs.size());
  for (const Expr& x : xs) gradients.push_back(pass.gradient_of(x));
  return gradients;
}

}  // namespace

std::vector<Expr> grad(const Expr& loss, const std::vector<Expr>& xs) {
  const Call call("grad", loss);
  if (!loss.shape().empty()) {
    call.refuse<ShapeError>("the loss is not a scalar; take its sum or mean, or use vjp");
  }
  if (kind_of(loss.dtype()) != Kind::floating) call.refuse<TypeError>("the loss is not a float");
  return backward("grad", {&loss, 1}, xs, std::array{ones({}, loss.dtype())});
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
  return backward("vjp", outputs, xs, given);
}

Expr stop_gradient(const Expr& x) {
  return is_exact(x.dtype()) || is_plain_number(x) ? x : derived("stop_gradient", x, {}, {});
}

Expr with_derivative(const Expr& value, const std::vector<Expr>& operands, Derivative derivative) {
  if (!derivative) Call("with_derivative", value).refuse<Error>("the derivative is empty");
  return derived("with_derivative", value, operands, std::move(derivative));
}

}  // namespace muricea
