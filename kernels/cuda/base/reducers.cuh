// The reductions. Each has a `State` and four functions: `none` is the state of no values, `lift`
// makes a state of one value, `combine` merges two states in any order, and `finish` turns a state
// into the result.
#pragma once

#include "base/fragment.cuh"

namespace mu {

/// The base of the reductions whose state is simply a value.
template <class T>
struct OnValues {
  using State = T;
  using Result = T;
  __device__ static T lift(T x, i64) { return x; }
  __device__ static T finish(T state) { return state; }
};

template <class T, class Index>
struct Sum : OnValues<T> {
  __device__ static T none() { return T{}; }
  __device__ static T combine(T a, T b) { return math::add(a, b); }
};

template <class T, class Index>
struct Prod : OnValues<T> {
  __device__ static T none() { return 1; }
  __device__ static T combine(T a, T b) { return math::multiply(a, b); }
};

/// The product of a part of a row may overflow or underflow although the whole product does not,
/// and 0 · ∞ is NaN. So the exponent is kept separately.
template <Real T, class Index>
struct Prod<T, Index> {
  struct State {
    f64 fraction;
    i64 exponent;
  };
  using Result = T;

  __device__ static State scaled(f64 fraction, i64 exponent) {
    const f64 size = fabs(fraction);
    if ((size > 0x1p-500 && size < 0x1p500) || !isfinite(size)) return {fraction, exponent};
    int more = 0;
    fraction = frexp(fraction, &more);
    return {fraction, exponent + more};
  }
  __device__ static State none() { return {1, 0}; }
  __device__ static State lift(T x, Index) { return scaled(x, 0); }
  __device__ static State combine(State a, State b) {
    return scaled(a.fraction * b.fraction, a.exponent + b.exponent);
  }
  __device__ static T finish(State state) {
    constexpr i64 kPastAnyRange = 4096;
    return T(ldexp(state.fraction, int(max(-kPastAnyRange, min(state.exponent, kPastAnyRange)))));
  }
};

template <class T, bool Largest>
struct Extreme : OnValues<T> {
  __device__ static T none() {
    if constexpr (Integral<T>) {
      return Largest ? kLowest<T> : kHighest<T>;
    } else {
      return __uint_as_float(Largest ? 0xff800000 : 0x7f800000);
    }
  }

  __device__ static T combine(T a, T b) {
#if __CUDA_ARCH__ >= 800
    if constexpr (kSame<T, f32>) {
      if constexpr (Largest) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      if constexpr (!Largest) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    } else
#endif
    {
      return Largest ? math::maximum(a, b) : math::minimum(a, b);
    }
  }
};

/// Finds the position of the largest or the least value. A NaN beats any number, and among equal
/// values the first wins.
template <class T, class Index, bool Largest>
struct ArgExtreme {
  struct State {
    T value;
    Index position;
  };
  using Result = i64;

  __device__ static State none() { return {Extreme<T, Largest>::none(), kHighest<Index>}; }
  __device__ static State lift(T x, Index position) { return {x, position}; }
  __device__ static i64 finish(State state) { return state.position; }

  __device__ static State combine(State a, State b) {
    const bool a_is_nan = a.value != a.value;
    const bool tie = a.value == b.value || (a_is_nan && b.value != b.value);
    const bool a_beats_b = a_is_nan || (Largest ? a.value > b.value : a.value < b.value);
    return (tie ? a.position < b.position : a_beats_b) ? a : b;
  }

  /// This is quicker, if b's position is known to be the later one.
  __device__ static State in_order(State a, State b) {
    const bool b_loses = Largest ? b.value <= a.value : b.value >= a.value;
    return b_loses || a.value != a.value ? a : b;
  }
};

template <class T, class Index>
using Max = Extreme<T, true>;
template <class T, class Index>
using Min = Extreme<T, false>;
template <class T, class Index>
using ArgMax = ArgExtreme<T, Index, true>;
template <class T, class Index>
using ArgMin = ArgExtreme<T, Index, false>;

/// Combines N states as a tree, which is both more accurate and more parallel than a chain. They
/// are in the order of their positions, with any that are `none` last.
template <class R, int N>
__device__ typename R::State combine_all(const typename R::State* states) {
  if constexpr (N == 1) {
    return states[0];
  } else if constexpr (requires { &R::in_order; }) {
    return R::in_order(combine_all<R, N / 2>(states), combine_all<R, N - N / 2>(states + N / 2));
  } else {
    return R::combine(combine_all<R, N / 2>(states), combine_all<R, N - N / 2>(states + N / 2));
  }
}

/// Accumulates the states that one thread meets along a row.
template <class R>
struct Running {
  typename R::State state = R::none();

  __device__ void add(typename R::State more) { state = R::combine(state, more); }
  __device__ typename R::State total() const { return state; }
};

/// The states arrive in the order of their positions. If none beats the worst possible value, the
/// first is the result.
template <class T, class Index, bool Largest>
struct Running<ArgExtreme<T, Index, Largest>> {
  using R = ArgExtreme<T, Index, Largest>;
  typename R::State state = R::none();
  Index first = kHighest<Index>;

  __device__ void add(typename R::State more) {
    first = min(first, more.position);
    state = R::in_order(state, more);
  }
  __device__ typename R::State total() const {
    return {state.value, state.position == kHighest<Index> ? first : state.position};
  }
};

/// A long chain of float additions would lose accuracy. So the rounding error of each addition is
/// found by Knuth's two-sum, and summed separately.
template <class T, class Index>
  requires(!Integral<T>)
struct Running<Sum<T, Index>> {
  T sum = {};
  T lost = {};

  __device__ void add(T x) {
    const T next = sum + x;
    const T taken = next - sum;
    lost = lost + ((sum - (next - taken)) + (x - taken));
    sum = next;
  }
  __device__ T total() const { return math::is_finite(lost) ? sum + lost : sum; }
};

}  // namespace mu
