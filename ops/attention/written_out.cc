#include "muricea/ops/attention/written_out.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "muricea/ops/attention/attend.h"
#include "muricea/ops/attention/causal_masks.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/float_range.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Fewer scores than this stay in cache anyway, and shorter rows would fill little of a tile.
constexpr std::int64_t kFewestScores = 1 << 14;
constexpr std::int64_t kFewestKeys = 16;

bool reduces_rows(const Node& node, Reducer reducer, const Node& operand) {
  const auto* reduce = node.as<op::Reduce>();
  return reduce != nullptr && reduce->reducer == reducer &&
         reduce->axes == AxisSet().set(node.shape.size() - 1) &&
         &through_aliases(node.operand(0)) == &through_aliases(operand);
}

Shape with_last_two(Shape leading, std::int64_t rows, std::int64_t columns) {
  for (const std::int64_t size : {rows, columns}) leading.push_back(size);
  return leading;
}

// Written out, a hidden value is multiplied by a share of 0, so a NaN or an infinity in it makes
// that column of the result NaN. A causal kernel skips most hidden values. Adding -0 changes no
// other number, and passes the gradient on.
Expr with_nans_of_hidden_values(const Expr& result, const AttentionOperands& x,
                                const HeadFolding& folding) {
  const auto positions = [](const Expr& rows) {
    return expand_dims(arange(rows.shape()[-2], i32), 1);
  };
  const Expr v = folding.folded(x).v;
  const Expr last_bad_key = max(where(isfinite(v), 0, positions(v)), -2, true);
  return result + where(positions(result) < folding.unfolded(last_bad_key),
                        full({}, NAN, result.dtype()), full({}, -0.0, result.dtype()));
}

// An op between the scores and the softmax, and which of its operands holds the scores.
struct Link {
  const Node* node;
  std::size_t operand;

  const Expr& other() const {
    return node->operands[node->is(Opcode::where) ? 3 - operand : 1 - operand];
  }
};

// Matches from the last matmul down, and records each node that it passes.
class AttentionMatcher {
 public:
  explicit AttentionMatcher(const Node& mixing) : mixing_(mixing) {}

  std::optional<StableForm> match() && {
    const Node* logits = logits_of(beneath_casts(mixing_.operand(0)));
    if (logits == nullptr || logits->shape[-1] != mixing_.operand(0).shape[-1]) return std::nullopt;
    scores_ = {logits->dtype, logits->shape};
    const Node* product = scores_.shape.rank() < 2 ? nullptr : find_chain(*logits);
    if (product == nullptr || !pairs_up(*product) || !pairs_up(mixing_)) return std::nullopt;

    const Shape batch = sub_shape(scores_.shape, 0, scores_.shape.rank() - 2);
    AttentionOperands x = {product->operands[0], untransposed(product->operands[1]),
                           mixing_.operands[1]};
    if (x.q.dtype() != x.v.dtype()) {
      x.q = unwidened(x.q);
      x.k = unwidened(x.k);
    }
    if (!x.are_regular() || compute_dtype(x.q.dtype()) != scores_.dtype) return std::nullopt;
    x.q = reshape(x.q, with_last_two(batch, scores_.shape[-2], x.q.shape()[-1]));
    const HeadFolding folding(batch, share_heads(x, batch));

    op::AttentionFields fields = {.blind_gives_zeros = false};
    take_scale(fields);
    take_causal_mask(fields);
    const ScoreFunction change = [this](const Expr& scores, const Expr& /*query_positions*/) {
      return through_chain(scores);
    };
    Expr result = attend(fields, x, folding, chain_.empty() ? nullptr : change);
    if (fields.causal) result = with_nans_of_hidden_values(result, x, folding);
    return StableForm{reshape(result, mixing_.shape), std::move(bypassed_)};
  }

 private:
  const Node& pass(const Node& given) {
    const Node* node = bypassed_.emplace_back(&given);
    while (is_alias(*node)) node = bypassed_.emplace_back(&node->operand(0));
    return *node;
  }

  const Node& beneath_casts(const Node& given) {
    const Node* node = &pass(given);
    while (node->is<op::Reshape>() || node->is<op::Cast>()) {
      if (compute_dtype(node->operand(0).dtype) != compute_dtype(node->dtype)) break;
      node = &pass(node->operand(0));
    }
    return *node;
  }

  // The value for each row that the node repeats along the rows.
  const Node& beneath_broadcast(const Node& given) {
    const Node& node = pass(given);
    return node.is<op::Broadcast>() ? pass(node.operand(0)) : node;
  }

  const Node* beneath_clamp(const Node& node) {
    const bool clamps = node.is(Opcode::minimum) &&
                        known_number(node.operands[1]) == float_range(node.dtype).largest;
    return clamps ? &pass(node.operand(0)) : nullptr;
  }

  // Matches `row_softmax` along the last axis.
  const Node* logits_of(const Node& shares) {
    if (!shares.is(Opcode::divide)) return nullptr;
    const Node& weights = pass(shares.operand(0));
    if (!weights.is(Opcode::exp) ||
        !reduces_rows(beneath_broadcast(shares.operand(1)), Reducer::sum, weights)) {
      return nullptr;
    }
    const Node& shifted = pass(weights.operand(0));
    if (!shifted.is(Opcode::subtract)) return nullptr;
    const Node& refined = pass(shifted.operand(0));
    const Node* logits =
        refined.is<op::Refined>() ? beneath_clamp(pass(refined.operand(0))) : nullptr;
    const Node* peak = beneath_clamp(beneath_broadcast(shifted.operand(1)));
    const bool matches = logits != nullptr && peak != nullptr && peak->is<op::StopGradient>() &&
                         reduces_rows(pass(peak->operand(0)), Reducer::max, *logits);
    return matches ? logits : nullptr;
  }

  bool can_be_a_link(const Node& node) const {
    return (node.is<op::Elementwise>() || node.is<op::Cast>() || is_alias(node)) &&
           compute_dtype(node.dtype) == scores_.dtype && !node.is(Opcode::bitcast);
  }

  // Searches depth first for a matmul beneath elementwise ops, and keeps the path as the chain.
  const Node* find_chain(const Node& logits) {
    constexpr int kMostVisits = 64;
    std::vector<Link> path;
    const Node* node = &logits;
    for (int visits = 0; visits < kMostVisits; ++visits) {
      const Node* base = node;
      while (base->is<op::Reshape>()) base = &base->operand(0);
      if (base->is<op::Matmul>() && compute_dtype(base->dtype) == scores_.dtype) {
        for (const Link& link : std::views::reverse(path)) {
          bypassed_.push_back(link.node);
          if (link.node->is<op::Elementwise>()) chain_.push_back(link);
          for (const Expr& x : link.node->operands) {
            if (Node::of(x).is<op::Broadcast>()) bypassed_.push_back(&Node::of(x));
          }
        }
        return &beneath_casts(*node);
      }
      if (can_be_a_link(*node)) {
        path.push_back({node, 0});
      } else {
        while (!path.empty() && ++path.back().operand == path.back().node->operands.size())
          path.pop_back();
        if (path.empty()) break;
      }
      node = &path.back().node->operand(path.back().operand);
    }
    return nullptr;
  }

  // Whether the matmul has the scores' matrices, or all their rows in one.
  bool pairs_up(const Node& matmul) const {
    const Shape& scores = &matmul == &mixing_ ? matmul.operand(0).shape : matmul.shape;
    return scores[-1] == scores_.shape[-1] &&
           (scores.rank() == 2 || scores[-2] == scores_.shape[-2]);
  }

  Expr untransposed(const Expr& x) {
    const Node& node = through_aliases(Node::of(x));
    const auto* transpose = node.as<op::Transpose>();
    const int rank = node.shape.rank();
    Axes swapped = axis_range(0, rank);
    std::swap(swapped[-2], swapped[-1]);
    if (transpose == nullptr || transpose->order != swapped) return swapaxes(x, -2, -1);
    return pass(Node::of(x)).operands[0];
  }

  // The same views of the 16-bit value that x was widened from, or else x.
  Expr unwidened(const Expr& x) {
    std::vector<const Node*> views;
    const Node* base = &Node::of(x);
    for (; base->is_view(); base = &base->operand(0)) views.push_back(base);
    if (!widens_half(*base)) return x;
    bypassed_.push_back(base);
    Expr narrow = base->operands[0];
    for (const Node* view : std::views::reverse(views)) {
      bypassed_.push_back(view);
      narrow = Node{view->op->for_dtype(narrow.dtype()), narrow.dtype(), view->shape, {narrow}}
                   .into_expr();
    }
    return narrow;
  }

  // If x is a reshape of a broadcast that repeats each matrix, returns that broadcast.
  static const Node* repetition_in(const Expr& x) {
    const Node* node = &Node::of(x);
    while (node->is<op::Reshape>()) node = &node->operand(0);
    if (!node->is<op::Broadcast>() || node->shape.rank() < 3) return nullptr;
    Shape once = node->shape;
    once[-3] = 1;
    const bool repeats =
        once == node->operand(0).shape && once[-2] == x.shape()[-2] && once[-1] == x.shape()[-1];
    return repeats ? node : nullptr;
  }

  // Gives k and v the scores' leading axes, but only one of each run of repeated heads. Returns the
  // length of those runs.
  std::int64_t share_heads(AttentionOperands& x, Shape batch) {
    const Node* keys = repetition_in(x.k);
    const Node* values = repetition_in(x.v);
    std::int64_t group = 1;
    if (keys != nullptr && values != nullptr && keys->shape[-3] == values->shape[-3] &&
        !batch.empty() && batch[-1] % keys->shape[-3] == 0) {
      group = keys->shape[-3];
      batch[-1] /= group;
      for (Expr* each : {&x.k, &x.v}) *each = Expr(beneath_casts(Node::of(*each)).operands[0]);
    }
    for (Expr* each : {&x.k, &x.v}) {
      if (each->shape().rank() > 2)
        *each = reshape(*each, with_last_two(batch, each->shape()[-2], each->shape()[-1]));
    }
    return group;
  }

  // The link's other operand, if that is a number. It then counts as bypassed.
  std::optional<double> number_beside(const Link& link) {
    const std::optional<double> number = known_number(link.other());
    for (const Node* node = &Node::of(link.other()); number; node = &node->operand(0)) {
      bypassed_.push_back(node);
      if (node->operands.empty()) break;
    }
    return number;
  }

  void take_scale(op::AttentionFields& fields) {
    for (; !chain_.empty(); chain_.erase(chain_.begin())) {
      const Link& link = chain_.front();
      const bool divides = link.node->is(Opcode::divide) && link.operand == 0;
      if (!divides && !link.node->is(Opcode::multiply)) return;
      const double number = number_beside(link).value_or(0);
      const double scale = divides ? fields.scale / number : fields.scale * number;
      if (!std::isnormal(static_cast<float>(scale))) return;
      fields.scale = scale;
    }
  }

  // A causal mask lets the kernel skip tiles. Only other masks may follow it.
  void take_causal_mask(op::AttentionFields& fields) {
    for (auto link = chain_.end(); link != chain_.begin();) {
      --link;
      if (!link->node->is(Opcode::where) ||
          number_beside(*link) != -std::numeric_limits<double>::infinity()) {
        return;
      }
      if (value_on_lower_triangle(link->node->operand(0)) != (link->operand == 1)) continue;
      fields.causal = true;
      link = chain_.erase(link);
    }
  }

  Expr through_chain(Expr scores) const {
    for (const auto& [node, place] : chain_) {
      Exprs operands = node->operands;
      for (Expr& x : operands) {
        const Expr own = Node::of(x).is<op::Broadcast>() ? Node::of(x).operands[0] : x;
        x = broadcast_to(is_half(x.dtype()) ? convert(own, scores_.dtype) : own, scores_.shape);
      }
      operands[place] = scores;
      scores = apply_op(node->op, operands);
    }
    return scores;
  }

  const Node& mixing_;
  TensorType scores_ = {f32, {}};
  /// The elementwise ops from the first matmul up to the softmax, without their casts.
  std::vector<Link> chain_;
  std::vector<const Node*> bypassed_;
};

}  // namespace

std::optional<StableForm> written_out_attention(const Node& node) {
  if (!node.is<op::Matmul>() || kind_of(node.dtype) != Kind::floating ||
      !Node::is_absent(node.precise)) {
    return std::nullopt;
  }
  const Shape& shares = node.operand(0).shape;
  if (shares.count() < kFewestScores || shares[-1] < kFewestKeys) return std::nullopt;
  // The gradients of k and v are found key by key, which is slow for a few keys that meet a great
  // many queries, as in a soft codebook.
  constexpr std::int64_t kMostQueriesPerKey = 64;
  if (shares[-2] / kMostQueriesPerKey > shares.count() / shares[-2]) return std::nullopt;
  return AttentionMatcher(node).match();
}

}  // namespace muricea
