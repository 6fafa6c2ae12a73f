// Random values from Philox4x32-10. Each call is a separate draw, which gives new values on every
// run. They fuse into their users, and the uniform bits are the same on every device.
#pragma once

#include <cstdint>
#include <string>

#include "muricea/graph/expr.h"
#include "muricea/graph/variable.h"

#pragma GCC visibility push(default)
namespace muricea {

/// A generator. A graph that draws from it also updates its state. Copies share the state.
class Random {
 public:
  /// `name` names the state Variable, which is how a checkpoint identifies it.
  explicit Random(std::uint64_t seed, std::string name = "random");

  /// The state, an i64[2] that holds the seed and the number of draws that have been run.
  const Variable& state() const& { return state_; }
  Variable state() const&& { return state_; }

 private:
  Variable state_;
};

/// Floats from 0 up to, but never, 1.
Expr uniform(const Random& rng, const Shape& shape, DType dtype = f32);

/// Floats with mean 0 and variance 1.
Expr normal(const Random& rng, const Shape& shape, DType dtype = f32);

/// Booleans that are true with the probability `p`, which broadcasts to the shape.
Expr bernoulli(const Random& rng, const Shape& shape, const Expr& p = 0.5);

/// i64 values from `low` up to, but never, `high`, each as likely as any other. The bounds are
/// integers that broadcast to the shape. Where tensors make the range empty, the value is `low`.
Expr randint(const Random& rng, const Shape& shape, const Expr& low, const Expr& high);

/// An i64 position along the last axis for each row, drawn with the probabilities
/// `softmax(logits)`.
Expr categorical(const Random& rng, const Expr& logits);

/// The i64 values from 0 to `count` - 1, in random order.
Expr permutation(const Random& rng, std::int64_t count);

}  // namespace muricea
#pragma GCC visibility pop
