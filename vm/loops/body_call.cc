#include "muricea/vm/loops/body_call.h"

#include <algorithm>

namespace muricea {

BodyCall::BodyCall(const Program& body, const Plan& plan, Side side, const Operands& loop)
    : body_(body),
      plan_(plan),
      side_(side),
      loop_(loop),
      places_(body.values.size(), heap_of(loop)),
      addresses_(heap_of(loop)) {
  std::ranges::copy(loop.inputs.first(body.input_count), places_.begin());
  for (const auto& [value, offset] : plan.memory[side].intermediates)
    places_[value] = loop.scratch + offset;
}

bool BodyCall::visit_parts(const Kernel::PartVisitor& visit) {
  const auto place_of = [this](ValueId value) { return places_[value]; };
  for (const Action& action : plan_.actions) {
    if (side_ == Side::host && loop_.fault != nullptr && loop_.fault->check_plus_one != 0)
      return false;
    const auto& compute = std::get<Compute>(action);
    const Instruction& instruction = compute.work_in(body_);
    if (instruction.in_place) places_[instruction.outputs[0]] = places_[instruction.inputs[0]];
    Operands own = gather_operands(instruction, place_of, loop_.scratch + compute.scratch_offset,
                                   loop_.fault, addresses_);
    own.streaming = loop_.streaming;
    own.heap = loop_.heap;
    own.is_recorded = loop_.is_recorded;
    compute.kernel->for_each_part(own, visit);
  }
  return true;
}

}  // namespace muricea
