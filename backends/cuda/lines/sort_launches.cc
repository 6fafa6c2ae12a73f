// Chooses the stages of a sort. Lines that fit in a block go through a sorting network, and longer
// ones through a radix sort. If only the first few positions are wanted, a selection comes first.
#include <algorithm>
#include <utility>
#include <vector>

#include "muricea/backends/cuda/lines/powers.h"
#include "muricea/backends/cuda/lines/sort_stages.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/ir/line_calls.h"

namespace muricea::cuda {
namespace {

// The kernels count in 32 bits, and need a little room above a line's length.
constexpr std::int64_t kLongestSortedLine = (std::int64_t{1} << 32) - (1 << 20);
// A radix selection pays if it leaves out at least three quarters of a line.
constexpr std::int64_t kLeastSelectionRatio = 4;

// Fewer lines need several blocks each to keep the GPU busy.
constexpr std::int64_t kFewestLinesForWarps = 1024;
// A line of bytes that is at least this long repays a counter for each value.
constexpr std::int64_t kShortestCountedLine = 1025;

// A selection by groups. Each level above the line itself has the best element of each group in the
// level below.
struct Pyramid {
  std::int64_t group_size;
  int levels;
};

// The quickest one, if any can be used and costs less than `least`.
std::optional<Pyramid> best_pyramid(const Sort& op, const SortStages& stages, double least) {
  std::optional<Pyramid> best;
  for (const std::int64_t size : {4, 8, 16, 32}) {
    const std::int64_t candidates = op.wanted * size;
    if (candidates > stages.network_capacity()) break;
    double cost_below = 0;
    std::int64_t length = op.lines.length;
    for (int levels = 1; length > candidates; ++levels) {
      cost_below += stages.group_best_cost(length) + stages.network_cost(candidates);
      length = ceil_divide(length, size);
      if (const double cost = cost_below + stages.network_cost(length); cost < least) {
        least = cost;
        best = {size, levels};
      }
    }
  }
  return best;
}

// Builds the pyramid. Then it goes down from the top, and at each level sorts only the groups that
// the level above chose.
void select_by_groups(const Sort& op, const Pyramid& pyramid, SortStages& stages) {
  std::vector<Candidates> levels(pyramid.levels + 1, {{}, op.lines.length});
  for (int level = 1; level <= pyramid.levels; ++level)
    levels[level] = stages.group_best(levels[level - 1], pyramid.group_size);

  for (int level = pyramid.levels; level > 0; --level) {
    Candidates& below = levels[level - 1];
    below.groups = stages.reserve_positions();
    below.group_size = pyramid.group_size;
    below.count = op.wanted * pyramid.group_size;
    stages.network_sort(levels[level], below.groups);
  }
  stages.network_sort(levels[0]);
}

LineLaunches sort_launches(const OpCall& call, int multiprocessors) {
  const Sort op = sort_of(call);
  if (op.lines.length > kLongestSortedLine)
    fail<DeviceError>("it sorts lines of at most {} elements", kLongestSortedLine);
  SortStages stages(op, multiprocessors);
  const double by_sorting = stages.network_cost(op.lines.length);
  const double by_warps = op.lines.outer < kFewestLinesForWarps
                              ? by_sorting
                              : stages.warp_select_cost() + stages.network_cost(op.wanted);
  if (const auto pyramid = best_pyramid(op, stages, std::min(by_sorting, by_warps))) {
    select_by_groups(op, *pyramid, stages);
    return std::move(stages).finish(format("selection by groups of {}", pyramid->group_size));
  }

  Candidates candidates = {{}, op.lines.length};
  if (by_warps < by_sorting) {
    stages.network_sort(stages.warp_select(candidates));
    return std::move(stages).finish("selection by warps");
  }

  const bool is_bytes = size_of(op.lines.dtype) == 1;
  if (is_bytes && !op.gives_positions && op.lines.length >= kShortestCountedLine) {
    stages.counting_sort(candidates);
    return std::move(stages).finish("counting sort");
  }

  // Bytes are sorted in less time than a selection takes.
  const bool selects = op.lines.length > stages.network_capacity() && !is_bytes &&
                       op.wanted * kLeastSelectionRatio <= op.lines.length;
  if (selects) candidates = stages.radix_select(candidates);
  const bool is_short = candidates.count <= stages.network_capacity();
  if (is_short) {
    stages.network_sort(candidates);
  } else {
    stages.radix_sort(candidates);
  }
  return std::move(stages).finish(format("{}{}", selects ? "radix selection, " : "",
                                         is_short ? "sorting network" : "radix sort"));
}

const Registered<OpTemplate> kSort({"sort", sort_launches});
const Registered<OpTemplate> kArgsort({"argsort", sort_launches});

}  // namespace
}  // namespace muricea::cuda
