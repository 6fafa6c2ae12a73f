#include "muricea/backends/cpu/interpreter/walk.h"

namespace muricea::cpu {
namespace {

constexpr std::int64_t kShortestRunForACall = 32;
constexpr std::int64_t kPatternPoints = 512;

}  // namespace

Walk Walk::along(const Shape& space, const IndexMap& map) {
  const auto [merged, merged_map] = merge_axes(space, map);
  return {merged.empty() ? Shape{1} : merged, merged_map};
}

std::shared_ptr<const Transposed> Transposed::of(const Walk& walk) {
  constexpr std::int64_t kLongestRow = 256;
  const int rank = walk.space.rank();
  int down = rank - 1;
  while (down >= 0 && walk.map.strides[down] != 1) --down;
  if (down < 0) return nullptr;
  const Shape row = sub_shape(walk.space, down + 1, rank);
  if (std::min(walk.space[down], row.count()) < kRunStep || row.count() > kLongestRow ||
      std::abs(walk.run_stride()) <= 1) {
    return nullptr;
  }
  auto transposed =
      std::make_shared<Transposed>(Walk{sub_shape(walk.space, 0, down + 1), walk.map});
  IndexMap across;
  std::copy_n(walk.map.strides.begin() + down + 1, row.rank(), across.strides.begin());
  transposed->columns.reserve(static_cast<std::size_t>(row.count()));
  for (std::int64_t i = 0; i < row.count(); ++i)
    transposed->columns.push_back(index_at(row, across, i));
  return transposed;
}

std::shared_ptr<const Pattern> Pattern::of(const Walk& walk) {
  if (walk.space.rank() == 1 || walk.run_length() >= kShortestRunForACall) return nullptr;
  auto pattern = std::make_shared<Pattern>();
  int axis = walk.space.rank() - 1;
  for (; axis > 0 && pattern->slab_ * walk.space[axis] < kPatternPoints; --axis)
    pattern->slab_ *= walk.space[axis];
  pattern->outer_ = {sub_shape(walk.space, 0, axis + 1), walk.map};
  std::fill(pattern->outer_.map.strides.begin() + axis + 1, pattern->outer_.map.strides.end(), 0);

  Shape covered = sub_shape(walk.space, axis, walk.space.rank());
  covered[0] = std::min(covered[0], ceil_divide(kPatternPoints, pattern->slab_));
  IndexMap within;
  std::copy(walk.map.strides.begin() + axis, walk.map.strides.end(), within.strides.begin());
  const auto [lowest, highest] = index_range(covered, within);
  if (highest - lowest >= INT32_MAX) return nullptr;
  pattern->offsets_.reserve(static_cast<std::size_t>(covered.count()));
  for_each_run(covered, within, 0, covered.count(),
               [&](std::int64_t, std::int64_t index, std::int64_t stride, std::int64_t count) {
                 for (std::int64_t i = 0; i < count; ++i)
                   pattern->offsets_.push_back(static_cast<std::int32_t>(index + i * stride));
               });
  return pattern;
}

}  // namespace muricea::cpu
