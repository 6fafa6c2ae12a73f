// Runs attention and its gradient on the cases that attention_errors.py has written, and checks
// that each error is at most 1.5 times that of PyTorch's kernel.
#include <muricea/muricea.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "muricea/tools/cli/command_line.h"

namespace {

namespace mu = muricea;
namespace nn = muricea::nn;

struct Case {
  const std::map<std::string, mu::Tensor>& stored;
  std::string prefix;

  bool has(const std::string& name) const { return stored.contains(prefix + name); }
  const mu::Tensor& operator[](const std::string& name) const { return stored.at(prefix + name); }
};

nn::AttentionOptions options_of(const Case& tried) {
  nn::AttentionOptions options{.causal = tried.has("causal")};
  if (tried.has("masked")) options.mask = tried["masked"];
  if (tried.has("offset")) options.offset = tried["offset"];
  if (tried.has("length")) options.length = tried["length"];
  if (tried.has("window")) options.window = tried["window"].item<std::int64_t>();
  if (tried.has("cap")) {
    options.score = [cap = tried["cap"].item<double>()](const mu::Expr& score, const mu::Expr&,
                                                        const mu::Expr&) {
      return cap * mu::tanh(score / cap);
    };
  }
  if (tried.has("alibi")) {
    options.score = [](const mu::Expr& score, const mu::Expr& query, const mu::Expr& key) {
      return score + mu::cast(key - query, score.dtype()) / 16;
    };
  }
  return options;
}

// The incoming gradient is multiplied by `size`, which no 16-bit value need hold, and the results
// are divided by it.
std::vector<mu::Tensor> with_gradients(const Case& tried, double size, mu::Placement placement) {
  const mu::DType dtype = tried["q"].dtype();
  std::vector<mu::Expr> inputs;
  std::vector<mu::Tensor> values;
  for (const char* name : {"q", "k", "v", "g"}) {
    values.push_back(mu::eval(mu::cast(tried[name], mu::f32), {.placement = mu::Placement::cpu}));
    inputs.push_back(mu::input(name, mu::f32, values.back().shape()));
  }
  const mu::Expr mixed = nn::attention(mu::cast(inputs[0], dtype), mu::cast(inputs[1], dtype),
                                       mu::cast(inputs[2], dtype), options_of(tried));
  std::vector<mu::Expr> outputs = mu::grad(mu::sum(mu::cast(mixed, mu::f32) * inputs[3]) * size,
                                           {inputs[0], inputs[1], inputs[2]});
  for (mu::Expr& gradient : outputs) gradient = mu::cast(gradient / size, dtype);
  outputs.insert(outputs.begin(), mixed);
  return mu::Machine(mu::Graph(inputs, outputs), {.placement = placement}).run(values);
}

double rms_difference(const mu::Tensor& found, const mu::Tensor& exact) {
  const std::vector<double> a = found.to_vector<double>();
  const std::vector<double> b = exact.to_vector<double>();
  double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) total += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(total / static_cast<double>(a.size()));
}

void compare(const std::filesystem::path& file, mu::Placement placement) {
  constexpr double kWorstRatio = 1.5;
  constexpr std::array kResults = {"result", "dq", "dk", "dv"};
  const std::map<std::string, mu::Tensor> stored = mu::load_safetensors(file);
  bool holds = true;
  std::cout << "case\tq\tthe size of g\tthe errors over PyTorch's, of the result, dq, dk and dv\n";
  for (int number = 0; stored.contains(std::to_string(number) + ".q"); ++number) {
    const Case tried{stored, std::to_string(number) + '.'};
    const std::vector<double> theirs = tried["errors"].to_vector<double>();
    for (const double size : {0x1p-60, 0x1p1, 0x1p60}) {
      const std::vector<mu::Tensor> found = with_gradients(tried, size, placement);
      std::cout << number << '\t' << tried["q"].dtype() << tried["q"].shape() << '\t' << size;
      for (std::size_t i = 0; i < kResults.size(); ++i) {
        const double ratio = rms_difference(found[i], tried[kResults[i]]) / theirs[i];
        holds = holds && ratio <= kWorstRatio;
        std::cout << '\t' << ratio;
      }
      std::cout << '\n';
    }
  }
  if (!holds) throw std::runtime_error("an error is more than 1.5 times PyTorch's");
}

}  // namespace

int main(int argc, char** argv) {
  std::filesystem::path file;
  bool on_cpu = false;
  cli::CommandLine command("Compares the errors of attention and its gradient with PyTorch's.");
  command.add_path("file", file, "The file that attention_errors.py has written")->required();
  command.add_flag("--cpu", on_cpu, "Runs on the CPU, and not on a GPU");
  return command.run(argc, argv, [&] {
    compare(file, on_cpu ? mu::Placement::cpu : mu::Placement::require_cuda);
  });
}
