#pragma once

#include <bit>
#include <cstdint>

namespace muricea::cuda {

/// The least power of 2 that is at least x.
inline std::int64_t power_of_2_from(std::int64_t x) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(x)));
}

}  // namespace muricea::cuda
