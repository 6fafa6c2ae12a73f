// Byte-pair encoding: a word starts as its characters, and neighbours merge in a learnt order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "muricea/models/text/json_file.h"

namespace models {

using Tokens = std::vector<std::int64_t>;

class BytePairs {
 public:
  /// Takes the "model" of a tokenizer.json.
  explicit BytePairs(const Json& model);

  const std::unordered_map<std::string, std::int32_t>& vocabulary() const { return vocabulary_; }

  /// Appends the tokens of a word.
  void encode(std::string_view word, Tokens& tokens) const;

  /// The name of the token for one byte of a character that has no token, such as "<0x0A>".
  static std::string byte_token(unsigned char byte);

 private:
  struct Merge {
    std::int32_t rank;
    std::int32_t result;
  };

  std::optional<std::int32_t> find(std::string_view text) const;
  const Merge* merge_of(std::int32_t left, std::int32_t right) const;
  std::vector<std::int32_t> unmerged(std::string_view word) const;

  std::unordered_map<std::string, std::int32_t> vocabulary_;
  /// A key has the left token in its upper half, and the right one in its lower.
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::optional<std::int32_t> unknown_;
  bool fuses_unknown_;
  bool falls_back_to_bytes_;
  bool keeps_known_words_;
};

}  // namespace models
