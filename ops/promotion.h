// Which dtype operands meet in, and what becomes of C++ numbers among them.
#pragma once

#include <span>

#include "muricea/ops/checks.h"

namespace muricea {

bool all_weak(std::span<const Expr> operands);

/// Tensors promote with each other. Numbers yield to them, unless a number is of a higher kind:
/// then the result is i64 or f32. Numbers alone meet in i64 or f64.
DType common_dtype(std::span<const Expr> operands);

/// `cast`, but an integer number that does not fit `dtype` is a TypeError.
Expr promote_to(const Call& call, const Expr& x, DType dtype);

/// The number that fills a tensor's surroundings. One that an exact dtype cannot hold is a
/// TypeError.
Scalar fill_value(const Call& call, Number number, DType dtype);

/// The dtype in which to compare the operands so that no number among them is changed.
DType comparison_dtype(std::span<const Expr> operands);

/// The value of an op on integer numbers. It is worked out at once, so that whether it fits is
/// known at the call where it meets a tensor. Nothing for other operands.
std::optional<Expr> fold_integer_numbers(Opcode opcode, std::span<const Expr> operands);

}  // namespace muricea
