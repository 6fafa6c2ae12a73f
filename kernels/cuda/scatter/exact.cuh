// The scatters that round nothing: counts, sums of integers, maxima and minima. Each is one pass of
// atomics on unsigned integers, in the output itself.
//
// A rule names two unsigned types: `Total`, of the size of an element, and `Word`, in which a block
// combines. `encode` turns a value into a total, and `decode` a total into an element's bits.
#pragma once

#include "base/reducers.cuh"
#include "scatter/target.cuh"
#include "scatter/tile.cuh"

namespace mu {

// clang-format off
template <int Bytes> struct BitsOf;
template <> struct BitsOf<4> { using Type = u32; };
template <> struct BitsOf<8> { using Type = u64; };
// clang-format on

template <class T>
struct WrappingSum {
  using Total = typename BitsOf<sizeof(T)>::Type;
  using Word = Total;
  static constexpr bool kLargest = false;

  __device__ static Total encode(T x) { return x; }
  __device__ static Total decode(Total total) { return total; }
};

struct Counting : WrappingSum<i64> {
  using Word = u32;
};

/// A better value has a larger code. NaN has the largest, and 0 stands for no value.
template <class T, bool Maximum>
struct Extremum {
  using Total = typename BitsOf<sizeof(T)>::Type;
  using Word = Total;
  static constexpr bool kLargest = true;
  static constexpr Total kSign = Total(1) << (8 * sizeof(T) - 1);

  __device__ static Total encode(T x) {
    if (x != x) return ~Total(0);
    const Total bits = bit_cast<Total>(x);
    const Total ascending = Real<T> && (bits & kSign) != 0 ? ~bits : bits ^ kSign;
    return Maximum ? ascending : ~ascending;
  }

  __device__ static Total decode(Total total) {
    if (total == 0) return bit_cast<Total>(Extreme<T, Maximum>::none());
    const Total ascending = Maximum ? total : ~total;
    return Real<T> && (ascending & kSign) == 0 ? ~ascending : ascending ^ kSign;
  }
};

template <class Target, Sharing How, class Rule, class Points>
__device__ void scatter_exactly(const Target& target, Stage stage, const Points& points) {
  using Total = typename Rule::Total;
  auto* output = static_cast<Total*>(target.output.data);
  if (How != Sharing::whole_rows && stage == Stage::clear) {
    Target::clear(output, target.words.results * sizeof(Total));
  } else if (How != Sharing::whole_rows && Rule::kLargest && stage == Stage::finish) {
    Target::in_parallel(target.words.results, [&](i64 i) { output[i] = Rule::decode(output[i]); });
  } else {
    Accumulators<typename Target::Tile, How, typename Rule::Word, Total, Rule::kLargest> totals(
        target.words.shared, {target.template row_in<Total>(output), target.words.stride, 0});
    for (target.tile.rewind(); target.tile.more(); target.tile.advance()) {
      const auto at = points();
      target.check_each_point(at.indices, [&](int i, bool counts, auto destination) {
        totals.add(counts, destination, {Rule::encode(at.values[i])});
      });
    }
    if constexpr (How == Sharing::whole_rows) {
      totals.settle();
      target.template store_row<Total>([&](int i) { return Rule::decode(totals.collected(i)[0]); });
    } else {
      totals.flush(target.size());
    }
  }
}

}  // namespace mu
