#include "muricea/kernels/cpu/lines/scan.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "muricea/core/element.h"

namespace muricea::cpu {
namespace {

// Each of these has the accumulator `Total`, and says how to make one, to combine two, and to turn
// one into a result. Groups cost a third combination for each element, which only sums repay.

template <class In, class Out, class Wide>
struct RunningSum {
  using Value = In;
  using Total = Wide;
  static constexpr bool kTakesGroups = true;
  static Total none() { return -Total{}; }  // -0 + x is x even if x is -0
  static Total lift(In x) { return static_cast<Total>(x); }
  static Total combine(Total a, Total b) { return a + b; }
  static Out finish(Total total) { return static_cast<Out>(total); }
};

template <class In>
struct IntegerProduct : RunningSum<In, std::int64_t, std::uint64_t> {
  static std::uint64_t none() { return 1; }
  static std::uint64_t combine(std::uint64_t a, std::uint64_t b) { return a * b; }
};

// The product of a part of a line may be out of range although the running product is not, and 0 ·
// ∞ is NaN. So the exponent is kept separately.
template <class T>
struct FloatProduct {
  using Value = T;
  struct Total {
    double fraction;
    std::int64_t exponent;
  };
  static constexpr bool kTakesGroups = false;

  static Total none() { return {1, 0}; }
  static Total lift(T x) { return sizeof(T) == 4 ? Total{x, 0} : scaled(x, 0); }
  static Total combine(Total a, Total b) {
    return scaled(a.fraction * b.fraction, a.exponent + b.exponent);
  }
  static T finish(Total total) {
    if (total.exponent == 0) return static_cast<T>(total.fraction);
    // Long products mostly end up far below the range, and a multiplication that underflows is
    // slow.
    constexpr std::int64_t kPastAnyRange = 1600;
    if (total.exponent < -kPastAnyRange && std::isfinite(total.fraction))
      return static_cast<T>(total.fraction * 0);
    const std::int64_t exponent = std::clamp(total.exponent, -kPastAnyRange, kPastAnyRange);
    return static_cast<T>(total.fraction * two_to(exponent / 2) * two_to(exponent - exponent / 2));
  }

 private:
  static double two_to(std::int64_t exponent) {
    return std::bit_cast<double>((exponent + 1023) << 52);
  }
  // Keeps a fraction so near 1 that the product of two is in range.
  static Total scaled(double fraction, std::int64_t exponent) {
    const double size = std::abs(fraction);
    if (size > 0x1p500) [[unlikely]]
      return {fraction * 0x1p-600, exponent + 600};
    if (size < 0x1p-500) [[unlikely]]
      return {fraction * 0x1p600, exponent - 600};
    return {fraction, exponent};
  }
};

template <class T, bool Largest>
struct RunningExtreme {
  using Value = T;
  using Total = T;
  using Limits = std::numeric_limits<T>;
  static constexpr bool kTakesGroups = false;

  static T none() {
    if constexpr (std::integral<T>) return Largest ? Limits::min() : Limits::max();
    return Largest ? -Limits::infinity() : Limits::infinity();
  }
  static T lift(T x) { return x; }
  static T combine(T a, T b) {
    if (std::isnan(b)) [[unlikely]]
      return b;
    // These give their first argument if it is NaN.
    return Largest ? std::max(a, b) : std::min(a, b);
  }
  static T finish(T total) { return total; }
};

template <class Op>
void scan_block(const ScanBlock& block) {
  using Total = Op::Total;
  using Result = decltype(Op::finish(Total{}));
  const auto [values, results, outer, rows, columns, value_pitch, result_pitch, carries, totals] =
      block;
  for (std::int64_t o = 0; o < outer; ++o) {
    for (std::int64_t column = 0; column < columns; ++column) {
      const auto* x = static_cast<const Op::Value*>(values) + o * rows * value_pitch + column;
      const std::int64_t first = o * rows * result_pitch + column;
      const Total carry = carries ? static_cast<const Total*>(carries)[column] : Op::none();
      Total total = totals ? static_cast<Total*>(totals)[column] : Op::none();
      const auto write = [&, to = static_cast<Result*>(results), pitch = result_pitch](
                             std::int64_t row, Total part) {
        to[first + row * pitch] = Op::finish(Op::combine(carry, part));
      };

      std::int64_t row = 0;
      for (; Op::kTakesGroups && row + kScanGroup <= rows; row += kScanGroup) {
        const Total one = Op::lift(x[row * value_pitch]);
        const Total two = Op::combine(one, Op::lift(x[(row + 1) * value_pitch]));
        const Total three = Op::combine(two, Op::lift(x[(row + 2) * value_pitch]));
        const Total four = Op::combine(three, Op::lift(x[(row + 3) * value_pitch]));
        const Total next = Op::combine(total, four);
        if (results != nullptr) {
          write(row, Op::combine(total, one));
          write(row + 1, Op::combine(total, two));
          write(row + 2, Op::combine(total, three));
          write(row + 3, next);
        }
        total = next;
      }
      for (; row < rows; ++row) {
        total = Op::combine(total, Op::lift(x[row * value_pitch]));
        if (results != nullptr) write(row, total);
      }
      if (totals) static_cast<Total*>(totals)[column] = total;
    }
  }
}

template <class Op>
ScanLoops loops_of() {
  using Total = Op::Total;
  return {sizeof(Total),
          [](void* accumulators, std::int64_t count) {
            std::fill_n(static_cast<Total*>(accumulators), count, Op::none());
          },
          [](void* both, const void* earlier, const void* later, std::int64_t count) {
            const auto* first = static_cast<const Total*>(earlier);
            std::transform(first, first + count, static_cast<const Total*>(later),
                           static_cast<Total*>(both), Op::combine);
          },
          scan_block<Op>};
}

template <class T>
using WiderFloat = std::conditional_t<std::same_as<T, float>, double, long double>;

template <class T>
ScanLoops extreme_loops(Reducer reducer) {
  return reducer == Reducer::max ? loops_of<RunningExtreme<T, true>>()
                                 : loops_of<RunningExtreme<T, false>>();
}

template <class T>
ScanLoops loops_for(Reducer reducer) {
  if constexpr (Complex<T>) {
    return loops_of<RunningSum<T, T, std::complex<WiderFloat<typename T::value_type>>>>();
  } else if constexpr (std::integral<T>) {
    if (reducer == Reducer::sum) return loops_of<RunningSum<T, std::int64_t, std::uint64_t>>();
    return reducer == Reducer::prod ? loops_of<IntegerProduct<T>>() : extreme_loops<T>(reducer);
  } else {
    if (reducer == Reducer::sum) return loops_of<RunningSum<T, T, WiderFloat<T>>>();
    return reducer == Reducer::prod ? loops_of<FloatProduct<T>>() : extreme_loops<T>(reducer);
  }
}

}  // namespace

ScanLoops scan_loops(const Cumulative& op) {
  if (op.lines.dtype == u64 && op.reducer >= Reducer::max)
    return extreme_loops<std::uint64_t>(op.reducer);
  return visit_computed(op.lines.dtype, [&]<class T>() { return loops_for<T>(op.reducer); });
}

}  // namespace muricea::cpu
