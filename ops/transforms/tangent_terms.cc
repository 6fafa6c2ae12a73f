#include "muricea/ops/transforms/tangent_terms.h"

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pushforward.h"

namespace muricea {

Expr TangentTerm::guarded_product() const {
  if (known_number(factor) == 1) return source;
  const Expr product = unless_zero(source, factor * source);
  return is_finite ? product : unless_zero(factor, product);
}

std::vector<TangentTerm> TangentTerms::terms() const {
  if (Node::is_absent(whole_)) return terms_;
  return {{ones(whole_.shape(), whole_.dtype()), whole_, is_finite_}};
}

const Expr& TangentTerms::whole() {
  if (!has_factors()) return whole_;
  for (const TangentTerm& term : std::exchange(terms_, {}))
    whole_ = sum_of_terms(whole_, term.guarded_product());
  whole_ = convert(whole_, dtype_);
  return whole_;
}

}  // namespace muricea
