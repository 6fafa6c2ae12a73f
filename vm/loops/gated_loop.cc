#include "muricea/vm/loops/gated_loop.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "muricea/vm/loops/body_call.h"

namespace muricea {
namespace {

using Role = Gate::Role;

// Whether a pass may run after the loop should have stopped, at little cost and with no effect.
bool can_run_ahead(const Loop& loop, const Plan& plan) {
  constexpr std::size_t kMostBytes = std::size_t{8} << 20;
  constexpr double kMostFlops = 1e8;
  constexpr double kMostParts = 16;
  const Program& body = loop.body();
  Work work;
  for (const Instruction& each : body.instructions) {
    if (each.checks_indices || each.in_place || std::holds_alternative<Loop>(each.operation) ||
        std::holds_alternative<CustomCall>(each.operation)) {
      return false;
    }
    work.bytes += each.work.bytes;
    work.scalar_ops += each.work.scalar_ops + each.work.matmul_flops;
  }
  return loop.condition && loop.slices == 0 && body.outputs.size() == loop.states &&
         work.bytes <= kMostBytes && work.scalar_ops <= kMostFlops &&
         plan.part_count() <= kMostParts;
}

// Copies one of `rows` rows of input `number` to output `number`. The GateRecord is the input
// `record`, and says which in the word at the offset `field`.
Fused row_fetch(const TensorType& type, int number, std::int64_t rows, std::size_t pitch,
                int record, std::size_t field) {
  Fused fetch{{type.shape.count()}, 1};
  const IndexMap all = IndexMap::dense(fetch.space);
  const int row = fetch.load(record, i64, {static_cast<std::int64_t>(field / size_of(i64))});
  const step::Gather gather = {.input = number,
                               .size = rows,
                               .stride = static_cast<std::int64_t>(pitch / size_of(type.dtype)),
                               .from_end = false,
                               .check = 0};
  fetch.stores.push_back({fetch.add({gather, type.dtype, {row}, all}), number, all});
  return fetch;
}

OpCall row_store(const TensorType& type, std::int64_t rows, std::size_t pitch) {
  const TensorType stack = {type.dtype, {rows, pitch / size_of(type.dtype)}};
  return {.name = "overwrite",
          .attributes = {{{"axis", std::int64_t{0}}}},
          .operands = {stack, {i64, {1}}, {type.dtype, {1, type.shape.count()}}},
          .results = {stack}};
}

}  // namespace

// One walk over the parts, with the addresses of one run.
class GatedLoop::Visit {
 public:
  Visit(const GatedLoop& gated, const Operands& operands, const Kernel::PartVisitor& visit)
      : gated_(gated),
        loop_(gated.loop_),
        operands_(operands),
        visit_(visit),
        record_(operands.scratch + gated.record_offset_),
        call_(loop_.body(), *gated.plan_, Side::device, operands),
        from_(heap_of(operands)),
        to_(heap_of(operands)) {}

  // A branch's one pass has fixed addresses already.
  void branch() {
    gate(Role::begin_if);
    for (std::size_t i = 0; i < operands_.outputs.size(); ++i) {
      call_.set_output(i, operands_.outputs[i]);
      if (i < loop_.states && loop_.in_place[i]) call_.set_input(i, operands_.outputs[i]);
    }
    call_.visit_parts(visit_);
    if (gated_.copy_) {
      gate(Role::begin_else);
      move(gated_.copy_.get(), operands_.inputs, operands_.outputs);
    }
    gate(Role::end_if);
  }

  void loop() {
    list_states(to_, 0);
    move(gated_.copy_.get(), operands_.inputs, to_);
    gate(Role::begin_while);
    for (int set = 0; set < gated_.sets_; ++set) {
      const bool is_gated = set > 0 && !gated_.runs_ahead_;
      if (is_gated) gate(Role::begin_if);
      pass(set);
      if (is_gated) gate(Role::end_if);
    }
    gate(Role::end_while);
    list_states(from_, 0);
    from_.push_back(record_);
    move(gated_.fetch_states_.get(), from_, operands_.outputs);
  }

 private:
  using Addresses = std::span<std::byte* const>;

  std::byte* at(const Buffers& buffers, int set = 0) const {
    return operands_.scratch + buffers.offset + static_cast<std::size_t>(set) * buffers.pitch;
  }

  std::byte* state(std::size_t i, int set) const {
    return loop_.in_place[i] ? operands_.outputs[i] : at(gated_.inputs_[i], set % gated_.sets_);
  }

  void list_states(std::pmr::vector<std::byte*>& list, int set) const {
    list.resize(loop_.states);
    for (std::size_t i = 0; i < loop_.states; ++i) list[i] = state(i, set);
  }

  void move(const Kernel* kernel, Addresses from, Addresses to) const {
    if (kernel != nullptr) visit_(*kernel, {from, to, operands_.scratch});
  }

  void gate(Role role) const {
    const std::array input = {loop_.condition ? state(*loop_.condition, 0)
                                              : operands_.inputs.back()};
    visit_(*gated_.gates_[static_cast<std::size_t>(role)],
           {input, {&record_, 1}, nullptr, operands_.fault});
  }

  void pass(int set) {
    const std::size_t changing = loop_.states + loop_.slices;
    list_states(to_, set);
    for (std::size_t i = loop_.states; i < changing; ++i) to_.push_back(at(gated_.inputs_[i]));
    from_.assign(operands_.inputs.begin(), operands_.inputs.begin() + std::ssize(to_));
    from_.push_back(record_);
    move(gated_.fetch_rows_.get(), from_, to_);

    for (std::size_t i = 0; i < changing; ++i) call_.set_input(i, to_[i]);
    for (std::size_t i = 0; i < operands_.outputs.size(); ++i) {
      call_.set_output(
          i, i < loop_.states ? state(i, set + 1) : at(gated_.collected_[i - loop_.states]));
    }
    call_.visit_parts(visit_);

    for (std::size_t i = 0; i < gated_.collected_.size(); ++i) {
      const Addresses stack = operands_.outputs.subspan(loop_.states + i, 1);
      const std::array inputs = {stack[0], record_ + offsetof(GateRecord, row),
                                 at(gated_.collected_[i])};
      move(gated_.store_rows_[i].get(), inputs, stack);
    }
  }

  const GatedLoop& gated_;
  const Loop& loop_;
  const Operands& operands_;
  const Kernel::PartVisitor& visit_;
  std::byte* record_;
  BodyCall call_;
  std::pmr::vector<std::byte*> from_;
  std::pmr::vector<std::byte*> to_;
};

GatedLoop::GatedLoop(Loop loop, std::shared_ptr<const Plan> plan,
                     std::shared_ptr<const Kernel> copy)
    : loop_(std::move(loop)),
      plan_(std::move(plan)),
      copy_(std::move(copy)),
      runs_ahead_(can_run_ahead(loop_, *plan_)) {
  constexpr int kPassesAhead = 8;
  sets_ = runs_ahead_ ? kPassesAhead : 2;
}

// The host has to check a count that has no bound, and to choose among a body's versions.
std::unique_ptr<GatedLoop> GatedLoop::make(const Loop& loop, std::shared_ptr<const Plan> plan,
                                           std::shared_ptr<const Kernel> copy,
                                           Accelerator& accelerator, const KernelPolicy& policy,
                                           Counters& counters) {
  if (!policy.may_be_recorded || (!loop.condition && !loop.max_steps) ||
      loop.unrollings[0].steps > 1) {
    return nullptr;
  }
  std::unique_ptr<GatedLoop> gated(new GatedLoop(loop, std::move(plan), std::move(copy)));
  if (!gated->prepare_gates(accelerator, policy, counters)) return nullptr;
  gated->prepare_moves(accelerator, policy, counters);
  return gated;
}

bool GatedLoop::prepare_gates(Accelerator& accelerator, const KernelPolicy& policy,
                              Counters& counters) {
  Gate gate{.role = {},
            .most_steps = loop_.max_steps.value_or(INT64_MAX),
            .limit_check = loop_.limit_check,
            .backwards = loop_.backwards,
            .sets = sets_,
            .condition_pitch = loop_.condition ? std::int64_t{kArenaAlignment} : 0};
  for (const Role role :
       {Role::begin_while, Role::end_while, Role::begin_if, Role::begin_else, Role::end_if}) {
    gate.role = role;
    gate.steps = role == Role::begin_while || loop_.is_branch() ? 0 : runs_ahead_ ? sets_ : 1;
    if (!gates_.emplace_back(accelerator.prepare_gate(gate, policy, counters))) return false;
  }
  return true;
}

void GatedLoop::prepare_moves(Accelerator& accelerator, const KernelPolicy& policy,
                              Counters& counters) {
  const Program& body = loop_.body();
  scratch_bytes_ = std::max(plan_->memory.device.arena_bytes, copy_ ? copy_->scratch_bytes() : 0);
  const auto prepared = [&](const Operation& operation) {
    std::unique_ptr<Kernel> kernel = accelerator.prepare(operation, policy, counters);
    scratch_bytes_ = std::max(scratch_bytes_, kernel->scratch_bytes());
    return kernel;
  };
  const auto pitch_of = [&body](ValueId value) {
    return round_up(body.values[value].bytes(), kArenaAlignment);
  };
  if (loop_.is_branch()) {
    record_offset_ = take(sizeof(GateRecord));
    return;
  }

  const auto states = static_cast<int>(loop_.states);
  const auto changing = static_cast<int>(loop_.states + loop_.slices);
  const std::int64_t rows = loop_.max_steps.value_or(0);
  Pieces of_states;
  Pieces of_rows;
  for (int i = 0; i < changing; ++i) {
    const TensorType& type = body.values[i].type;
    if (type.shape.count() == 0 || (i < states && loop_.in_place[i])) continue;
    if (i < states) {
      of_states.pieces.push_back(
          row_fetch(type, i, sets_, pitch_of(i), states, offsetof(GateRecord, set)));
    } else {
      of_rows.pieces.push_back(
          row_fetch(type, i, rows, loop_.input_pitch(i), changing, offsetof(GateRecord, row)));
    }
  }
  if (!of_states.pieces.empty()) fetch_states_ = prepared(of_states);
  if (!of_rows.pieces.empty()) fetch_rows_ = prepared(of_rows);
  for (std::size_t i = loop_.states; i < body.outputs.size(); ++i) {
    const Value& row = body.values[body.outputs[i]];
    store_rows_.push_back(
        row.bytes() > 0 ? prepared(row_store(row.type, rows, loop_.output_pitch(i))) : nullptr);
  }

  record_offset_ = take(sizeof(GateRecord));
  for (int i = 0; i < changing; ++i) {
    const std::size_t copies = i >= states ? 1 : loop_.in_place[i] ? 0 : sets_;
    inputs_.push_back({take(copies * pitch_of(i)), pitch_of(i)});
  }
  for (const ValueId row : std::span(body.outputs).subspan(loop_.states))
    collected_.push_back({take(pitch_of(row)), 0});
}

std::size_t GatedLoop::take(std::size_t bytes) {
  const std::size_t offset = round_up(scratch_bytes_, kArenaAlignment);
  scratch_bytes_ = add_bytes(offset, bytes);
  return offset;
}

void GatedLoop::for_each_part(const Operands& operands, const Kernel::PartVisitor& visit) const {
  Visit parts(*this, operands, visit);
  loop_.is_branch() ? parts.branch() : parts.loop();
}

double GatedLoop::part_count() const {
  constexpr double kGatesAndCopies = 6;
  const double pass = plan_->part_count() + static_cast<double>(1 + store_rows_.size());
  return kGatesAndCopies + (loop_.is_branch() ? 1 : sets_) * pass;
}

}  // namespace muricea
