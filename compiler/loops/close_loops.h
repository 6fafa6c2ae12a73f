#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Turns each loop's body into a standalone graph whose parameters act as its inputs. Captured
/// numbers and views move into the body, where they fuse for free. Random draws get a different
/// stream in each step.
///
///     c = broadcast(k); repeat(u → u * c)   →   repeat((u; k) → u * broadcast(k))
std::vector<Expr> close_loops(std::span<const Expr> roots);

/// Wraps each result that is just a parameter in a cast. Such a result has to be copied, and a cast
/// can fuse with the computation of the other results.
///
///     (u, v) → (f(u, v), u)   →   (u, v) → (f(u, v), cast(u))
std::vector<Expr> with_fusable_copies(std::vector<Expr> results);

}  // namespace muricea
