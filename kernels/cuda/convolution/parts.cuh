// Sums that are cut into parts, so that few results still fill the card. Unless the parts are a
// cluster, each leaves its sums in memory, and a second kernel adds them in a fixed order.
#pragma once

#include "convolution/problem.cuh"

namespace mu::convolution {

/// Stands in for the epilogue in the first kernel.
template <int Width>
struct PartWriter {
  using Index = i32;
  static constexpr int kWidth = Width;

  __device__ PartWriter(const auto& problem, i32 part)
      : first(problem.partial_sums + part * problem.results) {}

  struct Loads {
    __device__ Loads of_pack(int /*number*/) const { return {}; }
  };

  __device__ Loads fetch(const auto& /*positions*/) const { return {}; }

  template <int Packs>
  __device__ void operator()(const Fragment<i32, Packs>& positions,
                             const Fragment<f32, Packs * Width>& sums,
                             Loads /*fetched*/ = {}) const {
#pragma unroll
    for (int u = 0; u < Packs; ++u) {
      if (positions[u] >= 0) write(first + positions[u], converted<f32, Width>(sums, u * Width));
    }
  }

  f32* first;
};

/// So many lanes of a warp share out the parts of each pack of results.
template <int Sharers, class C, class Epilogue>
__device__ void add_parts(const Problem<C>& problem, const Epilogue& epilogue) {
  constexpr int kWidth = Epilogue::kWidth;
  constexpr int kPacksOfAWarp = 32 / Sharers;
  using Pack = Fragment<f32, kWidth>;
  const i32 thread = blockIdx.x * blockDim.x + threadIdx.x;
  const i32 position = (thread / 32 * kPacksOfAWarp + thread % kPacksOfAWarp) * kWidth;
  const i32 sharer = thread % 32 / kPacksOfAWarp;
  const bool exists = position < i32(problem.results);
  const Fragment<typename Epilogue::Index, 1> stored = {exists && sharer == 0 ? position : -1};
  await_earlier_kernels();
  const auto fetched = epilogue.fetch(stored);

  const auto add = [](f32 a, f32 b) { return a + b; };
  Pack sums = {};
#pragma unroll 8
  for (i32 part = sharer; exists && part < i32(problem.parts.size); part += Sharers) {
    const f32* first = problem.partial_sums + part * problem.results + position;
    sums = map<f32>(add, sums, bit_cast<Pack>(read_word<Pack>(first)));
  }
#pragma unroll
  for (int distance = kPacksOfAWarp; distance < 32; distance *= 2)
    sums = map<f32>([=](f32 x) { return x + __shfl_xor_sync(~0U, x, distance); }, sums);
  epilogue(stored, sums, fetched);
}

}  // namespace mu::convolution
