#include "muricea/backends/cpu/interpreter/interpreter.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

namespace muricea::cpu {
namespace {

std::size_t register_file_bytes(const BlockProgram& program) {
  return static_cast<std::size_t>(program.register_count) * program.register_bytes;
}

bool is_within(std::int64_t position, std::int64_t size) {
  return static_cast<std::uint64_t>(position) < static_cast<std::uint64_t>(size);
}

// This file is compiled with no vectoriser, so it sets four at a time by hand.
void fill_with_ones(std::int32_t* block, std::int64_t count) {
  constexpr std::array<std::int32_t, 4> kOnes = {1, 1, 1, 1};
  for (; count >= 4; count -= 4, block += 4) std::memcpy(block, kOnes.data(), sizeof(kOnes));
  std::fill_n(block, count, 1);
}

// An index that is out of range is recorded, and gives 0.
[[gnu::noinline]] std::int64_t position_of_outsider(std::int64_t index, const step::Gather& axis,
                                                    IndexFault& fault) {
  if (index < 0 && axis.from_end && index + axis.size >= 0) return index + axis.size;
  fault.raise(axis.check, index);
  return 0;
}

std::int64_t position_at(std::int64_t i, const void* indices, DType dtype, const step::Gather& axis,
                         IndexFault& fault) {
  const std::int64_t index = dtype == i32 ? static_cast<const std::int32_t*>(indices)[i]
                                          : static_cast<const std::int64_t*>(indices)[i];
  return is_within(index, axis.size) ? index : position_of_outsider(index, axis, fault);
}

// A block may begin and end within a row of `width` points. This calls `visit(first row, rows,
// first column, columns)` for those two parts, and for the whole rows between them.
template <class Visitor>
void for_each_piece(std::int64_t first, std::int64_t count, std::int64_t width,
                    const Visitor& visit) {
  std::int64_t row = first / width;
  if (const std::int64_t skipped = first % width; skipped > 0) {
    const std::int64_t length = std::min(width - skipped, count);
    visit(row++, 1, skipped, length);
    count -= length;
  }
  visit(row, count / width, 0, width);
  if (count % width > 0) visit(row + count / width, 1, 0, count % width);
}

// Whether an access is worth prefetching for. Of interleaved components, which share their cache
// lines, only the first is.
bool leads_its_stream(std::int64_t index, std::int64_t stride) {
  constexpr std::int64_t kMostComponents = 16;
  return stride == 1 || (stride > 1 && stride <= kMostComponents && index % stride == 0);
}

}  // namespace

std::size_t Interpreter::bytes_needed(const BlockProgram& program) {
  return register_file_bytes(program) + program.state_bytes +
         round_up((program.register_count + program.most_bindings) * sizeof(void*), kCacheLine);
}

Interpreter::Interpreter(const BlockProgram& program, const KernelSet& kernels,
                         const Operands& operands, std::byte* scratch)
    : program_(program),
      operands_(operands),
      registers_(scratch),
      states_(scratch + register_file_bytes(program)),
      values_(reinterpret_cast<const void**>(states_ + program.state_bytes)),
      pointers_(values_ + program.register_count) {
  for (const auto& [target, value] : program.constants) {
    kernels.load(value.dtype())(fill(target), value.bits().data(), 0, splat_count());
  }
  run_on_rows(program.setup, {0, splat_count(), 1});
}

void Interpreter::sweep(const BlockProgram::Pass& pass, const Partition& partition,
                        const RowBlock& rows, std::int64_t begin, std::int64_t end) {
  run_on_rows(pass.before, rows);
  start_reductions(pass, rows.outer * rows.lanes);
  for (position_ = begin; position_ < end; position_ += partition.stretch()) {
    first_ = partition.first_element(rows, position_);
    shape_ = {rows.outer, std::min(partition.stretch(), end - position_), rows.lanes};
    run(pass.sweep);
  }
}

void Interpreter::sweep(Patch& patch) {
  const BlockProgram::Pass& pass = program_.passes[0];
  run_on_rows(pass.before, {0, program_.block_size, 1});
  start_reductions(pass, 1);
  patch_ = &patch;
  while (patch.advance()) run(pass.sweep);
  patch_ = nullptr;
}

void Interpreter::start_reductions(const BlockProgram::Pass& pass, std::int64_t rows) {
  for (const int index : pass.reductions) {
    const BlockProgram::Reduction& reduction = program_.reductions[index];
    reduction.loops.start(states_ + reduction.offset, rows);
  }
}

void Interpreter::combine_states(const std::byte* parts, std::int64_t count, std::int64_t rows) {
  start_reductions(program_.passes[0], rows);
  for (std::int64_t part = 0; part < count; ++part, parts += program_.state_bytes) {
    for (const auto& [loops, offset] : program_.reductions) {
      loops.combine(states_ + offset, parts + offset, rows);
    }
  }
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
  } else {
    const Pitches pitches = patch_->pitches();
    patch_->for_each_rectangle(call, [&](const Patch::Rectangle& each) {
      for (std::int64_t row = 0; row < each.rows; ++row) {
        visit_stretch(each.place + row * pitches.in_block, each.position + row * pitches.in_space,
                      each.length);
      }
    });
  }
}

void Interpreter::run_on_rows(const std::vector<BlockCall>& calls, const RowBlock& rows) {
  first_ = first_row_ = rows.first_row;
  shape_ = {rows.outer, 1, rows.lanes};
  run(calls);
}

void Interpreter::run(const std::vector<BlockCall>& calls) {
  for (const BlockCall& call : calls) {
    if (call.only_where_stored && !patch_->stores()) continue;
    std::visit([&](const auto& what) { perform(what, call); }, call.what);
    prefetcher_.take_turn();
  }
}

std::byte* Interpreter::fill(int target) {
  std::byte* memory = registers_ + static_cast<std::size_t>(target) * program_.register_bytes;
  values_[target] = memory;
  return memory;
}

std::byte* Interpreter::fill(int target, const std::optional<Ring>& ring) {
  if (!ring) return fill(target);
  std::byte* plane = patch_->block_of(*ring, 0);
  values_[target] = plane;
  return plane;
}

MapOperands Interpreter::operands_of(const call::Map& map, const BlockCall& call) {
  return {{argument(call, 0), argument(call, 1), argument(call, 2), argument(call, 3)},
          map.splat,
          map.subtracts,
          program_.prefetches ? &prefetcher_ : nullptr};
}

void Interpreter::note(const BlockCall& call, const std::byte* run, std::int64_t count,
                       std::int64_t stride, ElementSizes sizes) {
  if (program_.prefetches && patch_ == nullptr && 2 * count > shape_.count())
    prefetcher_.note(&call, run, count * stride * sizes.stored);
}

const void* Interpreter::argument(const BlockCall& call, int i) const {
  return call.arguments[i] == kNoRegister ? nullptr : values_[call.arguments[i]];
}

void Interpreter::perform(const call::Load& load, const BlockCall& call) {
  std::byte* block = fill(call);
  const std::byte* source = operands_.inputs[load.input];
  const std::int64_t total = shape_.count();
  if (patch_ != nullptr && load.rows != nullptr && load.walk.space.rank() == 1) {
    const Pitches pitches = patch_->pitches();
    return patch_->for_each_rectangle(call, [&](const Patch::Rectangle& each) {
      const std::byte* first = source + (load.walk.map.offset + each.position) * load.sizes.stored;
      const std::int64_t span = (each.rows - 1) * pitches.in_space + each.length;
      if (program_.prefetches && 2 * span > total && span <= total)
        prefetcher_.note(&call, first, span * load.sizes.stored);
      load.rows(block + each.place * load.sizes.computed, pitches.in_block, first, pitches.in_space,
                each.rows, each.length);
    });
  }
  visit_runs(load.walk, call,
             [&](std::int64_t done, std::int64_t index, std::int64_t stride, std::int64_t count) {
               const std::byte* run = source + index * load.sizes.stored;
               if (leads_its_stream(index, stride)) note(call, run, count, stride, load.sizes);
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
  visit_runs(within.walk, call,
             [&](std::int64_t done, std::int64_t first, std::int64_t stride, std::int64_t count) {
               // The points inside are consecutive, and mostly all but a few at the ends.
               const auto is_inside = [&](std::int64_t i) {
                 return is_within(first + i * stride, within.size);
               };
               fill_with_ones(block + done, count);
               for (; count > 0 && !is_inside(count - 1); --count) block[done + count - 1] = 0;
               for (std::int64_t i = 0; i < count && !is_inside(i); ++i) block[done + i] = 0;
             });
}

void Interpreter::perform(const call::Fold& fold, const BlockCall& call) {
  auto* block = reinterpret_cast<std::int64_t*>(fill(call));
  const step::Fold& axis = fold.step;
  visit_runs(fold.walk, call,
             [&](std::int64_t done, std::int64_t first, std::int64_t stride, std::int64_t count) {
               for (std::int64_t i = 0, at = first; i < count;) {
                 const std::int64_t moved = folded(at, axis.size, axis.edge) - at;
                 // The displacement stays the same within the axis, and within a wrapped copy of
                 // it.
                 std::int64_t same = stride == 0 ? count : 1;
                 if (stride == 1 && (moved == 0 || axis.edge == Edge::wrap))
                   same = std::min(count - i, std::max<std::int64_t>(axis.size - (at + moved), 1));
                 std::fill_n(block + done + i, same, moved * axis.stride);
                 i += same;
                 at += same * stride;
               }
             });
}

void Interpreter::perform(const call::Store& store, const BlockCall& call) {
  const auto* block = static_cast<const std::byte*>(argument(call, 0));
  std::byte* target = operands_.outputs[store.output];
  visit_runs(store.walk, call,
             [&](std::int64_t done, std::int64_t index, std::int64_t stride, std::int64_t count) {
               if (leads_its_stream(index, stride))
                 note(call, target + index * store.sizes.stored, count, stride, store.sizes);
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

void Interpreter::perform(const call::Position& position, const BlockCall& call) {
  auto* block = reinterpret_cast<std::int64_t*>(fill(call));
  const void* indices = argument(call, 0);
  for (std::int64_t i = 0, count = shape_.count(); i < count; ++i)
    block[i] = position_at(i, indices, position.indices, position.axis, *operands_.fault);
}

void Interpreter::perform(const call::GatherRows& gather, const BlockCall& call) {
  const call::Load& load = gather.load;
  const void* given = argument(call, 0);
  std::byte* block = fill(call);
  const std::byte* source = operands_.inputs[load.input];
  const std::int64_t stride = load.walk.run_stride();

  // The rows lie anywhere, so each is prefetched when it is found, and loaded with the next few.
  struct Row {
    std::byte* target;
    const std::byte* source;
    std::int64_t length;
  };
  std::array<Row, 32> rows;  // NOLINT(*-member-init): only the first `found` are read
  std::size_t found = 0;
  const auto load_rows = [&] {
    for (const Row& row : std::span(rows).first(std::exchange(found, 0))) {
      load.rows != nullptr ? load.rows(row.target, 0, row.source, 0, 1, row.length)
                           : load.loop(row.target, row.source, stride, row.length);
    }
  };
  const auto find_row = [&](std::int64_t at, std::int64_t first, std::int64_t length) {
    const std::int64_t position =
        position_at(at, given, gather.indices, gather.axis, *operands_.fault);
    const std::byte* row = source + (first + position * gather.axis.stride) * load.sizes.stored;
    constexpr auto kLine = static_cast<std::int64_t>(kCacheLine);
    const std::int64_t bytes = stride == 1 ? std::min(length * load.sizes.stored, 4 * kLine) : 1;
    for (std::int64_t byte = 0; byte < bytes; byte += kLine) __builtin_prefetch(row + byte);
    rows[found++] = {block + at * load.sizes.computed, row, length};
    if (found == rows.size()) load_rows();
  };

  std::int64_t row_end = gather.row_length - first_ % gather.row_length;
  visit_runs(load.walk, call,
             [&](std::int64_t done, std::int64_t first, std::int64_t, std::int64_t count) {
               for (std::int64_t at = done; at < done + count;) {
                 const std::int64_t end = std::min(row_end, done + count);
                 find_row(at, first + (at - done) * stride, end - at);
                 at = end;
                 if (at == row_end) row_end += gather.row_length;
               }
             });
  load_rows();
}

void Interpreter::perform(const call::Gather& gather, const BlockCall& call) {
  std::byte* block = fill(call);
  const auto* indices = static_cast<const std::byte*>(argument(call, 0));
  const auto look_up = [&](std::int64_t done, Scattered where, std::int64_t step) {
    const step::Gather& axis = gather.axis;
    const std::int64_t outside =
        gather.loop(block + done * gather.sizes.computed, operands_.inputs[axis.input],
                    {indices + byte_size(gather.indices, done), axis.size, axis.stride,
                     axis.from_end, where, step});
    if (outside < where.count)
      position_at(done + outside, indices, gather.indices, axis, *operands_.fault);
  };
  if (gather.pattern) {
    return gather.pattern->for_each_part(
        first_, shape_.count(),
        [&](std::int64_t done, Scattered where) { look_up(done, where, 0); });
  }
  visit_runs(gather.walk, call,
             [&](std::int64_t done, std::int64_t first, std::int64_t step, std::int64_t count) {
               look_up(done, {first, nullptr, count}, step);
             });
}

void Interpreter::perform(const call::TransposedLoad& load, const BlockCall& call) {
  std::byte* block = fill(call);
  const Walk& down = load.walk->rows;
  const std::int64_t width = std::ssize(load.walk->columns);
  for_each_piece(
      first_, shape_.count(), width,
      [&](std::int64_t row, std::int64_t count, std::int64_t skipped, std::int64_t length) {
        for_each_run(down.space, down.map, row, count,
                     [&](std::int64_t, std::int64_t index, std::int64_t, std::int64_t rows) {
                       load.loop(block, length,
                                 operands_.inputs[load.input] + index * load.sizes.stored,
                                 load.walk->columns.data() + skipped, rows, length);
                       block += rows * length * load.sizes.computed;
                     });
      });
}

void Interpreter::perform(const call::Map& map, const BlockCall& call) {
  map.loop(fill(call), operands_of(map, call), shape_.count());
}

void Interpreter::perform(const call::MapStore& both, const BlockCall& call) {
  const std::int64_t bytes = both.store.sizes.stored;
  MapOperands run = operands_of(both.map, call);
  std::int64_t skipped = 0;
  visit_runs(both.store.walk, call,
             [&](std::int64_t done, std::int64_t index, std::int64_t, std::int64_t count) {
               const std::int64_t distance = (done - std::exchange(skipped, done)) * bytes;
               for (std::size_t i = 0; i < run.blocks.size() && distance != 0; ++i) {
                 if (run.blocks[i] == nullptr || (run.splat >> i & 1) != 0) continue;
                 run.blocks[i] = static_cast<const std::byte*>(run.blocks[i]) + distance;
               }
               std::byte* target = operands_.outputs[both.store.output] + index * bytes;
               note(call, target, count, 1, both.store.sizes);
               both.map.loop(target, run, count);
             });
}

void Interpreter::perform(const call::RunsLoad& load, const BlockCall& call) {
  std::byte* block = fill(call);
  const std::byte* source = operands_.inputs[load.input];
  for_each_piece(
      first_, shape_.count(), load.length,
      [&](std::int64_t run, std::int64_t count, std::int64_t skipped, std::int64_t length) {
        for_each_run(load.starts.space, load.starts.map, run, count,
                     [&](std::int64_t, std::int64_t index, std::int64_t pitch, std::int64_t runs) {
                       load.loop(block, length,
                                 source + (index + skipped * load.stride) * load.sizes.stored,
                                 pitch, runs, length);
                       block += runs * length * load.sizes.computed;
                     });
      });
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
  std::byte* states = states_ + reduction.offset;
  const auto* block = static_cast<const std::byte*>(argument(call, 0));
  if (patch_ == nullptr) return reduction.loops.accumulate(states, block, shape_, position_);
  const Patch::Rectangle stored = patch_->stored();
  for (std::int64_t row = 0; row < stored.rows; ++row) {
    const std::int64_t place = stored.place + row * patch_->pitches().in_block;
    reduction.loops.accumulate(states, block + place * accumulate.element_bytes,
                               {1, stored.length, 1}, 0);
  }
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

void Interpreter::perform(const call::Scatter& scatter, const BlockCall& call) {
  const Destinations& to = scatter.destinations;
  const std::size_t group_bytes =
      static_cast<std::size_t>(to.size * to.lanes) * totals_.loops->total_bytes;
  const auto* indices = static_cast<const std::byte*>(argument(call, 0));
  const auto* values = static_cast<const std::byte*>(argument(call, 1));
  const std::int64_t point = first_ - totals_.first_point;
  std::byte* totals =
      totals_.memory + static_cast<std::size_t>(point / totals_.group_points) * group_bytes;
  std::int64_t skipped = point % totals_.group_points;
  for (std::int64_t done = 0, all = shape_.count(); done < all;
       skipped = 0, totals += group_bytes) {
    const std::int64_t count = std::min(all - done, totals_.group_points - skipped);
    const std::int64_t outside =
        totals_.loops->add(totals, to,
                           {indices + byte_size(scatter.indices, done),
                            values != nullptr ? values + byte_size(scatter.values, done) : nullptr,
                            skipped > 0 ? skipped % to.lanes : 0, count});
    if (outside < count && scatter.check) {
      const Scalar index(scatter.indices, indices + byte_size(scatter.indices, done + outside));
      operands_.fault->raise(*scatter.check, index.as<std::int64_t>());
    }
    done += count;
  }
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
  values_[call.result] = patch_->shifted(shift, call.lead);
}

void Interpreter::perform(const call::Border& border, const BlockCall& /*call*/) {
  patch_->write_border(border);
}

void Interpreter::perform(const call::Displace& displace, const BlockCall& call) {
  values_[call.result] = static_cast<const std::byte*>(argument(call, 0)) + displace.bytes;
}

const std::byte* Interpreter::address(const call::Native::Binding& binding, std::int64_t place,
                                      std::int64_t index) {
  using Binding = call::Native::Binding;
  const auto value = [&] { return static_cast<const std::byte*>(values_[binding.number]); };
  const std::int64_t bytes = binding.element_bytes;
  switch (binding.kind) {
    case Binding::splat: return value();
    case Binding::argument: return value() + place * bytes;
    case Binding::result: return fill(binding.number, binding.ring) + place * bytes;
    case Binding::row_values: return value() + (index - first_row_) * bytes;
    case Binding::input: return operands_.inputs[binding.number] + index * bytes;
    case Binding::output: break;
  }
  return operands_.outputs[binding.number] + index * bytes;
}

[[gnu::flatten]] void Interpreter::perform(const call::Native& native, const BlockCall& call) {
  using Binding = call::Native::Binding;
  const int last = native.space.rank() - 1;
  const std::int64_t* sizes = native.space.begin();
  std::array<std::int64_t, kMaxRank> point;  // NOLINT(*-member-init): only up to `last` is read
  const auto run_from_point = [&](const Patch::Rectangle& rectangle) {
    const void** next = pointers_;
    for (const Binding& binding : native.bindings) {
      std::int64_t index = binding.map.offset;
      for (int axis = 0; axis <= last && binding.kind >= Binding::row_values; ++axis)
        index += point[axis] * binding.map.strides[axis];
      *next++ = address(binding, rectangle.place, index);
    }
    native.loop->run(pointers_, rectangle.rows, rectangle.length);
  };

  if (patch_ != nullptr) {
    Patch::Rectangle rectangle =
        call.only_where_stored ? patch_->stored() : Patch::Rectangle{0, 0, 1, shape_.count()};
    // Within the block, short rows are quicker as one, though that computes the halo between them.
    if (std::ranges::all_of(native.bindings,
                            [](const Binding& each) { return each.kind < Binding::input; }))
      rectangle.length += (std::exchange(rectangle.rows, 1) - 1) * patch_->pitches().in_block;
    point[0] = rectangle.position;
    return run_from_point(rectangle);
  }
  for (std::int64_t done = 0, count = shape_.count(); done < count;) {
    point[0] = first_ + done;
    for (int axis = last; axis > 0; --axis) {
      point[axis] = point[0] % sizes[axis];
      point[0] /= sizes[axis];
    }
    const std::int64_t length = std::min(sizes[last] - point[last], count - done);
    const std::int64_t rows =
        last > 0 && length == sizes[last]
            ? std::min((count - done) / length, sizes[last - 1] - point[last - 1])
            : 1;
    run_from_point({done, 0, rows, length});
    done += rows * length;
  }
}

}  // namespace muricea::cpu
