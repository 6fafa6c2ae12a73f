// The model, its cache, its folder and its sampling, on tiny models with random weights.
#include "muricea/models/generator.h"
#include "muricea/models/llama_folder.h"
#include "muricea/models/text/json_file.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(TinyLlama, Target::cpu, Target::fake_gpu);

std::filesystem::path tiny_model(const std::string& kind) {
  return "tests/language/tiny_models/" + kind;
}

double distance(const Expr& a, const Expr& b) { return eval(max(abs(a - b))).item<double>(); }

TEST_P(TinyLlama, GivesTheLogitsOfTransformersAtOnceAndATokenAtATime) {
  constexpr std::int64_t kPrompt = 7;
  for (const char* kind : {"llama", "qwen2", "mistral"}) {
    const auto results = load_safetensors(tiny_model(kind) / "results.safetensors");
    const auto part = [&results](const char* name, std::int64_t start, std::int64_t length) {
      return eval(slice(results.at(name), 1, start, start + length));
    };
    const models::Llama model = models::LlamaFolder(tiny_model(kind)).load(f32);
    const models::KeyValueCache cache(model.config, f32, 2, 2048);
    // What lies beyond the context must have no effect.
    for (const Variable& keys : cache.keys) keys.assign(full(keys.shape(), NAN));
    for (const Variable& values : cache.values) values.assign(full(values.shape(), NAN));
    const auto machine_for = [&](std::int64_t length) {
      const Expr tokens = input("tokens", i64, {2, length});
      const Expr start = input("start", i64, {});
      return machine(Graph({tokens, start}, {model.logits(model.states(tokens, start, cache))}));
    };
    const Tensor first = machine_for(kPrompt).run({part("tokens", 0, kPrompt), 0})[0];
    EXPECT_LT(distance(first, part("logits", 0, kPrompt)), 2e-5) << kind;
    const Machine step = machine_for(1);
    for (std::int64_t i = kPrompt; i < results.at("tokens").shape()[1]; ++i)
      EXPECT_LT(distance(step.run({part("tokens", i, 1), i})[0], part("logits", i, 1)), 2e-5)
          << kind;
  }
}

TEST(LlamaGenerator, ContinuesAsAPassOverTheWholeTextWould) {
  const models::Llama model = models::LlamaFolder(tiny_model("llama")).load(f32);
  // The prompt takes more than one chunk.
  std::vector<std::int64_t> text = eval(randint(Random(0), {600}, 0, 50)).to_vector<std::int64_t>();
  models::Generator generator(model, 605);
  text.push_back(generator.feed(text));
  for (int step = 0; step < 5; ++step) text.push_back(generator.feed({&text.back(), 1}));
  EXPECT_ERROR(IndexError, "605", generator.feed({&text.back(), 1}));

  const auto attend = [](std::int64_t, const Expr& q, const Expr& k, const Expr& v) {
    return nn::attention(q, k, v, {.causal = true});
  };
  const Expr best =
      argmax(model.logits(model.states(tensor({1, text.size()}, text), 0, attend)), 2);
  EXPECT_EQ(eval(slice(best, 1, 599, 605)).to_vector<std::int64_t>(),
            std::vector(text.begin() + 600, text.end()));
}

TEST(LlamaPerplexity, FollowsFromTheLogitsOfTransformers) {
  const auto results = load_safetensors(tiny_model("qwen2") / "results.safetensors");
  const Expr tokens = take(results.at("tokens"), 0, 0);
  const Expr loss = nn::cross_entropy(slice(take(results.at("logits"), 0, 0), 0, 0, -1),
                                      slice(tokens, 0, 1, INT64_MAX));
  const auto expected = eval(exp(loss)).item<double>();
  const models::LlamaFolder folder(tiny_model("qwen2"));
  const auto text = eval(tokens).to_vector<std::int64_t>();
  EXPECT_NEAR(models::perplexity(folder.load(f32), text, 512), expected, 1e-4 * expected);
  EXPECT_NEAR(models::perplexity(folder.load(bf16, 8), text, 512), expected, 0.05 * expected);
}

TEST(LlamaSampling, DrawsFromTheMostLikelyTokensAtTheTemperature) {
  constexpr int kDraws = 20'000;
  const Expr logits = broadcast_to(2 * log(vec({0.2, 0.05, 0.6, 0.15})), {kDraws, 4});
  const auto expect_shares = [&](const models::Sampling& sampling, const Doubles& expected) {
    const Expr counts = bincount(models::sample(logits, sampling, Random(0)), 4);
    const Doubles found = eval(counts).to_vector<double>();
    for (std::size_t i = 0; i < found.size(); ++i)
      EXPECT_NEAR(found[i] / kDraws, expected[i], expected[i] == 0 ? 0 : 0.015);
  };
  expect_shares({.temperature = 0}, {0, 0, 1, 0});
  expect_shares({.temperature = 2}, {0.2, 0.05, 0.6, 0.15});
  expect_shares({.temperature = 2, .top_p = 0.7}, {0.25, 0, 0.75, 0});
  expect_shares({.temperature = 2, .top_p = 1e-300}, {0, 0, 1, 0});
  expect_shares({.temperature = 1e-300}, {0, 0, 1, 0});
}

models::LlamaFolder llama_with(const std::string& changes) {
  const std::filesystem::path folder = scratch_folder();
  models::Json settings = models::Json::parse(read_file(tiny_model("llama") / "config.json"));
  settings.merge_patch(models::Json::parse(changes));
  save_text(folder / "config.json", settings.dump());
  std::filesystem::copy(tiny_model("llama") / "model.safetensors", folder);
  return models::LlamaFolder(folder);
}

TEST(LlamaSettings, MayHaveTheOlderNames) {
  const models::LlamaFolder folder = llama_with(R"({
      "dtype": null, "torch_dtype": "float16", "eos_token_id": [3, 4], "rope_parameters": null,
      "rope_theta": 7, "rope_scaling": {"rope_type": "llama3", "factor": 32, "low_freq_factor": 1,
                       "high_freq_factor": 4, "original_max_position_embeddings": 8192}})");
  EXPECT_EQ(folder.stored_dtype, f16);
  EXPECT_EQ(folder.end_tokens, (std::vector<std::int64_t>{3, 4}));
  EXPECT_EQ(folder.config.rope_base, 7);
  EXPECT_TRUE(folder.config.rope_scaling && folder.config.rope_scaling->factor == 32);
}

TEST(LlamaSettings, AreRefusedByNameUnlessTheyAreFollowed) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {R"({"model_type": "gemma"})", "config.json: model_type \"gemma\" is not supported"},
      {R"({"hidden_act": "gelu"})", "hidden_act"},
      {R"({"mlp_bias": true})", "mlp_bias"},
      {R"({"quantization_config": {"bits": 4}})", "quantization_config"},
      {R"({"rope_parameters": {"rope_type": "yarn"}})", "yarn"},
      {R"({"num_attention_heads": 0})", "num_attention_heads is 0"},
      {R"({"num_hidden_layers": 1})", "has more than the 1 layers"},
      {R"({"rope_parameters": {"rope_theta": 0}})", "rope_theta 0.0 is not supported"},
      {R"({"num_key_value_heads": 4})", "does not fit config.json"},
      {R"({"vocab_size": 51})", "embed_tokens.weight is [51,32]"},
      {R"({"tie_word_embeddings": false})", "it has no lm_head.weight"}};
  for (const auto& fault : faults)
    EXPECT_ERROR(FileError, fault.second, llama_with(fault.first).load(f32));
}

}  // namespace
}  // namespace muricea::test
