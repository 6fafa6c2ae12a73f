// Variants of public ops for use inside other ops. Their errors name the op that the user called.
#pragma once

#include <string>

#include "muricea/ops/support/checks.h"

namespace muricea {

/// `take` along axis 0, but negative indices are out of range too. `indexed` is what an IndexError
/// calls the table.
Expr rows_at(const Call& call, const Expr& table, const Expr& indices, std::string indexed);

/// `one_hot` in booleans.
Expr class_masks(const Call& call, const Expr& indices, std::int64_t classes);

/// `grad`, but it gives an absent Expr for what the loss does not depend on, and leaves the
/// gradient of an f16 in f32.
std::vector<Expr> grad_or_absent(std::string_view caller, const Expr& loss,
                                 std::span<const Expr> xs);

Exprs vjp(std::string_view caller, const Exprs& outputs, const Exprs& xs, const Exprs& gradients);

class UnitDirections;

/// `jvp` for a tangent that is made of the direction of `units`, and will be mapped over all of
/// them.
Expr jvp(std::string_view caller, const Expr& output, const Expr& x, const Expr& tangent,
         UnitDirections& units);

}  // namespace muricea
