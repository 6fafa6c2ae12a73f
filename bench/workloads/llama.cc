#include <cmath>
#include <complex>
#include <string>

#include "muricea/bench/in_parallel.h"
#include "muricea/bench/workloads/reference_transformer.h"
#include "muricea/bench/workloads/science.h"
#include "muricea/bench/workloads/transformers.h"

namespace bench {
namespace {

namespace mu = muricea;
namespace nn = muricea::nn;
using reference::Row;
using reference::Rows;

constexpr double kRopeBase = 1e5;
constexpr double kRmsEps = 1e-5;

struct LlamaSizes {
  std::int64_t layers;
  std::int64_t width;
  std::int64_t heads;
  std::int64_t kv_heads;
  std::int64_t hidden;
  std::int64_t tokens;
  std::int64_t length;

  std::int64_t head_width() const { return width / heads; }
};

LlamaSizes llama_sizes(int shrink) {
  if (shrink == kShrinkWhenSmall) return {2, 64, 4, 2, 128, 256, 32};
  if (shrink == kShrinkOnCpu) return {4, 512, 8, 2, 2048, 8192, 256};
  return {16, 2048, 32, 8, 8192, 128256, 1024};
}

struct Llama {
  struct Layer {
    nn::RMSNorm first_norm;
    mu::Variable qkv;
    mu::Variable out;
    nn::RMSNorm second_norm;
    mu::Variable gate_up;
    mu::Variable down;
  };

  Llama(const nn::Module& module, const LlamaSizes& sizes)
      : sizes(sizes),
        words(matrix(module / "words", sizes.tokens, sizes.width)),
        last_norm(module / "last_norm", sizes.width, {.eps = kRmsEps}) {
    const std::int64_t all_heads = sizes.heads + 2 * sizes.kv_heads;
    layers.reserve(sizes.layers);
    for (std::int64_t number = 0; number < sizes.layers; ++number) {
      const nn::Module layer = module / std::to_string(number);
      layers.push_back({{layer / "first_norm", sizes.width, {.eps = kRmsEps}},
                        matrix(layer / "qkv", all_heads * sizes.head_width(), sizes.width),
                        matrix(layer / "out", sizes.width, sizes.width),
                        {layer / "second_norm", sizes.width, {.eps = kRmsEps}},
                        matrix(layer / "gate_up", 2 * sizes.hidden, sizes.width),
                        matrix(layer / "down", sizes.width, sizes.hidden)});
    }
  }

  static mu::Variable matrix(const nn::Module& module, std::int64_t rows, std::int64_t columns) {
    return module.parameter("weight", 0.02 * mu::normal(module.rng(), {rows, columns}, mu::bf16));
  }

  /// Returns the last token's logits, and then each layer's keys and values.
  std::vector<mu::Expr> prefill(const mu::Expr& tokens) const {
    const auto [count, width, heads, kv_heads, hidden, vocabulary, length] = sizes;
    const mu::Expr positions = mu::arange(length);
    std::vector<mu::Expr> results(1);
    mu::Expr x = mu::take(words, tokens, 0);
    for (const Layer& layer : layers) {
      const mu::Expr qkv = mu::swapaxes(
          mu::reshape(nn::linear(layer.first_norm(x), layer.qkv), {length, -1, sizes.head_width()}),
          0, 1);
      const mu::Expr q = nn::rope(mu::slice(qkv, 0, 0, heads), positions, kRopeBase);
      const mu::Expr k = nn::rope(mu::slice(qkv, 0, heads, -kv_heads), positions, kRopeBase);
      const mu::Expr v = mu::slice(qkv, 0, -kv_heads, INT64_MAX);
      results.insert(results.end(), {k, v});
      const mu::Expr mixed = nn::attention(q, k, v, {.causal = true});
      x = x + nn::linear(mu::reshape(mu::swapaxes(mixed, 0, 1), {length, width}), layer.out);
      const auto gate_up = mu::split(nn::linear(layer.second_norm(x), layer.gate_up), 2, -1);
      x = x + nn::linear(nn::silu(gate_up[0]) * gate_up[1], layer.down);
    }
    results[0] = nn::linear(last_norm(mu::slice(x, 0, -1, length)), words);
    return results;
  }

  LlamaSizes sizes;
  mu::Variable words;
  nn::RMSNorm last_norm;
  std::vector<Layer> layers;
};

Row times(const reference::Table& matrix, const Row& x) {
  Row y(matrix.size());
  in_parallel(matrix.size(), [&](std::int64_t i) { y[i] = reference::dot(matrix[i], x); });
  return y;
}

Row times(const mu::Variable& matrix, const Row& x) {
  return times(reference::Table(matrix.value()), x);
}

Row normalised_by(const nn::RMSNorm& norm, const Row& x) {
  return reference::rms_normalised(x, norm.weight.value().to_vector<double>(), kRmsEps);
}

Row rotated(Row x, std::int64_t position) {
  const std::int64_t half = std::ssize(x) / 2;
  for (std::int64_t i = 0; i < half; ++i) {
    const std::complex<double> turned =
        std::complex(x[i], x[half + i]) *
        std::polar(1.0,
                   static_cast<double>(position) *
                       std::pow(kRopeBase, -static_cast<double>(i) / static_cast<double>(half)));
    x[i] = turned.real();
    x[half + i] = turned.imag();
  }
  return x;
}

// Takes the last token through the model. The other tokens' keys and values come from the results,
// and its own have to agree with those.
void check_prefill(const Llama& model, std::int64_t token, const std::vector<mu::Tensor>& results) {
  // The roundings to bf16 add up over the layers.
  constexpr double kTolerance = 0.06;
  const auto [count, width, heads, kv_heads, hidden, vocabulary, length] = model.sizes;
  const reference::Table words(model.words.value());
  Row x = words[token];
  for (auto cache = results.begin() + 1; const Llama::Layer& layer : model.layers) {
    const Row qkv = times(layer.qkv, normalised_by(layer.first_norm, x));
    const auto head = [&](std::int64_t i) {
      return reference::piece(qkv, i, model.sizes.head_width());
    };
    const reference::Table all_keys(*cache++);
    const reference::Table all_values(*cache++);
    Row attended;
    for (std::int64_t group = 0; group < kv_heads; ++group) {
      const Rows keys = all_keys.rows(group * length, length);
      const Rows values = all_values.rows(group * length, length);
      reference::require_close("a key", keys.back(), rotated(head(heads + group), length - 1),
                               kTolerance);
      reference::require_close("a value", values.back(), head(heads + kv_heads + group),
                               kTolerance);
      for (std::int64_t i = 0; i < heads / kv_heads; ++i) {
        const Row query = rotated(head(group * (heads / kv_heads) + i), length - 1);
        const Row part = reference::mixed(reference::attention_weights(query, keys), values);
        attended.insert(attended.end(), part.begin(), part.end());
      }
    }
    reference::add_to(x, times(layer.out, attended));
    const Row gate_up = times(layer.gate_up, normalised_by(layer.second_norm, x));
    Row gated(hidden);
    for (std::int64_t i = 0; i < hidden; ++i)
      gated[i] = gate_up[i] / (1 + std::exp(-gate_up[i])) * gate_up[hidden + i];
    reference::add_to(x, times(layer.down, gated));
  }
  reference::require_close("the logits", results[0].to_vector<double>(),
                           times(words, normalised_by(model.last_norm, x)), kTolerance);
}

Job prefill_job(int shrink) {
  const Llama model(nn::Module(mu::Random(0), mu::bf16), llama_sizes(shrink));
  const mu::Tensor tokens = hashed_indices(model.sizes.length, 1, model.sizes.tokens);
  const mu::Expr x = mu::input("tokens", tokens.dtype(), tokens.shape());
  return {mu::Graph({x}, model.prefill(x)), {tokens}, [=](const std::vector<mu::Tensor>& results) {
            check_prefill(model, tokens.to_vector<std::int64_t>().back(), results);
          }};
}

}  // namespace

Workload llm_prefill_1b() { return {"llm_prefill_1b", prefill_job}; }

}  // namespace bench
