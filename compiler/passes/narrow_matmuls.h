#pragma once

#include <span>
#include <vector>

#include "muricea/core/options/policy.h"
#include "muricea/graph/expr.h"

namespace muricea {

/// Folds casts from and to 16-bit floats into the adjacent matmul. The matmul accumulates in f32
/// either way, so this saves the copies and lets tensor cores run it. For f16 or bf16 a and b:
///
///     matmul(cast(a, f32), cast(b, f32))              →  matmul(a, b), with an f32 result
///     cast(matmul(cast(a, f32), cast(b, f32)), f16)   →  matmul(a, b)
///
/// `Precision::ieee` forbids that, since tensor cores round differently from multiply-adds.
/// The first rule also holds for i8 or u8 that are cast to i32, and a byte beside a 16-bit float is
/// cast only to that. Views may lie between the casts and the matmul.
///
/// A large matmul of two arrays of bytes runs on those, even if they are cast to floats or differ
/// in sign. For a u8 a and an i8 b:
///
///     matmul(cast(b, bf16), cast(b, bf16))   →  cast(matmul(b, b), bf16)
///     matmul(cast(a, i32), cast(b, i32))     →  matmul(cast(a - 128, i8), b) + 128 * sum(b, -2)
std::vector<Expr> narrow_matmuls(std::span<const Expr> roots, Precision precision);

}  // namespace muricea
