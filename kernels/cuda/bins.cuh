// Finding a value's bin, by the method of core/binning.h. With even bins, few values read the
// table, so this is a dozen instructions without a branch.
#pragma once

#include "access.cuh"

namespace mu {

template <class T, bool Even, class Access, class Values>
__device__ auto bins(const Access& access, const Values& values, const u64* words) {
  const T* table = static_cast<const T*>(access.data);
  const i32 last = i32(words[0]) - 1;
  const T low = constant<T>(words + 1)[0];
  const T high = constant<T>(words + 2)[0];
  const T scale = constant<T>(words + 3)[0];
  const T margin = constant<T>(words + 4)[0];
  const auto bin_of = [&](T x) {
    const bool in_range = x >= low && x <= high;
    i32 bin = 0;
    if constexpr (Even) {
      // Adding this leaves the nearest whole number in the lowest bits.
      constexpr T kRounder = sizeof(T) == 4 ? 0x1p23 : 0x1p52;
      const T position = (x - low) * scale;
      const T rounded = position + kRounder;
      const T past = position - (rounded - kRounder);
      bin = bit_cast<i32>(rounded) & 0x7fffff;
      T threshold = 0;
      const bool in_doubt = in_range && fabs(past) <= margin;
      if (in_doubt) threshold = read(table + bin);
      bin = min(bin - i32((in_doubt ? x : past) < threshold), last);
    } else {
      for (i32 candidates = last + 1; candidates > 1;) {
        const i32 half = candidates / 2;
        if (read(table + bin + half) <= x) bin += half;
        candidates -= half;
      }
    }
    return in_range ? bin : -1;
  };
  return map<i32>(bin_of, values);
}

}  // namespace mu
