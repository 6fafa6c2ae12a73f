#include "muricea/compiler/out_of_core/restrict_to_tile.h"

#include <limits>
#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/base/overloaded.h"

namespace muricea::out_of_core {
namespace {

Scalar neutral_value(Reducer reducer, DType dtype) {
  if (reducer == Reducer::sum || reducer == Reducer::prod)
    return Scalar(reducer == Reducer::prod ? 1 : 0).cast(dtype);
  if (dtype == boolean) return Scalar(reducer == Reducer::min);
  // A cast to an integer saturates.
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  return Scalar(reducer == Reducer::min ? kEndless : -kEndless).cast(dtype);
}

class FusedInTile {
 public:
  FusedInTile(const Nest& nest, const Nest::Member& member, const Tile& tile, int origins_input)
      : nest_(nest), member_(member), tile_(tile), origins_input_(origins_input) {}

  Fused operator()(const Fused& whole) && {
    fused_ = {nest_.space_in(member_, tile_), whole.kept};
    std::vector<int> renumbered;
    for (Step step : whole.steps) {
      for (int& argument : step.arguments) argument = renumbered[argument];
      renumbered.push_back(translate(std::move(step)));
    }
    for (const Store& store : whole.stores) {
      const auto output = static_cast<int>(fused_.stores.size());
      fused_.stores.push_back({renumbered[store.step], output, next_map()});
    }
    return std::move(fused_);
  }

 private:
  IndexMap next_map() { return nest_.map_in(member_, access_++, tile_); }
  int number(std::int64_t value) { return fused_.constant(Scalar(value)); }

  // Replaces the values in the tile's halo by one that does not change the reduction.
  int without_halo(int argument, Reducer reducer) {
    const std::size_t cut = nest_.cuts.size() - 1;
    const Span& span = tile_[cut];
    if (span.width() == span.length) return argument;
    IndexMap coordinate{.offset = -span.before};
    coordinate.strides[member_.axes[cut].value()] = 1;
    const int inside = fused_.add({step::Within{span.length}, boolean, {}, coordinate});
    const int neutral = fused_.constant(neutral_value(reducer, fused_.steps[argument].dtype));
    return fused_.apply(Opcode::where, {inside, argument, neutral});
  }

  int translate(Step step) {
    if (const auto* reduce = step.as<step::Reduce>(); reduce != nullptr && member_.reduces)
      step.arguments[0] = without_halo(step.arguments[0], reduce->reducer);
    if (step.input() != nullptr || step.is<step::Scatter>()) {
      if (int* input = step.input()) *input = static_cast<int>(access_);
      step.map = next_map();
      const std::int64_t depth_stride = std::exchange(step.map.strides[fused_.space.rank()], 0);
      if (auto* gather = std::get_if<step::Gather>(&step.what)) gather->stride = depth_stride;
      if (auto* scatter = std::get_if<step::Scatter>(&step.what)) scatter->stride = depth_stride;
      return fused_.add(std::move(step));
    }
    const bool counts = step.is<step::Index>() || step.is<step::Within>() || step.is<step::Fold>();
    const std::optional<int> position = counts ? moved_position(step.map) : std::nullopt;
    if (!position) return fused_.add(std::move(step));
    if (const auto* within = step.as<step::Within>()) {
      return fused_.apply(Opcode::logical_and,
                          {fused_.apply(Opcode::greater_equal, {*position, number(0)}),
                           fused_.apply(Opcode::less, {*position, number(within->size)})});
    }
    const auto* fold = step.as<step::Fold>();
    return fold != nullptr ? displacement(*fold, *position) : *position;
  }

  // Computes the map's value in whole-space coordinates. Returns nothing if it is the same in every
  // tile.
  std::optional<int> moved_position(const IndexMap& map) {
    std::optional<int> position;
    for (std::size_t cut = 0; cut < kMostCuts; ++cut) {
      const std::optional<int> axis = member_.axes[cut];
      if (!axis || map.strides[*axis] == 0) continue;
      if (!position) position = fused_.add({step::Index{}, i64, {}, map});
      const int origin =
          add_origin(fused_, origins_input_, cut, map.strides[*axis] * nest_.unit(member_, cut));
      position = fused_.apply(Opcode::add, {*position, origin});
    }
    return position;
  }

  int displacement(const step::Fold& fold, int position) {
    const int nearest = fused_.apply(Opcode::clip, {position, number(0), number(fold.size - 1)});
    const int inwards = fused_.apply(Opcode::subtract, {nearest, position});
    if (fold.edge == Edge::wrap) {
      return fused_.apply(Opcode::multiply,
                          {fused_.apply(Opcode::sign, {inwards}), number(fold.size * fold.stride)});
    }
    return fused_.apply(Opcode::multiply,
                        {inwards, number((fold.edge == Edge::mirror ? 2 : 1) * fold.stride)});
  }

  const Nest& nest_;
  const Nest::Member& member_;
  const Tile& tile_;
  int origins_input_;
  Fused fused_;
  std::size_t access_ = 0;
};

Matmul matmul_in_tile(Matmul matmul, const Shape& space, const IndexMap& a, const IndexMap& b) {
  const int m = matmul.batch.rank();
  const int n = m + 1;
  const int k = m + 2;
  matmul.batch = sub_shape(space, 0, m);
  matmul.m = space[m];
  matmul.n = space[n];
  matmul.k = space[k];
  const auto layout_of = [&](const IndexMap& map, int rows, int columns) {
    Shape shape = matmul.batch;
    shape.push_back(space[rows]);
    shape.push_back(space[columns]);
    IndexMap matrices = map;
    matrices.strides[m] = map.strides[rows];
    matrices.strides[n] = map.strides[columns];
    matrices.strides[k] = 0;
    const std::optional<MatrixLayout> layout = matrix_layout(shape, matrices);
    if (!layout) throw DeviceError("a tile of its operand is no matrix");
    return *layout;
  };
  matmul.a = layout_of(a, m, k);
  matmul.b = layout_of(b, k, n);
  return simplified(matmul);
}

// The space is [outer, length, inner], or only [outer].
void restrict_lines(OpCall& call, const Shape& space) {
  for (std::vector<TensorType>* types : {&call.operands, &call.results}) {
    for (TensorType& type : *types) {
      for (int axis = 0; axis < space.rank(); ++axis) type.shape[axis] = space[axis];
    }
  }
}

}  // namespace

int add_origin(Fused& fused, int origins_input, std::size_t cut, std::int64_t stride) {
  const int origin = fused.load(origins_input, i64, {.offset = static_cast<std::int64_t>(cut)});
  return fused.apply(Opcode::multiply, {origin, fused.constant(Scalar(stride))});
}

Instruction restricted_to_tile(const Nest& nest, const Nest::Member& member, const Tile& tile,
                               ValueId origins) {
  const Footprint& footprint = member.job->footprint;
  Instruction part = member.job->instruction;
  part.inputs.clear();
  part.outputs.clear();
  for (std::size_t i = 0; i < member.buffers.size(); ++i) {
    (footprint.accesses[i].writes ? part.outputs : part.inputs).push_back(member.buffers[i]);
  }
  if (footprint.opaque) return part;

  const Shape space = nest.space_in(member, tile);
  std::visit(Overloaded{
                 [&](Fused& fused) {
                   fused = FusedInTile(nest, member, tile, part.input_number(origins))(fused);
                 },
                 [&](Matmul& matmul) {
                   matmul = matmul_in_tile(matmul, space, nest.map_in(member, 0, tile),
                                           nest.map_in(member, 1, tile));
                 },
                 [&](OpCall& call) { restrict_lines(call, space); },
                 [](auto&) {},
             },
             part.operation);
  return part;
}

}  // namespace muricea::out_of_core
