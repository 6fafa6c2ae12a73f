#include "muricea/backends/cuda/line_kernel.h"

#include <utility>

#include "muricea/backends/cuda/runtime/queue.h"

namespace muricea::cuda {
namespace {

class LineKernel final : public QueuedKernel {
 public:
  LineKernel(LineLaunches plan, const ModuleLoader& loader)
      : QueuedKernel(loader.context()), plan_(std::move(plan)) {
    modules_.reserve(plan_.launches.size());
    for (const auto& launch : plan_.launches)
      modules_.push_back(loader.load({launch.kernel.source}));
  }

  void enqueue(const Operands& operands, Queue& queue) const override {
    for (std::size_t i = 0; i < modules_.size(); ++i) {
      const auto& [kernel, blocks, bind, overlaps] = plan_.launches[i];
      ArgumentWords words = bind(operands);
      void* parameter = words.data();
      queue.launch({.function = modules_[i]->function(),
                    .grid = {grid_size(blocks), 1, 1},
                    .block = {static_cast<unsigned>(kernel.threads), 1, 1},
                    .shared_bytes = 0,
                    .parameters = &parameter,
                    .early = true,
                    .overlaps = overlaps});
    }
  }

  std::string method() const override { return plan_.method; }
  std::size_t scratch_bytes() const override { return plan_.scratch_bytes; }
  int launches() const override { return static_cast<int>(plan_.launches.size()); }

 private:
  LineLaunches plan_;
  std::vector<std::shared_ptr<const Module>> modules_;
};

}  // namespace

std::unique_ptr<Kernel> line_kernel(LineLaunches plan, const ModuleLoader& loader) {
  return std::make_unique<LineKernel>(std::move(plan), loader);
}

}  // namespace muricea::cuda
