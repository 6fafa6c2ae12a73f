#include "muricea/vm/loops/loop_kernel.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/index_faults.h"
#include "muricea/vm/loops/body_call.h"

namespace muricea {
namespace {

// The scratch memory holds the bodies' arena, the buffers of any turns, and the second set of
// states.
class LoopKernel final : public Kernel {
 public:
  LoopKernel(Loop loop, LoopParts parts, Side side, const Backends& backends)
      : loop_(std::move(loop)),
        parts_(std::move(parts)),
        side_(side),
        accelerator_(backends.device),
        scratch_bytes_(parts_.turns ? parts_.turns->scratch_bytes() : parts_.shared_bytes(side)) {
    const bool alternates = loop_.count ? total_passes(*loop_.count) > 1 : loop_.max_steps != 1;
    for (ValueId state = 0; state < loop_.states && !parts_.whole; ++state) {
      spare_offsets_.push_back(round_up(scratch_bytes_, kArenaAlignment));
      const bool has_spare = alternates && !loop_.in_place[state];
      scratch_bytes_ =
          add_bytes(spare_offsets_.back(), has_spare ? loop_.body().values[state].bytes() : 0);
    }
    if (parts_.gated) scratch_bytes_ = std::max(scratch_bytes_, parts_.gated->scratch_bytes());
  }

  void run(const Operands& operands) const override {
    for_each_part(operands, [](const Kernel& part, const Operands& own) { part.run(own); });
  }

  void for_each_part(const Operands& operands, const PartVisitor& visit) const override {
    if (parts_.clear) visit(*parts_.clear, operands);
    if (parts_.whole) {
      if (has_unchecked_count()) count_in(operands);
      return visit(*parts_.whole, operands);
    }
    if (parts_.seed) visit(*parts_.seed, operands);
    if (parts_.gated && operands.is_recorded) return parts_.gated->for_each_part(operands, visit);
    Walk walk(*this, operands, visit);
    loop_.condition ? run_while(*loop_.condition, walk) : run_counted(count_in(operands), walk);
  }

  std::string method() const override {
    const int steps = loop_.unrollings[0].steps;
    if (parts_.whole) return parts_.whole->method();
    if (loop_.is_branch()) return "branch";
    if (loop_.states == 0 && loop_.count == 1) return "expanded";
    return steps == 1 ? "loop" : format("loop, {} steps a pass", steps);
  }
  std::size_t scratch_bytes() const override { return scratch_bytes_; }

  bool rebindable() const override {
    return std::ranges::all_of(parts_.plans, [](const auto& plan) {
      return std::ranges::all_of(plan->actions, [](const Action& action) {
        return std::get<Compute>(action).kernel->rebindable();
      });
    });
  }

  double part_count() const override {
    double total = (parts_.clear ? 1 : 0) + (parts_.seed ? 1 : 0) + (parts_.whole ? 1 : 0);
    if (parts_.gated) return total + parts_.gated->part_count();
    if (parts_.whole ? has_unchecked_count() : !loop_.count)
      return std::numeric_limits<double>::infinity();
    if (parts_.turns) total += parts_.turns->part_count();
    for (std::size_t i = 0; i < parts_.plans.size(); ++i) {
      const std::int64_t passes =
          i == 0 && parts_.turns ? parts_.turns->first_passes() + parts_.turns->passes_in_a_turn()
                                 : loop_.passes(i, loop_.expected_count());
      total += static_cast<double>(passes) * parts_.plans[i]->part_count();
    }
    return total;
  }
  TileNeeds tile_needs() const override {
    TileNeeds needs;
    for (std::size_t i = 0; i < parts_.plans.size(); ++i)
      needs.add(parts_.plans[i]->tile_needs(), loop_.passes(i, loop_.expected_count()));
    return needs;
  }

 private:
  // One run of the loop from the host, which knows where the states are between its passes.
  class Walk {
   public:
    Walk(const LoopKernel& kernel, const Operands& operands, const PartVisitor& visit)
        : kernel_(kernel),
          loop_(kernel.loop_),
          operands_(operands),
          visit_(visit),
          states_(loop_.states, heap_of(operands)) {
      for (std::size_t i = 0; i < loop_.states; ++i)
        states_[i] = loop_.in_place[i] ? operands.outputs[i] : operands.inputs[i];
    }

    const std::byte* state(std::int64_t number) const { return states_[number]; }
    const IndexFault* fault() const { return operands_.fault; }
    bool is_recorded() const { return operands_.is_recorded; }

    /// Chooses the version of the body that the next passes run.
    void use_unrolling(std::size_t number) {
      call_.emplace(*loop_.unrollings[number].body, *kernel_.parts_.plans[number], kernel_.side_,
                    operands_);
    }

    /// Takes one pass, which writes the states to the outputs or to the spare buffers. A loop that
    /// has stacks takes one step in each pass. Returns what `BodyCall::visit_parts` does.
    bool pass(std::int64_t step, bool to_spare) {
      BodyCall& call = call_with_states(to_spare);
      const auto row = static_cast<std::size_t>(step);
      for (std::size_t i = loop_.states; i < loop_.states + loop_.slices; ++i)
        call.set_input(i, operands_.inputs[i] + row * loop_.input_pitch(i));
      for (std::size_t i = loop_.states; i < operands_.outputs.size(); ++i)
        call.set_output(i, operands_.outputs[i] + row * loop_.output_pitch(i));
      return call.visit_parts(visit_);
    }

    /// Visits the one turn that stands for all. `to_spare` is for its first pass.
    void turn(const Turns& turns, bool to_spare) {
      turns.begin(operands_, visit_);
      const std::int64_t length = turns.passes_in_a_turn();
      for (std::int64_t done = 0; done < length; ++done, to_spare = !to_spare) {
        BodyCall& call = call_with_states(to_spare);
        const std::int64_t row = loop_.backwards ? length - 1 - done : done;
        for (std::size_t i = loop_.states; i < loop_.states + loop_.slices; ++i)
          call.set_input(i, turns.rows().input_row(operands_, i, row));
        for (std::size_t i = loop_.states; i < operands_.outputs.size(); ++i)
          call.set_output(i, turns.rows().output_row(operands_, i, row));
        call.visit_parts(visit_);
      }
      turns.end(operands_, visit_);
    }

    void copy_states_to_outputs() const {
      if (kernel_.parts_.copy)
        visit_(*kernel_.parts_.copy, {states_, operands_.outputs, operands_.scratch});
    }

   private:
    BodyCall& call_with_states(bool to_spare) {
      BodyCall& call = call_.value();
      for (std::size_t i = 0; i < loop_.states; ++i) {
        call.set_input(i, states_[i]);
        states_[i] = to_spare && !loop_.in_place[i] ? operands_.scratch + kernel_.spare_offsets_[i]
                                                    : operands_.outputs[i];
        call.set_output(i, states_[i]);
      }
      return call;
    }

    const LoopKernel& kernel_;
    const Loop& loop_;
    const Operands& operands_;
    const PartVisitor& visit_;
    std::pmr::vector<std::byte*> states_;
    std::optional<BodyCall> call_;
  };

  // The buffers alternate so that the last pass writes the loop's outputs.
  void run_counted(std::int64_t count, Walk& walk) const {
    if (count == 0) walk.copy_states_to_outputs();
    std::int64_t done = 0;
    const std::int64_t all = total_passes(count);
    for (std::size_t i = 0; i < parts_.plans.size(); ++i) {
      walk.use_unrolling(i);
      const Turns* turns = i == 0 && walk.is_recorded() ? parts_.turns.get() : nullptr;
      const std::int64_t end = done + loop_.passes(i, count);
      for (; done < (turns != nullptr ? turns->first_passes() : end); ++done) {
        const std::int64_t left = all - 1 - done;
        if (!walk.pass(loop_.backwards ? left : done, left % 2 == 1)) return;
      }
      if (turns != nullptr) walk.turn(*turns, (all - 1 - done) % 2 == 1);
      done = end;
    }
  }

  void run_while(std::int64_t condition, Walk& walk) const {
    walk.use_unrolling(0);
    std::int64_t steps = 0;
    for (; read<bool>(walk.state(condition)); ++steps) {
      // What is computed from a bad index might never let the loop end.
      if (walk.fault() != nullptr && read<IndexFault>(walk.fault()).check_plus_one != 0) return;
      if (steps == loop_.max_steps) refuse_further_steps(steps);
      if (!walk.pass(steps, steps % 2 == 1)) return;
    }
    if (steps % 2 == 0) walk.copy_states_to_outputs();
  }

  std::int64_t total_passes(std::int64_t count) const {
    std::int64_t total = 0;
    for (std::size_t i = 0; i < parts_.plans.size(); ++i) total += loop_.passes(i, count);
    return total;
  }

  template <class T>
  T read(const void* address) const {
    T value{};
    if (side_ == Side::host) {
      std::memcpy(&value, address, sizeof value);
    } else {
      accelerator_->read(static_cast<const std::byte*>(address), &value, sizeof value);
    }
    return value;
  }

  // Whether the count may be negative, which only the host can report.
  bool has_unchecked_count() const { return !loop_.count && !loop_.condition && !loop_.max_steps; }

  std::int64_t count_in(const Operands& operands) const {
    if (loop_.count) return *loop_.count;
    const auto count = read<std::int64_t>(operands.inputs.back());
    if (loop_.max_steps) return std::clamp<std::int64_t>(count, 0, *loop_.max_steps);
    if (count < 0) fail<Error>("repeat: the count, {}, is negative", count);
    return count;
  }

  Loop loop_;
  LoopParts parts_;
  Side side_;
  std::shared_ptr<Accelerator> accelerator_;
  std::size_t scratch_bytes_;
  std::vector<std::size_t> spare_offsets_;
};

}  // namespace

std::size_t LoopParts::shared_bytes(Side side) const {
  std::size_t bytes = 0;
  for (const Kernel* kernel : {whole.get(), seed.get(), copy.get(), clear.get()}) {
    if (kernel != nullptr) bytes = std::max(bytes, kernel->scratch_bytes());
  }
  for (const auto& plan : plans) bytes = std::max(bytes, plan->memory[side].arena_bytes);
  return bytes;
}

std::unique_ptr<Kernel> loop_kernel(const Loop& loop, LoopParts parts, Side side,
                                    const Backends& backends) {
  return std::make_unique<LoopKernel>(loop, std::move(parts), side, backends);
}

}  // namespace muricea
