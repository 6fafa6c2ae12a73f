// A tangent as a sum of products, for when many directions are mapped over one JVP.
//
// An elementwise op only scales each element of a tangent. So after a run of such ops the tangent
// is Σ factor · source, where the sources are the tangents that entered the run. The factors do not
// depend on the direction, and so are computed once, and only the last products for each direction.
#pragma once

#include <utility>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

struct TangentTerm {
  Expr factor;
  Expr source;
  /// Whether the source is known to be finite, and so is cancelled by a factor of 0 with no guard.
  bool is_finite;

  /// The product, which is 0 wherever one of the two is.
  Expr guarded_product() const;
};

/// The tangent of one value: zeros, a plain Expr, or a sum of terms.
class TangentTerms {
 public:
  TangentTerms() = default;
  /// `is_finite` is as for a term's source.
  TangentTerms(Expr whole, bool is_finite) : whole_(std::move(whole)), is_finite_(is_finite) {}
  TangentTerms(std::vector<TangentTerm> terms, DType dtype)
      : terms_(std::move(terms)), dtype_(dtype) {}

  bool is_finite() const { return is_finite_; }
  bool has_factors() const { return !terms_.empty(); }
  /// A plain Expr is one term, with a factor of 1.
  std::vector<TangentTerm> terms() const;
  /// Adds up the terms, whose sum then takes their place. It is empty for zeros.
  const Expr& whole();

 private:
  Expr whole_;
  bool is_finite_ = false;
  std::vector<TangentTerm> terms_;
  DType dtype_ = f32;
};

}  // namespace muricea
