#include "muricea/backends/cpu/stencil_kernel.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "muricea/backends/cpu/interpreter/interpreter.h"
#include "muricea/backends/cpu/interpreter/stencil_program.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// The scratch memory holds an interpreter and a patch's rings for each thread. If the kernel
// reduces, the states of each patch follow. Last comes a flag for each thread.
class StencilKernel final : public Kernel {
 public:
  StencilKernel(const Fused& fused, const StencilSchedule& schedule, bool has_cells,
                const KernelSet& kernels, int threads)
      : kernels_(kernels),
        patching_(fused, schedule, has_cells),
        totals_(fused.reduces() ? fused.rows() : 0),
        program_(make_stencil_program(fused, schedule, patching_, kernels)),
        patches_per_task_(ceil_divide(2 * points_per_task(fused),
                                      patching_.block_size() * patching_.owned[stream_role])),
        threads_(static_cast<int>(std::min<std::int64_t>(threads, task_count()))) {}

  void run(const Operands& operands) const override {
    std::byte* is_cleared = patch_states(operands, patching_.count());
    std::fill_n(is_cleared, threads_, std::byte{0});
    parallel_for(task_count(), threads_, [&](std::int64_t task, int worker) {
      std::byte* memory = operands.scratch + static_cast<std::size_t>(worker) * bytes_per_thread();
      std::byte* rings = memory + Interpreter::bytes_needed(program_);
      // Values that are read before they are written affect no result, but garbage could be
      // subnormal and therefore slow.
      if (std::exchange(is_cleared[worker], std::byte{1}) == std::byte{0})
        std::memset(memory, 0, bytes_per_thread());
      Interpreter interpreter(program_, kernels_, operands, memory);
      const std::int64_t end = std::min(patching_.count(), (task + 1) * patches_per_task_);
      for (std::int64_t number = task * patches_per_task_; number < end; ++number) {
        Patch patch(patching_, number, program_, rings);
        interpreter.sweep(patch);
        std::memcpy(patch_states(operands, number), interpreter.states(), program_.state_bytes);
      }
    });
    if (totals_ > 0) combine_patches(operands);
  }

  std::string method() const override { return "neighbours"; }
  std::size_t scratch_bytes() const override {
    return static_cast<std::size_t>(threads_) * (bytes_per_thread() + 1) +
           static_cast<std::size_t>(patching_.count()) * program_.state_bytes;
  }

 private:
  void combine_patches(const Operands& operands) const {
    Interpreter interpreter(program_, kernels_, operands, operands.scratch);
    const std::int64_t patches = patching_.count() / totals_;
    for (std::int64_t row = 0; row < totals_; ++row) {
      interpreter.combine_states(patch_states(operands, row * patches), patches, 1);
      interpreter.run_on_rows(program_.last, {row, 1, 1});
    }
  }

  std::byte* patch_states(const Operands& operands, std::int64_t patch) const {
    return operands.scratch + static_cast<std::size_t>(threads_) * bytes_per_thread() +
           static_cast<std::size_t>(patch) * program_.state_bytes;
  }

  std::int64_t task_count() const { return ceil_divide(patching_.count(), patches_per_task_); }
  std::size_t bytes_per_thread() const {
    return Interpreter::bytes_needed(program_) + Patch::bytes_needed(program_);
  }

  const KernelSet& kernels_;
  Patching patching_;
  /// The number of rows that are reduced. The patches of each are consecutive.
  std::int64_t totals_;
  BlockProgram program_;
  std::int64_t patches_per_task_;
  int threads_;
};

// The cells stay among the batch axes, as the last of them. A plane of one short row would spend
// its time on calls, so such rows are stacked along the middle axis, unless their halo would be
// large, or the kernel so long that its blocks would outgrow the cache.
Fused arranged_for_patches(const Fused& fused) {
  constexpr std::int64_t kLongestStackedRow = 512;
  constexpr int kWidestStackedHalo = 4;
  constexpr std::size_t kMostStackedSteps = 64;
  const bool cells = has_cells(fused);
  Fused arranged = with_roles(fused, cells ? std::nullopt : std::optional(middle_role));
  const Shape& space = arranged.space;
  if (space[-2] > 1 || space[-1] * (cells ? space[-kRoles - 1] : 1) > kLongestStackedRow ||
      fused.steps.size() > kMostStackedSteps) {
    return arranged;
  }
  const auto reach = StencilSchedule(arranged).reach;
  if (reach[middle_role].span() > 0 || reach[stream_role].span() > kWidestStackedHalo)
    return arranged;
  std::vector<int> order(space.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-kRoles + stream_role], order.end()[-kRoles + middle_role]);
  return permuted(std::move(arranged), order);
}

}  // namespace

std::unique_ptr<Kernel> stencil_kernel(const Fused& fused, const KernelSet& kernels, int threads) {
  const Fused arranged = arranged_for_patches(fused);
  return std::make_unique<StencilKernel>(arranged, StencilSchedule(arranged), has_cells(fused),
                                         kernels, threads);
}

StencilEffort stencil_effort(const Fused& fused) {
  const Fused arranged = arranged_for_patches(fused);
  const Patching patching(arranged, StencilSchedule(arranged), has_cells(fused));
  return {patching.count(), patching.owned[stream_role] + patching.warm_up};
}

}  // namespace muricea::cpu
