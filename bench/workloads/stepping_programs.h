#pragma once

#include "muricea/bench/workloads/workloads.h"

namespace bench {

/// The programs of bench/science.py in which many independent points each take many steps.
std::vector<Workload> stepping_programs();

}  // namespace bench
