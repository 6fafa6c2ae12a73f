#include "muricea/backends/cpu/scatter_kernel.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <numeric>
#include <vector>

#include "muricea/backends/cpu/interpreter/interpreter.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

constexpr std::int64_t kScatteredPerTask = 16384;
constexpr std::int64_t kMostScatterParts = 64;
// Each private total has to be cleared and added up, which pays only if several values fall into
// it.
constexpr std::int64_t kValuesPerPrivateTotal = 8;

// Into how many parts it pays to divide the points, if each part has its own totals. It is a power
// of two, which most numbers of threads divide. A second part pays sooner, since it halves the
// time.
std::int64_t worthwhile_parts(const Fused& fused) {
  const std::int64_t per_total = fused.row_length() / fused.scatter()->size;
  const std::int64_t parts = std::min(
      {fused.space.count() / kScatteredPerTask, kMostScatterParts,
       std::max(per_total / kValuesPerPrivateTotal, std::min<std::int64_t>(per_total, 2))});
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(parts)));
}

// Wide rows with many destinations are cut into strips, which threads can take side by side without
// private totals.
std::int64_t strip_width(const Fused& fused) {
  constexpr std::int64_t kWantedStrips = 8;
  constexpr std::int64_t kWidest = 256;
  const std::int64_t whole = fused.space[fused.kept - 1];
  const std::int64_t parts = worthwhile_parts(fused);
  if (parts >= kWantedStrips || fused.space.rank() == kMaxRank) return whole;
  // Narrow strips are slow to read, so they are the last resort.
  const std::int64_t narrowest = parts > 1 ? 128 : 32;
  for (std::int64_t width = std::clamp(whole / kWantedStrips, narrowest, kWidest);
       width < std::min(whole, 2 * kWidest); ++width) {
    if (whole % width == 0) return width;
  }
  return whole;
}

// The kernel, with its points in the order [group][along a row][lane]. The lanes are rows that lie
// side by side in memory. Each group has totals of its own, [size][lanes].
struct Grouped {
  Fused fused;
  Shape groups;
  std::int64_t lanes = 1;
  std::int64_t lane_stride = 1;

  explicit Grouped(const Fused& given) : fused(given) {
    int group_rank = fused.kept;
    if (fused.kept > 0 && (fused.scatter()->stride > 1 || reads_across_rows(fused))) {
      const std::int64_t whole = fused.space[fused.kept - 1];
      lanes = strip_width(fused);
      if (lanes < whole) fused = with_axis_split(fused, fused.kept - 1, whole / lanes);
      group_rank = fused.kept - 1;
      lane_stride = fused.steps.back().map.strides[group_rank];
      std::vector<int> order(fused.space.size());
      std::iota(order.begin(), order.end(), 0);
      std::rotate(order.begin() + group_rank, order.begin() + group_rank + 1, order.end());
      fused = permuted(fused, order);
    }
    groups = sub_shape(fused.space, 0, group_rank);
    // The interpreter sees one elementwise kernel, whose scatter writes to the totals.
    fused.kept = fused.space.rank();
    std::get<step::Scatter>(fused.steps.back().what).stride = lanes;
  }
};

// A task combines its points in order. If there are many groups, each task takes whole ones. A few
// groups are instead divided into parts, each with private totals that are merged in a fixed order.
// Either way the results do not depend on the number of threads.
//
// The scratch memory holds an interpreter for each thread, and then the totals of each thread or of
// each part. Where it can, the output itself holds a task's totals, or those of the first part.
class ScatterKernel final : public Kernel {
 public:
  ScatterKernel(const Fused& fused, const KernelSet& kernels, int threads)
      : kernels_(kernels),
        step_(*fused.scatter()),
        dtype_(fused.steps.back().dtype),
        grouped_(fused),
        indices_(compute_dtype(fused.steps[fused.steps.back().arguments[0]].dtype)),
        loops_(kernels.scatter(step_.reducer, indices_, dtype_)),
        program_(make_block_program(grouped_.fused, Partition(grouped_.fused), kernels)),
        groups_(grouped_.groups.count()),
        group_points_(fused.row_length() * grouped_.lanes),
        group_totals_(step_.size * grouped_.lanes) {
    const std::int64_t parts = worthwhile_parts(fused);
    in_parts_ = parts > groups_;
    task_groups_ =
        in_parts_
            ? groups_
            : std::min(groups_, ceil_divide(kScatteredPerTask, group_points_ + group_totals_));
    task_points_ = in_parts_ ? round_up(ceil_divide(points(), parts), grouped_.lanes)
                             : task_groups_ * group_points_;
    threads_ = static_cast<int>(std::min<std::int64_t>(threads, task_count()));
    in_place_ = loops_.totals_are_results && output_is_laid_out_as_totals();
  }

  void run(const Operands& operands) const override {
    Run quick = {operands, loops_};
    combine_all(quick);
    if (quick.is_finite) return;
    Run wide = {operands, kernels_.wide_scatter(indices_)};
    combine_all(wide);
  }

  std::string method() const override { return in_parts_ ? "private bins" : "bins"; }

  std::size_t scratch_bytes() const override {
    const std::int64_t sets = in_parts_   ? task_count() - (in_place_ ? 1 : 0)
                              : in_place_ ? 0
                                          : threads_;
    return totals_offset(sets);
  }

 private:
  struct Run {
    const Operands& operands;
    ScatterLoops loops;
    std::atomic<bool> is_finite = true;
  };

  void combine_all(Run& run) const {
    parallel_for(task_count(), threads_,
                 [&](std::int64_t task, int worker) { run_task(task, worker, run); });
    if (!in_parts_) return;
    const std::int64_t piece = ceil_divide(kScatteredPerTask, grouped_.lanes);
    const std::int64_t pieces = ceil_divide(step_.size, piece);
    parallel_for(groups_ * pieces, threads_, [&](std::int64_t task, int /*worker*/) {
      const std::int64_t first = task % pieces * piece;
      merge_parts(task / pieces, first, std::min(piece, step_.size - first), run);
    });
  }

  std::int64_t points() const { return groups_ * group_points_; }
  std::int64_t task_count() const { return ceil_divide(points(), task_points_); }
  const IndexMap& group_map() const { return grouped_.fused.steps.back().map; }
  std::size_t bytes_of(std::int64_t totals) const {
    return static_cast<std::size_t>(totals) * loops_.total_bytes;
  }

  bool output_is_laid_out_as_totals() const {
    const IndexMap dense = IndexMap::dense(grouped_.groups);
    for (int axis = 0; axis < grouped_.groups.rank(); ++axis) {
      if (group_map().strides[axis] != dense.strides[axis] * group_totals_) return false;
    }
    return group_map().offset == 0 && step_.stride == grouped_.lanes && grouped_.lane_stride == 1;
  }

  std::size_t interpreter_offset(int worker) const {
    return static_cast<std::size_t>(worker) * Interpreter::bytes_needed(program_);
  }
  std::size_t totals_offset(std::int64_t set) const {
    return interpreter_offset(threads_) +
           static_cast<std::size_t>(set) *
               round_up(bytes_of(task_groups_ * group_totals_), kCacheLine);
  }
  std::byte* totals_of_part(std::int64_t part, const Operands& operands) const {
    if (!in_place_) return operands.scratch + totals_offset(part);
    return part == 0 ? operands.outputs[0] : operands.scratch + totals_offset(part - 1);
  }

  void run_task(std::int64_t task, int worker, Run& run) const {
    const Operands& operands = run.operands;
    const std::int64_t first_group = in_parts_ ? 0 : task * task_groups_;
    const std::int64_t groups = std::min(task_groups_, groups_ - first_group);
    std::byte* totals = in_parts_   ? totals_of_part(task, operands)
                        : in_place_ ? operands.outputs[0] + bytes_of(first_group * group_totals_)
                                    : operands.scratch + totals_offset(worker);
    run.loops.start(totals, groups * group_totals_);

    Interpreter interpreter(program_, kernels_, operands,
                            operands.scratch + interpreter_offset(worker));
    interpreter.give_totals({&run.loops, totals, first_group * group_points_, group_points_});
    const std::int64_t end = std::min(points(), (task + 1) * task_points_);
    for (std::int64_t first = task * task_points_; first < end; first += program_.block_size) {
      interpreter.run_on_rows(program_.last,
                              {first, std::min(program_.block_size, end - first), 1});
    }
    for (std::int64_t i = 0; i < groups && !in_parts_ && !in_place_; ++i) {
      finish(totals + bytes_of(i * group_totals_), first_group + i, 0, step_.size, run);
    }
  }

  // These two work on `count` destinations of one group, from `first` on.
  void merge_parts(std::int64_t group, std::int64_t first, std::int64_t count, Run& run) const {
    const Operands& operands = run.operands;
    const std::size_t offset = bytes_of(group * group_totals_ + first * grouped_.lanes);
    std::byte* totals = totals_of_part(0, operands) + offset;
    for (std::int64_t part = 1; part < task_count(); ++part) {
      run.loops.merge(totals, totals_of_part(part, operands) + offset, count * grouped_.lanes);
    }
    if (!in_place_) finish(totals, group, first, count, run);
  }

  void finish(const std::byte* totals, std::int64_t group, std::int64_t first, std::int64_t count,
              Run& run) const {
    const std::int64_t index = index_at(grouped_.groups, group_map(), group) + first * step_.stride;
    if (!run.loops.finish(run.operands.outputs[0] + byte_size(dtype_, index), step_.stride,
                          grouped_.lane_stride, totals, count, grouped_.lanes)) {
      run.is_finite = false;
    }
  }

  const KernelSet& kernels_;
  step::Scatter step_;
  DType dtype_;
  Grouped grouped_;
  DType indices_;
  ScatterLoops loops_;
  BlockProgram program_;
  std::int64_t groups_;
  std::int64_t group_points_;
  std::int64_t group_totals_;
  bool in_parts_;
  bool in_place_;
  std::int64_t task_groups_;
  std::int64_t task_points_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> scatter_kernel(const Fused& fused, const KernelSet& kernels, int threads) {
  return std::make_unique<ScatterKernel>(fused, kernels, threads);
}

}  // namespace muricea::cpu
