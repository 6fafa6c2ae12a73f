#include "muricea/compiler/attention/find_attention.h"

#include <optional>

#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/attention/written_out.h"

namespace muricea {
namespace {

NodeMap<int> count_users(std::span<const Expr> roots) {
  NodeMap<int> users;
  for (const Expr& root : roots) ++users[Node::of(root)];
  for_each_node(roots, {}, [&users](const Expr& x) {
    for (const Expr& operand : Node::of(x).operands) ++users[Node::of(operand)];
  });
  return users;
}

// Whether only the matmul uses its left operand, down to the division of the softmax.
bool owns_its_shares(const Node& matmul, NodeMap<int>& users) {
  for (const Node* node = &matmul.operand(0); users[*node] == 1; node = &node->operand(0)) {
    if (node->is(Opcode::divide)) return true;
  }
  return false;
}

}  // namespace

std::vector<Expr> find_attention(std::span<const Expr> roots) {
  std::optional<NodeMap<int>> users;
  const auto recognise = [&](const Expr& x, const Node& original) {
    const std::optional<StableForm> form = written_out_attention(Node::of(x));
    if (!form) return x;
    if (!users) users = count_users(roots);
    if (!owns_its_shares(original, *users)) return x;
    return original.name.empty() ? form->value : named(form->value, original.name);
  };
  return rewrite(roots, recognise, has_none_of<op::Matmul>);
}

}  // namespace muricea
