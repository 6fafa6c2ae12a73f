// The updates that a plan writes in place. If nobody else is reading their Variables, a run keeps
// readers out and writes into the current values. Otherwise it writes into new ones.
//
// A plan has one of two kinds. A patch is written in the middle of a run, and undone if the run
// fails. Whole Variables are written by the last action, when nothing else can fail any more.
#pragma once

#include <vector>

#include "muricea/vm/run/frame.h"

namespace muricea {

class InPlaceUpdates {
 public:
  struct Write {
    const Compute* compute;
    /// Its positions in `Program::updated` and `Program::variables`.
    std::size_t update;
    std::size_t variable;
  };

  /// Both arguments must outlive this object.
  InPlaceUpdates(const Program& program, const Plan& plan);

  /// They are in the plan's order.
  const std::vector<Write>& writes() const { return writes_; }
  bool has_patches() const { return has_patches_; }
  /// Whether a patch is written even if the run has a bad index.
  bool has_unguarded_patches() const { return has_unguarded_patches_; }
  bool contains(std::size_t update) const { return is_written_[update]; }

  /// Returns whether a run may write the current values, and has then excluded the group's readers.
  /// The run must hold a snapshot of the Variables.
  bool claim(const VariableGroup& updated) const;

  /// Restores what a patch has overwritten. Throws a DeviceError if it cannot.
  void undo(const Write& write, const Frame& frame, std::vector<std::byte*>& addresses) const;

 private:
  const Program& program_;
  std::vector<Write> writes_;
  std::vector<bool> is_written_;  ///< by update
  bool has_patches_ = false;
  bool has_unguarded_patches_ = false;
  bool calls_users_code_ = false;
};

}  // namespace muricea
