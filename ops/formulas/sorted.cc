#include "muricea/ops/formulas/sorted.h"

#include <algorithm>

#include "muricea/ops/creation.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

void require_sortable(const Signature& in) {
  in.require_operands(1);
  in.require_arithmetic(Domain::real);
  in.require_axis(0);
}

// The scalar ops for each element of the operand. A selection reads all of a line, and sorts only
// what it keeps.
double cost_of_sorting(const Node& node) {
  constexpr double kOpsToRead = 8;
  constexpr double kOpsPerDigit = 24;
  const Node& x = node.operand(0);
  const double kept = static_cast<double>(node.shape[-1]) /
                      static_cast<double>(std::max<std::int64_t>(x.shape[-1], 1));
  return kOpsToRead + kOpsPerDigit * static_cast<double>(size_of(x.dtype)) * kept;
}

// The positions that sort each line of the last axis, truncated to the node's shape.
struct SortedPositions {
  bool descending;

  static constexpr std::string_view kName = "argsort";
  static constexpr Traits kTraits = {
      .form = Form::kernel, .is_differentiable = false, .takes_leading_axes = true};
  static constexpr std::tuple kFields = {Field{"descending", &SortedPositions::descending}};

  static TensorType types(const Signature& in) {
    require_sortable(in);
    Shape shape = in[0].shape();
    const Shape& declared = in.declared().shape;
    if (declared.empty() || declared[-1] > shape[-1])
      in.refuse<ShapeError>("its lines do not have enough elements for {}", declared);
    shape[-1] = declared[-1];
    return {i64, shape};
  }

  static int line_axis(const Node& node) { return node.shape.rank() - 1; }
  static double cost(const Node& node) { return cost_of_sorting(node); }
};

// Each line of the last axis in ascending order.
struct SortedValues {
  static constexpr std::string_view kName = "sort";
  static constexpr Traits kTraits = {.form = Form::kernel, .takes_leading_axes = true};

  static TensorType types(const Signature& in) {
    require_sortable(in);
    return in.type(0);
  }

  static Exprs vjp(const Pullback& pullback) {
    const Expr& x = pullback.operand();
    const Expr& gradient = pullback.gradient();
    return {scatter_add(zeros(x.shape(), gradient.dtype()),
                        sorted_positions(x, x.shape()[-1], false), gradient, -1)};
  }

  static Exprs jvp(const Pushforward& pushforward) {
    const Expr& x = pushforward.operand();
    return {take_along_axis(pushforward.tangent(), sorted_positions(x, x.shape()[-1], false), -1)};
  }

  static int line_axis(const Node& node) { return node.shape.rank() - 1; }
  static double cost(const Node& node) { return cost_of_sorting(node); }
};

}  // namespace

Expr sorted_positions(const Expr& x, std::int64_t count, bool descending) {
  Shape shape = x.shape();
  shape[-1] = count;
  return apply_op(SortedPositions{descending}, {x}, TensorType{i64, shape});
}

Expr sorted_values(const Expr& x) { return apply_op(SortedValues{}, {x}); }

}  // namespace muricea
