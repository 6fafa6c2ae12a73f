#include "muricea/ops/transforms/gradient_guards.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "muricea/graph/composite.h"
#include "muricea/graph/loop.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"

namespace muricea {
namespace {

constexpr std::array kBoundedFunctions = {Opcode::sign, Opcode::sin, Opcode::cos,  Opcode::atan,
                                          Opcode::tanh, Opcode::erf, Opcode::erfc, Opcode::sigmoid};
constexpr std::array kFunctionsWithPoles = {Opcode::log,   Opcode::log2,   Opcode::log10,
                                            Opcode::log1p, Opcode::rsqrt,  Opcode::reciprocal,
                                            Opcode::atanh, Opcode::erfinv, Opcode::lgamma};

// Whether the result can be finite although that operand is not.
bool absorbs(Opcode opcode, std::size_t operand) {
  switch (opcode) {
    case Opcode::divide:
    case Opcode::copysign: return operand == 1;
    case Opcode::rsqrt:
    case Opcode::reciprocal:
    case Opcode::exp:
    case Opcode::exp2:
    case Opcode::expm1:
    case Opcode::atan:
    case Opcode::tanh:
    case Opcode::erf:
    case Opcode::erfc:
    case Opcode::sigmoid:
    case Opcode::softplus:
    case Opcode::relu:
    case Opcode::pow:
    case Opcode::atan2:
    case Opcode::logaddexp:
    case Opcode::maximum:
    case Opcode::minimum:
    case Opcode::where:
    case Opcode::clip: return true;
    default: return false;
  }
}

// Whether the derivative can be infinite where the result is finite.
bool has_steep_point(const Node& node) {
  if (node.is(Opcode::pow)) return !(known_number(node.operands[1]) >= 1);
  return node.is(Opcode::sqrt) || node.is(Opcode::asin) || node.is(Opcode::acos) ||
         node.is(Opcode::acosh);
}

// Whether the node is exp(x) / sum(exp(x)), which lies between 0 and 1.
bool is_softmax(const Node& node) {
  if (!node.is(Opcode::divide)) return false;
  const Node& weights = through_aliases(node.operand(0));
  const Node* total = &node.operand(1);
  while (total->is_view() || total->is<op::Reduce>()) total = &total->operand(0);
  return weights.is(Opcode::exp) && total == &weights;
}

bool scales_by_a_number(const Node& node, std::size_t operand) {
  if (!node.is(Opcode::multiply) && (!node.is(Opcode::divide) || operand != 0)) return false;
  const std::optional<double> number = known_number(node.operands[1 - operand]);
  return number && std::isnormal(*number);
}

// Returns the operand at whose zeros the derivative is also zero, or null.
const Expr* vanishing_factor(const Node& node, std::size_t operand) {
  if (node.is(Opcode::multiply)) return &node.operands[1 - operand];
  const bool is_power = node.is(Opcode::square) || node.is(Opcode::cube) || node.is(Opcode::abs) ||
                        (node.is(Opcode::pow) && operand == 0 && !has_steep_point(node));
  return is_power ? node.operands.data() : nullptr;
}

Gradient guarded_elementwise(const Node& node, std::size_t operand, const Gradient& received,
                             Expr passed) {
  const Opcode opcode = node.as<op::Elementwise>()->opcode;
  const bool is_steep = has_steep_point(node);
  if (!only_routes_gradient(opcode) && !scales_by_a_number(node, operand)) {
    // The distance sqrt(sum(x * x)) gets 0 at the origin, as `norm` does.
    if (const Expr* factor = received.steep ? vanishing_factor(node, operand) : nullptr) {
      passed = where(logical_and(equal(*factor, 0), isnan(passed)), 0, passed);
    }
    if (received.hides || is_steep) passed = unless_zero(received.value, passed, received.masked);
  }
  return {std::move(passed), received.hides || absorbs(opcode, operand), received.steep || is_steep,
          masked_below(node, operand, received.masked),
          received.is_of_f16 && opcode == Opcode::add};
}

bool selects(const Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  return node.op.traits().selects && (reduce == nullptr || reduce->reducer != Reducer::sum);
}

// The axis that rows run along, or -1 for a single element.
int row_axis(const Shape& shape) {
  int axis = shape.rank() - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  return axis;
}

std::int64_t length_of_rows(const Shape& shape) {
  return row_axis(shape) < 0 ? 1 : shape[row_axis(shape)];
}

bool is_mask(const Node& condition) {
  const Node* node = &condition;
  while (node->is_view()) node = &node->operand(0);
  return !node->is<op::Case>();
}

// Which operand elements the node itself ignores. Other selecting ops, such as `max`, propagate NaN
// and so mask nothing.
Masked masked_by(const Node& node) {
  if (node.is<op::Slice>() || node.is<op::Gather>()) {
    const int axis =
        node.is<op::Slice>() ? node.as<op::Slice>()->axis : node.as<op::Gather>()->axis;
    return axis == row_axis(node.operand(0).shape) ? Masked::part_of_each_row : Masked::anything;
  }
  const bool masks = (node.is(Opcode::where) && is_mask(node.operand(0))) || node.op->masks(node);
  return masks ? Masked::anything : Masked::nothing;
}

// Whether a step may mask whole rows of a value. A row lookup in a capture masks only the rest of
// that capture, and counts only if `counts_captures` is set.
// NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops and composites
bool masks_rows(const LoopBody& body, bool counts_captures) {
  const NodeTest is_parameter = one_of(body.parameters());
  const NodeTest is_capture = one_of(body.captures);
  bool found = false;
  for (const Expr& x : topological_order(body.results(), is_parameter)) {
    const Node& node = Node::of(x);
    if (is_parameter(node) || !carries_gradient(node)) continue;
    if (const auto* loop = node.as<op::Loop>()) {
      found = found || loop->masks(node) || masks_rows(*loop->body, true);
      continue;
    }
    if (node.is(Form::composite) && !node.op->has_vjp(node, carries_gradient)) {
      const auto [parameters, results] = expansion_of(node);
      found = found || masks_rows({.states = parameters, .next = results}, true);
    }
    if (masked_by(node) != Masked::anything) continue;
    const Node* source = &Node::of(differentiated_operands(node)[0]);
    while (!is_parameter(*source) && source->is_view()) source = &source->operand(0);
    found = found || counts_captures || node.is(Opcode::where) || !is_capture(*source);
  }
  return found;
}

}  // namespace

Masked masked_below(const Node& node, std::size_t operand, Masked above) {
  if (above == Masked::part_of_each_row) {
    const Shape& below = differentiated_operands(node)[operand].shape();
    // Every element of a matmul's left operand reaches a whole row of the result.
    if (node.is<op::Matmul>() && node.shape[-1] > 1) return operand == 0 ? Masked::nothing : above;
    const bool keeps_rows =
        node.is<op::Reshape>()
            ? length_of_rows(below) == length_of_rows(node.shape)
            : below == node.shape && !node.is_view() && !node.op.traits().is_unique;
    if (!keeps_rows || node.is<op::Matmul>()) return Masked::anything;
  }
  return std::max(above, masked_by(node));
}

bool is_bounded_by(const Node& node, const NodeTest& is_bounded) {
  if (!carries_gradient(node) || node.op.traits().is_bounded || is_softmax(node)) return true;
  if (const auto* number = node.as<op::Literal>()) return !std::isinf(number->value.as<double>());
  if (const auto* function = node.as<op::Elementwise>()) {
    if (std::ranges::count(kBoundedFunctions, function->opcode) > 0) return true;
    if (std::ranges::count(kFunctionsWithPoles, function->opcode) > 0) return false;
    if (node.is(Opcode::pow) && !(known_number(node.operands[1]) >= 0)) return false;
    if (node.is(Opcode::divide) && known_number(node.operands[1]).value_or(0) == 0) return false;
  }
  return !node.is_given() && !node.op.traits().is_unique &&
         std::ranges::all_of(node.operands, [&](const Expr& x) { return is_bounded(Node::of(x)); });
}

bool masks_its_states(const Node& loop) { return masks_rows(*loop.as<op::Loop>()->body, false); }

bool only_routes_gradient(Opcode opcode) {
  switch (opcode) {
    case Opcode::neg:
    case Opcode::relu:
    case Opcode::conj:
    case Opcode::real:
    case Opcode::imag:
    case Opcode::make_complex:
    case Opcode::add:
    case Opcode::subtract:
    case Opcode::maximum:
    case Opcode::minimum:
    case Opcode::where:
    case Opcode::clip: return true;
    default: return false;
  }
}

Gradient guarded(const Node& node, std::size_t operand, const Gradient& received, Expr passed) {
  if (node.is<op::Elementwise>())
    return guarded_elementwise(node, operand, received, std::move(passed));
  return {std::move(passed), received.hides || selects(node), received.steep,
          masked_below(node, operand, received.masked),
          node.is<op::Cast>() ? node.dtype == f16 : node.is_view() && received.is_of_f16};
}

Expr guarded_tangent(const Node& node, std::size_t operand, const Expr& tangent, bool steep,
                     const std::function<Expr(const Expr&)>& rule) {
  const Opcode opcode = node.as<op::Elementwise>()->opcode;
  Expr term = rule(tangent);
  if (Node::is_absent(term) || only_routes_gradient(opcode) || scales_by_a_number(node, operand))
    return term;
  term = unless_zero(tangent, term);
  if (known_number(tangent) || (!steep && !absorbs(opcode, operand))) return term;
  // A slope that has only underflowed may still give a term that is not 0.
  const Expr is_flat = equal(rule(ones(tangent.shape(), tangent.dtype())), 0);
  return by_cases(logical_and(is_flat, isnan(term)), 0, term);
}

// A loop and a user's code are opaque, so they are assumed to take roots.
bool may_be_steep(const Node& node) {
  return has_steep_point(node) || node.is<op::Loop>() || node.op.traits().is_unique;
}

// Such a node is assumed to select elements, and to take roots unless it has an expansion that
// shows otherwise.
Gradient below_several_results(const Node& node, std::span<const Gradient> received) {
  const bool masks = std::ranges::max(received, {}, &Gradient::masked).masked != Masked::nothing ||
                     node.op->masks(node) ||
                     (node.is<op::Loop>() && masks_rows(*node.as<op::Loop>()->body, true));
  const auto is_steep = [](const Expr& x) {
    const Node& inner = Node::of(x);
    return !inner.operands.empty() && (may_be_steep(inner) || inner.is(Form::composite));
  };
  const bool steep = !node.is(Form::composite) || std::ranges::any_of(received, &Gradient::steep) ||
                     std::ranges::any_of(topological_order(expansion_of(node).results), is_steep);
  return {.value = {},
          .hides = true,
          .steep = steep,
          .masked = masks ? Masked::anything : Masked::nothing};
}

}  // namespace muricea
