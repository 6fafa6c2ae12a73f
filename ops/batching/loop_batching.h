#pragma once

#include "muricea/ops/support/batching.h"

namespace muricea {

/// The batching rule of a loop. It is one loop, each of whose steps is taken by all items at once.
///
/// If the items differ in their number of steps, the loop runs until the last of them stops. An
/// item that has stopped keeps its states, and collects zeros.
Exprs batched_loop(const Batching& batching);

}  // namespace muricea
