// The body of a kernel with shifts, in which each step is computed some planes ahead.
#include <array>
#include <set>

#include "muricea/backends/cuda/bodies.h"

namespace muricea::cuda {
namespace {

class SweepPrinter {
 public:
  SweepPrinter(const Fused& fused, const StepSource& source, Code& code)
      : fused_(fused), sweep_(fused), source_(source), code_(code) {
    for (int i = 0; i < std::ssize(fused.steps); ++i) {
      if (sweep_.history[i] > 0) remembered_.insert(i);
      if (fused.steps[i].is<step::Shift>()) remembered_.insert(fused.steps[i].arguments[0]);
    }
  }

  void print() {
    code_.open("sweep(tile, [&](auto place)");
    print_steps([this](int i) -> bool { return sweep_.uniform[i]; });
    for (const int i : remembered_) {
      code_.line(format("History<Tile::Layout, {}, {}> h{};", compute_dtype(fused_.steps[i].dtype),
                        sweep_.history[i], i));
    }
    code_.open("for (; tile.more(); tile.advance())");
    print_steps([this](int i) { return !sweep_.uniform[i]; });
    for (int i = 0; i < std::ssize(fused_.stores); ++i) {
      code_.line(source_.store(i, {"stored(tile, place)"}, operand(fused_.stores[i].step, 0)));
    }
    code_.close();
    code_.close(");");
  }

 private:
  template <class Test>
  void print_steps(const Test& is_due) {
    for (int i = 0; i < std::ssize(fused_.steps); ++i) {
      if (!is_due(i)) continue;
      code_.define(i, value(i));
      if (remembered_.contains(i)) code_.line(format("h{0}.push(v{0});", i));
    }
  }

  std::string operand(int step, int lead) const {
    const int delay = sweep_.delay(step, lead);
    return delay == 0 ? format("v{}", step) : format("h{}.delayed({})", step, delay);
  }

  std::string value(int index) const {
    const Step& step = fused_.steps[index];
    const int lead = sweep_.lead[index];
    const Points points{format("ahead<{}>(tile, place)", lead)};
    if (const auto* shift = step.as<step::Shift>()) {
      constexpr std::array kRoleNames = {"kStream", "kMiddle", "kLane"};
      return format("shift<{}, {}, {}, Edge::{}>({}, h{}, {}, {})", step.dtype,
                    kRoleNames.at(role_of(fused_, step)), shift->offset, name_of(shift->edge),
                    points.tile, step.arguments[0], sweep_.delay(step.arguments[0], lead),
                    source_.words(index));
    }
    return source_.value(index, points,
                         join(step.arguments, ", ", [&](int i) { return operand(i, lead); }));
  }

  const Fused& fused_;
  Sweep sweep_;
  const StepSource& source_;
  Code& code_;
  std::set<int> remembered_;
};

}  // namespace

void print_sweep(const Tiled& tiled, const StepSource& steps, Code& code) {
  SweepPrinter(tiled.fused, steps, code).print();
}

}  // namespace muricea::cuda
