// Times a language model on the CPU, as llama_cpp.py times llama.cpp.
#include <muricea/muricea.h>

#include <algorithm>
#include <iostream>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "muricea/bench/timing.h"
#include "muricea/models/generator.h"
#include "muricea/models/llama_folder.h"
#include "muricea/tools/cli/command_line.h"

namespace {

namespace mu = muricea;

constexpr std::int64_t kTokensTimed = 16;
constexpr std::int64_t kPromptTokens = 512;

struct Flags {
  std::filesystem::path model;
  std::vector<std::string> workloads = {"generate", "prompt"};
  std::vector<int> bits = {16, 8, 4};
  std::int64_t context = 128;
  std::int64_t capacity = 0;
  std::int64_t repetitions = 5;
  std::int64_t threads = 0;
};

std::vector<std::int64_t> some_tokens(std::int64_t count) {
  std::vector<std::int64_t> tokens(count);
  std::iota(tokens.begin(), tokens.end(), 1);
  return tokens;
}

// Returns the median time in ms. The first repetition compiles, and does not count.
double time_workload(const models::Llama& model, bool generates, const Flags& flags) {
  const std::int64_t length = generates ? flags.context + kTokensTimed : kPromptTokens;
  models::Generator generator(
      model, std::max(length, flags.capacity), {},
      {.placement = mu::Placement::cpu, .threads = static_cast<int>(flags.threads)});
  const std::int64_t start = generates ? flags.context : 0;
  if (generates) generator.feed(some_tokens(start));
  std::vector<double> times(flags.repetitions + 1);
  for (double& time : times) {
    generator.rewind(start);
    const auto begin = bench::Clock::now();
    std::int64_t token = generator.feed(some_tokens(generates ? 1 : kPromptTokens));
    for (int i = 1; generates && i < kTokensTimed; ++i) token = generator.feed({&token, 1});
    time = bench::milliseconds_since(begin) / (generates ? kTokensTimed : 1);
  }
  times.erase(times.begin());
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void run(const Flags& flags) {
  const models::LlamaFolder folder(flags.model);
  const mu::DType dtype = folder.stored_dtype == mu::f32 ? mu::bf16 : folder.stored_dtype;
  for (const int bits : flags.bits) {
    const models::Llama model = folder.load(dtype, bits < 16 ? std::optional(bits) : std::nullopt);
    for (const std::string& workload : flags.workloads) {
      const double ms = time_workload(model, workload == "generate", flags);
      std::cout << R"({"workload": ")" << workload << '_' << bits << R"(", "ms": )" << ms << "}\n"
                << std::flush;
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags;
  cli::CommandLine command(
      "Times a Llama-style model on the CPU, and prints a JSON object for each workload. "
      "generate_* "
      "is the time for one token, over 16 of them, and prompt_* that for a prompt of 512.");
  command.add_path("MODEL", flags.model, "The model's folder, as on Hugging Face")
      ->type_name("DIR")
      ->required();
  command.add_option("--workloads", flags.workloads, "What to time")
      ->check(CLI::IsMember({"generate", "prompt"}));
  command.add_option("--bits", flags.bits, "The widths of the weights")
      ->check(CLI::IsMember({16, 8, 4}));
  command.add_integer("--context", flags.context, 1, "The tokens before those that are generated");
  command.add_integer("--capacity", flags.capacity, 0, "The cache's positions, if more are wanted");
  command.add_integer("--repetitions", flags.repetitions, 1, "Each time is the median of so many");
  command.add_integer("--threads", flags.threads, 0, "The most threads, or 0 for all cores");
  return command.run(argc, argv, [&] { run(flags); });
}
