#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "muricea/compiler/fusion/views.h"
#include "muricea/graph/node_map.h"
#include "muricea/vm/ir/fused.h"

namespace muricea {

/// Returns the number of the instruction's input that holds the node, which is added if it is new.
using InputNumber = std::function<int(const Node&)>;

/// Translates elementwise nodes, and the views between them, into the steps of a kernel.
class StepWriter {
 public:
  /// Says whether the kernel computes a pointwise node, rather than loading it.
  using TakesIn = std::function<bool(const Access&)>;

  StepWriter(const Shape& space, TakesIn takes_in)
      : takes_in_(std::move(takes_in)), fused_{space, space.rank()} {}

  /// Makes a node of the space's shape the kernel's `step::Result`.
  void set_result(const Node& node);
  /// Makes the kernel read `actual` wherever a node has `stand_in` as its operand.
  void replace(const Node& stand_in, const Node& actual) { replacements_[stand_in] = &actual; }

  /// Adds the steps for a value of the space's shape, depth first, and returns the last.
  int write(const Node& value);
  /// The nodes that those steps load.
  const std::vector<const Node*>& loaded() const { return loaded_; }
  bool has_indices() const { return std::ranges::any_of(fused_.steps, &Step::is<step::Index>); }

  Fused finish(const InputNumber& input_number) &&;

 private:
  struct Visit {
    Access access;
    bool is_computed;
    std::vector<int> arguments = {};
  };

  std::optional<int> find(const Access& access) const;
  Visit enter(const Node& node, const IndexMap& map) const;
  int leave(const Visit& visit);
  Step step_for(const Visit& visit);

  TakesIn takes_in_;
  NodeMap<const Node*> replacements_;
  Fused fused_;
  std::vector<std::pair<Access, int>> known_;
  std::vector<const Node*> loaded_;
};

}  // namespace muricea
