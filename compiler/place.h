#pragma once

#include <cstddef>
#include <vector>

#include "muricea/core/policy.h"
#include "muricea/vm/plan.h"

namespace muricea {

struct PlanOptions {
  Placement placement = Placement::automatic;
  /// Over how many runs `automatic` spreads the cost of starting up.
  int expected_runs = 1;
  /// 0 for none.
  std::size_t device_memory_limit = 0;
  bool replay = true;
  ProductPolicy products = {};
};

/// Gives each instruction a side, a kernel and a reason.
///
///     matmul; my_op; tanh   →   matmul on cuda; my_op on cpu, as it has no kernel; tanh on cuda
///
/// Under `require_cuda`, a fallback throws a DeviceError.
Plan place(const Program& program, const PlanOptions& options, const Backends& backends,
           const Experience& experience, Counters& counters);

}  // namespace muricea
