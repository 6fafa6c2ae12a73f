#pragma once

#include <cstddef>
#include <optional>

#include "muricea/graph/node_map.h"

namespace muricea {

/// Finds the stencils that two kernels should each compute, rather than one store and the other
/// load. Those are a few additions and multiplications of one large given array, such as a loop's
/// state. Loading that array costs no more than loading the stencil's result, so a store is saved.
class CheapStencils {
 public:
  /// Takes every node of the graph, operands first.
  void note(const Node& node);

  /// Whether the node, which has this many uses, is such a stencil or a part of one. Users have to
  /// be asked about before their operands.
  bool repeats(const Node& node, std::size_t uses);

 private:
  struct Formula {
    /// Null if it has only numbers.
    const Node* array = nullptr;
    int operations = 0;
    bool shifts = false;
    bool is_repeated = false;
  };

  std::optional<Formula> formula_of(const Node& node);

  NodeMap<std::optional<Formula>> formulas_;
};

}  // namespace muricea
