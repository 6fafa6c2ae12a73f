// The part of a graph that a derivative passes through, which both modes begin by finding.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {

enum class DerivativeMode : std::uint8_t { forward, reverse };

/// The nodes that lie between the chosen nodes `xs` and the outputs. The search stops at the nodes
/// in `boundary`.
class VaryingNodes {
 public:
  /// `on_visit` sees each node that the search meets, varying or not, after its operands.
  VaryingNodes(DerivativeMode mode, std::span<const Expr> outputs, std::span<const Expr> xs,
               std::span<const Expr> boundary, std::function<void(const Node&)> on_visit = {});

  /// The chosen nodes and those that depend on them, each after its operands and its detour.
  const Exprs& order() const { return order_; }
  bool contains(const Node& node) const { return varying_.contains(node); }
  const NodeTest& is_boundary() const { return is_boundary_; }

  /// Whether a derivative passes between the node and its operands.
  bool passes_on(const Node& node) const;
  /// The values that are differentiated in the place of the node's results, or null. They are its
  /// expansion, its stable form, or the attention that it writes out.
  const Exprs* detour(const Node& node) const { return detours_.find(node); }
  /// The chosen nodes that this one counts as: itself, and those that it is a named copy of. At the
  /// boundary, the enclosing sweep handles the latter.
  std::vector<const Node*> chosen_as(const Node& node) const;

 private:
  void visit(const Expr& x);
  void enlist(const Expr& x);
  bool has_rule(const Node& composite) const;
  void use_expansion(const Node& composite);
  void use_attention(const Node& node);
  void take_detour(const Node& node, Exprs values, std::uint64_t since);
  void use_stable_form(const Node& node);

  DerivativeMode mode_;
  NodeTest is_chosen_;
  NodeTest is_boundary_;
  std::function<void(const Node&)> on_visit_;
  Exprs order_;
  NodeSet varying_;
  NodeMap<Exprs> detours_;
};

}  // namespace muricea
