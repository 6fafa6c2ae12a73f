// Trains a GPT to predict the next byte of a text file, with its matmuls in bf16, and then lets it
// write. A step is one graph, which draws the batch, runs both passes and applies AdamW.
#include <muricea/muricea.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "muricea/examples/support/loss_curve.h"
#include "muricea/models/gpt.h"
#include "muricea/tools/cli/command_line.h"
#include "muricea/tools/cli/files.h"
#include "muricea/tools/cli/progress_bar.h"

namespace {

namespace mu = muricea;
namespace nn = muricea::nn;

constexpr std::int64_t kBytes = 256;
constexpr models::GptSizes kSmall = {
    .tokens = kBytes, .positions = 128, .width = 128, .heads = 4, .layers = 4};
// A checkpoint also holds each step's loss so far, whose number tells where to resume.
constexpr const char* kHistory = "train.losses";

struct Flags {
  std::filesystem::path text;
  bool gpt2 = false;
  std::int64_t steps = 1000;
  std::int64_t batch = 8;
  std::optional<double> learning_rate;
  std::int64_t seed = 0;
  std::int64_t every = 100;
  std::optional<std::filesystem::path> checkpoint;
  std::optional<std::filesystem::path> curve;
  std::string prompt;
  std::int64_t sample = 300;
  bool cpu = false;
  bool explain = false;
};

std::string read_text(const std::filesystem::path& path, std::int64_t least) {
  if (std::filesystem::is_directory(path))
    throw std::runtime_error(path.string() + " is a folder, and not a text file");
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw std::system_error(errno, std::generic_category(), "cannot read " + path.string());
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.empty()) throw std::runtime_error(path.string() + " is empty");
  if (std::ssize(text) < least) {
    throw std::runtime_error(path.string() + " is too short: this model needs " +
                             std::to_string(least) + " bytes or more, and it has " +
                             std::to_string(text.size()));
  }
  return text;
}

// GPT-2's first values. With the layers' own larger ones, the blocks drown the embeddings at first.
void start_small(const nn::Module& blocks) {
  for (const mu::Variable& each : blocks.parameters()) {
    if (each.shape().rank() == 2) each.assign(0.02 * mu::normal(blocks.rng(), each.shape()));
    if (each.name().ends_with("bias")) each.assign(mu::zeros(each.shape()));
  }
}

// Each row of the batch starts at a random place in the text.
mu::Graph step_graph(const models::Gpt& gpt, const nn::Optimizer& optimizer, const mu::Random& rng,
                     const std::string& text, std::int64_t batch) {
  const std::int64_t length = gpt.sizes().positions;
  const mu::Tensor bytes =
      mu::tensor(mu::u8, {text.size()}, static_cast<const void*>(text.data()), text.size());
  const mu::Expr starts = mu::randint(rng, {batch, 1}, 0, std::ssize(text) - length);
  const mu::Expr rows = mu::cast(mu::take(bytes, starts + mu::arange(length + 1)), mu::i64);
  const mu::Expr loss = gpt.loss(mu::slice(rows, 1, 0, length), mu::slice(rows, 1, 1, length + 1));
  return {
      {}, {loss}, optimizer.step(nn::clip_grad_norm(mu::grad(loss, optimizer.parameters()), 1))};
}

std::vector<float> resume(const std::filesystem::path& path, const mu::Checkpoint& state) {
  const auto tensors = mu::load_safetensors(path);
  const auto history = tensors.find(kHistory);
  try {
    if (history == tensors.end()) throw mu::Error("train_gpt did not write it");
    state.assign(tensors);
  } catch (const mu::Error& error) {
    throw mu::FileError(path.string() + " is not from this model: " + error.what());
  }
  std::cout << "resuming after step " << history->second.shape().count() << '\n';
  return history->second.to_vector<float>();
}

void save(const Flags& flags, mu::Checkpoint state, const std::vector<float>& losses) {
  if (flags.checkpoint) {
    state.add({mu::Variable(mu::tensor<float>({losses.size()}, losses), kHistory)})
        .save(*flags.checkpoint);
  }
  if (flags.curve)
    examples::save_loss_curve(*flags.curve, losses, flags.every, examples::CurveAxis::steps);
}

void require_finite(float loss) {
  if (!std::isfinite(loss))
    throw std::runtime_error("the loss is not finite; try a lower --learning-rate");
}

// A step's loss is that of the weights before it, so only this tells whether the last step has
// spoilt them. They would otherwise replace a good checkpoint.
mu::Graph trial_graph(const models::Gpt& gpt, const std::string& text) {
  const std::int64_t length = gpt.sizes().positions;
  const mu::Expr row = mu::cast(
      mu::tensor(mu::u8, {1, length + 1}, static_cast<const void*>(text.data()), length + 1),
      mu::i64);
  return {{}, {gpt.loss(mu::slice(row, 1, 0, length), mu::slice(row, 1, 1, length + 1))}};
}

// Takes steps until there are `last` losses.
void train_until(std::int64_t last, const mu::Machine& step, const nn::Optimizer& optimizer,
                 const nn::WarmupCosineOptions& schedule, std::vector<float>& losses) {
  const std::int64_t first = std::ssize(losses);
  const std::string title =
      "step " + std::to_string(last) + "/" + std::to_string(schedule.total_steps);
  const auto started = std::chrono::steady_clock::now();
  for (cli::ProgressBar bar(title, last - first); std::ssize(losses) < last;) {
    optimizer.set_learning_rate(nn::warmup_cosine(std::ssize(losses), schedule));
    losses.push_back(step.run()[0].item<float>());
    require_finite(losses.back());
    bar.show(std::ssize(losses) - first);
  }
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - started;
  const auto count = static_cast<double>(last - first);
  std::cout << title << ": loss " << std::fixed << std::setprecision(4)
            << std::accumulate(losses.begin() + first, losses.end(), 0.0) / count << ", "
            << std::setprecision(1) << time.count() / count << " ms a step\n"
            << std::flush;
}

// Draws each byte from the model's prediction after those before it. The window always has the same
// shape, since attention is causal and so ignores what follows the last byte.
std::string continued(std::string text, const models::Gpt& gpt, const Flags& flags,
                      const mu::Options& options) {
  constexpr double kTemperature = 0.8;
  const std::int64_t length = gpt.sizes().positions;
  const mu::Expr window = mu::input("window", mu::i64, {1, length});
  const mu::Expr last = mu::input("last", mu::i64, {});
  const mu::Expr logits = mu::slice(mu::dynamic_slice(gpt(window), 1, last, 1), 2, 0, kBytes);
  const mu::Expr drawn = mu::categorical(mu::Random(flags.seed), logits / kTemperature);
  const mu::Machine next(mu::Graph({window, last}, {drawn}), options);
  for (std::int64_t i = 0; i < flags.sample; ++i) {
    const std::int64_t seen = std::min(length, std::ssize(text));
    std::vector<std::int64_t> tokens(length);
    std::transform(text.end() - seen, text.end(), tokens.begin(),
                   [](unsigned char byte) { return byte; });
    text += static_cast<char>(next.run({mu::tensor({1, length}, tokens), seen - 1})[0].item<int>());
  }
  return text;
}

// A model that has learnt little writes any byte, and some would upset a terminal.
std::string printable(std::string text) {
  const auto is_control = [](unsigned char c) {
    return std::iscntrl(c) != 0 && c != '\n' && c != '\t';
  };
  std::erase(text, '\r');
  std::ranges::replace_if(text, is_control, '?');
  return text;
}

// Otherwise a slip in a path would come to light only after the first steps, and lose them.
void require_folder_of(const std::optional<std::filesystem::path>& path) {
  if (path && !std::filesystem::is_directory(std::filesystem::absolute(*path).parent_path()))
    throw std::runtime_error("cannot write " + path->string() + ": there is no such folder");
}

void run(const Flags& flags) {
  require_folder_of(flags.checkpoint);
  require_folder_of(flags.curve);
  cli::require_separate({{"the text", flags.text}},
                        {{"--checkpoint", flags.checkpoint}, {"--curve", flags.curve}});
  const models::GptSizes sizes = flags.gpt2 ? models::GptSizes() : kSmall;
  const std::string text = read_text(flags.text, sizes.positions + 1);
  const mu::Options options = {.placement =
                                   flags.cpu ? mu::Placement::cpu : mu::Placement::prefer_cuda};

  const mu::Random rng(flags.seed);
  const nn::Module model(rng);
  const models::Gpt gpt(model, sizes);
  start_small(model / "blocks");
  const nn::AdamW adamw(model.parameters(), {.beta2 = 0.95});
  const auto state = mu::Checkpoint(model.variables()).add(adamw.state()).add({rng.state()});
  std::vector<float> losses;
  if (flags.checkpoint && std::filesystem::exists(*flags.checkpoint))
    losses = resume(*flags.checkpoint, state);
  if (std::ssize(losses) >= flags.steps) std::cout << "no steps are left: raise --steps for more\n";
  const mu::Machine step(step_graph(gpt, adamw, rng, text, flags.batch), options);
  if (flags.explain) std::cout << step.explain() << '\n';
  std::optional<mu::Machine> trial;
  if (flags.checkpoint) trial.emplace(trial_graph(gpt, text), options);

  const double peak = flags.learning_rate.value_or(flags.gpt2 ? 6e-4 : 2e-3);
  const nn::WarmupCosineOptions schedule = {
      .peak = peak, .warmup_steps = flags.steps / 20, .total_steps = flags.steps, .end = peak / 10};
  do {
    const std::int64_t done = std::ssize(losses);
    const std::int64_t count = std::min(flags.steps - done, flags.every - done % flags.every);
    if (count > 0) train_until(done + count, step, adamw, schedule, losses);
    if (trial) require_finite(trial->run()[0].item<float>());
    save(flags, state, losses);
  } while (std::ssize(losses) < flags.steps);

  if (flags.sample == 0) return;
  const std::string prompt = flags.prompt.empty() ? text.substr(0, 1) : flags.prompt;
  std::cout << "sample:\n" << printable(continued(prompt, gpt, flags, options)) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags;
  cli::CommandLine command(
      "Trains a GPT on the bytes of a text file, and prints a sample of its text.");
  command.add_path("text", flags.text, "The file to learn from")->required();
  command.add_flag("--gpt2", flags.gpt2,
                   "Uses GPT-2's shape, with 124 million parameters. The default has 0.8 million");
  command.add_integer("--steps", flags.steps, 1, "Steps in all, including those of a checkpoint");
  command.add_integer("--batch", flags.batch, 1, "Pieces of the text for each step");
  command
      .add_option("--learning-rate", flags.learning_rate,
                  "The rate after the warm-up. The default is 0.002, or with --gpt2 0.0006")
      ->check(cli::positive_number());
  command.add_integer("--seed", flags.seed, 0,
                      "The seed for the weights, the batches and the sample");
  command.add_integer("--every", flags.every, 1, "Steps between reports and checkpoints");
  command.add_path("--checkpoint", flags.checkpoint,
                   "Saved with each report. If it exists, training resumes from it");
  command.add_path("--curve", flags.curve, "Draws the loss as SVG");
  command.add_option("--prompt", flags.prompt,
                     "The start of the sample. The default is the text's first byte");
  command.add_integer("--sample", flags.sample, 0, "Bytes that the model writes at the end");
  command.add_flag("--cpu", flags.cpu, "Does not use the GPU");
  command.add_flag("--explain", flags.explain, "Prints the plan of a step");
  return command.run(argc, argv, [&] { run(flags); });
}
