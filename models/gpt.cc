#include "muricea/models/gpt.h"

#include <optional>
#include <string>

namespace models {
namespace {

namespace mu = muricea;
namespace nn = muricea::nn;

mu::Variable table(const nn::Module& module, std::int64_t rows, std::int64_t width) {
  return module.parameter("weight", 0.02 * mu::normal(module.rng(), {rows, width}, module.dtype()));
}

}  // namespace

Gpt::Gpt(const nn::Module& module, const GptSizes& sizes, mu::DType matmul_dtype)
    : sizes_(sizes),
      matmul_dtype_(matmul_dtype),
      words_(table(module / "words", sizes.tokens, sizes.width)),
      places_(table(module / "places", sizes.positions, sizes.width)),
      last_norm_(module / "last_norm", sizes.width) {
  const std::int64_t width = sizes.width;
  blocks_.reserve(sizes.layers);
  for (std::int64_t number = 0; number < sizes.layers; ++number) {
    const nn::Module block = module / "blocks" / std::to_string(number);
    blocks_.push_back({{block / "first_norm", width},
                       {block / "qkv", width, 3 * width},
                       {block / "out", width, width},
                       {block / "second_norm", width},
                       {block / "up", width, 4 * width},
                       {block / "down", 4 * width, width}});
  }
}

mu::Expr Gpt::apply(const nn::Linear& layer, const mu::Expr& x) const {
  const auto bias = layer.bias ? std::optional(narrow(*layer.bias)) : std::nullopt;
  return nn::linear(narrow(x), narrow(layer.weight), bias);
}

mu::Expr Gpt::attend(const mu::Expr& qkv) const {
  const std::int64_t batch = qkv.shape()[0];
  const std::int64_t length = qkv.shape()[1];
  std::vector<mu::Expr> parts = mu::split(qkv, 3, -1);
  for (mu::Expr& part : parts)
    part = mu::swapaxes(mu::reshape(part, {batch, length, sizes_.heads, -1}), 1, 2);
  const mu::Expr mixed = nn::attention(parts[0], parts[1], parts[2], {.causal = true});
  return mu::reshape(mu::swapaxes(mixed, 1, 2), {batch, length, sizes_.width});
}

mu::Expr Gpt::operator()(const mu::Expr& tokens) const {
  mu::Expr x = mu::take(words_, tokens, 0) + mu::slice(places_, 0, 0, tokens.shape()[1]);
  for (const Block& block : blocks_) {
    x = x + apply(block.out, attend(apply(block.qkv, block.first_norm(x))));
    x = x + apply(block.down, nn::gelu_tanh(apply(block.up, block.second_norm(x))));
  }
  return nn::linear(narrow(last_norm_(x)), narrow(words_));
}

mu::Expr Gpt::loss(const mu::Expr& tokens, const mu::Expr& next) const {
  return nn::cross_entropy(mu::reshape((*this)(tokens), {-1, sizes_.tokens}),
                           mu::reshape(next, -1));
}

}  // namespace models
