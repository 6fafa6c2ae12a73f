// Decides when a value is cheaper to compute again than to store and load.
//
// A broadcast makes many values out of few: n positions give n² differences. Storing such a value
// takes far more memory traffic than its inputs do, and so each of its users computes it afresh.
// So do the users of a value that follows cheaply from others which are in memory anyway. That is
// how a backward pass gets the inner values of an activation or a normalisation.
#pragma once

#include <cstdint>
#include <functional>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/graph/node_map.h"

namespace muricea {

class Recomputation {
 public:
  /// How many times as many elements the node has as the largest value that it is computed from, by
  /// views and elementwise ops alone.
  std::int64_t expansion(const Node& node);

  /// What a kernel needs to compute one element of a node from values in memory.
  struct Cost {
    int nodes = 0;
    int loads = 0;
    /// The arithmetic, counted in additions.
    int work = 0;
    /// False if one of the loads is of a value that a kernel could otherwise compute, as a gather
    /// is.
    bool reads_only_stored = true;
  };
  /// The counts stop growing at the size of a large kernel.
  Cost cost_of(const Node& node);

  /// Whether to compute each element of the node `times` times, rather than once, with a store and
  /// `times` loads.
  bool beats_storing(const Node& node, double times);

 private:
  bool is_stored_beneath(const Node& view);

  /// The size of that largest value, for the nodes that have been asked about and those beneath.
  NodeMap<std::int64_t> source_elements_;
};

/// How the kernels that use some node stand to one of the values that it is computed from.
struct Availability {
  /// Whether the value would be written to memory just for them.
  bool needs_storing;
  /// How many of them would load it, and do not already.
  int new_loads;
};

/// Whether `kernels` kernels should each compute the node from earlier values, rather than the
/// first store it and the others load it.
bool beats_loading(const Node& node, int kernels,
                   const std::function<Availability(const Node&)>& availability);

}  // namespace muricea
