#include <cmath>
#include <complex>
#include <string>

#include "muricea/bench/in_parallel.h"
#include "muricea/bench/workloads/reference_transformer.h"
#include "muricea/bench/workloads/science.h"
#include "muricea/bench/workloads/transformers.h"
#include "muricea/models/llama.h"

namespace bench {
namespace {

namespace mu = muricea;
namespace nn = muricea::nn;
using models::Llama;
using models::LlamaConfig;
using reference::Row;
using reference::Rows;

constexpr double kRopeBase = 1e5;

LlamaConfig config_1b(int shrink) {
  LlamaConfig config = {16, 2048, 32, 8, 64, 8192, 128256};
  if (shrink == kShrinkWhenSmall) config = {2, 64, 4, 2, 16, 128, 256};
  if (shrink == kShrinkOnCpu) config = {4, 512, 8, 2, 64, 2048, 8192};
  config.rope_base = kRopeBase;
  return config;
}

std::int64_t context_length(int shrink) {
  if (shrink == kShrinkWhenSmall) return 32;
  return shrink == kShrinkOnCpu ? 256 : 1024;
}

Llama random_llama(const LlamaConfig& config) {
  const nn::Module module(mu::Random(0), mu::bf16);
  return {config, module, [&module](const std::string& name, const mu::Shape& shape) -> mu::Expr {
            return module.parameter(name, 0.02 * mu::normal(module.rng(), shape, mu::bf16));
          }};
}

// Returns the last token's logits, and then each layer's keys and values.
std::vector<mu::Expr> prefill(const Llama& model, const mu::Expr& tokens) {
  std::vector<mu::Expr> results(1);
  const auto attend = [&](std::int64_t, const mu::Expr& q, const mu::Expr& k, const mu::Expr& v) {
    results.insert(results.end(), {k, v});
    return nn::attention(q, k, v, {.causal = true});
  };
  const mu::Expr states = model.states(mu::expand_dims(tokens, 0), 0, attend);
  results[0] = model.logits(mu::slice(mu::squeeze(states, 0), 0, -1, INT64_MAX));
  return results;
}

reference::Table table_of(const mu::Expr& matrix) {
  return reference::Table(mu::eval(matrix, {.placement = mu::Placement::cpu}));
}

Row times(const reference::Table& matrix, const Row& x) {
  Row y(matrix.size());
  in_parallel(matrix.size(), [&](std::int64_t i) { y[i] = reference::dot(matrix[i], x); });
  return y;
}

Row times(const mu::Expr& matrix, const Row& x) { return times(table_of(matrix), x); }

Row normalised_by(const nn::RMSNorm& norm, const Row& x) {
  const double eps = norm.options.eps.value_or(0);
  return reference::rms_normalised(x, norm.weight.value().to_vector<double>(), eps);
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
  const std::int64_t heads = model.config.heads;
  const std::int64_t kv_heads = model.config.kv_heads;
  const std::int64_t hidden = model.config.hidden;
  const std::int64_t length = results[1].shape()[-2];
  const reference::Table words = table_of(model.words);
  Row x = words[token];
  for (auto cache = results.begin() + 1; const Llama::Layer& layer : model.layers) {
    const Row qkv = times(layer.qkv, normalised_by(layer.first_norm, x));
    const auto head = [&](std::int64_t i) {
      return reference::piece(qkv, i, model.config.head_width);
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
  const Llama model = random_llama(config_1b(shrink));
  const mu::Tensor tokens = hashed_indices(context_length(shrink), 1, model.config.tokens);
  const mu::Expr x = mu::input("tokens", tokens.dtype(), tokens.shape());
  return {mu::Graph({x}, prefill(model, x)), {tokens}, [=](const std::vector<mu::Tensor>& results) {
            check_prefill(model, tokens.to_vector<std::int64_t>().back(), results);
          }};
}

}  // namespace

Workload llm_prefill_1b() { return {"llm_prefill_1b", prefill_job}; }

}  // namespace bench
