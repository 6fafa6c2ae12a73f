#include "muricea/tests/support/transforms.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace muricea::test {
namespace {

Exprs floats_among(const Exprs& all) {
  Exprs floats;
  std::ranges::copy_if(all, std::back_inserter(floats),
                       [](const Expr& x) { return !reference::is_integer(x.dtype()); });
  return floats;
}

// Each call with the same values gives the same weights, none of which is 0.
Exprs weights_like(const Exprs& values) {
  std::mt19937_64 random(values.size());
  Exprs weights;
  weights.reserve(values.size());
  for (const Expr& x : values) {
    weights.emplace_back(to_tensor(
        random_array(x.dtype(), {x.shape().begin(), x.shape().end()}, Fill::moderate, random)));
  }
  return weights;
}

// The sum of the real parts of conj(a) · b, and of their sizes.
Exprs inner_product(const Exprs& a, const Exprs& b) {
  Exprs sums(2, zeros({}, f64));
  for (std::size_t i = 0; i < a.size(); ++i) {
    const Expr terms = where(equal(a[i], 0), 0, real(conj(a[i]) * b[i]));
    sums = {sums[0] + sum(terms), sums[1] + sum(abs(terms))};
  }
  return sums;
}

double largest_finite_in(const Array& x) {
  reference::Real largest = 1;
  for (const reference::Value& value : x.values) {
    if (std::isfinite(std::abs(value))) largest = std::max(largest, std::abs(value));
  }
  return static_cast<double>(largest);
}

}  // namespace

GraphFunction by_vmap(GraphFunction f, std::vector<bool> is_mapped) {
  return [f = std::move(f), is_mapped = std::move(is_mapped)](const Exprs& arguments) {
    Exprs mapped;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (is_mapped[i]) mapped.push_back(arguments[i]);
    }
    const auto of_one_item = [&](const Exprs& items) {
      Exprs all = arguments;
      for (std::size_t i = 0, next = 0; i < all.size(); ++i) {
        if (is_mapped[i]) all[i] = items[next++];
      }
      return f(all);
    };
    return vmap(of_one_item, mapped);
  };
}

GraphFunction by_loop(GraphFunction f, std::vector<bool> is_mapped) {
  return [f = std::move(f), is_mapped = std::move(is_mapped)](const Exprs& arguments) {
    const std::int64_t count =
        arguments[std::ranges::find(is_mapped, true) - is_mapped.begin()].shape()[0];
    std::vector<Exprs> columns;
    for (std::int64_t item = 0; item < count; ++item) {
      Exprs all = arguments;
      for (std::size_t i = 0; i < all.size(); ++i) {
        if (is_mapped[i]) all[i] = squeeze(slice(all[i], 0, item, item + 1), 0);
      }
      const Exprs results = f(all);
      columns.resize(results.size());
      for (std::size_t k = 0; k < results.size(); ++k) columns[k].push_back(results[k]);
    }
    Exprs stacked;
    stacked.reserve(columns.size());
    for (const Exprs& column : columns) stacked.push_back(stack(column));
    return stacked;
  };
}

// Each argument is made a part of the results, since a computed one that they lack is refused.
GraphFunction gradients_of(GraphFunction f) {
  return [f = std::move(f)](const Exprs& arguments) {
    const Exprs xs = floats_among(arguments);
    Exprs ys = floats_among(f(arguments));
    for (const Expr& x : xs) ys.push_back(stop_gradient(x));
    return vjp(ys, xs, weights_like(ys));
  };
}

GraphFunction tangents_of(GraphFunction f) {
  return [f = std::move(f)](const Exprs& arguments) {
    const Exprs xs = floats_among(arguments);
    Exprs ys = floats_among(f(arguments));
    const std::size_t count = ys.size();
    for (const Expr& x : xs) ys.push_back(stop_gradient(x));
    ys = jvp(ys, xs, weights_like(xs));
    ys.resize(count);
    return ys;
  };
}

Tensors FunctionRunner::run(const GraphFunction& f, const Tensors& arguments) const {
  Exprs inputs;
  inputs.reserve(arguments.size());
  for (const Tensor& x : arguments) inputs.push_back(input("x", x.dtype(), x.shape()));
  return compile_(Graph(inputs, f(inputs))).run(arguments);
}

testing::AssertionResult FunctionRunner::are_equal(const GraphFunction& found,
                                                   const GraphFunction& expected,
                                                   const Tensors& arguments,
                                                   std::optional<Tolerance> tolerance) const {
  constexpr double kUlpsInTenDigits = 5e5;
  const Tensors actual = run(found, arguments);
  const Tensors wanted = run(expected, arguments);
  if (actual.size() != wanted.size()) return testing::AssertionFailure() << "the counts differ";
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const Array array = to_array(wanted[i]);
    if (auto same =
            matches(actual[i], array,
                    tolerance.value_or(Tolerance{kUlpsInTenDigits, largest_finite_in(array)}));
        !same)
      return same << ", in result " << i;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult FunctionRunner::modes_agree(const GraphFunction& f,
                                                     const Tensors& arguments) const {
  const auto both_products = [&f](const Exprs& inputs) {
    const Exprs xs = floats_among(inputs);
    const Exprs ys = floats_among(f(inputs));
    const Exprs tangents = weights_like(xs);
    Exprs weights = weights_like(ys);
    for (std::size_t i = 0; i < ys.size(); ++i) weights[i] = where(isfinite(ys[i]), weights[i], 0);
    const Exprs forward = inner_product(weights, jvp(ys, xs, tangents));
    const Exprs reverse = inner_product(tangents, vjp(ys, xs, weights));
    return Exprs{stack({forward[0], reverse[0], forward[1] + reverse[1]})};
  };
  const Doubles sums = run(both_products, arguments)[0].to_vector<double>();
  // An infinite slope makes both sums infinite or NaN.
  if (std::isfinite(sums[2]) ? std::abs(sums[0] - sums[1]) <= 1e-11 * (sums[2] + 1)
                             : !std::isfinite(sums[0]) && !std::isfinite(sums[1]))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "jvp gives " << sums[0] << ", and vjp " << sums[1];
}

}  // namespace muricea::test
