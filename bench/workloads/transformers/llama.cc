#include <cmath>
#include <complex>
#include <string>

#include "muricea/bench/in_parallel.h"
#include "muricea/bench/workloads/science.h"
#include "muricea/bench/workloads/transformers/reference_transformer.h"
#include "muricea/bench/workloads/transformers/transformers.h"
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

LlamaConfig config_135m(int shrink) {
  if (shrink == kShrinkWhenSmall) return config_1b(shrink);
  LlamaConfig config = {30, 576, 9, 3, 64, 1536, 49152};
  config.rope_base = kRopeBase;
  return config;
}

std::int64_t context_length(int shrink) {
  if (shrink == kShrinkWhenSmall) return 32;
  return shrink == kShrinkOnCpu ? 256 : 1024;
}

// The weights are in bf16, or are quantised from that to fewer bits.
Llama random_llama(const LlamaConfig& config, int bits = 16) {
  const nn::Module module(mu::Random(0), mu::bf16);
  return {config, module, [&](const std::string& name, const mu::Shape& shape) -> mu::Expr {
            const mu::Variable weight =
                module.parameter(name, 0.02 * mu::normal(module.rng(), shape, mu::bf16));
            if (bits == 16) return weight;
            return nn::quantize(weight.value(), {.bits = bits});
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

// Takes the first sequence's last token through the model. `results` are as `prefill` gives them.
// The other tokens' keys and values come from there, and its own have to agree with those.
void check_last_token(const Llama& model, std::int64_t token,
                      const std::vector<mu::Tensor>& results) {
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
  reference::require_close("the logits", reference::Table(results[0])[0],
                           times(words, normalised_by(model.last_norm, x)), kTolerance);
}

Job prefill_job(int shrink) {
  const Llama model = random_llama(config_1b(shrink));
  const mu::Tensor tokens = hashed_indices(context_length(shrink), 1, model.config.tokens);
  const mu::Expr x = mu::input("tokens", tokens.dtype(), tokens.shape());
  return {mu::Graph({x}, prefill(model, x)), {tokens}, [=](const std::vector<mu::Tensor>& results) {
            check_last_token(model, tokens.to_vector<std::int64_t>().back(), results);
          }};
}

// Each sequence's token stands at the last position of a full cache. The position is an input, so
// the same Machine would serve any other.
Job decode_job(const Llama& model, std::int64_t batch, std::int64_t length) {
  const models::KeyValueCache cache(model.config, mu::bf16, batch, length);
  std::vector<mu::Variable> stored;
  for (std::int64_t layer = 0; layer < model.config.layers; ++layer)
    stored.insert(stored.end(), {cache.keys[layer], cache.values[layer]});
  const mu::Machine noise(mu::Graph({}, {mu::normal(mu::Random(1), stored[0].shape(), mu::bf16)}));
  for (const mu::Variable& each : stored) each.assign(noise.run({})[0]);

  const mu::Tensor tokens = hashed_indices(batch, 1, model.config.tokens);
  const mu::Expr x = mu::input("tokens", tokens.dtype(), tokens.shape());
  const mu::Expr position = mu::input("position", mu::i64, {});
  const mu::Expr logits = model.logits(model.states(mu::expand_dims(x, 1), position, cache));
  const auto check = [=](const std::vector<mu::Tensor>& results) {
    std::vector<mu::Tensor> all(1 + stored.size(), results[1]);
    std::ranges::transform(stored, all.begin() + 1, [](const auto& each) { return each.value(); });
    check_last_token(model, tokens.to_vector<std::int64_t>()[0], all);
  };
  return {mu::Graph({x, position}, {mu::argmax(logits, -1), logits}),
          {tokens, mu::tensor<std::int64_t>({}, std::vector{length - 1})},
          check};
}

Workload decode_workload(std::string name, LlamaConfig (*config)(int shrink), int bits,
                         std::int64_t batch) {
  return {std::move(name), [=](int shrink) {
            return decode_job(random_llama(config(shrink), bits), batch, context_length(shrink));
          }};
}

}  // namespace

Workload llm_prefill_1b() { return {"llm_prefill_1b", prefill_job}; }

std::vector<Workload> llm_decodes() {
  return {decode_workload("llm_decode_1b", config_1b, 16, 1),
          decode_workload("llm_decode_1b_8bit", config_1b, 8, 1),
          decode_workload("llm_decode_1b_4bit", config_1b, 4, 1),
          decode_workload("llm_decode_1b_batch8", config_1b, 16, 8),
          decode_workload("llm_decode_135m", config_135m, 16, 1)};
}

}  // namespace bench
