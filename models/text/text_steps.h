// The steps of a tokenizer.json that come before its byte pairs, and those that undo them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "muricea/models/text/json_file.h"

namespace models {

/// Returns the steps of a stage such as "normalizer": none, one, or those that a "Sequence" lists
/// under `key`.
std::vector<Json> steps_of(const Json& stage, const std::string& key);

using Normalizer = std::function<std::string(const std::string& text)>;
Normalizer make_normalizer(const Json& step);

/// Appends the words of a piece of text. `is_first` says whether it begins the whole text.
using PreTokenizer =
    std::function<void(const std::string& piece, bool is_first, std::vector<std::string>& words)>;
PreTokenizer make_pre_tokenizer(const Json& step);

struct Decoder {
  /// Takes the "decoder" of a tokenizer.json.
  explicit Decoder(const Json& stage);

  /// Returns the bytes that a token's name stands for.
  std::string operator()(std::string name) const;

  std::vector<Normalizer> steps;
  /// Whether a space at the start of a text is one that encoding has put there.
  bool drops_first_space = false;
};

}  // namespace models
