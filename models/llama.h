// A Llama language model, which with other settings is also SmolLM2, Qwen2 or Mistral.
#pragma once

#include <muricea/muricea.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace models {

struct LlamaConfig {
  /// Llama 3 slows its long waves by `factor`, to reach beyond the length that it was trained on.
  /// Waves that fit into that length between `low_turns` and `high_turns` times are blended.
  struct RopeScaling {
    double factor, trained_length, low_turns, high_turns;
  };

  std::int64_t layers, width, heads, kv_heads, head_width, hidden, tokens;
  double eps = 1e-5;
  double rope_base = 10000;
  std::optional<RopeScaling> rope_scaling = std::nullopt;
  std::optional<std::int64_t> window = std::nullopt;
  bool has_qkv_bias = false;
  /// Whether the output layer's weight is the embedding.
  bool ties_words = true;
};

/// The keys and values of all positions so far, for each layer.
class KeyValueCache {
 public:
  KeyValueCache(const LlamaConfig& config, muricea::DType dtype, std::int64_t batch,
                std::int64_t capacity);

  /// Stores k and v from the position `start` on, and attends to all that is stored up to there.
  /// Any graph that uses the result makes the writes.
  muricea::Expr attend(std::int64_t layer, const muricea::Expr& q, const muricea::Expr& k,
                       const muricea::Expr& v, const muricea::Expr& start) const;

  std::vector<muricea::Variable> keys, values;  ///< [batch, kv_heads, capacity, head_width]

 private:
  std::optional<std::int64_t> window_;
};

struct Llama {
  using Expr = muricea::Expr;
  /// Gives the weight of that name and shape: a Variable, a constant or `nn::quantize`'s result.
  using Weights = std::function<Expr(const std::string& name, const muricea::Shape& shape)>;
  /// A layer's attention. It takes and returns [batch, heads, length, head_width].
  using Attend = std::function<Expr(std::int64_t layer, Expr q, Expr k, Expr v)>;

  struct Layer {
    muricea::nn::RMSNorm first_norm;
    Expr qkv;
    std::optional<Expr> qkv_bias;
    Expr out;
    muricea::nn::RMSNorm second_norm;
    Expr gate_up;
    Expr down;
  };

  /// Creates the normalisations in `module`, and asks `weight` for everything else.
  Llama(const LlamaConfig& config, const muricea::nn::Module& module, const Weights& weight);

  /// Takes tokens [batch, length], of which the first stands at the position `start`. Returns the
  /// last layer's states [batch, length, width].
  Expr states(const Expr& tokens, const Expr& start, const Attend& attend) const;
  Expr states(const Expr& tokens, const Expr& start, const KeyValueCache& cache) const;
  /// Returns the logits of the token that follows each state.
  Expr logits(const Expr& states) const { return muricea::nn::linear(last_norm(states), head); }

  LlamaConfig config;
  Expr words;
  Expr head;
  muricea::nn::RMSNorm last_norm;
  std::vector<Layer> layers;
};

}  // namespace models
