#include "muricea/ops/random.h"

#include <array>
#include <limits>
#include <numbers>
#include <utility>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/sorted.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"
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

// The upper 64 bits of the product of two u64, from their 32-bit halves.
Expr upper_product(const Expr& a, const Expr& b) {
  constexpr std::uint64_t kLowHalf = 0xFFFFFFFF;
  if (const auto number = literal_value(Node::of(b)); number && number->fits(u32))
    return ((a >> 32) * b + ((a & kLowHalf) * b >> 32)) >> 32;
  const Expr middle = (a >> 32) * (b & kLowHalf) + ((a & kLowHalf) * (b & kLowHalf) >> 32);
  const Expr other_middle = (a & kLowHalf) * (b >> 32) + (middle & kLowHalf);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (other_middle >> 32);
}

// Gumbel noise, -log(-log(1 - u)). Its large values, which let unlikely classes win, come from u
// near 0. So u is rounded from 63 bits, which gives it a float's full precision there.
Expr gumbel(const Blocks& blocks, DType dtype) {
  const double below_one = dtype == f32 ? 1 - 0x1p-24 : 1 - 0x1p-53;
  const Expr u = cast((blocks.part(0, i64) & INT64_MAX) | 1, dtype) * 0x1p-63;
  return -log(-log1p(-minimum(u, below_one)));
}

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

// The whole block, as a fraction of 128 bits, is multiplied by the size of the range. No value is
// then more likely than another by more than one part in 2⁶⁴, and nothing has to be drawn again.
Expr randint(const Random& rng, const Shape& shape, const Expr& low, const Expr& high) {
  const std::array bounds = {low, high};
  const Call call("randint", bounds);
  for (const Expr& bound : bounds) {
    if (!is_exact(bound.dtype()))
      call.refuse<TypeError>("the bounds are integers, not {}", bound.dtype());
  }
  check_shape("randint", shape);
  if (call.broadcast(call.broadcast(low.shape(), high.shape()), shape) != shape)
    call.refuse<ShapeError>("the bounds do not broadcast to {}", shape);
  const Expr first = promote_to(call, low, i64);
  const Expr end = promote_to(call, high, i64);
  const auto known_first = literal_value(Node::of(first));
  const auto known_end = literal_value(Node::of(end));
  Expr size = cast(maximum(end, first) - first, u64);
  if (known_first && known_end) {
    if (known_first->as<std::int64_t>() >= known_end->as<std::int64_t>()) {
      call.refuse<Error>("the range is empty, since low, {}, is not less than high, {}",
                         *known_first, *known_end);
    }
    size = cast(known_end->as<std::uint64_t>() - known_first->as<std::uint64_t>(), u64);
  }

  const Blocks blocks("randint", rng, shape);
  const Expr upper_bits = cast(blocks.part(0, i64), u64);
  const Expr carries = upper_product(cast(blocks.part(1, i64), u64), size) > ~(upper_bits * size);
  return first + cast(upper_product(upper_bits, size) + carries, i64);
}

// This is the Gumbel-max method, which needs no running sum.
Expr categorical(const Random& rng, const Expr& logits) {
  const Call call("categorical", logits);
  call.require_arithmetic(Domain::real);
  if (logits.shape().empty() || logits.shape()[-1] == 0)
    call.refuse<ShapeError>("the last axis has to hold at least one class");
  const DType dtype = size_of(logits.dtype()) > size_of(f32) ? f64 : f32;
  const Expr wide = cast(logits, dtype);
  // Large logits would round the noise away. Logits of +∞ share all the weight, as in softmax.
  const Expr peak = max(wide, -1, true);
  const Expr relative = where(equal(wide, peak), 0, wide - peak);
  const Expr drawn =
      argmax(relative + gumbel(Blocks("categorical", rng, logits.shape()), dtype), -1);
  // A row with no distribution gives a class that does not exist, which any lookup then refuses.
  return where(reshape(peak, drawn.shape()) > -std::numeric_limits<double>::infinity(), drawn,
               logits.shape()[-1]);
}

// This sorts random 64-bit keys. Ties are too rare to bias the result.
Expr permutation(const Random& rng, std::int64_t count) {
  return sorted_positions(Blocks("permutation", rng, {count}).part(0, i64), count, false);
}

}  // namespace muricea
