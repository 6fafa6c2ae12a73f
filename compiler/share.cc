#include "muricea/compiler/share.h"

#include <algorithm>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "muricea/core/overloaded.h"
#include "muricea/core/tensor_data.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// Bytes that are equal for two nodes exactly if they may be merged.
class Key {
 public:
  explicit Key(const Node& node) {
    add(node.op.index(), node.dtype, node.weak);
    add_list(node.shape);
    add_text(node.name);
    for (const Expr& operand : node.operands) add(&Node::of(operand));
    std::visit(
        Overloaded{
            [&](const op::Input&) { add(&node); },
            [&](const op::Variable&) { add(&node); },
            [&](const op::Draw&) { add(&node); },
            [&](const op::Derived&) { add(&node); },
            [&](const op::Custom&) { add(&node); },
            [&](const op::Probe&) { add(&node); },
            [&](const op::Constant& op) { add(&TensorData::of(op.tensor)); },
            [&](const op::Literal& op) { add(op.value.bits()); },
            [&](const op::Elementwise& op) { add(op.opcode); },
            [&](const op::Transpose& op) { add_list(op.order); },
            [&](const op::Slice& op) { add(op.axis, op.start, op.step); },
            [&](const op::Concat& op) { add(op.axis); },
            [&](const op::Gather& op) { add(op.axis, op.from_end); },
            [&](const op::Reduce& op) { add(op.reducer, op.axes.to_ulong()); },
            [&](const op::Window& op) {
              add(op.fill.bits());
              for (const IndexMap& coordinate : op.coordinates) add(coordinate);
            },
            [&](const op::Shift& op) { add(op.axis, op.offset, op.edge, op.fill.bits()); },
            [&](const op::Bin&) {},  // its table says it all
            [&](const op::Tally& op) { add(op.checked); },
            [&](const op::Loop& op) { add(op.body.get(), op.count.value_or(-1), op.backwards); },
            [&](const op::LoopResult& op) { add(op.number); },
            [&](const op::Scan& op) { add(op.axis); },
            [&](const op::Sort& op) { add(op.descending); },
            [&](const op::Philox& op) { add(op.part); },
            []<class Plain>(const Plain&) {
              static_assert(std::is_empty_v<Plain>, "this op's fields belong in its key");
            },
        },
        node.op);
  }

  std::string bytes() && { return std::move(bytes_); }

 private:
  template <class... Fields>
  void add(const Fields&... fields) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer field stands for its address
    (bytes_.append(reinterpret_cast<const char*>(&fields), sizeof(Fields)), ...);
  }
  void add_list(const AxisList& list) {
    add(list.rank());
    for (const std::int64_t item : list) add(item);
  }
  void add_text(const std::string& text) {
    add(text.size());
    bytes_ += text;
  }

  std::string bytes_;
};

class Sharer {
 public:
  // Equal nodes have the same youngest operand. Most are the only one with theirs, and need no key.
  Expr first_equal_to(const Expr& x) {
    const std::vector<Expr>& operands = Node::of(x).operands;
    if (operands.empty()) return by_key(x);
    const auto serial = [](const Expr& operand) { return Node::of(operand).serial; };
    FirstUser& first = first_users_[Node::of(*std::ranges::max_element(operands, {}, serial))];
    if (Node::is_absent(first.user)) return first.user = x;
    if (!std::exchange(first.has_key, true)) by_key(first.user);
    return by_key(x);
  }

 private:
  struct FirstUser {
    Expr user;
    bool has_key;
  };

  Expr by_key(const Expr& x) {
    return by_key_.try_emplace(Key(Node::of(x)).bytes(), x).first->second;
  }

  NodeMap<FirstUser> first_users_;
  std::unordered_map<std::string, Expr> by_key_;
};

}  // namespace

std::vector<Expr> share_subexpressions(std::span<const Expr> roots) {
  Sharer sharer;
  return rewrite(roots, [&sharer](const Expr& x, const Node&) { return sharer.first_equal_to(x); });
}

}  // namespace muricea
