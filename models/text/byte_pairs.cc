#include "muricea/models/text/byte_pairs.h"

#include <muricea/muricea.h>

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "muricea/models/text/unicode.h"

namespace models {
namespace {

std::uint64_t pair_key(std::int32_t left, std::int32_t right) {
  return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

// Older files have "a b" where newer ones have ["a", "b"].
std::pair<std::string, std::string> halves_of(const Json& merge) {
  if (merge.is_array()) return {merge.at(0), merge.at(1)};
  const std::string both = merge;
  const std::size_t space = both.find(' ');
  if (space == std::string::npos) refuse_setting("the merge", merge);
  return {both.substr(0, space), both.substr(space + 1)};
}

}  // namespace

BytePairs::BytePairs(const Json& model)
    : fuses_unknown_(value_or(model, "fuse_unk", false)),
      falls_back_to_bytes_(value_or(model, "byte_fallback", false)),
      keeps_known_words_(value_or(model, "ignore_merges", false)) {
  require_setting(model, "type", "BPE");
  require_setting(model, "dropout", 0);
  require_setting(model, "continuing_subword_prefix", "");
  require_setting(model, "end_of_word_suffix", "");
  model.at("vocab").get_to(vocabulary_);
  const auto required = [this](const std::string& text) {
    if (const auto token = find(text)) return *token;
    throw muricea::FileError("its vocabulary lacks " + Json(text).dump());
  };
  if (const Json& unknown = field(model, "unk_token"); !unknown.is_null())
    unknown_ = required(unknown);
  for (std::int32_t rank = 0; const Json& merge : model.at("merges")) {
    const auto [left, right] = halves_of(merge);
    merges_[pair_key(required(left), required(right))] = {rank++, required(left + right)};
  }
}

std::string BytePairs::byte_token(unsigned char byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return {'<', '0', 'x', kDigits[byte / 16], kDigits[byte % 16], '>'};
}

std::optional<std::int32_t> BytePairs::find(std::string_view text) const {
  const auto found = vocabulary_.find(std::string(text));
  return found == vocabulary_.end() ? std::nullopt : std::optional(found->second);
}

const BytePairs::Merge* BytePairs::merge_of(std::int32_t left, std::int32_t right) const {
  const auto found = merges_.find(pair_key(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

// Without a token for what is unknown, such a character is left out.
std::vector<std::int32_t> BytePairs::unmerged(std::string_view word) const {
  const auto has_token = [this](char byte) { return find(byte_token(byte)).has_value(); };
  std::vector<std::int32_t> symbols;
  bool follows_unknown = false;
  for (const std::string_view character : characters(word)) {
    const bool may_fuse = std::exchange(follows_unknown, false) && fuses_unknown_;
    if (const auto token = find(character)) {
      symbols.push_back(*token);
    } else if (falls_back_to_bytes_ && std::ranges::all_of(character, has_token)) {
      for (const char byte : character) symbols.push_back(vocabulary_.at(byte_token(byte)));
    } else if (unknown_) {
      if (!may_fuse) symbols.push_back(*unknown_);
      follows_unknown = true;
    }
  }
  return symbols;
}

// The symbols are a linked list, and the possible merges wait in a heap. So a word may be a whole
// text, as it is for tokenizers that do not split at spaces.
void BytePairs::encode(std::string_view word, Tokens& tokens) const {
  if (const auto whole = keeps_known_words_ ? find(word) : std::nullopt)
    return tokens.push_back(*whole);
  constexpr std::int32_t kMergedAway = -1;
  std::vector<std::int32_t> symbols = unmerged(word);
  const std::int64_t size = std::ssize(symbols);
  std::vector<std::int64_t> before(size);
  std::vector<std::int64_t> after(size);
  const auto merge_at = [&](std::int64_t i) {
    return i >= 0 && after[i] < size ? merge_of(symbols[i], symbols[after[i]]) : nullptr;
  };
  using RankAndPlace = std::pair<std::int32_t, std::int64_t>;
  std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> waiting;
  const auto consider = [&](std::int64_t i) {
    if (const Merge* merge = merge_at(i)) waiting.emplace(merge->rank, i);
  };
  for (std::int64_t i = 0; i < size; ++i) {
    before[i] = i - 1;
    after[i] = i + 1;
    consider(i);
  }
  while (!waiting.empty()) {
    const auto [rank, i] = waiting.top();
    waiting.pop();
    // One of the two symbols may have been part of another merge since.
    const Merge* merge = merge_at(i);
    if (merge == nullptr || merge->rank != rank) continue;
    symbols[i] = merge->result;
    symbols[after[i]] = kMergedAway;
    after[i] = after[after[i]];
    if (after[i] < size) before[after[i]] = i;
    consider(before[i]);
    consider(i);
  }
  for (std::int64_t i = 0; i < size; i = after[i]) tokens.push_back(symbols[i]);
}

}  // namespace models
