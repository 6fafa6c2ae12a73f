#include <cmath>
#include <numbers>

#include "muricea/bench/workloads/science.h"
#include "muricea/bench/workloads/transformers/reference_transformer.h"
#include "muricea/bench/workloads/transformers/transformers.h"

namespace bench {
namespace {

namespace mu = muricea;

void check_gelu_layer(const std::vector<mu::Tensor>& inputs, const mu::Tensor& result) {
  const reference::Table x(inputs[0]);
  const reference::Table weight(inputs[1]);
  const reference::Table found(result);
  for (const std::int64_t row : {std::int64_t{0}, x.size() / 3, x.size() - 1}) {
    reference::Row expected = reference::Table(inputs[2])[0];
    for (std::int64_t column = 0; column < weight.size(); ++column) {
      const double y = expected[column] + reference::dot(x[row], weight[column]);
      const double inner = std::sqrt(2 / std::numbers::pi) * (y + 0.044715 * y * y * y);
      expected[column] = y / 2 * (1 + std::tanh(inner));
    }
    reference::require_close("the layer", found[row], expected, 1e-2);
  }
}

Job gelu_layer_job(std::int64_t rows, std::int64_t outputs, std::int64_t inputs) {
  const mu::Expr x = mu::input("x", mu::bf16, {rows, inputs});
  const mu::Expr weight = mu::input("weight", mu::bf16, {outputs, inputs});
  const mu::Expr bias = mu::input("bias", mu::bf16, {outputs});
  const mu::Random rng(0);
  const auto drawn = [&rng](const mu::Expr& like, double scale) {
    return mu::eval(scale * mu::normal(rng, like.shape(), mu::bf16));
  };
  const std::vector values = {drawn(x, 1), drawn(weight, 1 / std::sqrt(inputs)), drawn(bias, 1)};
  return {
      mu::Graph({x, weight, bias}, {mu::nn::gelu_tanh(mu::nn::linear(x, weight, bias))}), values,
      [values](const std::vector<mu::Tensor>& results) { check_gelu_layer(values, results[0]); }};
}

}  // namespace

Workload gelu_layer_4096() {
  return {"gelu_layer_4096", [](int shrink) {
            const std::int64_t side = pick(shrink, 4096, 1024, 64);
            return gelu_layer_job(side, side, side);
          }};
}

Workload gelu_layer_gpt2() {
  return {"gelu_layer_gpt2", [](int shrink) {
            const std::int64_t width = pick(shrink, 768, 768, 32);
            return gelu_layer_job(pick(shrink, 8192, 512, 64), 4 * width, width);
          }};
}

}  // namespace bench
