#include "muricea/tests/support/random_graph.h"

#include <muricea/muricea.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>

#include "muricea/tests/support/functions.h"
#include "muricea/tests/support/neighbours.h"

namespace muricea::test {
namespace {

using reference::Sizes;
using reference::Value;
using reference::Values;

constexpr std::int64_t kMostElements = 6000;

// One value, for the engine and for the reference.
struct Twin {
  Expr expr;
  Array array;

  int rank() const { return static_cast<int>(array.shape.size()); }
};

class Generator {
 public:
  Generator(std::uint64_t seed, DType dtype) : random_(seed), dtype_(dtype) {}

  RandomGraph generate() {
    Sizes shape(1 + below(3));
    do {
      for (std::int64_t& size : shape) size = one_of<std::int64_t>({1, 2, 3, 4, 5, 8, 16, 17, 36});
    } while (reference::count(shape) > kMostElements);
    values_.push_back(new_input(shape));

    for (int steps = 4 + below(16); steps > 0; --steps) {
      // Mostly a recent value, so that chains grow.
      const int count = static_cast<int>(values_.size());
      const Twin x = values_[count - 1 - below(below(3) == 0 ? count : std::min(count, 2))];
      const Twin next = step(x);
      if (reference::count(next.array.shape) <= kMostElements) values_.push_back(next);
    }
    std::vector<Expr> outputs;
    std::vector<Array> expected;
    for (const Twin& x : values_) {
      if (&x != &values_.back() && below(5) > 0) continue;
      outputs.push_back(x.expr);
      expected.push_back(x.array);
    }
    return {Graph(inputs_, outputs), tensors_, expected};
  }

 private:
  int below(std::int64_t bound) {
    return static_cast<int>(random_() % static_cast<std::uint64_t>(bound));
  }

  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }

  bool exact() const { return reference::is_integer(dtype_); }

  Twin new_input(const Sizes& shape) {
    Array array = random_array(dtype_, shape, Fill::moderate, random_);
    inputs_.push_back(input("x", dtype_, shape));
    tensors_.push_back(to_tensor(array));
    return {inputs_.back(), std::move(array)};
  }

  Twin in_dtype(const Twin& x) const {
    return {cast(x.expr, dtype_), reference::cast(x.array, dtype_)};
  }

  // An earlier value that broadcasts to the shape, or else a new input.
  Twin partner(const Sizes& shape) {
    std::vector<Twin> fitting;
    for (const Twin& x : values_) {
      const Sizes& own = x.array.shape;
      if (own.size() <= shape.size() &&
          std::equal(own.rbegin(), own.rend(), shape.rbegin(),
                     [](auto a, auto b) { return a == b || a == 1; })) {
        fitting.push_back(x);
      }
    }
    if (!fitting.empty() && below(4) > 0) return one_of(fitting);
    Sizes narrower = shape;
    for (std::int64_t& size : narrower) size = below(3) == 0 ? 1 : size;
    return new_input(narrower);
  }

  Twin apply(const std::string& name, const std::vector<Twin>& operands) const {
    std::vector<Expr> exprs;
    std::vector<Array> arrays;
    for (const Twin& x : operands) {
      exprs.push_back(x.expr);
      arrays.push_back(x.array);
    }
    return in_dtype({function(name).apply(exprs), function(name).expected(arrays)});
  }

  Twin elementwise(const Twin& x) {
    const auto name =
        exact() ? one_of<std::string>({"neg", "abs", "square", "add", "subtract", "multiply", "mod",
                                       "maximum", "less", "where"})
                : one_of<std::string>({"tanh", "sigmoid", "sin", "square", "add", "subtract",
                                       "multiply", "minimum", "less", "where"});
    std::vector<Twin> operands = {x};
    while (operands.size() < function(name).arity()) operands.push_back(partner(x.array.shape));
    return apply(name, operands);
  }

  Twin reduced(const Twin& x, bool keepdims) {
    Sizes axes = {below(2) == 0 ? x.rank() - 1 : below(x.rank())};
    if (const int other = below(x.rank()); other != axes[0] && below(3) == 0) axes.push_back(other);
    const int kind = below(exact() ? 4 : 2);
    const Expr expr = kind == 0   ? max(x.expr, axes, keepdims)
                      : kind == 1 ? argmin(x.expr, axes, keepdims)
                                  : sum(x.expr, axes, keepdims);
    const auto of_row = [kind](const Values& row) -> Value {
      if (kind == 0) return row[reference::extreme_position(row, true)];
      return kind == 1 ? static_cast<reference::Real>(reference::extreme_position(row, false))
                       : reference::sum(row, i64);
    };
    return in_dtype(
        {expr, reference::reduce(kind == 0 ? dtype_ : i64, x.array, axes, keepdims, of_row)});
  }

  Twin transposed(const Twin& x) {
    Sizes order(x.array.shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (int i = x.rank() - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
    return {transpose(x.expr, order), reference::transpose(x.array, order)};
  }

  Twin reshaped(Twin x) {
    std::int64_t left = reference::count(x.array.shape);
    x.array.shape.clear();
    for (int axes = below(3); axes > 0; --axes) {
      x.array.shape.push_back(std::gcd(left, one_of<std::int64_t>({2, 3, 4, 12, 17, 80})));
      left /= x.array.shape.back();
    }
    x.array.shape.push_back(left);
    return {reshape(x.expr, x.array.shape), x.array};
  }

  Twin sliced(const Twin& x, int axis) {
    const std::int64_t size = x.array.shape[axis];
    const auto step = one_of<std::int64_t>({1, 1, 2, -1});
    const std::int64_t start = below(2) == 0 ? below(size) : step < 0 ? size - 1 : 0;
    Sizes positions;
    for (std::int64_t i = start; i >= 0 && i < size; i += step) positions.push_back(i);
    return {slice(x.expr, axis, start, step < 0 ? -size - 1 : size, step),
            reference::select(x.array, axis, positions)};
  }

  Twin taken(const Twin& x, int axis) {
    Sizes positions(1 + below(8));
    for (std::int64_t& position : positions)
      position = below(2 * x.array.shape[axis]) - x.array.shape[axis];
    return {take(x.expr, tensor<std::int64_t>({positions.size()}, positions), axis),
            reference::select(x.array, axis, positions)};
  }

  Twin shifted(const Twin& x) {
    Sizes offsets(1 + below(x.rank()));
    reference::Rims rims;
    for (std::int64_t& offset : offsets) {
      offset = one_of<std::int64_t>({-12, -2, -1, -1, 0, 0, 1, 1, 3});
      rims.push_back({one_of(reference::kEveryBeyond), below(2)});
    }
    return {shift(x.expr, offsets, border_of(rims)), reference::shift(x.array, offsets, rims)};
  }

  Twin widened(const Twin& x, const Sizes& shape) const {
    return {broadcast_to(x.expr, shape), reference::broadcast_to(x.array, shape)};
  }

  Twin step(const Twin& x) {
    if (x.rank() == 0) return widened(x, {one_of<std::int64_t>({3, 8})});
    const int axis = below(x.rank());
    switch (below(17)) {
      case 0: return reduced(x, below(2) == 0);
      case 1:
      case 2: return apply("subtract", {x, reduced(x, true)});
      case 3: return transposed(x);
      case 4: return reshaped(x);
      case 5: return sliced(x, axis);
      case 6: return taken(x, axis);
      case 7: {
        const Twin other = widened(partner(x.array.shape), x.array.shape);
        return {concat({x.expr, other.expr}, axis),
                reference::concat({x.array, other.array}, axis)};
      }
      case 8: {
        if (!exact()) return elementwise(x);
        const Sizes shape = {x.array.shape.back(), 1 + below(5)};
        const Twin other = widened(partner(shape), shape);
        return {matmul(x.expr, other.expr), reference::matmul(x.array, other.array)};
      }
      case 9: return shifted(x);
      case 10:
      case 11: return apply("subtract", {x, shifted(x)});
      default: return elementwise(x);
    }
  }

  std::mt19937_64 random_;
  DType dtype_;
  std::vector<Twin> values_;
  std::vector<Expr> inputs_;
  std::vector<Tensor> tensors_;
};

}  // namespace

RandomGraph random_graph(std::uint64_t seed, DType dtype) {
  return Generator(seed, dtype).generate();
}

}  // namespace muricea::test
