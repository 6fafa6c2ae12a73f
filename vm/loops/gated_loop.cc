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

  std::byte* state(std::size_t i, int set) const {
    if (loop_.in_place[i]) return operands_.outputs[i];
    const Ring& ring = gated_.rings_[i];
    return operands_.scratch + ring.offset +
           static_cast<std::size_t>(set % gated_.sets_) * ring.pitch;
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
    const RowBuffers& rows = gated_.rows_.value();
    for (std::size_t i = 0; i < loop_.states + loop_.slices; ++i)
      call_.set_input(i, i < loop_.states ? state(i, set) : rows.input_row(operands_, i, 0));
    for (std::size_t i = 0; i < operands_.outputs.size(); ++i)
      call_.set_output(i, i < loop_.states ? state(i, set + 1) : rows.output_row(operands_, i, 0));
    rows.fetch(operands_, record_, visit_);
    call_.visit_parts(visit_);
    rows.store(operands_, record_, visit_);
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
                                           std::shared_ptr<const Kernel> copy, LoopSetup setup) {
  if ((!loop.condition && !loop.max_steps) || loop.unrollings[0].steps > 1) return nullptr;
  std::unique_ptr<GatedLoop> gated(new GatedLoop(loop, std::move(plan), std::move(copy)));
  if (!gated->prepare_gates(setup)) return nullptr;
  if (!loop.is_branch()) gated->prepare_moves(setup);
  gated->record_offset_ = setup.take(sizeof(GateRecord));
  gated->scratch_bytes_ = setup.scratch_bytes();
  return gated;
}

bool GatedLoop::prepare_gates(const LoopSetup& setup) {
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
    if (!gates_.emplace_back(setup.gate(gate))) return false;
  }
  return true;
}

void GatedLoop::prepare_moves(LoopSetup& setup) {
  const auto states = static_cast<int>(loop_.states);
  rings_.resize(loop_.states);
  Pieces fetches;
  for (int i = 0; i < states; ++i) {
    const Value& state = loop_.body().values[i];
    if (state.bytes() == 0 || loop_.in_place[i]) continue;
    rings_[i].pitch = round_up(state.bytes(), kArenaAlignment);
    fetches.pieces.push_back(
        row_fetch(state.type, i, sets_, rings_[i].pitch, states, offsetof(GateRecord, set)));
  }
  if (!fetches.pieces.empty()) fetch_states_ = setup.kernel(fetches);
  const RowBuffers::Blocks single_rows = {
      .first = 0, .rows = 1, .count = loop_.max_steps.value_or(0)};
  rows_.emplace(loop_, single_rows, setup).lay_out(setup);
  for (Ring& ring : rings_) ring.offset = setup.take(static_cast<std::size_t>(sets_) * ring.pitch);
}

void GatedLoop::for_each_part(const Operands& operands, const Kernel::PartVisitor& visit) const {
  Visit parts(*this, operands, visit);
  loop_.is_branch() ? parts.branch() : parts.loop();
}

double GatedLoop::part_count() const {
  constexpr double kGatesAndCopies = 6;
  if (!rows_) return kGatesAndCopies + plan_->part_count();
  return kGatesAndCopies + sets_ * (plan_->part_count() + rows_->part_count());
}

}  // namespace muricea
