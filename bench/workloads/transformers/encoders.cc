#include "muricea/bench/workloads/transformers/encoders.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <span>

#include "muricea/bench/workloads/data.h"
#include "muricea/models/encoder.h"

namespace bench {
namespace {

namespace mu = muricea;
using Row = std::vector<double>;
using Rows = std::vector<Row>;

// Encodes one sentence with plain f64 loops, to check the engine against.
class ReferenceEncoder {
 public:
  explicit ReferenceEncoder(const std::vector<mu::Variable>& variables) {
    for (const mu::Variable& variable : variables)
      weights_[variable.name()] = variable.value().to_vector<double>();
  }

  Row operator()(std::span<const std::int64_t> tokens) const {
    Rows x;
    for (const std::int64_t token : tokens) {
      const Row word = sum(row_of("word", token), row_of("token_type", 0));
      x.push_back(normalised("embeddings.", sum(word, row_of("position", std::ssize(x)))));
    }
    for (int number = 0; number < kSizes.layers; ++number)
      apply_layer("encoder.layer." + std::to_string(number) + ".", x);
    Row total = std::accumulate(x.begin() + 1, x.end(), x[0], sum);
    const double length = std::sqrt(dot(total.data(), total.data(), kSizes.width));
    for (double& value : total) value /= length;
    return total;
  }

 private:
  static constexpr models::EncoderSizes kSizes = {};

  static double dot(const double* a, const double* b, std::int64_t count) {
    return std::inner_product(a, a + count, b, 0.0);
  }
  static Row sum(Row a, const Row& b) {
    std::ranges::transform(a, b, a.begin(), std::plus());
    return a;
  }

  Row row_of(const std::string& table, std::int64_t number) const {
    const double* first =
        &weights_.at("embeddings." + table + "_embeddings.weight")[number * kSizes.width];
    return {first, first + kSizes.width};
  }

  Row linear(const std::string& name, const Row& x) const {
    const Row& weight = weights_.at(name + "weight");
    Row y = weights_.at(name + "bias");
    for (std::size_t i = 0; i < y.size(); ++i)
      y[i] += dot(x.data(), &weight[i * x.size()], std::ssize(x));
    return y;
  }

  Row normalised(const std::string& name, Row x) const {
    const double mean = std::accumulate(x.begin(), x.end(), 0.0) / kSizes.width;
    for (double& value : x) value -= mean;
    const double deviation = std::sqrt(dot(x.data(), x.data(), kSizes.width) / kSizes.width);
    const Row& weight = weights_.at(name + "LayerNorm.weight");
    for (std::size_t i = 0; i < x.size(); ++i) x[i] *= weight[i] / deviation;
    return sum(x, weights_.at(name + "LayerNorm.bias"));
  }

  // Computes attention for one token. Each row holds a token's q, k and v side by side.
  static Row attended(const Row& asking, const Rows& all) {
    constexpr std::int64_t kDepth = kSizes.width / kSizes.heads;
    Row mixed(kSizes.width);
    for (std::int64_t first = 0; first < kSizes.width; first += kDepth) {
      double total = 0;
      for (const Row& other : all) {
        const double weight =
            std::exp(dot(&asking[first], &other[kSizes.width + first], kDepth) / std::sqrt(kDepth));
        total += weight;
        for (std::int64_t i = first; i < first + kDepth; ++i)
          mixed[i] += weight * other[2 * kSizes.width + i];
      }
      for (std::int64_t i = first; i < first + kDepth; ++i) mixed[i] /= total;
    }
    return mixed;
  }

  void apply_layer(const std::string& name, Rows& x) const {
    Rows projected;
    for (const Row& row : x) projected.push_back(linear(name + "attention.in_proj_", row));
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] = normalised(
          name + "attention.output.",
          sum(x[i], linear(name + "attention.out_proj.", attended(projected[i], projected))));
      Row wide = linear(name + "intermediate.dense.", x[i]);
      for (double& value : wide) value *= std::erfc(-value / std::numbers::sqrt2) / 2;
      x[i] = normalised(name + "output.", sum(x[i], linear(name + "output.dense.", wide)));
    }
  }

  std::map<std::string, Row> weights_;
};

// The last quarter of each sentence is padding.
Job encoder_job(std::int64_t batch, std::int64_t length) {
  const mu::nn::Module model{mu::Random(0)};
  const models::Encoder encoder(model, {});
  const Array drawn = uniform({batch, length}, 0, static_cast<float>(encoder.sizes().tokens - 1));
  const std::vector<std::int64_t> tokens(drawn.values.begin(), drawn.values.end());
  const std::int64_t real = length * 3 / 4;
  const mu::Tensor present = mu::eval(mu::broadcast_to(mu::arange(length) < real, drawn.shape));

  const mu::Expr x = mu::input("tokens", mu::i64, drawn.shape);
  const mu::Expr mask = mu::input("present", mu::boolean, drawn.shape);
  return {mu::Graph({x, mask}, {encoder(x, mask)}),
          {mu::tensor(drawn.shape, tokens), present},
          [=](const std::vector<mu::Tensor>& results) {
            const Row expected =
                ReferenceEncoder(model.variables())(std::span(tokens).last(length).first(real));
            const Row all = results[0].to_vector<double>();
            const auto last = std::span(all).last(expected.size());
            for (std::size_t i = 0; i < last.size(); ++i)
              require_small("the last vector", last[i] - expected[i], 1e-5);
          }};
}

}  // namespace

std::vector<Workload> encoders() {
  return {{"encoder_1x32", [](int) { return encoder_job(1, 32); }},
          {"encoder_64x128", [](int) { return encoder_job(64, 128); }}};
}

}  // namespace bench
