// The updates that a plan writes in place. If nobody else is reading their Variables, a run keeps
// readers out, writes into the current values, and undoes that if it fails. Otherwise it first
// copies them, and writes into the copies.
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
  bool contains(std::size_t update) const;

  /// Returns whether a run may write the current values, and has then excluded the group's readers.
  /// The run must hold a snapshot of the Variables.
  bool claim(const VariableGroup& updated) const;

  /// Restores what the write has overwritten. Throws a DeviceError if it cannot.
  void undo(const Write& write, const Frame& frame, std::vector<std::byte*>& addresses) const;

 private:
  const Program& program_;
  std::vector<Write> writes_;
  bool calls_users_code_ = false;
};

}  // namespace muricea
