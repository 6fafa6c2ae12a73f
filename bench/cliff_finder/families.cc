#include "muricea/bench/cliff_finder/families.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <utility>

#include "muricea/bench/cliff_finder/draw.h"

namespace bench {
namespace {

namespace mu = muricea;
using Index = std::int64_t;
using mu::Expr;

// Sets the program's outputs, and the formula that is the parts written one after another.
template <class... Parts>
void define(Program& program, std::vector<Expr> outputs, const Parts&... parts) {
  std::ostringstream formula;
  (formula << ... << parts);
  program.formula = formula.str();
  program.outputs = std::move(outputs);
}

const char* name_of(Spread spread) {
  return std::array{"uniform", "skewed", "sorted"}[static_cast<int>(spread)];
}

// An exponential or a square root takes about this many instructions, or as long as they do.
double special_function_cost(mu::DType dtype) { return dtype == mu::f64 ? 16 : 8; }

// What gathers and scatters share: `count` indices choose among the `rows` of a table.
struct Lookup {
  Index count;
  Index rows;
  Index width;
  Spread spread;
  mu::DType dtype;
  mu::DType index_dtype;

  explicit Lookup(Draw& draw)
      : width(draw.one_in(2) ? 1 : draw.size(2, 1024)),
        spread(draw.among({Spread::uniform, Spread::uniform, Spread::skewed, Spread::sorted})),
        dtype(draw.any_dtype()),
        index_dtype(draw.among({mu::i32, mu::i64})) {
    count = draw.about(draw.elements() / width);
    rows = draw.size(8, count);
  }

  mu::Shape with_width(Index length) const {
    return width == 1 ? mu::Shape{length} : mu::Shape{length, width};
  }
  RandomAccesses accesses(const Expr& table, bool updates) const {
    return {spread == Spread::sorted ? 0 : static_cast<double>(count), bytes_of(table), updates};
  }
};

void gather(Draw& draw, Program& p) {
  const Lookup at(draw);
  const char* spread = name_of(at.spread);
  const Index kind = draw.between(0, 5);
  if (kind == 0) {
    const mu::Shape shape = draw.shape(2, draw.elements());
    const Expr x = p.values("x", at.dtype, shape);
    const Expr i = p.indices(at.index_dtype, shape, shape[1], Spread::uniform);
    p.random_accesses = {count_of(i), bytes_of(x) / static_cast<double>(shape[0])};
    return define(p, {mu::take_along_axis(x, i, 1)}, "take_along_axis(x, i, 1)");
  }
  if (kind == 1) {
    const Expr x = p.values("x", at.dtype, {at.width, at.rows});
    const Expr i = p.indices(at.index_dtype, {at.count}, at.rows, at.spread);
    p.random_accesses = at.accesses(x, false);
    p.random_accesses.count *= static_cast<double>(at.width);
    p.random_accesses.table_bytes /= static_cast<double>(at.width);
    return define(p, {mu::take(x, i, 1)}, "x[:, i], ", spread);
  }
  const Expr x = p.values("x", at.dtype, at.with_width(at.rows));
  p.random_accesses = at.accesses(x, false);
  if (kind == 2) {
    const Index bag = draw.size(2, std::min<Index>(32, at.count));
    const Expr i = p.indices(at.index_dtype, {at.count / bag, bag}, at.rows, at.spread);
    // Each row that is looked up is loaded, though the result is smaller.
    p.extra_bytes = (count_of(i) / static_cast<double>(at.rows) - 1) * bytes_of(x);
    return define(p, {mu::sum(mu::take(x, i, 0), 1)}, "x[i].sum(1), ", spread);
  }
  const Expr i = p.indices(at.index_dtype, {at.count}, at.rows, at.spread);
  if (kind == 3) {
    const Expr w = p.values("w", at.dtype, at.with_width(at.count));
    return define(p, {w * mu::take(x, i, 0)}, "w * x[i], ", spread);
  }
  define(p, {mu::take(x, i, 0)}, "x[i], ", spread);
}

void scatter(Draw& draw, Program& p) {
  Lookup at(draw);
  const char* spread = name_of(at.spread);
  const Index kind = draw.between(0, 5);
  if (kind <= 1) at.count *= std::exchange(at.width, 1);
  if (kind == 0) {
    const Expr i = p.indices(at.index_dtype, {at.count}, at.rows, at.spread);
    define(p, {mu::bincount(i, at.rows)}, "bincount(i, ", at.rows, "), ", spread);
  } else {
    const mu::DType dtype = kind <= 2 ? draw.float_dtype() : at.dtype;
    const Expr v = p.values("v", dtype, at.with_width(at.count));
    const Expr i = p.indices(at.index_dtype, {at.count}, at.rows, at.spread);
    const Expr zeros = mu::zeros(at.with_width(at.rows), dtype);
    if (kind == 1) {
      define(p, {mu::bincount(i, at.rows, {.weights = v})}, "bincount(i, ", at.rows, ", v), ",
             spread);
    } else if (kind == 2) {
      const Expr x = p.values("x", dtype, zeros.shape());
      p.extra_bytes = -bytes_of(x);
      define(p, {mu::grad(mu::sum(mu::take(x, i, 0) * v), x)}, "grad(sum(x[i] * v), x), ", spread);
    } else if (kind == 3) {
      define(p, {mu::scatter_add(p.values("x", dtype, zeros.shape()), i, v * v)}, "x[i] += v * v, ",
             spread);
    } else if (kind == 4) {
      const Expr x = p.values("x", dtype, zeros.shape());
      const bool sets = draw.one_in(2);
      define(p, {sets ? mu::scatter(x, i, v) : mu::scatter_max(x, i, v)},
             sets ? "x[i] = v, " : "maximum.at(x, i, v), ", spread);
    } else {
      define(p, {mu::scatter_add(zeros, i, v)}, "zeros(", at.rows, ")[i] += v, ", spread);
    }
  }
  p.random_accesses = at.accesses(p.outputs[0], true);
}

void reduce(Draw& draw, Program& p) {
  const Index rank = draw.among({1, 2, 2, 2, 3, 3, 4});
  const mu::Shape shape = draw.shape(rank, draw.elements());
  // The reduced axes are any set but the empty one, and most often a single axis.
  const Index axis = draw.between(0, rank - 1);
  mu::Axes axes;
  for (Index other = 0; other < rank; ++other) {
    if (other == axis || draw.one_in(3)) axes.push_back(other);
  }
  const Index kind = draw.between(0, 13);
  const Expr x = p.values("x", kind < 8 ? draw.any_dtype() : draw.float_dtype(), shape);
  p.instructions = count_of(x);
  switch (kind) {
    case 0:
    case 1: return define(p, {mu::sum(x, axes)}, "x.sum(", axes, ")");
    case 2: return define(p, {mu::mean(x, axes)}, "x.mean(", axes, ")");
    case 3: return define(p, {mu::max(x, axes)}, "x.max(", axes, ")");
    case 4: return define(p, {mu::min(x, axes), mu::max(x, axes)}, "x.min(", axes, "), and max");
    case 5: return define(p, {mu::argmax(x, axis)}, "x.argmax(", axis, ")");
    case 6: return define(p, {mu::argmin(x, axis)}, "x.argmin(", axis, ")");
    case 7: return define(p, {mu::any(x > 100, axes)}, "(x > 100).any(", axes, ")");
    case 8: return define(p, {mu::var(x, axes)}, "x.var(", axes, ")");
    case 9: return define(p, {mu::norm(x, axes)}, "norm(x, ", axes, ")");
    case 10:
      return define(p, {mu::sum(x * p.values("y", x.dtype(), shape), axes)}, "(x * y).sum(", axes,
                    ")");
    case 11: return define(p, {x - mu::mean(x, axes, true)}, "x - x.mean(", axes, ")");
    default: p.instructions *= 3 + special_function_cost(x.dtype());
  }
  if (kind == 12) return define(p, {mu::logsumexp(x, axes)}, "logsumexp(x, ", axes, ")");
  define(p, {mu::softmax(x, axis)}, "softmax(x, ", axis, ")");
}

// Two arrays that are each broadcast along some axes, and together fill the whole shape.
void broadcast_pair(Draw& draw, Program& p) {
  const Index rank = draw.between(2, 4);
  const mu::Shape shape = draw.shape(rank, draw.elements());
  mu::Shape of_x;
  mu::Shape of_y;
  for (const Index size : shape) {
    const Index who = draw.between(0, 3);
    of_x.push_back(who == 0 ? 1 : size);
    of_y.push_back(who >= 2 ? 1 : size);
  }
  const Expr x = p.values("x", draw.any_dtype(), of_x);
  const Expr y = p.values("y", x.dtype(), of_y);
  p.instructions = 2 * static_cast<double>(shape.count());
  if (draw.one_in(2)) return define(p, {x * y + x}, "x * y + x");
  define(p, {mu::where(x < y, x, y - x)}, "where(x < y, x, y - x)");
}

void pairwise(Draw& draw, Program& p) {
  const Index kind = draw.between(0, 7);
  if (kind <= 1) return broadcast_pair(draw, p);
  const Index width = draw.one_in(4) ? draw.size(8, 128) : draw.between(1, 4);
  // Those that reduce over the pairs store few values, so users give them more.
  const Index pairs = draw.elements() * (kind <= 3 ? 1 : 4) / std::max<Index>(1, width / 4);
  const Index m = draw.size(16, std::llround(std::sqrt(pairs)));
  const Index n = draw.about(pairs / m);
  const mu::DType dtype = draw.among({mu::f32, mu::f32, mu::f64});
  const Expr x = p.values("x", dtype, {n, width});
  const Expr y = p.values("y", dtype, {m, width});
  const Expr d = mu::expand_dims(x, 1) - mu::expand_dims(y, 0);
  const Expr squared = mu::sum(d * d, -1);
  // A subtraction and a multiply-add for each component, and then some more for each pair.
  const auto cost = [&](double more) {
    p.instructions = 2 * count_of(d) + more * count_of(squared);
  };
  const double special = special_function_cost(dtype);
  if (kind == 2) {
    cost(special);
    define(p, {mu::sqrt(squared)}, "all distances");
  } else if (kind == 3) {
    cost(0);
    define(p, {mu::sum(mu::abs(d), -1)}, "all Manhattan distances");
  } else if (kind == 4) {
    cost(2);
    define(p, {mu::argmin(squared, 1)}, "the nearest y to each x");
  } else if (kind == 5) {
    cost(2 + special);
    define(p, {mu::sum(mu::exp(-squared) * p.values("w", dtype, {m}), 1)}, "sums of Gaussians");
  } else if (kind == 6) {
    cost(2);
    define(p, {mu::sum(squared < 0.1, 1)}, "the neighbours of each x, counted");
  } else {
    cost(3 + special + static_cast<double>(width));
    const Expr inverse = mu::rsqrt(squared + 1e-3);
    define(p, {mu::sum(d * mu::expand_dims(inverse * inverse * inverse, -1), 1)}, "gravity");
  }
}

void permute(Draw& draw, Program& p) {
  const Index rank = draw.among({2, 2, 3, 3, 4, 4, 5});
  const mu::Shape shape = draw.shape(rank, draw.elements());
  std::vector<Index> order = draw.shuffled(rank);
  if (std::ranges::is_sorted(order)) std::ranges::reverse(order);
  const mu::Axes axes(order);
  const Expr x = p.values("x", draw.any_dtype(), shape);
  const Expr moved = mu::transpose(x, axes);
  if (!draw.one_in(4)) return define(p, {moved}, "x.transpose(", axes, ")");
  define(p, {moved + p.values("y", x.dtype(), moved.shape())}, "x.transpose(", axes, ") + y");
}

// An operand, and the axis that its lines run along.
std::pair<Expr, int> lines(Draw& draw, Program& p) {
  const Index rank = draw.among({1, 2, 2, 3});
  const mu::Shape shape = draw.shape(rank, draw.elements());
  const Expr x = p.values("x", draw.any_dtype(), shape);
  return {x, draw.one_in(2) ? rank - 1 : draw.between(0, rank - 1)};
}

void scan(Draw& draw, Program& p) {
  const auto [x, axis] = lines(draw, p);
  p.instructions = count_of(x);
  const Index kind = draw.between(0, 3);
  if (kind == 0) return define(p, {mu::cumsum(x * x, axis)}, "cumsum(x * x, ", axis, ")");
  if (kind == 1) return define(p, {mu::cummax(x, axis)}, "cummax(x, ", axis, ")");
  define(p, {mu::cumsum(x, axis)}, "cumsum(x, ", axis, ")");
}

void sort(Draw& draw, Program& p) {
  const auto [x, axis] = lines(draw, p);
  const Index length = x.shape()[axis];
  const Index kind = draw.between(0, 2);
  if (kind == 0) {
    const Index k = draw.size(1, std::min<Index>(length / 2, 256));
    const mu::TopK top = mu::top_k(x, k, axis);
    // Selection reads the values once to find the threshold, and again to collect those above it.
    p.extra_bytes = bytes_of(x);
    return define(p, {top.values, top.indices}, "top_k(x, ", k, ", ", axis, ")");
  }
  // A radix sort moves the keys once for each of their bytes, and a merge sort once for each
  // doubling of the length. For argsort, each key takes a 32-bit position with it.
  const double passes = std::min<double>(mu::size_of(x.dtype()), std::ceil(std::log2(length)));
  p.extra_bytes = 2 * (passes - 1) * (bytes_of(x) + (kind == 1 ? 0 : 4 * count_of(x)));
  if (kind == 1) return define(p, {mu::sort(x, axis)}, "sort(x, ", axis, ")");
  define(p, {mu::argsort(x, axis)}, "argsort(x, ", axis, ")");
}

void matmul(Draw& draw, Program& p) {
  const mu::DType dtype = draw.float_dtype();
  // The sizes are m, k and n.
  std::array<Index, 3> sizes{};
  Index batch = 0;
  if (const Index kind = draw.between(0, 2); kind == 0) {
    const Index side = draw.size(2, 16);
    for (Index& size : sizes) size = draw.one_in(3) ? draw.size(1, 16) : side;
    batch = draw.about(draw.elements() / (sizes[1] * std::max(sizes[0], sizes[2]) + 1));
  } else {
    // One size is short, and the other two make the large matrix, which may itself be narrow.
    const Index shortest = draw.one_in(3) ? 1 : draw.size(2, 32);
    const Index middle = kind == 1 ? draw.size(2, 64) : draw.size(64, std::sqrt(draw.elements()));
    const std::array drawn = {shortest, middle,
                              draw.about(draw.elements() / std::max(middle, shortest))};
    std::ranges::transform(draw.shuffled(3), sizes.begin(), [&](Index i) { return drawn[i]; });
  }
  const auto operand = [&](const std::string& name, Index rows, Index columns, bool transposed) {
    if (transposed) std::swap(rows, columns);
    Expr x = p.values(name, dtype,
                      batch > 0 ? mu::Shape{batch, rows, columns} : mu::Shape{rows, columns});
    if (!transposed) return x;
    return batch > 0 ? mu::transpose(x, {0, 2, 1}) : mu::transpose(x);
  };
  const bool a_transposed = draw.one_in(4);
  const bool b_transposed = draw.one_in(4);
  const Expr a = operand("a", sizes[0], sizes[1], a_transposed);
  const Expr b = operand("b", sizes[1], sizes[2], b_transposed);
  p.instructions = count_of(a) * static_cast<double>(sizes[2]);
  p.is_matmul = true;
  define(p, {mu::matmul(a, b)}, a_transposed ? "a.T" : "a", " @ ", b_transposed ? "b.T" : "b");
}

void stencil(Draw& draw, Program& p) {
  const Index rank = draw.among({1, 2, 2, 2, 3, 3});
  // Grids are seldom thin, but an image may have a last axis of channels.
  const Index channels = rank == 2 && draw.one_in(4) ? draw.between(2, 4) : 1;
  mu::Shape shape;
  for (Index left = rank, count = draw.elements() / channels; left > 0; --left) {
    const auto side = static_cast<Index>(std::pow(count, 1 / static_cast<double>(left)));
    shape.push_back(left == 1 ? draw.about(count) : draw.size(side / 3 + 1, side * 3));
    count /= shape[-1];
  }
  if (channels > 1) shape.push_back(channels);
  const Expr u = p.values("u", draw.float_dtype(), shape);
  const auto [border, border_name] =
      draw.among<std::pair<mu::Border, const char*>>({{mu::Border::constant, "constant"},
                                                      {mu::Border::clamp, "clamp"},
                                                      {mu::Border::mirror, "mirror"},
                                                      {mu::Border::wrap, "wrap"}});
  const bool is_box = rank > 1 && draw.one_in(3);
  const Index radius = is_box && rank == 3 ? 1 : draw.among({1, 1, 2, is_box ? 2 : 4});
  const Index side = 2 * radius + 1;
  Expr sum = u;
  for (Index point = 0; point < std::llround(std::pow(side, rank)); ++point) {
    std::vector<Index> offsets(shape.size());
    for (Index axis = 0, rest = point; axis < rank; ++axis, rest /= side) {
      offsets[axis] = rest % side - radius;
    }
    const Index moved_axes = std::ranges::count_if(offsets, [](Index by) { return by != 0; });
    if (moved_axes == 0 || (moved_axes > 1 && !is_box)) continue;
    sum += mu::shift(u, offsets, border) * (1 / static_cast<double>(point + 2));
    p.instructions += count_of(u);
  }
  const bool is_reduced = draw.one_in(4);
  define(p, {is_reduced ? mu::max(mu::abs(sum)) : sum}, is_reduced ? "max(abs) of " : "",
         is_box ? "a box" : "a star", " of radius ", radius, " in ", rank, "-D, ", border_name);
}

struct Family {
  const char* name;
  void (*draw)(Draw& draw, Program& program);
};

constexpr auto kFamilies = std::to_array<Family>({{"gather", gather},
                                                  {"scatter", scatter},
                                                  {"reduce", reduce},
                                                  {"pairwise", pairwise},
                                                  {"permute", permute},
                                                  {"scan", scan},
                                                  {"sort", sort},
                                                  {"matmul", matmul},
                                                  {"stencil", stencil}});

}  // namespace

std::vector<std::string> family_names() {
  std::vector<std::string> names(kFamilies.size());
  std::ranges::transform(kFamilies, names.begin(), &Family::name);
  return names;
}

Program draw_program(std::uint64_t seed, std::int64_t most_elements) {
  const Family& family = kFamilies[seed % kFamilies.size()];
  Draw draw(seed, most_elements);
  Program program;
  program.family = family.name;
  family.draw(draw, program);
  return program;
}

}  // namespace bench
