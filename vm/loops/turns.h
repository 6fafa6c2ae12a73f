// A long loop whose count is fixed, for a Recording. Recording each pass would take time and memory
// in proportion to the count, and a gate after each would double the time of a small one. So a
// *turn* of some dozens of passes is recorded once, and gates (vm/gate.h) repeat it:
//
//     first passes;  begin_while;  fetch rows;  pass; pass; … pass;  store rows;  end_while
//
// The first passes are those that do not fill a turn. There is at least one, since it reads the
// states from the loop's inputs. A turn has an even number, so it leaves the states where it found
// them.
#pragma once

#include <memory>

#include "muricea/vm/loops/row_buffers.h"

namespace muricea {

class Turns {
 public:
  /// Returns null if it is better to record each pass, or if there can be no gates. `plan` is that
  /// of the loop's first unrolling, whose passes alone are taken in turns.
  static std::unique_ptr<Turns> make(const Loop& loop, const Plan& plan, LoopSetup setup);

  std::int64_t first_passes() const { return first_passes_; }
  std::int64_t passes_in_a_turn() const { return blocks_.rows; }
  const RowBuffers& rows() const { return rows_; }

  /// These visit the parts that come before the passes of the turn, and after them.
  void begin(const Operands& loop, const Kernel::PartVisitor& visit) const;
  void end(const Operands& loop, const Kernel::PartVisitor& visit) const;

  /// How many parts those two have together, at most.
  double part_count() const;
  /// The scratch memory, including what the setup began with.
  std::size_t scratch_bytes() const { return scratch_bytes_; }

 private:
  Turns(const Loop& loop, std::int64_t first_passes, const RowBuffers::Blocks& blocks,
        LoopSetup& setup);
  void visit_gate(const Kernel& gate, const Operands& loop, const Kernel::PartVisitor& visit) const;

  std::int64_t first_passes_;
  RowBuffers::Blocks blocks_;
  RowBuffers rows_;
  std::unique_ptr<Kernel> begin_while_;
  std::unique_ptr<Kernel> end_while_;
  std::size_t record_offset_ = 0;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace muricea
