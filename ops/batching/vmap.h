// Automatic batching. A function that is written for one item is applied to many at once.
#pragma once

#include <functional>
#include <vector>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// Applies f to each item along axis 0 of the arguments, and stacks its results along a new axis 0.
/// f is called once, to build its graph. What it captures is shared by all items, and each item
/// gets its own values from the random draws that f makes.
std::vector<Expr> vmap(const std::function<std::vector<Expr>(const std::vector<Expr>&)>& f,
                       const std::vector<Expr>& arguments);

}  // namespace muricea
#pragma GCC visibility pop
