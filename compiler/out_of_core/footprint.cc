#include "muricea/compiler/out_of_core/footprint.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "muricea/core/base/overloaded.h"
#include "muricea/vm/ir/schedule.h"
#include "muricea/vm/ir/stencil_schedule.h"

namespace muricea::out_of_core {
namespace {

using enum AxisUse::Role;

Access along_depth(ValueId value, IndexMap map, int rank, std::int64_t depth, std::int64_t stride) {
  map.strides[rank] = depth > 1 ? stride : 0;
  return {value, map, depth};
}

Access as_total(Access access) {
  access.writes = access.is_total = true;
  return access;
}

Footprint opaque_footprint(const Program& program, const Instruction& instruction) {
  Footprint footprint{.opaque = true};
  for (const auto* list : {&instruction.inputs, &instruction.outputs}) {
    for (const ValueId value : *list) {
      Access whole = along_depth(value, {}, 0, program.values[value].type.shape.count(), 1);
      whole.writes = list == &instruction.outputs;
      footprint.accesses.push_back(whole);
    }
  }
  return footprint;
}

// For each step, how far the `Fold` steps among its arguments can displace a load.
std::vector<std::int64_t> displacements(const Fused& fused) {
  std::vector<std::int64_t> farthest;
  for (const Step& step : fused.steps) {
    std::int64_t total = 0;
    if (const auto* fold = step.as<step::Fold>()) {
      const auto [lowest, highest] = index_range(fused.space, step.map);
      for (const std::int64_t end : {lowest, highest}) {
        total =
            std::max(total, std::abs((folded(end, fold->size, fold->edge) - end) * fold->stride));
      }
    } else if (step.is<step::Apply>()) {
      for (const int argument : step.arguments) total += farthest[argument];
    }
    farthest.push_back(total);
  }
  return farthest;
}

std::vector<Access> fused_accesses(const Program& program, const Instruction& instruction,
                                   const Fused& fused) {
  const int rank = fused.space.rank();
  const std::vector<std::int64_t> displaced = displacements(fused);
  std::vector<Access> accesses;
  for (const Step& step : fused.steps) {
    if (step.input() == nullptr) continue;
    Access access{instruction.inputs[*step.input()], step.map};
    if (const auto* gather = step.as<step::Gather>()) {
      access = along_depth(access.value, step.map, rank, gather->size, gather->stride);
    } else if (step.is<step::Bin>()) {
      access =
          along_depth(access.value, {}, rank, program.values[access.value].type.shape.count(), 1);
    } else if (step.is<step::LoadIf>()) {
      access.margin = step.arguments.size() > 1 ? displaced[step.arguments[1]] : 0;
    }
    accesses.push_back(access);
  }
  if (const step::Scatter* scatter = fused.scatter()) {
    accesses.push_back(as_total(along_depth(instruction.outputs[0], fused.steps.back().map, rank,
                                            scatter->size, scatter->stride)));
  }
  for (const Store& store : fused.stores) {
    accesses.push_back({.value = instruction.outputs[store.output],
                        .map = store.map,
                        .writes = true,
                        .is_total = !fused.varies_along_row(store.map)});
  }
  return accesses;
}

bool can_combine_along(const Fused& fused, int axis) {
  return pass_count(fused) <= 1 && std::ranges::none_of(fused.steps, [&](const Step& step) {
           const auto* reduce = step.as<step::Reduce>();
           if (reduce == nullptr) return false;
           // A position within a tile's row maps to one in the whole row only if the cut is along
           // the first reduced axis.
           if (gives_index(reduce->reducer)) return axis != fused.kept;
           // The product over one tile may overflow even though the whole product does not.
           if (reduce->reducer == Reducer::prod) return !is_exact(step.dtype);
           // Partial sums would each be rounded to 16 bits.
           return reduce->reducer == Reducer::sum && is_half(step.dtype);
         });
}

AxisUse use_of(const Fused& fused, int axis) {
  AxisUse use;
  if (axis >= fused.kept) use.role = can_combine_along(fused, axis) ? reduced : fixed;
  std::vector<std::int64_t> reach;
  std::set<bool> wrapping;
  for (const Step& step : fused.steps) {
    std::int64_t own = 0;
    for (const int argument : step.arguments) own = std::max(own, reach[argument]);
    const bool moves = step.map.strides[axis] != 0;
    if (const auto* shift = step.as<step::Shift>(); shift != nullptr && moves) {
      own += std::abs(shift->offset);
      wrapping.insert(shift->edge == Edge::wrap);
    }
    reach.push_back(own);
    use.counted = use.counted || (moves && (step.is<step::Index>() || step.is<step::Within>() ||
                                            step.is<step::Fold>() || step.is<step::LoadIf>()));
  }
  if (wrapping.empty()) return use;
  if (wrapping.size() > 1) use.role = fixed;
  if (use.role == parallel) use.role = shifted;
  use.reach = std::ranges::max(reach);
  use.wraps = wrapping.contains(true);
  return use;
}

Footprint fused_footprint(const Program& program, const Instruction& instruction,
                          const Fused& fused) {
  Footprint footprint{.space = fused.space,
                      .accesses = fused_accesses(program, instruction, fused),
                      .divisible = !fused.shifts()};
  std::bitset<kMaxRank> is_shifted;
  for (int axis = 0; axis < fused.space.rank(); ++axis) {
    footprint.axes.push_back(use_of(fused, axis));
    is_shifted[axis] = footprint.axes.back().reach > 0;
  }
  // The shifts were fused on the assumption of this lane axis, so a tile must stay long enough to
  // keep it.
  if (fused.shifts()) {
    const int lanes = lane_axis(fused.space, is_shifted);
    if (fused.space[lanes] >= kShortestLane) footprint.axes[lanes].shortest = kShortestLane;
  }
  return footprint;
}

Footprint matmul_footprint(const Instruction& instruction, const Matmul& matmul) {
  const int m = matmul.batch.rank();
  const int n = m + 1;
  const int k = m + 2;
  Footprint footprint{.space = matmul.batch};
  footprint.space.push_back(matmul.m);
  footprint.space.push_back(matmul.n);
  const IndexMap result = IndexMap::dense(footprint.space);
  footprint.space.push_back(matmul.k);
  footprint.axes.resize(footprint.space.size());
  footprint.axes[k].role = is_half(matmul.result_dtype()) ? fixed : reduced;

  const auto map_of = [&](const MatrixLayout& layout, int rows, int columns) {
    IndexMap map = layout.batch;
    map.strides[rows] = footprint.space[rows] > 1 ? layout.row_stride() : 0;
    map.strides[columns] = footprint.space[columns] > 1 ? layout.column_stride() : 0;
    return map;
  };
  footprint.accesses = {{instruction.inputs[0], map_of(matmul.a, m, k)},
                        {instruction.inputs[1], map_of(matmul.b, k, n)},
                        as_total({instruction.outputs[0], result})};
  return footprint;
}

// Lines of one length are cut along both of the other axes. Otherwise each is taken as a whole, and
// so has to be contiguous.
std::optional<Footprint> lines_footprint(const Instruction& instruction, const OpCall& call) {
  const Shape space = call.operands[0].shape;
  std::vector<TensorType> types = call.operands;
  types.insert(types.end(), call.results.begin(), call.results.end());
  const bool are_alike = std::ranges::count(types, space, &TensorType::shape) == std::ssize(types);
  if (!are_alike && space[2] > 1) return std::nullopt;

  Footprint footprint = {.space = {space[0]}, .axes = {{parallel}}};
  if (are_alike) footprint = {.space = space, .axes = {{parallel}, {fixed}, {parallel}}};
  for (std::size_t i = 0; i < types.size(); ++i) {
    const bool writes = i >= call.operands.size();
    const ValueId value =
        writes ? instruction.outputs[i - call.operands.size()] : instruction.inputs[i];
    const std::int64_t length = types[i].shape[1];
    const Access access = are_alike ? Access{value, IndexMap::dense(space)}
                                    : along_depth(value, IndexMap::from({length}), 1, length, 1);
    footprint.accesses.push_back(writes ? as_total(access) : access);
  }
  return footprint;
}

}  // namespace

Footprint footprint_of(const Program& program, const Instruction& instruction) {
  const auto opaque = [&] { return opaque_footprint(program, instruction); };
  // An access needs one more axis than the space has.
  return std::visit(
      Overloaded{
          [&](const Fused& fused) {
            return fused.space.rank() < kMaxRank ? fused_footprint(program, instruction, fused)
                                                 : opaque();
          },
          [&](const Matmul& matmul) {
            return matmul.batch.rank() + 3 < kMaxRank ? matmul_footprint(instruction, matmul)
                                                      : opaque();
          },
          [&](const OpCall& call) {
            return call.is_by_lines ? lines_footprint(instruction, call).value_or(opaque())
                                    : opaque();
          },
          [&](const auto&) { return opaque(); },
      },
      instruction.operation);
}

}  // namespace muricea::out_of_core
