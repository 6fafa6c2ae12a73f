// Loops that move and convert elements.
#include <algorithm>
#include <array>
#include <cstring>

#include "muricea/core/base/integer_math.h"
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

template <DType D>
void gather_loop(void* block, const void* source, const std::int64_t* indices, std::int64_t count) {
  auto* out = static_cast<Computed<D>*>(block);
  const auto* x = static_cast<const Stored<D>*>(source);
  for (std::int64_t i = 0; i < count; ++i) out[i] = from_stored<D>(x[indices[i]]);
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

template <class T>
void transpose_loop(void* block, const void* source, std::int64_t stride, std::int64_t rows,
                    std::int64_t columns) {
  transpose(static_cast<T*>(block), columns, static_cast<const T*>(source), stride, rows, columns);
}

// Transposes squares of narrow elements as they are stored, since more of them then fit a vector.
// Interleaving the two halves of a square once for each bit of its side transposes it.
template <DType D>
void narrow_transpose_loop(void* block, const void* source, std::int64_t stride, std::int64_t rows,
                           std::int64_t columns) {
  using Bits =
      std::conditional_t<sizeof(Stored<D>) == 2, std::uint16_t,
                         std::conditional_t<sizeof(Stored<D>) == 1, std::uint8_t, std::uint32_t>>;
  constexpr std::int64_t kSide = 16;
  constexpr std::int64_t kHalf = kSide * kSide / 2;
  auto* out = static_cast<Computed<D>*>(block);
  const auto* x = static_cast<const Stored<D>*>(source);
  if (rows < kSide || columns < kSide) {
    for (std::int64_t i = 0; i < rows; ++i) load_loop<D>(out + i * columns, x + i, stride, columns);
    return;
  }
  const auto interleave = [](const auto& from, auto& to) {
    for (std::int64_t i = 0; i < kHalf; ++i) {
      to[2 * i] = from[i];
      to[2 * i + 1] = from[kHalf + i];
    }
  };
  // The last square in each direction overlaps the one before it.
  for (std::int64_t next_column = 0; next_column < columns; next_column += kSide) {
    const std::int64_t column = std::min(next_column, columns - kSide);
    for (std::int64_t next_row = 0; next_row < rows; next_row += kSide) {
      const std::int64_t row = std::min(next_row, rows - kSide);
      std::array<Bits, kSide * kSide> square;
      std::array<Bits, kSide * kSide> other;
      for (std::int64_t j = 0; j < kSide; ++j)
        std::memcpy(&square[j * kSide], x + (column + j) * stride + row, kSide * sizeof(Bits));
      for (int round = 0; round < 2; ++round) {
        interleave(square, other);
        interleave(other, square);
      }
      std::array<Stored<D>, kSide * kSide> stored;
      std::memcpy(static_cast<void*>(stored.data()), square.data(), sizeof stored);
      std::array<Computed<D>, kSide * kSide> values;
      load_loop<D>(values.data(), stored.data(), 1, kSide * kSide);
      for (std::int64_t i = 0; i < kSide; ++i)
        std::memcpy(out + (row + i) * columns + column, &values[i * kSide], kSide * sizeof *out);
    }
  }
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

GatherLoop find_gather(DType dtype) {
  return visit_dtype(dtype, []<DType D>() -> GatherLoop { return gather_loop<D>; });
}

TransposeLoop find_transpose(DType dtype) {
  return visit_dtype(dtype, []<DType D>() -> TransposeLoop {
    constexpr std::size_t kBytes = sizeof(Stored<D>);
    if constexpr (is_narrow(D)) return narrow_transpose_loop<D>;
    if constexpr (kBytes == sizeof(float)) return transpose_loop<float>;
    return kBytes == sizeof(double) ? transpose_loop<double> : nullptr;
  });
}

SpreadLoop find_spread(DType dtype) {
  return visit_computed(dtype, []<class T>() -> SpreadLoop { return spread_loop<T>; });
}

}  // namespace muricea::cpu
