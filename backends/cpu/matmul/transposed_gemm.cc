#include "muricea/backends/cpu/matmul/transposed_gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "muricea/backends/cpu/matmul/epilogue.h"
#include "muricea/backends/cpu/matmul/tiling.h"
#include "muricea/core/system/thread_pool.h"
#include "muricea/kernels/cpu/strips/strips.h"

namespace muricea::cpu {
namespace {

// The lines are taken in multiples of both a strip and the side of a transposed square.
constexpr std::int64_t kLineStep = 24;
// A task has about this many, so that the rows of its results are long enough for an epilogue.
constexpr std::int64_t kTaskLines = 144;
// One strip after another meets this many rows of the left operand, which so stay in cache.
constexpr std::int64_t kRowsAtATime = 64;

// A task takes some lines, *group* by group, and all of the left operand for each group.
//
// The scratch memory holds the left operand's transpose, in panels for each block of k, and then
// the buffers of each thread.
class TransposedGemm final : public Kernel {
 public:
  TransposedGemm(const MatmulStage& stage, bool has_epilogue, std::unique_ptr<WeightLines> weights,
                 const KernelSet& kernels, int threads)
      : matmul_(stage.matmul),
        left_input_(stage.a),
        sizes_(matmul_.dtype),
        strips_(strip_loops(kernels.vector_bytes, sizes_.computed)),
        transpose_left_(kernels.transpose(matmul_.dtype)),
        transpose_sums_(kernels.transpose(compute_dtype(matmul_.dtype))),
        store_(kernels.store(matmul_.result_dtype())),
        weights_(std::move(weights)),
        depth_(MatmulTiling(matmul_, threads, has_epilogue).depth),
        padded_rows_(round_up(matmul_.m, kernels.vector_bytes / sizes_.computed)),
        left_starts_(strips_.panel_width) {
    // A left operand that does not stay in the second-level cache has to serve more lines.
    constexpr std::size_t kCachedBytes = 256 << 10;
    group_lines_ = left_bytes() <= kCachedBytes ? kLineStep : 2 * kLineStep;
    const std::int64_t wanted = round_up<std::int64_t>(ceil_divide(matmul_.n, kTaskLines), threads);
    task_lines_ = round_up(ceil_divide(matmul_.n, wanted), kLineStep);
    threads_ = static_cast<int>(std::min<std::int64_t>(threads, task_count()));
    for (std::int64_t i = 0; i < std::ssize(left_starts_); ++i)
      left_starts_[i] = i * matmul_.a.leading;
    sums_starts_.resize(group_lines_);
    for (std::int64_t i = 0; i < group_lines_; ++i) sums_starts_[i] = i * padded_rows_;

    if (has_epilogue) epilogue_.emplace(stage.epilogue, kernels);
    const auto reserve = [this](std::size_t size) {
      return std::exchange(worker_bytes_, worker_bytes_ + round_up(size, kCacheLine));
    };
    reserve(weights_->scratch_bytes(group_lines_));
    sums_ = reserve(bytes(group_lines_ * padded_rows_));
    results_ = reserve(is_buffered() ? bytes(matmul_.m * task_lines_) : 0);
    epilogue_scratch_ = reserve(epilogue_ ? epilogue_->scratch_bytes() : 0);
  }

  void run(const Operands& operands) const override {
    const std::int64_t panels = ceil_divide(matmul_.m, strips_.panel_width);
    parallel_for(panels * ceil_divide(matmul_.k, depth_), threads_, [&](std::int64_t task, int) {
      pack_panel(task % panels * strips_.panel_width, task / panels * depth_, operands);
    });
    parallel_for(task_count(), threads_, [&](std::int64_t task, int worker) {
      run_task(task * task_lines_, operands,
               operands.scratch + left_bytes() + worker * worker_bytes_);
    });
  }

  std::string method() const override {
    return weights_->unpacks() ? "transposed GEMM, unpacking" : "transposed GEMM";
  }
  std::size_t scratch_bytes() const override { return left_bytes() + threads_ * worker_bytes_; }

 private:
  std::size_t bytes(std::int64_t elements) const { return elements * sizes_.computed; }
  std::size_t left_bytes() const { return round_up(bytes(padded_rows_ * matmul_.k), kCacheLine); }
  std::int64_t task_count() const { return ceil_divide(matmul_.n, task_lines_); }
  bool is_buffered() const { return epilogue_ || is_half(matmul_.result_dtype()); }
  std::int64_t depth_at(std::int64_t done) const { return std::min(depth_, matmul_.k - done); }
  std::byte* panel_at(std::int64_t row, std::int64_t done, const Operands& operands) const {
    return operands.scratch + bytes(done * padded_rows_ + row * depth_at(done));
  }

  void pack_panel(std::int64_t row, std::int64_t done, const Operands& operands) const {
    const std::int64_t rows = std::min(strips_.panel_width, matmul_.m - row);
    const std::int64_t pitch = std::min(strips_.panel_width, padded_rows_ - row);
    std::byte* panel = panel_at(row, done, operands);
    if (pitch > rows) std::memset(panel, 0, bytes(pitch * depth_at(done)));
    const std::int64_t first = matmul_.a.batch.offset + row * matmul_.a.leading + done;
    transpose_left_(panel, pitch, operands.inputs[left_input_] + first * sizes_.stored,
                    left_starts_.data(), depth_at(done), rows);
  }

  void run_task(std::int64_t first, const Operands& operands, std::byte* scratch) const {
    const std::int64_t count = std::min(task_lines_, matmul_.n - first);
    std::byte* results = is_buffered() ? scratch + results_ : operands.outputs[0] + bytes(first);
    for (std::int64_t line = 0; line < count; line += group_lines_) {
      const std::int64_t lines = std::min(group_lines_, count - line);
      multiply_group(first + line, lines, operands, scratch);
      transpose_sums_(results + bytes(line), is_buffered() ? count : matmul_.n, scratch + sums_,
                      sums_starts_.data(), matmul_.m, lines);
    }
    if (epilogue_) {
      epilogue_->apply(results, first, matmul_.n, matmul_.m, count, operands,
                       scratch + epilogue_scratch_);
      return;
    }
    for (std::int64_t row = 0; row < matmul_.m && is_buffered(); ++row) {
      store_(results + bytes(row * count),
             operands.outputs[0] + (row * matmul_.n + first) * sizes_.stored, 1, count);
    }
  }

  // Meanwhile it fetches the weights of the next group, so that memory and arithmetic overlap.
  void multiply_group(std::int64_t first, std::int64_t lines, const Operands& operands,
                      std::byte* scratch) const {
    const GemmOperand weights = weights_->load(first, lines, operands, scratch);
    const std::int64_t next = first + lines;
    const std::int64_t next_lines = std::min(group_lines_, matmul_.n - next);
    const std::int64_t strips = ceil_divide(matmul_.k, depth_) *
                                ceil_divide(padded_rows_, kRowsAtATime) *
                                ceil_divide(lines, Strip::kMostRows);
    std::int64_t strip = 0;
    for (std::int64_t done = 0; done < matmul_.k; done += depth_) {
      for (std::int64_t row = 0; row < padded_rows_; row += kRowsAtATime) {
        for (std::int64_t line = 0; line < lines; line += Strip::kMostRows, ++strip) {
          PrefetchList ahead;
          const std::int64_t fetched = next_lines * strip / strips;
          weights_->list(ahead, next + fetched, next_lines * (strip + 1) / strips - fetched,
                         operands);
          strips_.multiply({.a = static_cast<const std::byte*>(weights.data) +
                                 bytes(line * weights.leading + done),
                            .down = weights.leading,
                            .across = 1,
                            .rows = std::min(Strip::kMostRows, lines - line),
                            .depth = depth_at(done),
                            .b = panel_at(row, done, operands),
                            .columns = std::min(kRowsAtATime, padded_rows_ - row),
                            .c = scratch + sums_ + bytes(line * padded_rows_ + row),
                            .c_down = padded_rows_,
                            .adds = done > 0},
                           ahead);
        }
      }
    }
  }

  Matmul matmul_;
  int left_input_;
  ElementSizes sizes_;
  const StripLoops& strips_;
  TransposeLoop transpose_left_;
  TransposeLoop transpose_sums_;
  StoreLoop store_;
  std::unique_ptr<WeightLines> weights_;
  /// How much of k is summed at a time, which decides the bits.
  std::int64_t depth_;
  std::int64_t padded_rows_;
  std::int64_t group_lines_ = 0;
  std::int64_t task_lines_ = 0;
  int threads_ = 1;
  /// Where the rows of one panel start in the left operand, and the lines in a group's sums.
  std::vector<std::int64_t> left_starts_;
  std::vector<std::int64_t> sums_starts_;
  std::optional<MatmulEpilogue> epilogue_;
  // A thread's scratch memory starts with that of the weights. These are the offsets of the rest.
  std::size_t sums_ = 0;
  std::size_t results_ = 0;
  std::size_t epilogue_scratch_ = 0;
  std::size_t worker_bytes_ = 0;
};

}  // namespace

bool suits_transposing(const Matmul& matmul, const KernelSet& kernels, int threads) {
  // With more rows, each packed weight serves so many that packing costs nothing to speak of.
  constexpr std::int64_t kMostRows = 1024;
  // Fewer weights are in the cache, and are not worth a second round of the threads.
  constexpr std::int64_t kFewestWeights = 1 << 16;
  const auto [m, n, k] = std::array{matmul.m, matmul.n, matmul.k};
  if (kind_of(matmul.dtype) != Kind::floating || !matmul.batch.empty() || !matmul.b.transposed ||
      matmul.a.transposed || MatmulTiling::parts_of(matmul) > 1 || m > kMostRows ||
      n < kLineStep * threads || n * k < kFewestWeights) {
    return false;
  }
  // 16-bit weights are widened either way, so they gain less than a mostly idle vector would lose.
  const std::int64_t lanes = kernels.vector_bytes / ElementSizes(matmul.dtype).computed;
  if (is_half(matmul.dtype) && round_up(m, lanes) - m > lanes / 2) return false;
  return m * (n + k) <= n * k;
}

std::unique_ptr<Kernel> transposed_gemm(const MatmulStage& stage, bool has_epilogue,
                                        std::unique_ptr<WeightLines> weights,
                                        const KernelSet& kernels, int threads) {
  return std::make_unique<TransposedGemm>(stage, has_epilogue, std::move(weights), kernels,
                                          threads);
}

}  // namespace muricea::cpu
