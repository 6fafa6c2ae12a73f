#include "muricea/models/text/unicode.h"

#include <muricea/muricea.h>
#include <oniguruma.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <new>
#include <utility>

namespace models {
namespace {

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

[[noreturn]] void refuse_pattern(int status, OnigErrorInfo info = {}) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message = {};
  const int length = onig_error_code_to_str(message.data(), status, &info);
  throw muricea::FileError("a regular expression fails: " +
                           std::string(message.begin(), message.begin() + length));
}

// The bytes of the character that starts with this one, or 0 if none does.
std::size_t character_size(unsigned char first) {
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  if (first < 0xE0) return 2;
  return first < 0xF0 ? 3 : 4;
}

// The second byte's range is narrower where it rules out overlong forms, surrogates, and codes
// beyond U+10FFFF.
bool continues(std::string_view start, unsigned char next) {
  const unsigned char first = start.size() == 1 ? bytes_of(start)[0] : 0;
  if ((first == 0xE0 && next < 0xA0) || (first == 0xF0 && next < 0x90)) return false;
  if ((first == 0xED && next > 0x9F) || (first == 0xF4 && next > 0x8F)) return false;
  return next >= 0x80 && next <= 0xBF;
}

}  // namespace

Pattern::Pattern(std::string_view expression) {
  [[maybe_unused]] static const int started = [] {
    OnigEncoding encoding = ONIG_ENCODING_UTF8;
    return onig_initialize(&encoding, 1);
  }();
  OnigRegex regex = nullptr;
  OnigErrorInfo info = {};
  const int status =
      onig_new(&regex, bytes_of(expression), bytes_of(expression) + expression.size(),
               ONIG_OPTION_NONE, ONIG_ENCODING_UTF8, ONIG_SYNTAX_DEFAULT, &info);
  if (status != ONIG_NORMAL) refuse_pattern(status, info);
  compiled_ = {regex, onig_free};
}

Pattern Pattern::any_of(std::vector<std::string> texts) {
  std::ranges::sort(texts, std::greater(), &std::string::size);
  std::string expression = "(?!)";
  for (const std::string& text : texts) {
    expression += '|';
    for (const char c : text) {
      if (std::string_view(R"(\^$.|?*+()[]{})").find(c) != std::string_view::npos)
        expression += '\\';
      expression += c;
    }
  }
  return Pattern(expression);
}

std::vector<Pattern::Part> Pattern::split(std::string_view text) const {
  const auto free_region = [](OnigRegion* region) { onig_region_free(region, 1); };
  const std::unique_ptr<OnigRegion, decltype(free_region)> match(onig_region_new());
  if (!match) throw std::bad_alloc();
  const unsigned char* begin = bytes_of(text);
  const unsigned char* end = begin + text.size();
  std::vector<Part> parts;
  std::size_t done = 0;
  const auto add_part = [&](std::size_t stop, bool is_match) {
    if (stop > done) parts.push_back({text.substr(done, stop - done), is_match});
    done = stop;
  };
  for (std::size_t from = 0; from < text.size();) {
    const int found =
        onig_search(compiled_.get(), begin, end, begin + from, end, match.get(), ONIG_OPTION_NONE);
    if (found == ONIG_MISMATCH) break;
    if (found < 0) refuse_pattern(found);
    add_part(match->beg[0], false);
    add_part(match->end[0], true);
    // After an empty match, the search has to move on by a character.
    const bool is_stuck = match->beg[0] == match->end[0] && done < text.size();
    from = done + (is_stuck ? character_size(begin[done]) : 0);
  }
  add_part(text.size(), false);
  return parts;
}

std::string Pattern::replace(std::string_view text, std::string_view replacement) const {
  std::string result;
  for (const auto& [part, is_match] : split(text)) result += is_match ? replacement : part;
  return result;
}

bool is_utf8(std::string_view text) { return Utf8Stream().add(text) == text; }

std::string to_utf8(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes = {};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

std::vector<std::string_view> characters(std::string_view text) {
  std::vector<std::string_view> all;
  for (; !text.empty(); text.remove_prefix(all.back().size()))
    all.push_back(text.substr(0, character_size(bytes_of(text)[0])));
  return all;
}

std::string composed(std::string_view text) {
  utf8proc_uint8_t* result = nullptr;
  const auto size =
      utf8proc_map(bytes_of(text), std::ssize(text), &result,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  if (size < 0) throw muricea::Error(utf8proc_errmsg(size));
  return {result, result + size};
}

std::string Utf8Stream::add(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (!continues(unfinished_, byte)) text += finish();
    unfinished_ += byte;
    const std::size_t size = character_size(unfinished_[0]);
    if (size == 0) text += finish();
    if (size == unfinished_.size()) text += std::exchange(unfinished_, {});
  }
  return text;
}

std::string Utf8Stream::finish() {
  return std::string(std::exchange(unfinished_, {}).empty() ? "" : kReplacementCharacter);
}

}  // namespace models
