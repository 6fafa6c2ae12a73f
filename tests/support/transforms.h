// Functions of Exprs under each transform, and the checks that compare those with one another.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {

using Exprs = std::vector<Expr>;
using Tensors = std::vector<Tensor>;
using GraphFunction = std::function<Exprs(const Exprs&)>;

/// Both apply f to each item along axis 0 of the arguments that are marked, and share the others.
GraphFunction by_vmap(GraphFunction f, std::vector<bool> is_mapped);
GraphFunction by_loop(GraphFunction f, std::vector<bool> is_mapped);

/// The gradients of f's float arguments, or the tangents of its float results, for fixed weights.
GraphFunction gradients_of(GraphFunction f);
GraphFunction tangents_of(GraphFunction f);

/// Runs functions on one target.
class FunctionRunner {
 public:
  explicit FunctionRunner(std::function<Machine(const Graph&)> compile)
      : compile_(std::move(compile)) {}

  Tensors run(const GraphFunction& f, const Tensors& arguments) const;

  /// Without a tolerance the results are f64 or exact, and agree to ten digits of the largest.
  testing::AssertionResult are_equal(const GraphFunction& found, const GraphFunction& expected,
                                     const Tensors& arguments,
                                     std::optional<Tolerance> tolerance = {}) const;

  /// Whether w · jvp(t) equals vjp(w) · t. The results that are not finite are left out.
  testing::AssertionResult modes_agree(const GraphFunction& f, const Tensors& arguments) const;

 private:
  std::function<Machine(const Graph&)> compile_;
};

/// A fixture with a runner for its target.
template <class Base>
class WithRunner : public Base {
 protected:
  const FunctionRunner runner{[this](const Graph& graph) { return this->machine(graph); }};
};

}  // namespace muricea::test
