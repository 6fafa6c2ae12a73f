#include "muricea/core/dtype.h"

#include <algorithm>
#include <array>
#include <ostream>
#include <utility>

#include "muricea/core/dtype_rules.h"
#include "muricea/core/element.h"

namespace muricea {
namespace {

DType promote_integers(DType a, DType b) {
  if (is_unsigned(a) == is_unsigned(b)) return std::max(a, b);
  const auto [unsigned_one, signed_one] = is_unsigned(a) ? std::pair(a, b) : std::pair(b, a);
  if (size_of(signed_one) > size_of(unsigned_one)) return signed_one;
  // No integer type holds both, and NumPy chooses f64.
  if (unsigned_one == u64) return f64;
  return unsigned_one == u8 ? i16 : unsigned_one == u16 ? i32 : i64;
}

}  // namespace

std::size_t size_of(DType dtype) {
  return visit_dtype(dtype, []<DType D>() { return sizeof(Stored<D>); });
}

std::string to_string(DType dtype) {
  constexpr std::array kNames = {"boolean", "u8",  "i8",   "u16", "i16", "u32", "i32", "u64",
                                 "i64",     "f16", "bf16", "f32", "f64", "c64", "c128"};
  const auto number = static_cast<std::size_t>(dtype);
  return number < kNames.size() ? kNames[number] : "dtype " + std::to_string(number);
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == f64 && b == c64) return c128;
  if (a == f16 && b == bf16) return f32;
  if (kind_of(a) == Kind::integer && kind_of(b) == Kind::integer) return promote_integers(a, b);
  return b;
}

}  // namespace muricea
