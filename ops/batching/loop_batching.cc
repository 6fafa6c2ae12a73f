#include "muricea/ops/batching/loop_batching.h"

#include <algorithm>
#include <utility>

#include "muricea/graph/traversal.h"
#include "muricea/ops/batching/mapped_states.h"
#include "muricea/ops/batching/sweep.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/stacks.h"
#include "muricea/ops/formulas/streams.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/transforms/loops/stand_ins.h"
#include "muricea/ops/windows.h"

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
namespace muricea {
namespace {

// Converts the stacks of all items, whose rows have `count` elements, to one stack of mapped rows.
Expr one_stack(const Expr& stacks, std::int64_t count) {
  const Expr rows = without_padding(stacks, 2, count);
  // What an earlier loop has collected already lies in that order.
  const Node& source = through_aliases(Node::of(rows));
  const bool is_swapped = source.op == Op(op::Transpose{{1, 0, 2}});
  return to_stack(is_swapped ? source.operands[0] : swapaxes(rows, 0, 1));
}

// The inverse of `one_stack`.
Expr stack_for_each_item(const Expr& stack, const TensorType& row, std::int64_t items) {
  const std::int64_t count = row.shape.count();
  return pad(swapaxes(from_stack(stack, {items, count}), 0, 1),
             {{0, 0}, {0, 0}, {0, stack_type(row, 1).shape[1] - count}});
}

// Whether a branch is only arithmetic, which cannot fail and costs less than deciding to skip it. A
// sum of more terms than the branch has inputs and results is not that cheap.
bool is_plain_arithmetic(const LoopBody& body) {
  const Exprs parameters = body.parameters();
  const NodeTest is_parameter = one_of(parameters);
  std::int64_t elements = 0;
  for (const Expr& x : parameters) elements += x.shape().count();
  const auto is_plain = [&](const Expr& x) {
    const Node& node = Node::of(x);
    if (const auto* loop = node.as<op::Loop>())
      return loop->is_branch() && is_plain_arithmetic(*loop->body);
    if (node.is<op::Reduce>() && !is_parameter(node))
      return node.operand(0).shape.count() <= elements;
    return is_parameter(node) || node.is<op::Result>() || node.is(Form::annotation) ||
           node.is_view() || node.operands.empty() || node.is<op::Elementwise>() ||
           node.is<op::Cast>() || node.is<op::Concat>() || node.is<op::Philox>();
  };
  return body.slices.empty() && body.collected.empty() &&
         std::ranges::all_of(topological_order(body.next, is_parameter), is_plain);
}

// Computes a branch for all items, and selects its results for those that take it.
Exprs selected_results(const Batching& batching, const LoopBody& body) {
  Batch batch = batching.batch;
  const Exprs parameters = body.parameters();
  for (std::size_t i = 0; i < parameters.size(); ++i)
    batch.replace(parameters[i], batching.operands[i]);
  batch.is_running = batch.while_running(batching.operands.back() > 0, false);
  Exprs results = map_over(batch, body.next);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] =
        batch.while_running(batch.mapped(results[i], body.next[i].shape()), batching.mapped(i));
  }
  return results;
}

class BatchedLoop {
 public:
  BatchedLoop(const Batching& batching, OpenLoop item)
      : batching_(batching),
        outside_(batching.batch),
        item_(std::move(item)),
        parameters_(item_.body.parameters()),
        loop_{.op = item_.op, .body = {.states = {}, .next = {}, .since = item_.body.since}},
        inside_(outside_) {
    std::vector<bool> operands(batching.operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = batching.is_mapped(i);
    MappedLoop mapped = mapped_values(*batching.node().as<op::Loop>(), operands);
    is_mapped_ = std::move(mapped.parameters);
    stops_by_item_ = mapped.stops_by_item;
  }

  Exprs results() && {
    const std::size_t states = item_.firsts.size();
    Exprs values;
    values.reserve(parameters_.size());
    for (std::size_t i = 0; i < parameters_.size(); ++i) values.push_back(add_parameter(i));
    replace_parameters(values);
    find_running_items();

    const Exprs results = item_.body.results();
    const Exprs found = map_over(inside_, results, parameters_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const bool is_state = i < states;
      Expr x = found[i];
      if (is_state ? is_mapped_[i] : stops_by_item_) x = inside_.mapped(x, results[i].shape());
      if (stops_by_item_) x = inside_.while_running(x, is_state ? values[i] : Expr(false));
      (is_state ? loop_.body.next[i] : loop_.body.collected.emplace_back()) = x;
    }
    if (stops_by_item_ && item_.op.condition) run_while_any_item_does();

    const Exprs collected = loop_.body.collected;
    Exprs all = stand_ins_.finish(std::move(loop_));
    all.erase(all.begin() + std::ssize(item_.firsts), all.end() - std::ssize(collected));
    for (std::size_t k = 0; k < collected.size(); ++k) {
      const TensorType row = Node::of(results[states + k]).type();
      if (collected[k].shape() != row.shape)
        all[states + k] = stack_for_each_item(all[states + k], row, outside_.size);
    }
    return all;
  }

 private:
  // Returns what the body reads in the place of one of the item's parameters.
  Expr add_parameter(std::size_t i) {
    const Node& old = Node::of(parameters_[i]);
    const Expr& operand = batching_.operands[i];
    if (i >= item_.firsts.size() + item_.stacks.size())
      return &Node::of(operand) == &old ? operand : stand_ins_.add(operand);

    Expr own = is_mapped_[i] ? parameter(old.name, {old.dtype, outside_.shape_for(old.shape)})
                             : parameters_[i];
    if (i >= item_.firsts.size())
      return loop_.add_slice(own, is_mapped_[i] ? one_stack(operand, old.shape.count()) : operand);
    loop_.add_state(own, is_mapped_[i] ? batching_.mapped(i) : operand, own);
    return own;
  }

  // A loop derives the streams of its own draws from one number of the step. Here each item may
  // have its own stream and its own number, so the body derives them itself, in the same way.
  void replace_parameters(const Exprs& values) {
    const NodeTest is_draw = one_of(item_.body.draws);
    const auto is_step = [this](const Expr& x) {
      return &Node::of(x) == &Node::of(item_.body.step);
    };
    for (std::size_t i = 0; i < values.size(); ++i) {
      Expr value = values[i];
      if (is_draw(Node::of(parameters_[i]))) {
        const auto step = std::ranges::find_if(parameters_, is_step) - parameters_.begin();
        value = stream_for_step(value, values[step]);
      }
      if (&Node::of(value) != &Node::of(parameters_[i])) inside_.replace(parameters_[i], value);
    }
  }

  void find_running_items() {
    const op::Loop& op = item_.op;
    if (!stops_by_item_) {
      if (op.has_count_operand()) loop_.count = batching_.operands.back();
      if (!Node::is_absent(outside_.is_running))
        inside_.is_running = stand_ins_.add(outside_.is_running);
    } else if (op.condition) {
      Expr& first = loop_.firsts[*op.condition];
      first = outside_.while_running(first, false);
      inside_.is_running = loop_.body.states[*op.condition];
    } else {
      const Expr given = outside_.while_running(batching_.operands.back(), 0);
      const Expr counts = op.max_steps ? minimum(given, *op.max_steps) : given;
      // A negative count stays an error.
      loop_.count = op.max_steps ? max(counts) : where(min(counts) < 0, min(counts), max(counts));
      inside_.is_running = (op.is_branch() ? Expr(0) : add_step_number()) < stand_ins_.add(counts);
    }
  }

  Expr add_step_number() {
    const bool backwards = item_.op.backwards;
    Expr step = parameter(item_.op.caller + "'s step", {i64, {}});
    loop_.add_state(step, backwards ? loop_.count - 1 : cast(0, i64), step + (backwards ? -1 : 1));
    return step;
  }

  void run_while_any_item_does() {
    const std::int64_t own = item_.op.condition.value();
    loop_.op.condition = loop_.add_state(parameter(item_.op.caller + "'s condition", {boolean, {}}),
                                         any(loop_.firsts[own]), any(loop_.body.next[own]));
  }

  const Batching& batching_;
  const Batch& outside_;
  OpenLoop item_;
  Exprs parameters_;
  std::vector<bool> is_mapped_;
  bool stops_by_item_ = false;

  StandIns stand_ins_;
  OpenLoop loop_;
  Batch inside_;
};

}  // namespace

Exprs batched_loop(const Batching& batching) {
  OpenLoop item = opened_with_captures(batching.node());
  if (item.op.is_branch() && batching.is_mapped(batching.operands.size() - 1) &&
      is_plain_arithmetic(item.body)) {
    return selected_results(batching, item.body);
  }
  return BatchedLoop(batching, std::move(item)).results();
}

}  // namespace muricea
// NOLINTEND(misc-no-recursion)
