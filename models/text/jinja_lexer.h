#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace models::jinja {

struct Token {
  /// A `word` is a name, an operator, or a tag's bracket: "{{", "}}", "{%" or "%}".
  enum Kind : std::uint8_t { text, word, string, integer, end };

  Kind kind;
  std::string spelling;
};

/// Cuts a template into tokens, of which the last is `end`. Comments are left out, and so is the
/// white space that a tag removes.
std::vector<Token> lex(std::string_view source);

}  // namespace models::jinja
