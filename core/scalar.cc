#include "muricea/core/scalar.h"

#include <cmath>
#include <variant>

#include "muricea/core/base/float_mode.h"
#include "muricea/core/base/text.h"
#include "muricea/core/element.h"

namespace muricea {
namespace {

template <class T>
T read_unaligned(const void* elements, std::int64_t index) {
  T value;
  std::memcpy(static_cast<void*>(&value),
              static_cast<const std::byte*>(elements) + index * std::int64_t{sizeof(T)}, sizeof(T));
  return value;
}

// A 16-bit float that was printed as the equal f32 would show more digits than it has.
std::string shortest_text(const Scalar& scalar) {
  constexpr int kEnoughDigits = 5;
  const auto value = scalar.as<double>();
  for (int digits = 1; digits < kEnoughDigits; ++digits) {
    const double rounded = std::strtod(format("{:.{}g}", value, digits).c_str(), nullptr);
    if (Scalar(rounded).cast(scalar.dtype()) == scalar) return format("{}", rounded);
  }
  return format("{:.{}g}", value, kEnoughDigits);
}

template <class Part>
std::string complex_text(std::complex<Part> value) {
  return format("{}{:+}i", value.real(), value.imag());
}

}  // namespace

Scalar::Scalar(Number number) {
  std::visit([this]<class T>(T value) { *this = Scalar(dtype_of<T>, &value); }, number.value());
  if (const std::optional<double> imag = number.imag()) {
    const std::complex<double> value(as<double>(), *imag);
    *this = Scalar(c128, &value);
  }
}

Scalar::Scalar(DType dtype, const void* element) : dtype_(dtype) {
  std::memcpy(bits_.data(), element, size_of(dtype));
}

Scalar Scalar::cast(DType to) const {
  Bits converted{};
  cast_elements(dtype_, bits_.data(), 1, to, converted.data(), 1);
  return {to, converted.data()};
}

bool Scalar::fits(DType to) const {
  if (kind_of(dtype_) == Kind::complex && kind_of(to) != Kind::complex)
    return as<std::complex<double>>().imag() == 0;
  if (kind_of(dtype_) != Kind::integer || kind_of(to) != Kind::integer) return true;
  const Scalar converted = cast(to);
  return converted.cast(dtype_) == *this && (converted.as<double>() < 0) == (as<double>() < 0);
}

std::string to_string(const Scalar& scalar) {
  const DefaultFloatMode mode;
  if (kind_of(scalar.dtype()) == Kind::floating && std::isnan(scalar.as<double>())) return "nan";
  switch (scalar.dtype()) {
    case boolean: return scalar.as<bool>() ? "true" : "false";
    case u64: return format("{}", scalar.as<std::uint64_t>());
    case f16:
    case bf16: return shortest_text(scalar);
    case f32: return format("{}", scalar.as<float>());
    case f64: return format("{}", scalar.as<double>());
    case c64: return complex_text(scalar.as<std::complex<float>>());
    case c128: return complex_text(scalar.as<std::complex<double>>());
    default: return format("{}", scalar.as<std::int64_t>());
  }
}

void cast_elements(DType from, const void* source, std::int64_t from_stride, DType to, void* target,
                   std::int64_t count) {
  const DefaultFloatMode mode;
  visit_dtype(from, [&]<DType From>() {
    visit_dtype(to, [&]<DType To>() {
      auto* out = static_cast<std::byte*>(target);
      for (std::int64_t i = 0; i < count; ++i, out += sizeof(Stored<To>)) {
        const auto value =
            convert<Stored<To>>(read_unaligned<Stored<From>>(source, i * from_stride));
        std::memcpy(out, &value, sizeof value);
      }
    });
  });
}

}  // namespace muricea
