#include "muricea/nn/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "muricea/nn/initializers.h"
#include "muricea/nn/support.h"
#include "muricea/ops/attention/attend.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/promotion.h"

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
  if (Node::is_absent(mask)) call.refuse<Error>("the mask is an Expr that was never assigned");
  if (!broadcasts_to(mask.shape(), scores)) {
    call.refuse<ShapeError>("the mask {} does not broadcast to the scores {}", mask.shape(),
                            scores);
  }
  if (mask.dtype() != boolean && kind_of(mask.dtype()) != Kind::floating) {
    call.refuse<TypeError>("the mask is {}; it has to be boolean, or floats to add", mask.dtype());
  }
}

// The leading axes of the result, and how many heads of q share one of k and v.
struct Heads {
  Shape batch;
  std::int64_t group = 1;
};

Heads heads_of(const Call& call, const Expr& q, const Expr& k, const Expr& v) {
  Shape shared = call.broadcast(batch_of(k), batch_of(v));
  const std::int64_t of_queries = q.shape().rank() > 2 ? q.shape()[-3] : 1;
  const std::int64_t of_keys = shared.empty() ? 1 : shared[-1];
  const bool is_grouped = of_keys > 0 && of_keys < of_queries;
  if (is_grouped && of_queries % of_keys != 0) {
    call.refuse<ShapeError>("the {} heads of k and v do not divide the {} of q", of_keys,
                            of_queries);
  }
  if (is_grouped && !shared.empty()) shared[-1] = of_queries;
  return {call.broadcast(batch_of(q), shared), is_grouped ? of_queries / of_keys : 1};
}

// Gives each head of q a head of its own in x, which is k or v.
Expr with_heads_repeated(const Expr& x, std::int64_t group) {
  if (x.shape().rank() == 2 || x.shape()[-3] == 1) return x;
  const Shape heads = {batch_of(x).count(), 1, x.shape()[-2], x.shape()[-1]};
  Shape shape = x.shape();
  shape[-3] *= group;
  return reshape(broadcast_to(reshape(x, heads), {heads[0], group, heads[2], heads[3]}), shape);
}

// Checks an offset or a length, and gives it the rank of the scores.
std::optional<Expr> for_each_head(const Call& call, std::string_view name,
                                  const std::optional<Expr>& given, const Shape& batch) {
  if (!given) return std::nullopt;
  if (Node::is_absent(*given))
    call.refuse<Error>("the {} is an Expr that was never assigned", name);
  if (kind_of(given->dtype()) != Kind::integer)
    call.refuse<TypeError>("the {} is {}; it has to be an integer", name, given->dtype());
  if (!broadcasts_to(given->shape(), batch)) {
    call.refuse<ShapeError>("the {} {} does not broadcast to the leading axes {}", name,
                            given->shape(), batch);
  }
  return expand_dims(cast(as_indices(*given), i64), {-2, -1});
}

bool differs_between_heads(const std::optional<Expr>& x) {
  return x && x->shape().rank() > 2 && x->shape()[-3] > 1;
}

Expr changed_scores(const Call& call, const AttentionOptions& options, Expr scores,
                    const Expr& query_positions) {
  const TensorType type = Node::of(scores).type();
  if (options.score) {
    scores = options.score(scores, cast(query_positions, i32), arange(type.shape[-1], i32));
    if (Node::is_absent(scores))
      call.refuse<Error>("`score` returned an Expr that is not assigned");
    if (kind_of(scores.dtype()) == Kind::complex)
      call.refuse<TypeError>("`score` returned {}; it has to be real", scores.dtype());
    if (!broadcasts_to(scores.shape(), type.shape)) {
      call.refuse<ShapeError>("`score` returned {}, which does not broadcast to the scores {}",
                              scores.shape(), type.shape);
    }
    scores = broadcast_to(convert(scores, type.dtype), type.shape);
  }
  if (!options.mask) return scores;
  const Expr& mask = *options.mask;
  return mask.dtype() == boolean ? where(mask, scores, kHidden)
                                 : scores + convert(mask, type.dtype);
}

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

// Rejects an offset or a length [batch], which would broadcast against the heads in the same way.
void require_no_guess(const Expr& q, std::string_view name, const std::optional<Expr>& given) {
  if (!given || Node::is_absent(*given)) return;
  const Shape& shape = given->shape();
  if (shape.empty() || shape.rank() >= q.shape().rank() - 1 || shape[-1] == 1) return;
  Call("MultiheadAttention", q)
      .refuse<ShapeError>(
          "the {} {} could be for each item or for each head; give it an axis for both, as in "
          "[batch, 1]",
          name, shape);
}

}  // namespace

Expr attention(const Expr& q, const Expr& k, const Expr& v, const AttentionOptions& options) {
  const Exprs given = {q, k, v};
  const Call call("attention", given);
  for (const Expr& x : given) require_floats(call, x);
  if (options.scale && !std::isfinite(*options.scale))
    call.refuse<Error>("the scale {} is not finite", *options.scale);
  if (options.window && *options.window < 1)
    call.refuse<Error>("the window is {}; it has to be at least 1", *options.window);
  for (const Expr& x : given) {
    if (x.shape().rank() < 2) call.refuse<ShapeError>("each needs a length and a width");
  }
  if (q.shape()[-1] != k.shape()[-1]) call.refuse<ShapeError>("q and k differ in width");
  if (k.shape()[-2] != v.shape()[-2]) call.refuse<ShapeError>("k and v differ in length");
  auto [batch, group] = heads_of(call, q, k, v);
  Shape scores = batch;
  for (const std::int64_t size : {q.shape()[-2], k.shape()[-2]}) scores.push_back(size);
  call.require_shape(scores);
  if (options.mask) require_mask(call, *options.mask, scores);

  Exprs met = as_they_meet(call, given);
  const DType dtype = promote(promote(met[0].dtype(), met[1].dtype()), met[2].dtype());
  for (Expr& each : met) each = convert(each, dtype);
  AttentionOperands x = {met[0], met[1], met[2],
                         for_each_head(call, "offset", options.offset, batch),
                         for_each_head(call, "length", options.length, batch)};
  // The queries of a group have to see the same keys.
  if (group > 1 && (differs_between_heads(x.offset) || differs_between_heads(x.length))) {
    x.k = with_heads_repeated(x.k, group);
    x.v = with_heads_repeated(x.v, group);
    group = 1;
  }
  const ScoreFunction change = [&](const Expr& plain, const Expr& query_positions) {
    return changed_scores(call, options, plain, query_positions);
  };
  const double scale = 1 / std::sqrt(std::max<std::int64_t>(q.shape()[-1], 1));
  return attend({.scale = options.scale.value_or(scale),
                 .causal = options.causal,
                 .window = options.window.value_or(0)},
                x, HeadFolding(batch, group), options.score || options.mask ? change : nullptr);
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
  require_no_guess(q, "offset", options.offset);
  require_no_guess(q, "length", options.length);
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
