// A loop whose number of steps is not fixed, as launches and gates (vm/gate.h) for a Recording.
//
// A recording's addresses are the same each time round. So the states go round a ring of buffers,
// in as many passes as make one turn, and are fetched from the right set at the end. Rows are
// copied between the stacks and fixed buffers.
//
//     begin_while;  pass 0 → 1;  begin_if;  pass 1 → 0;  end_if;  end_while;  fetch
//
// A gate takes as long as a small kernel. So if a while loop's passes are quick and can do no harm,
// a turn has more of them with no gates in between, and `end_while` finds the one that was the
// last.
#pragma once

#include <memory>
#include <vector>

#include "muricea/vm/gate.h"
#include "muricea/vm/plan.h"

namespace muricea {

class GatedLoop {
 public:
  /// Returns null if the loop or the accelerator cannot have gates. `copy` is the kernel for
  /// `Loop::copies`, or null.
  static std::unique_ptr<GatedLoop> make(const Loop& loop, std::shared_ptr<const Plan> plan,
                                         std::shared_ptr<const Kernel> copy,
                                         Accelerator& accelerator, const KernelPolicy& policy,
                                         Counters& counters);

  void for_each_part(const Operands& operands, const Kernel::PartVisitor& visit) const;
  double part_count() const;
  std::size_t scratch_bytes() const { return scratch_bytes_; }

 private:
  /// A state's ring, or the buffer for a stack's row, in the scratch memory.
  struct Buffers {
    std::size_t offset;
    std::size_t pitch;
  };
  class Visit;

  GatedLoop(Loop loop, std::shared_ptr<const Plan> plan, std::shared_ptr<const Kernel> copy);
  bool prepare_gates(Accelerator& accelerator, const KernelPolicy& policy, Counters& counters);
  void prepare_moves(Accelerator& accelerator, const KernelPolicy& policy, Counters& counters);
  std::size_t take(std::size_t bytes);

  Loop loop_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<const Kernel> copy_;
  int sets_;
  bool runs_ahead_;
  /// These go by role.
  std::vector<std::unique_ptr<Kernel>> gates_;
  /// The first two gather by the record's `set` and `row`. There is one of the last for each stack
  /// that is collected. Each is null if it has nothing to move.
  std::unique_ptr<Kernel> fetch_states_;
  std::unique_ptr<Kernel> fetch_rows_;
  std::vector<std::unique_ptr<Kernel>> store_rows_;

  std::size_t scratch_bytes_ = 0;
  std::size_t record_offset_ = 0;
  /// For the states and the slices, and for the collected values.
  std::vector<Buffers> inputs_;
  std::vector<Buffers> collected_;
};

}  // namespace muricea
