#include "muricea/kernels/cpu/counts.h"

#include <algorithm>
#include <cmath>

namespace muricea::cpu {
namespace {

template <class T>
void bins_loop(const Binning& binning, const T* table, const T* values, std::int32_t* bins,
               std::int64_t count) {
  const auto low = static_cast<T>(binning.low);
  const auto high = static_cast<T>(binning.high);
  const auto scale = static_cast<T>(binning.scale);
  const auto margin = static_cast<T>(binning.margin);
  const auto last = static_cast<std::int32_t>(binning.bins - 1);
  const auto bin_of = [&](T x) {
    if (scale == 0) {
      return static_cast<std::int32_t>(std::upper_bound(table + 1, table + last + 1, x) - table -
                                       1);
    }
    const T position = (x - low) * scale;
    const auto nearest = static_cast<std::int32_t>(position + static_cast<T>(0.5));
    const T past = position - static_cast<T>(nearest);
    std::int32_t below = past < 0 ? 1 : 0;
    if (std::abs(past) <= margin) below = x < table[nearest] ? 1 : 0;
    return std::min(nearest - below, last);
  };
  for (std::int64_t i = 0; i < count; ++i) {
    bins[i] = values[i] >= low && values[i] <= high ? bin_of(values[i]) : -1;
  }
}

// Integer totals are unsigned, so that they wrap.
template <class Index, class Total>
std::int64_t tally_loop(void* totals, std::int64_t bins, const void* indices, const void* weights,
                        std::int64_t count) {
  auto* sums = static_cast<Total*>(totals);
  const auto* at = static_cast<const Index*>(indices);
  const auto* added = static_cast<const Total*>(weights);
  std::int64_t first_outside = count;
  for (std::int64_t i = 0; i < count; ++i) {
    if (at[i] >= 0 && at[i] < bins) {
      sums[at[i]] += added != nullptr ? added[i] : 1;
    } else {
      first_outside = std::min(first_outside, i);
    }
  }
  return first_outside;
}

template <class Total>
void add_loop(void* totals, const void* more, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<Total*>(totals)[i] += static_cast<const Total*>(more)[i];
  }
}

}  // namespace

void find_bins(const Binning& binning, DType dtype, const void* table, const void* values,
               std::int32_t* bins, std::int64_t count) {
  if (dtype == f32) {
    bins_loop(binning, static_cast<const float*>(table), static_cast<const float*>(values), bins,
              count);
  } else {
    bins_loop(binning, static_cast<const double*>(table), static_cast<const double*>(values), bins,
              count);
  }
}

TallyLoop find_tally(DType indices, DType totals) {
  if (totals == f64) {
    return indices == i32 ? tally_loop<std::int32_t, double> : tally_loop<std::int64_t, double>;
  }
  return indices == i32 ? tally_loop<std::int32_t, std::uint64_t>
                        : tally_loop<std::int64_t, std::uint64_t>;
}

void add_totals(DType dtype, void* totals, const void* more, std::int64_t count) {
  (dtype == f64 ? add_loop<double> : add_loop<std::uint64_t>)(totals, more, count);
}

}  // namespace muricea::cpu
