#include "muricea/kernels/cpu/scans.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "muricea/core/element.h"
#include "muricea/kernels/cpu/lanes.h"
#include "muricea/kernels/cpu/lookups.h"

namespace muricea::cpu {
namespace {

// Each of these has the accumulator `Total`, and says how to make one, to combine two, and to turn
// one into a result. Groups cost a third combination for each element, which only sums repay. If
// `kWidth` is more than 1, `combine` also takes vectors of that many lanes.

template <class In, class Out, class Wide>
struct RunningSum {
  using Value = In;
  using Total = Wide;
  static constexpr bool kTakesGroups = true;
  static constexpr int kWidth = sizeof(Wide) == 8 ? kLanesOf<Wide> : 1;
  static Total none() { return -Total{}; }  // -0 + x is x even if x is -0
  static Total lift(In x) { return static_cast<Total>(x); }
  static auto combine(auto a, auto b) { return a + b; }
  static Out finish(Total total) { return static_cast<Out>(total); }
};

template <class In>
struct IntegerProduct : RunningSum<In, std::int64_t, std::uint64_t> {
  static constexpr int kWidth = 1;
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
  static constexpr int kWidth = 1;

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
  static constexpr int kWidth = kLanesOf<T>;

  static T none() {
    if constexpr (std::integral<T>) return Largest ? Limits::min() : Limits::max();
    return Largest ? -Limits::infinity() : Limits::infinity();
  }
  static T lift(T x) { return x; }
  static auto combine(auto a, auto b) {
    // This gives a if either is NaN.
    const auto chosen = Largest ? (a < b ? b : a) : (b < a ? b : a);
    if constexpr (std::integral<T>) return chosen;
    return b != b ? b : chosen;  // NOLINT(misc-redundant-expression)
  }
  static T finish(T total) { return total; }
};

// Scans with vectors, which lie along one line or across several.
template <class Op>
struct VectorScan {
  static constexpr int kWidth = Op::kWidth;
  using Value = Op::Value;
  using Total = Op::Total;
  using Result = decltype(Op::finish(Total{}));
  using Totals = Lanes<Total, kWidth>;

  static Totals lift(const Value* x) {
    return widen_lanes<Total, Value, kWidth>(load_lanes<kWidth>(x));
  }
  static void write(Result* to, Totals totals) {
    store_lanes<kWidth>(to, __builtin_convertvector(totals, Lanes<Result, kWidth>));
  }

  // Sklansky's scan. Each lane takes in the last lane of the half before its own, for halves of 1,
  // 2, 4 and so on. Unlike other orders, this never lets a sum fall.
  template <int Half = 1>
  static Totals within(Totals x) {
    if constexpr (Half == kWidth) {
      return x;
    } else {
      const Totals none = same_lanes<Total, kWidth>(Op::none());
      const Totals earlier = [&]<int... I>(std::integer_sequence<int, I...>) {
        return __builtin_shufflevector(x, none,
                                       ((I & Half) != 0 ? I / Half * Half - 1 : kWidth + I)...);
      }(std::make_integer_sequence<int, kWidth>());
      return within<2 * Half>(Op::combine(earlier, x));
    }
  }

  // Scans the whole vectors of a contiguous line, and returns how many elements that was.
  static std::int64_t along(const Value* x, Result* results, std::int64_t count, Total carry,
                            Total& total) {
    const Totals carries = same_lanes<Total, kWidth>(carry);
    Totals totals = same_lanes<Total, kWidth>(total);
    std::int64_t i = 0;
    for (; i + kWidth <= count; i += kWidth) {
      const Totals group = within(lift(x + i));
      if (results != nullptr) write(results + i, Op::combine(carries, Op::combine(totals, group)));
      totals = Op::combine(totals, same_lanes<Total, kWidth>(group[kWidth - 1]));
    }
    total = totals[0];
    return i;
  }

  // Scans the whole vectors of one slab's columns, and returns how many columns that was.
  static std::int64_t across(const ScanBlock& given, std::int64_t slab) {
    const ScanBlock block = given;  // the stores cannot change a copy
    const auto* x = static_cast<const Value*>(block.values) + slab * block.rows * block.value_pitch;
    auto* results = static_cast<Result*>(block.results);
    const std::int64_t first = slab * block.rows * block.result_pitch;
    std::int64_t column = 0;
    for (; column + kWidth <= block.columns; column += kWidth) {
      const auto load = [column](const void* accumulators) {
        return accumulators != nullptr
                   ? load_lanes<kWidth>(static_cast<const Total*>(accumulators) + column)
                   : same_lanes<Total, kWidth>(Op::none());
      };
      const Totals carries = load(block.carries);
      Totals totals = load(block.totals);
      for (std::int64_t row = 0; row < block.rows; ++row) {
        totals = Op::combine(totals, lift(x + row * block.value_pitch + column));
        if (results != nullptr)
          write(results + first + row * block.result_pitch + column, Op::combine(carries, totals));
      }
      if (block.totals != nullptr)
        store_lanes<kWidth>(static_cast<Total*>(block.totals) + column, totals);
    }
    return column;
  }
};

// Scans contiguous lines that are too short for vectors or groups.
template <class Op, class Result>
void scan_short_lines(const typename Op::Value* __restrict x, Result* __restrict results,
                      std::int64_t lines, std::int64_t length) {
  for (std::int64_t line = 0; line < lines; ++line, x += length, results += length) {
    typename Op::Total total = Op::none();
    for (std::int64_t i = 0; i < length; ++i) {
      total = Op::combine(total, Op::lift(x[i]));
      results[i] = Op::finish(total);
    }
  }
}

template <class Op>
[[gnu::flatten]] void scan_block(const ScanBlock& block) {
  using Total = Op::Total;
  using Result = decltype(Op::finish(Total{}));
  const auto [values, results, outer, rows, columns, value_pitch, result_pitch, carries, totals] =
      block;
  if (carries == nullptr && value_pitch == 1 && rows < 2 * kScanGroup) {
    return scan_short_lines<Op>(static_cast<const Op::Value*>(values),
                                static_cast<Result*>(results), outer, rows);
  }
  for (std::int64_t o = 0; o < outer; ++o) {
    std::int64_t column = 0;
    if constexpr (Op::kWidth > 1) column = VectorScan<Op>::across(block, o);
    for (; column < columns; ++column) {
      const auto* x = static_cast<const Op::Value*>(values) + o * rows * value_pitch + column;
      const std::int64_t first = o * rows * result_pitch + column;
      const Total carry = carries ? static_cast<const Total*>(carries)[column] : Op::none();
      Total total = totals ? static_cast<Total*>(totals)[column] : Op::none();
      const auto write = [&, to = static_cast<Result*>(results), pitch = result_pitch](
                             std::int64_t row, Total part) {
        to[first + row * pitch] = Op::finish(Op::combine(carry, part));
      };

      std::int64_t row = 0;
      if constexpr (Op::kWidth > 1) {
        Result* line = results != nullptr ? static_cast<Result*>(results) + first : nullptr;
        if (value_pitch == 1 && result_pitch == 1)
          row = VectorScan<Op>::along(x, line, rows, carry, total);
      }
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
                           static_cast<Total*>(both),
                           [](Total a, Total b) { return Op::combine(a, b); });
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
ScanLoops scan_loops_for(Reducer reducer) {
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

ScanLoops find_scan(const Cumulative& op) {
  if (op.lines.dtype == u64 && op.reducer >= Reducer::max)
    return extreme_loops<std::uint64_t>(op.reducer);
  return visit_computed(op.lines.dtype, [&]<class T>() { return scan_loops_for<T>(op.reducer); });
}

}  // namespace muricea::cpu
