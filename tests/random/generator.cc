#include "muricea/tests/random/generator.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "muricea/tests/random/ops.h"
#include "muricea/tests/random/shrink.h"

namespace muricea::test {
namespace {

constexpr std::int64_t kMostElements = 8000;
// With gradients, leaves count as this uncertain. That keeps jumps and poles out of the
// differences.
constexpr Real kDoubt = 0x1p-21;

/// The place of a step. A step that is given up is its first operand.
using Place = std::size_t;

// NOLINTBEGIN(misc-no-recursion): for the bodies of loops, two deep
class Generator {
 public:
  Generator(std::mt19937_64& random, bool has_gradient, int depth)
      : random_(random), depth_(depth) {
    recipe_.has_gradient = has_gradient;
  }

  Recipe whole_graph() {
    const std::int64_t most = below(3) == 0 ? kMostElements : 400;
    Sizes shape(1 + below(below(8) == 0 ? 6 : 3));
    do {
      for (std::int64_t& size : shape)
        size = one_of<std::int64_t>({1, 2, 3, 4, 5, 8, 16, 17, 32, 36, 65, 256, 300});
    } while (reference::count(shape) > most);
    Places made = {fresh(shape, any_dtype())};
    for (int steps = 3 + below(14); steps > 0; --steps) {
      // Mostly the latest, so that chains grow.
      made.push_back(any_step(below(4) == 0 ? one_of(made) : made.back()));
    }
    std::ranges::copy_if(made, std::back_inserter(recipe_.outputs),
                         [this](Place) { return below(5) == 0; });
    recipe_.outputs.push_back(made.back());
    return recipe_;
  }

 private:
  int below(std::int64_t bound) {
    return static_cast<int>(random_() % static_cast<std::uint64_t>(bound));
  }
  bool coin() { return below(2) == 0; }
  template <class T>
  const T& one_of(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }

  DType dtype(Place x) const { return knowns_[x].array.dtype; }
  Sizes shape(Place x) const { return knowns_[x].array.shape; }
  int rank(Place x) const { return knowns_[x].rank(); }
  bool is_real_float(Place x) const {
    return !reference::is_integer(dtype(x)) && !reference::is_complex(dtype(x));
  }
  DType any_dtype() {
    return recipe_.has_gradient ? f64 : below(3) == 0 ? f32 : one_of(kAllDtypes);
  }

  Place add_leaf(const Known& known, Leaf::Kind kind = Leaf::Kind::input) {
    recipe_.steps.push_back({Leaf{known.array, kind}});
    knowns_.push_back(known);
    return knowns_.size() - 1;
  }

  Place add(const Op& op, const Places& operands) {
    Knowns given;
    for (const Place x : operands) given.push_back(knowns_[x]);
    Known made = op.know(given);
    const bool suits_gradients =
        made.is_finite() && made.magnitude() < 1e4 && made.array.dtype != f32;
    const bool is_kept = made.is_sharp() && std::ssize(made.array.values) <= kMostElements &&
                         (!recipe_.has_gradient || suits_gradients);
    if (!is_kept && !operands.empty()) return operands[0];
    recipe_.steps.push_back({{}, op, operands});
    knowns_.push_back(std::move(made));
    return knowns_.size() - 1;
  }

  Place fresh(const Sizes& shape, DType dtype) {
    const bool is_wild = !recipe_.has_gradient && below(10) == 0;
    Array array = random_array(dtype, shape, is_wild ? Fill::wild : Fill::moderate, random_);
    // Sums of whole numbers are exact, so that any op may follow them.
    if (!recipe_.has_gradient && !is_wild && coin()) {
      for (reference::Value& x : array.values) x = {std::round(x.real()), std::round(x.imag())};
    }
    return add_leaf({array, recipe_.has_gradient && dtype == f64 ? kDoubt : 0},
                    static_cast<Leaf::Kind>(std::max(0, below(7) - 3)));
  }

  // It has that dtype, and broadcasts to the shape.
  Place partner(Sizes shape, DType wanted) {
    Places fitting;
    for (Place x = 0; x < knowns_.size(); ++x) {
      const Sizes& own = knowns_[x].array.shape;
      if (own.size() <= shape.size() && std::equal(own.rbegin(), own.rend(), shape.rbegin(),
                                                   [](auto a, auto b) { return a == b || a == 1; }))
        fitting.push_back(x);
    }
    const int kind = below(16);
    if (kind < 9 && !fitting.empty()) {
      const Place x = one_of(fitting);
      const Place converted = dtype(x) == wanted ? x : add(ops::cast(wanted), {x});
      if (dtype(converted) == wanted) return converted;
    }
    if (kind == 9) return add(ops::number(one_of<int>({0, 1, 2, 3, -1}), wanted), {});
    if (kind == 10) return add(ops::counting(shape, wanted), {});
    if (kind == 11 && shape.size() == 2) return add(ops::identity(shape[0], shape[1], wanted), {});
    if (kind == 12 && depth_ == 0 && (wanted == f32 || wanted == f64))
      return add(ops::draw(random_(), shape, wanted), {});
    if (kind == 12 && depth_ == 0 && wanted == i64) return add(ops::randint(random_(), shape), {});
    for (std::int64_t& size : shape) size = below(3) == 0 ? 1 : size;
    return fresh(shape, wanted);
  }

  Place exactly(const Sizes& wanted, DType dtype) {
    if (coin() || reference::count(wanted) > kMostElements) return fresh(wanted, dtype);
    return add(ops::broadcast(wanted), {partner(wanted, dtype)});
  }

  Place elementwise(Place x) {
    const auto common =
        one_of<std::string>({"add", "subtract", "multiply", "relu", "tanh", "maximum", "where"});
    const auto bitwise = one_of<std::string>(
        {"bitwise_not", "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"});
    const bool takes_bits = reference::is_integer(dtype(x)) && coin();
    const Function& f =
        below(3) == 0 ? function(takes_bits ? bitwise : common) : one_of(functions());
    if (!f.takes(dtype(x))) return x;
    Places operands = {x};
    while (operands.size() < f.arity()) operands.push_back(partner(shape(x), dtype(x)));
    const Place made = add(ops::elementwise(f), operands);
    return dtype(made) == boolean && below(4) > 0 ? add(ops::cast(dtype(x)), {made}) : made;
  }

  Place reduced(Place x, bool keepdims) {
    const Reduction& reduction = coin() ? reductions()[0] : one_of(reductions());
    if (reference::is_complex(dtype(x)) && !reduction.takes_complex) return x;
    Sizes axes = {coin() ? rank(x) - 1 : below(rank(x))};
    if (const int other = below(rank(x)); other != axes[0] && below(3) == 0) axes.push_back(other);
    return add(ops::reduce(reduction, axes, keepdims), {x});
  }

  Place less(Place x, Place other) {
    other = dtype(other) == dtype(x) ? other : add(ops::cast(dtype(x)), {other});
    return dtype(other) == dtype(x) && dtype(x) != boolean
               ? add(ops::elementwise(function("subtract")), {x, other})
               : x;
  }

  reference::Rims rims(std::size_t count) {
    reference::Rims all(count);
    for (reference::Rim& rim : all) rim = {one_of(reference::kEveryBeyond), below(2)};
    return all;
  }

  Place shifted(Place x) {
    Sizes offsets(1 + below(rank(x)));
    for (std::int64_t& offset : offsets)
      offset = one_of<std::int64_t>({-12, -2, -1, -1, 0, 0, 1, 1, 3});
    return add(ops::shift(offsets, rims(offsets.size())), {x});
  }

  Place multiplied(Place x, std::int64_t columns) {
    Sizes other = {shape(x).back(), columns};
    if (dtype(x) == boolean || reference::count(other) > 4 * kMostElements) return x;
    if (rank(x) > 2 && reference::count(other) < 500 && coin())
      other.insert(other.begin(), shape(x)[rank(x) - 3]);
    return add(ops::matmul(), {x, exactly(other, dtype(x))});
  }

  Place looped(Place x) {
    if (depth_ == 2 || shape(x).size() > 6) return x;
    Generator inside(random_, recipe_.has_gradient, depth_ + 1);
    Place last = inside.add_leaf(knowns_[x]);
    inside.add_leaf({{i64, {}, {1}}});
    inside.add_leaf(knowns_[x]);
    const int count = one_of<int>({0, 1, 2, 3, 3, 5, 9});
    Places operands = {add_leaf({{i32, {}, {reference::Value(count)}}}), x,
                       partner(shape(x), dtype(x))};
    inside.add_leaf(knowns_[operands.back()]);
    for (int steps = 1 + below(4); steps > 0; --steps) last = inside.step_in_place(last);
    last = inside.add(ops::cast(dtype(x)), {last});
    if (inside.dtype(last) != dtype(x)) return x;

    for (Place each = 4; each < inside.knowns_.size(); ++each) {
      if (const auto& leaf = inside.recipe_.steps[each].leaf)
        operands.push_back(add_leaf(inside.knowns_[each], leaf->kind));
    }
    const Place made = add(
        ops::repeat({inside.recipe_.steps, {last}}, count, recipe_.has_gradient || below(3) > 0),
        operands);
    return made == operands[0] ? x : made;
  }

  // One that keeps the shape.
  Place step_in_place(Place x) {
    const int axis = below(rank(x));
    switch (below(21)) {
      case 0:
      case 1: return less(x, reduced(x, true));
      case 2: return shifted(x);
      case 3:
      case 4: return less(x, shifted(x));
      case 5: return looped(x);
      case 6: return multiplied(x, shape(x).back());
      case 7: return add(ops::cast(any_dtype()), {x});
      case 8:
        return is_real_float(x) ? add(ops::softmax(axis, coin()), {x})
                                : add(ops::cumsum(axis), {x});
      case 9: return below(3) == 0 ? add(ops::reversal(), {x}) : add(ops::cumsum(axis), {x});
      case 10: return add(ops::take_along_axis(axis), {x, exactly(shape(x), i64)});
      case 11: return dtype(x) == boolean ? x : stencilled(x);
      case 20: return moved_in_place(x, axis);
      default: return elementwise(x);
    }
  }

  Place moved_in_place(Place x, int axis) {
    const int kind = below(4);
    if (kind == 0) return add(ops::flip(axis), {x});
    if (kind == 1) return add(ops::roll(below(41) - 20, axis), {x});
    if (kind == 2 && rank(x) > 1) return add((coin() ? ops::tril : ops::triu)(below(5) - 2), {x});
    Sizes part = shape(x);
    part[axis] = 1 + below(part[axis]);
    return add(ops::dynamic_update_slice(axis), {x, fresh({}, i64), exactly(part, dtype(x))});
  }

  Place resized(Place x, int axis) {
    const int kind = below(5);
    if (kind == 0)
      return add(ops::dynamic_slice(axis, 1 + below(shape(x)[axis])), {x, fresh({}, i64)});
    if (kind == 1 && rank(x) > 1) return add(ops::diagonal(below(shape(x).back())), {x});
    if (kind == 2) return add(ops::split(std::gcd(shape(x)[axis], 12), axis), {x});
    if (kind < 4 && rank(x) == 1 && shape(x)[0] < 80) return add(ops::diag(below(5) - 2), {x});
    Sizes repeats(rank(x), 1);
    repeats[axis] = 2 + below(2);
    repeats[below(rank(x))] = 2;
    return add(ops::tile(repeats), {x});
  }

  // The other operand has some of x's letters and perhaps one more, and the result has some of all.
  Place contracted(Place x) {
    const std::string own = std::string("abcdefgh").substr(0, rank(x));
    std::string other;
    std::string result;
    Sizes sizes;
    for (int axis = 0; axis <= std::min(rank(x), kMaxRank - 1); ++axis) {
      const auto letter = static_cast<char>('a' + axis);
      const bool is_shared = coin();
      if (is_shared) {
        const int place = below(std::ssize(other) + 1);
        other.insert(other.begin() + place, letter);
        sizes.insert(sizes.begin() + place, axis < rank(x) ? shape(x)[axis] : 3);
      }
      if (is_shared ? coin() : axis < rank(x))
        result.insert(result.begin() + below(std::ssize(result) + 1), letter);
    }
    if (dtype(x) == boolean) return x;
    return add(ops::einsum(own + ',' + other + "->" + result), {x, exactly(sizes, dtype(x))});
  }

  Place combined(Place x, int axis) {
    if (dtype(x) == boolean) return x;
    if (shape(x).back() == 3) return add(ops::cross(), {x, exactly(shape(x), dtype(x))});
    if (rank(x) > 1 && coin()) return add(ops::trace(), {x});
    return shape(x)[axis] > 1 ? add(ops::diff(axis), {x}) : x;
  }

  // The result is of another dtype.
  Place converted(Place x) {
    if (reference::is_complex(dtype(x))) return add(ops::angle(), {x});
    if (is_real_float(x) && knowns_[x].is_finite() && coin())
      return add(ops::categorical(random_()), {x});
    std::vector<DType> as_wide = kAllDtypes;
    std::erase_if(as_wide, [&](DType other) {
      return size_of(other) != size_of(dtype(x)) || other == boolean || other == c64;
    });
    return dtype(x) == boolean ? x : add(ops::bitcast(one_of(as_wide)), {x});
  }

  Place stencilled(Place x) {
    const Sizes taps(std::min(rank(x), 1 + below(2)), 3);
    return add(ops::stencil(rims(taps.size())), {x, exactly(taps, dtype(x))});
  }

  Place transposed(Place x) {
    if (below(3) == 0) {
      const int axis = below(rank(x));
      const auto moving = coin() ? ops::moveaxis : ops::swapaxes;
      return add(moving(axis, below(rank(x))), {x});
    }
    Sizes order(rank(x));
    std::iota(order.begin(), order.end(), 0);
    for (int i = rank(x) - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
    return add(ops::transpose(order), {x});
  }

  Place reshaped(Place x) {
    std::int64_t left = reference::count(shape(x));
    Sizes sizes;
    for (int axes = below(4); axes > 0; --axes) {
      sizes.push_back(std::gcd(left, one_of<std::int64_t>({2, 3, 4, 12, 17, 80})));
      left /= sizes.back();
    }
    sizes.push_back(left);
    return add(ops::reshape(sizes), {x});
  }

  Place slid(Place x) {
    if (coin() || rank(x) > 4 || dtype(x) == boolean) {
      Widths widths(rank(x));
      for (auto& width : widths) width = {below(3) / 2, below(4) / 2};
      return add(ops::pad(widths), {x});
    }
    const std::size_t axes = std::min(rank(x), 1 + below(2));
    return add(ops::windows({Sizes(axes, 2 + below(2)), Sizes(axes, 1 + below(3)), Sizes(axes, 2),
                             Sizes(axes, 1 + below(2))}),
               {x});
  }

  Place scattered(Place x, int axis) {
    Sizes updates = shape(x);
    updates[axis] = 1 + below(9);
    // Ties make an extreme's gradient one-sided, and an update may be the element itself.
    const Keep keep = dtype(x) != boolean && coin() ? Keep::sum
                      : reference::is_complex(dtype(x)) || recipe_.has_gradient
                          ? Keep::last
                          : one_of<Keep>({Keep::largest, Keep::least, Keep::last});
    return add(keep == Keep::sum ? ops::scatter_add(axis) : ops::scatter(axis, keep),
               {x, exactly({updates[axis]}, i64), partner(updates, dtype(x))});
  }

  Place sorted_or_searched(Place x, int axis) {
    switch (below(8)) {
      case 0: return add(ops::cumprod(axis), {x});
      case 1: return add(ops::running_extreme(axis, coin()), {x});
      case 2: return add(ops::sort(axis, coin()), {x});
      case 3: return add(ops::quantile(coin() ? 0.5 : 0.25, axis), {x});
      case 4: return add(ops::searchsorted(), {exactly({1 + below(20)}, dtype(x)), x});
      case 5: return is_real_float(x) ? add(ops::interp(), {x, exactly({4}, dtype(x))}) : x;
      case 6: return add(ops::nonzero(1 + below(40)), {x});
      default: return add(ops::unique(1 + below(40)), {x});
    }
  }

  Place ordered(Place x, int axis) {
    if (reference::is_complex(dtype(x))) return x;
    if (coin()) return sorted_or_searched(x, axis);
    if (coin()) return add(ops::top_k(1 + below(shape(x)[axis]), axis, coin(), coin()), {x});
    return add(
        ops::histogram(),
        coin() ? Places{x}
               : Places{x, partner(shape(x),
                                   recipe_.has_gradient ? f64 : one_of<DType>({f32, f64, i16}))});
  }

  Place any_step(Place x) {
    if (rank(x) == 0) return add(ops::broadcast({one_of<std::int64_t>({3, 8, 100})}), {x});
    const int axis = below(rank(x));
    const int kind = below(30);
    switch (kind) {
      case 0:
      case 1: return transposed(x);
      case 2: return reshaped(x);
      case 3:
        return add(ops::slice(axis, coin() ? below(shape(x)[axis]) : shape(x)[axis] / 2,
                              one_of<std::int64_t>({1, 1, 2, -1, -3})),
                   {x});
      case 4: return add(ops::concat(axis), {x, exactly(shape(x), dtype(x))});
      case 5:
      case 6: return reduced(x, coin());
      case 7:
      case 8: return multiplied(x, one_of<std::int64_t>({1, 3, 8, 32, 33, 128}));
      case 9: return add(ops::take(axis), {x, exactly({1 + below(12)}, i64)});
      case 10: return scattered(x, axis);
      case 11: return slid(x);
      case 12:
      case 14: return ordered(x, axis);
      case 13: return looped(x);
      case 26: return resized(x, axis);
      case 27: return contracted(x);
      case 28: return combined(x, axis);
      case 29: return converted(x);
      default: return step_in_place(x);
    }
  }

  std::mt19937_64& random_;
  int depth_;
  Recipe recipe_;
  Knowns knowns_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Recipe random_recipe(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const bool has_gradient = random() % 4 == 0;
  return without_dead_steps(Generator(random, has_gradient, 0).whole_graph());
}

}  // namespace muricea::test
