#include "muricea/ops/reductions.h"

#include <limits>

#include "muricea/graph/precise.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/softmax.h"
#include "muricea/ops/formulas/statistics.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/checks.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

Axes every_axis(const Expr& x) { return axis_range(0, x.shape().rank()); }

// One call's checked axes. It reduces any tensor of the operand's shape, keeping the axes.
class Reduction {
 public:
  Reduction(std::string_view name, const Expr& x, const Axes& axes, Domain domain = Domain::real)
      : call_(name, x), operand_(x), axes_(call_.axes(axes, x.shape().rank())), kept_(x.shape()) {
    call_.require_arithmetic(domain);
    for (int axis = 0; axis < kept_.rank(); ++axis) {
      if (!axes_[axis]) continue;
      length_ *= kept_[axis];
      long_axes_[axis] = kept_[axis] > 1;
      kept_[axis] = 1;
    }
  }

  std::int64_t length() const { return length_; }
  Expr filled(Number value, DType dtype) const { return full(kept_, value, dtype); }

  Expr operator()(Reducer reducer, const Expr& x) const {
    if (length_ == 0) {
      if (reducer != Reducer::sum && reducer != Reducer::prod) {
        call_.refuse<ShapeError>("an empty axis has no largest or smallest element");
      }
      return filled(reducer == Reducer::prod ? 1 : 0, x.dtype());
    }
    if (length_ == 1) return gives_index(reducer) ? filled(0, i64) : alias(convert(x, x.dtype()));
    return Node{op::Reduce{reducer, long_axes_}, gives_index(reducer) ? i64 : x.dtype(), kept_, {x}}
        .into_expr();
  }

  /// The result dtype of a floating-point reduction of the operand.
  DType float_result() const { return is_exact(operand_.dtype()) ? f32 : operand_.dtype(); }

  /// Computes f(operand, axes) in a float type wide enough for the operand, and rounds once.
  template <class Function>
  Expr in_floats(const Function& f) const {
    Axes axes;
    for (int axis = 0; axis < kept_.rank(); ++axis) {
      if (axes_[axis]) axes.push_back(axis);
    }
    const DType dtype = operand_.dtype();
    if (is_half(dtype)) return cast(f(cast(operand_, f32), axes), dtype);
    if (is_exact(dtype) && size_of(dtype) > 2) return unnamed_float(f(cast(operand_, f64), axes));
    return in_both_precisions(is_exact(dtype) ? unnamed_float(operand_) : convert(operand_, dtype),
                              [&](const Expr& x) { return f(x, axes); });
  }

  Expr finish(const Expr& result, bool keepdims) const {
    Shape shape;
    for (int axis = 0; axis < kept_.rank(); ++axis) {
      if (keepdims || !axes_[axis]) shape.push_back(kept_[axis]);
    }
    return reshape(result, shape);
  }

 private:
  Call call_;
  Expr operand_;
  AxisSet axes_;
  AxisSet long_axes_;
  Shape kept_;
  std::int64_t length_ = 1;
};

Expr plain(Reducer reducer, const Expr& x, const Axes& axes, bool keepdims) {
  const Reduction over(name_of(reducer), x, axes,
                       reducer == Reducer::sum ? Domain::complex : Domain::real);
  if (reducer == Reducer::sum || reducer == Reducer::prod) {
    const bool counts = is_exact(x.dtype()) && x.dtype() != u64;
    return over.finish(over(reducer, counts ? cast(x, i64) : x), keepdims);
  }
  const Expr extreme = over(reducer, in_signed_order(x));
  return over.finish(gives_index(reducer) ? extreme : from_signed_order(extreme, x.dtype()),
                     keepdims);
}

Expr logical(std::string_view name, Reducer reducer, const Expr& x, const Axes& axes,
             bool keepdims) {
  const Reduction over(name, x, axes, Domain::complex);
  return over.finish(over.length() == 0 ? over.filled(reducer == Reducer::min, boolean)
                                        : over(reducer, cast(x, boolean)),
                     keepdims);
}

}  // namespace

Expr sum(const Expr& x, const Axes& axes, bool keepdims) {
  return plain(Reducer::sum, x, axes, keepdims);
}

Expr prod(const Expr& x, const Axes& axes, bool keepdims) {
  return plain(Reducer::prod, x, axes, keepdims);
}

Expr max(const Expr& x, const Axes& axes, bool keepdims) {
  return plain(Reducer::max, x, axes, keepdims);
}

Expr min(const Expr& x, const Axes& axes, bool keepdims) {
  return plain(Reducer::min, x, axes, keepdims);
}

Expr argmax(const Expr& x, const Axes& axes, bool keepdims) {
  return plain(Reducer::argmax, x, axes, keepdims);
}

Expr argmin(const Expr& x, const Axes& axes, bool keepdims) {
  return plain(Reducer::argmin, x, axes, keepdims);
}

Expr any(const Expr& x, const Axes& axes, bool keepdims) {
  return logical("any", Reducer::max, x, axes, keepdims);
}

Expr all(const Expr& x, const Axes& axes, bool keepdims) {
  return logical("all", Reducer::min, x, axes, keepdims);
}

Expr mean(const Expr& x, const Axes& axes, bool keepdims) {
  const Reduction over("mean", x, axes, Domain::complex);
  return over.finish(over.in_floats(row_mean), keepdims);
}

Expr var(const Expr& x, const Axes& axes, bool keepdims) {
  const Reduction over("var", x, axes);
  const auto variance = [](const Expr& wide, const Axes& along) {
    return Moments(wide, along).variance();
  };
  return over.finish(over.in_floats(variance), keepdims);
}

Expr stddev(const Expr& x, const Axes& axes, bool keepdims) {
  const Reduction over("stddev", x, axes);
  const auto deviation = [](const Expr& wide, const Axes& along) {
    return Moments(wide, along).deviation();
  };
  return over.finish(over.in_floats(deviation), keepdims);
}

Expr norm(const Expr& x, const Axes& axes, bool keepdims) {
  const Reduction over("norm", x, axes, Domain::complex);
  return over.finish(over.in_floats(row_norm), keepdims);
}

Expr logsumexp(const Expr& x, const Axes& axes, bool keepdims) {
  const Reduction over("logsumexp", x, axes);
  return over.finish(over.length() == 0 ? over.filled(-std::numeric_limits<double>::infinity(),
                                                      over.float_result())
                                        : over.in_floats(row_logsumexp),
                     keepdims);
}

Expr softmax(const Expr& x, const Axes& axes) {
  return Reduction("softmax", x, axes).in_floats(row_softmax);
}

Expr log_softmax(const Expr& x, const Axes& axes) {
  return Reduction("log_softmax", x, axes).in_floats(row_log_softmax);
}

Expr sum(const Expr& x) { return sum(x, every_axis(x)); }
Expr prod(const Expr& x) { return prod(x, every_axis(x)); }
Expr mean(const Expr& x) { return mean(x, every_axis(x)); }
Expr var(const Expr& x) { return var(x, every_axis(x)); }
Expr stddev(const Expr& x) { return stddev(x, every_axis(x)); }
Expr max(const Expr& x) { return max(x, every_axis(x)); }
Expr min(const Expr& x) { return min(x, every_axis(x)); }
Expr argmax(const Expr& x) { return argmax(x, every_axis(x)); }
Expr argmin(const Expr& x) { return argmin(x, every_axis(x)); }
Expr any(const Expr& x) { return any(x, every_axis(x)); }
Expr all(const Expr& x) { return all(x, every_axis(x)); }
Expr norm(const Expr& x) { return norm(x, every_axis(x)); }
Expr logsumexp(const Expr& x) { return logsumexp(x, every_axis(x)); }

}  // namespace muricea
