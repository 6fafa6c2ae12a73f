#include "muricea/tests/random/ops.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "muricea/tests/support/cases/array_definitions.h"
#include "muricea/tests/support/cases/case_writing.h"
#include "muricea/tests/support/cases/order_definitions.h"
#include "muricea/tests/support/every_node.h"

namespace muricea::test::ops {
namespace {

using reference::Value;
using reference::Values;
using Expected = std::function<Array(const Arrays&)>;

std::string with(const std::string& name, const Sizes& numbers) {
  return name + ' ' + to_string(AxisList(numbers));
}

// It only picks elements. Where it picks them by their values, those have to be exact.
Op picking(std::string text, std::function<Expr(const Exprs&)> build, const Expected& expected,
           Real gain = 1) {
  return {std::move(text), std::move(build), [expected, gain](const Knowns& x) {
            return within(expected(arrays_of(x)), x, {.gain = gain});
          }};
}

Op summing(std::string text, std::function<Expr(const Exprs&)> build, const Expected& expected,
           const std::function<Leeway(const Knowns&)>& leeway) {
  return {
      std::move(text), std::move(build),
      [expected, leeway](const Knowns& x) { return within(expected(arrays_of(x)), x, leeway(x)); },
      true};
}

Leeway of_sums(Real terms, Real magnitude) { return {terms, terms * magnitude, true}; }

Leeway of_products(std::int64_t terms, const Known& a, const Known& b) {
  return {terms * (a.magnitude() + b.magnitude()), terms * a.magnitude() * b.magnitude() + 1, true};
}

Leeway of_reduction(const std::string& name, Real n, Real m) {
  if (name == "sum") return of_sums(n, m + 1);
  if (name == "prod") return {n * std::pow(1 + m, n), n * std::pow(1 + m, n)};
  if (name == "mean") return {1, m + 1};
  if (name == "var") return {8 * m, 4 * m * m + 1};
  if (name == "stddev") return {1, m + 1};
  if (name == "norm") return {std::sqrt(n), std::sqrt(n) * m + 1};
  if (name == "logsumexp") return {1, m + std::log(n + 1) + 1};
  return {name == "max" || name == "min" ? 1 : kUnbounded};
}

// From -size to size - 1.
Expr wrapped(const Expr& indices, std::int64_t size) { return indices % (2 * size) - size; }

Array wrapped(const Array& indices, std::int64_t size) {
  return reference::map(i64, {indices}, [size](const Values& x) -> Value {
    return static_cast<Real>(
        (static_cast<std::int64_t>(x[0].real()) % (2 * size) + 2 * size) % (2 * size) - size);
  });
}

Expr start_of(const Exprs& x, int axis, std::int64_t length) {
  return x[1] % (x[0].shape()[axis] - length + 1);
}

std::int64_t start_of(const Arrays& x, int axis, std::int64_t length) {
  const std::int64_t starts = x[0].shape[axis] - length + 1;
  return (whole_numbers(x[1])[0] % starts + starts) % starts;
}

bool may_be_on_the_cut(const Known& x) {
  return std::ranges::any_of(x.array.values, [&x](Value z) {
    return z.real() <= x.error && std::abs(z.imag()) <= x.error;
  });
}

// Whether the result depends on a sign that the reference does not follow: that of a NaN, or of an
// imaginary part that may be zero on a branch cut.
bool turns_on_a_sign(const Function& f, const Knowns& x) {
  if (f.name == "copysign") return !x[1].is_finite();
  return reference::is_complex(x[0].array.dtype) &&
         (f.name == "sqrt" || f.name == "log" || f.name == "pow") && may_be_on_the_cut(x[0]);
}

// The generator's bits have a test of their own. Here they only have to be the same when fused.
Array drawn_alone(const Expr& draw) { return to_array(eval(draw, {.placement = Placement::cpu})); }

Sizes axes_in_order(const Array& x) {
  Sizes order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Array with_axis_moved(const Array& x, int from, int to) {
  Sizes order = axes_in_order(x);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return reference::transpose(x, order);
}

Array with_axes_swapped(const Array& x, int first, int second) {
  Sizes order = axes_in_order(x);
  std::swap(order[first], order[second]);
  return reference::transpose(x, order);
}

Array crossed(const Array& a, const Array& b) {
  const int last = static_cast<int>(a.shape.size()) - 1;
  const auto turned = [last](const Array& x, int by) { return reference::roll(x, -by, last); };
  return reference::map(a.dtype, {turned(a, 1), turned(b, 2), turned(a, 2), turned(b, 1)},
                        [&a](const Values& v) {
                          const Value minuend = reference::multiply(v[0], v[1], a.dtype);
                          return minuend - reference::multiply(v[2], v[3], a.dtype);
                        });
}

Sizes positions_from(std::int64_t start, std::int64_t step, std::int64_t size) {
  Sizes positions;
  for (std::int64_t i = start; i >= 0 && i < size; i += step) positions.push_back(i);
  return positions;
}

Array along_axis(const Array& x, const Array& indices, int axis) {
  return reference::tabulate(x.dtype, indices.shape, [&](Sizes point) {
    point[axis] =
        (static_cast<std::int64_t>(indices.at(point).real()) + x.shape[axis]) % x.shape[axis];
    return x.at(point);
  });
}

Array softmax_of(const Array& x, int axis, bool logarithm) {
  const Array totals = reference::reduce(x.dtype, x, {axis}, true,
                                         [](const Values& row) { return log_sum_exp(row, f64); });
  return reference::map(x.dtype, {x, totals}, [logarithm](const Values& v) {
    return logarithm ? v[0].real() - v[1].real() : std::exp(v[0].real() - v[1].real());
  });
}

Array backwards(Array x) {
  std::ranges::reverse(x.values);
  return x;
}

// NOLINTNEXTLINE(misc-no-recursion): the derivative is called later, by `grad`
Expr reversed_by_custom_op(const Expr& x) {
  return custom(reversal_op(), {x}, [](const Exprs&, const Expr&, const Expr& g) {
    return Exprs{reversed_by_custom_op(g)};
  });
}

template <class T>
T body_result(const Recipe& body, std::function<T(const std::vector<T>&)> Op::* side,
              std::vector<T> leaves, const std::vector<T>& operands) {
  leaves.insert(leaves.end(), operands.begin() + 2, operands.end());
  auto next = leaves.begin();
  return follow(body, side, [&next](const Leaf&) { return *next++; })[body.outputs[0]];
}

}  // namespace

Op number(int value, DType dtype) {
  return picking(
      with("full", {value}),
      BOTH(muricea::cast(value, dtype), reference::cast(Array{i64, {}, {Value(value)}}, dtype)));
}

Op counting(const Sizes& shape, DType dtype) {
  return picking(
      "arange",
      BOTH(muricea::cast(muricea::reshape(arange(reference::count(shape)), shape) % 11, dtype),
           reference::cast(test::counting(i64, shape, 11), dtype)));
}

Op identity(std::int64_t rows, std::int64_t columns, DType dtype) {
  return picking("eye", BOTH(eye(rows, columns, dtype),
                             reference::tabulate(dtype, {rows, columns}, [](const Sizes& at) {
                               return at[0] == at[1] ? 1 : 0;
                             })));
}

Op draw(std::uint64_t seed, const Sizes& shape, DType dtype) {
  return picking("uniform", BOTH(uniform(Random(seed), shape, dtype),
                                 drawn_alone(uniform(Random(seed), shape, dtype))));
}

Op randint(std::uint64_t seed, const Sizes& shape) {
  return picking("randint", BOTH(muricea::randint(Random(seed), shape, -3, 8),
                                 drawn_alone(muricea::randint(Random(seed), shape, -3, 8))));
}

Op categorical(std::uint64_t seed) {
  return picking("categorical",
                 BOTH(muricea::categorical(Random(seed), x[0]),
                      drawn_alone(muricea::categorical(Random(seed), to_tensor(x[0])))),
                 kUnbounded);
}

Op elementwise(const Function& f) {
  // The ends of a range do not show what these do within it.
  const bool is_erratic =
      std::set<std::string>{"equal", "not_equal", "mod", "floor_divide", "lgamma", "digamma"}
          .contains(f.name);
  return {f.name, [&f](const Exprs& x) { return f.apply(x); },
          [&f, is_erratic](const Knowns& x) {
            const DType dtype = x[0].array.dtype;
            Known made = by_trial([&f](const Arrays& given) { return f.expected(given); }, x,
                                  f.ulps_in(dtype) * (reference::is_complex(dtype) ? 2 : 1));
            if (f.terms != nullptr) {
              made.error +=
                  f.ulps * reference::ulp(f.scale_at(-x[0].magnitude(), 0), made.array.dtype);
            }
            const bool is_wild_power =
                f.name == "pow" && (x[1].error > 0 || (dtype == c128 && x[1].magnitude() > 4));
            if ((is_erratic && x[0].error + x.back().error > 0) || is_wild_power ||
                turns_on_a_sign(f, x))
              made.error = kUnbounded;
            return made;
          }};
}

Op cast(DType dtype) {
  return {"cast", [dtype](const Exprs& x) { return muricea::cast(x[0], dtype); },
          [dtype](const Knowns& x) {
            return by_trial(
                [dtype](const Arrays& given) { return reference::cast(given[0], dtype); }, x, 0);
          }};
}

// The reference follows neither the sign of a zero nor the bits of a NaN.
Op bitcast(DType dtype) {
  return {"bitcast", [dtype](const Exprs& x) { return muricea::bitcast(x[0], dtype); },
          [dtype](const Knowns& x) {
            const Array& given = x[0].array;
            Known made = within(same_bytes(given, dtype, given.shape), x, {.gain = kUnbounded});
            if (!reference::is_integer(given.dtype) &&
                (!x[0].is_finite() || std::ranges::count(given.values, Value(0)) > 0))
              made.error = kUnbounded;
            return made;
          }};
}

Op angle() {
  const auto expected = [](const Arrays& x) {
    return reference::map(x[0].dtype == c64 ? f32 : f64, x,
                          [](const Values& z) { return std::arg(z[0]); });
  };
  return {"angle", [](const Exprs& x) { return muricea::angle(x[0]); },
          [expected](const Knowns& x) {
            Known made = by_trial(expected, x, 4);
            if (may_be_on_the_cut(x[0])) made.error = kUnbounded;
            return made;
          }};
}

Op reshape(const Sizes& shape) {
  return picking("reshape", BOTH(muricea::reshape(x[0], shape), reshaped(x[0], shape)));
}

Op broadcast(const Sizes& shape) {
  return picking("broadcast_to",
                 BOTH(broadcast_to(x[0], shape), reference::broadcast_to(x[0], shape)));
}

Op transpose(const Sizes& order) {
  return picking(with("transpose", order),
                 BOTH(muricea::transpose(x[0], order), reference::transpose(x[0], order)));
}

Op slice(int axis, std::int64_t start, std::int64_t step) {
  return picking(
      with("slice", {axis, start, step}),
      BOTH(muricea::slice(x[0], axis, start, step < 0 ? INT64_MIN : INT64_MAX, step),
           reference::select(x[0], axis, positions_from(start, step, x[0].shape[axis]))));
}

Op concat(int axis) {
  return picking(with("concat", {axis}),
                 BOTH(muricea::concat(x, axis), reference::concat(x, axis)));
}

Op shift(const Sizes& offsets, const reference::Rims& rims) {
  return picking(with("shift", offsets), BOTH(muricea::shift(x[0], offsets, border_of(rims)),
                                              reference::shift(x[0], offsets, rims)));
}

Op pad(const Widths& widths) {
  return picking("pad", BOTH(muricea::pad(x[0], widths, 1), padded(x[0], widths, 1)));
}

Op windows(const Slide& s) {
  return picking("windows", BOTH(muricea::windows(x[0], s.size, s.sliding()), slid(x[0], s)));
}

Op flip(int axis) {
  return picking(with("flip", {axis}),
                 BOTH(muricea::flip(x[0], axis), reference::flip(x[0], {axis})));
}

Op roll(std::int64_t shift, int axis) {
  return picking(with("roll", {shift, axis}),
                 BOTH(muricea::roll(x[0], shift, axis), reference::roll(x[0], shift, axis)));
}

Op tile(const Sizes& repeats) {
  return picking(with("tile", repeats),
                 BOTH(muricea::tile(x[0], repeats), reference::tile(x[0], repeats)));
}

Op tril(std::int64_t k) {
  return picking(with("tril", {k}),
                 BOTH(muricea::tril(x[0], k), reference::band(x[0], INT64_MIN, k)));
}

Op triu(std::int64_t k) {
  return picking(with("triu", {k}),
                 BOTH(muricea::triu(x[0], k), reference::band(x[0], k, INT64_MAX)));
}

Op diag(std::int64_t k) {
  return picking(with("diag", {k}), BOTH(muricea::diag(x[0], k), reference::on_diagonal(x[0], k)));
}

Op split(std::int64_t parts, int axis) {
  return picking(
      with("split", {parts, axis}),
      BOTH(muricea::split(x[0], parts, axis).back(),
           reference::slice_from(x[0], axis, -x[0].shape[axis] / parts, x[0].shape[axis] / parts)));
}

Op moveaxis(int from, int to) {
  return picking(with("moveaxis", {from, to}),
                 BOTH(muricea::moveaxis(x[0], from, to), with_axis_moved(x[0], from, to)));
}

Op swapaxes(int first, int second) {
  return picking(with("swapaxes", {first, second}), BOTH(muricea::swapaxes(x[0], first, second),
                                                         with_axes_swapped(x[0], first, second)));
}

Op diagonal(std::int64_t k) {
  return picking(with("diagonal", {k}),
                 BOTH(muricea::diagonal(x[0], k), reference::diagonal(x[0], k)));
}

Op reversal() { return picking("custom", BOTH(reversed_by_custom_op(x[0]), backwards(x[0]))); }

Op reduce(const Reduction& r, const Sizes& axes, bool keepdims) {
  const auto expected = [&r, axes, keepdims](const Arrays& x) {
    const DType dtype = dtype_given(r.result, x[0].dtype);
    return reference::reduce(dtype, x[0], axes, keepdims, [&](const Values& row) {
      return r.of_row(row, reference::is_integer(dtype) ? dtype : x[0].dtype);
    });
  };
  Op op = summing(
      with(r.name, axes),
      [&r, axes, keepdims](const Exprs& x) { return r.op(x[0], axes, keepdims); }, expected,
      [&r, axes](const Knowns& x) {
        Real length = 1;
        for (const std::int64_t axis : axes) length *= x[0].array.shape[axis];
        return of_reduction(r.name, length, x[0].magnitude());
      });
  op.reorders = of_reduction(r.name, 1, 1).scale > 0;
  return op;
}

Op trace() {
  const auto expected = [](const Arrays& x) {
    const Array line = reference::diagonal(x[0], 0);
    const DType dtype = dtype_given(reductions()[0].result, line.dtype);
    return reference::reduce(dtype, line, {std::ssize(line.shape) - 1}, false,
                             [dtype](const Values& row) { return reference::sum(row, dtype); });
  };
  return summing(
      "trace", [](const Exprs& x) { return muricea::trace(x[0]); }, expected,
      [](const Knowns& x) { return of_sums(x[0].array.shape.back(), x[0].magnitude() + 1); });
}

Op diff(int axis) {
  return summing(with("diff", {axis}),
                 BOTH(muricea::diff(x[0], axis), reference::differences(x[0], axis)),
                 [](const Knowns& x) { return of_sums(2, x[0].magnitude() + 1); });
}

Op cross() {
  return summing("cross", BOTH(muricea::cross(x[0], x[1]), crossed(x[0], x[1])),
                 [](const Knowns& x) { return of_products(2, x[0], x[1]); });
}

Op softmax(int axis, bool logarithm) {
  return summing(with(logarithm ? "log_softmax" : "softmax", {axis}),
                 BOTH(logarithm ? log_softmax(x[0], axis) : muricea::softmax(x[0], axis),
                      softmax_of(x[0], axis, logarithm)),
                 [](const Knowns& x) { return Leeway{3, 2 * x[0].magnitude() + 10}; });
}

Op cumsum(int axis) {
  return summing(
      with("cumsum", {axis}), BOTH(muricea::cumsum(x[0], axis), running_sums(x[0], axis)),
      [axis](const Knowns& x) { return of_sums(x[0].array.shape[axis], x[0].magnitude() + 1); });
}

Op top_k(std::int64_t k, int axis, bool largest, bool positions) {
  const Expr TopK::* part = positions ? &TopK::indices : &TopK::values;
  return picking(with("top_k", {k, axis}),
                 BOTH(muricea::top_k(x[0], k, axis, largest).*part,
                      best_of(x[0], k, axis, largest, positions)),
                 positions ? kUnbounded : 1);
}

Op cumprod(int axis) {
  return summing(with("cumprod", {axis}),
                 BOTH(muricea::cumprod(x[0], axis), running_products(x[0], axis)),
                 [axis](const Knowns& x) {
                   return of_reduction("prod", x[0].array.shape[axis], x[0].magnitude());
                 });
}

Op running_extreme(int axis, bool largest) {
  return picking(with(largest ? "cummax" : "cummin", {axis}),
                 BOTH(largest ? cummax(x[0], axis) : cummin(x[0], axis),
                      running_extremes(x[0], axis, largest)));
}

Op sort(int axis, bool positions) {
  return picking(with(positions ? "argsort" : "sort", {axis}),
                 BOTH(positions ? argsort(x[0], axis) : muricea::sort(x[0], axis),
                      in_order(x[0], axis, positions)),
                 positions ? kUnbounded : 1);
}

Op quantile(double q, int axis) {
  return summing(with(q == 0.5 ? "median" : "quantile", {axis}),
                 BOTH(q == 0.5 ? median(x[0], axis, true) : muricea::quantile(x[0], q, axis, true),
                      quantiles(x[0], q, axis)),
                 [](const Knowns& x) { return Leeway{1, x[0].magnitude() + 1}; });
}

Op searchsorted() {
  return picking("searchsorted",
                 BOTH(muricea::searchsorted(muricea::sort(muricea::reshape(x[0], {-1})), x[1]),
                      counts_below(x[0], x[1])),
                 kUnbounded);
}

Op interp() {
  return summing(
      "interp",
      BOTH(muricea::interp(x[0], arange(x[1].shape()[0], x[1].dtype()), x[1]),
           interpolated(x[0], test::counting(x[1].dtype, x[1].shape), x[1])),
      [](const Knowns& x) { return Leeway{2 * x[1].magnitude() + 1, 2 * x[1].magnitude() + 1}; });
}

Op nonzero(std::int64_t size) {
  return picking(
      with("nonzero", {size}),
      BOTH(muricea::nonzero(x[0], size).values, cut_or_padded(nonzero_positions(x[0]), size)),
      kUnbounded);
}

Op unique(std::int64_t size) {
  return picking(
      with("unique", {size}),
      BOTH(muricea::unique(x[0], size).values, cut_or_padded(distinct_values(x[0]), size)),
      kUnbounded);
}

Op matmul() {
  return summing("matmul", BOTH(muricea::matmul(x[0], x[1]), reference::matmul(x[0], x[1])),
                 [](const Knowns& x) { return of_products(x[0].array.shape.back(), x[0], x[1]); });
}

Op einsum(const std::string& equation) {
  return summing(
      "einsum " + equation, BOTH(muricea::einsum(equation, x), reference::einsum(equation, x)),
      [](const Knowns& x) { return of_products(reference::count(x[1].array.shape), x[0], x[1]); });
}

Op stencil(const reference::Rims& rims) {
  return summing(
      "stencil",
      BOTH(muricea::stencil(x[0], x[1], border_of(rims)), correlated(x[0], x[1], rims, x[0].dtype)),
      [](const Knowns& x) {
        return of_products(reference::count(x[1].array.shape), {x[0].array, 1}, x[1]);
      });
}

Op histogram() {
  const auto build = [](const Exprs& x) {
    return muricea::histogram(
        x[0], 4, -2, 2, {.axes = -1, .weights = x.size() > 1 ? std::optional(x[1]) : std::nullopt});
  };
  return summing(
      "histogram", build, [](const Arrays& x) { return counted(x, {-2, -1, 0, 1, 2}); },
      [](const Knowns& x) {
        Leeway leeway = of_sums(x[0].array.shape.back(), x.back().magnitude() + 1);
        if (x[0].error > 0) leeway.gain = kUnbounded;
        return leeway;
      });
}

Op take(int axis) {
  return picking(
      with("take", {axis}),
      BOTH(muricea::take(x[0], wrapped(x[1], x[0].shape()[axis]), axis),
           reference::select(x[0], axis, whole_numbers(wrapped(x[1], x[0].shape[axis])))));
}

Op take_along_axis(int axis) {
  return picking(with("take_along_axis", {axis}),
                 BOTH(muricea::take_along_axis(x[0], wrapped(x[1], x[0].shape()[axis]), axis),
                      along_axis(x[0], wrapped(x[1], x[0].shape[axis]), axis)));
}

Op scatter_add(int axis) {
  return summing(with("scatter_add", {axis}),
                 BOTH(muricea::scatter_add(x[0], wrapped(x[1], x[0].shape()[axis]), x[2], axis),
                      scattered({x[0], wrapped(x[1], x[0].shape[axis]), x[2]}, axis, Keep::sum)),
                 [](const Knowns& x) {
                   return of_sums(1 + reference::count(x[1].array.shape),
                                  x[0].magnitude() + x[2].magnitude() + 1);
                 });
}

Op scatter(int axis, Keep keep) {
  const auto op = keep == Keep::last      ? muricea::scatter
                  : keep == Keep::largest ? scatter_max
                                          : scatter_min;
  const char* name = keep == Keep::last      ? "scatter"
                     : keep == Keep::largest ? "scatter_max"
                                             : "scatter_min";
  return picking(with(name, {axis}),
                 BOTH(op(x[0], wrapped(x[1], x[0].shape()[axis]), x[2], axis),
                      scattered({x[0], wrapped(x[1], x[0].shape[axis]), x[2]}, axis, keep)));
}

Op dynamic_slice(int axis, std::int64_t length) {
  return picking(with("dynamic_slice", {axis, length}),
                 BOTH(muricea::dynamic_slice(x[0], axis, start_of(x, axis, length), length),
                      reference::slice_from(x[0], axis, start_of(x, axis, length), length)));
}

Op dynamic_update_slice(int axis) {
  return picking(
      with("dynamic_update_slice", {axis}),
      BOTH(muricea::dynamic_update_slice(x[0], axis, start_of(x, axis, x[2].shape()[axis]), x[2]),
           reference::with_slice(x[0], axis, start_of(x, axis, x[2].shape[axis]), x[2])));
}

Op repeat(const Recipe& body, int count, bool count_is_fixed) {
  const auto build = [=](const Exprs& x) {
    const LoopStep step = [&](const Exprs& state, const Expr& number) {
      return Exprs{body_result(body, &Op::build, {state[0], number, state[1]}, x), state[0]};
    };
    return muricea::repeat(count_is_fixed ? Expr(count) : x[0], {x[1], x[1]}, step)[0];
  };
  const auto know = [=](const Knowns& x) {
    Known state = x[1];
    Known before = state;
    for (int number = 0; number < count; ++number) {
      Known next =
          body_result(body, &Op::know, {state, Known{{i64, {}, {Value(number)}}}, before}, x);
      if (!state.is_sharp() || !state.is_finite()) next.error = kUnbounded;
      before = std::exchange(state, next);
    }
    return state;
  };
  return {with("repeat", {count}) + " {\n" + to_string(body) + "}", build, know,
          std::ranges::any_of(body.steps, [](const Step& step) { return step.op.reorders; })};
}

}  // namespace muricea::test::ops
