#include "muricea/kernels/cpu/lines.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "muricea/core/element.h"

namespace muricea::cpu {
namespace {

// The accumulator type for a long chain of additions: a wider float, or an unsigned integer that
// wraps.
template <class T>
auto total_for() {
  if constexpr (std::integral<T>) {
    return std::uint64_t{};
  } else if constexpr (Complex<T>) {
    return std::complex<decltype(total_for<typename T::value_type>())>{};
  } else {
    return std::conditional_t<std::same_as<T, float>, double, long double>{};
  }
}
template <class T>
using Total = decltype(total_for<T>());

template <class T>
class Totals {
 public:
  explicit Totals(std::int64_t count) : count_(count) {}

  void clear() { std::fill_n(totals_.begin(), count_, Total<T>{}); }
  void add(const T* values) {
    for (std::int64_t i = 0; i < count_; ++i) totals_[i] += static_cast<Total<T>>(values[i]);
  }
  void write(T* sums) const {
    for (std::int64_t i = 0; i < count_; ++i) sums[i] = static_cast<T>(totals_[i]);
  }

 private:
  std::int64_t count_;
  std::array<Total<T>, Bundle::kMostLines> totals_;
};

// All lines of the bundle share these keys.
template <class T>
void sum_lines(const SumByKey& op, const Bundle& bundle, const T* values, const std::int64_t* keys,
               const std::int64_t* order, T* sums) {
  const Lines& lines = op.lines;
  values += bundle.outer * lines.length * lines.inner + bundle.begin;
  sums += bundle.outer * op.size * lines.inner + bundle.begin;
  Totals<T> totals(bundle.end - bundle.begin);
  for (std::int64_t key = 0, next = 0; key < op.size; ++key) {
    totals.clear();
    for (; next < lines.length && keys[order[next]] == key; ++next) {
      totals.add(values + order[next] * lines.inner);
    }
    totals.write(sums + key * lines.inner);
  }
}

}  // namespace

void sum_by_key(const SumByKey& op, const Bundle& bundle, const void* values,
                const std::int64_t* keys, const std::int64_t* order, void* sums) {
  const std::int64_t together = op.inner_stride == 0 ? bundle.end - bundle.begin : 1;
  visit_computed(op.lines.dtype, [&]<class T>() {
    for (std::int64_t i = bundle.begin; i < bundle.end; i += together) {
      const std::int64_t first = bundle.outer * op.outer_stride + i * op.inner_stride;
      sum_lines(op, {bundle.outer, i, i + together}, static_cast<const T*>(values), keys + first,
                order + first, static_cast<T*>(sums));
    }
  });
}

}  // namespace muricea::cpu
