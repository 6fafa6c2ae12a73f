#include "muricea/vm/ir/program.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <span>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/ir/schedule.h"

namespace muricea {
namespace {

std::span<const Fused> fused_parts(const Operation& operation) {
  if (const auto* fused = std::get_if<Fused>(&operation)) return {fused, 1};
  if (const auto* pieces = std::get_if<Pieces>(&operation)) return pieces->pieces;
  return {};
}

// A slice reads only a part of its value, and a broadcast reads the same part many times.
std::size_t bytes_loaded(const Fused& fused, const Step& step) {
  if (step.is<step::Gather>()) return byte_size(step.dtype, fused.space);
  return byte_size(step.dtype, distinct_indices(fused.space, step.map));
}

double element_flops(const Fused& fused) {
  const std::vector<bool> per_element = per_element_steps(fused);
  double flops = 0;
  for (std::size_t i = 0; i < fused.steps.size(); ++i) {
    const Step& step = fused.steps[i];
    const bool takes_in_points = step.is<step::Reduce>() || step.is<step::Scatter>();
    if (!takes_in_points && !step.is<step::Apply>()) continue;
    flops +=
        static_cast<double>(takes_in_points || per_element[i] ? fused.space.count() : fused.rows());
  }
  return flops;
}

double f64_ops(const Fused& fused) {
  const auto steps = std::ranges::count_if(
      fused.steps, [](const Step& step) { return real_dtype(step.dtype) == f64; });
  return static_cast<double>(fused.space.count()) * static_cast<double>(steps);
}

void require(bool holds, const Instruction& instruction, std::string_view rule) {
  if (!holds) fail<InternalError>("the instruction \"{}\" {}", instruction.label, rule);
}

void verify_fused(const Program& program, const Instruction& instruction, const Fused& fused) {
  const auto check = [&](ValueId id, DType dtype, const IndexMap& map, std::int64_t extra_reach) {
    const TensorType& type = program.values.at(id).type;
    const IndexRange range = index_range(fused.space, map);
    require(dtype == type.dtype, instruction, "mistakes a dtype");
    require(range.lowest >= 0 && range.highest + extra_reach < type.shape.count(), instruction,
            "reaches outside a value");
  };
  for (const Step& step : fused.steps) {
    const int* input = step.input();
    if (input == nullptr || step.is<step::LoadIf>() || step.is<step::Bin>()) continue;
    const auto* gather = step.as<step::Gather>();
    check(instruction.inputs.at(*input), step.dtype, step.map,
          gather != nullptr ? (gather->size - 1) * gather->stride : 0);
  }
  if (const step::Scatter* scatter = fused.scatter()) {
    require(instruction.outputs.size() == 1, instruction, "has another output beside a scatter");
    const Step& last = fused.steps.back();
    check(instruction.outputs.at(0), last.dtype, last.map, (scatter->size - 1) * scatter->stride);
  }
  for (const Store& store : fused.stores) {
    check(instruction.outputs.at(store.output), fused.steps.at(store.step).dtype, store.map, 0);
  }
}

Work measure_loop(const Loop& loop) {
  Work work;
  double bytes = 0;
  double largest_matmul = 0;
  for (std::size_t i = 0; i < loop.unrollings.size(); ++i) {
    const auto times = static_cast<double>(loop.passes(i, loop.expected_count()));
    for (const Instruction& part : loop.unrollings[i].body->instructions) {
      bytes += times * static_cast<double>(part.work.bytes);
      work.scalar_ops += times * part.work.scalar_ops;
      work.element_flops += times * part.work.element_flops;
      work.f64_ops += times * part.work.f64_ops;
      work.matmul_flops += times * part.work.matmul_flops;
      if (part.work.matmul_flops <= largest_matmul) continue;
      largest_matmul = part.work.matmul_flops;
      work.matmul_dtype = part.work.matmul_dtype;
      work.matmul_precision = part.work.matmul_precision;
    }
  }
  work.bytes = static_cast<std::size_t>(std::min(bytes, 0x1p63));
  return work;
}

int number_among(std::vector<ValueId>& values, ValueId value) {
  const auto number = std::ranges::find(values, value) - values.begin();
  if (number == std::ssize(values)) values.push_back(value);
  return static_cast<int>(number);
}

}  // namespace

std::int64_t Loop::passes(std::size_t unrolling, std::int64_t steps) const {
  for (const Unrolling& longer : std::span(unrollings).first(unrolling)) steps %= longer.steps;
  return steps / unrollings[unrolling].steps;
}

std::int64_t Loop::expected_count() const {
  constexpr std::int64_t kUsualCount = 100;
  return count.value_or(std::min(kUsualCount, max_steps.value_or(kUsualCount)));
}

std::size_t Loop::input_pitch(std::size_t input) const {
  const bool is_stack = input >= states && input < states + slices;
  return is_stack ? round_up(body().values[input].bytes(), kOperandAlignment) : 0;
}

std::size_t Loop::output_pitch(std::size_t output) const {
  return output < states
             ? 0
             : round_up(body().values[body().outputs[output]].bytes(), kOperandAlignment);
}

void IndexFault::raise(int check, std::int64_t bad_index) {
  std::int64_t none = 0;
  if (std::atomic_ref(check_plus_one).compare_exchange_strong(none, check + 1)) index = bad_index;
}

int Instruction::input_number(ValueId value) { return number_among(inputs, value); }
int Instruction::output_number(ValueId value) { return number_among(outputs, value); }

std::size_t operand_bytes(const Program& program, const Instruction& instruction) {
  std::size_t bytes = 0;
  for (const auto* list : {&instruction.inputs, &instruction.outputs}) {
    for (const ValueId value : *list) bytes += program.values[value].bytes();
  }
  return bytes;
}

int InputNumbers::of(ValueId value) {
  constexpr std::size_t kMostSearched = 64;
  std::vector<ValueId>& inputs = instruction_.inputs;
  if (inputs.size() <= kMostSearched) return instruction_.input_number(value);
  if (numbers_.empty()) {
    for (int i = 0; i < std::ssize(inputs); ++i) numbers_.emplace(inputs[i], i);
  }
  const auto [entry, is_new] = numbers_.try_emplace(value, static_cast<int>(inputs.size()));
  if (is_new) inputs.push_back(value);
  return entry->second;
}

// NOLINTNEXTLINE(misc-no-recursion): only as deep as loops are nested
bool has_effects(const Instruction& instruction) {
  if (const auto* loop = std::get_if<Loop>(&instruction.operation))
    return std::ranges::any_of(loop->body().instructions, has_effects);
  const auto* call = std::get_if<CustomCall>(&instruction.operation);
  return call != nullptr && call->op->has_effects;
}

const Loop* loop_in(const Operation& operation) {
  const auto* call = std::get_if<OpCall>(&operation);
  return call != nullptr && call->expansion ? &*call->expansion : std::get_if<Loop>(&operation);
}

std::optional<Convolution> convolution_with_images(const Operation& operation) {
  const auto* call = std::get_if<OpCall>(&operation);
  const auto found = call != nullptr ? convolution_in(*call) : std::nullopt;
  return found && found->pass != Convolution::Pass::weight_gradient ? found : std::nullopt;
}

const Fused* only_kernel_of(const Operation& operation) {
  const auto* all = std::get_if<Pieces>(&operation);
  return all != nullptr && all->pieces.size() == 1 ? all->pieces.data()
                                                   : std::get_if<Fused>(&operation);
}

bool loads_where_it_stores(const Program& program, const Instruction& instruction,
                           const Store& store, const std::function<bool(ValueId)>& is_old) {
  const auto& fused = std::get<Fused>(instruction.operation);
  bool loads = false;
  for (const Step& step : fused.steps) {
    if (step.input() == nullptr) continue;
    const ValueId value = instruction.inputs[*step.input()];
    if (!is_old(value)) continue;
    if (!step.is<step::Load>() || step.map != store.map ||
        program.values[value].type.shape.count() != fused.space.count()) {
      return false;
    }
    loads = true;
  }
  return loads;
}

Work measure(const Program& program, const Instruction& instruction) {
  const auto* loop = std::get_if<Loop>(&instruction.operation);
  if (loop != nullptr && !loop->fused) return measure_loop(*loop);
  Work work = loop != nullptr ? measure_loop(*loop) : Work();
  // A fused loop moves its operands only once.
  work.bytes = 0;
  if (instruction.in_place) return {.bytes = 2 * program.values[instruction.inputs[2]].bytes()};
  const std::span<const Fused> parts = fused_parts(instruction.operation);
  std::vector<std::size_t> loaded(instruction.inputs.size());
  for (const Fused& fused : parts) {
    work.scalar_ops +=
        static_cast<double>(fused.space.count()) * static_cast<double>(fused.steps.size());
    work.element_flops += element_flops(fused);
    work.f64_ops += f64_ops(fused);
    for (const Step& step : fused.steps) {
      if (const int* input = step.input()) loaded[*input] += bytes_loaded(fused, step);
    }
  }
  for (std::size_t i = 0; i < loaded.size(); ++i) {
    const std::size_t whole = program.values[instruction.inputs[i]].bytes();
    work.bytes += parts.empty() ? whole : std::min(whole, loaded[i]);
  }
  for (const ValueId output : instruction.outputs) work.bytes += program.values[output].bytes();

  if (const auto* matmul = std::get_if<Matmul>(&instruction.operation)) {
    work.matmul_dtype = matmul->dtype;
    work.matmul_precision = matmul->precision;
    const double per_term = kind_of(matmul->dtype) == Kind::complex ? 8 : 2;
    work.matmul_flops = per_term * static_cast<double>(matmul->k) *
                        static_cast<double>(matmul->batch.count() * matmul->m * matmul->n);
  }
  if (const auto* call = std::get_if<OpCall>(&instruction.operation)) {
    if (call->expansion) {
      const std::size_t own_bytes = work.bytes;
      work = measure_loop(*call->expansion);
      work.bytes = own_bytes;
      // The expansion also rearranges the operands, and copies the patches.
      const std::optional<Convolution> convolution = convolution_in(*call);
      if (convolution && convolution->channels_last && !convolution->is_depthwise())
        work.scalar_ops = 0;
    } else if (!call->operands.empty()) {
      work.scalar_ops = call->cost * static_cast<double>(call->operands[0].shape.count());
    }
  }
  return work;
}

void verify(const Program& program) {
  std::vector<bool> defined(program.values.size());
  for (ValueId id = 0; id < defined.size(); ++id) {
    defined[id] = program.is_given(id) || program.values[id].bytes() == 0;
  }
  for (const Instruction& instruction : program.instructions) {
    for (const ValueId input : instruction.inputs) {
      require(defined.at(input), instruction, "reads a value that is not written yet");
    }
    if (instruction.in_place) defined[instruction.inputs[0]] = false;
    for (const ValueId output : instruction.outputs) {
      require(!defined.at(output) || program.values[output].bytes() == 0, instruction,
              "writes a value again");
      defined[output] = true;
    }
    for (const Fused& fused : fused_parts(instruction.operation)) {
      verify_fused(program, instruction, fused);
    }
  }
  for (const ValueId output : program.outputs) {
    if (!defined.at(output)) throw InternalError("an output is never written, or is shared");
    defined[output] = false;
  }
}

}  // namespace muricea
