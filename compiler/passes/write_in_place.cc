#include "muricea/compiler/passes/write_in_place.h"

#include <algorithm>
#include <utility>

#include "muricea/compiler/fusion/views.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/indexing.h"

namespace muricea {
namespace {

// The ops by which `next` is made from `target`, the last first. There are none unless each is a
// patch.
std::vector<const Node*> patches_between(const Expr& target, const Expr& next) {
  std::vector<const Node*> patches;
  for (const Node* node = &through_reshapes(Node::of(next)); node != &Node::of(target);
       node = &through_reshapes(node->operand(0))) {
    if (!node->op->patch(node->operands)) return {};
    patches.push_back(node);
  }
  return patches;
}

// `outputs` has, for each node that becomes an Overwrite, its field of that name.
std::vector<Expr> with_overwrites(std::span<const Expr> roots, const NodeMap<std::int64_t>& outputs,
                                  bool can_be_undone) {
  const auto replace = [&](const Expr& x, const Node& original) {
    const std::int64_t* output = outputs.find(original);
    if (output == nullptr) return x;
    const Node& node = Node::of(x);
    const auto [axis, positions, slices] = node.op->patch(node.operands).value();
    Exprs operands = {node.operands[0], positions, slices};
    if (can_be_undone) operands.push_back(take(node.operands[0], positions, axis));
    return Node{Overwrite{axis, *output}, node.dtype, node.shape, std::move(operands), node.name}
        .into_expr();
  };
  return rewrite(roots, replace,
                 [](const Node& node) { return !node.is_or_depends_on(Form::composite); });
}

}  // namespace

std::vector<Expr> write_states_in_place(std::span<const Expr> roots, std::span<const Expr> states,
                                        std::size_t most_bytes) {
  NodeMap<std::int64_t> outputs;
  bool any = false;
  for (std::int64_t i = 0; i < std::ssize(states); ++i) {
    if (byte_size(states[i].dtype(), states[i].shape()) > most_bytes) continue;
    const std::vector<const Node*> patches = patches_between(states[i], roots[i]);
    for (const Node* node : patches) outputs[*node] = node == patches[0] ? i : -1;
    any = any || !patches.empty();
  }
  return any ? with_overwrites(roots, outputs, false) : Exprs(roots.begin(), roots.end());
}

// Saving the slices and guarding the writes takes launches, which cost more than copying a few
// small Variables. Of several patches in a row, each might fall back to the other
// device, and would then not share memory with the next.
std::vector<Expr> write_variables_in_place(std::span<const Expr> roots,
                                           std::span<const Expr> variables,
                                           std::size_t most_bytes) {
  constexpr std::size_t kLeastBytes = 1 << 20;
  const auto is_output = [](const Expr& x) { return !Node::of(x).is<op::Probe>(); };
  const std::int64_t first = std::ranges::count_if(roots, is_output) - std::ssize(variables);
  NodeMap<std::int64_t> outputs;
  std::size_t all_bytes = 0;
  for (std::int64_t i = 0; i < std::ssize(variables); ++i) {
    const std::size_t bytes = byte_size(variables[i].dtype(), variables[i].shape());
    if (bytes > most_bytes) continue;
    const auto patches = patches_between(variables[i], roots.last(variables.size())[i]);
    if (patches.size() != 1) continue;
    outputs[*patches[0]] = first + i;
    all_bytes = add_bytes(all_bytes, bytes);
  }
  if (all_bytes < kLeastBytes) return {roots.begin(), roots.end()};
  return with_overwrites(roots, outputs, true);
}

// A short run would notice the separate launch, and the gradients that have to be stored for it.
bool is_worth_updating_in_place(std::span<const Expr> roots, std::span<const Expr> variables) {
  constexpr std::size_t kLeastBytes = std::size_t{8} << 20;
  std::size_t bytes = 0;
  for (const Expr& x : variables) bytes += byte_size(x.dtype(), x.shape());
  const auto is_patch = [](const Expr& x) { return through_reshapes(Node::of(x)).is<Overwrite>(); };
  return bytes >= kLeastBytes && std::ranges::none_of(roots.last(variables.size()), is_patch);
}

}  // namespace muricea
