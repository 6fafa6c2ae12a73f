// A GPT-2 language model for training in mixed precision. Its default sizes are those of the model
// with 124 million parameters.
#pragma once

#include <muricea/muricea.h>

#include <cstdint>
#include <vector>

namespace models {

struct GptSizes {
  /// GPT-2's 50,257 tokens, padded to a multiple of 128.
  std::int64_t tokens = 50304;
  std::int64_t positions = 1024;
  std::int64_t width = 768;
  std::int64_t heads = 12;
  std::int64_t layers = 12;
};

/// The parameters, the residual stream and the normalisations have the module's dtype. The matmuls
/// and attention have `matmul_dtype`. The output layer shares its weight with the embedding.
class Gpt {
 public:
  /// Makes a model with random weights.
  Gpt(const muricea::nn::Module& module, const GptSizes& sizes,
      muricea::DType matmul_dtype = muricea::bf16);

  const GptSizes& sizes() const { return sizes_; }

  /// Takes tokens [batch, length], and returns for each the logits of the one that follows.
  muricea::Expr operator()(const muricea::Expr& tokens) const;

  /// The mean cross-entropy of those logits, given the tokens that do follow.
  muricea::Expr loss(const muricea::Expr& tokens, const muricea::Expr& next) const;

 private:
  struct Block {
    muricea::nn::LayerNorm first_norm;
    muricea::nn::Linear qkv;
    muricea::nn::Linear out;
    muricea::nn::LayerNorm second_norm;
    muricea::nn::Linear up;
    muricea::nn::Linear down;
  };

  muricea::Expr narrow(const muricea::Expr& x) const { return muricea::cast(x, matmul_dtype_); }
  muricea::Expr apply(const muricea::nn::Linear& layer, const muricea::Expr& x) const;
  muricea::Expr attend(const muricea::Expr& qkv) const;

  GptSizes sizes_;
  muricea::DType matmul_dtype_;
  muricea::Variable words_;
  muricea::Variable places_;
  muricea::nn::LayerNorm last_norm_;
  std::vector<Block> blocks_;
};

}  // namespace models
