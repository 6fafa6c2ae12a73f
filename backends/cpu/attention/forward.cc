#include <cmath>

#include "muricea/backends/cpu/attention/kernels.h"
#include "muricea/backends/cpu/attention/query_block.h"
#include "muricea/core/base/text.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// With only a few blocks, as in decoding, the keys are divided into parts for the threads to share.
std::int64_t key_parts(const AttentionTiling& tiling) {
  constexpr std::int64_t kWantedTasks = 32;
  constexpr std::int64_t kShortestPart = 1024;
  return std::clamp<std::int64_t>(tiling.attention.keys / kShortestPart, 1,
                                  ceil_divide(kWantedTasks, tiling.heads * tiling.blocks));
}

// The scratch memory holds each thread's buffers, and then the running softmaxes: one for each
// thread, or one for each task if there are parts to combine.
template <class T>
class ForwardAttention final : public Kernel {
 public:
  ForwardAttention(const Attention& attention, const KernelSet& kernels, int threads)
      : tiling_(attention, kernels),
        width_(attention.value_width),
        blocks_(tiling_.heads * tiling_.blocks),
        parts_(key_parts(tiling_)),
        threads_(tiling_.useful_threads(threads, blocks_ * parts_)),
        running_bytes_(round_up(
            static_cast<std::size_t>(tiling_.block_rows * (2 + width_)) * sizeof(T), kCacheLine)) {}

  void run(const Operands& operands) const override {
    parallel_for(blocks_ * parts_, threads_, [&](std::int64_t task, int worker) {
      QueryBlock<T> block = block_for(task / parts_, operands, worker);
      const KeyParts parts = parts_of(block);
      const std::int64_t part = task % parts_;
      if (part >= parts.count) return;
      const Running running = running_at(parts_ > 1 ? task : worker, operands);
      const std::int64_t begin = parts.keys.begin + part * parts.length;
      sweep(block, {begin, std::min(begin + parts.length, parts.keys.end)}, running);
      if (parts.count == 1) finish(block, running, operands);
    });
    for (std::int64_t number = 0; parts_ > 1 && number < blocks_; ++number) {
      const QueryBlock<T> block = block_for(number, operands, 0);
      const std::int64_t count = parts_of(block).count;
      if (count == 1) continue;
      const Running first = running_at(number * parts_, operands);
      for (std::int64_t part = 1; part < count; ++part)
        combine(first, running_at(number * parts_ + part, operands), block.rows());
      finish(block, first, operands);
    }
  }

  std::string method() const override {
    return parts_ == 1 ? "tiled softmax" : format("tiled softmax, {} parts", parts_);
  }
  std::size_t scratch_bytes() const override {
    return running_offset(parts_ > 1 ? blocks_ * parts_ : threads_);
  }

 private:
  static constexpr T kNoPeak = -std::numeric_limits<T>::infinity();

  struct Running {
    T* peaks;
    T* totals;
    T* sums;
  };

  /// The keys that a block sees in this run. A cache that is mostly empty needs few of its parts.
  struct KeyParts {
    Positions keys;
    std::int64_t length;
    std::int64_t count;
  };

  KeyParts parts_of(const QueryBlock<T>& block) const {
    const Positions keys = block.find_keys();
    const std::int64_t size = std::max<std::int64_t>(keys.size(), 1);
    const std::int64_t length = round_up(ceil_divide(size, parts_), tiling_.tile_keys);
    return {keys, length, ceil_divide(size, length)};
  }

  std::size_t running_offset(std::int64_t number) const {
    return static_cast<std::size_t>(threads_) * tiling_.scratch.bytes +
           static_cast<std::size_t>(number) * running_bytes_;
  }

  Running running_at(std::int64_t number, const Operands& operands) const {
    T* sums = reinterpret_cast<T*>(operands.scratch + running_offset(number));
    T* peaks = sums + tiling_.block_rows * width_;
    return {peaks, peaks + tiling_.block_rows, sums};
  }

  // A head's last blocks come first, since under a causal mask they take the longest.
  QueryBlock<T> block_for(std::int64_t number, const Operands& operands, int worker) const {
    return {tiling_, operands,
            operands.scratch + static_cast<std::size_t>(worker) * tiling_.scratch.bytes,
            number / tiling_.blocks, tiling_.blocks - 1 - number % tiling_.blocks};
  }

  void sweep(QueryBlock<T>& block, Positions keys, const Running& running) const {
    std::fill_n(running.peaks, block.rows(), kNoPeak);
    std::fill_n(running.totals, block.rows(), 0);
    std::fill_n(running.sums, block.rows() * width_, 0);
    block.load_queries();
    block.for_each_tile(keys, [&](const auto& tile, T* scores) {
      const std::int64_t first = tile.rows.begin;
      T* sums = running.sums + first * width_;
      tiling_.softmax.advance({scores, tile.rows.size(), tile.pitch()},
                              {running.peaks + first, running.totals + first, sums, width_});
      block.multiply({tile.rows.size(), width_, tile.keys.size()}, {scores, tile.pitch(), false},
                     block.values(tile), sums, width_, /*adds=*/true);
    });
  }

  void combine(const Running& into, const Running& later, std::int64_t rows) const {
    for (std::int64_t row = 0; row < rows; ++row) {
      const T peak = std::max(into.peaks[row], later.peaks[row]);
      const T own = peak == kNoPeak ? 1 : std::exp(into.peaks[row] - peak);
      const T other = peak == kNoPeak ? 1 : std::exp(later.peaks[row] - peak);
      into.peaks[row] = peak;
      into.totals[row] = into.totals[row] * own + later.totals[row] * other;
      for (std::int64_t i = row * width_; i < (row + 1) * width_; ++i)
        into.sums[i] = into.sums[i] * own + later.sums[i] * other;
    }
  }

  void finish(const QueryBlock<T>& block, const Running& running, const Operands& operands) const {
    for (std::int64_t row = 0; row < block.rows(); ++row) {
      if (running.peaks[row] == kNoPeak) running.peaks[row] = 0;
      if (running.totals[row] == 0 && tiling_.attention.blind_gives_zeros) running.totals[row] = 1;
      const T total = running.totals[row];
      for (std::int64_t i = row * width_; i < (row + 1) * width_; ++i) running.sums[i] /= total;
    }
    const auto& pass = std::get<Attention::Forward>(tiling_.attention.pass);
    block.store_rows(running.sums, width_, pass.result);
    const std::optional<Attention::Statistics>& statistics = pass.statistics;
    if (!statistics) return;
    auto* peaks = reinterpret_cast<T*>(operands.outputs[statistics->peak]);
    auto* log2_totals = reinterpret_cast<T*>(operands.outputs[statistics->log2_total]);
    block.for_each_statistic([&](std::int64_t row, std::int64_t index) {
      peaks[index] = running.peaks[row];
      log2_totals[index] = std::log2(running.totals[row]);
    });
  }

  AttentionTiling tiling_;
  std::int64_t width_;
  std::int64_t blocks_;
  std::int64_t parts_;
  int threads_;
  std::size_t running_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> forward_attention_kernel(const Attention& attention,
                                                 const KernelSet& kernels, int threads) {
  if (attention.dtype == f64)
    return std::make_unique<ForwardAttention<double>>(attention, kernels, threads);
  return std::make_unique<ForwardAttention<float>>(attention, kernels, threads);
}

}  // namespace muricea::cpu
