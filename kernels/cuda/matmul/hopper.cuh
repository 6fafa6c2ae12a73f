// Wrappers for the instructions of sm_90a: mbarriers, bulk copies, setmaxnreg and wgmma.
#pragma once

#include "base/types.cuh"

namespace mu::hopper {

__device__ inline u32 shared_address(const void* pointer) {
  return u32(__cvta_generic_to_shared(pointer));
}

/// Lets the copy engine and the tensor cores see what this thread has written to shared memory.
__device__ inline void publish_shared_writes() {
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

/// A `CUtensorMap`, which tells the copy engine (TMA) where an array lies.
struct alignas(128) TensorMap {
  /// The first copy would otherwise wait for the map itself.
  __device__ void prefetch() const { asm volatile("prefetch.tensormap [%0];" : : "l"(this)); }

  u64 words[16];
};

/// Those of the two operands of a matmul.
struct OperandMaps {
  TensorMap a;
  TensorMap b;
};

/// Two warpgroups, numbered 0 and 1, take turns by these. They use the named barriers 1 and 2.
__device__ inline void await_turn(int group) {
  asm volatile("bar.sync %0, 256;" : : "r"(1 + group) : "memory");
}
__device__ inline void pass_turn(int group) {
  asm volatile("bar.arrive %0, 256;" : : "r"(2 - group) : "memory");
}

/// An mbarrier, which has to be in shared memory. A phase ends when enough threads have arrived,
/// and the bytes that they announced have been copied.
class Barrier {
 public:
  __device__ void set_up(u32 arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" : : "r"(address()), "r"(arrivals) : "memory");
    publish_shared_writes();
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" : : "r"(address()) : "memory");
  }

  __device__ void arrive_expecting(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 :
                 : "r"(address()), "r"(bytes)
                 : "memory");
  }

  /// Starts a bulk copy into shared memory, whose bytes count towards this barrier.
  __device__ void copy(void* target, const void* source, u32 bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
        :
        : "r"(shared_address(target)), "l"(source), "r"(bytes), "r"(address())
        : "memory");
  }

  /// Does the same for the box of a tensor map that has this corner, with the last axis first.
  __device__ void copy_box(void* target, const TensorMap* map, const int (&corner)[5]) {
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1, {%3, %4, %5, %6, %7}], [%2];"
        :
        : "r"(shared_address(target)), "l"(map), "r"(address()), "r"(corner[0]), "r"(corner[1]),
          "r"(corner[2]), "r"(corner[3]), "r"(corner[4])
        : "memory");
  }

  /// Does the same for the pixels of a map of windows. `corner` has a channel, the first window's
  /// coordinates from the last axis on, and its item. The pixels are at `offsets` in the windows.
  template <int Rank>
  __device__ void copy_pixels(void* target, const TensorMap* map, const int (&corner)[5],
                              const u16 (&offsets)[3]) {
#define MURICEA_COPY(RANK, AXES, CORNER, OFFSETS)                                                 \
  if constexpr (Rank == RANK)                                                                     \
  asm volatile("cp.async.bulk.tensor." AXES                                                       \
               ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {" CORNER  \
               "}], [%2], {" OFFSETS "};"                                                         \
               :                                                                                  \
               : "r"(shared_address(target)), "l"(map), "r"(address()), "r"(corner[0]),           \
                 "r"(corner[1]), "r"(corner[2]), "r"(corner[3]), "r"(corner[4]), "h"(offsets[0]), \
                 "h"(offsets[1]), "h"(offsets[2])                                                 \
               : "memory")
    MURICEA_COPY(1, "3d", "%3, %4, %5", "%8");
    MURICEA_COPY(2, "4d", "%3, %4, %5, %6", "%8, %9");
    MURICEA_COPY(3, "5d", "%3, %4, %5, %6, %7", "%8, %9, %10");
#undef MURICEA_COPY
  }

  /// Waits for the end of the latest phase whose number has this parity.
  __device__ void wait(u32 parity) const {
    for (u32 ended = 0; ended == 0;) {
      asm volatile(
          "{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
          : "=r"(ended)
          : "r"(address()), "r"(parity)
          : "memory");
    }
  }

 private:
  __device__ u32 address() const { return shared_address(&state_); }

  u64 state_;
};

/// With these a warpgroup gives up registers, or waits until it can have more, so that each thread
/// has `Count`.
template <int Count>
__device__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(Count));
}
template <int Count>
__device__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(Count));
}

/// Returns wgmma's descriptor for lines of 16 f16 in shared memory. Each line is two chunks of 16
/// bytes that lie `chunk_stride` bytes apart, and the chunks of neighbouring lines are side by
/// side.
__device__ inline u64 describe(const void* first, u32 chunk_stride) {
  constexpr u64 kEightLines = 8 * 16;
  return (shared_address(first) & 0x3ffff) >> 4 | u64(chunk_stride >> 4) << 16 |
         (kEightLines >> 4) << 32;
}

/// Returns the descriptor for rows of 128 bytes, swizzled as TMA writes them. If the rows are the
/// terms of a sum, their next 128 bytes lie `panel_stride` bytes further on.
__device__ inline u64 describe_swizzled(const void* first, u32 panel_stride) {
  constexpr u64 kEightRows = 8 * 128;
  constexpr u64 kSwizzled = u64(1) << 62;
  return (shared_address(first) & 0x3ffff) >> 4 | u64(panel_stride >> 4) << 16 |
         (kEightRows >> 4) << 32 | kSwizzled;
}

/// Keeps the compiler from moving uses of the values across this point.
template <class T, int Count>
__device__ void pin(T (&values)[Count]) {
#pragma unroll
  for (T& value : values) {
    if constexpr (kSame<T, f32>) asm volatile("" : "+f"(value) : : "memory");
    if constexpr (OneOf<T, u32, i32>) asm volatile("" : "+r"(value) : : "memory");
  }
}

// clang-format off
#define MURICEA_4(AS, i) AS(sums[i]), AS(sums[i + 1]), AS(sums[i + 2]), AS(sums[i + 3])
#define MURICEA_16(AS, i) MURICEA_4(AS, i), MURICEA_4(AS, i + 4), MURICEA_4(AS, i + 8), MURICEA_4(AS, i + 12)
#define MURICEA_SUMS_64(AS) MURICEA_16(AS, 0), MURICEA_16(AS, 16)
#define MURICEA_SUMS_128(AS) MURICEA_SUMS_64(AS), MURICEA_16(AS, 32), MURICEA_16(AS, 48)
#define MURICEA_NAMES_64 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define MURICEA_NAMES_128 MURICEA_NAMES_64 ", " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define MURICEA_WGMMA_OF(TYPE, FORM, AS, N, KEEPS, REST, ...) \
  if constexpr (kSame<T, TYPE> && Columns == N) \
    asm volatile("{.reg .pred p; setp.ne.u32 p, " KEEPS ", 0;" \
                 "wgmma.mma_async.sync.aligned.m64n" #N FORM \
                 " {" MURICEA_NAMES_##N "}, " REST ";}" : MURICEA_SUMS_##N(AS) : __VA_ARGS__)
#define MURICEA_WGMMA(...) \
  MURICEA_WGMMA_OF(f16, "k16.f32.f16.f16", "+f", __VA_ARGS__); \
  MURICEA_WGMMA_OF(bf16, "k16.f32.bf16.bf16", "+f", __VA_ARGS__)
#define MURICEA_SHARED_WGMMA(N, A_AND_B, KEEPS, TRANSPOSES) \
  MURICEA_WGMMA(N, KEEPS, A_AND_B ", p, 1, 1, " TRANSPOSES, "l"(a), "l"(b), "r"(u32(keeps)), \
                "n"(int(TransposedA)), "n"(int(TransposedB))); \
  MURICEA_WGMMA_OF(i8, "k32.s32.s8.s8", "+r", N, KEEPS, A_AND_B ", p", "l"(a), "l"(b), "r"(u32(keeps))); \
  MURICEA_WGMMA_OF(u8, "k32.s32.u8.u8", "+r", N, KEEPS, A_AND_B ", p", "l"(a), "l"(b), "r"(u32(keeps)))

/// Starts a × bᵀ for a warpgroup's 64 rows and 32 bytes' worth of terms, without waiting for it. The
/// product is added to the sums if `keeps` is set, and otherwise replaces them. Sum 4j + 2i + v of a
/// thread is in row 16 · warp + lane / 4 + 8i, and in column 8j + 2 · (lane % 4) + v. A transposed
/// operand has a row of shared memory for each term, which only 16-bit dtypes may.
template <class T, int Columns, bool TransposedA = false, bool TransposedB = false>
  requires((Columns == 64 || Columns == 128) && (sizeof(T) == 2 || !(TransposedA || TransposedB)))
__device__ void multiply(Computed<T>* sums, u64 a, u64 b, bool keeps) {
  MURICEA_SHARED_WGMMA(64, "%32, %33", "%34", "%35, %36");
  MURICEA_SHARED_WGMMA(128, "%64, %65", "%66", "%67, %68");
}

/// Starts adding a × b, where a is in four registers, in the order of the sums.
template <class T, int Columns>
  requires(Columns == 64 || Columns == 128)
__device__ void multiply(f32* sums, const u32* a, u64 b) {
  MURICEA_WGMMA(64, "1", "{%32, %33, %34, %35}, %36, p, 1, 1, 1",
                "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
  MURICEA_WGMMA(128, "1", "{%64, %65, %66, %67}, %68, p, 1, 1, 1",
                "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}
// clang-format on

/// The multiplications that are started between these two calls form a group.
__device__ inline void begin_group() { asm volatile("wgmma.fence.sync.aligned;" : : : "memory"); }
__device__ inline void end_group() {
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}

/// Waits until at most `Pending` of the latest groups are still at work.
template <int Pending>
__device__ void await_groups() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(Pending) : "memory");
}

}  // namespace mu::hopper
