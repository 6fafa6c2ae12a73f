#include "muricea/nn/context.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "muricea/nn/support.h"

namespace muricea::nn {
namespace {

template <class Updates>
auto find_update(Updates& updates, const Variable& variable) {
  return std::ranges::find(updates, state_of(variable),
                           [](const Update& each) { return state_of(each.variable); });
}

// Breadth first, since the earlier value is usually a few steps away.
bool depends_on(const Expr& x, const Expr& earlier) {
  std::vector<const Node*> queue = {&Node::of(x)};
  std::unordered_set<const Node*> seen;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    if (queue[next] == &Node::of(earlier)) return true;
    for (const Expr& operand : queue[next]->operands) {
      if (seen.insert(&Node::of(operand)).second) queue.push_back(&Node::of(operand));
    }
  }
  return false;
}

}  // namespace

Context::Context(Mode mode, std::optional<Random> rng) : mode_(mode), rng_(std::move(rng)) {}

const Random& Context::rng() const& {
  if (!rng_)
    throw Error("Context::rng: a layer draws random numbers, and its Context was given no Random");
  return *rng_;
}

Expr Context::latest(const Variable& variable) const {
  const auto found = find_update(updates_, variable);
  return found == updates_.end() ? Expr(variable) : found->value;
}

void Context::update(const Variable& variable, const Expr& value) {
  const auto found = find_update(updates_, variable);
  if (found == updates_.end()) {
    updates_.push_back({variable, value});
  } else if (depends_on(value, found->value)) {
    found->value = value;
  } else {
    fail<Error>("Context: {} has two updates; to apply both, compute the second from latest()",
                state_of(variable)->description());
  }
}

void Context::update(const std::vector<Update>& updates) {
  for (const auto& [variable, value] : updates) update(variable, value);
}

}  // namespace muricea::nn
