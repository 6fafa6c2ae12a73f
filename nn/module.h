#pragma once

#include <memory>
#include <string>
#include <vector>

#include "muricea/graph/variable.h"
#include "muricea/ops/random.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// Where a model's Variables get their names, which are those of PyTorch's `state_dict`:
/// `Linear(model / "fc1", 784, 256)` makes "fc1.weight" and "fc1.bias". Copies share the list.
class Module {
 public:
  /// Layers draw their first values from `rng`, in a float `dtype`.
  explicit Module(Random rng, DType dtype = f32);

  /// A part of it, whose Variables' names begin with `name` and a dot.
  Module operator/(const std::string& name) const;

  /// A new Variable that is to be trained, of the value's own dtype. A name that is taken is an
  /// error.
  Variable parameter(const std::string& name, const Expr& first_value) const;
  /// A new Variable that is saved but not trained, such as a running mean.
  Variable buffer(const std::string& name, const Expr& first_value) const;

  /// Its own and its parts', in the order in which they were made.
  std::vector<Variable> parameters() const;
  /// The parameters and the buffers.
  std::vector<Variable> variables() const;

  const Random& rng() const&;
  Random rng() const&& { return rng(); }
  DType dtype() const;

 private:
  struct Store;
  Store& store() const;

  std::shared_ptr<Store> store_;
  std::string prefix_;
};

}  // namespace muricea::nn
#pragma GCC visibility pop
