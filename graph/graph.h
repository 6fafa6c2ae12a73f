#pragma once

#include <memory>
#include <string>
#include <vector>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// A function from inputs to outputs, ready for a Machine. Copies are cheap.
class Graph {
 public:
  /// `inputs` are made by `input`, and include all that `outputs` depend on.
  Graph(std::vector<Expr> inputs, std::vector<Expr> outputs);

  const std::vector<Expr>& inputs() const;
  const std::vector<Expr>& outputs() const;

 private:
  struct Parts;
  const Parts& parts() const;

  std::shared_ptr<const Parts> parts_;
};

/// The graph before it is compiled, in Graphviz's language.
std::string to_dot(const Graph& graph);

}  // namespace muricea
#pragma GCC visibility pop
