#pragma once

#include <memory_resource>
#include <vector>

#include "muricea/vm/plan.h"

namespace muricea {

/// One version of a loop's body within one run of the loop, with an address for each of its values.
class BodyCall {
 public:
  /// The body's arena is at the start of the loop's scratch memory, and its inputs are at first the
  /// loop's own. All arguments must outlive this object.
  BodyCall(const Program& body, const Plan& plan, Side side, const Operands& loop);

  void set_input(std::size_t number, std::byte* address) { places_[number] = address; }
  void set_output(std::size_t number, std::byte* address) {
    places_[body_.outputs[number]] = address;
  }

  /// Visits the kernels of one pass. It returns false, and stops, if the host has met a bad index,
  /// so that a custom op never sees a value that came from one. The runner throws the error.
  bool visit_parts(const Kernel::PartVisitor& visit);

 private:
  const Program& body_;
  const Plan& plan_;
  Side side_;
  const Operands& loop_;
  std::pmr::vector<std::byte*> places_;
  std::pmr::vector<std::byte*> addresses_;
};

inline std::pmr::memory_resource* heap_of(const Operands& operands) {
  return operands.heap != nullptr ? operands.heap : std::pmr::new_delete_resource();
}

}  // namespace muricea
