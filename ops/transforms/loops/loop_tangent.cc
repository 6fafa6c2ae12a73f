#include "muricea/ops/transforms/loops/loop_tangent.h"

#include <utility>

#include "muricea/graph/node_map.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/formulas/stacks.h"
#include "muricea/ops/transforms/forward.h"
#include "muricea/ops/transforms/gradient_guards.h"
#include "muricea/ops/transforms/loops/activity.h"
#include "muricea/ops/transforms/loops/stand_ins.h"

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
namespace muricea {
namespace {

class TangentLoop {
 public:
  explicit TangentLoop(const Pushforward& pushforward)
      : pushforward_(pushforward),
        loop_(opened_with_captures(pushforward.node())),
        parameters_(loop_.body.parameters()),
        results_(loop_.body.results()),
        states_(loop_.body.states.size()),
        first_capture_(states_ + loop_.body.slices.size()) {
    std::vector<bool> varies(parameters_.size());
    for (std::size_t i = 0; i < varies.size(); ++i) varies[i] = pushforward.has_tangent(i);
    const std::vector<bool> active = active_parameters(loop_.body, pushforward.is_wanted, varies);
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (i < states_ ? active[i] : pushforward.is_wanted[i]) numbers_.push_back(i);
    }
    NodeSet seen;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      // Two captures may have become one value.
      if (active[i] && seen.insert(Node::of(parameters_[i]))) add_parameter(i);
    }
  }

  Exprs tangents() && {
    const std::vector<Tangent> found = of_one_step();
    loop_.body.collected.clear();
    for (std::size_t k = 0; k < numbers_.size(); ++k) {
      const auto [dtype, shape] = tangent_type(results_[numbers_[k]]);
      const Expr next = Node::is_absent(found[k].value) ? zeros(shape, dtype) : found[k].value;
      if (numbers_[k] < states_) {
        loop_.add_state(seeds_[k].value, pushforward_.tangent(numbers_[k]), next);
      } else {
        loop_.body.collected.push_back(next);
      }
    }

    Exprs tangents(results_.size());
    if (numbers_.empty()) return tangents;
    const Exprs results = stand_ins_.finish(std::move(loop_));
    for (std::size_t k = 0; k < numbers_.size(); ++k) {
      const std::size_t i = numbers_[k];
      const Expr& result = results[states_ + k];
      tangents[i] =
          i < states_ ? result : with_row_length(result, pushforward_.node().results[i].shape[1]);
    }
    return tangents;
  }

 private:
  void add_parameter(std::size_t i) {
    const TensorType type = tangent_type(parameters_[i]);
    const Expr given = pushforward_.tangent(i);
    const Expr seed = i < first_capture_ ? parameter("a tangent", type) : stand_ins_.add(given);
    if (i >= states_ && i < first_capture_)
      loop_.add_slice(seed, with_row_length(given, stack_type(type, 1).shape[1]));
    xs_.push_back(parameters_[i]);
    seeds_.push_back({seed, pushforward_.steep});
  }

  // If one step makes a tangent steep, then the next step starts with a steep one.
  std::vector<Tangent> of_one_step() {
    Exprs outputs;
    outputs.reserve(numbers_.size());
    for (const std::size_t i : numbers_) outputs.push_back(results_[i]);
    const NodeTest is_parameter = one_of(parameters_);
    bool steep = pushforward_.steep;
    for_each_node(outputs, is_parameter, [&](const Expr& x) {
      const Node& node = Node::of(x);
      steep = steep || (!is_parameter(node) && may_be_steep(node));
    });
    for (Tangent& seed : seeds_) seed.steep = steep;
    return sweep_forward(pushforward_.caller, outputs, xs_, seeds_, parameters_,
                         pushforward_.directions);
  }

  const Pushforward& pushforward_;
  OpenLoop loop_;
  Exprs parameters_;
  Exprs results_;
  std::size_t states_;
  std::size_t first_capture_;
  StandIns stand_ins_;
  /// The results whose tangents are computed. The states among them come first, as in `xs_`.
  std::vector<std::size_t> numbers_;
  Exprs xs_;
  std::vector<Tangent> seeds_;
};

}  // namespace

Exprs loop_tangents(const Pushforward& pushforward) {
  if (has_effects(pushforward.node())) {
    fail<Error>("{}: the tangent of {} runs its steps again, and they call an op that has_effects",
                pushforward.caller, pushforward.node().op->label());
  }
  return TangentLoop(pushforward).tangents();
}

}  // namespace muricea
// NOLINTEND(misc-no-recursion)
