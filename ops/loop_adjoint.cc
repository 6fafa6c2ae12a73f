#include "muricea/ops/loop_adjoint.h"

#include <cmath>
#include <memory>
#include <utility>

#include "muricea/core/error.h"
#include "muricea/core/text.h"
#include "muricea/graph/loop.h"
#include "muricea/ops/backward.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
namespace muricea {
namespace {

// Up to this many steps, stretches would keep hardly fewer states.
constexpr std::int64_t kLongestKeptWhole = 6;

Expr like(const Expr& x, std::string name) { return input(std::move(name), x.dtype(), x.shape()); }

Expr or_zeros(const Expr& gradient, const Expr& x) {
  return Node::is_absent(gradient) ? zeros(x.shape(), x.dtype()) : gradient;
}

// The reverse loop of one that keeps all its states. Its own states are the gradients of the
// forward loop's states and captures.
class ReverseLoop {
 public:
  ReverseLoop(std::string_view caller, const Node& loop, std::span<const Expr> result_gradients,
              const std::vector<bool>& wanted)
      : loop_(*loop.as<op::Loop>()),
        forward_(*loop_.body),
        operands_(loop.operands),
        parameters_(forward_.parameters()),
        body_{.states = {},
              .next = {},
              .draws = forward_.draws,
              .step = forward_.step,
              .since = forward_.since} {
    std::vector<bool> has_gradient;
    for (const Expr& g : result_gradients) has_gradient.push_back(!Node::is_absent(g));
    const std::vector<bool> active = active_parameters(forward_, has_gradient, wanted);
    std::vector<Expr> xs;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (!active[i]) continue;
      active_.push_back(i);
      xs.push_back(parameters_[i]);
    }
    const std::vector<Expr> seeds = receive(result_gradients, active);
    const std::vector<Expr> found = sweep_back(caller, forward_.results(), seeds, xs, parameters_);
    for (std::size_t k = 0; k < found.size(); ++k) hand_on(active_[k], found[k]);
    fetch_forward_values();
    find_captures(body_);
  }

  std::vector<Expr> gradients() && {
    std::vector<Expr> all(operands_.size());
    if (active_.empty()) return all;
    std::vector<Expr> operands = std::move(initial_);
    operands.insert(operands.end(), stacks_.begin(), stacks_.end());
    operands.insert(operands.end(), body_.captures.begin(), body_.captures.end());
    std::size_t state = 0;
    std::size_t stack = body_.states.size();
    const std::vector<Expr> results = loop_results(
        {std::make_shared<LoopBody>(std::move(body_)), loop_.count, !loop_.backwards}, operands);
    for (const std::size_t i : active_) {
      all[i] = cast(results[is_slice(i) ? stack++ : state++], operands_[i].dtype());
    }
    return all;
  }

 private:
  bool is_state(std::size_t i) const { return i < forward_.states.size(); }
  bool is_slice(std::size_t i) const {
    return !is_state(i) && i < forward_.states.size() + forward_.slices.size();
  }

  Expr add_state(const Expr& initial) {
    initial_.push_back(initial);
    return body_.states.emplace_back(like(initial, "a gradient"));
  }

  Expr add_slice(const Expr& parameter, const Expr& stack) {
    stacks_.push_back(stack);
    return body_.slices.emplace_back(parameter);
  }

  // The gradient of each of the forward step's results, within a step.
  std::vector<Expr> receive(std::span<const Expr> gradients, const std::vector<bool>& active) {
    const std::vector<Expr> results = forward_.results();
    std::vector<Expr> seeds(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (is_state(i) && active[i]) {
        seeds[i] = add_state(or_zeros(gradients[i], results[i]));
      } else if (!is_state(i) && !Node::is_absent(gradients[i])) {
        seeds[i] = add_slice(like(results[i], "a gradient"), gradients[i]);
      }
    }
    return seeds;
  }

  void hand_on(std::size_t i, const Expr& gradient) {
    const Expr given = or_zeros(gradient, parameters_[i]);
    if (is_state(i) || is_slice(i)) {
      (is_state(i) ? body_.next : body_.collected).push_back(given);
      return;
    }
    body_.next.push_back(add_state(zeros(given.shape(), compute_dtype(given.dtype()))) + given);
  }

  // Makes a slice of each forward state and slice that the gradients are computed from.
  void fetch_forward_values() {
    const std::vector<bool> used = used_by(body_, parameters_);
    auto keeping = std::make_shared<LoopBody>(forward_);
    keeping->collected.clear();
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (used[i] && is_state(i)) keeping->collected.push_back(parameters_[i]);
      if (used[i] && is_slice(i)) add_slice(parameters_[i], operands_[i]);
    }
    const std::vector<Expr> kept = loop_results({keeping, loop_.count, loop_.backwards}, operands_);
    for (std::size_t k = 0; k < keeping->collected.size(); ++k) {
      add_slice(keeping->collected[k], kept[forward_.states.size() + k]);
    }
  }

  const op::Loop& loop_;
  const LoopBody& forward_;
  const std::vector<Expr>& operands_;
  std::vector<Expr> parameters_;
  std::vector<std::size_t> active_;

  LoopBody body_;
  std::vector<Expr> initial_;
  std::vector<Expr> stacks_;
};

// The results of the same steps, as a loop over stretches and a loop over the rest.
std::vector<Expr> in_stretches(const op::Loop& loop, const std::vector<Expr>& operands) {
  const LoopBody& body = *loop.body;
  const auto run = [&body](std::shared_ptr<const LoopBody> step, std::int64_t count,
                           std::vector<Expr> from) {
    from.insert(from.end(), body.captures.begin(), body.captures.end());
    return loop_results({.body = std::move(step), .count = count, .keeps_every_state = true}, from);
  };
  const std::int64_t count = loop.count.value();
  const auto length = static_cast<std::int64_t>(std::sqrt(count));

  auto stretch = std::make_shared<LoopBody>();
  for (const Expr& x : body.states) stretch->states.push_back(like(x, Node::of(x).name));
  stretch->captures = body.captures;
  stretch->next = run(loop.body, length, stretch->states);
  stretch->since = body.since;

  const std::vector<Expr> most =
      run(stretch, count / length, {operands.begin(), operands.begin() + std::ssize(body.states)});
  return count % length == 0 ? most : run(loop.body, count % length, most);
}

}  // namespace

std::vector<bool> active_parameters(const LoopBody& body, const std::vector<bool>& has_gradient,
                                    std::vector<bool> varies) {
  const std::vector<Expr> parameters = body.parameters();
  std::vector<std::vector<bool>> reaches;
  for (const Expr& result : body.results()) reaches.push_back(gradient_reaches(result, parameters));

  const std::size_t states = body.states.size();
  std::vector<bool> bears(parameters.size());
  for (std::size_t i = 0; i < states; ++i) bears[i] = has_gradient[i];
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t result = 0; result < reaches.size(); ++result) {
      const bool matters = result < states ? bears[result] : has_gradient[result];
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        if (!reaches[result][i]) continue;
        if (matters && !bears[i]) changed = bears[i] = true;
        if (result < states && varies[i] && !varies[result]) changed = varies[result] = true;
      }
    }
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) bears[i] = bears[i] && varies[i];
  return bears;
}

std::vector<Expr> loop_gradients(std::string_view caller, const Node& loop,
                                 std::span<const Expr> result_gradients,
                                 const std::vector<bool>& wanted) {
  const op::Loop& op = *loop.as<op::Loop>();
  if (!op.count) {
    fail<Error>("{}: the gradient of repeat needs a count that is a number, not an Expr", caller);
  }
  const LoopBody& body = *op.body;
  if (op.keeps_every_state || *op.count <= kLongestKeptWhole || !body.slices.empty() ||
      !body.collected.empty()) {
    return ReverseLoop(caller, loop, result_gradients, wanted).gradients();
  }

  // One Expr may be the first value of several states, each with a gradient of its own.
  std::vector<Expr> operands = loop.operands;
  for (Expr& x : std::span(operands).first(body.states.size())) x = alias(x);
  std::vector<Expr> xs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (wanted[i]) xs.push_back(operands[i]);
  }
  const std::vector<Expr> found =
      sweep_back(caller, in_stretches(op, operands), result_gradients, xs, operands);
  std::vector<Expr> gradients(operands.size());
  for (std::size_t i = 0, k = 0; i < operands.size(); ++i) {
    if (wanted[i]) gradients[i] = found[k++];
  }
  return gradients;
}

}  // namespace muricea
// NOLINTEND(misc-no-recursion)
