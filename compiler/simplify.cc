#include "muricea/compiler/simplify.h"

#include <array>
#include <optional>

#include "muricea/graph/traversal.h"
#include "muricea/ops/elementwise.h"

namespace muricea {
namespace {

using Rule = std::optional<Expr> (*)(const Node&);

bool is_number(const Node& node, double number) {
  const auto value = literal_value(node);
  return value && kind_of(value->dtype()) != Kind::complex && value->as<double>() == number;
}

// The x of `x + number` or `number + x`.
const Expr* other_addend(const Node& node, double number) {
  if (!node.is(Opcode::add)) return nullptr;
  if (is_number(node.operand(0), number)) return &node.operands[1];
  return is_number(node.operand(1), number) ? node.operands.data() : nullptr;
}

// The reduction of `operand` that `node` broadcasts back to that operand's shape.
const Expr* broadcast_reduction(const Node& node, Reducer reducer, const Node& operand) {
  if (!node.is<op::Broadcast>()) return nullptr;
  const auto* reduce = node.operand(0).as<op::Reduce>();
  const bool matches =
      reduce != nullptr && reduce->reducer == reducer && &node.operand(0).operand(0) == &operand;
  return matches ? node.operands.data() : nullptr;
}

std::optional<Expr> log_of_one_plus(const Node& node) {
  const Expr* x = node.is(Opcode::log) ? other_addend(node.operand(0), 1) : nullptr;
  if (x == nullptr) return std::nullopt;
  const Node& inner = Node::of(*x);
  return inner.is(Opcode::exp) ? softplus(inner.operands[0]) : log1p(*x);
}

std::optional<Expr> exp_minus_one(const Node& node) {
  const bool subtracts_one = node.is(Opcode::subtract) && is_number(node.operand(1), 1);
  const Expr* x = subtracts_one ? node.operands.data() : other_addend(node, -1);
  if (x == nullptr || !Node::of(*x).is(Opcode::exp)) return std::nullopt;
  return expm1(Node::of(*x).operands[0]);
}

// A subtraction, since negating would make log(1) a negative zero.
std::optional<Expr> log_of_sigmoid(const Node& node) {
  if (!node.is(Opcode::log) || !node.operand(0).is(Opcode::sigmoid)) return std::nullopt;
  return 0 - softplus(-node.operand(0).operands[0]);
}

// softmax(x) is exp(s) / sum(exp(s)) with s = x - max(x), cast back if x is narrow.
std::optional<Expr> log_of_softmax(const Node& node) {
  if (!node.is(Opcode::log)) return std::nullopt;
  const Node& argument = node.operand(0);
  const Node& ratio = argument.is<op::Cast>() ? argument.operand(0) : argument;
  if (!ratio.is(Opcode::divide) || !ratio.operand(0).is(Opcode::exp)) return std::nullopt;
  if (ratio.dtype < node.dtype) return std::nullopt;
  const Node& weights = ratio.operand(0);
  const Expr* total = broadcast_reduction(ratio.operand(1), Reducer::sum, weights);
  const Node& shifted = weights.operand(0);
  // Without the shift, the subtraction below could cancel.
  if (total == nullptr || !shifted.is(Opcode::subtract) ||
      broadcast_reduction(shifted.operand(1), Reducer::max, shifted.operand(0)) == nullptr) {
    return std::nullopt;
  }
  return cast(weights.operands[0] - log(*total), node.dtype);
}

std::optional<Expr> small_power(const Node& node) {
  if (!node.is(Opcode::pow)) return std::nullopt;
  if (is_number(node.operand(1), 1)) return node.operands[0];
  if (is_number(node.operand(1), 2)) return square(node.operands[0]);
  if (is_number(node.operand(1), -1) && !is_exact(node.dtype)) return reciprocal(node.operands[0]);
  return std::nullopt;
}

// A gradient starts as ones, so these are common.
std::optional<Expr> times_one(const Node& node) {
  if (!node.is(Opcode::multiply)) return std::nullopt;
  if (is_number(node.operand(0), 1)) return node.operands[1];
  if (is_number(node.operand(1), 1)) return node.operands[0];
  return std::nullopt;
}

constexpr std::array<Rule, 6> kRules = {log_of_one_plus, exp_minus_one, log_of_sigmoid,
                                        log_of_softmax,  small_power,   times_one};

}  // namespace

std::vector<Expr> simplify(std::span<const Expr> roots) {
  return rewrite(roots, [](const Expr& x, const Node&) {
    const Node& node = Node::of(x);
    for (const Rule rule : kRules) {
      if (const auto better = rule(node)) {
        return node.name.empty() ? *better : named(*better, node.name);
      }
    }
    return x;
  });
}

}  // namespace muricea
