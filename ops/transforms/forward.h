// The sweep that carries tangents from chosen nodes forward to outputs.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "muricea/ops/support/pushforward.h"

namespace muricea {

class UnitDirections;

struct Tangent {
  /// It has the value's `tangent_type`. An absent Expr stands for zeros.
  Expr value;
  /// Whether it may be infinite at a finite value.
  bool steep = false;
  /// Whether it is finite everywhere, as the tangents that a caller gives are taken to be.
  bool is_finite = false;
};

/// Returns the tangent of each output, given those of `xs`. The sweep stops at the nodes in
/// `boundary`. Error messages name `caller`, and `directions` is as in `Pushforward`. `units` is
/// given if the tangents are made of its direction.
std::vector<Tangent> sweep_forward(std::string_view caller, std::span<const Expr> outputs,
                                   std::span<const Expr> xs, std::span<const Tangent> tangents,
                                   std::span<const Expr> boundary, std::int64_t directions,
                                   UnitDirections* units = nullptr);

/// The JVP of a node whose VJP is all that is known. A VJP is linear in the incoming gradient, so
/// its own VJP with respect to that gradient is the JVP.
Exprs by_transposing_the_vjp(const Pushforward& pushforward);

}  // namespace muricea
