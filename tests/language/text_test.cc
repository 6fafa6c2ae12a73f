// Tokenizers and chat templates.
#include <cstdlib>

#include "muricea/models/text/chat_template.h"
#include "muricea/models/text/jinja.h"
#include "muricea/models/text/json_file.h"
#include "muricea/models/text/tokenizer.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

using models::Json;

class TextReferences : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("MURICEA_PYTHON") == nullptr) GTEST_SKIP() << "MURICEA_PYTHON is not set";
  }

  Json cases(const std::string& arguments) const {
    const Outcome outcome = shell(
        "\"$MURICEA_PYTHON\" \"$root/tests/language/text_references.py\" " + arguments, folder);
    EXPECT_EQ(outcome.status, 0) << outcome.output;
    return Json::parse(read_file(folder / "cases.json"));
  }

  void expect_same_tokens(const std::string& source) const {
    const Json lines = cases("tokenizer " + source);
    const models::Tokenizer tokenizer(folder / "tokenizer.json");
    EXPECT_GT(lines.size(), 4000);
    for (const Json& line : lines) {
      const auto tokens = tokenizer.encode_document(line["text"].get<std::string>());
      ASSERT_EQ(Json(tokens), line["tokens"]) << source << ": " << line["text"];
      models::TextStream stream(tokenizer, /*begins_text=*/true);
      std::string decoded;
      for (const std::int64_t token : tokens) {
        const std::string piece = stream.add(token);
        ASSERT_TRUE(models::is_utf8(piece)) << source << ": " << line["text"];
        decoded += piece;
      }
      ASSERT_EQ(decoded + stream.finish(), line["decoded"].get<std::string>()) << source;
    }
  }

  const std::filesystem::path folder = scratch_folder();
};

TEST_F(TextReferences, EachFamilysTokenizerAgrees) {
  for (const char* kind : {"llama3", "qwen2", "llama2", "mistral"}) expect_same_tokens(kind);
}

TEST_F(TextReferences, SmolLm2sTokenizerAgrees) {
  if (std::getenv("MURICEA_SMOLLM2") == nullptr) GTEST_SKIP() << "MURICEA_SMOLLM2 is not set";
  expect_same_tokens("\"$MURICEA_SMOLLM2/tokenizer.json\"");
}

TEST_F(TextReferences, ChatTemplatesAgree) {
  const Json all = cases("templates");
  EXPECT_EQ(all.size(), 12);
  for (const Json& each : all) {
    const Json settings = {{"chat_template", each["template"]},
                           {"bos_token", {{"content", "<s>"}}},
                           {"eos_token", "</s>"}};
    save_text(folder / "tokenizer_config.json", settings.dump());
    std::vector<models::Message> messages;
    for (const Json& message : each["messages"]) messages.push_back({message[0], message[1]});
    if (each.contains("error")) {
      EXPECT_ERROR(FileError, each["error"], models::chat_prompt(folder, messages));
    } else {
      EXPECT_EQ(models::chat_prompt(folder, messages), each["text"].get<std::string>());
    }
  }
}

TEST(ChatTemplate, MayBeAbsentOrInAFileOfItsOwn) {
  const std::filesystem::path folder = scratch_folder();
  EXPECT_EQ(models::chat_prompt(folder, {{"user", "hi"}}), std::nullopt);
  save_text(folder / "chat_template.jinja", "<{{ messages[0].content }}>\r\n");
  EXPECT_EQ(models::chat_prompt(folder, {{"user", "hi"}}), "<hi>");
}

TEST(ChatTemplate, NamesWhatItDoesNotSupport) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"{% macro f() %}{% endmacro %}", "\"macro\" is not supported"},
      {"{{ 'a' | upper }}", "\"|upper\" is not supported"},
      {"{% for a, b in [] %}{% endfor %}", "only a plain loop"},
      {"{{ 'a' + 1 }}", "+ is not supported for the type string"},
      {"{{ missing.field }}", "the type undefined"},
      {"{% if true %}", "the end"},
      {"{{ 'a }}", "a string has no end"},
      {"{{ 1 % 0 }}", "divides by 0"},
      {"{{ " + std::string(200, '('), "is missing"},
      {"{{ " + std::string(200, '(') + " }}", "nested too deeply"}};
  for (const auto& fault : faults)
    EXPECT_ERROR(FileError, fault.second, models::jinja::render(fault.first, Json::object()));
}

TEST(ChatTemplate, SelectsItemsByAField) {
  const Json variables = Json::parse(
      R"({"m": [{"role": "user", "n": 1}, {"role": "tool"}, {"role": "user", "n": 0}]})");
  const auto count = [&](const std::string& filter) {
    return models::jinja::render("{{ m | " + filter + " | list | length }}", variables);
  };
  EXPECT_EQ(count("selectattr('role', 'equalto', 'user')"), "2");
  EXPECT_EQ(count("rejectattr('role', 'equalto', 'user')"), "1");
  EXPECT_EQ(count("selectattr('n', 'defined')"), "2");
  EXPECT_EQ(count("selectattr('n')"), "1");
}

TEST(ChatTemplate, RefusesLoopsThatRunAway) {
  const Json variables = {{"m", std::vector(70, 0)}};
  const auto in_loops = [&](const std::string& body) {
    const std::string loop = "{% for i in m %}";
    const std::string end = "{% endfor %}";
    return models::jinja::render(
        "{% set ns = namespace(x='a') %}" + loop + loop + loop + body + end + end + end, variables);
  };
  EXPECT_ERROR(FileError, "too many steps", in_loops(""));
  EXPECT_ERROR(FileError, "too large", in_loops("{% set ns.x = [ns.x] %}"));
  EXPECT_ERROR(FileError, "too large", in_loops("{% set ns.x = ns.x ~ ns.x %}"));
}

models::Tokenizer tokenizer_with(const std::string& changes) {
  Json file = Json::parse(R"({"decoder": {"type": "Fuse"},
      "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "?": 3}, "merges": ["a b"]}})");
  file.merge_patch(Json::parse(changes));
  const std::filesystem::path path = scratch_folder() / "tokenizer.json";
  save_text(path, file.dump());
  return models::Tokenizer(path);
}

TEST(Tokenizer, LeavesOutUnknownCharactersOrMarksThem) {
  using Tokens = std::vector<std::int64_t>;
  EXPECT_EQ(tokenizer_with("{}").encode("baxyb"), (Tokens{1, 2}));
  EXPECT_EQ(tokenizer_with(R"({"model": {"unk_token": "?"}})").encode("axy"), (Tokens{0, 3, 3}));
  EXPECT_EQ(tokenizer_with(R"({"model": {"unk_token": "?", "fuse_unk": true}})").encode("axy"),
            (Tokens{0, 3}));
  EXPECT_ERROR(std::invalid_argument, "not UTF-8", tokenizer_with("{}").encode("a\xC3"));
}

TEST(Tokenizer, NamesWhatItDoesNotSupport) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {R"({"model": {"type": "Unigram"}})", "tokenizer.json: type \"Unigram\" is not supported"},
      {R"({"model": {"merges": ["b a"]}})", "lacks \"ba\""},
      {R"({"model": null})", "'model' not found"},
      {R"({"normalizer": {"type": "NFKC"}})", "NFKC"},
      {R"({"pre_tokenizer": {"type": "Split", "behavior": "Removed"}})", "Removed"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}}})", "regular expression"},
      {R"({"post_processor": {"type": "BertProcessing"}})", "BertProcessing"},
      {R"({"decoder": {"type": "WordPiece"}})", "WordPiece"},
      {R"({"added_tokens": [{"id": 4, "content": "c", "rstrip": true}]})", "rstrip true"}};
  for (const auto& fault : faults)
    EXPECT_ERROR(FileError, fault.second, tokenizer_with(fault.first));
}

TEST(Utf8Stream, HoldsBackPartsOfCharactersAndReplacesWhatIsInvalid) {
  models::Utf8Stream stream;
  EXPECT_EQ(stream.add("a\xF0\x9F"), "a");
  EXPECT_EQ(stream.add("\x98"), "");
  EXPECT_EQ(stream.add("\x80\xC3"), "😀");
  EXPECT_EQ(stream.add("z\x80\xED\xA0\xE2\x82"), "\uFFFDz\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(stream.finish(), "");
}

}  // namespace
}  // namespace muricea::test
