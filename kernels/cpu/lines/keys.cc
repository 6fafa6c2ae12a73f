#include "muricea/kernels/cpu/lines/keys.h"

#include <algorithm>
#include <limits>
#include <type_traits>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"

namespace muricea::cpu {
namespace {

// Elements are only moved and compared, so they are handled as their bits.
template <class Stored>
struct KeyBits {
  using Bits [[gnu::may_alias]] = Stored;
  using Signed = std::make_signed_t<Stored>;
  static constexpr Stored kAll = std::numeric_limits<Stored>::max();
  static constexpr Stored kSign = kAll / 2 + 1;
};

template <class Stored, bool IsSigned>
struct IntegerKeys : KeyBits<Stored> {
  static Stored encode(Stored bits) { return IsSigned ? bits ^ KeyBits<Stored>::kSign : bits; }
  static Stored decode(Stored key) { return encode(key); }
};

struct BooleanKeys : IntegerKeys<std::uint8_t, false> {
  static std::uint8_t encode(std::uint8_t bits) { return bits != 0 ? 1 : 0; }
};

template <class Stored, int FractionBits>
struct FloatKeys : KeyBits<Stored> {
  using typename KeyBits<Stored>::Signed;
  using KeyBits<Stored>::kSign;
  static constexpr Signed kInfinity = kSign - (Stored{1} << FractionBits);
  static constexpr Signed kNaN = kInfinity + (Stored{1} << (FractionBits - 1));

  // Signs are unpredictable, so they make a mask and not a branch.
  static Stored encode(Stored bits) {
    const auto size = static_cast<Signed>(bits & ~kSign);
    const Signed negative = static_cast<Signed>(bits) >> (8 * sizeof(Stored) - 1);
    return static_cast<Stored>(size > kInfinity ? kNaN : (size ^ negative) - negative) ^ kSign;
  }
  static Stored decode(Stored key) { return key >= kSign ? key - kSign : -key; }
};

template <class Keys, class Key>
void encode_keys(const void* elements, Key* keys, std::int64_t count, bool descending) {
  const auto* bits = static_cast<const Keys::Bits*>(elements);
  const Key flip = descending ? Keys::kAll : 0;
  for (std::int64_t i = 0; i < count; ++i) keys[i] = Keys::encode(bits[i]) ^ flip;
}

template <class Keys, class Key>
void least_keys(const void* elements, Key* keys, std::int64_t count, std::int64_t group,
                bool descending) {
  const auto* bits = static_cast<const Keys::Bits*>(elements);
  const Key flip = descending ? Keys::kAll : 0;
  for (std::int64_t begin = 0; begin < count; begin += group) {
    Key least = Keys::kAll;
    const std::int64_t end = std::min(count, begin + group);
    for (std::int64_t i = begin; i < end; ++i)
      least = std::min<Key>(least, Keys::encode(bits[i]) ^ flip);
    *keys++ = least;
  }
}

template <class Keys, class Key>
void decode_keys(const Key* keys, void* elements, std::int64_t count) {
  auto* bits = static_cast<Keys::Bits*>(elements);
  for (std::int64_t i = 0; i < count; ++i) bits[i] = Keys::decode(keys[i]);
}

// A line has as many zeros when it is sorted, so one walk serves any number of lines.
template <class Keys>
void restore_zeros(const void* given, void* sorted, std::int64_t count) {
  if constexpr (requires { Keys::kNaN; }) {
    const auto* from = static_cast<const Keys::Bits*>(given);
    auto* to = static_cast<Keys::Bits*>(sorted);
    int has_negative_zero = 0;
    for (std::int64_t i = 0; i < count; ++i) has_negative_zero |= from[i] == Keys::kSign;
    for (std::int64_t i = 0; has_negative_zero != 0 && i < count; ++i) {
      if ((from[i] & ~Keys::kSign) != 0) continue;
      while (*to != 0) ++to;
      *to++ = from[i];
    }
  }
}

template <class Keys, class Key>
constexpr KeyLoops<Key> kKeyLoops = {encode_keys<Keys, Key>, least_keys<Keys, Key>,
                                     decode_keys<Keys, Key>, restore_zeros<Keys>};

}  // namespace

template <>
KeyLoops<std::uint32_t> key_loops(DType dtype) {
  using Key = std::uint32_t;
  switch (dtype) {
    case boolean: return kKeyLoops<BooleanKeys, Key>;
    case u8: return kKeyLoops<IntegerKeys<std::uint8_t, false>, Key>;
    case i8: return kKeyLoops<IntegerKeys<std::uint8_t, true>, Key>;
    case u16: return kKeyLoops<IntegerKeys<std::uint16_t, false>, Key>;
    case i16: return kKeyLoops<IntegerKeys<std::uint16_t, true>, Key>;
    case u32: return kKeyLoops<IntegerKeys<Key, false>, Key>;
    case i32: return kKeyLoops<IntegerKeys<Key, true>, Key>;
    case f16: return kKeyLoops<FloatKeys<std::uint16_t, 10>, Key>;
    case bf16: return kKeyLoops<FloatKeys<std::uint16_t, 7>, Key>;
    case f32: return kKeyLoops<FloatKeys<Key, 23>, Key>;
    default: fail<InternalError>("{} has no keys of 32 bits", dtype);
  }
}

template <>
KeyLoops<std::uint64_t> key_loops(DType dtype) {
  using Key = std::uint64_t;
  switch (dtype) {
    case u64: return kKeyLoops<IntegerKeys<Key, false>, Key>;
    case i64: return kKeyLoops<IntegerKeys<Key, true>, Key>;
    case f64: return kKeyLoops<FloatKeys<Key, 52>, Key>;
    default: fail<InternalError>("{} has no keys of 64 bits", dtype);
  }
}

}  // namespace muricea::cpu
