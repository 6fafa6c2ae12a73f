#include "muricea/compiler/attention/lower_attention.h"

#include <algorithm>
#include <utility>

#include "muricea/compiler/attention/attention_call.h"
#include "muricea/compiler/attention/change_writer.h"
#include "muricea/compiler/attention/computed_caches.h"
#include "muricea/compiler/attention/result_layouts.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Returns the position of x in the list, after appending it if it is not there.
int number_in(std::vector<const Node*>& list, const Node& x) {
  if (std::ranges::count(list, &x) == 0) list.push_back(&x);
  return static_cast<int>(std::ranges::find(list, &x) - list.begin());
}

Expr reshaped(const Expr& x, const Shape& shape) {
  return x.shape() == shape ? x : Node{op::Reshape{}, x.dtype(), shape, {x}}.into_expr();
}

// A result, as a view of the output that holds it.
Expr result_in(const Expr& output, const ResultLayout& layout) {
  const Shape& shape = layout.result.shape();
  if (output.shape().count() == shape.count() && layout.map.is_contiguous(shape))
    return reshaped(output, shape);
  const Expr flat = reshaped(output, {output.shape().count()});
  const op::Window window = {{layout.map}, {}, Scalar(0).cast(output.dtype())};
  return Node{window, output.dtype(), shape, {flat}}.into_expr();
}

// Describes one node for the backends, and collects what its call reads and writes.
class CallWriter {
 public:
  CallWriter(const Expr& x, std::vector<ResultLayout> layouts)
      : x_(x), layouts_(std::move(layouts)), attention_(*attention_in(Node::of(x))) {
    const Node& node = Node::of(x);
    const std::span<const Expr> operands = node.operands;
    if (const auto* gradient = node.as<op::AttentionGradient>()) {
      constexpr std::size_t kOwn = op::AttentionGradient::kOwnOperands;
      read_shared(*gradient, operands.first(operands.size() - kOwn));
      const std::span<const Expr> own = operands.last(kOwn);
      attention_.pass = Attention::Backward{rows(own[0]),  {whole(own[1]), whole(own[2])},
                                            whole(own[3]), output(0),
                                            output(1),     output(2)};
    } else {
      const auto& fields = *node.as<op::Attention>();
      Attention::Forward forward{output(0)};
      if (layouts_.size() > 1) forward.statistics = {output(1).number, output(2).number};
      // A backward pass needs k and v in memory anyway.
      if (fields.has_length && !forward.statistics) {
        forward.computed_k = steps_from_cache(node.operand(1), input_number());
        forward.computed_v = steps_from_cache(node.operand(2), input_number());
      }
      attention_.pass = std::move(forward);
      read_shared(fields, operands);
    }
  }

  /// Makes the call, and notes what replaces each value that it gives.
  void finish(NodeMap<Expr>& replacements, std::vector<Expr>& results) && {
    const Exprs operands = as_exprs(inputs_);
    Expansion replaced = expansion_on(operands);
    const AttentionCall call = {std::make_shared<const Attention>(std::move(attention_)),
                                std::move(replaced)};
    const Exprs outputs = results_of(apply_op(call, operands));
    for (const ResultLayout& layout : layouts_) {
      const Expr& output = outputs[number_in(outputs_, Node::of(layout.stored))];
      replacements[Node::of(layout.stored)] = output;
      results.push_back(result_in(output, layout));
    }
  }

 private:
  void read_shared(const op::AttentionFields& fields, std::span<const Expr> operands) {
    const AttentionOperands x = AttentionOperands::from(fields, operands);
    attention_.q = rows(x.q);
    attention_.k = keys_or_values(x.k, attention_.computed(0));
    attention_.v = keys_or_values(x.v, attention_.computed(1));
    if (x.offset) attention_.offset = rows(*x.offset);
    if (x.length) attention_.length = rows(*x.length);
    if (fields.change.empty()) return;
    attention_.change =
        write_change(fields, x, Node::of(x_).is<op::AttentionGradient>(), input_number());
  }

  InputNumber input_number() {
    return [this](const Node& node) { return number_in(inputs_, node); };
  }

  static IndexMap with_unit_stride(IndexMap map) {
    map.strides[Attention::last_axis] = 1;
    return map;
  }

  Attention::Array rows(const Expr& x) {
    const auto [node, map] = row_access(Node::of(x));
    return {number_in(inputs_, *node), with_unit_stride(map)};
  }
  Attention::Array keys_or_values(const Expr& x, const Fused* computed) {
    return computed != nullptr ? Attention::Array{-1, with_unit_stride(computed->stores[0].map)}
                               : rows(x);
  }
  int whole(const Expr& x) { return number_in(inputs_, through_reshapes(Node::of(x))); }
  Attention::Array output(std::size_t result) {
    const ResultLayout& layout = layouts_[result];
    return {number_in(outputs_, Node::of(layout.stored)), with_unit_stride(layout.map)};
  }

  // Finds the Exprs of the inputs, in the small part of the graph between them and the node.
  Exprs as_exprs(const std::vector<const Node*>& nodes) const {
    Exprs found(nodes.size());
    std::size_t missing = nodes.size();
    Exprs queue = {x_};
    NodeSet seen;
    for (std::size_t next = 0; missing > 0; ++next) {
      for (const Expr& operand : Node::of(queue.at(next)).operands) {
        if (!seen.insert(Node::of(operand))) continue;
        queue.push_back(operand);
        const auto place = std::ranges::find(nodes, &Node::of(operand));
        if (place == nodes.end()) continue;
        found[place - nodes.begin()] = operand;
        --missing;
      }
    }
    return found;
  }

  Expansion expansion_on(const Exprs& inputs) const {
    Expansion expansion;
    expansion.parameters.reserve(inputs.size());
    for (const Expr& x : inputs) expansion.parameters.push_back(parameter("", Node::of(x).type()));
    const Exprs computed = inlined(Node::of(substitute({&x_, 1}, inputs, expansion.parameters)[0]));
    Exprs results;
    Exprs stored(outputs_.size());
    results.reserve(layouts_.size());
    for (const ResultLayout& layout : layouts_) {
      results.push_back(layout.result);
      stored[std::ranges::find(outputs_, &Node::of(layout.stored)) - outputs_.begin()] =
          layout.stored;
    }
    expansion.results = substitute(stored, results, computed);
    return expansion;
  }

  const Expr& x_;
  std::vector<ResultLayout> layouts_;
  Attention attention_;
  std::vector<const Node*> inputs_;
  std::vector<const Node*> outputs_;
};

// The statistics are always dense, and are left out if nothing uses them.
std::vector<ResultLayout> layouts_for(const Expr& x, const ResultLayouts& all) {
  std::vector<ResultLayout> layouts = all.of(x, Node::of(x).is<op::Attention>() ? 1 : 3);
  if (Node::of(x).is<op::Attention>() && !all.is_used(layouts[1].result) &&
      !all.is_used(layouts[2].result)) {
    layouts.resize(1);
  }
  return layouts;
}

}  // namespace

std::vector<Expr> lower_attention(std::span<const Expr> roots) {
  const NodeTest is_plain = [](const Node& node) {
    return !node.is_or_depends_on(Form::composite);
  };
  Exprs found;
  for_each_node(roots, is_plain, [&found](const Expr& x) {
    if (is_attention(Node::of(x))) found.push_back(x);
  });
  if (found.empty()) return {roots.begin(), roots.end()};

  const ResultLayouts all(roots);
  NodeMap<std::vector<ResultLayout>> layouts;
  for (const Expr& x : found) layouts[Node::of(x)] = layouts_for(x, all);
  NodeMap<Expr> stored;
  NodeMap<Exprs> results;
  const auto lower = [&](const Expr& x, const Node& original) {
    if (is_attention(original)) CallWriter(x, layouts[original]).finish(stored, results[original]);
    const Expr* replacement = stored.find(original);
    if (const auto* result = original.as<op::Result>();
        result != nullptr && replacement == nullptr) {
      if (const Exprs* given = results.find(original.operand(0)))
        replacement = &(*given)[result->number];
    }
    if (replacement == nullptr) return x;
    return original.name.empty() ? *replacement : named(*replacement, original.name);
  };
  return rewrite(roots, lower, is_plain);
}

}  // namespace muricea
