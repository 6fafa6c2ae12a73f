#include "muricea/ops/transforms/forward.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "muricea/graph/describe.h"
#include "muricea/graph/node_map.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/signature.h"
#include "muricea/ops/transforms/backward.h"
#include "muricea/ops/transforms/gradient_guards.h"
#include "muricea/ops/transforms/tangent_terms.h"
#include "muricea/ops/transforms/unit_directions.h"
#include "muricea/ops/transforms/varying_nodes.h"

namespace muricea {
namespace {

// Each term costs a rule for every op, and a product for every direction. Past this many, or half
// the number of directions, it is cheaper to add them up.
constexpr std::int64_t kMostTerms = 8;

// Whether each element of the node's tangent is a real multiple of those of its operands.
bool only_scales_tangents(const Node& node) {
  const auto is_complex = [](const Expr& x) { return kind_of(x.dtype()) == Kind::complex; };
  return (node.is<op::Elementwise>() || node.is<op::Cast>() || node.is<op::Refined>() ||
          is_alias(node)) &&
         kind_of(node.dtype) == Kind::floating && std::ranges::none_of(node.operands, is_complex);
}

bool is_sum(const Node& node) {
  return node.is<op::Reduce>() && node.as<op::Reduce>()->reducer == Reducer::sum;
}

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
class Forward {
 public:
  Forward(std::string_view caller, std::span<const Expr> outputs, std::span<const Expr> xs,
          std::span<const Expr> boundary, std::int64_t directions, UnitDirections* units)
      : caller_(caller),
        directions_(directions),
        units_(units),
        most_terms_(std::min(kMostTerms, directions / 2)),
        varying_(DerivativeMode::forward, outputs, xs, boundary) {
    // A rule may refuse, so none is called whose result nothing needs.
    for (const Expr& x : outputs) needed_.insert(Node::of(x));
    for (const Expr& x : std::views::reverse(varying_.order())) need_operands(Node::of(x));
  }

  void seed(const Expr& x, const Tangent& tangent) {
    Tangent& total = seeds_[Node::of(x)];
    total = {sum_of_terms(total.value, tangent.value), tangent.steep, tangent.is_finite};
  }

  void sweep() {
    for (const Expr& x : varying_.order()) {
      const Node& node = Node::of(x);
      if (!needed_.contains(node) || node.shape.count() == 0) continue;
      if (varying_.passes_on(node)) pass_on(x);
      for (const Node* chosen : varying_.chosen_as(node)) {
        const Tangent& given = seeds_[*chosen];
        Held& own = held_[node];
        const Expr before = own.tangent.whole();
        own = {{sum_of_terms(before, given.value), Node::is_absent(before) && given.is_finite},
               own.steep || given.steep};
      }
    }
  }

  Tangent tangent_of(const Expr& x) {
    Held& own = held_[Node::of(x)];
    return {own.tangent.whole(), own.steep};
  }

 private:
  struct Held {
    TangentTerms tangent;
    bool steep = false;
  };

  void need_operands(const Node& node) {
    if (!needed_.contains(node) || !varying_.passes_on(node)) return;
    if (const auto* result = node.as<op::Result>()) {
      std::vector<bool>& wanted = wanted_[node.operand(0)];
      wanted.resize(node.operand(0).results.size());
      wanted[result->number] = true;
    }
    if (const Exprs* detour = varying_.detour(node)) {
      for (std::size_t i = 0; i < detour->size(); ++i) {
        if (!node.has_several_results() || wanted_[node][i]) needed_.insert(Node::of((*detour)[i]));
      }
      return;
    }
    for (const Expr& x : differentiated_operands(node)) needed_.insert(Node::of(x));
  }

  void pass_on(const Expr& x) {
    const Node& node = Node::of(x);
    if (const auto* result = node.as<op::Result>()) {
      const Node& source = node.operand(0);
      if (const Exprs* detour = varying_.detour(source)) {
        held_[node] = held_[Node::of((*detour)[result->number])];
      } else if (const Exprs* all = of_results_.find(source)) {
        held_[node] = {{checked((*all)[result->number], x), false}, true};
      }
    } else if (const Exprs* detour = varying_.detour(node)) {
      if (!node.has_several_results()) held_[node] = held_[Node::of(detour->front())];
    } else if (node.has_several_results()) {
      Exprs all = apply_rule(x, whole_tangents(node));
      if (!all.empty()) of_results_[node] = std::move(all);
    } else {
      held_[node] = {tangent_by_rule(x), has_steep_operand(node) || may_be_steep(node)};
    }
  }

  TangentTerms tangent_by_rule(const Expr& x) {
    const Node& node = Node::of(x);
    if (most_terms_ > 1 && only_scales_tangents(node)) return scaled_terms(x);
    if (is_sum(node) && held_[node.operand(0)].tangent.has_factors()) return summed_terms(x);
    const Exprs tangents = whole_tangents(node);
    const auto is_finite = [this](const Expr& operand) {
      TangentTerms& tangent = held_[Node::of(operand)].tangent;
      return tangent.is_finite() || Node::is_absent(tangent.whole());
    };
    return {only_tangent(x, tangents),
            node.op.traits().is_linear && std::ranges::all_of(node.operands, is_finite)};
  }

  // A source, and its factor in the tangent of each operand.
  struct Factors {
    TangentTerm term;
    Exprs of_operands;
  };

  std::vector<Factors> factors_by_source(std::span<const Expr> operands) {
    std::vector<Factors> all;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      for (const TangentTerm& term : held_[Node::of(operands[i])].tangent.terms()) {
        auto found = std::ranges::find(all, &Node::of(term.source), [](const Factors& each) {
          return &Node::of(each.term.source);
        });
        if (found == all.end()) found = all.insert(found, {term, Exprs(operands.size())});
        found->of_operands[i] = term.factor;
      }
    }
    return all;
  }

  // The rule is linear, so it is applied to each source's factors in place of the tangents.
  TangentTerms scaled_terms(const Expr& x) {
    const std::span<const Expr> operands = differentiated_operands(Node::of(x));
    std::vector<Factors> sources = factors_by_source(operands);
    if (std::ssize(sources) > most_terms_) {
      whole_tangents(Node::of(x));
      sources = factors_by_source(operands);
    }
    std::vector<TangentTerm> terms;
    for (auto& [term, factors] : sources) {
      term.factor = only_tangent(x, factors);
      if (!Node::is_absent(term.factor)) terms.push_back(term);
    }
    return {std::move(terms), tangent_type(x).dtype};
  }

  TangentTerms summed_terms(const Expr& x) {
    const Node& node = Node::of(x);
    const DType dtype = tangent_type(x).dtype;
    const Axes axes = stretched_axes(node.shape, node.operand(0).shape);
    std::vector<TangentTerm> terms = held_[node.operand(0)].tangent.terms();
    Expr total;
    for (const std::int64_t axis : units_ != nullptr ? axes : Axes()) {
      const Expr part = units_->take_sum(terms, static_cast<int>(axis));
      if (!Node::is_absent(part))
        total = sum_of_terms(total, sum_to(convert(part, dtype), node.shape));
    }
    if (!terms.empty())
      total = sum_of_terms(total, apply_op(node.op, {TangentTerms(terms, dtype).whole()}));
    return {total, false};
  }

  Exprs whole_tangents(const Node& node) {
    Exprs tangents;
    for (const Expr& x : differentiated_operands(node)) tangents.push_back(tangent_of(x).value);
    return tangents;
  }

  bool has_steep_operand(const Node& node) {
    return std::ranges::any_of(differentiated_operands(node),
                               [this](const Expr& x) { return held_[Node::of(x)].steep; });
  }

  // Returns nothing if all the tangents are zeros.
  Exprs apply_rule(const Expr& x, const Exprs& tangents) {
    if (std::ranges::all_of(tangents, Node::is_absent)) return {};
    const Node& node = Node::of(x);
    const Pushforward pushforward = {caller_,       x,          tangents, has_steep_operand(node),
                                     wanted_[node], directions_};
    if (node.op.traits().is_linear) return results_of(pushforward.through(node.op));
    return node.op->jvp(pushforward);
  }

  Expr only_tangent(const Expr& x, const Exprs& tangents) {
    const Exprs all = apply_rule(x, tangents);
    return all.empty() ? Expr() : checked(all[0], x);
  }

  static Expr checked(const Expr& tangent, const Expr& x) {
    if (Node::is_absent(tangent)) return {};
    if (tangent.shape() != x.shape()) {
      fail<InternalError>("the tangent of {} {} is {}", formula(Node::of(x)), Node::of(x).type(),
                          describe(tangent));
    }
    return convert(tangent, tangent_type(x).dtype);
  }

  std::string_view caller_;
  std::int64_t directions_;
  UnitDirections* units_;
  std::int64_t most_terms_;
  VaryingNodes varying_;
  NodeSet needed_;
  /// For each node that has several results, which of them are needed, and their tangents.
  NodeMap<std::vector<bool>> wanted_;
  NodeMap<Exprs> of_results_;
  NodeMap<Tangent> seeds_;
  NodeMap<Held> held_;
};

}  // namespace

std::vector<Tangent> sweep_forward(std::string_view caller, std::span<const Expr> outputs,
                                   std::span<const Expr> xs, std::span<const Tangent> tangents,
                                   std::span<const Expr> boundary, std::int64_t directions,
                                   UnitDirections* units) {
  Forward pass(caller, outputs, xs, boundary, directions, units);
  for (std::size_t i = 0; i < xs.size(); ++i) pass.seed(xs[i], tangents[i]);
  pass.sweep();
  std::vector<Tangent> found;
  found.reserve(outputs.size());
  for (const Expr& x : outputs) found.push_back(pass.tangent_of(x));
  return found;
}
// NOLINTEND(misc-no-recursion)

Exprs by_transposing_the_vjp(const Pushforward& pushforward) {
  // The gradients are zeros behind a cast, which keeps the builders from folding them away.
  Exprs unknowns;
  std::vector<Gradient> incoming;
  for (const auto& [dtype, shape] : result_types(pushforward.node())) {
    unknowns.push_back(Node{op::Cast{}, dtype, shape, {zeros(shape, dtype)}}.into_expr());
    incoming.push_back({unknowns.back()});
  }
  const NodeTest always = [](const Node&) { return true; };
  const NodeTest never = [](const Node&) { return false; };
  const Exprs passed =
      pushforward.node().op->vjp({pushforward.caller, pushforward.result, incoming, always, never});

  Exprs outputs;
  std::vector<Gradient> seeds;
  for (std::size_t i = 0; i < passed.size(); ++i) {
    if (Node::is_absent(passed[i]) || !pushforward.has_tangent(i)) continue;
    outputs.push_back(passed[i]);
    seeds.push_back({.value = pushforward.tangent(i), .hides = true});
  }
  return sweep_back(pushforward.caller, outputs, seeds, unknowns, {});
}

}  // namespace muricea
