// With few queries, the keys of a forward pass are shared out, or most of the card would be idle.
// The warps of a block take *slices* of each step's keys, and blocks take *parts* of all keys. Each
// leaves a partial result for a query: its peak, its total, and then its sums. Those are merged in
// a fixed order.
#pragma once

#include "attention/scores.cuh"
#include "base/cluster.cuh"
#include "base/dependent_launch.cuh"

namespace mu::attention {

/// Where the parts of the keys meet. backends/cuda/attention/tiles.h mirrors it.
enum class Merge { none, in_cluster, in_memory };

/// What is subtracted from the scores of a row. A row that has seen nothing has a peak of -∞.
__device__ inline f32 base_of(f32 peak) { return peak == hidden() ? 0 : peak; }

/// Stores a query's statistics, if they are wanted, and returns the factor for its sums.
__device__ inline f32 conclude(const Problem& problem, i64 query, bool stores, f32 top, f32 total) {
  if (total == 0) total = problem.blind_total;
  if (stores && problem.statistics[peak] != nullptr) {
    problem.statistics[peak][query] = base_of(top);
    problem.statistics[log2_total][query] = log2f(total);
  }
  return 1 / total;
}

/// One column of a partial result.
struct Partial {
  f32 top = hidden();
  f32 total = 0;
  f32 sum = 0;

  /// Merges the partial results at `place(0)` up to `place(count)`. The loads of a batch are all in
  /// flight together.
  template <int Batch, class Place>
  __device__ static Partial merged(int count, int column, const Place& place) {
    Partial all;
    for (int first = 0; first < count; first += Batch) {
      Partial batch[Batch];
      Partial next = {all.top};
#pragma unroll
      for (int i = 0; i < Batch; ++i) {
        const f32* from = place(min(first + i, count - 1));
        batch[i] = {from[0], from[1], from[2 + column]};
        next.top = fmaxf(next.top, batch[i].top);
      }
      next.add(all);
#pragma unroll
      for (int i = 0; i < Batch; ++i) {
        if (first + i < count) next.add(batch[i]);
      }
      all = next;
    }
    return all;
  }

  __device__ void store(f32* place, int column) const {
    place[2 + column] = sum;
    if (column != 0) return;
    place[0] = top;
    place[1] = total;
  }

  template <class T>
  __device__ void store_as_result(const Problem& problem, const Row& row, int column) const {
    const i64 query = problem.number_of(row.at, row.position);
    problem.results[0].row<T>(row.at, row.position)[column] =
        convert<T>(sum * conclude(problem, query, column == 0, top, total));
  }

 private:
  __device__ void add(const Partial& lower) {
    const f32 factor = two_to((lower.top - base_of(top)) * kLog2e);
    total = fmaf(lower.total, factor, total);
    sum = fmaf(lower.sum, factor, sum);
  }
};

__device__ inline f32* place_in_memory(const Problem& problem, const Row& row, int part) {
  const i64 query = problem.number_of(row.at, row.position);
  return problem.partial_results + (query * problem.parts + part) * (2 + problem.widths[1]);
}

/// The partial results of a block's slices. They take the place of its tiles in shared memory, and
/// one more set follows them for the whole block. backends/cuda/attention/tiles.cc makes room.
template <class C>
class SlicedResults {
  using T = typename C::Element;
  static constexpr int kColumns = C::width(1);

 public:
  __device__ explicit SlicedResults(const Piece<C>& piece) : piece_(piece) {}

  __device__ static f32* place(int slice, int row) {
    extern __shared__ __align__(16) char memory[];
    return reinterpret_cast<f32*>(memory) + (slice * C::kOwnRows + row) * (2 + kColumns);
  }

  template <Merge M>
  __device__ void merge() const {
    const Problem& problem = piece_.problem;
    const bool is_last = M == Merge::none || (M == Merge::in_cluster && piece_.has_one_part);
    if (is_last && blockIdx.y > 0) return;
    for_each_column(threadIdx.x, blockDim.x, [&](int row, int column) {
      const auto all = Partial::merged<C::kSlices>(C::kSlices, column,
                                                   [row](int slice) { return place(slice, row); });
      if (is_last) {
        all.template store_as_result<T>(problem, piece_.row(row), column);
      } else if constexpr (M == Merge::in_cluster) {
        all.store(place(C::kSlices, row), column);
      } else {
        all.store(place_in_memory(problem, piece_.row(row), blockIdx.y), column);
      }
    });
    if constexpr (M == Merge::in_cluster) {
      if (!is_last) merge_cluster();
    }
  }

 private:
  __device__ void merge_cluster() const {
    constexpr int kLargestCluster = 8;
    cluster::synchronize();
    const u32 thread = blockIdx.y * blockDim.x + threadIdx.x;
    for_each_column(thread, gridDim.y * blockDim.x, [&](int row, int column) {
      const auto of_part = [row](int part) {
        return cluster::in_block(part, place(C::kSlices, row));
      };
      Partial::merged<kLargestCluster>(gridDim.y, column, of_part)
          .template store_as_result<T>(piece_.problem, piece_.row(row), column);
    });
    // A block's shared memory is gone once it has ended.
    cluster::meet();
  }

  template <class Visit>
  __device__ void for_each_column(u32 first, u32 stride, const Visit& visit) const {
#pragma unroll 1
    for (u32 i = first; i < piece_.existing_rows() * kColumns; i += stride) {
      if (i % kColumns < piece_.problem.widths[1]) visit(i / kColumns, i % kColumns);
    }
  }

  const Piece<C>& piece_;
};

/// The second launch of `Merge::in_memory`. A block takes one query, with a thread for each column.
template <class T>
__device__ void merge_parts(const Problem& problem) {
  constexpr int kBatch = 16;
  const u32 head = blockIdx.x / problem.queries / problem.group;
  const Head at = {int(head / problem.heads), int(head % problem.heads),
                   int(blockIdx.x / problem.queries % problem.group)};
  const Row row = {at, int(blockIdx.x % problem.queries), true};
  await_earlier_kernels();
  Partial::merged<kBatch>(problem.parts, threadIdx.x, [&](int part) {
    return place_in_memory(problem, row, part);
  }).template store_as_result<T>(problem, row, threadIdx.x);
}

}  // namespace mu::attention
