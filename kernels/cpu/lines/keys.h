// Sort keys: unsigned integers that are in the same order as the elements that they stand for. -0
// and 0 have one key, and all NaNs have one, which is the largest. They mirror the GPU's in
// kernels/cuda/lines/keys.cuh.
#pragma once

#include <cstdint>

#include "muricea/core/dtype.h"

namespace muricea::cpu {

/// `Key` has 64 bits for the dtypes of that size, and 32 for the others.
template <class Key>
struct KeyLoops {
  /// In descending order the keys are complemented, so that the least one still comes first.
  void (*encode)(const void* elements, Key* keys, std::int64_t count, bool descending);
  /// The least key of each `group` neighbouring elements. The last group may be shorter.
  void (*least)(const void* elements, Key* keys, std::int64_t count, std::int64_t group,
                bool descending);
  /// Undoes `encode` in ascending order.
  void (*decode)(const Key* keys, void* elements, std::int64_t count);
  /// Gives the zeros of sorted lines the signs that they had, in the order that they had.
  void (*restore_zeros)(const void* given, void* sorted, std::int64_t count);
};

template <class Key>
KeyLoops<Key> key_loops(DType dtype);
template <>
KeyLoops<std::uint32_t> key_loops(DType dtype);
template <>
KeyLoops<std::uint64_t> key_loops(DType dtype);

}  // namespace muricea::cpu
