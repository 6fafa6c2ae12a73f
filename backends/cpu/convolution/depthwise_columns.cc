#include "muricea/backends/cpu/convolution/depthwise_columns.h"

#include <algorithm>
#include <map>
#include <utility>

namespace muricea::cpu {
namespace {

// The taps that meet an element at one place along an axis, and those elements. The places with
// the same taps have the same distances between their elements.
struct Meetings {
  std::vector<std::int64_t> taps;
  std::vector<std::int64_t> elements;

  std::int64_t origin() const { return elements.empty() ? 0 : elements[0]; }
  std::int64_t distance(std::size_t i) const { return elements[i] - elements[0]; }
  bool has(std::int64_t tap) const { return std::ranges::binary_search(taps, tap); }
};

std::vector<Meetings> meetings_along(const SlidingAxis& axis, bool is_backward) {
  std::vector<Meetings> all(is_backward ? axis.length : axis.places);
  for (std::int64_t at = 0; at < std::ssize(all); ++at) {
    for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
      const std::int64_t element = is_backward
                                       ? place_meeting(axis, at, tap).value_or(-1)
                                       : at * axis.stride + tap * axis.dilation - axis.before;
      if (element < 0 || (!is_backward && element >= axis.length)) continue;
      all[at].taps.push_back(tap);
      all[at].elements.push_back(element);
    }
  }
  return all;
}

// Appends a column's list of taps to the table, and returns a column that has it.
DepthwiseColumn add_taps(std::vector<DepthwiseTap>& taps, const Convolution& convolution,
                         const Meetings& outer, const Meetings& inner, std::int64_t x_pitch,
                         std::int64_t lanes) {
  const auto [first, middle, last] = depthwise_axes(convolution);
  const bool is_backward = convolution.pass == Convolution::Pass::input_gradient;
  const bool has_triples =
      convolution.pass != Convolution::Pass::weight_gradient && first.stride == first.dilation;
  const std::int64_t shared = has_triples ? first.taps / kSharingTaps * kSharingTaps : 0;
  const std::int64_t lines = std::ssize(outer.taps) * std::ssize(inner.taps);
  const std::int64_t plane = middle.taps * last.taps;
  const DepthwiseColumn column = {.origin = 0,
                                  .result = 0,
                                  .first_tap = std::ssize(taps),
                                  .triples = shared / kSharingTaps * lines,
                                  .singles = (first.taps - shared) * lines,
                                  .padded = is_backward ? 0 : first.taps * (plane - lines)};
  for (std::int64_t i = 0; i < first.taps; i += i < shared ? kSharingTaps : 1) {
    const std::int64_t own = is_backward ? first.taps - 1 - i : i;
    for (std::size_t j = 0; j < outer.taps.size(); ++j) {
      for (std::size_t k = 0; k < inner.taps.size(); ++k) {
        const std::int64_t distance =
            i * first.dilation * x_pitch + outer.distance(j) * last.length + inner.distance(k);
        taps.push_back({distance * lanes, own * plane + outer.taps[j] * last.taps + inner.taps[k]});
      }
    }
  }
  for (std::int64_t tap = 0; tap < first.taps * plane && column.padded > 0; ++tap) {
    if (!outer.has(tap % plane / last.taps) || !inner.has(tap % last.taps))
      taps.push_back({0, tap});
  }
  return column;
}

}  // namespace

ColumnTable::ColumnTable(const Convolution& convolution, std::int64_t x_pitch, std::int64_t lanes) {
  const SlidingAxes axes = sliding_axes(convolution);
  const bool is_backward = convolution.pass == Convolution::Pass::input_gradient;
  w_down = (is_backward ? -1 : 1) * axes[1].taps * axes[2].taps;
  const std::int64_t line = is_backward ? axes[2].places : axes[2].length;
  const std::vector<Meetings> inners = meetings_along(axes[2], is_backward);
  std::map<std::pair<std::vector<std::int64_t>, std::vector<std::int64_t>>, DepthwiseColumn> lists;
  for (const Meetings& outer : meetings_along(axes[1], is_backward)) {
    for (const Meetings& inner : inners) {
      const auto [list, is_new] = lists.try_emplace({outer.taps, inner.taps});
      if (is_new) list->second = add_taps(taps, convolution, outer, inner, x_pitch, lanes);
      DepthwiseColumn column = list->second;
      column.origin = (outer.origin() * line + inner.origin()) * lanes;
      column.result = std::ssize(columns) * lanes;
      columns.push_back(column);
    }
  }
}

}  // namespace muricea::cpu
