#include "muricea/backends/cpu/interpreter/call_writer.h"

#include <algorithm>
#include <utility>

#include "muricea/backends/cpu/interpreter/join_calls.h"
#include "muricea/backends/cpu/interpreter/reuse_registers.h"
#include "muricea/core/base/error.h"
#include "muricea/core/base/overloaded.h"
#include "muricea/core/base/text.h"

namespace muricea::cpu {
namespace {

using Binding = call::Native::Binding;

// With fewer points than this, the operands stay in the caches and need no prefetching.
constexpr std::int64_t kLeastPrefetchedPoints = 1 << 18;
// A longer run is worth a call of its own, which prefetches and may not have to copy it.
constexpr std::int64_t kLongestMiddlingRun = 512;

bool has_middling_runs(const Walk& walk) {
  return walk.space.rank() > 1 && (walk.run_stride() == 0 || walk.run_stride() == 1) &&
         walk.run_length() >= kRunStep && walk.run_length() <= kLongestMiddlingRun;
}

}  // namespace

int CallWriter::emit(BlockCall call) {
  const int result = call.result = program_.register_count++;
  emit_without_result(std::move(call));
  return result;
}

void CallWriter::emit_without_result(BlockCall call) {
  auto* map = std::get_if<call::Map>(&call.what);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    int& argument = call.arguments[i];
    const auto splat = splats_.find(argument);
    if (splat == splats_.end() || (map != nullptr && (map->splat >> i & 1) != 0)) continue;
    const DType dtype = compute_dtype(splat->second.dtype);
    calls_->push_back({.what = call::Repeat{kernels_.spread(dtype), dtype},
                       .arguments = only(argument),
                       .result = program_.register_count,
                       .only_where_stored = only_where_stored_});
    argument = program_.register_count++;
  }
  call.lead = lead_;
  call.only_where_stored = only_where_stored_;
  calls_->push_back(std::move(call));
}

int CallWriter::set_up(BlockCall call, DType dtype) {
  call.result = program_.register_count++;
  splats_[call.result] = {dtype, true};
  return program_.setup.emplace_back(std::move(call)).result;
}

bool CallWriter::is_uniform(int source) const {
  return splats_.contains(source) && splats_.at(source).is_uniform;
}

int CallWriter::spread(int source, DType dtype, const Walk& rows, bool as_splat) {
  BlockCall call{call::Spread{kernels_.spread(dtype), as_splat}, only(source)};
  if (!as_splat) call.access = {Binding::row_values, source, compute_dtype(dtype), rows};
  const int result = emit(std::move(call));
  if (as_splat) splats_[result] = {dtype, false};
  return result;
}

int CallWriter::accumulate(const ReduceLoops& loops, std::int64_t rows, int argument, DType dtype) {
  const int reduction = static_cast<int>(program_.reductions.size());
  program_.reductions.push_back({loops, program_.state_bytes});
  program_.state_bytes += round_up(loops.state_bytes * static_cast<std::size_t>(rows), kCacheLine);
  emit_without_result({call::Accumulate{reduction, ElementSizes(dtype).computed}, only(argument)});
  return reduction;
}

int CallWriter::finish_reduction(int reduction, DType dtype) {
  return narrowed(dtype, emit({call::Finish{reduction}}));
}

int CallWriter::map(call::Map map, Registers arguments, DType result) {
  const auto is_ready = [this](int argument) {
    return argument == kNoRegister || is_uniform(argument);
  };
  if (!std::ranges::all_of(arguments, is_ready)) return emit({map, arguments});
  map.splat = 0;
  return set_up({map, arguments}, result);
}

int CallWriter::convert(int source, DType from, DType to) {
  const bool same_bits = from == to || (!is_narrow(to) && compute_dtype(to) == compute_dtype(from));
  if (same_bits) return source;
  return map({.loop = kernels_.cast(from, to), .op = jit::Op{{}, from, to}}, only(source), to);
}

int CallWriter::narrowed(DType dtype, int source) {
  return is_narrow(dtype) ? convert(source, compute_dtype(dtype), dtype) : source;
}

int CallWriter::apply(Opcode opcode, const Step& step, Registers arguments) {
  const DType from = fused_.steps[step.arguments.back()].dtype;
  const MapLoop loop = kernels_.map(opcode, from);
  if (loop == nullptr) fail<InternalError>("{} has no CPU form for {}", info(opcode).name, from);
  call::Map call{.loop = loop, .op = jit::Op{opcode, from, step.dtype}};
  for (int i = 0; i < info(opcode).arity && info(opcode).arity > 1; ++i) {
    if (splats_.contains(arguments[i])) call.splat |= 1U << i;
  }
  if ((from == f32 || from == f64) && step.dtype == from && opcode != Opcode::where) {
    call.all_of = from;
    call.opcode = opcode;
  }
  const int result = map(call, arguments, step.dtype);
  return needs_narrowing(opcode, step.dtype) ? narrowed(step.dtype, result) : result;
}

call::Load CallWriter::load_of(int input, DType dtype, const Walk& where) const {
  return {.loop = kernels_.load(dtype),
          .input = input,
          .sizes = ElementSizes(dtype),
          .in_place = !is_narrow(dtype) && !fused_.may_alias,
          .walk = where,
          .rows = where.run_stride() == 1 ? kernels_.runs(dtype, /*repeats=*/false) : nullptr};
}

// A stencil's patch is accessed one row at a time, so a pattern would not help it.
std::shared_ptr<const Pattern> CallWriter::pattern_of(const Walk& where) const {
  return shifts_ ? nullptr : Pattern::of(where);
}

BlockCall CallWriter::load_call(int input, DType dtype, const Walk& where) const {
  if (!shifts_ && has_middling_runs(where)) {
    const Walk starts = {sub_shape(where.space, 0, where.space.rank() - 1), where.map};
    return {call::RunsLoad{kernels_.runs(dtype, /*repeats=*/where.run_stride() == 0), input,
                           ElementSizes(dtype), starts, where.run_length(), where.run_stride()}};
  }
  if (auto transposed = shifts_ ? nullptr : Transposed::of(where))
    return {call::TransposedLoad{kernels_.transpose(dtype), input, ElementSizes(dtype),
                                 std::move(transposed)}};
  if (auto pattern = pattern_of(where))
    return {
        call::PatternLoad{kernels_.pattern(dtype), input, ElementSizes(dtype), std::move(pattern)}};
  return {load_of(input, dtype, where)};
}

int CallWriter::load(int input, DType dtype, const Walk& where) {
  if (!where.map.varies(0))
    return set_up({load_of(input, dtype, {{kSplatCount}, where.map})}, dtype);
  BlockCall call = load_call(input, dtype, where);
  call.access = {Binding::input, input, dtype, where};
  return emit(std::move(call));
}

int CallWriter::load_if(const step::LoadIf& load, DType dtype, Registers arguments,
                        const Walk& where) {
  auto pattern = arguments[1] == kNoRegister ? pattern_of(where) : nullptr;
  const int loaded = pattern ? emit({call::PatternLoad{kernels_.pattern(dtype), load.input,
                                                       ElementSizes(dtype), std::move(pattern)},
                                     arguments})
                             : emit({call::LoadIf{load_of(load.input, dtype, where)}, arguments});
  constexpr unsigned kThirdIsSplat = 4;
  return emit({call::Map{.loop = kernels_.map(Opcode::where, dtype),
                         .splat = kThirdIsSplat,
                         .op = jit::Op{Opcode::where, dtype, dtype}},
               only(arguments[0], loaded, constant(load.fill))});
}

int CallWriter::gather(const step::Gather& axis, const Step& step, int indices, const Walk& where,
                       std::int64_t repeats) {
  constexpr std::int64_t kShortestGatheredRow = 8;
  const DType held = compute_dtype(fused_.steps[step.arguments[0]].dtype);
  if (std::min(repeats, where.run_length()) >= kShortestGatheredRow) {
    return emit({call::GatherRows{axis, held, load_of(axis.input, step.dtype, where), repeats},
                 only(indices)});
  }
  return emit({call::Gather{kernels_.gather(step.dtype, held), axis, held, ElementSizes(step.dtype),
                            where, pattern_of(where)},
               only(indices)});
}

int CallWriter::constant(const Scalar& value) {
  program_.constants.push_back({program_.register_count, value});
  splats_[program_.register_count] = {value.dtype(), true};
  return program_.register_count++;
}

int CallWriter::compute(const Step& step, Registers arguments, const Walk& where,
                        std::int64_t repeats) {
  const DType from = step.arguments.empty() ? step.dtype : fused_.steps[step.arguments[0]].dtype;
  return std::visit(
      Overloaded{
          [&](const step::Constant& number) { return constant(number.value); },
          [&](const step::Load& plain) { return load(plain.input, step.dtype, where); },
          [&](const step::LoadIf& guarded) {
            return load_if(guarded, step.dtype, arguments, where);
          },
          [&](const step::Within& within) {
            auto pattern = pattern_of(where);
            return pattern ? emit({call::PatternWithin{kernels_.within, within.size,
                                                       std::move(pattern)}})
                           : emit({call::Within{within.size, where}});
          },
          [&](const step::Fold& fold) { return emit({call::Fold{fold, where}}); },
          [&](const step::Index&) { return emit({call::Index{where}}); },
          [&](const step::Gather& axis) {
            return gather(axis, step, arguments[0], where, repeats);
          },
          [&](const step::Apply& applied) { return apply(applied.opcode, step, arguments); },
          [&](const step::Cast&) { return convert(arguments[0], from, step.dtype); },
          [&](const step::Philox& philox) {
            return map({kernels_.philox(step.dtype, philox.part)}, arguments, step.dtype);
          },
          [&](const step::Result&) { return emit({call::Result{}}); },
          [&](const step::Bin& bin) {
            return emit({call::Bin{bin, kernels_.bins(from)}, arguments});
          },
          [&](const step::Position& position) {
            const step::Gather axis = {0, position.size, 1, position.from_end, position.check};
            const BlockCall call = {call::Position{axis, compute_dtype(from)}, arguments};
            return is_uniform(arguments[0]) ? set_up(call, i64) : emit(call);
          },
          [&](const step::Scatter& scatter) {
            // The scatter's kernel has made the lanes the last axis, and their number the stride.
            const Destinations destinations = {scatter.size, scatter.stride,
                                               scatter.from_end ? scatter.size : 0, repeats > 1};
            emit_without_result(
                {call::Scatter{destinations, compute_dtype(from), step.dtype, scatter.check},
                 arguments});
            return kNoRegister;
          },
          [](const auto&) -> int { throw InternalError("a step is not pointwise"); },
      },
      step.what);
}

void CallWriter::store(const Store& store, int argument, const Walk& where) {
  const DType dtype = fused_.steps[store.step].dtype;
  BlockCall call{call::Store{kernels_.store(dtype), store.output, ElementSizes(dtype), where},
                 only(argument)};
  if (auto pattern = pattern_of(where)) {
    call.what = call::PatternStore{kernels_.pattern(dtype), store.output, ElementSizes(dtype),
                                   std::move(pattern)};
  }
  // A native loop may compute the last points of a row twice, so it must not store into an input.
  if (!fused_.may_alias) call.access = {Binding::output, store.output, dtype, where};
  emit_without_result(std::move(call));
}

BlockProgram CallWriter::finish(std::int64_t block_size, const std::optional<Pitches>& patch) && {
  const std::size_t widest = fused_.widest_value();
  program_.block_size = block_size;
  program_.register_bytes = round_up(widest * static_cast<std::size_t>(block_size), kCacheLine);
  join_maps(program_, kernels_);
  if (kernels_.has_native_loops) compile_calls(program_, kernels_.vector_bytes, patch);
  if (!fused_.may_alias) join_stores(program_);
  reuse_registers(program_);
  program_.prefetches = fused_.space.count() >= kLeastPrefetchedPoints;
  return std::move(program_);
}

}  // namespace muricea::cpu
