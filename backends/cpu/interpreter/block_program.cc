#include "muricea/backends/cpu/interpreter/block_program.h"

#include <algorithm>
#include <map>
#include <utility>

#include "muricea/backends/cpu/interpreter/call_writer.h"
#include "muricea/vm/ir/schedule.h"

namespace muricea::cpu {
namespace {

bool applies(const Step& step, Opcode opcode) {
  return step.is<step::Apply>() && step.as<step::Apply>()->opcode == opcode;
}

// Whether the step is an f32 value that was widened to f64, or the deviation of one from a value of
// its row, as in a variance.
bool has_spare_precision(const Fused& fused, const Schedule& schedule, const Step& step) {
  const bool deviates = applies(step, Opcode::subtract) && !schedule.per_element[step.arguments[1]];
  const Step& wide = deviates ? fused.steps[step.arguments[0]] : step;
  return wide.is<step::Cast>() && wide.dtype == f64 &&
         compute_dtype(fused.steps[wide.arguments[0]].dtype) == f32;
}

// For each step, whether a sum can absorb it: nothing else uses it, and it is a cast from 32 bits
// to 64, or the square of a float's. The sum then reads the narrower values, and widens them in
// registers. It also absorbs the square of any other value that has precision to spare.
std::vector<bool> steps_within_sums(const Fused& fused, const Schedule& schedule) {
  std::vector<int> users(fused.steps.size());
  for (const Step& step : fused.steps) {
    for (const int argument : step.arguments) ++users[argument];
  }
  for (const Store& store : fused.stores) ++users[store.step];

  std::vector<bool> within(fused.steps.size());
  for (const Step& step : fused.steps) {
    if (!step.is<step::Reduce>() || step.as<step::Reduce>()->reducer != Reducer::sum) continue;
    const int term = step.arguments[0];
    const int cast =
        applies(fused.steps[term], Opcode::square) ? fused.steps[term].arguments[0] : term;
    const Step& wide = fused.steps[cast];
    if (cast != term && users[term] == 1 && has_spare_precision(fused, schedule, wide))
      within[term] = true;
    if (!wide.is<step::Cast>()) continue;
    const DType from = compute_dtype(fused.steps[wide.arguments[0]].dtype);
    const bool widens =
        (wide.dtype == f64 && from == f32) || (wide.dtype == i64 && from == i32 && cast == term);
    if (widens && schedule.per_element[cast] && users[cast] == 1 && users[term] == 1) {
      within[cast] = within[term] = true;
    }
  }
  return within;
}

// Writes the calls in the order of the kernel's schedule.
class Translator {
 public:
  Translator(const Fused& fused, const Partition& partition, const KernelSet& kernels)
      : fused_(fused),
        reordered_(permuted(fused, partition.element_order())),
        partition_(partition),
        kernels_(kernels),
        schedule_(make_schedule(fused, partition.holds_whole_rows())),
        writer_(fused, kernels),
        registers_(fused.steps.size(), kNoRegister),
        within_sums_(steps_within_sums(fused, schedule_)) {}

  BlockProgram translate() && {
    BlockProgram& program = writer_.program();
    program.passes.resize(schedule_.passes.size());
    for (std::size_t i = 0; i < schedule_.passes.size(); ++i) {
      const Pass& pass = schedule_.passes[i];
      begin_row_calls(program.passes[i].before, pass.row_steps);
      writer_.append_to(program.passes[i].sweep);
      in_sweep_ = true;
      for (const int step : pass.element_steps) registers_[step] = compute(step);
      for (const int step : pass.reductions) program.passes[i].reductions.push_back(reduce(step));
      for (const int store : pass.stores) write(store);
    }
    begin_row_calls(program.last, schedule_.last_row_steps);
    for (const int store : schedule_.row_stores) write(store);
    return std::move(writer_).finish(partition_.block_size());
  }

 private:
  void begin_row_calls(std::vector<BlockCall>& calls, const std::vector<int>& steps) {
    writer_.append_to(calls);
    in_sweep_ = false;
    spread_.clear();
    for (const auto& [step, reduction] : std::exchange(unfinished_, {})) {
      registers_[step] = writer_.finish_reduction(reduction, fused_.steps[step].dtype);
    }
    for (const int step : steps) registers_[step] = compute(step);
  }

  // Within a sweep, a value that exists once for each row is first spread along the row.
  int operand(int step) {
    if (!in_sweep_ || schedule_.per_element[step] || writer_.is_uniform(registers_[step])) {
      return registers_[step];
    }
    if (!spread_.contains(step)) {
      const IndexMap rows = IndexMap::dense(sub_shape(fused_.space, 0, fused_.kept));
      IndexMap reordered;
      std::ranges::transform(partition_.element_order(), reordered.strides.begin(),
                             [&rows](int axis) { return rows.strides[axis]; });
      spread_[step] =
          writer_.spread(registers_[step], fused_.steps[step].dtype, walk(rows, reordered),
                         /*as_splat=*/partition_.rows_per_block() == 1);
    }
    return spread_[step];
  }

  Walk walk(const IndexMap& by_row, const IndexMap& by_element) const {
    return in_sweep_ ? Walk::along(reordered_.space, by_element)
                     : Walk::along(sub_shape(fused_.space, 0, fused_.kept), by_row);
  }

  // For how many points at a time a step's value stays the same, in the order of the current calls.
  std::int64_t repeats_of(int step) const {
    const Fused& ordered = in_sweep_ ? reordered_ : fused_;
    std::int64_t repeats = 1;
    const int rank = in_sweep_ ? ordered.space.rank() : ordered.kept;
    for (int axis = rank - 1; axis >= 0 && !steps_that_vary(ordered, axis)[step]; --axis)
      repeats *= ordered.space[axis];
    return repeats;
  }

  int compute(int index) {
    const Step& step = fused_.steps[index];
    if (within_sums_[index]) return operand(step.arguments[0]);
    Registers arguments = kNoRegisters;
    std::ranges::transform(step.arguments, arguments.begin(), [this](int i) { return operand(i); });
    const bool takes_indices = step.is<step::Gather>() || step.is<step::Scatter>();
    return writer_.compute(step, arguments, walk(step.map, reordered_.steps[index].map),
                           takes_indices ? repeats_of(step.arguments[0]) : 1);
  }

  // Returns the loops of a reduction, and the dtype of the values that they read.
  std::pair<ReduceLoops, DType> loops_for(const Step& step) const {
    const Reducer reducer = step.as<step::Reduce>()->reducer;
    const Step& term = fused_.steps[step.arguments[0]];
    const bool of_squares = within_sums_[step.arguments[0]] && term.is<step::Apply>();
    const int summed = of_squares ? term.arguments[0] : step.arguments[0];
    if (within_sums_[summed]) {
      return {kernels_.wide_sum(term.dtype, of_squares),
              fused_.steps[fused_.steps[summed].arguments[0]].dtype};
    }
    if (reducer == Reducer::sum && has_spare_precision(fused_, schedule_, fused_.steps[summed]))
      return {kernels_.blockwise_sum(of_squares), f64};
    return {kernels_.reduce(reducer, term.dtype, fused_.row_length()), term.dtype};
  }

  int reduce(int index) {
    const Step& step = fused_.steps[index];
    const auto [loops, dtype] = loops_for(step);
    const int reduction =
        writer_.accumulate(loops, partition_.rows_per_block(), operand(step.arguments[0]), dtype);
    unfinished_.emplace(index, reduction);
    return reduction;
  }

  void write(int index) {
    const Store& store = fused_.stores[index];
    writer_.store(store, operand(store.step), walk(store.map, reordered_.stores[index].map));
  }

  const Fused& fused_;
  Fused reordered_;
  const Partition& partition_;
  const KernelSet& kernels_;
  Schedule schedule_;
  CallWriter writer_;

  bool in_sweep_ = false;
  std::vector<int> registers_;     ///< by step
  std::vector<bool> within_sums_;  ///< by step
  std::map<int, int> spread_;      ///< step → register, in this sweep
  std::map<int, int> unfinished_;  ///< step → reduction
};

}  // namespace

std::vector<std::vector<BlockCall>*> BlockProgram::lists() {
  std::vector<std::vector<BlockCall>*> all;
  for (Pass& pass : passes) all.insert(all.end(), {&pass.before, &pass.sweep});
  all.push_back(&last);
  return all;
}

std::vector<int> BlockProgram::count_readers() {
  std::vector<int> readers(register_count);
  for (std::vector<BlockCall>* list : lists()) {
    for (BlockCall& call : *list)
      for_each_register(call, /*written=*/false, [&](int argument) { ++readers[argument]; });
  }
  return readers;
}

BlockProgram make_block_program(const Fused& fused, const Partition& partition,
                                const KernelSet& kernels) {
  return Translator(fused, partition, kernels).translate();
}

}  // namespace muricea::cpu
