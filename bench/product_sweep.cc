// Times f32 products of many shapes by the default method and by cuBLAS, which `ieee` uses for
// all but the smallest.
#include <muricea/muricea.h>

#include <array>
#include <iomanip>
#include <iostream>

#include "muricea/bench/timing.h"
#include "muricea/examples/command_line.h"

namespace bench {
namespace {

namespace mu = muricea;

// m, n and k.
constexpr auto kShapes = std::to_array<std::array<int, 3>>({
    {1, 1, 1},          {1, 4096, 4096},   {4096, 1, 4096},   {4096, 4096, 1},
    {7, 13, 300},       {32, 32, 32},      {64, 8192, 8192},  {128, 256, 784},
    {256, 256, 8192},   {512, 512, 512},   {768, 768, 768},   {1000, 1000, 1000},
    {1023, 1025, 1021}, {1024, 1024, 256}, {1024, 1024, 512}, {1024, 1024, 1024},
    {1024, 1024, 8192}, {768, 768, 8192},  {1280, 1280, 512}, {1536, 1536, 256},
    {1536, 1536, 1536}, {1537, 1537, 257}, {2048, 512, 1024}, {2048, 2048, 256},
    {2049, 2047, 2051}, {3000, 200, 3000}, {4096, 256, 4096}, {4096, 4096, 255},
    {4096, 4096, 4096}, {8192, 128, 8192}, {8192, 192, 2048}, {8192, 256, 256},
    {8192, 256, 1024},  {256, 8192, 512},  {8191, 8191, 300}, {8192, 8192, 8192},
});

void sweep(const examples::Flags& /*flags*/) {
  const mu::Options on_the_gpu = {.placement = mu::Placement::require_cuda};
  const mu::Random rng(0);
  std::cout << "| m × n × k | split | ms | cuBLAS, ms | ratio |\n|---|---|--:|--:|--:|\n"
            << std::fixed;
  for (const auto& [m, n, k] : kShapes) {
    const std::vector operands = {mu::eval(mu::normal(rng, {m, k}), on_the_gpu),
                                  mu::eval(mu::normal(rng, {k, n}), on_the_gpu)};
    const mu::Expr a = mu::input("a", mu::f32, {m, k});
    const mu::Expr b = mu::input("b", mu::f32, {k, n});
    const mu::Graph graph({a, b}, {mu::matmul(a, b)});
    const auto time = [&operands](const mu::Machine& machine) {
      std::vector<mu::Tensor> results;
      return steady_ms([&] { results = machine.run(operands); }, [&] { results[0].wait(); });
    };
    const mu::Machine usual(graph, on_the_gpu);
    const double ours = time(usual);
    const double theirs = time(
        mu::Machine(graph, {.placement = on_the_gpu.placement, .precision = mu::Precision::ieee}));
    const bool splits = usual.explain().find("split") != std::string::npos;
    std::cout << "| " << m << " × " << n << " × " << k << " | " << (splits ? "yes" : "no") << " | "
              << std::setprecision(4) << ours << " | " << theirs << " | " << std::setprecision(2)
              << theirs / ours << " |\n";
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return examples::run_program({argv, argv + argc},
                               "Times f32 products of many shapes on the GPU, beside cuBLAS.", {},
                               bench::sweep);
}
