// Writes slices into an array in place. Each thread moves one word, the widest that a slice allows.
#pragma once

#include "base/access.cuh"

namespace mu {

/// The array is [outer, size, pitch], and the slices are [outer, count, length], in words.
struct OverwriteArguments {
  void* array;
  const i64* positions;
  const void* slices;
  /// It may be null.
  const u8* guard;
  i64 words;
  i64 length;
  i64 count;
  i64 pitch;
  i64 size;
};

template <int Bytes>
__device__ void overwrite(const OverwriteArguments& args) {
  using Type = typename Word<Bytes>::Type;
  const i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= args.words) return;
  const i64 slice = i / args.length;
  const i64 outer = slice / args.count;
  const i64 row = outer * args.size + args.positions[slice - outer * args.count];
  const Type word = static_cast<const Type*>(args.slices)[i];
  if (args.guard == nullptr || *args.guard != 0)
    static_cast<Type*>(args.array)[row * args.pitch + (i - slice * args.length)] = word;
}

}  // namespace mu
