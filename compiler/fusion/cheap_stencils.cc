#include "muricea/compiler/fusion/cheap_stencils.h"

namespace muricea {
namespace {

constexpr int kMostStencilOperations = 24;
// A smaller result stays in cache, where storing it costs less than computing it again.
constexpr std::size_t kLeastStencilBytes = std::size_t{16} << 20;

}  // namespace

void CheapStencils::note(const Node& node) {
  if (const std::optional<Formula> formula = formula_of(node)) formulas_[node] = formula;
}

bool CheapStencils::repeats(const Node& node, std::size_t uses) {
  const std::optional<Formula> formula = formulas_[node];
  if (!formula || formula->operations == 0) return false;
  const bool is_worth_it = formula->shifts && uses == 2 && !node.is<op::Shift>() &&
                           byte_size(node.dtype, node.shape) >= kLeastStencilBytes;
  if (!is_worth_it && !formula->is_repeated) return false;
  for (const Expr& x : node.operands) {
    if (std::optional<Formula>& part = formulas_[Node::of(x)]) part->is_repeated = true;
  }
  return true;
}

std::optional<CheapStencils::Formula> CheapStencils::formula_of(const Node& node) {
  if (literal_value(node)) return Formula{};
  if (node.is_given()) return Formula{.array = &node};
  if (!node.is<op::Shift>() && !node.is(Opcode::add) && !node.is(Opcode::subtract) &&
      !node.is(Opcode::multiply) && !node.is(Opcode::neg)) {
    return std::nullopt;
  }
  Formula formula{.operations = 1, .shifts = node.is<op::Shift>()};
  for (const Expr& x : node.operands) {
    const std::optional<Formula> part = formulas_[Node::of(x)];
    if (!part) return std::nullopt;
    if (formula.array == nullptr) formula.array = part->array;
    if (part->array != nullptr && part->array != formula.array) return std::nullopt;
    formula.operations += part->operations;
    formula.shifts = formula.shifts || part->shifts;
  }
  return formula.operations <= kMostStencilOperations ? std::optional(formula) : std::nullopt;
}

}  // namespace muricea
