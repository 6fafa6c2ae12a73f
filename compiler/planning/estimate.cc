#include "muricea/compiler/planning/estimate.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "muricea/compiler/planning/prepare.h"
#include "muricea/vm/ir/precomputation.h"

namespace muricea {
namespace {

// Adds up the time of a program's work, and of moving its operands to where that is done.
class Tally {
 public:
  Tally(const Program& program, const Backends& backends, std::span<const Side> input_sides,
        Side preferred)
      : program_(program), backends_(backends), present_(program.values.size()) {
    const auto variables = snapshot(program.variables);
    const auto side_of = [](Device device) { return device.is_cpu() ? Side::host : Side::device; };
    for (ValueId id = 0; id < program.values.size(); ++id) {
      const Value& value = program.values[id];
      if (value.constant) present_[id][side_of(value.constant->device())] = true;
      if (value.variable) present_[id][side_of(variables[*value.variable]->origin())] = true;
      if (id < program.input_count) present_[id][input_sides[id]] = true;
    }
    has_data_on_device = std::ranges::any_of(present_, &BySide<bool>::device);
    for (const Instruction& instruction : program.instructions) {
      const Side side = offer_of(backends[preferred], instruction).refusal ? Side::host : preferred;
      each_run += offer_of(backends[side], instruction).seconds;
      for (const ValueId input : instruction.inputs) bring(input, side);
      for (const ValueId output : instruction.outputs) present_[output][side] = true;
    }
  }

  void bring(ValueId id, Side side) {
    if (std::exchange(present_[id][side], true)) return;
    const Value& value = program_.values[id];
    (value.constant || value.variable ? once : each_run) +=
        backends_.device->transfer_seconds(value.bytes());
  }

  double each_run = 0;
  double once = 0;
  bool has_data_on_device = false;

 private:
  const Program& program_;
  const Backends& backends_;
  std::vector<BySide<bool>> present_;
};

double seconds_per_run(const Program& program, const Backends& backends,
                       std::span<const Side> input_sides, int expected_runs, Side preferred) {
  Tally tally(program, backends, input_sides, preferred);
  if (preferred == Side::device)
    tally.once += backends.device->startup_seconds(program.instructions, backends.host->threads());
  // Variables may well change between any two runs, so work on them counts for each.
  for (const auto& precomputation : program.precomputations) {
    const Program& earlier = *precomputation->program;
    const Tally own(earlier, backends, {}, preferred);
    (earlier.variables.empty() ? tally.once : tally.each_run) += own.each_run;
    tally.once += own.once;
    tally.has_data_on_device |= own.has_data_on_device;
  }
  // Results are assumed to be wanted on the side where the user keeps the data. Variables stay
  // where they are.
  for (const ValueId output : std::span(program.outputs).first(program.result_count()))
    tally.bring(output, tally.has_data_on_device ? Side::device : Side::host);
  return tally.each_run + tally.once / expected_runs;
}

}  // namespace

BySide<double> estimate_seconds(const Program& program, const Backends& backends,
                                std::span<const Side> input_sides, int expected_runs,
                                double device_overhead) {
  const auto on = [&](Side side) {
    return seconds_per_run(program, backends, input_sides, expected_runs, side);
  };
  Accelerator& accelerator = *backends.device;
  const DeviceSpeed guessed = accelerator.speed();
  BySide<double> seconds = {.host = on(Side::host), .device = on(Side::device) + device_overhead};
  if (seconds.device < seconds.host && !accelerator.start() && accelerator.speed() != guessed) {
    seconds.device = on(Side::device) + device_overhead;
  }
  return seconds;
}

}  // namespace muricea
