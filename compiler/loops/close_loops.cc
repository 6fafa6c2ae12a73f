#include "muricea/compiler/loops/close_loops.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "muricea/graph/describe.h"
#include "muricea/graph/graph.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/formulas/streams.h"

namespace muricea {
namespace {

bool costs_nothing(const Node& node) {
  return node.is_view() || node.is<op::Literal>() || node.is<op::Range>();
}

class Closer {
 public:
  explicit Closer(const Node& loop)
      : loop_(loop),
        open_(*loop.as<op::Loop>()->body),
        first_capture_(std::ssize(open_.states) + std::ssize(open_.slices)),
        operands_(loop.operands.begin(), loop.operands.begin() + first_capture_),
        closed_{.states = open_.states, .slices = open_.slices, .next = {}},
        values_(closed_.parameters()) {}

  Expr close() && {
    add_captures();
    const std::vector<Expr> results = substitute(open_.results(), open_.parameters(), values_);
    const auto collected = results.begin() + std::ssize(closed_.states);
    closed_.next.assign(results.begin(), collected);
    closed_.collected.assign(collected, results.end());
    Node loop = loop_;
    op::Loop op = *loop.as<op::Loop>();
    if (op.has_count_operand()) operands_.push_back(loop.operands.back());
    op.body = std::make_shared<LoopBody>(std::move(closed_));
    loop.op = op;
    loop.operands = std::move(operands_);
    return std::move(loop).into_expr();
  }

 private:
  void add_captures() {
    const auto enter = [this](const Expr& x, const Node& node) {
      if (costs_nothing(node)) return x;
      operands_.push_back(x);
      return closed_.captures.emplace_back(input(formula(node), node.dtype, node.shape));
    };
    const std::vector<Expr> inside =
        rewrite(std::span(loop_.operands).subspan(first_capture_, open_.captures.size()), enter,
                std::not_fn(costs_nothing));
    const NodeTest is_fresh = one_of(open_.draws);
    for (std::size_t i = 0; i < inside.size(); ++i) {
      values_.push_back(is_fresh(Node::of(open_.captures[i])) ? for_this_step(inside[i])
                                                              : inside[i]);
    }
  }

  Expr for_this_step(const Expr& stream) const {
    const std::vector<Expr> parameters = open_.parameters();
    const auto is_step = [this](const Expr& x) { return &Node::of(x) == &Node::of(open_.step); };
    const Expr& step = values_.at(std::ranges::find_if(parameters, is_step) - parameters.begin());
    return stream_for_step(stream, step);
  }

  const Node& loop_;
  const LoopBody& open_;
  std::ptrdiff_t first_capture_;
  std::vector<Expr> operands_;
  LoopBody closed_;
  /// The replacement for each parameter of the original body.
  std::vector<Expr> values_;
};

}  // namespace

std::vector<Expr> close_loops(std::span<const Expr> roots) {
  return rewrite(
      roots,
      [](const Expr& x, const Node&) {
        return Node::of(x).is<op::Loop>() ? Closer(Node::of(x)).close() : x;
      },
      has_none_of<op::Loop>);
}

std::vector<Expr> with_fusable_copies(std::vector<Expr> results) {
  for (Expr& x : results) {
    if (Node::of(x).is_given()) x = Node{op::Cast{}, x.dtype(), x.shape(), {x}}.into_expr();
  }
  return results;
}

}  // namespace muricea
