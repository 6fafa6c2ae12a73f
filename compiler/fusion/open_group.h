// What fusion knows while it goes from the outputs to the inputs: the groups that can still grow,
// and what they and the others want of each node that has not been reached.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "muricea/compiler/fusion/group.h"
#include "muricea/compiler/fusion/neighbours.h"
#include "muricea/graph/node_map.h"

namespace muricea {

/// The limits on a kernel's size. Beyond them, compile time and register pressure cost more than
/// the saved memory traffic.
inline constexpr std::size_t kMostMembers = 160;
inline constexpr int kMostOperands = 40;

/// The cost of an ordinary operand. One that is a single value for the whole space costs only 1.
inline constexpr int kOperandCost = 4;
inline int operand_cost(const IndexMap& map) { return map.varies(0) ? kOperandCost : 1; }

/// A position in the topological order. A unit runs at the time of the node that opened it.
using Time = std::size_t;
inline constexpr Time kNever = std::numeric_limits<Time>::max();
inline constexpr Time kAtTheEnd = kNever - 1;

struct OpenGroup {
  Group group;
  Time time;
  /// The total `operand_cost` of the values that it currently reads from and writes to memory.
  int cost = 0;
  /// Whether its reductions run along the last axes. Mixing both kinds would slow one of them down.
  std::optional<bool> along_last_axes = {};
  /// A group cannot both shift and gather: the rim of a halo holds garbage, which a gather would
  /// report as bad indices.
  AxisSet shifted = {};
  Reach reach = {};
  bool gathers = false;
  /// Whether it has a reduction that a stencil's tile cannot take, so that it has no room for
  /// shifts.
  bool needs_rows = false;
  /// The reduction for which it has divided its space into rows, before that has joined it.
  const Node* awaited = nullptr;
  /// The family of the updates in place that it writes, or 0.
  std::size_t family = 0;
};

struct Use {
  OpenGroup* by;
  IndexMap map;
  /// Whether a broadcast lies between the node and the reduction or store that it feeds.
  bool broadcast;
  Reach reach = {};
};

struct Demand {
  std::vector<Use> uses;
  /// The earliest time at which it is needed whole in memory, apart from `uses`.
  Time in_memory = kNever;
  /// The reduction that it is, or is an elementwise function of with the same number of elements.
  const Node* reduction = nullptr;
  /// Whether it is a shift, or an elementwise function of one.
  bool follows_shift = false;
  /// Whether a matmul of few rows reads it as its weights, and no group reads it.
  bool is_thin_weights = false;
};

class Demands {
 public:
  Demand& operator[](const Node& node) { return demands_[node]; }

  void need_in_memory(const Node& node, Time time);
  /// Records that the group reads these elements of the node, and returns where it finds them
  /// beneath any views.
  Access use(const Node& node, const Use& at);

 private:
  NodeMap<Demand> demands_;
};

}  // namespace muricea
