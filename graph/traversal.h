// Walks over graphs of any depth, without recursion.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "muricea/graph/node.h"
#include "muricea/graph/variable.h"

namespace muricea {

/// The outputs, and then the updates' values.
std::vector<Expr> roots_of(std::span<const Expr> outputs, std::span<const Update> updates);

NodeTest one_of(std::span<const Expr> nodes);
NodeTest older_than(std::uint64_t serial);

/// An `is_leaf` test that stops a traversal at subgraphs which contain none of these ops.
template <class... Ops>
bool has_none_of(const Node& node) {
  return !(node.is_or_depends_on<Ops>() || ...);
}

/// Lists every node that `roots` depend on, once, after its operands. Dead code is left out, since
/// no root reaches it. Earlier roots come first. The operands of a leaf are not visited.
std::vector<Expr> topological_order(std::span<const Expr> roots, const NodeTest& is_leaf = {});
/// Visits the nodes in that order without building the list.
void for_each_node(std::span<const Expr> roots, const NodeTest& is_leaf,
                   const std::function<void(const Expr&)>& visit);

/// Whether x is `earlier`, or is computed from it.
bool depends_on(const Expr& x, const Expr& earlier);

/// A copy of the node with other operands of the same types.
Expr with_operands(const Node& node, std::vector<Expr> operands);

/// Rebuilds the graph from the leaves up. `rule` gets each node with its operands already
/// rewritten, and returns that node or one of the same type to replace it.
std::vector<Expr> rewrite(std::span<const Expr> roots,
                          const std::function<Expr(const Expr& node, const Node& original)>& rule,
                          const NodeTest& is_leaf = {});

/// Returns the roots with each node of `from` replaced by the corresponding node of `to`.
std::vector<Expr> substitute(std::span<const Expr> roots, std::span<const Expr> from,
                             std::span<const Expr> to);

}  // namespace muricea
