// The parts of a transformer as plain f64 loops, to check the engine against.
#pragma once

#include <muricea/muricea.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace bench::reference {

using Row = std::vector<double>;
using Rows = std::vector<Row>;

/// A host copy of an f32 or bf16 tensor, as rows along its last axis. It keeps the dtype, since a
/// model is too large to widen in good time.
class Table {
 public:
  explicit Table(const muricea::Tensor& tensor);

  std::int64_t size() const { return values_.shape().count() / values_.shape()[-1]; }
  Row operator[](std::int64_t number) const;
  Rows rows(std::int64_t first, std::int64_t count) const;

 private:
  muricea::Tensor values_;
};

double dot(std::span<const double> a, std::span<const double> b);
/// Adds `factor · x` to `total`.
void add_to(Row& total, const Row& x, double factor = 1);
/// Piece `number` of x, which is cut into pieces of this width.
Row piece(const Row& x, std::int64_t number, std::int64_t width);

/// Divides x by the root of its mean square plus `eps`, and multiplies it by the weight.
Row rms_normalised(Row x, const Row& weight, double eps);

/// The share of one query's attention that each key gets.
Row attention_weights(const Row& query, std::span<const Row> keys);
/// The sum of the first rows, each times its weight.
Row mixed(const Row& weights, std::span<const Row> rows);

/// Throws unless the norm of the error is at most `tolerance` times that of `expected`.
void require_close(const std::string& what, Row found, const Row& expected, double tolerance);

}  // namespace bench::reference
