#include <cmath>

#include "muricea/backends/cpu/attention/kernels.h"
#include "muricea/backends/cpu/attention/query_block.h"
#include "muricea/core/base/text.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// A task sums dk and dv over the blocks of one head. With only a few heads, their blocks are dealt
// out to several parts, each of which has sums of its own.
std::int64_t block_parts(const AttentionTiling& tiling) {
  constexpr std::int64_t kWantedTasks = 32;
  constexpr std::int64_t kMostParts = 8;
  return std::min({kMostParts, ceil_divide(kWantedTasks, tiling.heads),
                   ceil_divide<std::int64_t>(tiling.blocks, 2)});
}

// The scratch memory holds each thread's buffers, and then the sums of dk and dv: those of each
// thread, or of each task if there are parts to add up.
template <class T>
class BackwardAttention final : public Kernel {
 public:
  BackwardAttention(const Attention& attention, const KernelSet& kernels, int threads)
      : tiling_(attention, kernels),
        pass_(std::get<Attention::Backward>(attention.pass)),
        width_(attention.width),
        value_width_(attention.value_width),
        keys_(attention.keys),
        parts_(block_parts(tiling_)),
        threads_(tiling_.useful_threads(threads, tiling_.heads * parts_)),
        sum_count_(keys_ * (width_ + value_width_)),
        g_(tiling_.scratch.reserve(tiling_.block_rows * value_width_, sizeof(T))),
        dq_(tiling_.scratch.reserve(tiling_.block_rows * width_, sizeof(T))),
        ds_(tiling_.scratch.reserve(tiling_.block_rows * tiling_.tile_keys, sizeof(T))),
        statistics_(tiling_.scratch.reserve(3 * tiling_.block_rows, sizeof(T))) {}

  void run(const Operands& operands) const override {
    parallel_for(tiling_.heads * parts_, threads_, [&](std::int64_t task, int worker) {
      std::byte* scratch =
          operands.scratch + static_cast<std::size_t>(worker) * tiling_.scratch.bytes;
      T* sums = sums_at(parts_ > 1 ? task : worker, operands);
      std::fill_n(sums, sum_count_, 0);
      for (std::int64_t block = task % parts_; block < tiling_.blocks; block += parts_)
        sweep({tiling_, operands, scratch, task / parts_, block}, sums, operands);
      if (parts_ == 1) store_sums(sums, task, operands);
    });
    if (parts_ == 1) return;
    parallel_for(tiling_.heads, threads_, [&](std::int64_t head, int /*worker*/) {
      T* sums = sums_at(head * parts_, operands);
      for (std::int64_t part = 1; part < parts_; ++part) {
        const T* more = sums_at(head * parts_ + part, operands);
        for (std::int64_t i = 0; i < sum_count_; ++i) sums[i] += more[i];
      }
      store_sums(sums, head, operands);
    });
  }

  std::string method() const override {
    return parts_ == 1 ? "tiled softmax" : format("tiled softmax, {} parts", parts_);
  }
  std::size_t scratch_bytes() const override {
    return sums_offset(parts_ > 1 ? tiling_.heads * parts_ : threads_);
  }

 private:
  std::size_t sums_offset(std::int64_t number) const {
    return static_cast<std::size_t>(threads_) * tiling_.scratch.bytes +
           static_cast<std::size_t>(number) *
               round_up(static_cast<std::size_t>(sum_count_) * sizeof(T), kCacheLine);
  }
  T* sums_at(std::int64_t number, const Operands& operands) const {
    return reinterpret_cast<T*>(operands.scratch + sums_offset(number));
  }

  // The block's queries hold the scale, so only dq still has to be multiplied by it.
  void sweep(QueryBlock<T> block, T* sums, const Operands& operands) const {
    T* const g = block.buffer(g_);
    T* const dq = block.buffer(dq_);
    T* const ds = block.buffer(ds_);
    T* const peaks = block.buffer(statistics_);
    T* const inverse_totals = peaks + tiling_.block_rows;
    T* const deltas = inverse_totals + tiling_.block_rows;
    const auto input = [&](int number) { return reinterpret_cast<T*>(operands.inputs[number]); };
    block.for_each_statistic([&](std::int64_t row, std::int64_t index) {
      peaks[row] = input(pass_.statistics.peak)[index];
      inverse_totals[row] = std::exp2(-input(pass_.statistics.log2_total)[index]);
      deltas[row] = input(pass_.delta)[index];
    });
    block.load_rows(pass_.gradient, value_width_, g);
    std::fill_n(dq, block.rows() * width_, 0);

    const std::optional<Attention::Change>& change = tiling_.attention.change;
    const T* slopes = change && change->slope ? block.buffer(tiling_.slopes) : nullptr;
    block.load_queries();
    block.for_each_tile(block.find_keys(), [&](const auto& tile, T* scores) {
      const std::int64_t first = tile.rows.begin;
      const std::int64_t rows = tile.rows.size();
      const std::int64_t keys = tile.keys.size();
      const std::int64_t pitch = tile.pitch();
      const GemmOperand own_g = {g + first * value_width_, value_width_, false};
      const GemmOperand own_q = {block.queries() + first * width_, width_, false};
      T* const dk = sums + tile.keys.begin * width_;
      T* const dv = sums + keys_ * width_ + tile.keys.begin * value_width_;
      block.multiply({rows, keys, value_width_}, own_g, block.transposed(block.values(tile)), ds,
                     pitch, /*adds=*/false);
      tiling_.softmax.differentiate(
          {scores, rows, pitch},
          {ds, slopes, peaks + first, inverse_totals + first, deltas + first});
      block.multiply({keys, value_width_, rows}, {scores, pitch, true}, own_g, dv, value_width_,
                     /*adds=*/true);
      block.multiply({keys, width_, rows}, {ds, pitch, true}, own_q, dk, width_, /*adds=*/true);
      block.multiply({rows, width_, keys}, {ds, pitch, false}, block.keys(), dq + first * width_,
                     width_, /*adds=*/true);
    });
    const auto scale = static_cast<T>(tiling_.attention.scale);
    for (std::int64_t i = 0; i < block.rows() * width_; ++i) dq[i] *= scale;
    block.store_rows(dq, width_, pass_.dq);
  }

  void store_sums(const T* sums, std::int64_t head, const Operands& operands) const {
    for (const auto& [array, width] : {std::pair(&pass_.dk, width_), {&pass_.dv, value_width_}}) {
      const std::int64_t start = tiling_.start_of(array->map, head);
      for (std::int64_t key = 0; key < keys_; ++key, sums += width) {
        const std::int64_t index = start + key * array->map.strides[Attention::position_axis];
        tiling_.store(sums, operands.outputs[array->number] + index * tiling_.output_size, 1,
                      width);
      }
    }
  }

  AttentionTiling tiling_;
  Attention::Backward pass_;
  std::int64_t width_;
  std::int64_t value_width_;
  std::int64_t keys_;
  std::int64_t parts_;
  int threads_;
  std::int64_t sum_count_;
  /// The offsets of further buffers in a thread's scratch memory.
  std::size_t g_;
  std::size_t dq_;
  std::size_t ds_;
  std::size_t statistics_;
};

}  // namespace

std::unique_ptr<Kernel> backward_attention_kernel(const Attention& attention,
                                                  const KernelSet& kernels, int threads) {
  if (attention.dtype == f64)
    return std::make_unique<BackwardAttention<double>>(attention, kernels, threads);
  return std::make_unique<BackwardAttention<float>>(attention, kernels, threads);
}

}  // namespace muricea::cpu
