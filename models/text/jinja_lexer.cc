#include "muricea/models/text/jinja_lexer.h"

#include <muricea/muricea.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "muricea/models/text/unicode.h"

namespace models::jinja {
namespace {

constexpr std::string_view kSpace = " \t\n\r\f\v";

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  std::vector<Token> run() && {
    while (!rest_.empty()) {
      std::string_view text = take(next_tag());
      const std::string_view opening = take(2);
      if (skip("-")) {
        text = text.substr(0, text.find_last_not_of(kSpace) + 1);
      } else if (!skip("+") && !opening.empty() && opening != "{{") {
        text = without_indent(text);
      }
      if (!text.empty()) tokens_.push_back({Token::text, std::string(text)});
      if (!opening.empty()) read_tag(opening);
    }
    tokens_.push_back({Token::end, "the end"});
    return std::move(tokens_);
  }

 private:
  std::size_t next_tag() const {
    const auto opens = [](char a, char b) {
      return a == '{' && (b == '{' || b == '%' || b == '#');
    };
    return static_cast<std::size_t>(std::ranges::adjacent_find(rest_, opens) - rest_.begin());
  }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view start) {
    return rest_.starts_with(start) && !take(start.size()).empty();
  }

  // Drops the blanks before a block, if nothing else is before it on its line.
  std::string_view without_indent(std::string_view text) const {
    const std::string_view kept = text.substr(0, text.find_last_not_of(" \t") + 1);
    return (kept.empty() ? begins_line_ : kept.ends_with('\n')) ? kept : text;
  }

  void read_tag(std::string_view opening) {
    const std::string closing = opening == "{{" ? "}}" : std::string{opening[1], '}'};
    const bool is_comment = opening == "{#";
    if (!is_comment) tokens_.push_back({Token::word, std::string(opening)});
    while (!skip_closing(closing)) {
      if (rest_.empty()) throw muricea::FileError("a " + closing + " is missing");
      if (is_comment || kSpace.find(rest_[0]) != std::string_view::npos) {
        take(1);
      } else {
        tokens_.push_back(read_token());
      }
    }
    if (!is_comment) tokens_.push_back({Token::word, closing});
  }

  bool skip_closing(const std::string& closing) {
    if (skip("-" + closing)) {
      begins_line_ = take(rest_.find_first_not_of(kSpace)).ends_with('\n');
      return true;
    }
    if (!skip(closing)) return false;
    begins_line_ = closing != "}}" && skip("\n");
    return true;
  }

  Token read_token() {
    if (rest_[0] == '"' || rest_[0] == '\'') return read_string();
    const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
    const auto is_in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const auto take_while = [this](const auto& test) {
      return std::string(take(std::ranges::find_if_not(rest_, test) - rest_.begin()));
    };
    if (is_digit(rest_[0])) return {Token::integer, take_while(is_digit)};
    if (is_in_name(rest_[0])) return {Token::word, take_while(is_in_name)};
    for (const char* pair : {"==", "!=", "<=", ">=", "//"}) {
      if (skip(pair)) return {Token::word, pair};
    }
    return {Token::word, std::string(take(1))};
  }

  Token read_string() {
    constexpr std::string_view kEscaped = "nrt\\'\"";
    constexpr std::string_view kMeant = "\n\r\t\\'\"";
    const std::string_view quote = take(1);
    std::string text;
    while (!skip(quote)) {
      if (rest_.empty()) throw muricea::FileError("a string has no end");
      if (!skip("\\")) {
        text += take(1);
        continue;
      }
      const std::string letter(take(1));
      const std::size_t known = kEscaped.find(letter);
      if (known == std::string_view::npos)
        throw muricea::FileError("the escape \\" + letter + " is not supported");
      text += kMeant[known];
    }
    return {Token::string, std::move(text)};
  }

  std::string_view rest_;
  bool begins_line_ = true;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> lex(std::string_view source) {
  if (!is_utf8(source)) throw muricea::FileError("it is not UTF-8");
  std::string text = Pattern("\r\n?").replace(source, "\n");
  if (text.ends_with('\n')) text.pop_back();
  return Lexer(text).run();
}

}  // namespace models::jinja
