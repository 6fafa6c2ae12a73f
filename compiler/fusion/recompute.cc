#include "muricea/compiler/fusion/recompute.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// A smaller value stays in cache, where storing it costs little.
constexpr std::int64_t kFewestElements = 1 << 16;
// A value that saves only its own store and loads has to be larger still.
constexpr std::int64_t kFewestUncachedElements = 1 << 19;
constexpr std::int64_t kLeastExpansion = 4;
// Moving an element to or from memory takes as long as 16 additions on a CPU, and 40 on a GPU.
constexpr double kWorkPerAccess = 32;
constexpr double kMostLoadsFromMemory = 4;
constexpr int kMostNodesCounted = 128;

// Divisions and math functions take several times as long as an addition, and longer in wider
// dtypes.
int work_of(const Node& node) {
  constexpr int kFunctionWork = 8;
  const auto* function = node.as<op::Elementwise>();
  const bool is_slow = function != nullptr && (function->opcode == Opcode::pow ||
                                               info(function->opcode).rule == TypeRule::floating);
  const int words = std::max(static_cast<int>(size_of(node.dtype)) / 4, 1);
  return is_slow ? kFunctionWork * words : 1;
}

// The values from which a node can be computed. It starts as the node, and moves towards the
// inputs.
class Frontier {
 public:
  explicit Frontier(const Node& node) : points_(node.shape.count()) { open_[node.serial] = &node; }

  /// The arithmetic between the frontier and the node, for each element.
  int work() const { return work_; }

  /// Replaces the latest elementwise value by its operands. Returns false if there is none.
  bool advance() {
    if (open_.empty()) return false;
    const Node& latest = *open_.extract(std::prev(open_.end())).mapped();
    work_ += work_of(latest);
    for (const Expr& operand : latest.operands) {
      const Node* value = &Node::of(operand);
      while (value->is_view()) value = &value->operand(0);
      if (is_generated(*value)) continue;
      const bool is_whole = is_pointwise(*value) && value->shape.count() == points_;
      (is_whole ? open_ : closed_)[value->serial] = value;
    }
    return true;
  }

  /// The traffic that it adds for each element of the node.
  double bytes(const std::function<Availability(const Node&)>& availability) const {
    double total = 0;
    for (const auto* values : {&open_, &closed_}) {
      for (const auto& [serial, value] : *values) {
        const auto [needs_storing, new_loads] = availability(*value);
        const std::size_t size = byte_size(value->dtype, std::min(value->shape.count(), points_));
        total += static_cast<double>(size) * (new_loads + (needs_storing ? 1 : 0));
      }
    }
    return total / static_cast<double>(points_);
  }

 private:
  std::int64_t points_;
  int work_ = 0;
  /// The values that can be replaced by their operands, and those that cannot, by age.
  std::map<std::uint64_t, const Node*> open_;
  std::map<std::uint64_t, const Node*> closed_;
};

}  // namespace

bool beats_loading(const Node& node, int kernels,
                   const std::function<Availability(const Node&)>& availability) {
  constexpr int kMostSteps = 24;
  constexpr double kWorkPerByte = kWorkPerAccess / 4;
  if (!is_pointwise(node) || node.shape.count() < kFewestUncachedElements) return false;
  const double stored = static_cast<double>(size_of(node.dtype)) * kernels;
  Frontier frontier(node);
  for (int step = 0; step < kMostSteps && frontier.advance(); ++step) {
    const double saved = stored - frontier.bytes(availability);
    if ((kernels - 1) * frontier.work() <= saved * kWorkPerByte) return true;
  }
  return false;
}

std::int64_t Recomputation::expansion(const Node& node) {
  const auto is_source = [](const Node& each) { return !is_pointwise(each) && !each.is_view(); };
  const auto is_known = [this](const Node& each) { return source_elements_.find(each) != nullptr; };
  const auto note = [&](const Node& each) {
    if (is_known(each)) return;
    std::int64_t largest = is_source(each) && !is_generated(each) ? each.shape.count() : 1;
    for (std::size_t i = 0; !is_source(each) && i < each.operands.size(); ++i)
      largest = std::max(largest, source_elements_[each.operand(i)]);
    source_elements_[each] = std::max<std::int64_t>(std::min(largest, each.shape.count()), 1);
  };
  const auto is_leaf = [&](const Node& each) { return is_source(each) || is_known(each); };
  if (!is_leaf(node))
    for_each_node(node.operands, is_leaf, [&](const Expr& x) { note(Node::of(x)); });
  note(node);
  return node.shape.count() / source_elements_[node];
}

// What lies beneath a broadcast is loaded from memory, unless it is itself worth computing again.
bool Recomputation::is_stored_beneath(const Node& view) {
  const Node& operand = view.operand(0);
  return view.shape.count() > operand.shape.count() && expansion(operand) < kLeastExpansion;
}

Recomputation::Cost Recomputation::cost_of(const Node& node) {
  Cost cost;
  // A node is computed again for each slice of it, so it is noted with the nearest one above it.
  using Part = std::pair<const Node*, const Node*>;
  std::set<Part> seen;
  std::vector<Part> waiting = {{&node, nullptr}};
  for (int visits = 0; !waiting.empty(); ++visits) {
    if (cost.nodes == kMostNodesCounted || visits == 4 * kMostNodesCounted)
      return {.nodes = kMostNodesCounted, .reads_only_stored = false};
    const Node& next = *waiting.back().first;
    const bool is_slice = next.is_view() && next.shape.count() < next.operand(0).shape.count();
    const Node* slice = is_slice ? &next : waiting.back().second;
    waiting.pop_back();
    if (literal_value(next) || next.is<op::Range>()) continue;
    if (next.is_view() ? is_stored_beneath(next) : !is_pointwise(next)) {
      ++cost.loads;
      cost.reads_only_stored = cost.reads_only_stored && (next.is_view() || !is_fusable(next));
      continue;
    }
    if (!next.is_view()) {
      ++cost.nodes;
      cost.work += work_of(next);
    }
    for (const Expr& operand : next.operands) {
      if (seen.emplace(&Node::of(operand), slice).second)
        waiting.emplace_back(&Node::of(operand), slice);
    }
  }
  return cost;
}

bool Recomputation::beats_storing(const Node& node, double times) {
  if (!is_pointwise(node) || node.shape.count() < kFewestElements ||
      expansion(node) < kLeastExpansion) {
    return false;
  }
  const Cost cost = cost_of(node);
  // Beneath a broadcast, the repeated loads come from the cache and cost as little as an addition.
  const double stored = (std::min(times, kMostLoadsFromMemory) + 1) * kWorkPerAccess + times;
  return cost.nodes < kMostNodesCounted && (times - 1) * cost.work <= stored;
}

}  // namespace muricea
