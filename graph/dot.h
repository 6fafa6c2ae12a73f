#pragma once

#include <span>
#include <string>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

/// Nodes that are drawn together in one coloured box.
struct Cluster {
  std::string label;
  std::string colour;
  std::vector<const Node*> nodes;
};

/// A graph in Graphviz's language.
std::string draw(std::span<const Expr> inputs, std::span<const Expr> outputs,
                 std::span<const Cluster> clusters);

}  // namespace muricea
