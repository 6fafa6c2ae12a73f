#include "muricea/vm/plan.h"

#include <algorithm>

namespace muricea {

bool Plan::uses(Side side) const {
  return std::ranges::any_of(actions, [side](const Action& action) {
    const auto* compute = std::get_if<Compute>(&action);
    return compute != nullptr && compute->side == side;
  });
}

std::size_t Plan::fallbacks() const {
  return static_cast<std::size_t>(std::ranges::count_if(actions, [](const Action& action) {
    const auto* compute = std::get_if<Compute>(&action);
    return compute != nullptr && compute->fell_back;
  }));
}

double Plan::part_count() const {
  double total = 0;
  for (const Action& action : actions) {
    if (const auto* compute = std::get_if<Compute>(&action)) total += compute->kernel->part_count();
  }
  return total;
}

}  // namespace muricea
