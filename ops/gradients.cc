#include "muricea/ops/gradients.h"
#include "muricea/ops/support/named_by_caller.h"

#include <algorithm>
#include <array>
#include <utility>

#include "muricea/graph/carried_updates.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/precise.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/batching/exact_zeros.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/signature.h"
#include "muricea/ops/transforms/backward.h"
#include "muricea/ops/transforms/forward.h"
#include "muricea/ops/transforms/gradient_sum.h"
#include "muricea/ops/transforms/occurrences.h"
#include "muricea/ops/transforms/unit_directions.h"

namespace muricea {
namespace {

// Rejects a value from inside one of the outputs' loops, since its gradient differs in each step.
void require_outside_loops(std::string_view caller, std::span<const Expr> order, const Expr& x) {
  std::vector<Expr> states;
  for (const Expr& each : order) {
    if (const auto* loop = Node::of(each).as<op::Loop>()) {
      states.insert(states.end(), loop->body->states.begin(), loop->body->states.end());
      states.insert(states.end(), loop->body->slices.begin(), loop->body->slices.end());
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

[[noreturn]] void refuse_stranger(std::string_view caller, std::span<const Expr> order,
                                  const Expr& x) {
  require_outside_loops(caller, order, x);
  Call(caller, x).refuse<Error>(
      "it is not an input or a Variable, and nothing that is differentiated was computed from it "
      "or from an equal value");
}

// Sums the gradients of all occurrences of x, in x's dtype. The gradient of an f64 twin stays f64,
// and becomes the twin of the sum.
Expr total_for(const Expr& x, std::span<const Expr> gradients) {
  GradientSum sum;
  DType dtype = x.dtype();
  for (const Expr& gradient : gradients) {
    if (Node::is_absent(gradient)) continue;
    sum.add({gradient});
    if (has_precise_form(x)) dtype = promote(dtype, gradient.dtype());
  }
  if (sum.empty()) return {};
  const Expr total = std::move(sum).total({dtype, x.shape()}).value;
  return dtype == x.dtype() ? total : unnamed_float(total, x.dtype());
}

// Returns the occurrences of each of `xs` among the nodes in `order`, and refuses any that has
// none.
std::vector<Exprs> checked_occurrences(std::string_view caller, std::span<const Expr> xs,
                                       std::span<const Expr> order) {
  for (const Expr& x : xs) {
    require_differentiable(caller, x);
    if (is_plain_number(x)) {
      Call(caller, x).refuse<TypeError>(
          "a C++ number has no gradient; give it a dtype first, as in cast(100.0, f64)");
    }
  }
  std::vector<Exprs> meant = occurrences(caller, xs, order);
  for (std::size_t i = 0; i < xs.size(); ++i) {
    if (meant[i].empty() && xs[i].shape().count() > 0) refuse_stranger(caller, order, xs[i]);
  }
  return meant;
}

// Checks the gradients or tangents that a caller gives for some values, and converts them.
Exprs checked_seeds(std::string_view caller, const Exprs& values, std::string_view value_name,
                    const Exprs& seeds, std::string_view seed_name) {
  if (values.size() != seeds.size()) {
    fail<ShapeError>("{}: the {}s number {}, and their {}s {}", caller, value_name, values.size(),
                     seed_name, seeds.size());
  }
  Exprs given;
  given.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::array pair = {values[i], seeds[i]};
    const Call call(caller, pair);
    require_differentiable(caller, pair[0]);
    if (pair[0].shape() != pair[1].shape()) {
      call.refuse<ShapeError>("{} {} and its {} differ in shape", value_name, i, seed_name);
    }
    const bool yields =
        Node::of(pair[1]).weak ||
        (has_precise_form(pair[1]) && pair[0].dtype() == precise_dtype(pair[1].dtype()));
    if (pair[0].dtype() != pair[1].dtype() && !yields) {
      call.refuse<TypeError>("{} {} and its {} differ in dtype", value_name, i, seed_name);
    }
    given.push_back(promote_to(call, pair[1], pair[0].dtype()));
  }
  return given;
}

// Returns the gradient of each of `xs`, or an empty Expr if the outputs do not depend on it.
std::vector<Expr> backward(std::string_view caller, std::span<const Expr> outputs,
                           std::span<const Expr> xs, const std::vector<Expr>& seeds,
                           bool may_be_zero) {
  const std::vector<Expr> order = topological_order(outputs);
  const std::vector<Exprs> meant = checked_occurrences(caller, xs, order);
  std::vector<Expr> all;
  for (const Exprs& each : meant) all.insert(all.end(), each.begin(), each.end());
  // A Graph may use only the gradients, so the outputs' attached updates go on the seeds too.
  const std::vector<Update> carried = carried_by(order);
  std::vector<Gradient> given;
  given.reserve(seeds.size());
  for (const Expr& seed : seeds) {
    given.push_back({.value = carrying(seed, carried),
                     .hides = may_be_zero,
                     .masked = may_be_zero ? Masked::anything : Masked::nothing});
  }

  const std::vector<Expr> found = sweep_back(caller, outputs, given, all, {});
  std::vector<Expr> gradients;
  for (std::size_t i = 0, first = 0; i < xs.size(); first += meant[i++].size()) {
    gradients.push_back(total_for(xs[i], std::span(found).subspan(first, meant[i].size())));
    if (Node::is_absent(gradients[i]) && Node::of(xs[i]).is<op::Parameter>()) {
      require_outside_loops(caller, order, xs[i]);
    }
  }
  return gradients;
}

// Returns the tangent of each output, or an empty Expr if it does not depend on `xs`.
Exprs forward(std::string_view caller, const Exprs& outputs, const Exprs& xs, const Exprs& seeds,
              UnitDirections* units) {
  const Exprs order = topological_order(outputs);
  const std::vector<Exprs> meant = checked_occurrences(caller, xs, order);
  Exprs all;
  std::vector<Tangent> given;
  Exprs own_seeds;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    for (const Expr& x : meant[i]) {
      all.push_back(x);
      own_seeds.push_back(alias(convert(seeds[i], tangent_type(x).dtype)));
      given.push_back({.value = own_seeds.back(), .is_finite = true});
    }
    if (Node::of(xs[i]).is<op::Parameter>()) require_outside_loops(caller, order, xs[i]);
  }
  Exprs tangents;
  tangents.reserve(outputs.size());
  for (const Tangent& found :
       sweep_forward(caller, outputs, all, given, {}, units != nullptr ? units->count() : 1, units))
    tangents.push_back(found.value);
  if (units == nullptr) tangents = with_exact_zeros(caller, std::move(tangents), own_seeds);
  // A Graph may use only the tangents, so the outputs' attached updates go on them too.
  const std::vector<Update> carried = carried_by(order);
  for (Expr& x : tangents) x = Node::is_absent(x) ? x : carrying(x, carried);
  return tangents;
}

std::vector<Expr> as_the_caller_gets(std::vector<Expr> gradients, std::span<const Expr> xs) {
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const DType dtype = xs[i].dtype();
    gradients[i] =
        Node::is_absent(gradients[i]) ? zeros(xs[i].shape(), dtype) : convert(gradients[i], dtype);
  }
  return gradients;
}

Exprs tangents_for(std::string_view caller, const Exprs& outputs, const Exprs& xs,
                   const Exprs& tangents, UnitDirections* units) {
  const Exprs given = checked_seeds(caller, xs, "argument", tangents, "tangent");
  // If no dtype is named, the tangent of an output's twin becomes the twin of its tangent.
  const bool keeps_twins = std::ranges::none_of(given, is_named_float);
  for (const Expr& y : Call(caller, outputs).operands()) require_differentiable(caller, y);
  const Exprs all = keeps_twins ? with_precise_forms(outputs) : outputs;
  Exprs found = as_the_caller_gets(forward(caller, all, xs, given, units), all);
  std::size_t twin = outputs.size();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (keeps_twins && has_precise_form(outputs[i]))
      found[i] = with_precise_form(without_precise_form(found[i]), found[twin++]);
  }
  found.resize(outputs.size());
  return found;
}

}  // namespace

std::vector<Expr> grad_or_absent(std::string_view caller, const Expr& loss,
                                 std::span<const Expr> xs) {
  const Call call(caller, loss);
  if (!loss.shape().empty()) {
    call.refuse<ShapeError>("the loss is not a scalar; take its sum or mean, or use vjp");
  }
  if (kind_of(loss.dtype()) != Kind::floating) call.refuse<TypeError>("the loss is not a float");
  const Expr seed = has_precise_form(loss) ? ones({}) : ones({}, loss.dtype());
  return backward(caller, {&loss, 1}, xs, {seed}, /*may_be_zero=*/false);
}

std::vector<Expr> grad(const Expr& loss, const std::vector<Expr>& xs) {
  return as_the_caller_gets(grad_or_absent("grad", loss, xs), xs);
}

Exprs vjp(std::string_view caller, const Exprs& outputs, const Exprs& xs, const Exprs& gradients) {
  const Exprs given = checked_seeds(caller, outputs, "output", gradients, "gradient");
  return as_the_caller_gets(backward(caller, outputs, xs, given, /*may_be_zero=*/true), xs);
}

Exprs vjp(const Exprs& outputs, const Exprs& xs, const Exprs& output_gradients) {
  return vjp("vjp", outputs, xs, output_gradients);
}

Expr jvp(std::string_view caller, const Expr& output, const Expr& x, const Expr& tangent,
         UnitDirections& units) {
  return tangents_for(caller, {output}, {x}, {tangent}, &units)[0];
}

Exprs jvp(const Exprs& outputs, const Exprs& xs, const Exprs& tangents) {
  return tangents_for("jvp", outputs, xs, tangents, nullptr);
}

Expr stop_gradient(const Expr& x) {
  return is_exact(x.dtype()) || is_plain_number(x) ? x : apply_op(op::StopGradient{}, {x});
}

Expr with_derivative(const Expr& value, const std::vector<Expr>& operands, Derivative derivative) {
  if (!derivative) Call("with_derivative", value).refuse<Error>("the derivative is empty");
  Exprs all = {value};
  all.insert(all.end(), operands.begin(), operands.end());
  return apply_op(op::CustomVjp{"with_derivative", std::move(derivative)}, all);
}

}  // namespace muricea
