// The reductions. A state is a few words of one type, and a `State<N>` holds N states side by side,
// so that each function works on whole vectors and on single states alike. `none` is the state of
// no values, `lift` makes a state of one value, `combine` merges two states in any order, and
// `finish` turns a state into the result. kernels/cuda/base/reducers.cuh has their GPU
// counterparts.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "muricea/kernels/cpu/lanes.h"
#include "muricea/kernels/cpu/scalar_math.h"

namespace muricea::cpu::reducer {

/// Reduces values of T, in states of `Fields` words.
template <class T, class WordType, int Fields, int Width = kLanesOf<WordType>>
struct Base {
  using Value = T;
  using Word = WordType;
  static constexpr int kFields = Fields;
  /// How many states it works on at once.
  static constexpr int kWidth = Width;

  template <int N>
  using State = std::array<Lanes<Word, N>, Fields>;

  /// The position of each lane's value is `first`, plus the lane's element of `further`.
  template <int N>
  static State<N> lift(Lanes<T, N> x, std::int64_t /*first*/, const auto& /*further*/) {
    return {widen_lanes<Word, T, N>(x)};
  }
};

/// f32 is summed in f64. `Result` may be the wide type too.
template <class T, class Wide, class Result = T>
struct WideSum : Base<T, Wide, 1> {
  static std::array<Wide, 1> none() { return {}; }
  static auto combine(auto a, auto b) { return decltype(a){a[0] + b[0]}; }
  static Result finish(std::array<Wide, 1> state) { return static_cast<Result>(state[0]); }
};

struct SumOfSquares : WideSum<float, double, double> {
  template <int N>
  static State<N> lift(Lanes<float, N> x, std::int64_t /*first*/, const auto& /*further*/) {
    const auto wide = widen_lanes<double, float, N>(x);
    return {wide * wide};
  }
};

/// No hardware type is wider than f64, so each addition's rounding error is kept and summed too.
template <class T>
struct CompensatedSum : Base<T, T, 2> {
  static std::array<T, 2> none() { return {}; }

  // Adding -0 changes nothing, so the compiler leaves that addition out.
  template <int N>
  static auto lift(Lanes<T, N> x, std::int64_t /*first*/, const auto& /*further*/) {
    return std::array{x, same_lanes<T, N>(-T{})};
  }
  static auto combine(auto a, auto b) {
    const auto sum = a[0] + b[0];
    const auto taken = sum - a[0];
    return decltype(a){sum, (a[1] + b[1]) + ((a[0] - (sum - taken)) + (b[0] - taken))};
  }
  static T finish(std::array<T, 2> state) {
    const auto [sum, lost] = state;
    return scalar::is_finite(lost) ? sum + lost : sum;
  }
};

/// Sums f64 values that were computed from f32 ones, or their squares. They have precision to
/// spare, so only the sums of whole blocks are compensated.
template <bool OfSquares>
struct BlockwiseSum : CompensatedSum<double> {
  template <int N>
  static auto lift(Lanes<double, N> x, std::int64_t first, const auto& further) {
    return CompensatedSum::lift<N>(OfSquares ? x * x : x, first, further);
  }
  static auto combine_in_block(auto a, auto b) { return decltype(a){a[0] + b[0], a[1]}; }
};

template <class T>
struct Prod : Base<T, T, 1, 1> {
  static std::array<T, 1> none() { return {1}; }
  static auto combine(auto a, auto b) { return decltype(a){a[0] * b[0]}; }
  static T finish(std::array<T, 1> state) { return state[0]; }
};

/// The product of part of a row may overflow or underflow even though the whole does not, and 0 · ∞
/// is NaN. The state is therefore a fraction and an exponent.
template <std::floating_point T>
struct Prod<T> : Base<T, double, 2, 1> {
  using Scaled = std::array<double, 2>;
  static Scaled none() { return {1, 0}; }

  static Scaled scaled(double fraction, double exponent) {
    const double size = std::abs(fraction);
    if ((size > 0x1p-500 && size < 0x1p500) || !std::isfinite(size)) return {fraction, exponent};
    int more = 0;
    fraction = std::frexp(fraction, &more);
    return {fraction, exponent + more};
  }
  template <int N>
  static Scaled lift(T x, std::int64_t /*first*/, const auto& /*further*/) {
    return scaled(x, 0);
  }
  static Scaled combine(Scaled a, Scaled b) { return scaled(a[0] * b[0], a[1] + b[1]); }
  static T finish(Scaled state) {
    return static_cast<T>(std::scalbln(state[0], static_cast<std::int64_t>(state[1])));
  }
};

template <class T, bool Largest>
struct Extreme : Base<T, T, 1> {
  using Limits = std::numeric_limits<T>;
  static constexpr T kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  static std::array<T, 1> none() { return {Largest ? kLowest : kHighest}; }

  // The first choice is one instruction, which gives b if either is NaN.
  static auto combine(auto a, auto b) {
    const auto chosen = Largest ? (a[0] > b[0] ? a[0] : b[0]) : (a[0] < b[0] ? a[0] : b[0]);
    if constexpr (std::integral<T>) return decltype(a){chosen};
    return decltype(a){a[0] != a[0] ? a[0] : chosen};  // NOLINT(misc-redundant-expression)
  }
  static T finish(std::array<T, 1> state) { return state[0]; }
};

/// Finds the position of the largest or the least value. A NaN beats any number, and among equal
/// values the first wins. The state is a key, an integer that is larger for a better value, and a
/// position. `Word` has to hold any position in the row.
template <class T, class Word, bool Largest>
struct ArgExtreme : Base<T, Word, 2> {
  static std::array<Word, 2> none() {
    return {std::numeric_limits<Word>::min(), std::numeric_limits<Word>::max()};
  }
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

  template <int N>
  static Lanes<Bits, N> key_of(Lanes<T, N> x) {
    const auto bits = std::bit_cast<Lanes<Bits, N>>(x);
    if constexpr (std::integral<T>) {
      return Largest ? bits : ~bits;
    } else {
      // From sign and magnitude to two's complement, in which the two zeros are equal.
      const auto most = same_lanes<Bits, N>(std::numeric_limits<Bits>::max());
      const Lanes<Bits, N> magnitude = bits & most;
      const Lanes<Bits, N> sign = bits >> (8 * sizeof(Bits) - 1);
      const Lanes<Bits, N> key = Largest ? (magnitude ^ sign) - sign : sign - (magnitude ^ sign);
      return magnitude > std::bit_cast<Bits>(std::numeric_limits<T>::infinity()) ? most : key;
    }
  }

  template <int N>
  static auto lift(Lanes<T, N> x, std::int64_t first, const auto& further) {
    return std::array<Lanes<Word, N>, 2>{widen_lanes<Word, Bits, N>(key_of<N>(x)),
                                         static_cast<Word>(first) + further};
  }
  // This is written so that single states take no branch either, which would be hard to predict.
  static auto combine(auto a, auto b) {
    const auto key = a[0] > b[0] ? a[0] : b[0];
    const auto last = decltype(key){} + none()[1];
    const auto of_a = a[0] == key ? a[1] : last;
    const auto of_b = b[0] == key ? b[1] : last;
    return decltype(a){key, of_a < of_b ? of_a : of_b};
  }
  static std::int64_t finish(std::array<Word, 2> state) { return state[1]; }

  /// The extreme alone is quicker to find, and tells whether any of some values beats a state.
  using Screen = Extreme<T, Largest>;
  static bool is_beaten(std::array<Word, 2> state, T extreme) {
    return key_of<1>(extreme) > state[0] || state[1] == none()[1];
  }
};

}  // namespace muricea::cpu::reducer
