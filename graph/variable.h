#pragma once

#include <string>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// A value that outlives runs, such as a weight. Graphs read it as an Expr and change it by
/// updates, and it stays on the device that last computed it. Copies are handles to the same one.
class Variable {
 public:
  /// Makes an empty handle. Using it before assigning another Variable to it is an error.
  Variable() = default;

  /// Starts as a copy of `value`. Messages show the name, and checkpoints store it.
  explicit Variable(const Tensor& value, std::string name = {});
  /// Starts as the value of an expression without inputs. Random draws are reserved at once, but
  /// many of them are computed only when they are needed, so not if a checkpoint is loaded first.
  explicit Variable(const Expr& value, std::string name = {});

  /// The element type.
  DType dtype() const;
  /// The size of each axis.
  const Shape& shape() const&;
  Shape shape() const&& { return shape(); }
  /// The name given at construction, which may be empty.
  const std::string& name() const;

  /// Returns a copy of the value on the host, waiting for the device if necessary.
  Tensor value() const;
  /// Copies a tensor of the same dtype and shape. Waits for runs that are updating the variable.
  void assign(const Tensor& value) const;
  /// Assigns the value of an expression without inputs.
  void assign(const Expr& value) const;

  /// Reads the Variable in a graph, giving its value at the start of each run.
  operator Expr() const;

 private:
  friend class Graph;

  Expr node_;
};

/// Gives a Variable a new value, of the same dtype and shape, at the end of each run.
struct Update {
  Variable variable;
  Expr value;
};

}  // namespace muricea
#pragma GCC visibility pop
