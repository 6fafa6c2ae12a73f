// How dtypes relate to each other.
#pragma once

#include <cstdint>

#include "muricea/core/dtype.h"

namespace muricea {

/// The category of a dtype. In promotion, a later kind wins over an earlier one.
enum class Kind : std::uint8_t { logical, integer, floating, complex };

constexpr Kind kind_of(DType dtype) {
  if (dtype == boolean) return Kind::logical;
  if (dtype <= i64) return Kind::integer;
  return dtype <= f64 ? Kind::floating : Kind::complex;
}

/// Whether the dtype is boolean or an integer.
constexpr bool is_exact(DType dtype) { return kind_of(dtype) <= Kind::integer; }
constexpr bool is_unsigned(DType dtype) {
  return dtype == u8 || dtype == u16 || dtype == u32 || dtype == u64;
}

/// Whether the dtype is one of the 16-bit floats.
constexpr bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }

/// The compute type: the dtype in which kernels hold values of `dtype`. There are only six, which
/// keeps the number of kernels small. A u64 is held as the i64 with the same bits.
constexpr DType compute_dtype(DType dtype) {
  if (dtype == u32 || dtype == u64 || dtype == i64) return i64;
  if (is_exact(dtype)) return i32;
  return is_half(dtype) ? f32 : dtype;
}

/// Whether a result held in the compute type must be wrapped or rounded to be a `dtype` value.
constexpr bool is_narrow(DType dtype) { return dtype != u64 && compute_dtype(dtype) != dtype; }

/// The dtype of a complex number's parts. Any other dtype is returned unchanged.
constexpr DType real_dtype(DType dtype) { return dtype == c64 ? f32 : dtype == c128 ? f64 : dtype; }

/// The complex dtype that holds values of `dtype`.
constexpr DType complex_dtype(DType dtype) { return real_dtype(dtype) == f64 ? c128 : c64; }

/// The dtype of the result of an op on `a` and `b`.
DType promote(DType a, DType b);

}  // namespace muricea
