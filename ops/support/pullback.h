// What a record's `vjp` is given, and what such rules share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "muricea/graph/traversal.h"

namespace muricea {

/// Which elements of a value the loss may ignore, because of a mask, a slice or a gather. Those
/// elements may be NaN even though the loss is finite.
enum class Masked : std::uint8_t {
  nothing,
  /// Some of each row, but never a whole one. Rows run along the last axis that is longer than 1.
  part_of_each_row,
  anything,
};

/// A gradient, and what is known of where it may meet 0 · ∞. See ops/transforms/gradient_guards.h.
struct Gradient {
  /// An absent Expr stands for zeros.
  Expr value;
  /// Whether the gradient may be 0 at a non-finite value while the loss is finite. That happens
  /// below a mask, and where a function saturates.
  bool hides = false;
  /// Whether it may be infinite at a finite value, as below a square root of 0.
  bool steep = false;
  Masked masked = Masked::nothing;
  /// Whether the value is an f32 that is only used once it is rounded to f16, as a layer's sums
  /// are.
  bool is_of_f16 = false;
};

/// The operands that a node's gradient can pass to: all but an annotation's value.
inline std::span<const Expr> differentiated_operands(const Node& node) {
  return std::span(node.operands).subspan(node.is(Form::annotation) ? 1 : 0);
}

/// Offered a gather and its gradient, it says whether it has taken over passing that to the source.
/// See ops/transforms/loops/row_gradients.h.
using RowSink = std::function<bool(const Expr& gather, const Expr& gradient)>;

/// The arguments of a VJP. The VJP returns a gradient for each differentiated operand, with that
/// operand's shape, or an empty Expr for zeros. Both the incoming and the returned gradient of a
/// 16-bit value may be an unrounded f32.
struct Pullback {
  /// The public op in whose name errors are thrown.
  std::string_view caller;
  /// The node that is differentiated.
  const Expr& result;
  /// The incoming gradient of each of the node's results.
  std::span<const Gradient> gradients;
  /// Whether a node depends on a value that the gradient is taken with respect to. The gradients of
  /// other nodes are discarded.
  const NodeTest& varies;
  /// Whether a node is known to hold no infinity, whatever the data. See `is_bounded_by`.
  const NodeTest& is_bounded;
  /// Set within the step of a loop, for the loops inside it.
  const RowSink* rows = nullptr;

  const Node& node() const { return Node::of(result); }
  const Expr& operand(std::size_t i = 0) const { return differentiated_operands(node())[i]; }
  /// The gradient of the only result.
  const Expr& gradient() const { return gradients[0].value; }
};

inline bool carries_gradient(const Node& node) {
  return node.has_several_results() || !is_exact(node.dtype);
}

/// The narrowest dtype to which an intermediate gradient may be rounded. f16 underflows below 6e-8,
/// and many smaller gradients can add up to one that matters. bf16 has the range of f32.
constexpr DType gradient_dtype(DType dtype) { return dtype == f16 ? f32 : dtype; }

/// Conjugates a complex x. That is the only difference between a complex VJP and a real one.
Expr adjoint(const Expr& x);

/// The sum of x over the axes along which `shape` would have to be broadcast to fit it.
Expr sum_to(const Expr& x, const Shape& shape);

/// Returns x's value if x is a known real literal, looking through views, annotations and casts
/// from 16 bits.
std::optional<double> known_number(const Expr& x);

/// Returns a gather's indices as they were before being broadcast.
const Expr& compact_indices(const Node& gather);

}  // namespace muricea
