// Shares a sort out among threads: by lines, or within each line if there are few long ones.
#include <algorithm>

#include "muricea/backends/cpu/op_kernel.h"
#include "muricea/core/system/thread_pool.h"
#include "muricea/kernels/cpu/lines/sort.h"
#include "muricea/vm/ir/line_calls.h"

namespace muricea::cpu {
namespace {

// Less than this is not worth handing to another thread.
constexpr std::int64_t kSortedElementsPerTask = 16384;

class SortKernel final : public Kernel {
 public:
  SortKernel(const Sort& op, int threads)
      : op_(op),
        sorter_(sorter_for(op, chosen_kernel_set())),
        task_lines_(
            round_up(ceil_divide(kSortedElementsPerTask, op.lines.length), sorter_->batch_lines())),
        tasks_(ceil_divide(op.lines.outer, task_lines_)),
        line_threads_(threads_within_line(threads)),
        task_threads_(line_threads_ > 1 ? 1 : std::min<std::int64_t>(threads, tasks_)) {}

  void run(const Operands& operands) const override {
    const std::size_t value_bytes = byte_size(op_.lines.dtype, op_.lines.length);
    const std::size_t result_bytes =
        byte_size(op_.gives_positions ? i64 : op_.lines.dtype, op_.wanted);
    parallel_for(tasks_, task_threads_, [&](std::int64_t task, int worker) {
      std::byte* room = operands.scratch + worker * sorter_->room_bytes(line_threads_);
      const std::int64_t batch = sorter_->batch_lines();
      const std::int64_t end = std::min(op_.lines.outer, (task + 1) * task_lines_);
      for (std::int64_t line = task * task_lines_; line < end; line += batch) {
        sorter_->sort(operands.inputs[0] + line * value_bytes,
                      operands.outputs[0] + line * result_bytes, std::min(batch, end - line), room,
                      line_threads_);
      }
    });
  }

  std::string method() const override { return sorter_->method(); }
  std::size_t scratch_bytes() const override {
    return task_threads_ * sorter_->room_bytes(line_threads_);
  }

 private:
  // Threads that share a line pass its data between their caches, so whole lines come first.
  int threads_within_line(int threads) const {
    const std::int64_t most =
        std::min<std::int64_t>(threads, op_.lines.length / (2 * kSortedElementsPerTask));
    return most > tasks_ ? static_cast<int>(most) : 1;
  }

  Sort op_;
  std::unique_ptr<Sorter> sorter_;
  std::int64_t task_lines_;
  std::int64_t tasks_;
  int line_threads_;
  int task_threads_;
};

std::unique_ptr<Kernel> sort_kernel(const OpCall& call, int threads) {
  return std::make_unique<SortKernel>(sort_of(call), threads);
}

const Registered<OpKernel> kSort({"sort", sort_kernel});
const Registered<OpKernel> kArgsort({"argsort", sort_kernel});

}  // namespace
}  // namespace muricea::cpu
