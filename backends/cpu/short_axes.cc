#include "muricea/backends/cpu/short_axes.h"

#include <algorithm>

#include "muricea/backends/cpu/interpreter/walk.h"
#include "muricea/vm/ir/unroll.h"

namespace muricea::cpu {
namespace {

constexpr std::int64_t kMostUnrolledSteps = 1024;
// The axis that is left has to be long enough for the calls' overhead not to matter.
constexpr std::int64_t kShortestRemainingAxis = 128;

// How many elements the kernel loads and stores singly, rather than as part of a vector. Along
// short rows, a reduction's values are also accumulated singly, and its results spread.
std::int64_t single_moves(const Fused& fused) {
  const auto is_scattered = [&](const IndexMap& map) {
    const Walk walk = Walk::along(fused.space, map);
    return fused.reduces() ? map.varies(fused.kept)
                           : walk.run_stride() < 0 || walk.run_stride() > 1 ||
                                 walk.run_length() <= kMostUnrolledPoints;
  };
  std::int64_t moves = 0;
  for (const Step& step : fused.steps)
    moves += step.is<step::Reduce>() || (step.input() != nullptr && is_scattered(step.map)) ? 1 : 0;
  moves += std::ranges::count_if(fused.stores, is_scattered, &Store::map);
  return moves * fused.space.count();
}

}  // namespace

std::optional<Fused> with_short_axes_unrolled(const Fused& fused) {
  const int rank = rank_without_short_axes(fused.space);
  const std::int64_t points = sub_shape(fused.space, rank, fused.space.rank()).count();
  if (points == 1 || fused.space[rank - 1] < kShortestRemainingAxis ||
      points * std::ssize(fused.steps) > kMostUnrolledSteps) {
    return std::nullopt;
  }
  std::optional<Fused> written_out = unrolled(fused, rank);
  if (!written_out || single_moves(*written_out) >= single_moves(fused)) return std::nullopt;
  return written_out;
}

}  // namespace muricea::cpu
