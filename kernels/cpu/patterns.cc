// Loops for walks with short runs: over many runs at once, or over a table of offsets.
#include <algorithm>
#include <array>

#include "muricea/kernels/cpu/conversions.h"
#include "muricea/kernels/cpu/lanes.h"
#include "muricea/kernels/cpu/lookups.h"

namespace muricea::cpu {
namespace {

template <DType D>
void load_pattern(void* block, const void* source, Scattered where) {
  auto* __restrict out = static_cast<Computed<D>*>(block);
  const auto* __restrict x = static_cast<const Stored<D>*>(source) + where.base;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < where.count; ++i) out[i] = from_stored<D>(x[where.offsets[i]]);
}

// Offsets that are out of bounds are replaced by one that is inside, so that no load waits for a
// branch.
template <DType D>
void load_pattern_if(void* block, const void* source, Scattered where, const std::int32_t* inside) {
  constexpr std::int64_t kStretch = 256;
  auto* __restrict out = static_cast<Computed<D>*>(block);
  const std::int64_t first = std::find(inside, inside + where.count, 1) - inside;
  if (first == where.count) return;

  const std::int32_t safe = where.offsets[first];
  std::array<std::int32_t, kStretch> offsets;
  for (std::int64_t done = first; done < where.count; done += kStretch) {
    const std::int64_t count = std::min(kStretch, where.count - done);
    for (std::int64_t i = 0; i < count; ++i)
      offsets[i] = (where.offsets[done + i] - safe) & -inside[done + i];
    load_pattern<D>(out + done, source, {where.base + safe, offsets.data(), count});
  }
}

template <DType D>
void store_pattern(const void* block, void* target, Scattered where) {
  const auto* __restrict x = static_cast<const Computed<D>*>(block);
  auto* __restrict out = static_cast<Stored<D>*>(target) + where.base;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < where.count; ++i) out[where.offsets[i]] = to_stored<D>(x[i]);
}

// The last step of a run overlaps the one before it, so that no run ends in a scalar loop.
template <DType D, bool Repeats>
void load_runs(void* block, std::int64_t block_pitch, const void* source, std::int64_t pitch,
               std::int64_t runs, std::int64_t length) {
  auto* __restrict out = static_cast<Computed<D>*>(block);
  const auto* __restrict x = static_cast<const Stored<D>*>(source);
  constexpr int kWidth = std::min<int>(kLanesOf<Computed<D>>, kRunStep);
  for (std::int64_t run = 0; run < runs; ++run, out += block_pitch, x += pitch) {
    const Computed<D> first = from_stored<D>(*x);
    if (length < kRunStep) {
      for (std::int64_t i = 0; i < length; ++i) out[i] = Repeats ? first : from_stored<D>(x[i]);
      continue;
    }
    const auto step = [&, same = same_lanes<Computed<D>, kWidth>(first)](std::int64_t at) {
      if constexpr (Repeats) {
        for (int i = 0; i < kRunStep; i += kWidth) store_lanes<kWidth>(out + at + i, same);
      } else {
        for (int i = 0; i < kRunStep; i += kWidth)
          store_lanes<kWidth>(out + at + i, from_stored_lanes<D, kWidth>(x + at + i));
      }
    };
    for (std::int64_t at = 0; at < length - kRunStep; at += kRunStep) step(at);
    step(length - kRunStep);
  }
}

}  // namespace

RunsLoop find_runs(DType dtype, bool repeats) {
  return visit_dtype(dtype, [repeats]<DType D>() -> RunsLoop {
    return repeats ? load_runs<D, true> : load_runs<D, false>;
  });
}

PatternLoops find_pattern(DType dtype) {
  return visit_dtype(dtype, []<DType D>() -> PatternLoops {
    return {load_pattern<D>, load_pattern_if<D>, store_pattern<D>};
  });
}

void within_loop(std::int32_t* __restrict block, Scattered where, std::int64_t size) {
  const auto narrow = [](std::int64_t bound) {
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(bound, INT32_MIN, INT32_MAX));
  };
  const std::int32_t low = narrow(-where.base);
  const std::int32_t high = narrow(size - where.base);
  for (std::int64_t i = 0; i < where.count; ++i) {
    block[i] =
        static_cast<int>(where.offsets[i] >= low) & static_cast<int>(where.offsets[i] < high);
  }
}

}  // namespace muricea::cpu
