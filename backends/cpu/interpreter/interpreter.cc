#include "muricea/backends/cpu/interpreter/interpreter.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace muricea::cpu {
namespace {

std::size_t register_file_bytes(const BlockProgram& program) {
  return static_cast<std::size_t>(program.register_count) * program.register_bytes;
}

void raise(IndexFault& fault, int check, std::int64_t index) {
  std::int64_t none = 0;
  if (std::atomic_ref(fault.check_plus_one).compare_exchange_strong(none, check + 1)) {
    fault.index = index;
  }
}

}  // namespace

std::size_t Interpreter::bytes_needed(const BlockProgram& program) {
  return register_file_bytes(program) + program.state_bytes +
         round_up(static_cast<std::size_t>(program.register_count) * sizeof(void*), kCacheLine);
}

Interpreter::Interpreter(const BlockProgram& program, const KernelSet& kernels,
                         const Operands& operands, std::byte* scratch)
    : program_(program),
      operands_(operands),
      registers_(scratch),
      states_(scratch + register_file_bytes(program)),
      values_(reinterpret_cast<const void**>(states_ + program.state_bytes)) {
  for (const auto& [target, value] : program.constants) {
    kernels.load(value.dtype())(fill(target), value.bits().data(), 0, splat_count());
  }
  run_on_rows(program.setup, {0, splat_count(), 1});
}

void Interpreter::sweep(const BlockProgram::Pass& pass, const Partition& partition,
                        const RowBlock& rows, std::int64_t begin, std::int64_t end) {
  run_on_rows(pass.before, rows);
  for (const int index : pass.reductions) {
    const BlockProgram::Reduction& reduction = program_.reductions[index];
    reduction.loops.start(states_ + reduction.offset, rows.outer * rows.lanes);
  }
  for (position_ = begin; position_ < end; position_ += partition.stretch()) {
    first_ = partition.first_element(rows, position_);
    shape_ = {rows.outer, std::min(partition.stretch(), end - position_), rows.lanes};
    run(pass.sweep);
  }
}

void Interpreter::sweep(Patch& patch) {
  const BlockProgram::Pass& pass = program_.passes[0];
  run_on_rows(pass.before, {0, program_.block_size, 1});
  patch_ = &patch;
  while (patch.advance()) run(pass.sweep);
  patch_ = nullptr;
}

template <class Visitor>
[[gnu::flatten]] inline void Interpreter::visit_runs(const Walk& walk, const BlockCall& call,
                                                     const Visitor& visit) const {
  const auto visit_stretch = [&](std::int64_t place, std::int64_t first, std::int64_t count) {
    for_each_run(walk.space, walk.map, first, count,
                 [&](std::int64_t done, auto... run) { visit(place + done, run...); });
  };
  if (patch_ == nullptr && walk.space.rank() == 1) {
    visit(0, walk.map.offset + first_ * walk.map.strides[0], walk.map.strides[0], shape_.count());
  } else if (patch_ == nullptr) {
    visit_stretch(0, first_, shape_.count());
  } else if (std::holds_alternative<call::Store>(call.what) ||
             std::holds_alternative<call::MapStore>(call.what)) {
    patch_->for_each_stored_stretch(visit_stretch);
  } else {
    patch_->for_each_stretch(call.lead, visit_stretch);
  }
}

void Interpreter::run_on_rows(const std::vector<BlockCall>& calls, const RowBlock& rows) {
  first_ = rows.first_row;
  shape_ = {rows.outer, 1, rows.lanes};
  run(calls);
}

void Interpreter::run(const std::vector<BlockCall>& calls) {
  for (const BlockCall& call : calls) {
    std::visit([&](const auto& what) { perform(what, call); }, call.what);
    prefetcher_.take_turn();
  }
}

std::byte* Interpreter::fill(int target) {
  std::byte* memory = registers_ + static_cast<std::size_t>(target) * program_.register_bytes;
  values_[target] = memory;
  return memory;
}

std::byte* Interpreter::fill(const BlockCall& call) {
  if (!call.ring) return fill(call.result);
  std::byte* plane = patch_->block_of(*call.ring, 0);
  values_[call.result] = plane;
  return plane;
}

MapOperands Interpreter::operands_of(const call::Map& map, const BlockCall& call) {
  return {{argument(call, 0), argument(call, 1), argument(call, 2), argument(call, 3)},
          map.splat,
          map.subtracts,
          program_.prefetches ? &prefetcher_ : nullptr};
}

void Interpreter::note(const BlockCall& call, const std::byte* run, std::int64_t count,
                       ElementSizes sizes) {
  if (program_.prefetches && 2 * count > shape_.count())
    prefetcher_.note(&call, run, count * sizes.stored);
}

const void* Interpreter::argument(const BlockCall& call, int i) const {
  return call.arguments[i] == kNoRegister ? nullptr : values_[call.arguments[i]];
}

void Interpreter::perform(const call::Load& load, const BlockCall& call) {
  std::byte* block = fill(call);
  const std::byte* source = operands_.inputs[load.input];
  const std::int64_t total = shape_.count();
  if (load.transpose != nullptr && patch_ == nullptr) {
    const std::int64_t columns = load.walk.run_length();
    const std::int64_t rows = total / columns;
    if (first_ % columns == 0 && total % columns == 0 &&
        first_ / columns % load.walk.space[-2] + rows <= load.walk.space[-2]) {
      return load.transpose(
          block, source + index_at(load.walk.space, load.walk.map, first_) * load.sizes.stored,
          load.walk.run_stride(), rows, columns);
    }
  }
  visit_runs(load.walk, call,
             [&](std::int64_t done, std::int64_t index, std::int64_t stride, std::int64_t count) {
               const std::byte* run = source + index * load.sizes.stored;
               if (stride == 1) note(call, run, count, load.sizes);
               if (load.in_place && stride == 1 && count == total && !call.ring) {
                 values_[call.result] = run;
               } else {
                 load.loop(block + done * load.sizes.computed, run, stride, count);
               }
             });
}

void Interpreter::perform(const call::LoadIf& guarded, const BlockCall& call) {
  const call::Load& load = guarded.load;
  const auto* inside = static_cast<const std::int32_t*>(argument(call, 0));
  const auto* displacements = static_cast<const std::int64_t*>(argument(call, 1));
  std::byte* block = fill(call);
  const std::byte* source = operands_.inputs[load.input];
  const auto moved = [&](std::int64_t i) {
    return displacements != nullptr ? displacements[i] : 0;
  };
  visit_runs(load.walk, call,
             [&](std::int64_t done, std::int64_t index, std::int64_t stride, std::int64_t count) {
               // An address between two elements of the input is itself within the input, so gaps
               // are safe to load.
               std::int64_t stop = done + count;
               while (stop > done && inside[stop - 1] == 0) --stop;
               for (std::int64_t end = done; end < stop;) {
                 const std::int64_t begin = std::find(inside + end, inside + stop, 1) - inside;
                 end = displacements != nullptr ? begin : stop;
                 while (end < stop && inside[end] != 0 && moved(end) == moved(begin)) ++end;
                 load.loop(
                     block + begin * load.sizes.computed,
                     source + (index + (begin - done) * stride + moved(begin)) * load.sizes.stored,
                     stride, end - begin);
               }
             });
}

void Interpreter::perform(const call::Within& within, const BlockCall& call) {
  auto* block = reinterpret_cast<std::int32_t*>(fill(call));
  const auto size = static_cast<std::uint64_t>(within.size);
  visit_runs(within.walk, call,
             [&](std::int64_t done, std::int64_t first, std::int64_t stride, std::int64_t count) {
               for (std::int64_t i = 0; i < count; ++i) {
                 block[done + i] = static_cast<std::uint64_t>(first + i * stride) < size ? 1 : 0;
               }
             });
}

void Interpreter::perform(const call::Fold& fold, const BlockCall& call) {
  auto* block = reinterpret_cast<std::int64_t*>(fill(call));
  const step::Fold& axis = fold.step;
  visit_runs(fold.walk, call,
             [&](std::int64_t done, std::int64_t first, std::int64_t stride, std::int64_t count) {
               for (std::int64_t i = 0, at = first; i < count; ++i, at += stride) {
                 block[done + i] = (folded(at, axis.size, axis.edge) - at) * axis.stride;
               }
             });
}

void Interpreter::perform(const call::Store& store, const BlockCall& call) {
  const auto* block = static_cast<const std::byte*>(argument(call, 0));
  std::byte* target = operands_.outputs[store.output];
  visit_runs(store.walk, call,
             [&](std::int64_t done, std::int64_t index, std::int64_t stride, std::int64_t count) {
               if (stride == 1) note(call, target + index * store.sizes.stored, count, store.sizes);
               store.loop(block + done * store.sizes.computed, target + index * store.sizes.stored,
                          stride, count);
             });
}

void Interpreter::perform(const call::Index& index, const BlockCall& call) {
  auto* block = reinterpret_cast<std::int64_t*>(fill(call));
  visit_runs(index.walk, call,
             [&](std::int64_t done, std::int64_t first, std::int64_t stride, std::int64_t count) {
               for (std::int64_t i = 0; i < count; ++i) block[done + i] = first + i * stride;
             });
}

void Interpreter::perform(const call::Locate& locate, const BlockCall& call) {
  const auto* given = static_cast<const std::int64_t*>(argument(call, 0));
  perform(call::Index{locate.walk}, call);
  auto* flat = reinterpret_cast<std::int64_t*>(fill(call));
  const step::Gather& axis = locate.axis;
  for (std::int64_t i = 0, count = shape_.count(); i < count; ++i) {
    const std::int64_t index = given[i] < 0 && axis.from_end ? given[i] + axis.size : given[i];
    if (index >= 0 && index < axis.size) {
      flat[i] += index * axis.stride;
    } else {
      raise(*operands_.fault, axis.check, given[i]);
    }
  }
}

void Interpreter::perform(const call::Gather& gather, const BlockCall& call) {
  gather.loop(fill(call), operands_.inputs[gather.input],
              static_cast<const std::int64_t*>(argument(call, 0)), shape_.count());
}

void Interpreter::perform(const call::Map& map, const BlockCall& call) {
  map.loop(fill(call), operands_of(map, call), shape_.count());
}

void Interpreter::perform(const call::MapStore& both, const BlockCall& call) {
  const std::int64_t bytes = both.store.sizes.stored;
  const MapOperands whole = operands_of(both.map, call);
  visit_runs(both.store.walk, call,
             [&](std::int64_t done, std::int64_t index, std::int64_t, std::int64_t count) {
               MapOperands run = whole;
               for (std::size_t i = 0; i < run.blocks.size(); ++i) {
                 if (run.blocks[i] == nullptr || (run.splat >> i & 1) != 0) continue;
                 run.blocks[i] = static_cast<const std::byte*>(run.blocks[i]) + done * bytes;
               }
               std::byte* target = operands_.outputs[both.store.output] + index * bytes;
               note(call, target, count, both.store.sizes);
               both.map.loop(target, run, count);
             });
}

void Interpreter::perform(const call::RunsLoad& load, const BlockCall& call) {
  std::byte* block = fill(call);
  const std::byte* source = operands_.inputs[load.input];
  std::int64_t run = first_ / load.length;
  const auto load_runs = [&](std::int64_t count, std::int64_t skipped, std::int64_t length) {
    for_each_run(load.starts.space, load.starts.map, run, count,
                 [&](std::int64_t, std::int64_t index, std::int64_t pitch, std::int64_t runs) {
                   load.loop(block, source + (index + skipped * load.stride) * load.sizes.stored,
                             pitch, runs, length);
                   block += runs * length * load.sizes.computed;
                 });
    run += count;
  };
  // The block may begin and end within a run.
  std::int64_t left = shape_.count();
  if (const std::int64_t skipped = first_ % load.length; skipped > 0) {
    const std::int64_t length = std::min(load.length - skipped, left);
    load_runs(1, skipped, length);
    left -= length;
  }
  load_runs(left / load.length, 0, load.length);
  if (left % load.length > 0) load_runs(1, 0, left % load.length);
}

void Interpreter::perform(const call::PatternLoad& load, const BlockCall& call) {
  std::byte* block = fill(call);
  const std::byte* source = operands_.inputs[load.input];
  const auto* inside = static_cast<const std::int32_t*>(argument(call, 0));
  load.pattern->for_each_part(first_, shape_.count(), [&](std::int64_t done, Scattered where) {
    std::byte* part = block + done * load.sizes.computed;
    inside == nullptr ? load.loops.load(part, source, where)
                      : load.loops.load_if(part, source, where, inside + done);
  });
}

void Interpreter::perform(const call::PatternStore& store, const BlockCall& call) {
  const auto* block = static_cast<const std::byte*>(argument(call, 0));
  store.pattern->for_each_part(first_, shape_.count(), [&](std::int64_t done, Scattered where) {
    store.loops.store(block + done * store.sizes.computed, operands_.outputs[store.output], where);
  });
}

void Interpreter::perform(const call::PatternWithin& within, const BlockCall& call) {
  auto* block = reinterpret_cast<std::int32_t*>(fill(call));
  within.pattern->for_each_part(first_, shape_.count(), [&](std::int64_t done, Scattered where) {
    within.loop(block + done, where, within.size);
  });
}

void Interpreter::perform(const call::Spread& spread, const BlockCall& call) {
  spread.loop(fill(call), argument(call, 0),
              spread.as_splat ? BlockShape{1, splat_count(), 1} : shape_);
}

void Interpreter::perform(const call::Repeat& repeat, const BlockCall& call) {
  repeat.loop(fill(call), argument(call, 0), {1, shape_.count(), 1});
}

void Interpreter::perform(const call::Accumulate& accumulate, const BlockCall& call) {
  const BlockProgram::Reduction& reduction = program_.reductions[accumulate.reduction];
  reduction.loops.accumulate(states_ + reduction.offset, argument(call, 0), shape_, position_);
}

void Interpreter::perform(const call::Finish& finish, const BlockCall& call) {
  const BlockProgram::Reduction& reduction = program_.reductions[finish.reduction];
  reduction.loops.finish(fill(call), states_ + reduction.offset, shape_.rows());
}

void Interpreter::perform(const call::Result& /*result*/, const BlockCall& call) {
  values_[call.result] = results_;
}

void Interpreter::perform(const call::Bin& bin, const BlockCall& call) {
  bin.loop(bin.step.binning, operands_.inputs[bin.step.input], argument(call, 0),
           reinterpret_cast<std::int32_t*>(fill(call)), shape_.count());
}

void Interpreter::perform(const call::Histogram& histogram, const BlockCall& call) {
  const auto* indices = static_cast<const std::byte*>(argument(call, 0));
  const auto* weights = static_cast<const std::int64_t*>(argument(call, 1));  // or as many f64
  auto* totals = reinterpret_cast<std::int64_t*>(operands_.outputs[0]);
  const auto add = [&](std::int64_t done, std::int64_t row, std::int64_t count) {
    const std::int64_t outside = histogram.loop(
        totals + row, histogram.step.bins, indices + byte_size(histogram.indices, done),
        weights != nullptr ? weights + done : nullptr, count);
    if (outside == count || !histogram.step.check) return;
    const Scalar index(histogram.indices, indices + byte_size(histogram.indices, done + outside));
    raise(*operands_.fault, *histogram.step.check, index.as<std::int64_t>());
  };
  visit_runs(histogram.walk, call,
             [&](std::int64_t done, std::int64_t row, std::int64_t stride, std::int64_t count) {
               const std::int64_t length = stride == 0 ? count : 1;
               for (std::int64_t i = 0; i < count; i += length)
                 add(done + i, row + i * stride, length);
             });
}

void Interpreter::perform(const call::PushPlane& push, const BlockCall& call) {
  // This is a memmove because a shifted block is read in place, and its unused points can lie in
  // this same ring.
  std::memmove(patch_->block_of(push.ring, 0), argument(call, 0),
               static_cast<std::size_t>(shape_.count() * push.ring.element_bytes));
}

void Interpreter::perform(const call::ReadPlane& read, const BlockCall& call) {
  values_[call.result] = patch_->block_of(read.ring, read.delay);
}

void Interpreter::perform(const call::Shift& shift, const BlockCall& call) {
  std::byte* room = fill(call);
  values_[call.result] = patch_->shifted(shift, call.lead, room);
}

}  // namespace muricea::cpu
