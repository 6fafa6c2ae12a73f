#include "muricea/bench/cliff_finder/draw.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace bench {

namespace mu = muricea;

Draw::Draw(std::uint64_t seed, std::int64_t most_elements)
    : engine_(seed), elements_(std::llround(most_elements / std::pow(64, fraction()))) {}

double Draw::fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

std::int64_t Draw::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
}

std::int64_t Draw::size(std::int64_t low, std::int64_t high) {
  const double range = static_cast<double>(std::max(low, high) + 1) / static_cast<double>(low);
  return std::max(low, about(static_cast<std::int64_t>(low * std::pow(range, fraction()))));
}

std::int64_t Draw::about(std::int64_t size) {
  if (one_in(2) || size < 8) return std::max<std::int64_t>(size, 1);
  // This keeps the two leading bits: 8, 12, 16, 24 and so on.
  const auto unit = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size)) / 2);
  return size / unit * unit;
}

mu::Shape Draw::shape(std::int64_t rank, std::int64_t count) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(rank);
  for (std::int64_t left = rank; left > 1; --left) {
    // An axis is short, or has up to a little more than its even share of what is left.
    const double share = std::pow(count, 1.25 / static_cast<double>(left));
    sizes.push_back(one_in(4) ? between(2, 8) : size(8, std::llround(share)));
    count /= sizes.back();
  }
  sizes.push_back(about(count));
  mu::Shape shape;
  for (const std::int64_t axis : shuffled(rank)) shape.push_back(sizes[axis]);
  return shape;
}

std::vector<std::int64_t> Draw::shuffled(std::int64_t count) {
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = 1; i < count; ++i) std::swap(order[i], order[between(0, i)]);
  return order;
}

mu::DType Draw::float_dtype() {
  return one_in(2) ? mu::f32 : among({mu::f64, mu::f64, mu::f16, mu::bf16});
}

mu::DType Draw::any_dtype() {
  return one_in(2) ? mu::f32
                   : among({mu::f64, mu::f64, mu::f16, mu::bf16, mu::i32, mu::i64, mu::u8});
}

}  // namespace bench
