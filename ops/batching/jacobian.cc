// A Jacobian is a JVP or a VJP that is mapped over the rows of an identity matrix.
#include <array>

#include "muricea/graph/loop.h"
#include "muricea/graph/precise.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/batching/exact_zeros.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/named_by_caller.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/transforms/occurrences.h"
#include "muricea/ops/transforms/unit_directions.h"
#include "muricea/ops/transforms/varying_nodes.h"

namespace muricea {
namespace {

// Returns the Jacobian as a matrix, with a row for each element of y.
Expr jacobian_matrix(std::string_view caller, const Expr& y, const Expr& x, DerivativeMode mode) {
  const bool is_forward = mode == DerivativeMode::forward;
  const Expr& seeded = is_forward ? x : y;
  const std::int64_t count = seeded.shape().count();
  const Expr direction = parameter("a direction", {seeded.dtype(), {count}});
  const Expr seed = reshape(direction, seeded.shape());
  Batch batch = {caller, count};
  batch.replace(direction, eye(count, seeded.dtype()));
  UnitDirections units(batch);
  const Expr found = is_forward ? jvp(caller, y, x, seed, units) : vjp(caller, {y}, {x}, {seed})[0];
  const Expr flat = reshape(convert(found, promote(y.dtype(), x.dtype())), {found.shape().count()});
  if (count == 0) return zeros({y.shape().count(), x.shape().count()}, flat.dtype());

  const Expr all = map_with_exact_zeros(batch, flat);
  return is_forward ? transpose(all) : all;
}

// Forward mode takes a pass for each element of x, and reverse mode one for each element of y. Some
// graphs have only one of them: a loop without a bound has no gradient, and a user's derivative
// may have no tangent.
Expr matrix_by_cheaper_mode(std::string_view caller, const Expr& y, const Expr& x) {
  using enum DerivativeMode;
  if (kind_of(y.dtype()) == Kind::complex) return jacobian_matrix(caller, y, x, forward);
  const bool is_tall = x.shape().count() <= y.shape().count();
  try {
    return jacobian_matrix(caller, y, x, is_tall ? forward : reverse);
  } catch (const InternalError&) {
    throw;
  } catch (const MemoryError&) {
    throw;
  } catch (const Error&) {
    return jacobian_matrix(caller, y, x, is_tall ? reverse : forward);
  }
}

Shape jacobian_shape(std::string_view caller, const Expr& y, const Expr& x) {
  const std::array operands = {y, x};
  const Call call(caller, operands);
  if (kind_of(x.dtype()) == Kind::complex) {
    call.refuse<TypeError>("x is complex; make it from two floats, and take their derivatives");
  }
  call.require_rank(y.shape().rank() + x.shape().rank());
  Shape shape = y.shape();
  for (const std::int64_t size : x.shape()) shape.push_back(size);
  call.require_shape(shape);
  return shape;
}

Expr jacobian_for(std::string_view caller, const Expr& y, const Expr& x) {
  const Shape shape = jacobian_shape(caller, y, x);
  return in_both_precisions(
      y, [&](const Expr& each) { return reshape(matrix_by_cheaper_mode(caller, each, x), shape); });
}

}  // namespace

Expr jacobian(const Expr& y, const Expr& x) { return jacobian_for("jacobian", y, x); }

Expr hessian(const Expr& loss, const Expr& x) {
  const Expr slopes = grad_or_absent("hessian", loss, {&x, 1})[0];
  // The gradient of a loss that is linear in x does not hold x, which is no mistake here.
  if (Node::is_absent(slopes) ||
      occurrences("hessian", {&x, 1}, topological_order({&slopes, 1}))[0].empty()) {
    return zeros(jacobian_shape("hessian", x, x), x.dtype());
  }
  return convert(jacobian_for("hessian", slopes, x), x.dtype());
}

}  // namespace muricea
