#include "muricea/bench/workloads/transformers/reference_transformer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "muricea/bench/workloads/data.h"

namespace bench::reference {

Table::Table(const muricea::Tensor& tensor)
    : values_(tensor.device().is_cpu() ? tensor
                                       : muricea::copy_to(tensor, muricea::Device::cpu())) {
  values_.wait();
}

Row Table::operator[](std::int64_t number) const {
  const std::int64_t width = values_.shape()[-1];
  if (values_.dtype() == muricea::f32) {
    const float* first = values_.data<float>() + number * width;
    return {first, first + width};
  }
  const auto* first = static_cast<const std::uint16_t*>(values_.data()) + number * width;
  Row row(width);
  std::transform(first, first + width, row.begin(),
                 [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  return row;
}

Rows Table::rows(std::int64_t first, std::int64_t count) const {
  Rows all(count);
  for (std::int64_t i = 0; i < count; ++i) all[i] = (*this)[first + i];
  return all;
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

void add_to(Row& total, const Row& x, double factor) {
  for (std::size_t i = 0; i < total.size(); ++i) total[i] += factor * x[i];
}

Row piece(const Row& x, std::int64_t number, std::int64_t width) {
  return {x.begin() + number * width, x.begin() + (number + 1) * width};
}

Row rms_normalised(Row x, const Row& weight, double eps) {
  const double size = std::sqrt(dot(x, x) / static_cast<double>(x.size()) + eps);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] *= weight[i] / size;
  return x;
}

Row attention_weights(const Row& query, std::span<const Row> keys) {
  Row weights(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i)
    weights[i] = std::exp(dot(query, keys[i]) / std::sqrt(query.size()));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

Row mixed(const Row& weights, std::span<const Row> rows) {
  Row total(rows[0].size());
  for (std::size_t i = 0; i < weights.size(); ++i) add_to(total, rows[i], weights[i]);
  return total;
}

void require_close(const std::string& what, Row found, const Row& expected, double tolerance) {
  add_to(found, expected, -1);
  require_small(what, std::sqrt(dot(found, found)), tolerance * std::sqrt(dot(expected, expected)));
}

}  // namespace bench::reference
