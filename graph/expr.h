#pragma once

#include <iosfwd>
#include <memory>
#include <string>

#include "muricea/core/number.h"
#include "muricea/core/tensor.h"

namespace muricea::detail {
struct Node;
}

#pragma GCC visibility push(default)
namespace muricea {

/// A cheap handle to an immutable node of a graph. Its dtype and shape are known as soon as it is
/// built.
class Expr {
 public:
  /// Makes an empty handle. Using it before assigning to it is an error.
  Expr() = default;

  /// Makes a constant. A Machine uses the values that the tensor has when the Machine is created.
  Expr(const Tensor& tensor);

  /// Makes a number. It keeps double precision until it is combined with a tensor, and then takes
  /// the tensor's dtype.
  template <Arithmetic T>
  Expr(T number) : Expr(Number(number)) {}
  template <std::floating_point T>
  Expr(std::complex<T> number) : Expr(Number(number)) {}
  /// Makes a number from a `Number`, in the same way.
  explicit Expr(Number number);

  /// The element type.
  DType dtype() const;
  /// The size of each axis.
  const Shape& shape() const&;
  Shape shape() const&& { return shape(); }
  /// The name given by `input`, `named` or a Variable, or an empty string.
  const std::string& name() const;

 private:
  friend struct detail::Node;

  std::shared_ptr<const detail::Node> node_;
};

/// Declares a value that the caller supplies on each run. The name appears in messages and files.
Expr input(std::string name, DType dtype, const Shape& shape);

/// The same value with a name, which errors, traces, `explain()` and `to_dot` show.
Expr named(const Expr& x, std::string name);

/// Prints the last few ops and the type, such as `tanh(add(x, 1)): f32[2,3]`.
std::ostream& operator<<(std::ostream& out, const Expr& x);

}  // namespace muricea
#pragma GCC visibility pop
