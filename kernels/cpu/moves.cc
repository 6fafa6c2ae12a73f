// Loops that move and convert elements.
#include <algorithm>

#include "muricea/core/layout.h"
#include "muricea/kernels/cpu/conversions.h"
#include "muricea/kernels/cpu/lanes.h"
#include "muricea/kernels/cpu/lookups.h"
#include "muricea/kernels/cpu/transposes.h"

namespace muricea::cpu {
namespace {

template <class From, DType To>
void cast_loop(void* result, const MapOperands& operands, std::int64_t count) {
  auto* out = static_cast<Computed<To>*>(result);
  const auto* x = static_cast<const From*>(operands.blocks[0]);
  if constexpr (To == f16 && std::same_as<From, float>) return round_to_f16(out, x, count);
  if constexpr (is_half(To) && std::same_as<From, std::int32_t>) {
    // Integers that f32 holds exactly may go through it, which is several times quicker.
    constexpr std::uint32_t kLargestExact = 1 << 24;
    std::uint32_t all = 0;
    for (std::int64_t i = 0; i < count; ++i)
      all |= static_cast<std::uint32_t>(x[i]) + kLargestExact;
    if (all < 2 * kLargestExact) {
      cast_loop<From, f32>(result, operands, count);
      MapOperands wide = operands;
      wide.blocks[0] = result;
      return cast_loop<float, To>(result, wide, count);
    }
  }
#pragma GCC ivdep
  for (std::int64_t i = 0; i < count; ++i)
    out[i] = convert<Computed<To>>(convert<Stored<To>>(x[i]));
}

// With a constant stride, the compiler loads whole vectors and picks from them.
template <int Stride, class T>
void load_every(T* __restrict out, const T* __restrict x, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) out[i] = x[i * Stride];
}

template <DType D>
void load_loop(void* block, const void* source, std::int64_t stride, std::int64_t count) {
  auto* __restrict out = static_cast<Computed<D>*>(block);
  const auto* __restrict x = static_cast<const Stored<D>*>(source);
  if constexpr (D == f32 || D == i32) {
    if (stride == 2) return load_every<2>(out, x, count);
    if (stride == 3) return load_every<3>(out, x, count);
    if (stride == 4) return load_every<4>(out, x, count);
  }
  if (stride == 0) {
    std::fill_n(out, count, from_stored<D>(*x));
  } else if (stride == 1) {
    from_stored<D>(out, x, count);
  } else {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) out[i] = from_stored<D>(x[i * stride]);
  }
}

template <DType D>
void store_loop(const void* block, void* target, std::int64_t stride, std::int64_t count) {
  const auto* __restrict x = static_cast<const Computed<D>*>(block);
  auto* __restrict out = static_cast<Stored<D>*>(target);
  if (stride == 1) {
    to_stored<D>(out, x, count);
  } else {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) out[i * stride] = to_stored<D>(x[i]);
  }
}

template <DType D, class Index>
std::int64_t gather_loop(void* block, const void* source, const Lookup& lookup) {
  auto* __restrict out = static_cast<Computed<D>*>(block);
  const auto* indices = static_cast<const Index*>(lookup.indices);
  // These are copies, which the stores cannot change.
  const auto size = static_cast<std::uint64_t>(lookup.size);
  const Scattered first = lookup.first;
  const auto* x = static_cast<const Stored<D>*>(source) + first.base;
  std::int64_t outside = first.count;
  const auto look_up = [&](const auto& place) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < first.count; ++i) {
      std::int64_t index = indices[i];
      if (static_cast<std::uint64_t>(index) >= size) [[unlikely]] {
        index += index < 0 && lookup.from_end ? lookup.size : 0;
        if (static_cast<std::uint64_t>(index) >= size) {
          outside = std::min(outside, i);
          index = 0;
        }
      }
      out[i] = from_stored<D>(x[place(i, index)]);
    }
  };
  const auto plus = [stride = lookup.stride](auto start) {
    return [=](std::int64_t i, std::int64_t index) { return start(i) + index * stride; };
  };
  if (first.offsets != nullptr) {
    look_up(plus([first](std::int64_t i) { return first.offsets[i]; }));
  } else if (lookup.step == 0 && lookup.stride == 1) {
    look_up([](std::int64_t, std::int64_t index) { return index; });
  } else {
    look_up(plus([step = lookup.step](std::int64_t i) { return i * step; }));
  }
  return outside;
}

template <class T>
void spread_loop(void* block, const void* row_values, BlockShape shape) {
  auto* out = static_cast<T*>(block);
  const auto* values = static_cast<const T*>(row_values);
  std::int64_t outer = 0;
  if (constexpr int kWidth = kLanesOf<T>; shape.lanes == 1) {
    // Whole vectors may run over into the next row, which is written afterwards.
    const std::int64_t covered = round_up<std::int64_t>(shape.length, kWidth);
    for (; covered <= (shape.outer - outer) * shape.length; ++outer, out += shape.length) {
      const auto vector = same_lanes<T, kWidth>(*values++);
      for (std::int64_t i = 0; i < covered; i += kWidth) store_lanes<kWidth>(out + i, vector);
    }
  }
  for (; outer < shape.outer; ++outer, values += shape.lanes) {
    if (shape.lanes == 1) {
      out = std::fill_n(out, shape.length, T(*values));
      continue;
    }
    for (std::int64_t i = 0; i < shape.length; ++i) out = std::copy_n(values, shape.lanes, out);
  }
}

template <DType D>
void transpose_loop(void* block, std::int64_t pitch, const void* source,
                    const std::int64_t* offsets, std::int64_t rows, std::int64_t columns) {
  transpose<D>(static_cast<Computed<D>*>(block), pitch, rows, columns,
               [=](std::int64_t j) { return static_cast<const Stored<D>*>(source) + offsets[j]; });
}

template <class From>
MapLoop cast_from(DType to) {
  return visit_dtype(to, []<DType To>() -> MapLoop { return cast_loop<From, To>; });
}

}  // namespace

MapLoop find_cast(DType from, DType to) {
  if (from == u64) return cast_from<std::uint64_t>(to);
  return visit_computed(from, [to]<class From>() { return cast_from<From>(to); });
}

LoadLoop find_load(DType dtype) {
  return visit_dtype(dtype, []<DType D>() -> LoadLoop { return load_loop<D>; });
}

StoreLoop find_store(DType dtype) {
  return visit_dtype(dtype, []<DType D>() -> StoreLoop { return store_loop<D>; });
}

GatherLoop find_gather(DType dtype, DType indices) {
  return visit_dtype(dtype, [indices]<DType D>() -> GatherLoop {
    return indices == i32 ? gather_loop<D, std::int32_t> : gather_loop<D, std::int64_t>;
  });
}

TransposeLoop find_transpose(DType dtype) {
  return visit_dtype(dtype, []<DType D>() -> TransposeLoop { return transpose_loop<D>; });
}

SpreadLoop find_spread(DType dtype) {
  return visit_computed(dtype, []<class T>() -> SpreadLoop { return spread_loop<T>; });
}

}  // namespace muricea::cpu
