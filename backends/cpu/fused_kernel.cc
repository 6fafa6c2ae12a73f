#include "muricea/backends/cpu/fused_kernel.h"

#include <algorithm>
#include <cstring>

#include "muricea/backends/cpu/cache_blocking.h"
#include "muricea/backends/cpu/interpreter/interpreter.h"
#include "muricea/backends/cpu/scatter_kernel.h"
#include "muricea/backends/cpu/short_axes.h"
#include "muricea/backends/cpu/stencil_kernel.h"
#include "muricea/core/base/text.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// The scratch memory holds an interpreter for each thread. If rows are divided into parts, the
// reduction states of each part of each row block follow.
class FusedKernel final : public Kernel {
 public:
  FusedKernel(const Fused& fused, const KernelSet& kernels, int threads, bool across = false)
      : kernels_(kernels),
        partition_(fused, across),
        program_(make_block_program(fused, partition_, kernels)),
        threads_(static_cast<int>(std::min<std::int64_t>(threads, task_count()))) {}

  void run(const Operands& operands) const override {
    if (in_parts()) {
      reduce_parts(operands);
      combine_parts(operands);
    } else {
      run_whole_rows(operands);
    }
  }

  std::string method() const override {
    if (program_.passes.empty()) return "elementwise";
    return partition_.across_rows() ? "columns" : "rows";
  }

  std::size_t scratch_bytes() const override {
    const auto parts = static_cast<std::size_t>(in_parts() ? task_count() : 0);
    return interpreter_offset(threads_) + parts * program_.state_bytes;
  }

 private:
  bool in_parts() const { return partition_.part_count() > 1; }

  std::int64_t task_count() const {
    return in_parts() ? partition_.row_block_count() * partition_.part_count()
                      : ceil_divide(partition_.row_block_count(), partition_.row_blocks_per_task());
  }

  std::size_t interpreter_offset(int worker) const {
    return static_cast<std::size_t>(worker) * Interpreter::bytes_needed(program_);
  }

  Interpreter make_interpreter(const Operands& operands, int worker) const {
    return {program_, kernels_, operands, operands.scratch + interpreter_offset(worker)};
  }

  std::byte* part_states(const Operands& operands, std::int64_t task) const {
    return operands.scratch + interpreter_offset(threads_) +
           static_cast<std::size_t>(task) * program_.state_bytes;
  }

  void run_whole_rows(const Operands& operands) const {
    parallel_for(task_count(), threads_, [&](std::int64_t task, int worker) {
      Interpreter interpreter = make_interpreter(operands, worker);
      const std::int64_t begin = task * partition_.row_blocks_per_task();
      const std::int64_t end =
          std::min(partition_.row_block_count(), begin + partition_.row_blocks_per_task());
      for (std::int64_t block = begin; block < end; ++block) {
        const RowBlock rows = partition_.row_block(block);
        for (const auto& pass : program_.passes)
          interpreter.sweep(pass, partition_, rows, 0, partition_.row_length());
        interpreter.run_on_rows(program_.last, rows);
      }
    });
  }

  void reduce_parts(const Operands& operands) const {
    parallel_for(task_count(), threads_, [&](std::int64_t task, int worker) {
      Interpreter interpreter = make_interpreter(operands, worker);
      const std::int64_t begin = task % partition_.part_count() * partition_.part_length();
      interpreter.sweep(program_.passes[0], partition_,
                        partition_.row_block(task / partition_.part_count()), begin,
                        std::min(partition_.row_length(), begin + partition_.part_length()));
      std::memcpy(part_states(operands, task), interpreter.states(), program_.state_bytes);
    });
  }

  void combine_parts(const Operands& operands) const {
    Interpreter interpreter = make_interpreter(operands, 0);
    for (std::int64_t block = 0; block < partition_.row_block_count(); ++block) {
      const RowBlock rows = partition_.row_block(block);
      interpreter.run_on_rows(program_.passes[0].before, rows);
      interpreter.combine_states(part_states(operands, block * partition_.part_count()),
                                 partition_.part_count(), rows.outer * rows.lanes);
      interpreter.run_on_rows(program_.last, rows);
    }
  }

  const KernelSet& kernels_;
  Partition partition_;
  BlockProgram program_;
  int threads_;
};

class Sequence final : public Kernel {
 public:
  Sequence(std::vector<std::unique_ptr<Kernel>> pieces, std::string method, int launches)
      : pieces_(std::move(pieces)), method_(std::move(method)), launches_(launches) {}

  void run(const Operands& operands) const override {
    for (const auto& piece : pieces_) piece->run(operands);
  }

  std::string method() const override { return method_; }
  int launches() const override { return launches_; }

  std::size_t scratch_bytes() const override {
    std::size_t most = 0;
    for (const auto& piece : pieces_) most = std::max(most, piece->scratch_bytes());
    return most;
  }

 private:
  std::vector<std::unique_ptr<Kernel>> pieces_;
  std::string method_;
  int launches_;
};

}  // namespace

std::unique_ptr<Kernel> fused_kernel(const Pieces& pieces, const KernelSet& kernels, int threads) {
  if (pieces.pieces.size() == 1) return fused_kernel(pieces.pieces[0], kernels, threads);
  std::vector<std::unique_ptr<Kernel>> parts;
  parts.reserve(pieces.pieces.size());
  for (const Fused& piece : pieces.pieces) parts.push_back(fused_kernel(piece, kernels, threads));
  const auto count = static_cast<int>(parts.size());
  return std::make_unique<Sequence>(std::move(parts), format("{} pieces", count), count);
}

std::unique_ptr<Kernel> fused_kernel(const Fused& fused, const KernelSet& kernels, int threads) {
  if (fused.shifts()) return stencil_kernel(fused, kernels, threads);
  if (fused.scatter() != nullptr) return scatter_kernel(fused, kernels, threads);
  const auto in_turn = [&](const std::vector<Fused>& pieces, const char* method) {
    std::vector<std::unique_ptr<Kernel>> parts;
    parts.reserve(pieces.size());
    for (const Fused& piece : pieces) {
      parts.push_back(std::make_unique<FusedKernel>(with_terms_in_groups(piece, /*across=*/true),
                                                    kernels, threads, piece.reduces()));
    }
    return std::make_unique<Sequence>(std::move(parts), method, 1);
  };
  if (const auto strips = in_strips(fused); !strips.empty()) return in_turn(strips, "columns");
  if (const std::optional<Fused> unrolled = with_short_axes_unrolled(fused))
    return std::make_unique<FusedKernel>(*unrolled, kernels, threads);
  if (const auto squares = in_squares(fused); !squares.empty())
    return in_turn(squares, "transposing");
  return std::make_unique<FusedKernel>(with_terms_in_groups(fused, /*across=*/false), kernels,
                                       threads);
}

}  // namespace muricea::cpu
