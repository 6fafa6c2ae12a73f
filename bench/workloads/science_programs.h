#pragma once

#include "muricea/bench/workloads/workloads.h"

namespace bench {

/// The programs of bench/science.py, whose docstrings say what each computes.
std::vector<Workload> science_programs();

}  // namespace bench
