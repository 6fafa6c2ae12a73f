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
/// The first rule also holds for i8 or u8 that are cast to i32. Views may lie between the casts and
/// the matmul.
std::vector<Expr> narrow_matmuls(std::span<const Expr> roots, Precision precision);

}  // namespace muricea
