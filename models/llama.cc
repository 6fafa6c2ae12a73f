#include "muricea/models/llama.h"

#include <numbers>

namespace models {
namespace {

namespace mu = muricea;
namespace nn = muricea::nn;
using mu::Expr;

Expr rope_frequencies(const LlamaConfig& config) {
  const std::int64_t pairs = config.head_width / 2;
  Expr plain = mu::pow(config.rope_base, mu::arange(pairs, mu::f64) / -pairs);
  if (!config.rope_scaling) return plain;
  const auto [factor, trained_length, low_turns, high_turns] = *config.rope_scaling;
  const Expr turns = plain * trained_length / (2 * std::numbers::pi);
  const Expr kept = mu::clip((turns - low_turns) / (high_turns - low_turns), 0, 1);
  return plain * (kept + (1 - kept) / factor);
}

}  // namespace

KeyValueCache::KeyValueCache(const LlamaConfig& config, mu::DType dtype, std::int64_t batch,
                             std::int64_t capacity)
    : window_(config.window) {
  const mu::Tensor zeros = mu::tensor(dtype, {batch, config.kv_heads, capacity, config.head_width});
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    keys.emplace_back(zeros, "cache." + std::to_string(layer) + ".keys");
    values.emplace_back(zeros, "cache." + std::to_string(layer) + ".values");
  }
}

Expr KeyValueCache::attend(std::int64_t layer, const Expr& q, const Expr& k, const Expr& v,
                           const Expr& start) const {
  const Expr all_keys = mu::dynamic_update_slice(keys[layer], 2, start, k);
  const Expr all_values = mu::dynamic_update_slice(values[layer], 2, start, v);
  const Expr mixed = nn::attention(
      q, all_keys, all_values,
      {.causal = true, .offset = start, .length = start + q.shape()[2], .window = window_});
  return mu::with_updates(mixed, {{keys[layer], all_keys}, {values[layer], all_values}});
}

Llama::Llama(const LlamaConfig& config, const nn::Module& module, const Weights& weight)
    : config(config),
      words(weight("model.embed_tokens.weight", {config.tokens, config.width})),
      head(config.ties_words ? words : weight("lm_head.weight", words.shape())),
      last_norm(module / "model.norm", config.width, {.eps = config.eps}) {
  const std::int64_t width = config.width;
  const std::int64_t qkv_width = (config.heads + 2 * config.kv_heads) * config.head_width;
  for (std::int64_t number = 0; number < config.layers; ++number) {
    const std::string name = "model.layers." + std::to_string(number);
    std::optional<Expr> bias;
    if (config.has_qkv_bias) bias = weight(name + ".self_attn.qkv_proj.bias", {qkv_width});
    layers.push_back(
        {{module / name / "input_layernorm", width, {.eps = config.eps}},
         weight(name + ".self_attn.qkv_proj.weight", {qkv_width, width}),
         bias,
         weight(name + ".self_attn.o_proj.weight", {width, config.heads * config.head_width}),
         {module / name / "post_attention_layernorm", width, {.eps = config.eps}},
         weight(name + ".mlp.gate_up_proj.weight", {2 * config.hidden, width}),
         weight(name + ".mlp.down_proj.weight", {width, config.hidden})});
  }
}

Expr Llama::states(const Expr& tokens, const Expr& start, const Attend& attend) const {
  const std::int64_t batch = tokens.shape()[0];
  const std::int64_t length = tokens.shape()[1];
  const Expr positions = start + mu::arange(length);
  const Expr frequencies = rope_frequencies(config);
  Expr x = mu::take(words, tokens, 0);
  for (std::int64_t number = 0; const Layer& layer : layers) {
    Expr qkv = nn::linear(layer.first_norm(x), layer.qkv, layer.qkv_bias);
    qkv = mu::swapaxes(mu::reshape(qkv, {batch, length, -1, config.head_width}), 1, 2);
    const Expr q = nn::rope(mu::slice(qkv, 1, 0, config.heads), positions, frequencies);
    const Expr k =
        nn::rope(mu::slice(qkv, 1, config.heads, -config.kv_heads), positions, frequencies);
    const Expr v = mu::slice(qkv, 1, -config.kv_heads, INT64_MAX);
    const Expr mixed = mu::swapaxes(attend(number++, q, k, v), 1, 2);
    x = x + nn::linear(mu::reshape(mixed, {batch, length, -1}), layer.out);
    const auto gate_up = mu::split(nn::linear(layer.second_norm(x), layer.gate_up), 2, -1);
    x = x + nn::linear(nn::silu(gate_up[0]) * gate_up[1], layer.down);
  }
  return x;
}

Expr Llama::states(const Expr& tokens, const Expr& start, const KeyValueCache& cache) const {
  return states(tokens, start,
                [&](std::int64_t layer, const Expr& q, const Expr& k, const Expr& v) {
                  return cache.attend(layer, q, k, v, start);
                });
}

}  // namespace models
