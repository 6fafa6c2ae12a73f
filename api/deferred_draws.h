// Lets a Variable put off drawing its first value, which a checkpoint may be about to replace.
#pragma once

#include <optional>

#include "muricea/graph/expr.h"

namespace muricea {

/// If x is large, and is only arithmetic on random draws, this advances their generators as
/// evaluating x would. It then returns an expression that reads no Variable, and so gives the
/// values of those draws whenever it is evaluated.
std::optional<Expr> reserve_draws(const Expr& x);

}  // namespace muricea
