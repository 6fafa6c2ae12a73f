#include "muricea/backends/cpu/short_axes.h"

#include <algorithm>

#include "muricea/backends/cpu/interpreter/walk.h"
#include "muricea/backends/cpu/jit/native_loop.h"
#include "muricea/vm/ir/schedule.h"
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

// Whether one native loop can compute all the terms of the kernel's reductions, and combine them.
bool has_simple_terms(const Fused& fused) {
  constexpr std::ptrdiff_t kMostSteps = 12;
  const std::vector<bool> per_element = per_element_steps(fused);
  for (std::size_t i = 0; i < fused.steps.size(); ++i) {
    const Step& step = fused.steps[i];
    if (const auto* reduce = step.as<step::Reduce>()) {
      const bool is_plain_float = step.dtype == f32 || step.dtype == f64;
      if (!is_plain_float || !combining_opcode(reduce->reducer, step.dtype) ||
          !per_element[step.arguments[0]]) {
        return false;
      }
    } else if (per_element[i] && !step.is<step::Load>() && !step.is<step::Cast>()) {
      const auto* apply = step.as<step::Apply>();
      if (apply == nullptr ||
          !jit::can_compile({apply->opcode, fused.steps[step.arguments.back()].dtype, step.dtype}))
        return false;
    }
  }
  return std::ranges::count(per_element, true) <= kMostSteps;
}

}  // namespace

Fused with_terms_in_groups(const Fused& fused, bool across) {
  constexpr int kFactor = 8;
  // Vectors that lie along a row have to stay full.
  const std::int64_t shortest = across ? 2 : 24;
  const bool pays = fused.kept == fused.space.rank() - 1 && reads_from_cache(fused) &&
                    fused.row_length() >= kFactor * shortest && pass_count(fused) == 1 &&
                    has_simple_terms(fused);
  return pays ? with_rows_unrolled(fused, kFactor) : fused;
}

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
