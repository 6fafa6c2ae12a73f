#pragma once

#include <vector>

#include "muricea/bench/workloads/workloads.h"

namespace bench {

/// The `embed` example's encoder with random weights, on one short sentence and on a full batch.
std::vector<Workload> encoders();

}  // namespace bench
