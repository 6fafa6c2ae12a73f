#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>

#include "muricea/core/dtype.h"
#include "muricea/core/number.h"

namespace muricea {

/// One value of any dtype. Two Scalars are equal if their dtypes and their bits are.
class Scalar {
 public:
  using Bits = std::array<std::uint64_t, 2>;

  Scalar() = default;
  /// Takes the dtype that holds the number exactly: boolean, i64, u64, f64 or c128.
  explicit Scalar(Number number);
  /// Copies one element of this dtype from memory.
  Scalar(DType dtype, const void* element);

  DType dtype() const { return dtype_; }
  /// The element's bytes as they lie in memory, padded with zeros.
  const Bits& bits() const { return bits_; }

  Scalar cast(DType to) const;
  /// Whether a cast to `to` neither wraps an integer nor drops an imaginary part.
  bool fits(DType to) const;

  template <Element T>
  T as() const {
    T value;
    std::memcpy(static_cast<void*>(&value), cast(dtype_of<T>).bits_.data(), sizeof(T));
    return value;
  }

  bool operator==(const Scalar&) const = default;

 private:
  DType dtype_ = f32;
  Bits bits_{};
};

/// Returns the shortest text that parses back to the same value.
std::string to_string(const Scalar& scalar);

/// Casts `count` elements that lie `from_stride` elements apart, and writes the results
/// contiguously.
void cast_elements(DType from, const void* source, std::int64_t from_stride, DType to, void* target,
                   std::int64_t count);

}  // namespace muricea
