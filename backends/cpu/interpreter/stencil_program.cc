#include "muricea/backends/cpu/interpreter/stencil_program.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "muricea/backends/cpu/interpreter/call_writer.h"

namespace muricea::cpu {
namespace {

const step::Shift& shift_of(const Step& step) { return *step.as<step::Shift>(); }

bool has_the_same_border(const Step& a, const Step& b) {
  return shift_of(a).edge == shift_of(b).edge && shift_of(a).fill == shift_of(b).fill;
}

// Returns the kernel with its axes in the order of a patch's points: any cells go last.
Fused in_patch_order(const Fused& fused, const Patching& patching) {
  std::vector<int> order(fused.space.size());
  std::iota(order.begin(), order.end(), 0);
  if (patching.cell > 1) std::rotate(order.end() - kRoles - 1, order.end() - kRoles, order.end());
  return permuted(fused, order);
}

class StencilTranslator {
 public:
  StencilTranslator(const Fused& fused, const StencilSchedule& schedule, const Patching& patching,
                    const KernelSet& kernels)
      : fused_(fused),
        ordered_(in_patch_order(fused, patching)),
        schedule_(schedule),
        patching_(patching),
        kernels_(kernels),
        writer_(fused, kernels),
        registers_(fused.steps.size(), kNoRegister),
        sources_(fused.steps.size(), -1) {
    for (int i = 0; i < std::ssize(fused.steps); ++i) {
      if (schedule.history[i] > 0) add_ring(i);
      if (!fused.steps[i].is<step::Shift>()) continue;
      const int argument = fused.steps[i].arguments[0];
      sources_[i] = shifts_further(i) ? sources_[argument] : argument;
      add_ring(sources_[i]);
      shifts_.push_back(i);
    }
  }

  BlockProgram translate() && {
    BlockProgram::Pass& pass = writer_.program().passes.emplace_back();
    const auto compute_those = [this](bool uniform, bool only_where_stored) {
      for (int i = 0; i < std::ssize(fused_.steps); ++i) {
        if (schedule_.swept[i] && schedule_.uniform[i] == uniform &&
            (uniform || schedule_.only_where_stored[i] == only_where_stored)) {
          compute(i, only_where_stored);
        }
      }
      write_borders();
    };
    writer_.append_to(pass.before);
    compute_those(/*uniform=*/true, /*only_where_stored=*/false);
    writer_.append_to(pass.sweep);
    compute_those(/*uniform=*/false, /*only_where_stored=*/false);
    compute_those(/*uniform=*/false, /*only_where_stored=*/true);
    writer_.set_extent(0, /*only_where_stored=*/true);
    for (const int i : schedule_.reductions) pass.reductions.push_back(accumulate(fused_.steps[i]));
    for (const Store& store : ordered_.stores) {
      if (is_total(ordered_, store)) continue;
      writer_.store(store, operand(store.step, 0), Walk::along(ordered_.space, store.map));
    }
    if (fused_.reduces()) finish_totals(pass.reductions);
    return std::move(writer_).finish(patching_.block_size(), patching_.pitches());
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
    writer_.set_extent(0, /*only_where_stored=*/false);
    const Shape rows = sub_shape(fused_.space, 0, fused_.kept);
    std::vector<bool> needed(fused_.steps.size());
    for (const Store& store : fused_.stores)
      needed[store.step] = needed[store.step] || is_total(fused_, store);
    for (std::size_t i = needed.size(); i-- > 0;) {
      if (!needed[i] || fused_.steps[i].is<step::Reduce>()) continue;
      for (const int argument : fused_.steps[i].arguments) needed[argument] = true;
    }
    auto reduction = reductions.begin();
    for (std::size_t i = 0; i < fused_.steps.size(); ++i) {
      const Step& step = fused_.steps[i];
      if (step.is<step::Reduce>()) {
        registers_[i] = writer_.finish_reduction(*reduction++, step.dtype);
      } else if (needed[i]) {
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

  // Whether a shift can read a shifted value where that lies, in the ring of their common source.
  // Both borders are then in that ring's halo, which is simple if each axis has only one border and
  // all corners one fill.
  bool shifts_further(int index) const {
    const Step& step = fused_.steps[index];
    const int earlier = step.arguments[0];
    const Step& first = fused_.steps[earlier];
    if (!first.is<step::Shift>() || role_of(fused_, first) >= role_of(fused_, step) ||
        schedule_.history[earlier] > 0) {
      return false;
    }
    const auto fills = [](const Step& each) { return shift_of(each).edge == Edge::constant; };
    const auto clashes_with = [&](const Step& own) {
      return std::ranges::any_of(fused_.steps, [&](const Step& other) {
        return other.is<step::Shift>() && !has_the_same_border(other, own) &&
               (axis_of(other) == axis_of(own) || (fills(other) && fills(own)));
      });
    };
    return !clashes_with(first) && !clashes_with(step);
  }

  // Whether the halo of the shift's source can hold its border. No other shift may need other
  // values there, as a wrapped shift of any step does.
  bool has_its_border_in_the_halo(int index) const {
    const Step& step = fused_.steps[index];
    if (role_of(fused_, step) == stream_role) return false;
    return shift_of(step).edge == Edge::wrap || std::ranges::none_of(shifts_, [&](int i) {
             const Step& other = fused_.steps[i];
             return axis_of(other) == axis_of(step) &&
                    (shift_of(other).edge == Edge::wrap ||
                     (sources_[i] == sources_[index] && !has_the_same_border(other, step)));
           });
  }

  Ring new_ring(int planes, DType dtype) {
    int& all = writer_.program().ring_planes;
    return {std::exchange(all, all + planes), planes, ElementSizes(dtype).computed};
  }

  void add_ring(int step) {
    if (!rings_.contains(step))
      rings_[step] = new_ring(schedule_.history[step] + 1, fused_.steps[step].dtype);
  }

  // The borders are written as late as possible, so that they divide no native loop. Those of the
  // rows come last, and so copy the corners.
  void write_borders() {
    for (const int source : std::exchange(without_borders_, {})) {
      writer_.set_extent(0, /*only_where_stored=*/false);
      for (const Role role : {lane_role, middle_role}) {
        std::optional<call::Border> border;
        for (const int i : shifts_) {
          const Step& step = fused_.steps[i];
          const step::Shift& shift = shift_of(step);
          if (sources_[i] != source || role_of(fused_, step) != role || shift.edge == Edge::wrap ||
              !has_its_border_in_the_halo(i)) {
            continue;
          }
          if (!border) border = {rings_.at(source), shift, role, {}, kernels_.load(step.dtype)};
          border->offsets = border->offsets | Interval{shift.offset, shift.offset};
        }
        if (border) writer_.emit_without_result({*border});
      }
    }
  }

  int operand(int step, int lead) {
    const int delay = schedule_.delay(step, lead);
    return delay == 0 ? registers_[step] : writer_.emit({call::ReadPlane{rings_.at(step), delay}});
  }

  int shift(int index) {
    const Step& step = fused_.steps[index];
    const int argument = step.arguments[0];
    const Role role = role_of(fused_, step);
    const call::ReadPlane source{rings_.at(sources_[index]),
                                 schedule_.delay(argument, schedule_.lead[index])};
    if (!has_its_border_in_the_halo(index)) {
      const bool needs_room = role != stream_role || shift_of(step).edge == Edge::constant;
      return writer_.emit({call::Shift{source, shift_of(step), role, kernels_.load(step.dtype),
                                       new_ring(needs_room ? 1 : 0, step.dtype)}});
    }
    const int values = sources_[index] == argument ? writer_.emit({source}) : registers_[argument];
    return writer_.emit(
        {call::Displace{shift_of(step).offset * patching_.stride(role) * source.ring.element_bytes},
         only(values)});
  }

  void compute(int index, bool only_where_stored) {
    const Step& step = ordered_.steps[index];
    const int lead = schedule_.lead[index];
    if (step.is<step::Shift>()) write_borders();
    writer_.set_extent(lead, only_where_stored);
    if (step.is<step::Shift>()) {
      registers_[index] = shift(index);
    } else {
      Registers arguments = kNoRegisters;
      std::ranges::transform(step.arguments, arguments.begin(),
                             [&](int i) { return operand(i, lead); });
      registers_[index] = writer_.compute(step, arguments, Walk::along(ordered_.space, step.map));
    }
    if (!rings_.contains(index)) return;
    writer_.emit_without_result({call::PushPlane{rings_.at(index)}, only(registers_[index])});
    without_borders_.push_back(index);
  }

  const Fused& fused_;
  Fused ordered_;
  const StencilSchedule& schedule_;
  const Patching& patching_;
  const KernelSet& kernels_;
  CallWriter writer_;
  std::vector<int> registers_;  ///< by step
  std::map<int, Ring> rings_;   ///< by step
  std::vector<int> shifts_;
  /// For each shift, the step in whose ring it finds its values.
  std::vector<int> sources_;
  std::vector<int> without_borders_;
};

}  // namespace

BlockProgram make_stencil_program(const Fused& fused_with_roles, const StencilSchedule& schedule,
                                  const Patching& patching, const KernelSet& kernels) {
  return StencilTranslator(fused_with_roles, schedule, patching, kernels).translate();
}

}  // namespace muricea::cpu
