// The primitives that every op is made of.
#pragma once

#include <bitset>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "muricea/core/custom_op.h"
#include "muricea/core/layout.h"
#include "muricea/core/opcode.h"
#include "muricea/core/scalar.h"
#include "muricea/graph/expr.h"

namespace muricea {

using AxisSet = std::bitset<kMaxRank>;

namespace op {

struct Input {};

struct Constant {
  Tensor tensor;
};

/// A constant of rank 0, which kernels take as an argument.
struct Literal {
  Scalar value;
};

/// The i64 values 0, 1, 2, … in row-major order.
struct Range {};

/// The operands have the node's shape and, but for a condition, one dtype.
struct Elementwise {
  Opcode opcode;
};

struct Cast {};

// The four views.
struct Reshape {};
/// The operand has the node's rank.
struct Broadcast {};
struct Transpose {
  Axes order;
};
struct Slice {
  int axis;
  std::int64_t start;
  std::int64_t step;
};

/// No operand is empty.
struct Concat {
  int axis;
};

/// Operands: a source and integer indices of the node's shape. Along other axes than `axis` the
/// source has the node's size, or 1.
struct Gather {
  int axis;
  bool from_end;        ///< whether negative indices count from the end, or are errors
  std::string caller;   ///< the public op, for the error
  std::string indexed;  ///< such as "axis 0 of x f32[5,3]"
};

/// The axes stay in the shape, with size 1. In the operand each is longer than that.
struct Reduce {
  Reducer reducer;
  AxisSet axes;
};

/// Operands […, m, k] and […, k, n], with the same batch axes and k > 0.
struct MatMul {};

struct Custom {
  std::shared_ptr<const CustomOp> definition;
};

/// Shows its operands to a host function, and has no value.
struct Probe {
  std::string label;
  std::function<void(const std::vector<Tensor>&)> inspect;
};

}  // namespace op

using Op = std::variant<op::Input, op::Constant, op::Literal, op::Range, op::Elementwise, op::Cast,
                        op::Reshape, op::Broadcast, op::Transpose, op::Slice, op::Concat,
                        op::Gather, op::Reduce, op::MatMul, op::Custom, op::Probe>;

struct Node {
  Op op;
  DType dtype;
  Shape shape;
  std::vector<Expr> operands = {};
  std::string name = {};
  /// Made of C++ numbers alone, so that it yields to the dtype of a tensor that it meets.
  bool weak = false;

  /// Throws if `x` holds nothing.
  static const Node& of(const Expr& x);
  /// Checks nothing: the builders in ops/ do.
  Expr into_expr() &&;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }
  bool is(Opcode opcode) const {
    return is<op::Elementwise>() && as<op::Elementwise>()->opcode == opcode;
  }
  bool is_view() const {
    return is<op::Reshape>() || is<op::Broadcast>() || is<op::Transpose>() || is<op::Slice>();
  }
  const Node& operand(std::size_t i) const { return of(operands[i]); }
  TensorType type() const { return {dtype, shape}; }

 private:
  static void release(const Node* node);
};

Expr literal(const Scalar& value);

/// The value of a literal, or of views of one.
std::optional<Scalar> literal_value(const Node& node);

/// For a view: takes its points to the row-major indices of its operand.
IndexMap view_map(const Node& view);

}  // namespace muricea
