#include "muricea/nn/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "muricea/nn/initializers.h"
#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/softmax.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/products.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/signature.h"

namespace muricea::nn {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

bool broadcasts_to(const Shape& small, const Shape& large) {
  for (int axis = -small.rank(); axis < 0; ++axis) {
    if (-axis > large.rank() || (small[axis] != 1 && small[axis] != large[axis])) return false;
  }
  return true;
}

void require_mask(const Call& call, const Expr& mask, const Shape& scores) {
  if (!broadcasts_to(mask.shape(), scores)) {
    call.refuse<ShapeError>("the mask {} does not broadcast to the scores {}", mask.shape(),
                            scores);
  }
  if (mask.dtype() != boolean && kind_of(mask.dtype()) != Kind::floating) {
    call.refuse<TypeError>("the mask is {}; it has to be boolean, or floats to add", mask.dtype());
  }
}

// A softmax that gives zeros for a fully masked row, where a plain one gives NaN in both the value
// and the gradient. The row maximum identifies such rows, so no extra pass is needed.
Expr softmax_or_zeros(const Expr& scores) {
  if (scores.shape()[-1] == 0) return scores;
  const Expr peak = stop_gradient(max(scores, -1, true));
  const Expr blind = equal(peak, kHidden);
  const Expr weights = exp_below(scores, where(blind, 0, peak));
  return weights / where(blind, 1, sum(weights, -1, true));
}

// The operands are q, k, v and perhaps a mask.
struct Attention {
  double scale;
  bool causal;

  static constexpr std::string_view kName = "attention";
  static constexpr Traits kTraits = {.form = Form::composite};
  static constexpr std::tuple kFields = {Field{"scale", &Attention::scale},
                                         Field{"causal", &Attention::causal}};

  static TensorType types(const Signature& in) {
    in.require_operands(3, 4);
    const Expr& q = in[0];
    const Expr& k = in[1];
    const Expr& v = in[2];
    for (const Expr& x : {q, k, v}) {
      require_floats(in, x);
      if (x.shape().rank() < 2) in.refuse<ShapeError>("each needs a length and a width");
    }
    if (q.shape()[-1] != k.shape()[-1]) in.refuse<ShapeError>("q and k differ in width");
    if (k.shape()[-2] != v.shape()[-2]) in.refuse<ShapeError>("k and v differ in length");
    Shape scores = in.broadcast(batch_of(q), batch_of(k));
    Shape shape = in.broadcast(scores, batch_of(v));
    for (const std::int64_t size : {q.shape()[-2], k.shape()[-2]}) scores.push_back(size);
    for (const std::int64_t size : {q.shape()[-2], v.shape()[-1]}) shape.push_back(size);
    in.require_shape(scores);
    if (in.size() == 4) require_mask(in, in[3], scores);
    return {promote(promote(q.dtype(), k.dtype()), v.dtype()), shape};
  }

  Exprs expand(const Exprs& operands) const {
    const Expr& q = operands[0];
    const Expr& k = operands[1];
    const bool has_mask = operands.size() == 4;
    // In 16 bits the scores could overflow, or lose the small differences that softmax depends on.
    const auto wide = [](const Expr& x) { return convert(x, compute_dtype(x.dtype())); };
    Expr scores = matmul(wide(q), swapaxes(wide(k), -2, -1)) * scale;
    if (has_mask) {
      const Expr& mask = operands[3];
      scores = mask.dtype() == boolean ? where(mask, scores, kHidden)
                                       : scores + convert(mask, scores.dtype());
    }
    if (causal) {
      const Shape shape = scores.shape();
      const Expr is_seen = arange(shape[-1]) <= expand_dims(arange(shape[-2]), 1);
      // The last query sees every key, unless there are more keys than queries.
      scores = shape[-1] > shape[-2] ? where(is_seen, scores, kHidden)
                                     : by_cases(is_seen, scores, kHidden);
    }
    const Expr weights = has_mask ? softmax_or_zeros(scores) : softmax(scores);
    return {matmul(convert(weights, promote(q.dtype(), k.dtype())), operands[2])};
  }

  // The items become the first of the axes that broadcast. A mask may not widen the scores, so if
  // it has that axis then q needs it too.
  Exprs vmap(const Batching& batching) const {
    const bool maps_mask = batching.operands.size() == 4 && batching.is_mapped(3);
    Exprs operands = batching.operands;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!batching.is_mapped(i) && (i != 0 || !maps_mask)) continue;
      const int missing = batching.result.shape().rank() - batching.node().operand(i).shape.rank();
      operands[i] = expand_dims(batching.mapped(i), axis_range(1, 1 + missing));
    }
    return {apply_op(*this, operands)};
  }
};

std::int64_t dividing_heads(std::int64_t width, std::int64_t heads) {
  constexpr std::string_view kLayer = "MultiheadAttention";
  check_shape(kLayer, {3, positive_size(kLayer, "width", width)});
  if (width % positive_size(kLayer, "heads", heads) != 0) {
    fail<ShapeError>("{}: a width of {} does not divide into {} heads", kLayer, width, heads);
  }
  return heads;
}

// Rejects an ambiguous mask. A mask [batch, queries, keys] would broadcast its batch axis against
// the heads, and would be silently accepted if the two sizes were equal.
void require_no_guess(const Expr& q, const Expr& mask) {
  const Shape& shape = mask.shape();
  if (shape.rank() <= 2 || shape.rank() > q.shape().rank() || shape[-3] == 1) return;
  Call("MultiheadAttention", q)
      .refuse<ShapeError>(
          "the mask {} could be for each item or for each head; give it an axis for both, as in "
          "[batch, 1, queries, keys]",
          shape);
}

}  // namespace

Expr attention(const Expr& q, const Expr& k, const Expr& v, const AttentionOptions& options) {
  const Exprs given = {q, k, v};
  const Call call("attention", given);
  for (const Expr& x : given) require_floats(call, x);
  if (options.scale && !std::isfinite(*options.scale))
    call.refuse<Error>("the scale {} is not finite", *options.scale);
  const std::int64_t width = q.shape().empty() ? 1 : std::max<std::int64_t>(q.shape()[-1], 1);

  Exprs operands = as_they_meet(call, given);
  if (const auto& mask = options.mask) {
    if (Node::is_absent(*mask)) call.refuse<Error>("the mask is an Expr that was never assigned");
    const DType scores = compute_dtype(promote(operands[0].dtype(), operands[1].dtype()));
    const bool is_added = kind_of(mask->dtype()) == Kind::floating;
    operands.push_back(is_added ? convert(*mask, scores) : *mask);
  }
  return apply_op(Attention{options.scale.value_or(1 / std::sqrt(width)), options.causal},
                  operands);
}

MultiheadAttention::MultiheadAttention(const Module& module, std::int64_t width, std::int64_t heads)
    : heads(dividing_heads(width, heads)),
      in_proj_weight(module.parameter(
          "in_proj_weight", glorot_uniform(module.rng(), {3 * width, width}, module.dtype()))),
      in_proj_bias(module.parameter("in_proj_bias", zeros(3 * width, module.dtype()))),
      out_proj(module / "out_proj", width, width) {
  if (out_proj.bias) out_proj.bias->assign(tensor(module.dtype(), width));
}

Expr MultiheadAttention::operator()(const Expr& q, const Expr& k, const Expr& v,
                                    const AttentionOptions& options) const {
  const std::int64_t width = in_proj_weight.shape()[1];
  for (const Expr& x : {q, k, v}) {
    if (x.shape().rank() < 2 || x.shape()[-1] != width) {
      Call("MultiheadAttention", x).refuse<ShapeError>("it has to end in [length, {}]", width);
    }
  }
  dividing_heads(width, heads);
  if (options.mask) require_no_guess(q, *options.mask);
  // For self-attention, one matmul projects q, k and v together.
  const bool is_one = &Node::of(q) == &Node::of(k) && &Node::of(q) == &Node::of(v);
  const Expr all = is_one ? linear(q, in_proj_weight, in_proj_bias) : Expr();
  const auto by_head = [&](const Expr& x, int number) {
    const auto part = [&](const Expr& three, int axis) {
      return slice(three, axis, number * width, (number + 1) * width);
    };
    Shape split = x.shape();
    split[-1] = heads;
    split.push_back(width / heads);
    const Expr projected =
        is_one ? part(all, -1) : linear(x, part(in_proj_weight, 0), part(in_proj_bias, 0));
    return swapaxes(reshape(projected, split), -3, -2);
  };
  const Expr mixed =
      swapaxes(attention(by_head(q, 0), by_head(k, 1), by_head(v, 2), options), -3, -2);
  Shape joined = sub_shape(mixed.shape(), 0, mixed.shape().rank() - 1);
  joined[-1] = width;
  return out_proj(reshape(mixed, joined));
}

}  // namespace muricea::nn
