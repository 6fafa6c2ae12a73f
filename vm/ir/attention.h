// Attention as a backend runs it whole, without storing its scores:
//
//     s      = change(scale · q kᵀ), and -∞ where a query does not see a key
//     peak   = max(s) along the keys, or 0 if that is -∞
//     total  = Σ exp(s - peak), or 1 if that is 0
//     result = exp(s - peak) / total · v
//
// The leading axes are always three: [items, heads, group]. The queries of a group share their keys
// and values.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "muricea/vm/ir/fused.h"

namespace muricea {

/// Queries and keys are counted in 32 bits, with room for an offset.
inline constexpr std::int64_t kLongestAttention = 1 << 29;
inline constexpr std::int64_t kWidestAttention = 256;

struct Attention {
  /// The axes of the maps. The scores have the keys as their last.
  enum Axis : std::uint8_t { item_axis, head_axis, group_axis, position_axis, last_axis };

  /// An input or an output of the instruction, by its number, which several arrays may share. Along
  /// a width the stride is 1.
  struct Array {
    int number;
    IndexMap map;
  };

  /// An elementwise change to the scaled scores, which holds any mask too. The kernel's space is
  /// [items, heads, group, queries, keys]. It has no stores, reductions, shifts or gathers, and its
  /// one `step::Result` gives the scores, in their compute type.
  struct Change {
    Fused steps;
    int changed;
    /// In the backward pass, the step with the derivative of `changed`, unless that is 1 wherever
    /// `changed` is not -∞.
    std::optional<int> slope = {};
  };

  /// The numbers of two dense arrays [items, heads, group, queries], in the compute type.
  struct Statistics {
    int peak;
    int log2_total;
  };

  struct Forward {
    Array result;
    /// These outputs are only there if a backward pass needs them.
    std::optional<Statistics> statistics = {};
    /// The elementwise work that makes k, and v, if they are not in memory, as for a cache of
    /// another dtype. A backend does it only for the keys below `length`. The space is [items,
    /// heads, 1, keys, width], no step is an index, and the one store is to output 0. Its map is
    /// dense, and is also that of the `Array`, whose number then means nothing.
    std::optional<Fused> computed_k = {};
    std::optional<Fused> computed_v = {};
  };

  /// With g for the result's gradient, and p for exp(s - peak) / total:
  ///
  ///     ds = p · (g vᵀ - delta) · slope · scale, and 0 where s is -∞
  ///     dq = ds k        dk = dsᵀ q        dv = pᵀ g
  ///
  /// dk and dv are summed over the group, and no two of their other points share an element.
  struct Backward {
    Array gradient;
    Statistics statistics;
    /// The input with Σ g · result for each query. It is laid out like the statistics.
    int delta;
    Array dq;
    Array dk;
    Array dv;
  };

  /// The dtype of q, k, v, the result and its gradient.
  DType dtype;
  /// [items, heads, group]. No size here or below is 0.
  Shape batch;
  std::int64_t queries;
  std::int64_t keys;
  /// That of q and k, and that of v and the result.
  std::int64_t width;
  std::int64_t value_width;
  double scale;

  Array q;
  /// These two have the stride 0 along the group.
  Array k;
  Array v;

  /// Query i stands at the position p = offset + i. It sees key j if j < length, if j ≤ p when it
  /// is `causal`, and if p - j < window when that is not 0. Keys and values from `length` on have
  /// no effect, even if they are NaN.
  bool causal = false;
  std::int64_t window = 0;
  /// If false, a `total` of 0 stays 0, so that a query that sees no key gives NaN.
  bool blind_gives_zeros = true;
  /// These are i64 of any value, and vary only along the items and the heads.
  std::optional<Array> offset = {};
  std::optional<Array> length = {};
  std::optional<Change> change = {};

  std::variant<Forward, Backward> pass;

  /// The dtype of the result, or of dq, dk and dv, for which the range of f16 would be too small.
  DType output_dtype() const {
    return dtype == f16 && std::holds_alternative<Backward>(pass) ? f32 : dtype;
  }
  /// Returns the work that makes k (0) or v (1), or null if that is in memory.
  const Fused* computed(int operand) const {
    const auto* forward = std::get_if<Forward>(&pass);
    if (forward == nullptr) return nullptr;
    const std::optional<Fused>& steps = operand == 0 ? forward->computed_k : forward->computed_v;
    return steps ? &*steps : nullptr;
  }
};

}  // namespace muricea
