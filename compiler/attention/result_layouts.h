// Chooses where a node with several results writes each, so that its users need no copy.
#pragma once

#include <span>
#include <vector>

#include "muricea/graph/node_map.h"

namespace muricea {

/// A result, as a part of the value that is stored in its place.
struct ResultLayout {
  Expr result;
  /// The result itself, a transposed form of it, or a concatenation of such forms.
  Expr stored;
  /// From the result's shape to the indices of `stored`. Its last stride is 1.
  IndexMap map;
};

class ResultLayouts {
 public:
  explicit ResultLayouts(std::span<const Expr> roots);

  /// A layout for each of the node's results. All but the first `movable` are dense.
  std::vector<ResultLayout> of(const Expr& x, std::size_t movable) const;
  bool is_used(const Expr& x) const { return users_.find(Node::of(x)) != nullptr; }

 private:
  std::span<const Expr> users_of(const Expr& x) const;
  ResultLayout after_views(const Expr& result) const;
  void join_if_concatenated(std::vector<ResultLayout>& layouts) const;

  NodeMap<Exprs> users_;
};

}  // namespace muricea
