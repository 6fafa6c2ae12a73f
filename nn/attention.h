#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "muricea/core/base/by_name.h"
#include "muricea/nn/dense.h"
#include "muricea/nn/module.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// Options of `attention`. New fields are only ever added at the end.
struct AttentionOptions {
  detail::NameTheFields _ = {};
  /// The mask broadcasts to the scores […, queries, keys]. Booleans are true where a query may
  /// attend to a key; floats are added to the scores.
  std::optional<Expr> mask = std::nullopt;
  /// Whether a query sees only the keys up to its own position.
  bool causal = false;
  /// The factor applied to the scores. The default is 1 / √width.
  std::optional<double> scale = std::nullopt;
  /// An integer: query i stands at the position offset + i, for `causal`, `window` and `score`. It
  /// broadcasts to q's leading axes, so one for each item of [batch, heads, …] is [batch, 1].
  std::optional<Expr> offset = std::nullopt;
  /// An integer that broadcasts in the same way: only so many keys count. The others cost no time,
  /// and have no effect even if they are NaN.
  std::optional<Expr> length = std::nullopt;
  /// A query sees no key that is this many positions or more behind it.
  std::optional<std::int64_t> window = std::nullopt;
  /// Any elementwise change to the scaled scores, made before the mask. It is called once, with all
  /// the scores, and with i32 positions that broadcast to them.
  std::function<Expr(Expr score, Expr query_position, Expr key_position)> score = nullptr;
};

/// Scaled dot-product attention: softmax(q · kᵀ · scale) · v, for q […, queries, width], k […,
/// keys, width] and v […, keys, any]. k and v may have fewer heads (axis -3) than q, if they
/// divide its number. A query that sees no key gives zeros.
Expr attention(const Expr& q, const Expr& k, const Expr& v, const AttentionOptions& options = {});

/// Multi-head attention. It takes and returns […, length, width], so the batch comes first. A mask
/// is [queries, keys], or has all the axes of the scores: […, heads, queries, keys].
struct MultiheadAttention {
  /// Creates the projections in `module`. `heads` must divide `width`.
  MultiheadAttention(const Module& module, std::int64_t width, std::int64_t heads);

  /// Projects q, k and v, applies `attention` for each head, and projects the result.
  Expr operator()(const Expr& q, const Expr& k, const Expr& v,
                  const AttentionOptions& options = {}) const;

  /// The number of attention heads.
  std::int64_t heads;
  Variable in_proj_weight;  ///< [3 · width, width]: for q, k and v
  /// The bias of the input projection, [3 · width].
  Variable in_proj_bias;
  /// The output projection.
  Linear out_proj;
};

}  // namespace muricea::nn
#pragma GCC visibility pop
