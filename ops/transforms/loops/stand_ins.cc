#include "muricea/ops/transforms/loops/stand_ins.h"

#include <utility>

#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {

Expr StandIns::add(const Expr& value) {
  values_.push_back(value);
  return parameters_.emplace_back(parameter("a capture", Node::of(value).type()));
}

Exprs StandIns::finish(OpenLoop loop) const {
  NodeMap<Expr> values;
  for (std::size_t i = 0; i < values_.size(); ++i) values[Node::of(parameters_[i])] = values_[i];
  const auto restore = [&values](const Expr& x, const Node& original) {
    const Expr* value = values.find(original);
    return value != nullptr ? *value : x;
  };
  return rewrite(std::move(loop).finish(), restore, older_than(since_));
}

OpenLoop opened_with_captures(const Node& loop) {
  const op::Loop& op = *loop.as<op::Loop>();
  OpenLoop open = opened(op, loop.operands);
  const auto first = loop.operands.begin() + std::ssize(open.firsts) + std::ssize(open.stacks);
  open.body.captures.assign(first, first + std::ssize(op.body->captures));
  return open;
}

}  // namespace muricea
