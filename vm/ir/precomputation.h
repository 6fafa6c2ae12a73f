// Work that depends only on constants and on Variables which a graph does not update is a program
// of its own. It runs before the graph's first run, and again once one of those Variables has
// changed. The graph's program reads each result as it would a Variable, through a placeholder.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "muricea/vm/ir/program.h"

namespace muricea {

class Backend;

/// The latest results of a precomputation on one device.
struct PrecomputedResults {
  /// Guards the other fields, and is held while the results are computed.
  std::mutex mutex;
  VariableValues values;
  /// Whether `values` hold results, and the version of each Variable that those come from. Versions
  /// keep no value alive, and so do not stop a write in place.
  bool is_valid = false;
  std::vector<std::uint64_t> versions;
};

/// Any number of programs may share one, and they then share its results too.
struct Precomputation {
  /// It has no inputs, no updates and no index checks.
  std::shared_ptr<const Program> program;
  /// One for each result. Their own values are empty, and no run reads those.
  VariableStates placeholders;

  /// Returns the results on an accelerator, or for null on the host. They are freed once nobody
  /// holds them.
  std::shared_ptr<PrecomputedResults> results_on(const Backend* accelerator) const;

 private:
  mutable std::mutex mutex_;
  mutable std::map<const Backend*, std::weak_ptr<PrecomputedResults>> results_;
};

}  // namespace muricea
