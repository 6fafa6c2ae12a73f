#include "muricea/ops/transforms/tangent_terms.h"

#include <algorithm>
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pushforward.h"

namespace muricea {
namespace {

// Returns a finite source as it was before being broadcast along other axes than `axis`, or null.
const Node* compact_source(const TangentTerm& term, int axis) {
  const Node& source = Node::of(term.source);
  const bool is_compact = term.is_finite && source.is<op::Broadcast>() &&
                          source.operand(0).shape[axis] == source.shape[axis];
  return is_compact ? &source.operand(0) : nullptr;
}

TangentTerm end_to_end(const std::vector<TangentTerm>& terms, int axis) {
  if (terms.size() == 1) return terms[0];
  Exprs factors;
  Exprs sources;
  for (const TangentTerm& term : terms) {
    factors.push_back(term.factor);
    sources.push_back(Node::of(term.source).operands[0]);
  }
  const Expr factor = concat(factors, axis);
  return {factor, broadcast_to(concat(sources, axis), factor.shape()), true};
}

}  // namespace

std::vector<TangentTerm> joined_along(const std::vector<TangentTerm>& terms, int axis) {
  std::vector<std::vector<TangentTerm>> families;
  for (const TangentTerm& term : terms) {
    const Node* own = compact_source(term, axis);
    auto family = std::ranges::find_if(families, [&](const std::vector<TangentTerm>& each) {
      const Node* other = compact_source(each[0], axis);
      return own != nullptr && other != nullptr && own->type() == other->type();
    });
    if (family == families.end()) family = families.emplace(family);
    family->push_back(term);
  }
  std::vector<TangentTerm> joined;
  joined.reserve(families.size());
  for (const std::vector<TangentTerm>& family : families)
    joined.push_back(end_to_end(family, axis));
  return joined;
}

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
