#include "muricea/models/text/text_steps.h"

#include <array>
#include <map>
#include <utility>

#include "muricea/models/text/byte_pairs.h"
#include "muricea/models/text/unicode.h"

namespace models {
namespace {

using Words = std::vector<std::string>;
using ByteNames = std::array<std::string, 256>;

// GPT-2's words, which a ByteLevel step uses without spelling them out.
constexpr const char* kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// A byte-level vocabulary spells each byte as a visible character. Those of Latin-1 stand for
// themselves, and the others take the codes from 256 on.
const ByteNames& visible_bytes() {
  static const ByteNames names = [] {
    ByteNames all;
    char32_t spare = 256;
    for (char32_t byte = 0; byte < 256; ++byte) {
      const bool is_visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      all[byte] = to_utf8(is_visible ? byte : spare++);
    }
    return all;
  }();
  return names;
}

std::map<std::string, char, std::less<>> bytes_by_name(
    const std::function<std::string(unsigned char)>& name_of) {
  std::map<std::string, char, std::less<>> bytes;
  for (int byte = 0; byte < 256; ++byte) bytes[name_of(byte)] = static_cast<char>(byte);
  return bytes;
}

Pattern pattern_in(const Json& step) {
  const Json& pattern = step.at("pattern");
  if (pattern.contains("String")) return Pattern::any_of({pattern["String"].get<std::string>()});
  return Pattern(pattern.at("Regex").get<std::string>());
}

Normalizer replacing(Pattern pattern, std::string content) {
  return [pattern = std::move(pattern), content = std::move(content)](const std::string& text) {
    return pattern.replace(text, content);
  };
}

PreTokenizer splitting(Pattern pattern) {
  return [pattern = std::move(pattern)](const std::string& piece, bool /*is_first*/, Words& words) {
    for (const auto& [text, is_match] : pattern.split(piece)) words.emplace_back(text);
  };
}

PreTokenizer byte_level(const Json& step) {
  const bool adds_space = value_or(step, "add_prefix_space", true);
  const Pattern pattern(value_or(step, "use_regex", true) ? kGpt2Words : "(?!)");
  return [=](const std::string& piece, bool /*is_first*/, Words& words) {
    const std::string text = adds_space && !piece.starts_with(' ') ? " " + piece : piece;
    for (const auto& [word, is_match] : pattern.split(text)) {
      std::string& spelled = words.emplace_back();
      for (const unsigned char byte : word) spelled += visible_bytes()[byte];
    }
  };
}

std::string prepend_scheme(const Json& step) {
  if (!value_or(step, "add_prefix_space", true)) return "never";
  return value_or<std::string>(step, "prepend_scheme", "always");
}

// SentencePiece's way: a visible mark takes the place of each space, and begins the text.
PreTokenizer metaspace(const Json& step) {
  const std::string mark = step.at("replacement");
  const std::string scheme = prepend_scheme(step);
  const bool splits = value_or(step, "split", true);
  return [=](const std::string& piece, bool is_first, Words& words) {
    const bool prepends = scheme == "always" || (scheme == "first" && is_first);
    words.push_back(prepends && !piece.starts_with(' ') && !piece.starts_with(mark) ? mark : "");
    for (const std::string_view character : characters(piece)) {
      const bool is_space = character == " " || character == mark;
      if (is_space && splits && !words.back().empty()) words.emplace_back();
      words.back() += is_space ? mark : character;
    }
  };
}

// A name with any other character than the visible bytes is an added token, and stands for itself.
std::string from_visible_bytes(const std::string& name) {
  static const auto known = bytes_by_name([](unsigned char byte) { return visible_bytes()[byte]; });
  std::string bytes;
  for (const std::string_view character : characters(name)) {
    const auto found = known.find(character);
    if (found == known.end()) return name;
    bytes += found->second;
  }
  return bytes;
}

std::string from_byte_token(const std::string& name) {
  static const auto known = bytes_by_name(BytePairs::byte_token);
  const auto found = known.find(name);
  return found == known.end() ? name : std::string(1, found->second);
}

}  // namespace

std::vector<Json> steps_of(const Json& stage, const std::string& key) {
  if (field(stage, "type") == "Sequence") return stage.at(key);
  return std::vector<Json>(stage.is_null() ? 0 : 1, stage);
}

Normalizer make_normalizer(const Json& step) {
  const Json& type = field(step, "type");
  if (type == "NFC") return composed;
  if (type == "Replace") return replacing(pattern_in(step), step.at("content"));
  if (type != "Prepend") refuse_setting("the normalizer", type);
  return [start = step.at("prepend").get<std::string>()](const std::string& text) {
    return text.empty() ? text : start + text;
  };
}

PreTokenizer make_pre_tokenizer(const Json& step) {
  const Json& type = field(step, "type");
  if (type == "ByteLevel") return byte_level(step);
  if (type == "Metaspace") return metaspace(step);
  if (type == "Digits")
    return splitting(Pattern(value_or(step, "individual_digits", false) ? "\\p{N}" : "\\p{N}+"));
  if (type != "Split") refuse_setting("the pre_tokenizer", type);
  require_setting(step, "behavior", "Isolated");
  return splitting(pattern_in(step));
}

Decoder::Decoder(const Json& stage) {
  // Once names have become bytes, or have been joined, they can no longer be changed one by one.
  bool has_names = true;
  if (stage.is_null()) refuse_setting("the decoder", stage);
  for (const Json& step : steps_of(stage, "decoders")) {
    const Json& type = field(step, "type");
    if (type == "Replace" && has_names) {
      steps.push_back(make_normalizer(step));
    } else if (type == "Metaspace" && has_names) {
      steps.push_back(replacing(Pattern::any_of({step.at("replacement").get<std::string>()}), " "));
      drops_first_space = prepend_scheme(step) != "never";
    } else if ((type == "ByteLevel" || type == "ByteFallback") && has_names) {
      steps.emplace_back(type == "ByteLevel" ? from_visible_bytes : from_byte_token);
      has_names = false;
    } else if (type == "Fuse") {
      has_names = false;
    } else if (type == "Strip" && !has_names) {
      require_setting(step, "content", " ");
      require_setting(step, "start", 1);
      require_setting(step, "stop", 0);
      drops_first_space = true;
    } else {
      refuse_setting("the decoder", type);
    }
  }
}

std::string Decoder::operator()(std::string name) const {
  for (const Normalizer& step : steps) name = step(name);
  return name;
}

}  // namespace models
