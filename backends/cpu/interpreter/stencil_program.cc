#include "muricea/backends/cpu/interpreter/stencil_program.h"

#include <map>
#include <utility>

#include "muricea/backends/cpu/interpreter/call_writer.h"
#include "muricea/vm/ir/schedule.h"

namespace muricea::cpu {
namespace {

class StencilTranslator {
 public:
  StencilTranslator(const Fused& fused, const StencilSchedule& schedule, const KernelSet& kernels)
      : fused_(fused),
        schedule_(schedule),
        kernels_(kernels),
        writer_(fused, kernels),
        registers_(fused.steps.size(), kNoRegister) {
    for (int i = 0; i < std::ssize(fused.steps); ++i) {
      if (schedule.history[i] > 0) add_ring(i);
      if (fused.steps[i].is<step::Shift>()) add_ring(fused.steps[i].arguments[0]);
    }
  }

  BlockProgram translate(std::int64_t block_size) && {
    BlockProgram::Pass& pass = writer_.program().passes.emplace_back();
    for (const bool uniform : {true, false}) {
      writer_.append_to(uniform ? pass.before : pass.sweep);
      for (int i = 0; i < std::ssize(fused_.steps); ++i) {
        if (schedule_.swept[i] && schedule_.uniform[i] == uniform) compute(i);
      }
    }
    writer_.set_lead(0);
    for (const int i : schedule_.reductions) pass.reductions.push_back(accumulate(fused_.steps[i]));
    for (const Store& store : fused_.stores) {
      if (is_total(fused_, store)) continue;
      writer_.store(store, operand(store.step, 0), Walk::along(fused_.space, store.map));
    }
    if (fused_.reduces()) finish_totals(pass.reductions);
    return std::move(writer_).finish(block_size);
  }

 private:
  int accumulate(const Step& step) {
    const DType dtype = fused_.steps[step.arguments[0]].dtype;
    return writer_.accumulate(
        kernels_.reduce(step.as<step::Reduce>()->reducer, dtype, fused_.row_length()), /*rows=*/1,
        operand(step.arguments[0], 0), dtype);
  }

  // Writes the calls that run once for each row of the reductions, after all its patches.
  void finish_totals(const std::vector<int>& reductions) {
    writer_.append_to(writer_.program().last);
    const Shape rows = sub_shape(fused_.space, 0, fused_.kept);
    const std::vector<bool> per_element = per_element_steps(fused_);
    auto reduction = reductions.begin();
    for (std::size_t i = 0; i < fused_.steps.size(); ++i) {
      const Step& step = fused_.steps[i];
      if (step.is<step::Reduce>()) {
        registers_[i] = writer_.finish_reduction(*reduction++, step.dtype);
      } else if (!per_element[i]) {
        Registers arguments = kNoRegisters;
        std::ranges::transform(step.arguments, arguments.begin(),
                               [this](int k) { return registers_[k]; });
        registers_[i] = writer_.compute(step, arguments, Walk::along(rows, step.map));
      }
    }
    for (const Store& store : fused_.stores) {
      if (is_total(fused_, store))
        writer_.store(store, registers_[store.step], Walk::along(rows, store.map));
    }
  }

  // Whether no other shift needs other values where this one's border lies in its argument's ring.
  // A wrapped shift of any step does, since it needs the halo to hold the opposite end.
  bool has_the_only_border(const Step& step) const {
    const auto& own = *step.as<step::Shift>();
    return std::ranges::none_of(fused_.steps, [&](const Step& other) {
      const auto* shift = other.as<step::Shift>();
      if (shift == nullptr || axis_of(other) != axis_of(step)) return false;
      return shift->edge == Edge::wrap || (other.arguments == step.arguments &&
                                           (shift->edge != own.edge || shift->fill != own.fill));
    });
  }

  void add_ring(int step) {
    int& planes = writer_.program().ring_planes;
    const Ring ring{planes, schedule_.history[step] + 1,
                    ElementSizes(fused_.steps[step].dtype).computed};
    if (rings_.try_emplace(step, ring).second) planes += ring.planes;
  }

  int operand(int step, int lead) {
    const int delay = schedule_.delay(step, lead);
    return delay == 0 ? registers_[step] : writer_.emit({call::ReadPlane{rings_.at(step), delay}});
  }

  void compute(int index) {
    const Step& step = fused_.steps[index];
    const int lead = schedule_.lead[index];
    writer_.set_lead(lead);
    if (const auto* shift = step.as<step::Shift>()) {
      const call::ReadPlane source{rings_.at(step.arguments[0]),
                                   schedule_.delay(step.arguments[0], lead)};
      registers_[index] =
          writer_.emit({call::Shift{source, *shift, role_of(fused_, step),
                                    kernels_.load(step.dtype), has_the_only_border(step)}});
    } else {
      Registers arguments = kNoRegisters;
      std::ranges::transform(step.arguments, arguments.begin(),
                             [&](int i) { return operand(i, lead); });
      registers_[index] = writer_.compute(step, arguments, Walk::along(fused_.space, step.map));
    }
    if (rings_.contains(index)) {
      writer_.emit_without_result({call::PushPlane{rings_.at(index)}, only(registers_[index])});
    }
  }

  const Fused& fused_;
  const StencilSchedule& schedule_;
  const KernelSet& kernels_;
  CallWriter writer_;
  std::vector<int> registers_;  ///< by step
  std::map<int, Ring> rings_;   ///< by step
};

}  // namespace

BlockProgram make_stencil_program(const Fused& fused_with_roles, const StencilSchedule& schedule,
                                  std::int64_t block_size, const KernelSet& kernels) {
  return StencilTranslator(fused_with_roles, schedule, kernels).translate(block_size);
}

}  // namespace muricea::cpu
