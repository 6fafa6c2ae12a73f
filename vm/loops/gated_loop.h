// A loop whose number of steps is not fixed, as launches and gates (vm/gate.h) for a Recording.
//
// A recording's addresses are the same each time round. So the states go round a ring of buffers,
// in as many passes as make one turn, and are fetched from the right set at the end. Rows go
// through fixed buffers (row_buffers.h).
//
//     begin_while;  pass 0 → 1;  begin_if;  pass 1 → 0;  end_if;  end_while;  fetch
//
// A gate takes as long as a small kernel. So if a while loop's passes are quick and can do no harm,
// a turn has more of them with no gates in between, and `end_while` finds the one that was the
// last.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "muricea/vm/loops/row_buffers.h"

namespace muricea {

class GatedLoop {
 public:
  /// Returns null if the loop or the accelerator cannot have gates. `copy` is the kernel for
  /// `Loop::copies`, or null.
  static std::unique_ptr<GatedLoop> make(const Loop& loop, std::shared_ptr<const Plan> plan,
                                         std::shared_ptr<const Kernel> copy, LoopSetup setup);

  void for_each_part(const Operands& operands, const Kernel::PartVisitor& visit) const;
  double part_count() const;
  std::size_t scratch_bytes() const { return scratch_bytes_; }

 private:
  /// A state's sets of buffers, in the scratch memory.
  struct Ring {
    std::size_t offset;
    std::size_t pitch;
  };
  class Visit;

  GatedLoop(Loop loop, std::shared_ptr<const Plan> plan, std::shared_ptr<const Kernel> copy);
  bool prepare_gates(const LoopSetup& setup);
  void prepare_moves(LoopSetup& setup);

  Loop loop_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<const Kernel> copy_;
  int sets_;
  bool runs_ahead_;
  /// These go by role.
  std::vector<std::unique_ptr<Kernel>> gates_;
  /// It gathers by the record's `set`, and is null if it has nothing to move.
  std::unique_ptr<Kernel> fetch_states_;
  /// A branch has neither rows nor rings.
  std::optional<RowBuffers> rows_;
  std::vector<Ring> rings_;

  std::size_t scratch_bytes_ = 0;
  std::size_t record_offset_ = 0;
};

}  // namespace muricea
