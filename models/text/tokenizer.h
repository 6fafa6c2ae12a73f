#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "muricea/models/text/unicode.h"

namespace models {

/// The byte-pair tokenizer that a tokenizer.json describes: byte-level, as for GPT-2, SmolLM2,
/// Llama 3 and Qwen2, or in SentencePiece's style, as for Llama 2 and Mistral.
class Tokenizer {
 public:
  /// Throws a FileError that names any part of the file which is not supported.
  explicit Tokenizer(const std::filesystem::path& path);

  /// Returns the tokens of UTF-8 text. A special token's name in it becomes that token.
  std::vector<std::int64_t> encode(std::string_view text) const;
  /// Also adds the tokens with which the model expects a plain text to begin and end.
  std::vector<std::int64_t> encode_document(std::string_view text) const;

 private:
  friend class TextStream;
  struct Parts;

  std::shared_ptr<const Parts> parts_;
};

/// Turns tokens into text as they arrive.
class TextStream {
 public:
  /// The tokens either begin a text, or continue one.
  TextStream(const Tokenizer& tokenizer, bool begins_text);

  /// Returns the characters that the token completes. Special and unknown tokens have no text.
  std::string add(std::int64_t token);
  std::string finish() { return characters_.finish(); }

 private:
  std::shared_ptr<const Tokenizer::Parts> parts_;
  bool drops_space_;
  Utf8Stream characters_;
};

}  // namespace models
