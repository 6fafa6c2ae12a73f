// The example, and the pretrained model that its help suggests.
#include <cstdlib>

#include "muricea/models/generator.h"
#include "muricea/models/llama_folder.h"
#include "muricea/models/text/chat_template.h"
#include "muricea/models/text/json_file.h"
#include "muricea/models/text/tokenizer.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

TEST(GenerateWithoutAModel, SaysWhatIsMissingOrWrong) {
  const auto generate = [](const std::string& arguments) {
    return shell("examples/generate " + arguments);
  };
  EXPECT_TRUE(ends_with_status(generate("--help"), 0, "curl -fL"));
  EXPECT_TRUE(ends_with_status(generate("nowhere --prompt a"), 1, "To download a model"));
  EXPECT_TRUE(ends_with_status(generate("nowhere"), 2, "--prompt is required"));
  EXPECT_TRUE(ends_with_status(generate("tests/language/tiny_models/llama --prompt a"), 1,
                               "tokenizer.json"));
  for (const std::string flag : {"--bits 5", "--top-p 0", "--temperature -1", "--dtype i8"}) {
    EXPECT_TRUE(ends_with_status(generate("nowhere --prompt a " + flag), 2,
                                 flag.substr(0, flag.find(' '))));
  }
}

// The tiny model gets a token for each letter, and no chat template.
class GenerateWithATinyModel : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* file : {"config.json", "model.safetensors"})
      std::filesystem::copy(std::filesystem::path("tests/language/tiny_models/llama") / file,
                            folder);
    models::Json tokenizer = models::Json::parse(
        R"({"decoder": {"type": "Fuse"}, "model": {"type": "BPE", "merges": []}})");
    for (int token = 0; token < 50; ++token)
      tokenizer["model"]["vocab"][std::string(1, static_cast<char>('A' + token))] = token;
    save_text(folder / "tokenizer.json", tokenizer.dump());
  }

  Outcome generate(const std::string& arguments) const {
    return shell("\"$root/examples/generate\" . " + arguments, folder);
  }

  const std::filesystem::path folder = scratch_folder();
};

TEST_F(GenerateWithATinyModel, DrawsTheSameTextForTheSameSeed) {
  const auto text = [this](const std::string& seed) {
    return generate("--prompt ABD --bits 4 --temperature 2 --top-p 0.9 --max-tokens 9 --seed " +
                    seed + " 2>/dev/null")
        .output;
  };
  const std::string first = text("1");
  EXPECT_EQ(text("1"), first);
  EXPECT_NE(text("2"), first);
}

TEST_F(GenerateWithATinyModel, StopsAtAnEndTokenOrTheEndOfTheContext) {
  const std::string nearly_full = "--prompt " + std::string(253, 'A');
  const std::string reply = generate(nearly_full + " 2>/dev/null").output;
  ASSERT_EQ(reply.size(), 4) << reply;
  EXPECT_TRUE(ends_with_status(generate(nearly_full + "AAA"), 2, "no room"));
  EXPECT_TRUE(ends_with_status(generate("--prompt z"), 2, "has no tokens"));
  EXPECT_TRUE(ends_with_status(generate("--prompt A --system B"), 2, "needs a chat template"));
  save_text(folder / "generation_config.json",
            models::Json{{"eos_token_id", reply[0] - 'A'}}.dump());
  EXPECT_EQ(generate(nearly_full + " 2>/dev/null").output, "\n");
}

class SmolLm2 : public testing::Test {
 protected:
  void SetUp() override {
    const char* path = std::getenv("MURICEA_SMOLLM2");
    if (path == nullptr) GTEST_SKIP() << "MURICEA_SMOLLM2 is not set";
    folder = path;
  }

  std::filesystem::path folder;
  const models::Json replies =
      models::Json::parse(read_file("tests/language/smollm2_replies.json"));
};

TEST_F(SmolLm2, GivesTheGreedyTokensOfTransformers) {
  const models::Tokenizer tokenizer(folder / "tokenizer.json");
  const models::Llama model = models::LlamaFolder(folder).load(f32);
  for (const models::Json& reply : replies) {
    const std::string prompt =
        models::chat_prompt(folder, {{"user", reply["prompt"]}}).value_or("");
    models::Generator generator(model, 256);
    std::vector<std::int64_t> tokens = {generator.feed(tokenizer.encode(prompt))};
    while (tokens.size() < 64) tokens.push_back(generator.feed({&tokens.back(), 1}));
    EXPECT_EQ(models::Json(tokens), reply["tokens"]) << prompt;
  }
}

TEST_F(SmolLm2, AnswersFromTheCommandLine) {
  const Outcome outcome = shell(
      "examples/generate \"$MURICEA_SMOLLM2\" --max-tokens 8 --prompt 'Explain how a rainbow "
      "forms.'");
  EXPECT_TRUE(ends_with_status(outcome, 0, replies[0]["text"].get<std::string>().substr(0, 20)));
  EXPECT_TRUE(contains(outcome.output, "after the first: 7 tokens"));
}

TEST_F(SmolLm2, PredictsAsWellAt8Bits) {
  std::string text;
  for (const models::Json& reply : replies)
    text += reply["prompt"].get<std::string>() + "\n" + reply["text"].get<std::string>() + "\n";
  const auto tokens = models::Tokenizer(folder / "tokenizer.json").encode(text);
  const models::LlamaFolder files(folder);
  const double whole = models::perplexity(files.load(bf16), tokens, 512);
  EXPECT_NEAR(models::perplexity(files.load(bf16, 8), tokens, 512), whole, 0.01 * whole);
}

}  // namespace
}  // namespace muricea::test
