#include "muricea/kernels/cpu/scatters.h"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <type_traits>

#include "muricea/kernels/cpu/lookups.h"

namespace muricea::cpu {
namespace {

// A total is one of these structs. It starts as the identity, and takes in values and other totals.

template <class T>
struct SumOf {
  // An integer is held as unsigned, so that overflow wraps.
  std::make_unsigned_t<T> sum = 0;

  void add(T x) { sum += x; }
  void add(SumOf more) { sum += more.sum; }
  T result() const { return static_cast<T>(sum); }
};

template <>
struct SumOf<float> {
  double sum = 0;

  void add(float x) { sum += x; }
  void add(SumOf more) { sum += more.sum; }
  float result() const { return static_cast<float>(sum); }
};

// No wider type is quick, so the rounding error of each addition is found by Knuth's two-sum, and
// summed separately.
template <>
struct SumOf<double> {
  double sum = 0;
  double lost = 0;

  void add(double x) {
    const double next = sum + x;
    const double taken = next - sum;
    lost += (sum - (next - taken)) + (x - taken);
    sum = next;
  }
  void add(SumOf more) {
    add(more.sum);
    lost += more.lost;
  }
  double result() const { return std::isfinite(lost) ? sum + lost : sum; }
};

// Where a long double has more range than a double, no part of a sum overflows in it. It is less
// precise than a compensated sum, so it replaces only the results that are not finite.
struct LongSum {
  long double sum = 0;

  void add(double x) { sum += x; }
  void add(LongSum more) { sum += more.sum; }
  double result() const { return static_cast<double>(sum); }
};
static_assert(sizeof(LongSum) == sizeof(SumOf<double>), "it takes the same scratch memory");

template <class T, bool Largest>
struct ExtremeOf {
  using Limits = std::numeric_limits<T>;
  static constexpr T kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T kLowest = Limits::has_infinity ? -kHighest : Limits::lowest();

  T best = Largest ? kLowest : kHighest;

  // `std::max` and `std::min` keep a first argument that is NaN.
  void add(T x) {
    best = Largest ? std::max(best, x) : std::min(best, x);
    if constexpr (std::floating_point<T>) best = std::isnan(x) ? x : best;
  }
  void add(ExtremeOf more) { add(more.best); }
  T result() const { return best; }
};

template <class Total>
using ValueOf = decltype(Total().result());

template <class Total>
void start_totals(void* totals, std::int64_t count) {
  std::fill_n(static_cast<Total*>(totals), count, Total());
}

// Each update of a total in memory waits for the one before it, so this many equal indices in a row
// are combined in a register first.
constexpr std::int64_t kRun = 8;

template <class Index>
bool is_a_run(const Index* indices) {
  if (((indices[0] ^ indices[kRun - 1]) | (indices[0] ^ indices[kRun / 2])) != 0) return false;
  Index differences = 0;
  for (std::int64_t k = 1; k < kRun; ++k) differences |= indices[0] ^ indices[k];
  return differences == 0;
}

template <class Total, class Index>
[[gnu::flatten]] std::int64_t add_updates(void* memory, const Destinations& destinations,
                                          const Updates& updates) {
  // These are copies, which the stores to the totals cannot change.
  const std::int64_t size = destinations.size;
  const std::int64_t lanes = destinations.lanes;
  const std::int64_t count = updates.count;
  auto* __restrict totals = static_cast<Total*>(memory);
  const auto* __restrict indices = static_cast<const Index*>(updates.indices);
  const auto* __restrict values = static_cast<const ValueOf<Total>*>(updates.values);

  std::int64_t first_outside = count;
  const auto is_inside = [size](std::int64_t index) {
    return static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(size);
  };
  const auto at_destination = [&](std::int64_t i, const auto& update) {
    std::int64_t index = indices[i];
    if (!is_inside(index)) [[unlikely]] {
      index += index < 0 ? destinations.added_if_negative : 0;
      if (!is_inside(index)) {
        first_outside = std::min(first_outside, i);
        return;
      }
    }
    update(index);
  };
  const auto add_each = [&](const auto& value) {
    std::int64_t lane = updates.first_lane;
    if (lanes == 1) {
      const auto add_one = [&](std::int64_t i) {
        at_destination(i, [&](std::int64_t index) { totals[index].add(value(i)); });
      };
      std::int64_t i = 0;
      for (; i + kRun <= count; i += kRun) {
        if (is_a_run(indices + i)) {
          Total run;
#pragma GCC unroll 8
          for (std::int64_t k = i; k < i + kRun; ++k) run.add(value(k));
          at_destination(i, [&](std::int64_t index) { totals[index].add(run); });
        } else {
#pragma GCC unroll 8
          for (std::int64_t k = 0; k < kRun; ++k) add_one(i + k);
        }
      }
      for (; i < count; ++i) add_one(i);
    } else if (destinations.lanes_share_index) {
      for (std::int64_t i = 0; i < count; i += lanes - lane, lane = 0) {
        at_destination(i, [&](std::int64_t index) {
          Total* row = totals + index * lanes + lane;
          const std::int64_t length = std::min(lanes - lane, count - i);
          for (std::int64_t k = 0; k < length; ++k) row[k].add(value(i + k));
        });
      }
    } else {
      for (std::int64_t i = 0; i < count; ++i, lane = lane + 1 < lanes ? lane + 1 : 0) {
        at_destination(i, [&](std::int64_t index) { totals[index * lanes + lane].add(value(i)); });
      }
    }
  };
  if constexpr (std::same_as<Total, SumOf<std::int64_t>>) {
    if (values == nullptr) {
      add_each([](std::int64_t) { return std::int64_t{1}; });
      return first_outside;
    }
  }
  add_each([values](std::int64_t i) { return values[i]; });
  return first_outside;
}

template <class Total>
void merge_totals(void* totals, const void* more, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<Total*>(totals)[i].add(static_cast<const Total*>(more)[i]);
  }
}

template <class Total>
bool finish_totals(void* results, std::int64_t stride, std::int64_t lane_stride, const void* totals,
                   std::int64_t count, std::int64_t lanes) {
  auto* __restrict to = static_cast<ValueOf<Total>*>(results);
  const auto* __restrict from = static_cast<const Total*>(totals);
  int overflows = 0;
  if constexpr (std::same_as<Total, SumOf<double>>) {
    for (std::int64_t i = 0; i < count * lanes; ++i)
      overflows |= std::isfinite(from[i].lost) ? 0 : 1;
  }
  const auto write = [](auto& result, const Total& total) {
    if (!std::same_as<Total, LongSum> || !std::isfinite(result)) result = total.result();
  };
  if (stride == lanes && (lanes == 1 || lane_stride == 1)) {
    lanes *= count;
    count = lane_stride = 1;
  }
  for (std::int64_t i = 0; i < count; ++i, to += stride, from += lanes) {
    if (lane_stride == 1) {
      for (std::int64_t k = 0; k < lanes; ++k) write(to[k], from[k]);
    } else {
      for (std::int64_t k = 0; k < lanes; ++k) write(to[k * lane_stride], from[k]);
    }
  }
  return overflows == 0;
}

template <class Total>
ScatterLoops scatter_loops_for(DType indices) {
  return {
      .total_bytes = sizeof(Total),
      .totals_are_results = sizeof(Total) == sizeof(ValueOf<Total>),
      .start = start_totals<Total>,
      .add = indices == i32 ? add_updates<Total, std::int32_t> : add_updates<Total, std::int64_t>,
      .merge = merge_totals<Total>,
      .finish = finish_totals<Total>};
}

template <class T>
ScatterLoops scatter_loops_for(Reducer reducer, DType indices) {
  if (reducer == Reducer::sum) return scatter_loops_for<SumOf<T>>(indices);
  return reducer == Reducer::max ? scatter_loops_for<ExtremeOf<T, true>>(indices)
                                 : scatter_loops_for<ExtremeOf<T, false>>(indices);
}

}  // namespace

ScatterLoops find_wide_scatter(DType indices) { return scatter_loops_for<LongSum>(indices); }

ScatterLoops find_scatter(Reducer reducer, DType indices, DType values) {
  if (values == f32) return scatter_loops_for<float>(reducer, indices);
  if (values == f64) return scatter_loops_for<double>(reducer, indices);
  return values == i32 ? scatter_loops_for<std::int32_t>(reducer, indices)
                       : scatter_loops_for<std::int64_t>(reducer, indices);
}

}  // namespace muricea::cpu
