// Pairs each elementwise op with its reference definition. One table row gives the op its cases in
// every dtype, its accuracy sweep and its kernel's compile test.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "muricea/graph/expr.h"
#include "muricea/tests/support/reference.h"

namespace muricea::test {

/// How the result's dtype follows from the operands' dtype.
enum class Gives : std::uint8_t { same, signed_only, counted, floats, real_part, truth, complex };

struct Function {
  using Real = reference::Real;
  using Value = reference::Value;

  std::string name;
  std::variant<Expr (*)(const Expr&), Expr (*)(const Expr&, const Expr&),
               Expr (*)(const Expr&, const Expr&, const Expr&)>
      op;
  Gives gives;
  /// The allowed error for floats, in ulps. It is 0 if the op is exact.
  double ulps;
  /// The definition for real values, or null if the op takes only integers. Arguments beyond the
  /// op's arity are 0. For `Gives::complex`, `on_complex` stands in its place.
  Real (*on_reals)(Real x, Real y, Real z);
  /// The definition for complex values, or null if the op does not accept them.
  Value (*on_complex)(Value x, Value y, Value z) = nullptr;
  /// The definition for integers, modulo 2⁶⁴, or null if `on_reals` is correct for them too.
  __int128 (*on_integers)(__int128 x, __int128 y) = nullptr;
  /// For a function whose terms may cancel, their size. Errors are in ulps of at least that.
  Real (*terms)(Real x, Real y, Real z) = nullptr;

  /// Whether it has a range of floats to sweep.
  bool is_swept() const { return on_reals != nullptr && gives != Gives::truth && arity() < 3; }
  /// The allowed error for operands of this dtype.
  double ulps_in(DType dtype) const;
  double scale_at(Real x, Real y) const {
    return terms != nullptr ? static_cast<double>(terms(x, y, 0)) : 0;
  }
  std::size_t arity() const { return op.index() + 1; }
  bool takes(DType dtype) const;
  Expr apply(const std::vector<Expr>& operands) const;
  /// The operands have one dtype.
  reference::Array expected(const std::vector<reference::Array>& operands) const;
};

const std::vector<Function>& functions();
const Function& function(const std::string& name);

}  // namespace muricea::test
