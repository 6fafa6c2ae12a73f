#include "muricea/ops/formulas/scatter.h"

#include <optional>
#include <utility>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Up to this many indices for each line are compared with every position, which fuses into what
// follows. A sum of more terms would round more than once.
constexpr std::int64_t kMostComparedIndices = 2;
// Below this many destinations, clearing and reading all of them costs less than a few launches.
constexpr std::int64_t kFewestCompactedResults = 1 << 19;

Expr gathered(op::Gather lookup, const Expr& source, const Expr& indices) {
  return Node{std::move(lookup), source.dtype(), indices.shape(), {source, indices}}.into_expr();
}

// A scatter as one along the middle of three axes. The indices are [outer or 1, count, inner or 1].
struct LineScatter {
  op::Scatter op;
  Shape given;
  Shape result;
  Expr indices;

  LineScatter(op::Scatter whole, const Expr& all_indices, const Shape& values, const Shape& shape)
      : op(std::move(whole)), result(around(shape, op.axis)) {
    const int first = std::exchange(op.axis, 1);
    const int last = values.rank() - (shape.rank() - 1 - first);
    const auto in_three = [&](const Shape& axes) -> Shape {
      return {sub_shape(axes, 0, first).count(), sub_shape(axes, first, last).count(),
              sub_shape(axes, last, axes.rank()).count()};
    };
    given = in_three(values);
    const Shape own = in_three(all_indices.shape());
    Shape spread = values;
    for (int i = 0; i < spread.rank(); ++i) {
      if ((i < first && own[0] == 1) || (i >= last && own[2] == 1)) spread[i] = 1;
    }
    indices = reshape(broadcast_to(all_indices, spread), in_three(spread));
  }

  std::int64_t count() const { return given[1]; }
  std::int64_t size() const { return result[1]; }
  op::Gather lookup() const { return {1, op.from_end, op.caller, op.indexed}; }

  // Gathering from `arange(size)` checks each index's bounds and resolves negative indices.
  Expr positions() const {
    const Expr wide = cast(indices, i64);
    return op.checked ? gathered(lookup(), reshape(arange(size()), {1, size(), 1}), wide) : wide;
  }

  // The largest of the numbers from `first` on, one for each index in turn, that goes to each of
  // `length` places. It is negative where none goes.
  Expr last_arrivals(const Expr& places, std::int64_t length, std::int64_t first) const {
    const DType dtype = count() < INT32_MAX ? i32 : i64;
    const Expr numbers = reshape(cast(arange(count()) + first, dtype), {1, count(), 1});
    op::Scatter largest = op;
    largest.reducer = Reducer::max;
    return apply_op(largest, {places, broadcast_to(numbers, places.shape())},
                    TensorType{dtype, {places.shape()[0], length, places.shape()[2]}});
  }
};

// A scatter clears, updates and reads wide totals for all its destinations. If few of them get a
// value, the axis is cut into blocks, and only those blocks get totals that an index falls in:
//
//     slots         for each block, 1 plus the number of the last index in it, or 0
//     destinations  for each index, its block's slot times the block's length, plus its place there
//
// Nothing goes to slot 0, so a gather by `slots` gives the whole result.
class Compaction {
 public:
  Compaction(const LineScatter& lines, std::int64_t block) : lines_(lines), block_(block) {
    const Expr given = lines.positions();
    const Expr positions = lines.op.checked ? given : clip(given, 0, lines.size() - 1);
    const Expr blocks = block > 1 ? floor_divide(positions, block) : positions;
    const Expr last = lines.last_arrivals(blocks, lines.size() / block, 1);
    slots_ = maximum(last, 0);
    destinations_ = cast(gathered(lines.lookup(), last, blocks), i64);
    if (block > 1) destinations_ = (destinations_ - blocks) * block + positions;
    if (!lines.op.checked) destinations_ = where(equal(given, positions), destinations_, -1);
  }

  // Returns the length of a block that moves the fewest bytes, or nothing if compaction does not
  // pay. Longer blocks make the table of slots shorter, and the totals longer.
  static std::optional<std::int64_t> best_block(const LineScatter& lines) {
    constexpr std::int64_t kLongestBlock = 1024;
    constexpr double kBytesPerSlot = 24;
    constexpr double kBytesPerTotal = 56;
    if (lines.result.count() < kFewestCompactedResults || lines.size() < 2 * lines.count())
      return std::nullopt;
    const auto bytes = [&lines](std::int64_t block) {
      const std::int64_t slots =
          lines.indices.shape().count() / lines.count() * (lines.size() / block);
      return kBytesPerSlot * static_cast<double>(slots) +
             kBytesPerTotal * static_cast<double>(lines.given.count()) * static_cast<double>(block);
    };
    std::int64_t best = 1;
    for (std::int64_t block = 2; block <= kLongestBlock; ++block) {
      if (lines.size() % block == 0 && bytes(block) < bytes(best)) best = block;
    }
    return best;
  }

  const Expr& destinations() const { return destinations_; }
  std::int64_t size() const { return (lines_.count() + 1) * block_; }

  // Takes [outer, size(), inner] to the result, as [outer, blocks, block, inner].
  Expr expanded(const Expr& compact) const {
    const Shape& shape = compact.shape();
    const Shape blocked = {shape[0], slots_.shape()[1], block_, shape[2]};
    return gathered(lines_.lookup(), reshape(compact, {shape[0], -1, block_, shape[2]}),
                    broadcast_to(expand_dims(slots_, 2), blocked));
  }

 private:
  const LineScatter& lines_;
  std::int64_t block_;
  Expr slots_;
  Expr destinations_;
};

// The backends scatter only real values.
Expr scatter_node(const op::Scatter& op, const Expr& indices, const Expr& values,
                  const Shape& shape) {
  const Expr spread = broadcast_to(indices, values.shape());
  const auto of = [&](const Expr& part) {
    return apply_op(op, {spread, part}, TensorType{part.dtype(), shape});
  };
  return kind_of(values.dtype()) == Kind::complex ? make_complex(of(real(values)), of(imag(values)))
                                                  : of(values);
}

}  // namespace

Expr combined_by_index(const op::Scatter& op, const Expr& indices, const Expr& values,
                       const Shape& shape) {
  const Expr wide = convert(values, compute_dtype(values.dtype()));
  const LineScatter lines(op, indices, values.shape(), shape);
  if (op.reducer == Reducer::sum && lines.count() <= kMostComparedIndices) {
    const Expr leads_here =
        equal(expand_dims(lines.positions(), 2), reshape(arange(lines.size()), {lines.size(), 1}));
    return sum(where(leads_here, expand_dims(reshape(wide, lines.given), 2), 0), 1);
  }
  const std::optional<std::int64_t> block = Compaction::best_block(lines);
  if (!block) return scatter_node(op, indices, wide, shape);

  const Compaction compaction(lines, *block);
  return compaction.expanded(scatter_node(lines.op, compaction.destinations(),
                                          reshape(wide, lines.given),
                                          {lines.result[0], compaction.size(), lines.result[2]}));
}

// A scatter finds the last index that leads to each destination, and a gather fetches its value.
Expr overwritten_by_index(const op::Scatter& op, const Expr& x, const Expr& indices,
                          const Expr& values) {
  const LineScatter lines(op, indices, values.shape(), x.shape());
  const auto values_of = [&](const Expr& winners) {
    return gathered(
        lines.lookup(), reshape(values, lines.given),
        broadcast_to(maximum(winners, 0), {lines.given[0], winners.shape()[1], lines.given[2]}));
  };
  // The winners are themselves a table of slots, for blocks of 1.
  const std::int64_t block = Compaction::best_block(lines).value_or(1);
  if (block == 1) {
    const Expr winners = lines.last_arrivals(lines.indices, lines.size(), 0);
    return reshape(where(winners >= 0, values_of(winners), reshape(x, lines.result)), x.shape());
  }
  const Compaction compaction(lines, block);
  const Expr winners = lines.last_arrivals(compaction.destinations(), compaction.size(), 0);
  const Expr written = compaction.expanded(values_of(winners));
  return reshape(where(compaction.expanded(winners >= 0), written, reshape(x, written.shape())),
                 x.shape());
}

Expr at_destinations(const op::Scatter& op, const Expr& x, const Expr& indices) {
  // The gather runs along the first of the axes that are combined, and x is broadcast to the
  // others.
  const int combined = indices.shape().rank() - (x.shape().rank() - 1);
  Expr source = x;
  for (int i = 1; i < combined; ++i) source = expand_dims(source, op.axis + 1);
  const Expr given = combined > 0 ? indices : expand_dims(indices, op.axis);
  const op::Gather lookup = {op.axis, op.from_end, op.caller, op.indexed};
  if (op.checked && holds_indices(given))
    return reshape(gathered(lookup, source, given), indices.shape());

  const std::int64_t size = x.shape()[op.axis];
  const Expr wide = cast(given, i64);
  const Expr nearest = clip(wide, op.from_end ? -size : 0, size - 1);
  return reshape(where(equal(wide, nearest), gathered(lookup, source, nearest), 0),
                 indices.shape());
}

op::Scatter scatter_like(const op::Gather& gather, Reducer reducer) {
  return {gather.axis, reducer, true, gather.from_end, gather.caller, gather.indexed};
}

Expr gather_adjoint(const op::Gather& gather, const Expr& indices, const Expr& values,
                    std::int64_t size) {
  Shape shape = values.shape();
  shape[gather.axis] = size;
  if (values.shape().count() == 0) return zeros(shape, values.dtype());
  const op::Scatter op = scatter_like(gather, Reducer::sum);
  return reshape(convert(combined_by_index(op, indices, values, shape), values.dtype()), shape);
}

}  // namespace muricea
