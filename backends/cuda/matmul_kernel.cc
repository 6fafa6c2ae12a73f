#include "muricea/backends/cuda/matmul_kernel.h"

#include <array>
#include <utility>

#include "muricea/backends/cuda/fused_kernel.h"
#include "muricea/backends/cuda/runtime/queue.h"
#include "muricea/backends/cuda/runtime/tensor_map.h"

namespace muricea::cuda {
namespace {

// The matmul templates are slow to compile, and slower with each line of their epilogue.
double compile_seconds(const MatmulLaunches::Launch& launch) {
  constexpr double kTemplateSeconds = 0.2;
  constexpr double kSecondsPerCharacter = 0.3e-3;
  return kTemplateSeconds + kSecondsPerCharacter * static_cast<double>(launch.source.size());
}

class GeneratedMatmul final : public QueuedKernel {
 public:
  GeneratedMatmul(MatmulLaunches plan, const ModuleLoader& loader)
      : QueuedKernel(loader.context()), context_(loader.context()), plan_(std::move(plan)) {
    for (const MatmulLaunches::Repacking& each : plan_.repackings)
      copies_.push_back(fused_kernel(std::span(&each.copy, 1), loader));
    for (const MatmulLaunches::Launch& launch : plan_.launches) {
      modules_.push_back(
          loader.load({launch.source, compile_seconds(launch), launch.shared_bytes}));
    }
  }

  void enqueue(const Operands& operands, Queue& queue) const override {
    repack(operands, queue);
    std::vector<std::uint64_t> words = plan_.bind(operands);
    std::array<TensorMap, 2> maps = {};
    if (plan_.tiled_arrays) {
      const auto [a, b] = plan_.tiled_arrays(operands);
      maps = {tensor_map_of(a, context_), tensor_map_of(b, context_)};
    }
    std::array<void*, 2> parameters = {words.data(), maps.data()};
    for (std::size_t i = 0; i < modules_.size(); ++i) {
      const MatmulLaunches::Launch& launch = plan_.launches[i];
      queue.launch({.function = modules_[i]->function(),
                    .grid = {grid_size(launch.blocks), 1, 1},
                    .block = {launch.threads, 1, 1},
                    .shared_bytes = launch.shared_bytes,
                    .parameters = parameters.data(),
                    .early = true,
                    .overlaps = plan_.prefetches});
    }
  }

  bool prefetches() const override { return plan_.prefetches; }
  std::string method() const override { return plan_.method; }
  std::size_t scratch_bytes() const override { return plan_.scratch_bytes; }
  Registers registers() const override { return modules_[plan_.main]->registers(); }
  int launches() const override { return static_cast<int>(copies_.size() + modules_.size()); }

 private:
  void repack(const Operands& operands, Queue& queue) const {
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      std::byte* target = operands.scratch + plan_.repackings[i].offset;
      Operands own = operands;
      own.inputs = operands.inputs.subspan(plan_.repackings[i].input, 1);
      own.outputs = {&target, 1};
      static_cast<const QueuedKernel&>(*copies_[i]).enqueue(own, queue);
    }
  }

  const Context& context_;
  MatmulLaunches plan_;
  std::vector<std::unique_ptr<Kernel>> copies_;
  std::vector<std::shared_ptr<const Module>> modules_;
};

}  // namespace

std::unique_ptr<Kernel> matmul_kernel(MatmulLaunches plan, const ModuleLoader& loader) {
  return std::make_unique<GeneratedMatmul>(std::move(plan), loader);
}

}  // namespace muricea::cuda
