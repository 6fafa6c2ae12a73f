// Type promotion of operands, including C++ numbers, which are weakly typed.
#pragma once

#include <optional>
#include <span>

#include "muricea/ops/support/checks.h"

namespace muricea {

bool all_weak(std::span<const Expr> operands);

/// Returns the promoted dtype. Numbers take the tensors' dtype, unless a number is of a higher kind
/// (boolean < integer < float < complex), which gives i64, f32 or the complex dtype that holds the
/// tensors' values. Numbers alone promote to i64, f64 or c128.
DType common_dtype(std::span<const Expr> operands);

/// An implicit conversion, for a dtype chosen by an op and not by the user. Unlike `cast`, it keeps
/// the f64 twin of an f32 that stays f32.
Expr convert(const Expr& x, DType dtype);

/// Converts numbers, integers, booleans or an f64 to an f32 or a c64 with a twin (graph/precise.h).
Expr unnamed_float(const Expr& x, DType dtype = f32);

/// `cast` if there is a dtype, and otherwise `unnamed_float`.
Expr as_given_or_unnamed(const Expr& x, std::optional<DType> dtype);

/// `convert`, but an integer number that does not fit `dtype` is a TypeError. If no operand of the
/// call has an explicit float dtype, an f32 or c64 result gets a twin.
Expr promote_to(const Call& call, const Expr& x, DType dtype);

/// The dtype of x once `values` are written into it. That is x's own, unless x has no explicit
/// dtype. It is a TypeError if the values are of a higher kind, such as floats for integers.
DType assigned_dtype(const Call& call, const Expr& x, const Expr& values);

/// Promotes a composite's operands in advance, since its expansion sees only their types. Numbers
/// take the common dtype, and floats with a twin become f64 if that dtype has double precision.
Exprs as_they_meet(const Call& call, Exprs operands);

/// Converts a padding or border value to `dtype`. It is a TypeError if an integer or boolean dtype
/// cannot hold the value exactly.
Scalar fill_value(const Call& call, Number number, DType dtype);

/// The dtype in which to compare the operands so that no number among them is changed. For a u64
/// and a signed integer it is u64, and the caller has to treat negative values apart.
DType comparison_dtype(std::span<const Expr> operands);

/// Maps the values of a u64 to the i64 range, keeping their order, for kernels that compare only
/// compute types. Any other dtype is returned unchanged.
Expr in_signed_order(const Expr& x);
/// The inverse of `in_signed_order`, for a value that had `dtype`.
Expr from_signed_order(const Expr& x, DType dtype);

/// Converts u64 indices to i64. One that is too large becomes the largest i64, which is out of
/// range for any axis. Any other dtype is returned unchanged.
Expr as_indices(const Expr& x);

/// Whether rounding x to the 16-bit `dtype` before an op could change it.
bool loses_digits_in(const Expr& x, DType dtype);

/// Evaluates an op on C++ integers immediately, so that the result can be range-checked when it is
/// combined with a tensor. Returns nothing for other operands.
std::optional<Expr> fold_integer_numbers(Opcode opcode, std::span<const Expr> operands);

}  // namespace muricea
