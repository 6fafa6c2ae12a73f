// Trains a GPT from the weights and on the batches that gpt_losses.py has written, and checks that
// each step's loss is within 1% of PyTorch's.
#include <muricea/muricea.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "muricea/models/gpt.h"
#include "muricea/tools/cli/command_line.h"

namespace {

namespace mu = muricea;
namespace nn = muricea::nn;

models::GptSizes sizes_in(const std::map<std::string, mu::Tensor>& stored) {
  const mu::Shape words = stored.at("words.weight").shape();
  const auto starts_a_layer = [](const auto& each) { return each.first.ends_with(".qkv.weight"); };
  return {.tokens = words[0],
          .positions = stored.at("places.weight").shape()[0],
          .width = words[1],
          .heads = stored.at("heads").item<std::int64_t>(),
          .layers = std::ranges::count_if(stored, starts_a_layer)};
}

void compare(const std::filesystem::path& file) {
  constexpr double kTolerance = 0.01;
  const std::map<std::string, mu::Tensor> stored = mu::load_npz(file);
  const nn::Module model{mu::Random(0)};
  const models::Gpt gpt(model, sizes_in(stored));
  mu::Checkpoint(model.variables()).assign(stored);
  const nn::AdamW adamw(model.parameters(),
                        {.learning_rate = stored.at("learning_rate").item<double>()});
  const mu::Expr number = mu::input("number", mu::i64, {});
  const mu::Expr rows = mu::take(stored.at("batches"), number, 0);
  const std::int64_t length = gpt.sizes().positions;
  const mu::Expr loss = gpt.loss(mu::slice(rows, 1, 0, length), mu::slice(rows, 1, 1, length + 1));
  const mu::Machine step(mu::Graph({number}, {loss}, adamw.minimize(loss)));

  const std::vector<double> expected = stored.at("losses").to_vector<double>();
  bool follows = true;
  std::cout << "step\tMuricea\tPyTorch\tdifference\n";
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    const auto found = step.run({i})[0].item<double>();
    const double difference = found / expected[i] - 1;
    follows = follows && std::abs(difference) <= kTolerance;
    std::cout << i << '\t' << found << '\t' << expected[i] << '\t' << 100 * difference << "%\n";
  }
  std::cout << step.stats() << '\n';
  if (!follows) throw std::runtime_error("a loss differs from PyTorch's by more than 1%");
}

}  // namespace

int main(int argc, char** argv) {
  std::filesystem::path file;
  cli::CommandLine command("Compares the losses of a GPT's training with PyTorch's.");
  command.add_path("file", file, "The file that gpt_losses.py has written")->required();
  return command.run(argc, argv, [&] { compare(file); });
}
