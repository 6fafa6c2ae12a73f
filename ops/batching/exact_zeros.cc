#include "muricea/ops/batching/exact_zeros.h"

#include <functional>

#include "muricea/ops/batching/sweep.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/loops.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"

namespace muricea {
namespace {

// `plain` has ordinary matmuls, and `map` builds the same values for a batch. Derivatives of the
// results are those of `plain`, so that they pay for no branch.
Exprs exact_where_needed(const Exprs& plain, Batch batch,
                         const std::function<Exprs(const Batch&)>& map) {
  GuardedMatmuls met = GuardedMatmuls::none;
  batch.guarded_matmuls = &met;
  Exprs exact = map(batch);
  if (met == GuardedMatmuls::none) return plain;
  if (met == GuardedMatmuls::large) {
    Expr has_nan = false;
    for (const Expr& x : plain) has_nan = logical_or(has_nan, any(isnan(x)));
    exact = cond(has_nan, [&] { return map(batch); }, [&] { return plain; });
  }
  for (std::size_t i = 0; i < plain.size(); ++i) exact[i] = refined(plain[i], exact[i]);
  return exact;
}

}  // namespace

Expr map_with_exact_zeros(const Batch& batch, const Expr& derivative) {
  const auto map = [&derivative](const Batch& each) {
    return Exprs{each.mapped(map_over(each, {&derivative, 1})[0], derivative.shape())};
  };
  return exact_where_needed(map(batch), batch, map)[0];
}

// Only the batching rules tell a matmul of tangents from one of values, at any depth of loops. So
// the direction is mapped as a batch of one.
Exprs with_exact_zeros(std::string_view caller, Exprs derivatives, const Exprs& seeds) {
  Batch batch = {caller, 1};
  for (const Expr& x : seeds) batch.replace(x, reshape(x, batch.shape_for(x.shape())));
  Exprs plain = derivatives;
  std::erase_if(plain, Node::is_absent);
  const auto map = [&plain](const Batch& each) {
    Exprs all = map_over(each, plain);
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = reshape(all[i], plain[i].shape());
    return all;
  };
  const Exprs exact = exact_where_needed(plain, batch, map);
  auto next = exact.begin();
  for (Expr& x : derivatives) {
    if (!Node::is_absent(x)) x = *next++;
  }
  return derivatives;
}

}  // namespace muricea
