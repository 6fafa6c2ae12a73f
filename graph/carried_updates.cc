#include "muricea/graph/carried_updates.h"

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <utility>

#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// The nodes that depend on a Variable that these updates write. They are usually few, and only they
// have to be rebuilt.
NodeSet readers_of_variables(const std::vector<Update>& updates) {
  NodeSet readers;
  for (const Update& update : updates) readers.insert(Node::of(update.variable));
  const auto reads = [&readers](const Expr& x) { return readers.contains(Node::of(x)); };
  for_each_node(roots_of({}, updates), has_none_of<op::Variable>, [&](const Expr& x) {
    if (std::ranges::any_of(Node::of(x).operands, reads)) readers.insert(Node::of(x));
  });
  return readers;
}

}  // namespace

Expr carrying(const Expr& x, std::vector<Update> updates) {
  if (updates.empty()) return x;
  return Node{.op = op::Reshape{},
              .dtype = x.dtype(),
              .shape = x.shape(),
              .operands = {x},
              .weak = Node::of(x).weak,
              .updates = std::make_shared<const std::vector<Update>>(std::move(updates))}
      .into_expr();
}

std::vector<Update> carried_by(std::span<const Expr> nodes) {
  std::vector<Update> found;
  for (const Expr& x : nodes) {
    if (const auto& own = Node::of(x).updates) found.insert(found.end(), own->begin(), own->end());
  }
  return found;
}

std::vector<Update> all_carried(std::span<const Expr> roots, const NodeTest& is_outside,
                                std::span<const Update> given) {
  Exprs waiting(roots.begin(), roots.end());
  NodeSet has_update;
  for (const Update& update : given) has_update.insert(Node::of(update.variable));
  NodeSet seen;
  const NodeTest is_done = [&](const Node& node) {
    return !node.updates_beneath || seen.contains(node) || (is_outside && is_outside(node));
  };
  std::vector<Update> found;
  while (!waiting.empty()) {
    for_each_node(std::exchange(waiting, {}), is_done, [&](const Expr& x) {
      if (is_done(Node::of(x))) return;
      seen.insert(Node::of(x));
      for (Update& update : carried_by({&x, 1})) {
        if (has_update.contains(Node::of(update.variable))) continue;
        waiting.push_back(update.value);
        found.push_back(std::move(update));
      }
    });
  }
  return found;
}

std::vector<Update> in_order_of_creation(std::vector<Update> updates) {
  std::ranges::stable_sort(updates, {},
                           [](const Update& each) { return Node::of(each.value).serial; });
  return updates;
}

std::vector<Update> chained(std::vector<Update> updates) {
  updates = in_order_of_creation(std::move(updates));
  const NodeSet readers = readers_of_variables(updates);
  struct Chain {
    std::size_t place;
    /// The value of the latest update, before chaining rewrote it.
    Expr written;
  };
  std::unordered_map<const Node*, Chain> chains;
  std::vector<Update> one_each;
  for (const auto& [variable, value] : updates) {
    const auto [entry, is_first] = chains.try_emplace(&Node::of(variable), one_each.size(), value);
    if (is_first) one_each.push_back({variable, value});
    // A value's updates are attached to its gradients too, so the same update may appear
    // repeatedly.
    if (&Node::of(entry->second.written) == &Node::of(value)) continue;

    const Expr before = std::exchange(entry->second.written, value);
    Expr& so_far = one_each[entry->second.place].value;
    const Expr stale = depends_on(value, before) ? before : Expr(variable);
    const auto is_stale = [&stale](const Node& node) { return &node == &Node::of(stale); };
    so_far = rewrite(
        {&value, 1},
        [&](const Expr& x, const Node& original) { return is_stale(original) ? so_far : x; },
        [&](const Node& node) { return is_stale(node) || !readers.contains(node); })[0];
  }
  return one_each;
}

std::vector<Update> with_carried_updates(std::span<const Expr> outputs, std::vector<Update> given) {
  const std::vector<Update> adopted = chained(all_carried(roots_of(outputs, given), {}, given));
  given.insert(given.end(), adopted.begin(), adopted.end());
  return given;
}

}  // namespace muricea
