#include "muricea/backends/cpu/block_program.h"

#include <algorithm>
#include <map>
#include <utility>

#include "muricea/core/error.h"
#include "muricea/core/text.h"
#include "muricea/vm/schedule.h"

namespace muricea::cpu {
namespace {

// Writes the calls with a new register for each result.
class Translator {
 public:
  Translator(const Fused& fused, const Tiling& tiling, const KernelSet& kernels)
      : fused_(fused),
        reordered_(permuted(fused, tiling.element_order())),
        tiling_(tiling),
        kernels_(kernels),
        schedule_(make_schedule(fused, tiling.holds_whole_rows())),
        registers_(fused.steps.size(), kNoRegister) {}

  BlockProgram translate() && {
    program_.passes.resize(schedule_.passes.size());
    for (std::size_t i = 0; i < schedule_.passes.size(); ++i) {
      const Pass& pass = schedule_.passes[i];
      begin_row_calls(program_.passes[i].before, pass.row_steps);
      calls_ = &program_.passes[i].sweep;
      in_sweep_ = true;
      for (const int step : pass.element_steps) registers_[step] = compute(step);
      for (const int step : pass.reductions) program_.passes[i].reductions.push_back(reduce(step));
      for (const int store : pass.stores) write(store);
    }
    begin_row_calls(program_.last, schedule_.last_row_steps);
    for (const int store : schedule_.row_stores) write(store);

    // A gather works out i64 indices on the way.
    const bool gathers = std::ranges::any_of(fused_.steps, &Step::is<step::Gather>);
    const std::size_t widest =
        std::max<std::size_t>(fused_.widest_value(), gathers ? size_of(i64) : 0);
    program_.register_bytes =
        round_up(widest * static_cast<std::size_t>(tiling_.block_size()), kCacheLine);
    return std::move(program_);
  }

 private:
  void begin_row_calls(std::vector<BlockCall>& calls, const std::vector<int>& steps) {
    calls_ = &calls;
    in_sweep_ = false;
    spread_.clear();
    for (const auto& [step, reduction] : std::exchange(unfinished_, {})) {
      registers_[step] = narrowed(step, emit({call::Finish{reduction}}));
    }
    for (const int step : steps) registers_[step] = compute(step);
  }

  int emit(BlockCall call) {
    call.result = program_.register_count++;
    calls_->push_back(call);
    return call.result;
  }

  int map(MapLoop loop, int a, int b = kNoRegister, int c = kNoRegister) {
    return emit({call::Map{loop}, kNoRegister, {a, b, c}});
  }

  int convert(int source, DType from, DType to) {
    const bool same_values = from == to || (to == compute_dtype(from) && from != u64);
    return same_values ? source : map(kernels_.cast(from, to), source);
  }

  int narrowed(int step, int source) {
    const DType dtype = fused_.steps[step].dtype;
    return is_narrow(dtype) ? convert(source, compute_dtype(dtype), dtype) : source;
  }

  // In a sweep, a row's value is first spread along the row.
  int operand(int step) {
    if (!in_sweep_ || schedule_.per_element[step] || fused_.steps[step].is<step::Constant>()) {
      return registers_[step];
    }
    if (!spread_.contains(step)) {
      spread_[step] = emit({call::Spread{kernels_.spread(fused_.steps[step].dtype)},
                            kNoRegister,
                            {registers_[step], kNoRegister, kNoRegister}});
    }
    return spread_[step];
  }

  // A contiguous map needs no coordinates, so it gets a space of one axis.
  Walk walk(const IndexMap& by_row, const IndexMap& by_element) const {
    Walk walk = in_sweep_ ? Walk{reordered_.space, by_element}
                          : Walk{sub_shape(fused_.space, 0, fused_.kept), by_row};
    const bool constant = !walk.map.varies(0);
    if (constant || walk.map.is_contiguous(walk.space)) {
      walk = {{walk.space.count()}, {walk.map.offset, {constant ? 0 : 1}}};
    }
    return walk;
  }

  int compute(int index) {
    const Step& step = fused_.steps[index];
    const Walk where = walk(step.map, reordered_.steps[index].map);
    std::array<int, 3> arguments = {kNoRegister, kNoRegister, kNoRegister};
    std::ranges::transform(step.arguments, arguments.begin(), [this](int i) { return operand(i); });
    const DType from =
        step.arguments.empty() ? step.dtype : fused_.steps[step.arguments.back()].dtype;

    if (const auto* constant = step.as<step::Constant>()) {
      program_.constants.push_back({program_.register_count, constant->value});
      return program_.register_count++;
    }
    const auto load_of = [&](int input) {
      return call::Load{kernels_.load(step.dtype), input, ElementSizes(step.dtype),
                        !is_narrow(step.dtype), where};
    };
    if (const auto* load = step.as<step::Load>()) return emit({load_of(load->input)});
    if (const auto* load = step.as<step::LoadIf>()) {
      return emit({call::LoadIf{load_of(load->input), load->fill}, kNoRegister, arguments});
    }
    if (const auto* within = step.as<step::Within>())
      return emit({call::Within{within->size, where}});
    if (const auto* philox = step.as<step::Philox>()) {
      return map(kernels_.philox(step.dtype, philox->part), arguments[0], arguments[1],
                 arguments[2]);
    }
    if (const auto* gather = step.as<step::Gather>()) {
      arguments[0] = convert(arguments[0], from, i64);
      arguments[0] = emit({call::Locate{*gather, where}, kNoRegister, arguments});
      return emit(
          {call::Gather{kernels_.gather(step.dtype), gather->input}, kNoRegister, arguments});
    }
    if (step.is<step::Index>()) return emit({call::Index{where}});
    if (step.is<step::Cast>()) return convert(arguments[0], from, step.dtype);

    const Opcode opcode = step.as<step::Apply>()->opcode;
    const MapLoop loop = kernels_.map(opcode, from);
    if (loop == nullptr) fail<InternalError>("{} has no CPU form for {}", info(opcode).name, from);
    const int result = map(loop, arguments[0], arguments[1], arguments[2]);
    return needs_narrowing(opcode, step.dtype) ? narrowed(index, result) : result;
  }

  int reduce(int index) {
    const Step& step = fused_.steps[index];
    const int argument = operand(step.arguments[0]);
    const int reduction = static_cast<int>(program_.reductions.size());
    const ReduceLoops loops =
        kernels_.reduce(step.as<step::Reduce>()->reducer, fused_.steps[step.arguments[0]].dtype);
    program_.reductions.push_back({loops, program_.state_bytes});
    program_.state_bytes += round_up(
        loops.state_bytes * static_cast<std::size_t>(tiling_.rows_per_block()), kCacheLine);
    calls_->push_back(
        {call::Accumulate{reduction}, kNoRegister, {argument, kNoRegister, kNoRegister}});
    unfinished_.emplace(index, reduction);
    return reduction;
  }

  void write(int index) {
    const Store& store = fused_.stores[index];
    const DType dtype = fused_.steps[store.step].dtype;
    const int argument = operand(store.step);
    calls_->push_back({call::Store{kernels_.store(dtype), store.output, ElementSizes(dtype),
                                   walk(store.map, reordered_.stores[index].map)},
                       kNoRegister,
                       {argument, kNoRegister, kNoRegister}});
  }

  const Fused& fused_;
  Fused reordered_;
  const Tiling& tiling_;
  const KernelSet& kernels_;
  Schedule schedule_;
  BlockProgram program_;

  std::vector<BlockCall>* calls_ = nullptr;
  bool in_sweep_ = false;
  std::vector<int> registers_;     ///< by step
  std::map<int, int> spread_;      ///< step → register, in this sweep
  std::map<int, int> unfinished_;  ///< step → reduction
};

// Renumbers the registers so that the dead make room for the living.
void reuse_registers(BlockProgram& program) {
  std::vector<BlockCall*> calls;
  std::vector<std::size_t> last_use(program.register_count);
  std::vector<std::size_t> defined_at(program.register_count);
  const auto append = [&](std::vector<BlockCall>& list, bool repeats) {
    const std::size_t begin = calls.size();
    for (BlockCall& call : list) {
      for (const int argument : call.arguments) {
        if (argument == kNoRegister) continue;
        // What a repeated list takes from outside it has to last through all of it.
        const bool outlasts = repeats && defined_at[argument] < begin;
        last_use[argument] = outlasts ? begin + list.size() - 1 : calls.size();
      }
      if (call.result != kNoRegister)
        last_use[call.result] = defined_at[call.result] = calls.size();
      calls.push_back(&call);
    }
  };
  for (BlockProgram::Pass& pass : program.passes) {
    append(pass.before, false);
    append(pass.sweep, true);
  }
  append(program.last, false);

  std::vector<int> renamed(program.register_count);
  std::multimap<std::size_t, int> dying;
  std::vector<int> free;
  program.register_count = 0;
  for (BlockProgram::Constant& constant : program.constants) {
    constant.target = renamed[constant.target] = program.register_count++;
  }
  for (std::size_t now = 0; now < calls.size(); ++now) {
    BlockCall& call = *calls[now];
    for (int& argument : call.arguments) {
      if (argument != kNoRegister) argument = renamed[argument];
    }
    if (call.result != kNoRegister) {
      if (free.empty()) free.push_back(program.register_count++);
      dying.emplace(last_use[call.result], free.back());
      call.result = renamed[call.result] = free.back();
      free.pop_back();
    }
    while (dying.contains(now)) free.push_back(dying.extract(now).mapped());
  }
}

}  // namespace

BlockProgram make_block_program(const Fused& fused, const Tiling& tiling,
                                const KernelSet& kernels) {
  BlockProgram program = Translator(fused, tiling, kernels).translate();
  reuse_registers(program);
  return program;
}

}  // namespace muricea::cpu
