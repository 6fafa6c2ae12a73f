#include "muricea/backends/cpu/fused_loop_kernel.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "muricea/backends/cpu/interpreter/interpreter.h"
#include "muricea/backends/cpu/loop_stages.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// A block's buffers should leave room in the first-level cache for the values within a step. Few
// points are still shared among the threads, if they have enough steps to take.
std::int64_t points_per_block(const Loop& loop, const LoopStages& stages, int threads) {
  constexpr std::size_t kBufferBytes = 32 << 10;
  constexpr std::int64_t kFewestPoints = 256;
  constexpr std::int64_t kMostPoints = 1024;
  std::size_t bytes = 1;
  for (const LoopStages::Buffer& buffer : stages.buffers)
    bytes += buffer.shared_values > 0 ? 0 : (buffer.is_carried ? 2 : 1) * buffer.element_bytes;
  const std::int64_t count = loop.fused->step.space.count();
  const auto fitting = static_cast<std::int64_t>(std::bit_floor(kBufferBytes / bytes));
  const std::int64_t share =
      round_up<std::int64_t>(ceil_divide<std::int64_t>(count, threads), kSplatCount);
  return std::min(count, std::clamp(std::min(fitting, share), kFewestPoints, kMostPoints));
}

// What is the same at all points of a kernel is only set up, op by op, since that happens once. A
// loop's shared values change in each step, so they are made the first point of a longer row, for
// which native code is written.
void make_first_of_a_row(Fused& shared) {
  shared.space = {2};
  shared.kept = 1;
  for (Step& step : shared.steps) {
    if (step.is<step::Load>()) step.map.strides[0] = 1;
  }
  for (Store& store : shared.stores) store.map.strides[0] = 1;
}

// One of the three kernels, as a program for the values that all points share and one for the rest.
class Stage {
 public:
  Stage(const Fused& fused, std::int64_t block, const KernelSet& kernels) {
    for (const bool is_shared : {true, false}) {
      Fused part = fused;
      std::erase_if(part.stores,
                    [&](const Store& store) { return store.map.varies(0) == is_shared; });
      if (part.stores.empty()) continue;
      part = without_dead_steps(std::move(part));
      if (is_shared) make_first_of_a_row(part);
      Shape one_block = std::vector<int>(part.space.size(), 1);
      one_block[-1] = is_shared ? 1 : block;
      const Partition partition({one_block, part.kept, {{step::Index{}, i64}}});
      BlockProgram program = make_block_program(part, partition, kernels);
      // The prefetcher expects the next block to come next.
      program.prefetches = false;
      bytes_ += Interpreter::bytes_needed(program);
      if (is_shared) shared_bytes_ = bytes_;
      (is_shared ? shared_ : points_) = std::move(program);
    }
  }

  std::size_t scratch_bytes() const { return bytes_; }

  /// Runs a stage any number of times, on whatever the operands point to by then.
  class Runs {
   public:
    Runs(const Stage& stage, const KernelSet& kernels, const Operands& operands, std::byte* scratch)
        : stage_(stage), kernels_(kernels), operands_(operands), scratch_(scratch) {}

    void run(const RowBlock& points) {
      if (stage_.shared_) run(*stage_.shared_, shared_, {0, 1, 1}, scratch_);
      if (stage_.points_) run(*stage_.points_, points_, points, scratch_ + stage_.shared_bytes_);
    }

   private:
    // Values that all points share may have changed, so they are set up again.
    void run(const BlockProgram& program, std::optional<Interpreter>& interpreter,
             const RowBlock& points, std::byte* scratch) {
      if (!interpreter) {
        interpreter.emplace(program, kernels_, operands_, scratch);
      } else if (!program.setup.empty()) {
        interpreter->run_on_rows(program.setup, {0, std::min(kSplatCount, program.block_size), 1});
      }
      interpreter->run_on_rows(program.last, points);
    }

    const Stage& stage_;
    const KernelSet& kernels_;
    const Operands& operands_;
    std::byte* scratch_;
    std::optional<Interpreter> shared_;
    std::optional<Interpreter> points_;
  };

 private:
  std::optional<BlockProgram> shared_;
  std::optional<BlockProgram> points_;
  std::size_t bytes_ = 0;
  std::size_t shared_bytes_ = 0;
};

// Each thread's scratch memory holds the stages' interpreters, the buffers, a place for stores that
// only the first block has to make, and the addresses of the stages' operands.
class FusedLoopKernel final : public Kernel {
 public:
  FusedLoopKernel(const Loop& loop, const KernelSet& kernels, int threads)
      : loop_(loop),
        kernels_(kernels),
        stages_(loop_stages(loop)),
        points_(loop.fused->step.space.count()),
        block_(points_per_block(loop, stages_, is_worth_sharing() ? threads : 1)),
        threads_(is_worth_sharing() ? static_cast<int>(std::min<std::int64_t>(threads, blocks()))
                                    : 1),
        enter_(stages_.enter, block_, kernels),
        step_(stages_.step, block_, kernels),
        leave_(stages_.leave, block_, kernels),
        is_shared_output_(stages_.outputs),
        worker_bytes_(
            std::max({enter_.scratch_bytes(), step_.scratch_bytes(), leave_.scratch_bytes()})) {
    for (const LoopStages::Buffer& buffer : stages_.buffers) {
      const std::size_t bytes =
          buffer.element_bytes * (buffer.shared_values > 0 ? buffer.shared_values : block_);
      const std::size_t first = take(bytes);
      buffer_offsets_.emplace_back(first, buffer.is_carried ? take(bytes) : first);
    }
    std::size_t shared_bytes = 0;
    for (const Store& store : loop.fused->step.stores) {
      if (store.map.varies(0)) continue;
      is_shared_output_[store.output] = true;
      const Program& body = loop.body();
      shared_bytes = std::max(shared_bytes, body.values[body.outputs[store.output]].bytes());
    }
    for (int i = 0; i < stages_.inputs; ++i) {
      if (loop.input_pitch(i) > 0) input_stacks_.push_back({i, loop.input_pitch(i)});
    }
    for (int i = 0; i < stages_.outputs; ++i) {
      if (loop.output_pitch(i) > 0) output_stacks_.push_back({i, loop.output_pitch(i)});
    }
    discard_offset_ = take(shared_bytes);
    addresses_offset_ =
        take(sizeof(std::byte*) * (stages_.inputs + stages_.outputs + 2 * stages_.buffers.size()));
  }

  void run(const Operands& operands) const override {
    std::int64_t steps = loop_.count.value_or(loop_.max_steps.value_or(INT64_MAX));
    if (!loop_.count && !loop_.condition) {
      std::int64_t count = 0;
      std::memcpy(&count, operands.inputs.back(), sizeof count);
      steps = std::clamp<std::int64_t>(count, 0, steps);
    }
    parallel_for(blocks(), threads_, [&](std::int64_t block, int worker) {
      run_block(operands, block * block_, steps, operands.scratch + worker * worker_bytes_);
    });
  }

  std::string method() const override { return "one kernel"; }
  std::size_t scratch_bytes() const override { return threads_ * worker_bytes_; }

 private:
  struct Stack {
    int operand;
    std::size_t pitch;
  };

  std::int64_t blocks() const { return ceil_divide(points_, block_); }

  bool is_worth_sharing() const {
    return static_cast<double>(points_) * static_cast<double>(loop_.expected_count()) >
           static_cast<double>(points_per_task(loop_.fused->step));
  }

  std::size_t take(std::size_t bytes) {
    return std::exchange(worker_bytes_, worker_bytes_ + round_up(bytes, kCacheLine));
  }

  void run_block(const Operands& operands, std::int64_t first, std::int64_t steps,
                 std::byte* scratch) const {
    const std::size_t buffers = stages_.buffers.size();
    auto** addresses = reinterpret_cast<std::byte**>(scratch + addresses_offset_);
    const std::span inputs(addresses, stages_.inputs + buffers);
    const std::span outputs(addresses + inputs.size(), stages_.outputs + buffers);
    std::copy_n(operands.inputs.begin(), stages_.inputs, inputs.begin());
    const auto is_discarded = [&](int output) { return first > 0 && is_shared_output_[output]; };
    for (int i = 0; i < stages_.outputs; ++i)
      outputs[i] = is_discarded(i) ? scratch + discard_offset_ : operands.outputs[i];

    // A buffer is addressed as a part of an array of all points, which would begin further back.
    const std::span read = inputs.last(buffers);
    const std::span written = outputs.last(buffers);
    for (std::size_t i = 0; i < buffers; ++i) {
      const LoopStages::Buffer& buffer = stages_.buffers[i];
      std::byte* origin = scratch - (buffer.shared_values > 0 ? 0 : first * buffer.element_bytes);
      read[i] = origin + buffer_offsets_[i].first;
      written[i] = origin + buffer_offsets_[i].second;
    }
    const auto hand_on = [&] { std::ranges::swap_ranges(read, written); };

    const Operands own = {inputs, outputs, nullptr, operands.fault};
    const RowBlock points = {first, std::min(block_, points_ - first), 1};
    Stage::Runs(enter_, kernels_, own, scratch).run(points);
    hand_on();
    Stage::Runs stepping(step_, kernels_, own, scratch);
    const auto holds = [&] {
      return !stages_.condition ||
             read[stages_.condition->buffer][stages_.condition->element] != std::byte{0};
    };
    for (std::int64_t step = 0; step < steps && holds(); ++step) {
      if (has_failed(operands)) return;
      const auto row = static_cast<std::size_t>(loop_.backwards ? steps - 1 - step : step);
      for (const auto& [i, pitch] : input_stacks_) inputs[i] = operands.inputs[i] + row * pitch;
      for (const auto& [i, pitch] : output_stacks_) {
        if (!is_discarded(i)) outputs[i] = operands.outputs[i] + row * pitch;
      }
      stepping.run(points);
      hand_on();
    }
    if (loop_.limit_check && holds()) operands.fault->raise(*loop_.limit_check, steps);
    Stage::Runs(leave_, kernels_, own, scratch).run(points);
  }

  // What is computed from a bad index might never let a while loop end.
  static bool has_failed(const Operands& operands) {
    return operands.fault != nullptr &&
           std::atomic_ref(operands.fault->check_plus_one).load(std::memory_order_relaxed) != 0;
  }

  Loop loop_;
  const KernelSet& kernels_;
  LoopStages stages_;
  std::int64_t points_;
  std::int64_t block_;
  int threads_;
  Stage enter_;
  Stage step_;
  Stage leave_;
  std::vector<bool> is_shared_output_;
  std::vector<Stack> input_stacks_;
  std::vector<Stack> output_stacks_;

  std::size_t worker_bytes_;
  /// A carried value has two buffers, which a step reads and writes in turns.
  std::vector<std::pair<std::size_t, std::size_t>> buffer_offsets_;
  std::size_t discard_offset_ = 0;
  std::size_t addresses_offset_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> fused_loop_kernel(const Loop& loop, const KernelSet& kernels, int threads) {
  return std::make_unique<FusedLoopKernel>(loop, kernels, threads);
}

}  // namespace muricea::cpu
