#include "muricea/backends/cuda/scatter_kernel.h"

#include <array>
#include <vector>

#include "muricea/backends/cuda/codegen/batches.h"
#include "muricea/backends/cuda/runtime/queue.h"

namespace muricea::cuda {
namespace {

class ScatterKernel final : public QueuedKernel {
 public:
  ScatterKernel(const Fused& fused, const ModuleLoader& loader)
      : QueuedKernel(loader.context()),
        batch_(make_batches({&fused, 1}, loader.context().multiprocessors())[0]),
        module_(loader.load({batch_.source, batch_.compile_seconds,
                             static_cast<unsigned>(tiling().shared_bytes)})) {}

  void enqueue(const Operands& operands, Queue& queue) const override {
    std::vector<std::uint64_t> words = batch_.bind(operands, false);
    for (ScatterShape::Launch each : shape().launches) {
      std::array<void*, 2> parameters = {words.data(), &each.stage};
      queue.launch({.function = module_->function(),
                    .grid = {grid_size(each.blocks), static_cast<unsigned>(each.parts), 1},
                    .block = {static_cast<unsigned>(tiling().threads), 1, 1},
                    .shared_bytes = static_cast<unsigned>(each.shared_bytes),
                    .parameters = parameters.data(),
                    .early = true});
    }
  }

  std::string method() const override {
    if (shape().by_lists) return "lists of rows";
    constexpr std::array kNames = {"bins", "cached bins", "private bins", "private bins",
                                   "bins in one block"};
    return kNames.at(static_cast<std::size_t>(shape().sharing));
  }

  std::size_t scratch_bytes() const override { return shape().scratch_bytes; }
  Registers registers() const override { return module_->registers(); }
  int launches() const override { return static_cast<int>(shape().launches.size()); }

 private:
  const Tiling& tiling() const { return batch_.pieces[0].tiling; }
  const ScatterShape& shape() const { return tiling().scatter; }

  Batch batch_;
  std::shared_ptr<const Module> module_;
};

}  // namespace

std::unique_ptr<Kernel> scatter_kernel(const Fused& fused, const ModuleLoader& loader) {
  return std::make_unique<ScatterKernel>(fused, loader);
}

}  // namespace muricea::cuda
