#include "muricea/tests/support/cases/reductions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "muricea/ops/reductions.h"

namespace muricea::test {
namespace {

using reference::Real;
using reference::Value;
using reference::Values;

Value mean_of(const Values& row) {
  return reference::sum(row, f64) / static_cast<Real>(row.size());
}

Real squares_about(const Values& row, Value centre) {
  Real total = 0;
  for (const Value& x : row) total += std::norm(x - centre);
  return total;
}

template <bool Largest, bool Position>
Value extreme(const Values& row, DType /*dtype*/) {
  const std::int64_t position = reference::extreme_position(row, Largest);
  return Position ? static_cast<Real>(position) : row[position];
}

}  // namespace

Value log_sum_exp(const Values& row, DType /*dtype*/) {
  Real peak = std::numeric_limits<Real>::lowest();
  for (const Value& x : row) peak = std::max(peak, x.real());
  Real total = 0;
  for (const Value& x : row) total += std::exp(x.real() - peak);
  return peak + std::log(total);
}

const std::vector<Reduction>& reductions() {
  using enum Result;
  static const std::vector<Reduction> kAll = {
      {"sum", sum, counted, Fill::moderate, true, true, reference::sum},
      {"prod", prod, counted, Fill::near_one, false, true,
       [](const Values& row, DType dtype) {
         Value product = 1;
         for (const Value& x : row) product = reference::multiply(product, x, dtype);
         return product;
       }},
      {"mean", mean, floats, Fill::moderate, true, true,
       [](const Values& row, DType) { return mean_of(row); }},
      {"var", var, floats, Fill::moderate, false, true,
       [](const Values& row, DType) {
         return Value(squares_about(row, mean_of(row)) / static_cast<Real>(row.size()));
       }},
      {"stddev", stddev, floats, Fill::moderate, false, true,
       [](const Values& row, DType) {
         return Value(std::sqrt(squares_about(row, mean_of(row)) / static_cast<Real>(row.size())));
       }},
      {"norm", norm, magnitude, Fill::moderate, true, true,
       [](const Values& row, DType) { return Value(std::sqrt(squares_about(row, 0))); }},
      {"logsumexp", logsumexp, floats, Fill::moderate, false, true, log_sum_exp},
      {"max", max, same, Fill::moderate, false, false, extreme<true, false>},
      {"min", min, same, Fill::moderate, false, false, extreme<false, false>},
      {"argmax", argmax, position, Fill::moderate, false, false, extreme<true, true>},
      {"argmin", argmin, position, Fill::moderate, false, false, extreme<false, true>},
      {"any", any, truth, Fill::wild, true, true,
       [](const Values& row, DType) {
         return Value(std::ranges::count(row, Value(0)) < std::ssize(row) ? 1 : 0);
       }},
      {"all", all, truth, Fill::wild, true, true,
       [](const Values& row, DType) {
         return Value(std::ranges::count(row, Value(0)) == 0 ? 1 : 0);
       }},
  };
  return kAll;
}

DType dtype_given(Result result, DType dtype) {
  const bool integer = reference::is_integer(dtype);
  switch (result) {
    case Result::same: return dtype;
    case Result::counted: return integer && dtype != u64 ? i64 : dtype;
    case Result::floats: return integer ? f32 : dtype;
    case Result::magnitude: return integer || dtype == c64 ? f32 : dtype == c128 ? f64 : dtype;
    case Result::position: return i64;
    case Result::truth: break;
  }
  return boolean;
}

}  // namespace muricea::test
