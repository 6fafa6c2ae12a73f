#include "muricea/compiler/passes/simplify.h"

#include <array>
#include <optional>
#include <utility>

#include "muricea/graph/traversal.h"
#include "muricea/graph/unwrap.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/stable_forms.h"

namespace muricea {
namespace {

using Rule = std::optional<Expr> (*)(const Node&);

bool is_number(const Node& node, double number) {
  const auto value = literal_value(node);
  return value && kind_of(value->dtype()) != Kind::complex && value->as<double>() == number;
}

// Returns x if the node is `x + number` or `number + x`, and null otherwise.
const Expr* other_addend(const Node& node, double number) {
  if (!node.is(Opcode::add)) return nullptr;
  if (is_number(node.operand(0), number)) return &node.operands[1];
  return is_number(node.operand(1), number) ? node.operands.data() : nullptr;
}

std::optional<Expr> log_of_one_plus(const Node& node) {
  const Expr* x = node.is(Opcode::log) ? other_addend(node.operand(0), 1) : nullptr;
  return x != nullptr ? std::optional(log1p(*x)) : std::nullopt;
}

std::optional<Expr> exp_minus_one(const Node& node) {
  const bool subtracts_one = node.is(Opcode::subtract) && is_number(node.operand(1), 1);
  const Expr* x = subtracts_one ? node.operands.data() : other_addend(node, -1);
  if (x == nullptr || !Node::of(*x).is(Opcode::exp)) return std::nullopt;
  return expm1(Node::of(*x).operands[0]);
}

std::optional<Expr> small_power(const Node& node) {
  if (!node.is(Opcode::pow)) return std::nullopt;
  if (is_number(node.operand(1), 1)) return node.operands[0];
  if (is_number(node.operand(1), 2)) return square(node.operands[0]);
  if (is_number(node.operand(1), -1) && !is_exact(node.dtype)) return reciprocal(node.operands[0]);
  return std::nullopt;
}

// Products with 1 are common, because the backward pass is seeded with ones.
std::optional<Expr> times_one(const Node& node) {
  if (!node.is(Opcode::multiply)) return std::nullopt;
  if (is_number(node.operand(0), 1)) return node.operands[1];
  if (is_number(node.operand(1), 1)) return node.operands[0];
  return std::nullopt;
}

// Removes a cast to f32 and back. 16-bit values are widened for a VJP or a sum, which often turns
// out to be the identity.
std::optional<Expr> round_trip(const Node& node) {
  const bool returns = node.is<op::Cast>() && widens_half(node.operand(0)) &&
                       node.operand(0).operand(0).dtype == node.dtype;
  return returns ? std::optional(node.operand(0).operands[0]) : std::nullopt;
}

std::optional<Expr> over_one(const Node& node) {
  const bool by_one = node.is(Opcode::divide) && is_number(node.operand(1), 1);
  return by_one ? std::optional(node.operands[0]) : std::nullopt;
}

// `scatter_add` often starts from zeros. Adding 0 changes only -0, which a scatter's sum never is.
std::optional<Expr> zero_plus_scatter(const Node& node) {
  const Expr* x = other_addend(node, 0);
  const auto* scatter = x != nullptr ? Node::of(*x).as<op::Scatter>() : nullptr;
  return scatter != nullptr && scatter->reducer == Reducer::sum ? std::optional(*x) : std::nullopt;
}

// Transposes that undo each other, with reshapes between them, leave every element in its place. A
// result then needs no copy.
std::optional<Expr> transposed_back(const Node& node) {
  if (!node.is<op::Transpose>() || node.shape.count() == 0) return std::nullopt;
  std::optional<IndexMap> map = view_map(node);
  const Expr* source = node.operands.data();
  for (; map && (Node::of(*source).is<op::Reshape>() || Node::of(*source).is<op::Transpose>());
       source = Node::of(*source).operands.data()) {
    map = compose(node.shape, *map, source->shape(), view_map(Node::of(*source)));
  }
  if (!map || !map->is_contiguous(node.shape)) return std::nullopt;
  return Node{op::Reshape{}, node.dtype, node.shape, {*source}}.into_expr();
}

constexpr std::array<Rule, 8> kRules = {log_of_one_plus,   exp_minus_one,  small_power,
                                        times_one,         over_one,       round_trip,
                                        zero_plus_scatter, transposed_back};

}  // namespace

std::vector<Expr> simplify(std::span<const Expr> roots) {
  bool has_stable_forms = false;
  std::vector<Expr> simpler = rewrite(roots, [&](const Expr& x, const Node&) {
    const Node& node = Node::of(x);
    std::optional<Expr> better;
    if (std::optional<StableForm> form = stable_logarithm(node)) better = std::move(form->value);
    if (std::optional<StableForm> form = stable_complement(node)) better = std::move(form->value);
    has_stable_forms = has_stable_forms || better;
    for (const Rule rule : kRules) {
      if (!better) better = rule(node);
    }
    if (!better) return x;
    return node.name.empty() ? *better : named(*better, node.name);
  });
  // Stable forms are built with the public ops, whose gradient annotations have to be removed
  // again.
  return has_stable_forms ? without_derivatives(simpler) : simpler;
}

}  // namespace muricea
