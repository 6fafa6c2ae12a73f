#include "muricea/backends/cpu/line_kernels.h"

#include <algorithm>
#include <utility>

#include "muricea/backends/cpu/op_kernel.h"
#include "muricea/core/system/thread_pool.h"
#include "muricea/vm/ir/line_calls.h"

namespace muricea::cpu {
namespace {

constexpr std::int64_t kLineElementsPerTask = 32768;

std::int64_t* as_positions(std::byte* address) { return reinterpret_cast<std::int64_t*>(address); }

class LineKernel final : public Kernel {
 public:
  /// Each thread gets `room_bytes` of scratch memory to itself.
  LineKernel(const Lines& lines, std::size_t room_bytes, int threads, LineLoop loop)
      : lines_(lines),
        room_bytes_(room_bytes),
        loop_(std::move(loop)),
        bundles_per_task_(ceil_divide(kLineElementsPerTask,
                                      lines.length * std::min(lines.inner, Bundle::kMostLines))),
        threads_(static_cast<int>(std::min<std::int64_t>(threads, task_count()))) {}

  void run(const Operands& operands) const override {
    parallel_for(task_count(), threads_, [&](std::int64_t task, int worker) {
      const std::int64_t end = std::min(bundle_count(), (task + 1) * bundles_per_task_);
      for (std::int64_t number = task * bundles_per_task_; number < end; ++number) {
        const std::int64_t begin = number % bundles_across() * Bundle::kMostLines;
        loop_(
            {number / bundles_across(), begin, std::min(lines_.inner, begin + Bundle::kMostLines)},
            operands, operands.scratch + static_cast<std::size_t>(worker) * room_bytes_);
      }
    });
  }

  std::string method() const override { return "lines"; }
  std::size_t scratch_bytes() const override {
    return static_cast<std::size_t>(threads_) * room_bytes_;
  }

 private:
  std::int64_t bundles_across() const { return ceil_divide(lines_.inner, Bundle::kMostLines); }
  std::int64_t bundle_count() const { return lines_.outer * bundles_across(); }
  std::int64_t task_count() const { return ceil_divide(bundle_count(), bundles_per_task_); }

  Lines lines_;
  std::size_t room_bytes_;
  LineLoop loop_;
  std::int64_t bundles_per_task_;
  int threads_;
};

std::unique_ptr<Kernel> sum_by_key_kernel(const OpCall& call, int threads) {
  const SumByKey op = sum_by_key_of(call);
  return line_kernel(op.lines, 0, threads,
                     [op](const Bundle& bundle, const Operands& x, std::byte*) {
                       sum_by_key(op, bundle, x.inputs[0], as_positions(x.inputs[1]),
                                  as_positions(x.inputs[2]), x.outputs[0]);
                     });
}

const Registered<OpKernel> kSumByKey({"sum_by_key", sum_by_key_kernel});

}  // namespace

std::unique_ptr<Kernel> line_kernel(const Lines& lines, std::size_t room_bytes, int threads,
                                    LineLoop loop) {
  return std::make_unique<LineKernel>(lines, room_bytes, threads, std::move(loop));
}

}  // namespace muricea::cpu
