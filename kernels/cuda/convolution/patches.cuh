// The matrix of patches, which is never stored. It has a row for each window, and a column for each
// *term*: a tap and a channel, with the channel last. The place of an element in the source is the
// sum of a part for its row and a part for its column, so a loader works out each part only once.
#pragma once

#include "convolution/problem.cuh"

namespace mu::convolution {

/// Those of one group and one phase.
template <class C>
class Patches {
  using T = typename C::Element;
  static constexpr int kRank = C::kRank;
  static constexpr bool kGivesX = Problem<C>::kGivesX;
  static constexpr bool kHasPhases = C::kPhaseEntries > kRank;
  /// A row or a column past the end has this coordinate, which no other can bring into the source.
  static constexpr i32 kNowhere = -(1 << 30);

 public:
  struct Window {
    const T* corner;
    i32 item;
    i32 at[kRank];
  };
  struct Term {
    i32 offset;
    i32 at[kRank];
    /// Its tap's number in the whole kernel, and its channel in the group.
    i32 tap;
    i32 channel;
  };

  /// It takes its group and its phase off the low end of `number`.
  __device__ Patches(const Problem<C>& problem, i32& number)
      : problem_(problem), group_(split_off(number, problem.groups)) {
    terms_ = problem.source_channels().size;
    int entry = 0;
#pragma unroll
    for (int a = 0; a < kRank; ++a) {
      remainders_[a] = kHasPhases ? split_off(number, problem.axes[a].stride) : 0;
      phases_[a] = problem.phases[entry + remainders_[a]];
      entry += kHasPhases ? int(problem.axes[a].stride.size) : 1;
      terms_ *= i32(phases_[a].taps.size);
    }
  }

  __device__ i32 group() const { return group_; }
  __device__ i32 terms() const { return terms_; }
  __device__ i32 origin(int axis) const { return phases_[axis].origin; }

  __device__ Window window(i32 number) const {
    const bool exists = number < i32(problem_.windows);
    Window window;
#pragma unroll
    for (int a = kRank - 1; a >= 0; --a) {
      const SpatialAxis& axis = problem_.axes[a];
      window.at[a] = split_off(number, axis.windows) * (kGivesX ? 1 : i32(axis.stride.size)) +
                     phases_[a].origin;
    }
    window.item = number;
#pragma unroll
    for (int a = 0; a < kRank; ++a) number = number * problem_.source_length(a) + window.at[a];
    window.corner = problem_.source + group_ * i32(problem_.source_channels().size) +
                    i64(number) * problem_.source_pitch();
    if (!exists) window.at[0] = kNowhere;
    return window;
  }

  __device__ Term term(i32 number) const {
    const bool exists = number < terms_;
    Term term = {.channel = split_off(number, problem_.source_channels())};
    i32 taps[kRank];
#pragma unroll
    for (int a = kRank - 1; a >= 0; --a)
      taps[a] = a > 0 ? split_off(number, phases_[a].taps) : number;
#pragma unroll
    for (int a = 0; a < kRank; ++a) {
      const SpatialAxis& axis = problem_.axes[a];
      term.at[a] = taps[a] * i32(axis.source_step);
      term.offset = term.offset * problem_.source_length(a) + term.at[a];
      term.tap = term.tap * i32(axis.taps) + phases_[a].first_tap + taps[a] * i32(axis.weight_step);
    }
    term.offset = term.offset * problem_.source_pitch() + term.channel;
    if (!exists) term.at[0] = kNowhere;
    return term;
  }

  /// If it is not, the element is 0.
  __device__ bool is_in_source(const Window& window, const Term& term) const {
    bool is_inside = true;
#pragma unroll
    for (int a = 0; a < kRank; ++a)
      is_inside &= u32(window.at[a] + term.at[a]) < u32(problem_.source_length(a));
    return is_inside;
  }

  /// The number of the position in x that a window gives the gradient of, or -1 if there is none.
  __device__ i32 position_in_x(i32 number) const {
    bool exists = number < i32(problem_.windows);
    if constexpr (kHasPhases) {
      i32 at[kRank];
#pragma unroll
      for (int a = kRank - 1; a >= 0; --a) {
        const SpatialAxis& axis = problem_.axes[a];
        at[a] = split_off(number, axis.windows) * i32(axis.stride.size) + remainders_[a];
        exists &= at[a] < i32(axis.length);
      }
#pragma unroll
      for (int a = 0; a < kRank; ++a) number = number * i32(problem_.axes[a].length) + at[a];
    }
    return exists ? number : -1;
  }

 private:
  const Problem<C>& problem_;
  i32 group_;
  i32 terms_;
  i32 remainders_[kRank];
  Phase phases_[kRank];
};

/// One block's share of the matmul that a convolution is.
///
///     pass             rows      columns   summed
///     output           windows   outputs   terms
///     input gradient   windows   inputs    terms
///     weight gradient  terms     outputs   windows
template <class C>
class Tile {
  using T = typename C::Element;
  static constexpr bool kGivesX = Problem<C>::kGivesX;
  static constexpr bool kGivesW = Problem<C>::kGivesW;

  // Neighbouring blocks read the same part of the source.
  i32 number_ = blockIdx.x;

 public:
  /// How much of the summed axis one step takes.
  static constexpr int kDepth = 128 / sizeof(T);

  __device__ explicit Tile(const Problem<C>& given) : problem(given) {}

  const Problem<C>& problem;
  const i32 part = split_off(number_, problem.parts);
  const i32 left = split_off(number_, problem.across) * C::kColumns;
  const Patches<C> patches = {problem, number_};
  const i32 top = number_ * C::kRows;
  /// Its part of the summed axis.
  const i32 begin = part * i32(problem.part_steps) * kDepth;
  const i32 end = min(begin + i32(problem.part_steps) * kDepth,
                      kGivesW ? i32(problem.windows) : patches.terms());

  __device__ i32 steps() const { return (max(end - begin, 0) + kDepth - 1) / kDepth; }

  /// The group's elements in a row of the other operand. Those rows are its positions if it is y,
  /// and its taps and inputs if it is w.
  __device__ const T* other_row(i32 row) const {
    return problem.other + patches.group() * i32(problem.padded_outputs.size) +
           i64(row) * problem.other_pitch();
  }

  /// The row-major position of a result of this tile, or -1 if there is none.
  template <class Index>
  __device__ Index position(i32 row, i32 column) const {
    row += top;
    column += left;
    if constexpr (kGivesW) {
      const bool exists = row < patches.terms();
      i32 input = split_off(row, problem.padded_inputs);
      const bool meets = input < i32(problem.inputs) && are_in_one_group(input, column);
      if (C::kIsMerged) input = split_off(input, problem.own_inputs);
      row = exists && meets ? row * i32(problem.own_inputs.size) + input : -1;
    } else {
      row = patches.position_in_x(row);
    }
    if (row < 0 || column >= problem.columns()) return -1;
    return (Index(row) * Index(problem.groups.size) + patches.group()) * problem.columns() + column;
  }

  /// The tile's sum for one result, from just the products that the definition has. Tensor cores
  /// also multiply those that it leaves out, which matters if a factor is not finite.
  __device__ f32 exact_sum(i32 row, i32 column) const {
    row += top;
    column += left;
    f64 sum = 0;
#pragma unroll 1
    for (i32 k = begin; k < end && sum == sum; ++k) {
      const auto window = patches.window(kGivesW ? k : row);
      const auto term = patches.term(kGivesW ? row : k);
      const bool is_inside = patches.is_in_source(window, term);
      if (kGivesX ? !is_inside || !are_in_one_group(column, term.channel)
                  : !are_in_one_group(term.channel, column)) {
        continue;
      }
      const f32 a = is_inside ? widen(window.corner[term.offset]) : 0;
      if (C::kIsGuarded && a - a != 0 && is_idle(k, column)) continue;
      const T b = kGivesX
                      ? other_row(term.tap * i32(problem.padded_inputs.size) + column)[term.channel]
                      : other_row(k)[column];
      sum += a * widen(b);
    }
    return f32(sum);
  }

 private:
  __device__ bool are_in_one_group(i32 input, i32 output) const {
    return !C::kIsMerged ||
           quotient(input, problem.own_inputs) == quotient(output, problem.own_outputs);
  }

  // Whether y is 0 at that position, in all outputs of the user's group that this one is in.
  __device__ bool is_idle(i32 position, i32 output) const {
    const i32 count = problem.own_outputs.size;
    const T* first = other_row(position) + quotient(output, problem.own_outputs) * count;
#pragma unroll 1
    for (i32 i = 0; i < count; ++i) {
      if (widen(first[i]) != 0) return false;
    }
    return true;
  }
};

}  // namespace mu::convolution
