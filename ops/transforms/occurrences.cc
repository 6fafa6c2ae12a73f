#include "muricea/ops/transforms/occurrences.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "muricea/graph/equal_nodes.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/precise.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/support/checks.h"

namespace muricea {
namespace {

bool is_source(const Expr& x) { return Node::of(x).is_input() || Node::of(x).is<op::Variable>(); }

// x, and its precise form if it has one.
std::vector<Expr> forms_of(const Expr& x) {
  return has_precise_form(x) ? std::vector{x, Node::of(x).precise} : std::vector{x};
}

// Whether each of `xs` is an input or a Variable, or occurs in the loss with no other node that
// could equal it. That is the usual case, and needs no search.
bool are_plainly_held(std::span<const Expr> xs, std::span<const Expr> order) {
  std::unordered_map<std::uint32_t, const Node*> wanted;
  for (const Expr& x : xs) {
    const Node& node = Node::of(x);
    if (is_source(x)) continue;
    if (has_precise_form(x) || !wanted.emplace(node.fingerprint, &node).second) return false;
  }
  if (wanted.empty()) return true;
  std::size_t held = 0;
  for (const Expr& each : order) {
    const Node& node = Node::of(each);
    if (node.is<op::Loop>()) return false;
    const auto found = wanted.find(node.fingerprint);
    if (found == wanted.end()) continue;
    if (found->second != &node) return false;
    ++held;
  }
  return held == wanted.size();
}

class Finder {
 public:
  Finder(std::span<const Expr> xs, std::span<const Expr> order) {
    NodeSet added;
    for (const Expr& x : order) {
      added.insert(Node::of(x));
      // The sweep adds a named copy's gradient to its original, so the original counts as present
      // too.
      for (Expr each = x; !Node::is_absent(each) && held_.insert(Node::of(each));
           each = Node::of(each).original) {
        equals_[&Node::of(equal_.add(each))].push_back(each);
      }
    }
    note_loops(order);
    std::vector<Expr> asked;
    for (const Expr& x : xs) {
      for (const Expr& form : forms_of(x)) asked.push_back(form);
    }
    for_each_node(
        asked, [&added](const Node& node) { return added.contains(node); },
        [&](const Expr& x) {
          if (!is_held(x)) equal_.add(x);
        });
    for (const Expr& x : asked) {
      if (listed_.insert(Node::of(x)) && is_held(x)) ++listed_equals_[&equal_.first(Node::of(x))];
    }
  }

  std::vector<Expr> find(std::string_view caller, Expr x) const {
    if (is_source(x)) return {x};
    // A name that was added after the loss was built changes no value.
    for (; !Node::is_absent(x); x = Node::of(x).original) {
      std::vector<Expr> forms = forms_of(x);
      const bool held =
          std::ranges::any_of(forms, [this](const Expr& form) { return is_held(form); });
      if (held && stands_alone(forms)) return forms;
      if (!held && literal_value(Node::of(x))) continue;
      std::vector<Expr> found = held ? forms : std::vector<Expr>();
      for (const Expr& form : forms) {
        const auto equals = equals_.find(&equal_.first(Node::of(form)));
        if (equals == equals_.end()) continue;
        std::ranges::copy_if(equals->second, std::back_inserter(found),
                             [&](const Expr& each) { return &Node::of(each) != &Node::of(form); });
      }
      if (found.empty()) continue;
      if (held && found.size() > 1 && Node::of(x).is<op::Constant>()) {
        Call(caller, x).refuse<Error>(
            "its Tensor is also used through another Expr; convert it once and use that "
            "throughout, or ask for the gradients of both");
      }
      if (made_in_loops_.contains(equal_.first(Node::of(x)))) {
        Call(caller, x).refuse<Error>(
            "the body of a loop or a branch makes an equal value of its own; make it once, "
            "outside, and use "
            "that");
      }
      return found;
    }
    return {};
  }

 private:
  // Records the nodes in loop bodies. A loop keeps its own views of outside values, and a branch
  // all that it computes from them. No gradient is collected for those.
  void note_loops(std::span<const Expr> order) {
    std::vector<Expr> waiting(order.begin(), order.end());
    for (std::size_t next = 0; next < waiting.size(); ++next) {
      const auto* loop = Node::of(waiting[next]).as<op::Loop>();
      if (loop == nullptr) continue;
      const NodeTest is_parameter = one_of(loop->body->parameters());
      for_each_node(loop->body->results(), is_parameter, [&](const Expr& x) {
        if (is_parameter(Node::of(x))) return;
        made_in_loops_.insert(Node::of(equal_.add(x)));
        if (Node::of(x).is<op::Loop>()) waiting.push_back(x);
      });
    }
  }

  bool is_held(const Expr& x) const { return held_.contains(Node::of(x)); }

  bool stands_alone(const std::vector<Expr>& forms) const {
    const Node& node = Node::of(forms[0]);
    const auto has_listed_equal = [this](const Expr& form) {
      const auto count = listed_equals_.find(&equal_.first(Node::of(form)));
      return count != listed_equals_.end() && count->second > 1;
    };
    const bool only_stops = node.is(Form::annotation) && node.operands.size() == 1;
    return is_alias(node) || only_stops ||
           has_none_of<op::Input, op::Parameter, op::Constant, op::Variable>(node) ||
           std::ranges::any_of(forms, has_listed_equal);
  }

  EqualNodes equal_;
  /// The nodes of the loss, grouped under the first node that equals them.
  std::unordered_map<const Node*, std::vector<Expr>> equals_;
  NodeSet held_;
  NodeSet made_in_loops_;
  NodeSet listed_;
  /// How many of `xs` occur in the loss, counted under the first node that equals them.
  std::unordered_map<const Node*, int> listed_equals_;
};

}  // namespace

std::vector<std::vector<Expr>> occurrences(std::string_view caller, std::span<const Expr> xs,
                                           std::span<const Expr> order) {
  std::vector<std::vector<Expr>> found;
  found.reserve(xs.size());
  if (are_plainly_held(xs, order)) {
    for (const Expr& x : xs) found.push_back({x});
    return found;
  }
  const Finder finder(xs, order);
  for (const Expr& x : xs) found.push_back(finder.find(caller, x));
  return found;
}

}  // namespace muricea
