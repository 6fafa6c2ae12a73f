#pragma once

#include <vector>

#include "muricea/bench/workloads/workloads.h"

namespace bench {

/// The scientific programs that take derivatives in forward mode or for each sample, and an LSTM.
std::vector<Workload> transformed_programs();

}  // namespace bench
