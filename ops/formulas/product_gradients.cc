#include "muricea/ops/formulas/product_gradients.h"

#include "muricea/ops/elementwise.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

const Node& beneath_views_and_casts(const Expr& x) {
  const Node* node = &beneath_views(x);
  while (node->is<op::Cast>()) node = &beneath_views(node->operands[0]);
  return *node;
}

}  // namespace

const Node& beneath_views(const Expr& x) {
  const Node* node = &Node::of(x);
  while (node->is_view()) node = &node->operand(0);
  return *node;
}

DType unwidened_dtype(const Expr& x) {
  const Node& base = beneath_views(x);
  return widens_half(base) ? base.operand(0).dtype : x.dtype();
}

bool may_be_data(const Expr& other, const Expr& own, const Pullback& pullback) {
  const Node& source = beneath_views_and_casts(other);
  const bool is_weight = source.is<op::Variable>() && pullback.varies(source) &&
                         !beneath_views_and_casts(own).is<op::Variable>();
  return !is_exact(source.dtype) && !is_weight;
}

Expr finite_where_unused(const Expr& x, const Expr& is_used) {
  const Expr narrow = convert(x, unwidened_dtype(x));
  return convert(where(logical_or(is_used, isfinite(narrow)), narrow, 0), x.dtype());
}

bool may_be_infinite(const Expr& other, const Expr& own, const Pullback& pullback) {
  const Node& source = beneath_views_and_casts(other);
  if (!source.is_given()) return !pullback.is_bounded(source);
  return beneath_views_and_casts(own).is_given() ||
         (!source.is<op::Variable>() && !pullback.varies(source));
}

Expr f16_gradient_scale(const Expr& g) {
  const Expr largest = cast(max(where(isfinite(g), abs(g), 0)), f64);
  return stop_gradient(cast(pow(2, minimum(15 - ceil(log2(largest)), 126)), f32));
}

}  // namespace muricea
