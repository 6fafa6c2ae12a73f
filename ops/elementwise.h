// Ops on each element. Operands broadcast and promote; see docs/semantics.md.
#pragma once

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// Converts x to `dtype`. Integers wrap, floats saturate when cast to integers (NaN becomes 0), and
/// a complex number cast to a real type keeps its real part.
Expr cast(const Expr& x, DType dtype);

/// The bits of x, read as `dtype`. If that is narrower than x's dtype, the result gains a last axis
/// that holds each element's pieces, the least significant first. If it is wider, x's last axis has
/// to hold one element's pieces, and is dropped. Booleans are refused.
Expr bitcast(const Expr& x, DType dtype);

Expr neg(const Expr& x);     ///< -x
Expr abs(const Expr& x);     ///< the magnitude, which is real for complex x
Expr sign(const Expr& x);    ///< -1, 0 or 1, and NaN for NaN
Expr ceil(const Expr& x);    ///< rounds up
Expr floor(const Expr& x);   ///< rounds down
Expr round(const Expr& x);   ///< rounds to the nearest integer, halves to the even one
Expr trunc(const Expr& x);   ///< rounds towards zero
Expr square(const Expr& x);  ///< x²
Expr cube(const Expr& x);    ///< x³
Expr relu(const Expr& x);    ///< max(x, 0), and NaN for NaN

// The following functions return f32 for integer operands.
Expr sqrt(const Expr& x);        ///< √x
Expr rsqrt(const Expr& x);       ///< 1 / √x
Expr reciprocal(const Expr& x);  ///< 1 / x
Expr exp(const Expr& x);         ///< eˣ
Expr exp2(const Expr& x);        ///< 2ˣ
Expr expm1(const Expr& x);       ///< eˣ - 1, accurate near 0
Expr log(const Expr& x);         ///< the natural logarithm
Expr log2(const Expr& x);        ///< the logarithm to base 2
Expr log10(const Expr& x);       ///< the logarithm to base 10
Expr log1p(const Expr& x);       ///< log(1 + x), accurate near 0
Expr sin(const Expr& x);         ///< the sine of radians
Expr cos(const Expr& x);         ///< the cosine of radians
Expr tan(const Expr& x);         ///< the tangent of radians
Expr asin(const Expr& x);        ///< the inverse sine
Expr acos(const Expr& x);        ///< the inverse cosine
Expr atan(const Expr& x);        ///< the inverse tangent
Expr sinh(const Expr& x);        ///< the hyperbolic sine
Expr cosh(const Expr& x);        ///< the hyperbolic cosine
Expr tanh(const Expr& x);        ///< the hyperbolic tangent
Expr asinh(const Expr& x);       ///< the inverse hyperbolic sine
Expr acosh(const Expr& x);       ///< the inverse hyperbolic cosine
Expr atanh(const Expr& x);       ///< the inverse hyperbolic tangent
Expr erf(const Expr& x);         ///< the error function
Expr erfc(const Expr& x);        ///< 1 - erf(x), accurate for large x
Expr erfinv(const Expr& x);      ///< the inverse of erf
Expr lgamma(const Expr& x);      ///< log |Γ(x)|
Expr digamma(const Expr& x);     ///< the derivative of lgamma
Expr sigmoid(const Expr& x);     ///< 1 / (1 + e⁻ˣ), without overflow
Expr softplus(const Expr& x);    ///< log(1 + eˣ), without overflow

Expr conj(const Expr& x);   ///< the complex conjugate
Expr real(const Expr& x);   ///< the real part
Expr imag(const Expr& x);   ///< the imaginary part, which is 0 for real x
Expr angle(const Expr& x);  ///< the argument, from -π to π
/// re + i · im, in c128 for f64 parts and otherwise in c64.
Expr make_complex(const Expr& re, const Expr& im);

Expr add(const Expr& a, const Expr& b);           ///< a + b
Expr subtract(const Expr& a, const Expr& b);      ///< a - b
Expr multiply(const Expr& a, const Expr& b);      ///< a · b
Expr divide(const Expr& a, const Expr& b);        ///< a / b, in f32 for integers
Expr floor_divide(const Expr& a, const Expr& b);  ///< a / b rounded down; 0 for an integer b of 0
Expr mod(const Expr& a, const Expr& b);           ///< what floor_divide leaves, with b's sign
Expr pow(const Expr& a, const Expr& b);           ///< aᵇ; a negative integer power truncates
Expr atan2(const Expr& y, const Expr& x);         ///< the angle of the point (x, y)
Expr hypot(const Expr& a, const Expr& b);         ///< √(a² + b²), without overflow
Expr logaddexp(const Expr& a, const Expr& b);     ///< log(eᵃ + eᵇ), without overflow
Expr copysign(const Expr& a, const Expr& b);      ///< |a| with b's sign bit, in f32 for integers
Expr maximum(const Expr& a, const Expr& b);       ///< the larger, and NaN if either is
Expr minimum(const Expr& a, const Expr& b);       ///< the smaller, and NaN if either is

// The following functions return booleans. As a truth value, anything other than zero is true.
Expr isnan(const Expr& x);                         ///< whether x is NaN
Expr isinf(const Expr& x);                         ///< whether x is infinite
Expr isfinite(const Expr& x);                      ///< whether x is neither NaN nor infinite
Expr equal(const Expr& a, const Expr& b);          ///< a = b
Expr not_equal(const Expr& a, const Expr& b);      ///< a ≠ b
Expr less(const Expr& a, const Expr& b);           ///< a < b
Expr less_equal(const Expr& a, const Expr& b);     ///< a ≤ b
Expr greater(const Expr& a, const Expr& b);        ///< a > b
Expr greater_equal(const Expr& a, const Expr& b);  ///< a ≥ b
Expr logical_not(const Expr& x);                   ///< not x
Expr logical_and(const Expr& a, const Expr& b);    ///< a and b
Expr logical_or(const Expr& a, const Expr& b);     ///< a or b

// The following functions take integers and booleans. On booleans the first four are logical ops.
Expr bitwise_not(const Expr& x);                 ///< ~x
Expr bitwise_and(const Expr& a, const Expr& b);  ///< a & b
Expr bitwise_or(const Expr& a, const Expr& b);   ///< a | b
Expr bitwise_xor(const Expr& a, const Expr& b);  ///< a ^ b
/// x << count. A count that is negative, or at least the dtype's width, gives 0.
Expr left_shift(const Expr& x, const Expr& count);
/// x >> count, which keeps the sign. Such a count gives 0, or -1 for a negative x.
Expr right_shift(const Expr& x, const Expr& count);

/// `a` where the condition is true, else `b`.
Expr where(const Expr& condition, const Expr& a, const Expr& b);
/// `minimum(maximum(x, low), high)`.
Expr clip(const Expr& x, const Expr& low, const Expr& high);

/// The operators are shorthand for the functions above.
inline Expr operator-(const Expr& x) { return neg(x); }
inline Expr operator+(const Expr& a, const Expr& b) { return add(a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return subtract(a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return multiply(a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return divide(a, b); }
inline Expr operator%(const Expr& a, const Expr& b) { return mod(a, b); }
inline Expr operator~(const Expr& x) { return bitwise_not(x); }
inline Expr operator&(const Expr& a, const Expr& b) { return bitwise_and(a, b); }
inline Expr operator|(const Expr& a, const Expr& b) { return bitwise_or(a, b); }
inline Expr operator^(const Expr& a, const Expr& b) { return bitwise_xor(a, b); }
inline Expr operator<<(const Expr& a, const Expr& b) { return left_shift(a, b); }
inline Expr operator>>(const Expr& a, const Expr& b) { return right_shift(a, b); }
inline Expr operator<(const Expr& a, const Expr& b) { return less(a, b); }
inline Expr operator<=(const Expr& a, const Expr& b) { return less_equal(a, b); }
inline Expr operator>(const Expr& a, const Expr& b) { return greater(a, b); }
inline Expr operator>=(const Expr& a, const Expr& b) { return greater_equal(a, b); }

// These point the handle at a new node. Other handles to the old one are not affected.
inline Expr& operator+=(Expr& a, const Expr& b) { return a = a + b; }
inline Expr& operator-=(Expr& a, const Expr& b) { return a = a - b; }
inline Expr& operator*=(Expr& a, const Expr& b) { return a = a * b; }
inline Expr& operator/=(Expr& a, const Expr& b) { return a = a / b; }
inline Expr& operator%=(Expr& a, const Expr& b) { return a = a % b; }
inline Expr& operator&=(Expr& a, const Expr& b) { return a = a & b; }
inline Expr& operator|=(Expr& a, const Expr& b) { return a = a | b; }
inline Expr& operator^=(Expr& a, const Expr& b) { return a = a ^ b; }
inline Expr& operator<<=(Expr& a, const Expr& b) { return a = a << b; }
inline Expr& operator>>=(Expr& a, const Expr& b) { return a = a >> b; }

}  // namespace muricea
#pragma GCC visibility pop
