#include "muricea/models/text/tokenizer.h"

#include <map>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "muricea/models/text/byte_pairs.h"
#include "muricea/models/text/text_steps.h"

namespace models {

// Tokens that are found by their names, before the text around them is cut into words.
class AddedTokens {
 public:
  using Names = std::map<std::string, std::int64_t, std::less<>>;
  using EncodeRest = std::function<void(std::string_view text, bool is_first)>;

  explicit AddedTokens(Names names = {}) : names_(std::move(names)), pattern_(pattern_of(names_)) {}

  void encode(std::string_view text, Tokens& tokens, const EncodeRest& encode_rest) const {
    for (const auto& [part, is_match] : pattern_.split(text)) {
      if (is_match) {
        tokens.push_back(names_.find(part)->second);
      } else {
        encode_rest(part, part.data() == text.data());
      }
    }
  }

 private:
  static Pattern pattern_of(const Names& names) {
    std::vector<std::string> texts;
    for (const auto& [name, token] : names) {
      if (!name.empty()) texts.push_back(name);
    }
    return Pattern::any_of(std::move(texts));
  }

  Names names_;
  Pattern pattern_;
};

struct Tokenizer::Parts {
  explicit Parts(const Json& file) : pairs(file.at("model")), decoder(field(file, "decoder")) {
    for (const Json& step : steps_of(field(file, "normalizer"), "normalizers"))
      normalizers.push_back(make_normalizer(step));
    for (const Json& step : steps_of(field(file, "pre_tokenizer"), "pretokenizers"))
      pre_tokenizers.push_back(make_pre_tokenizer(step));
    for (const Json& step : steps_of(field(file, "post_processor"), "processors"))
      read_post_processor(step);
    for (const auto& [name, token] : pairs.vocabulary()) printed_names[token] = name;
    read_added_tokens(field(file, "added_tokens"));
  }

  void read_post_processor(const Json& step) {
    const Json& type = field(step, "type");
    // This one changes only the tokens' offsets in the text.
    if (type == "ByteLevel") return;
    if (type != "TemplateProcessing") refuse_setting("the post_processor", type);
    Tokens* side = &opening;
    for (const Json& item : step.at("single")) {
      if (item.contains("Sequence")) {
        side = &closing;
        continue;
      }
      const std::string name = item.at("SpecialToken").at("id");
      for (const Json& token : step.at("special_tokens").at(name).at("ids")) side->push_back(token);
    }
  }

  void read_added_tokens(const Json& list) {
    AddedTokens::Names raw_names;
    AddedTokens::Names normal_names;
    for (const Json& added : list) {
      for (const char* key : {"single_word", "lstrip", "rstrip"})
        require_setting(added, key, false);
      const std::int64_t token = added.at("id");
      std::string name = added.at("content");
      const bool is_normal = value_or(added, "normalized", false);
      if (is_normal) name = normalized(name);
      (is_normal ? normal_names : raw_names)[name] = token;
      printed_names[token] = value_or(added, "special", false) ? "" : name;
    }
    in_raw_text = AddedTokens(std::move(raw_names));
    in_normal_text = AddedTokens(std::move(normal_names));
  }

  std::string normalized(std::string text) const {
    for (const Normalizer& step : normalizers) text = step(text);
    return text;
  }

  void encode_words(std::string_view text, bool is_first, Tokens& tokens) const {
    std::vector<std::string> words = {std::string(text)};
    for (const PreTokenizer& step : pre_tokenizers) {
      for (const std::string& piece : std::exchange(words, {}))
        step(piece, is_first && words.empty(), words);
    }
    for (const std::string& word : words) pairs.encode(word, tokens);
  }

  AddedTokens in_raw_text;
  std::vector<Normalizer> normalizers;
  AddedTokens in_normal_text;
  std::vector<PreTokenizer> pre_tokenizers;
  BytePairs pairs;
  Tokens opening;
  Tokens closing;
  std::unordered_map<std::int64_t, std::string> printed_names;
  Decoder decoder;
};

Tokenizer::Tokenizer(const std::filesystem::path& path) {
  read_json(path, [this](const Json& file) { parts_ = std::make_shared<Parts>(file); });
}

Tokens Tokenizer::encode(std::string_view text) const {
  if (!is_utf8(text)) throw std::invalid_argument("the text is not UTF-8");
  Tokens tokens;
  parts_->in_raw_text.encode(text, tokens, [&](std::string_view raw, bool begins_text) {
    parts_->in_normal_text.encode(parts_->normalized(std::string(raw)), tokens,
                                  [&](std::string_view rest, bool is_first) {
                                    parts_->encode_words(rest, begins_text && is_first, tokens);
                                  });
  });
  return tokens;
}

Tokens Tokenizer::encode_document(std::string_view text) const {
  Tokens tokens = encode(text);
  tokens.insert(tokens.begin(), parts_->opening.begin(), parts_->opening.end());
  tokens.insert(tokens.end(), parts_->closing.begin(), parts_->closing.end());
  return tokens;
}

TextStream::TextStream(const Tokenizer& tokenizer, bool begins_text)
    : parts_(tokenizer.parts_), drops_space_(begins_text && parts_->decoder.drops_first_space) {}

std::string TextStream::add(std::int64_t token) {
  const auto found = parts_->printed_names.find(token);
  if (found == parts_->printed_names.end() || found->second.empty()) return {};
  std::string bytes = parts_->decoder(found->second);
  if (std::exchange(drops_space_, false) && bytes.starts_with(' ')) bytes.erase(0, 1);
  return characters_.add(bytes);
}

}  // namespace models
