#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>

#include "muricea/core/dtype.h"
#include "muricea/core/number.h"

namespace muricea {

/// One value of any dtype. Scalars are equal when their bits are.
class Scalar {
 public:
  using Bits = std::array<std::uint64_t, 2>;

  Scalar() = default;
  /// Takes the dtype that holds the number exactly: boolean, i64, u64 or f64.
  explicit Scalar(Number number);
  Scalar(DType dtype, const void* element);

  DType dtype() const { return dtype_; }
  /// The element as it lies in memory, followed by zeros.
  const Bits& bits() const { return bits_; }

  Scalar cast(DType to) const;
  /// False for an integer that a cast to the integer type `to` would wrap.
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

/// The shortest text that reads back as the same value.
std::string to_string(const Scalar& scalar);

/// Casts `count` elements, each `from_stride` elements after the last, into a dense run.
void cast_elements(DType from, const void* source, std::int64_t from_stride, DType to, void* target,
                   std::int64_t count);

}  // namespace muricea
