// The VJP of a loop is another loop, which runs the steps in reverse.
//
// Each backward step needs the state of the matching forward step. If the states of all steps fit,
// the forward loop collects them. Otherwise it is checkpointed (ops/transforms/loops/stretches.h).
// A linear body needs no stored states, and neither does a branch.
//
// The gradient of a while loop is that of a loop with as many steps as it turns out to take.
#pragma once

#include "muricea/ops/support/pullback.h"

namespace muricea {

/// A gradient for each of a loop's operands that varies, and an absent Expr for the others.
Exprs loop_gradients(const Pullback& pullback);

}  // namespace muricea
