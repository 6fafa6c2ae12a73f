// Wrappers for the instructions of sm_80 and later: cp.async, ldmatrix and mma.sync.
#pragma once

#include "base/fragment.cuh"

namespace mu::ampere {

using Four = Fragment<u32, 4>;

/// Starts a copy of 4 or 16 bytes to shared memory. It reads only the first `present` of them, and
/// writes zeros for the others.
template <int Bytes>
__device__ void start_copy(void* target, const void* source, u32 present) {
  const u32 address = __cvta_generic_to_shared(target);
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(address), "l"(source), "r"(present)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;"
                 :
                 : "r"(address), "l"(source), "r"(present)
                 : "memory");
  }
}

/// Starts a copy of 8 or 16 bytes to shared memory. Unless the source `exists`, it writes zeros.
template <int Bytes>
__device__ void start_copy_or_clear(void* target, const void* source, bool exists) {
#define MURICEA_COPY(CACHE)                                                                       \
  asm volatile(                                                                                   \
      "{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async." CACHE ".shared.global [%0], [%1], %3, p;}" \
      :                                                                                           \
      : "r"(u32(__cvta_generic_to_shared(target))), "l"(source), "r"(u32(exists)), "n"(Bytes)     \
      : "memory")
  if constexpr (Bytes < 16) MURICEA_COPY("ca");
  if constexpr (Bytes == 16) MURICEA_COPY("cg");
#undef MURICEA_COPY
}

__device__ inline void await_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

/// Makes a group of the copies that the thread has started since the last call.
__device__ inline void end_copy_group() { asm volatile("cp.async.commit_group;" : : : "memory"); }

/// Waits until at most `Pending` of the latest groups are still on their way.
template <int Pending>
__device__ void await_copy_groups() {
  asm volatile("cp.async.wait_group %0;" : : "n"(Pending) : "memory");
}

/// Loads four matrices of eight rows of 16 bytes from shared memory. Each thread gives the address
/// of one row.
template <bool Transposed>
__device__ Four load_matrices(const void* row) {
  Four four;
  u32* x = four.values;
#define MURICEA_LOAD(FORM)                                                                \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" FORM ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])                           \
               : "r"(u32(__cvta_generic_to_shared(row))))
  if constexpr (Transposed) MURICEA_LOAD(".trans");
  if constexpr (!Transposed) MURICEA_LOAD("");
#undef MURICEA_LOAD
  return four;
}

/// Adds 32 bytes' worth of terms to a warp's 16 rows and 8 columns of sums. Sum 2i + v of a thread
/// is in row lane / 4 + 8i, and in column 2 · (lane % 4) + v. An f32 operand is read as a tf32.
template <class T>
__device__ void multiply(Computed<T>* sums, Four a, u32 b0, u32 b1) {
#define MURICEA_MMA(TYPE, FORM, SUM)                                     \
  if constexpr (kSame<T, TYPE>)                                          \
  asm("mma.sync.aligned.m16n8" FORM                                      \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : SUM(sums[0]), SUM(sums[1]), SUM(sums[2]), SUM(sums[3])           \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  MURICEA_MMA(f16, "k16.row.col.f32.f16.f16.f32", "+f");
  MURICEA_MMA(bf16, "k16.row.col.f32.bf16.bf16.f32", "+f");
  MURICEA_MMA(f32, "k8.row.col.f32.tf32.tf32.f32", "+f");
  MURICEA_MMA(i8, "k32.row.col.s32.s8.s8.s32", "+r");
  MURICEA_MMA(u8, "k32.row.col.s32.u8.u8.s32", "+r");
#undef MURICEA_MMA
}

/// Four f32, each as the nearest tf32 and what that leaves. Tensor cores ignore the last 13 bits of
/// the latter.
struct Tf32Parts {
  Four high;
  Four low;
};

/// An infinity gives a NaN, and so does a value that rounds to one.
__device__ inline Tf32Parts parts_of(Four x) {
  const Four high = map<u32>([](u32 bits) { return (bits + 0x1000) & ~0x1fffU; }, x);
  const auto rest = [](u32 all, u32 part) {
    return __float_as_uint(__uint_as_float(all) - __uint_as_float(part));
  };
  return {high, map<u32>(rest, x, high)};
}

/// As `multiply`, with values i and i + 1 of b, at the precision of f32. The product is added
/// outside the tensor cores, which would round the sums towards zero.
__device__ inline void multiply_in_parts(f32* sums, const Tf32Parts& a, const Tf32Parts& b, int i) {
  f32 product[4] = {};
  multiply<f32>(product, a.low, b.high[i], b.high[i + 1]);
  multiply<f32>(product, a.high, b.low[i], b.low[i + 1]);
  multiply<f32>(product, a.high, b.high[i], b.high[i + 1]);
#pragma unroll
  for (int v = 0; v < 4; ++v) sums[v] += product[v];
}

}  // namespace mu::ampere
