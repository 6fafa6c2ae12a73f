#include "muricea/models/generator.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace models {
namespace {

namespace mu = muricea;
namespace nn = muricea::nn;
using mu::Expr;

// A prompt is read in chunks, so that the working memory does not grow with its length.
constexpr std::size_t kChunkTokens = 512;

mu::Tensor as_batch(std::span<const std::int64_t> tokens) {
  return mu::borrow(tokens.data(), {1, tokens.size()});
}

}  // namespace

Expr sample(const Expr& logits, const Sampling& sampling, const mu::Random& rng) {
  if (sampling.temperature == 0) return mu::argmax(logits, -1);
  // With the largest at 0, no temperature is so low that the logits overflow.
  const Expr wide = mu::cast(logits, mu::f32);
  const Expr scaled = (wide - mu::max(wide, -1, true)) / std::max(sampling.temperature, 1e-30);
  if (sampling.top_p >= 1) return mu::categorical(rng, scaled);
  const Expr order = mu::argsort(-scaled);
  const Expr sorted = mu::take_along_axis(scaled, order, -1);
  const Expr chances = mu::softmax(sorted);
  const Expr is_kept = mu::cumsum(chances, -1) - chances <= sampling.top_p;
  const Expr rank =
      mu::categorical(rng, mu::where(is_kept, sorted, -std::numeric_limits<double>::infinity()));
  return mu::squeeze(mu::take_along_axis(order, mu::expand_dims(rank, -1), -1), -1);
}

Generator::Generator(const Llama& model, std::int64_t capacity, const Sampling& sampling,
                     const mu::Options& options)
    : step_(
          [model, sampling, rng = mu::Random(sampling.seed),
           cache = KeyValueCache(model.config, model.words.dtype(), 1, capacity)](
              const Expr& tokens, const Expr& start) {
            const Expr last = mu::slice(model.states(tokens, start, cache), 1, -1, INT64_MAX);
            return sample(model.logits(last), sampling, rng);
          },
          options) {}

void Generator::prepare(std::size_t count) const {
  for (const std::size_t length : {std::min(count, kChunkTokens), count % kChunkTokens}) {
    if (length > 0) step_.machine(mu::tensor(mu::i64, {1, length}), position_);
  }
}

std::int64_t Generator::feed(std::span<const std::int64_t> tokens) {
  if (tokens.empty()) throw std::invalid_argument("there is no token to continue from");
  std::int64_t next = 0;
  while (!tokens.empty()) {
    const auto chunk = tokens.first(std::min(tokens.size(), kChunkTokens));
    next = step_(as_batch(chunk), position_).item<std::int64_t>();
    position_ += std::ssize(chunk);
    tokens = tokens.subspan(chunk.size());
  }
  return next;
}

double perplexity(const Llama& model, std::span<const std::int64_t> tokens, std::size_t window,
                  const mu::Options& options) {
  if (tokens.size() < 2) throw std::invalid_argument("a perplexity needs two tokens or more");
  const auto attend = [&model](std::int64_t, const Expr& q, const Expr& k, const Expr& v) {
    return nn::attention(q, k, v, {.causal = true, .window = model.config.window});
  };
  const auto loss = mu::jit(
      [&](const Expr& given, const Expr& next) {
        const Expr logits = model.logits(mu::squeeze(model.states(given, 0, attend), 0));
        return nn::cross_entropy(mu::cast(logits, mu::f32), mu::squeeze(next, 0),
                                 nn::Reduction::sum);
      },
      options);
  const std::size_t count = tokens.size() - 1;
  double total = 0;
  for (std::size_t first = 0; first < count; first += window) {
    const std::size_t length = std::min(window, count - first);
    total +=
        loss(as_batch(tokens.subspan(first, length)), as_batch(tokens.subspan(first + 1, length)))
            .item<double>();
  }
  return std::exp(total / static_cast<double>(count));
}

}  // namespace models
