// Runs a Llama over a text that grows, and draws each next token.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "muricea/models/llama.h"

namespace models {

struct Sampling {
  /// Divides the logits. At 0 the most likely token is always chosen.
  double temperature = 0;
  /// Only the fewest tokens whose probabilities reach this sum can be drawn.
  double top_p = 1;
  std::uint64_t seed = 0;
};

/// Draws an i64 token for each row of logits.
muricea::Expr sample(const muricea::Expr& logits, const Sampling& sampling,
                     const muricea::Random& rng);

class Generator {
 public:
  /// The text may grow to `capacity` tokens.
  Generator(const Llama& model, std::int64_t capacity, const Sampling& sampling = {},
            const muricea::Options& options = {});

  /// Compiles what `feed` needs for this many tokens, which it would otherwise do itself.
  void prepare(std::size_t count) const;

  /// Adds at least one token to the text, and returns a token that might follow.
  std::int64_t feed(std::span<const std::int64_t> tokens);
  /// Forgets all but the first `length` tokens of the text.
  void rewind(std::int64_t length) { position_ = std::min(position_, length); }

 private:
  using Step = std::function<muricea::Expr(const muricea::Expr&, const muricea::Expr&)>;

  /// From tokens [1, length] and their first position to the next token.
  muricea::Jit<Step> step_;
  std::int64_t position_ = 0;
};

/// The exponential of the mean loss of predicting each token from those before it. The text is cut
/// into windows that overlap by one token, and each is read without the others.
double perplexity(const Llama& model, std::span<const std::int64_t> tokens, std::size_t window,
                  const muricea::Options& options = {});

}  // namespace models
