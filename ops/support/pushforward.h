// What a record's `jvp` is given, and what such rules share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "muricea/ops/support/pullback.h"

namespace muricea {

/// The type of a value's tangent. That of a 16-bit value stays in f32 until the caller gets it.
inline TensorType tangent_type(const Expr& x) { return {compute_dtype(x.dtype()), x.shape()}; }

/// The arguments of a JVP. The JVP returns a tangent for each of the node's results, with that
/// result's shape, or an empty Expr for zeros.
///
/// The tangent of a value that is infinite or NaN may be anything. So a rule whose result can be
/// finite although an operand is not has to leave that operand's tangent out.
struct Pushforward {
  /// The public op in whose name errors are thrown.
  std::string_view caller;
  /// The node that is differentiated.
  const Expr& result;
  /// The tangent of each differentiated operand, or an empty Expr for zeros. Not all are empty.
  std::span<const Expr> tangents;
  /// Whether a tangent may be infinite at a finite value, as above a square root of 0.
  bool steep;
  /// For a node with several results, whether the tangent of each is needed.
  const std::vector<bool>& is_wanted;
  /// How many sets of tangents will later be mapped over the graph that is built.
  std::int64_t directions;

  const Node& node() const { return Node::of(result); }
  const Expr& operand(std::size_t i = 0) const { return differentiated_operands(node())[i]; }
  bool has_tangent(std::size_t i) const { return !Node::is_absent(tangents[i]); }
  /// The tangent of an operand, which is never empty.
  Expr tangent(std::size_t i = 0) const;

  /// Applies a linear op to the tangents. Integer operands, such as indices, stay as they are.
  Expr through(Op op) const;
};

/// The sum of two terms of a tangent, either of which may be empty.
Expr sum_of_terms(const Expr& a, const Expr& b);

}  // namespace muricea
