// Generates text with a pretrained language model. The model is in models/llama.cc, and the loop
// over its key-value cache in models/generator.cc.
#include <muricea/muricea.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <stdexcept>

#include "muricea/examples/support/text_file.h"
#include "muricea/models/generator.h"
#include "muricea/models/llama_folder.h"
#include "muricea/models/text/chat_template.h"
#include "muricea/models/text/tokenizer.h"
#include "muricea/tools/cli/command_line.h"

namespace mu = muricea;

namespace {

using Clock = std::chrono::steady_clock;
using Tokens = std::vector<std::int64_t>;

constexpr std::size_t kPerplexityWindow = 512;

constexpr const char* kDownload =
    "  mkdir smollm2 && cd smollm2\n"
    "  curl -fL --remote-name-all "
    "'https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/"
    "{config.json,model.safetensors,tokenizer.json,tokenizer_config.json}'";

struct Flags {
  std::filesystem::path model;
  std::optional<std::string> prompt;
  std::optional<std::string> system;
  bool raw = false;
  std::int64_t max_tokens = 256;
  models::Sampling sampling;
  std::int64_t seed = 0;
  std::optional<int> bits;
  std::optional<std::string> dtype;
  std::optional<std::filesystem::path> perplexity;
  bool cpu = false;
};

const std::map<std::string, mu::DType>& dtypes() {
  static const std::map<std::string, mu::DType> all = {
      {"bf16", mu::bf16}, {"f16", mu::f16}, {"f32", mu::f32}};
  return all;
}

models::Llama load_model(const Flags& flags, const models::LlamaFolder& folder) {
  return folder.load(flags.dtype ? dtypes().at(*flags.dtype) : folder.stored_dtype, flags.bits);
}

// Returns the prompt as a conversation, unless it is to be continued as it is.
std::optional<std::string> conversation(const Flags& flags, const std::string& prompt) {
  if (flags.raw) return std::nullopt;
  std::vector<models::Message> messages;
  if (flags.system) messages.push_back({"system", *flags.system});
  messages.push_back({"user", prompt});
  for (const models::Message& message : messages) {
    if (!models::is_utf8(message.content)) throw std::invalid_argument("the text is not UTF-8");
  }
  std::optional<std::string> text = models::chat_prompt(flags.model, messages);
  if (!text && flags.system)
    throw std::invalid_argument("--system needs a chat template, and the model has none");
  if (!text) std::cerr << "The model has no chat template, so it continues the prompt.\n";
  return text;
}

void require_known(const Tokens& tokens, const models::LlamaFolder& folder) {
  if (!tokens.empty() && std::ranges::max(tokens) >= folder.config.tokens) {
    throw mu::FileError("tokenizer.json does not fit the model: it gives the token " +
                        std::to_string(std::ranges::max(tokens)) + ", and vocab_size is " +
                        std::to_string(folder.config.tokens));
  }
}

void report_rate(const char* what, std::int64_t count, Clock::duration time) {
  const double seconds = std::chrono::duration<double>(time).count();
  std::cerr << what << count << (count == 1 ? " token, " : " tokens, ") << std::fixed
            << std::setprecision(1) << static_cast<double>(count) / seconds << " a second\n";
}

void generate(const Flags& flags, const std::string& given, const models::LlamaFolder& folder,
              const models::Tokenizer& tokenizer) {
  const std::optional<std::string> chat = conversation(flags, given);
  const Tokens prompt = chat ? tokenizer.encode(*chat) : tokenizer.encode_document(given);
  const std::int64_t room = folder.most_positions - std::ssize(prompt);
  if (prompt.empty()) throw std::invalid_argument("the prompt has no tokens");
  require_known(prompt, folder);
  if (room < 1) {
    throw std::invalid_argument("the prompt has " + std::to_string(prompt.size()) +
                                " tokens, which leaves no room in the model's context of " +
                                std::to_string(folder.most_positions));
  }
  const std::int64_t most = std::min(flags.max_tokens, room);
  models::Sampling sampling = flags.sampling;
  sampling.seed = flags.seed;
  models::Generator generator(load_model(flags, folder), std::ssize(prompt) + most, sampling);
  generator.prepare(prompt.size());
  generator.prepare(1);

  const auto start = Clock::now();
  std::int64_t token = generator.feed(prompt);
  const auto first = Clock::now();
  models::TextStream text(tokenizer, /*begins_text=*/chat.has_value());
  std::int64_t steps = 0;
  while (std::ranges::count(folder.end_tokens, token) == 0) {
    std::cout << text.add(token) << std::flush;
    if (steps + 1 == most) break;
    token = generator.feed({&token, 1});
    ++steps;
  }
  const auto end = Clock::now();
  std::cout << text.finish() << '\n' << std::flush;
  if (steps + 1 == room) std::cerr << "The model's context is full.\n";
  report_rate("prompt: ", std::ssize(prompt), first - start);
  if (steps > 0) report_rate("after the first: ", steps, end - first);
}

void measure_perplexity(const Flags& flags, const std::filesystem::path& file,
                        const models::LlamaFolder& folder, const models::Tokenizer& tokenizer) {
  std::string text;
  for (const std::string& line : examples::read_lines(file)) text += line + '\n';
  const Tokens tokens = tokenizer.encode_document(text);
  require_known(tokens, folder);
  const double perplexity =
      models::perplexity(load_model(flags, folder), tokens, kPerplexityWindow);
  std::cout << "perplexity " << std::fixed << std::setprecision(3) << perplexity << " over "
            << tokens.size() << " tokens\n";
}

void run(const Flags& flags) {
  if (!flags.prompt && !flags.perplexity)
    throw std::invalid_argument("--prompt is required, with some text");
  if (const auto config = flags.model / "config.json"; !std::filesystem::exists(config))
    throw mu::FileError("there is no " + config.string() + ". To download a model:\n" + kDownload);
  // Options would reach only the model's own Machines, and not those that quantise or cast it.
  if (flags.cpu) setenv("MURICEA_PLACEMENT", "cpu", 1);
  const models::LlamaFolder folder(flags.model);
  const models::Tokenizer tokenizer(flags.model / "tokenizer.json");
  if (flags.prompt) generate(flags, *flags.prompt, folder, tokenizer);
  if (flags.perplexity) measure_perplexity(flags, *flags.perplexity, folder, tokenizer);
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags;
  cli::CommandLine command(
      "Answers a prompt with a Llama, SmolLM2, Qwen2 or Mistral model, and prints the reply as it "
      "is generated.");
  command.footer(std::string("To download a small model (270 MB):\n\n") + kDownload);
  command.add_path("MODEL", flags.model, "The model's folder, as on Hugging Face")
      ->type_name("DIR")
      ->required();
  CLI::Option* prompt = command.add_option("--prompt", flags.prompt, "What the user says");
  // Read into an optional, an empty message would count as none.
  CLI::Option* system = command.add_option_function<std::string>(
      "--system", [&flags](const std::string& text) { flags.system = text; },
      "What the model is told before that");
  command.add_flag("--raw", flags.raw, "Continues the prompt, without the model's chat template")
      ->excludes(system);
  command.add_integer("--max-tokens", flags.max_tokens, 1, "The most tokens to generate");
  command
      .add_option("--temperature", flags.sampling.temperature,
                  "Higher is more varied, and 0 always takes the most likely token")
      ->check(cli::finite_number() & CLI::Range(0.0, 100.0));
  command
      .add_option("--top-p", flags.sampling.top_p,
                  "Draws only from the most likely tokens, up to this total probability")
      ->check(cli::positive_number() & CLI::Range(0.0, 1.0));
  command.add_integer("--seed", flags.seed, 0, "The same seed gives the same text");
  command.add_option("--bits", flags.bits, "Quantises the weights")->check(CLI::IsMember({8, 4}));
  command.add_option("--dtype", flags.dtype, "What to compute in, if not the model's own")
      ->check(CLI::IsMember(dtypes()));
  command
      .add_path("--perplexity", flags.perplexity,
                "Instead of generating, measures how well the model predicts this text")
      ->excludes(prompt);
  command.add_flag("--cpu", flags.cpu, "Does not use the GPU");
  return command.run(argc, argv, [&] { run(flags); });
}
