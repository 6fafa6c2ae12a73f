#include "muricea/compiler/fusion/update_families.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// Disjoint sets of the numbers from 1 on. The number 0 stands for no set.
class Families {
 public:
  explicit Families(std::size_t count) : parents_(count + 1) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::size_t find(std::size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  std::size_t unite(std::size_t a, std::size_t b) {
    if (a == 0 || b == 0) return std::max(a, b);
    const std::size_t root = find(a);
    return parents_[find(b)] = root;
  }

 private:
  std::vector<std::size_t> parents_;
};

}  // namespace

NodeMap<std::size_t> update_families(std::span<const Expr> roots, std::span<const Expr> variables) {
  if (variables.empty()) return {};
  Families families(variables.size());
  // For each node, one of the Variables that it is an elementwise function of.
  NodeMap<std::size_t> sources;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].shape().count() > 1) sources[Node::of(variables[i])] = i + 1;
  }
  for_each_node(roots, {}, [&](const Expr& x) {
    const Node& node = Node::of(x);
    if (!is_pointwise(node) && !node.is<op::Reshape>()) return;
    std::size_t& own = sources[node];
    for (const Expr& operand : node.operands) own = families.unite(own, sources[Node::of(operand)]);
  });

  NodeMap<std::size_t> numbers;
  for (const Expr& root : roots.last(variables.size())) {
    const Node& update = through_reshapes(Node::of(root));
    if (is_pointwise(update) && sources[update] != 0)
      numbers[update] = families.find(sources[update]);
  }
  return numbers;
}

}  // namespace muricea
