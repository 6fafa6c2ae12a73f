#include "muricea/ops/random.h"

#include <numbers>
#include <utility>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/sorted.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// One draw: a Philox block for each element.
class Blocks {
 public:
  Blocks(std::string_view op, const Random& rng, const Shape& shape) {
    check_shape(op, shape);
    const Expr stream = apply_op(op::Draw{}, {rng.state()});
    operands_ = {broadcast_to(squeeze(slice(rng.state(), 0, 0, 1)), shape),
                 broadcast_to(stream, shape), Node{op::Range{}, i64, shape}.into_expr()};
  }

  Expr part(int number, DType dtype) const {
    return Node{op::Philox{number}, dtype, operands_[0].shape(), operands_}.into_expr();
  }

 private:
  std::vector<Expr> operands_;
};

}  // namespace

Random::Random(std::uint64_t seed, std::string name)
    : state_(tensor<std::int64_t>({2}, {static_cast<std::int64_t>(seed), 0}), std::move(name)) {}

Expr uniform(const Random& rng, const Shape& shape, DType dtype) {
  require_float("uniform", dtype);
  Expr wide = Blocks("uniform", rng, shape).part(0, compute_dtype(dtype));
  if (!is_narrow(dtype)) return wide;
  // Truncate, since rounding to 16 bits could give exactly 1.
  const double steps = dtype == f16 ? 2048 : 256;
  return cast(floor(wide * steps) / steps, dtype);
}

// This is the Box-Muller transform.
Expr normal(const Random& rng, const Shape& shape, DType dtype) {
  require_float("normal", dtype);
  const Blocks blocks("normal", rng, shape);
  const Expr radius = sqrt(-2 * log(1 - blocks.part(0, compute_dtype(dtype))));
  return cast(radius * cos(2 * std::numbers::pi * blocks.part(1, compute_dtype(dtype))), dtype);
}

Expr bernoulli(const Random& rng, const Shape& shape, const Expr& p) {
  const Call call("bernoulli", p);
  call.require_arithmetic(Domain::real);
  check_shape("bernoulli", shape);
  if (call.broadcast(p.shape(), shape) != shape) {
    call.refuse<ShapeError>("the probabilities do not broadcast to {}", shape);
  }
  if (const auto number = literal_value(Node::of(p));
      number && !is_fraction(number->as<double>())) {
    call.refuse<Error>("a probability is from 0 to 1");
  }
  // Draw in f64, since with the 24 bits of an f32 any smaller probability would act as 2⁻²⁴.
  return Blocks("bernoulli", rng, shape).part(0, f64) < p;
}

// This sorts random 64-bit keys. Ties are too rare to bias the result.
Expr permutation(const Random& rng, std::int64_t count) {
  return sorted_positions(Blocks("permutation", rng, {count}).part(0, i64), count, false);
}

}  // namespace muricea
