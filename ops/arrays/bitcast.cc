// Kernels hold values in their compute types, so their one bitcast is between f32 and i32, or f64
// and i64. Every other is built from that, from shifts, and from the casts of integers, which keep
// the low bits.
#include <algorithm>
#include <cstdint>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// An f16's magnitude, times this, is the f32 whose bits are the same but 13 places higher. That
// holds for subnormals too. Infinities and NaNs differ only in three more bits of the exponent.
constexpr double kHalfToFloatBias = 0x1p-112;
constexpr int kHalfToFloatPlaces = 13;
constexpr int kHalfSign = 0x8000;
constexpr int kHalfMagnitude = 0x7FFF;
constexpr int kHalfInfinity = 0x7C00;
constexpr int kHigherExponentBits = 0x70000000;

std::int64_t bits_in(DType dtype) { return 8 * static_cast<std::int64_t>(size_of(dtype)); }

DType unsigned_like(DType dtype) {
  const std::size_t size = size_of(dtype);
  return size == 1 ? u8 : size == 2 ? u16 : size == 4 ? u32 : u64;
}

Expr same_bits(const Expr& x) { return apply_op(op::Elementwise{Opcode::bitcast}, {x}); }

// An integer whose low bits are those of a real x.
Expr bits_of(const Expr& x) {
  if (is_exact(x.dtype())) return x;
  if (!is_half(x.dtype())) return same_bits(x);
  if (x.dtype() == bf16) return same_bits(cast(x, f32)) >> 16;
  const Expr bits = same_bits(cast(x, f32) * kHalfToFloatBias);
  return (bits >> 16 & kHalfSign) | (bits >> kHalfToFloatPlaces & kHalfMagnitude);
}

// The real value that has an integer's low bits.
Expr from_bits(const Expr& bits, DType dtype) {
  if (is_exact(dtype)) return cast(bits, dtype);
  const Expr word = cast(bits, dtype == f64 ? i64 : i32);
  if (!is_half(dtype)) return same_bits(word);
  if (dtype == bf16) return cast(same_bits(word << 16), bf16);
  const Expr magnitude = word & kHalfMagnitude;
  const Expr moved = (word & kHalfSign) << 16 | magnitude << kHalfToFloatPlaces;
  const Expr scaled =
      same_bits(where(magnitude < kHalfInfinity, moved, moved | kHigherExponentBits));
  return cast(scaled * (1 / kHalfToFloatBias), f16);
}

// Regroups the bits of a real x into `dtype`. If the widths differ, the result is a matrix that
// holds the elements in row-major order.
Expr regrouped(const Expr& x, DType dtype) {
  if (x.dtype() == dtype) return alias(x);
  const std::int64_t from = bits_in(x.dtype());
  const std::int64_t to = bits_in(dtype);
  const Expr bits = bits_of(x);
  if (from == to) return from_bits(bits, dtype);
  const std::int64_t count = x.shape().count();
  if (from > to)
    return from_bits(reshape(bits, {count, 1}) >> arange(0, from, to, bits.dtype()), dtype);
  const Expr pieces =
      reshape(cast(bits, unsigned_like(x.dtype())), {count / (to / from), to / from});
  // The pieces' bits do not overlap, so adding them joins them.
  return from_bits(sum(cast(pieces, i64) << arange(0, to, from), 1, true), dtype);
}

}  // namespace

Expr bitcast(const Expr& x, DType dtype) {
  const Call call("bitcast", x);
  if (x.dtype() == boolean || dtype == boolean)
    call.refuse<TypeError>("a boolean has no fixed bits; use cast");
  const std::int64_t from = bits_in(x.dtype());
  const std::int64_t to = bits_in(dtype);
  Shape shape = x.shape();
  if (from > to) {
    call.require_rank(shape.rank() + 1);
    shape.push_back(from / to);
    call.require_shape(shape);
  } else if (from < to) {
    if (shape.empty() || shape[-1] != to / from)
      call.refuse<ShapeError>("the last axis has to have size {}, to fill a {}", to / from, dtype);
    shape = sub_shape(shape, 0, shape.rank() - 1);
  }

  // The bits are those of the dtype that x reports, even if that is not an explicit one.
  Expr values = cast(x, x.dtype());
  if (x.dtype() == dtype) return alias(values);
  if (kind_of(x.dtype()) == Kind::complex) {
    const Expr flat = reshape(values, {x.shape().count()});
    values = stack({real(flat), imag(flat)}, 1);
  }
  values = regrouped(values, real_dtype(dtype));
  if (kind_of(dtype) == Kind::complex) {
    const Expr pairs = reshape(values, {shape.count(), 2});
    values = make_complex(slice(pairs, 1, 0, 1), slice(pairs, 1, 1, 2));
  }
  return reshape(values, shape);
}

}  // namespace muricea
