// Regular expressions and other work on UTF-8.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct re_pattern_buffer;  // NOLINT(readability-identifier-naming): Oniguruma's name

namespace models {

/// A regular expression for Oniguruma, the engine for which tokenizers' patterns are written.
class Pattern {
 public:
  struct Part {
    std::string_view text;
    bool is_match;
  };

  /// Throws a FileError if the expression is not valid.
  explicit Pattern(std::string_view expression);
  /// Matches any of these texts, and the longest if several start at one place.
  static Pattern any_of(std::vector<std::string> texts);

  /// Cuts valid UTF-8 into the matches and what lies between them. No part is empty.
  std::vector<Part> split(std::string_view text) const;
  std::string replace(std::string_view text, std::string_view replacement) const;

 private:
  std::shared_ptr<re_pattern_buffer> compiled_;
};

bool is_utf8(std::string_view text);
std::string to_utf8(char32_t code);
/// Cuts valid UTF-8 into its characters.
std::vector<std::string_view> characters(std::string_view text);
/// Returns the normal form C of valid UTF-8.
std::string composed(std::string_view text);

/// Turns bytes that arrive in pieces into valid UTF-8, without ever splitting a character.
class Utf8Stream {
 public:
  /// Returns the characters that are now complete. Each invalid sequence becomes U+FFFD.
  std::string add(std::string_view bytes);
  /// Returns U+FFFD if a character was left unfinished.
  std::string finish();

 private:
  std::string unfinished_;
};

}  // namespace models
