// Keeps the results of a program's precomputations (vm/ir/precomputation.h) up to date.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "muricea/vm/ir/precomputation.h"
#include "muricea/vm/plan.h"
#include "muricea/vm/run/run_call.h"

namespace muricea {

/// The precomputed values of one plan. Any number of threads may use it at once.
class PrecomputedValues {
 public:
  /// All arguments must outlive this object.
  PrecomputedValues(const Program& program, const Plan& plan, const Backends& backends,
                    Counters& counters);

  /// What a run takes its snapshot of: the program's Variables, with null for each placeholder, and
  /// then those of each precomputation.
  const VariableStates& variables_read() const { return variables_read_; }

  /// Turns that snapshot into the values of the program's Variables. Results that come from other
  /// versions than the snapshot's are first computed again. Throws a RecoverableError if the
  /// accelerator fails.
  void fill_in(VariableValues& snapshot);

 private:
  struct Entry {
    const Precomputation* precomputation;
    const PlannedPrecomputation* planned;
    /// Where its Variables begin in a snapshot.
    std::size_t first_source;
    /// For each result that the program reads, its number and its place in a snapshot.
    std::vector<std::pair<std::size_t, std::size_t>> places;
    /// Its mutex also guards the fields after it.
    std::shared_ptr<PrecomputedResults> results;
    /// Runs the plan. It is made when first needed, since another Machine may do all the work.
    std::function<void(const RunCall&)> run = {};
    std::vector<const Tensor*> targets = {};
  };
  using Sources = std::span<const std::shared_ptr<VariableValue>>;

  void compute(Entry& entry, Sources sources);
  void make_room(Entry& entry);

  const Program& program_;
  const Backends& backends_;
  Counters& counters_;
  VariableStates variables_read_;
  std::vector<Entry> entries_;
};

}  // namespace muricea
