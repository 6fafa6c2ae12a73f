// The ops that recipes are made of, each for the engine and for the reference.
#pragma once

#include <string>

#include "muricea/tests/random/recipe.h"
#include "muricea/tests/support/cases/definitions.h"
#include "muricea/tests/support/cases/functions.h"
#include "muricea/tests/support/cases/reductions.h"

namespace muricea::test::ops {

// These have no operands.
Op number(int value, DType dtype);
Op counting(const Sizes& shape, DType dtype);
Op identity(std::int64_t rows, std::int64_t columns, DType dtype);
Op draw(std::uint64_t seed, const Sizes& shape, DType dtype);
Op randint(std::uint64_t seed, const Sizes& shape);

Op categorical(std::uint64_t seed);

Op elementwise(const Function& f);
Op cast(DType dtype);
/// Between real dtypes of one size.
Op bitcast(DType dtype);
Op angle();

Op reshape(const Sizes& shape);
Op broadcast(const Sizes& shape);
Op transpose(const Sizes& order);
Op slice(int axis, std::int64_t start, std::int64_t step);
Op concat(int axis);
Op shift(const Sizes& offsets, const reference::Rims& rims);
Op pad(const Widths& widths);
Op windows(const Slide& slide);
Op flip(int axis);
Op roll(std::int64_t shift, int axis);
Op tile(const Sizes& repeats);
Op tril(std::int64_t k);
Op triu(std::int64_t k);
Op diagonal(std::int64_t k);
/// Of a vector.
Op diag(std::int64_t k);
/// The last of the parts.
Op split(std::int64_t parts, int axis);
Op moveaxis(int from, int to);
Op swapaxes(int first, int second);
/// A custom op, which only the CPU has.
Op reversal();

Op reduce(const Reduction& reduction, const Sizes& axes, bool keepdims);
Op trace();
Op diff(int axis);
/// Its operands have one shape.
Op cross();
Op softmax(int axis, bool logarithm);
Op cumsum(int axis);
Op top_k(std::int64_t k, int axis, bool largest, bool positions);
Op cumprod(int axis);
/// `cummax` or `cummin`.
Op running_extreme(int axis, bool largest);
/// `sort` or `argsort`.
Op sort(int axis, bool positions);
/// `median` if q is 0.5.
Op quantile(double q, int axis);
/// Looks for the second operand's elements among all of the first's.
Op searchsorted();
/// The second operand is the values at the knots 0, 1, 2, …
Op interp();
Op nonzero(std::int64_t size);
Op unique(std::int64_t size);
Op matmul();
/// It has two operands, and an equation that the reference can read.
Op einsum(const std::string& equation);
/// The weights are its second operand.
Op stencil(const reference::Rims& rims);
/// Along the last axis, perhaps with weights.
Op histogram();

// Their second operand is i64, and is wrapped to the axis.
Op take(int axis);
Op take_along_axis(int axis);
Op scatter_add(int axis);
/// `scatter`, `scatter_max` or `scatter_min`.
Op scatter(int axis, Keep keep);

// Their second operand is an i64 of rank 0, and is wrapped to the starts that fit.
Op dynamic_slice(int axis, std::int64_t length);
Op dynamic_update_slice(int axis);

/// The body's leaves are the state, the step's number, the state of the step before, and captures.
/// The operands are the count, the state and those captures.
Op repeat(const Recipe& body, int count, bool count_is_fixed);

}  // namespace muricea::test::ops
