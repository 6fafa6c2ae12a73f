#include "muricea/backends/cuda/fused_loop_kernel.h"

#include <array>
#include <vector>

#include "muricea/backends/cuda/codegen/loop_source.h"
#include "muricea/backends/cuda/runtime/queue.h"

namespace muricea::cuda {
namespace {

class FusedLoopKernel final : public QueuedKernel {
 public:
  FusedLoopKernel(const Loop& loop, const ModuleLoader& loader)
      : QueuedKernel(loader.context()),
        generated_(loop_source(loop, loader.context().multiprocessors())),
        module_(loader.load({generated_.source})),
        blocks_(grid_size(generated_.tiling.blocks)),
        reads_count_(!loop.count && !loop.condition) {}

  void enqueue(const Operands& operands, Queue& queue) const override {
    std::vector<std::uint64_t> words;
    generated_.arguments.append_to(words, operands, /*combining=*/false);
    std::vector<std::uint64_t> loop_words = generated_.loop_words;
    if (reads_count_)
      loop_words[LoopSource::kCountWord] = reinterpret_cast<std::uintptr_t>(operands.inputs.back());
    std::array<void*, 2> parameters = {words.data(), loop_words.data()};
    queue.launch({.function = module_->function(),
                  .grid = {blocks_, 1, 1},
                  .block = {static_cast<unsigned>(generated_.tiling.threads), 1, 1},
                  .shared_bytes = 0,
                  .parameters = parameters.data(),
                  .early = true});
  }

  std::string method() const override { return "one kernel"; }
  Registers registers() const override { return module_->registers(); }

 private:
  LoopSource generated_;
  std::shared_ptr<const Module> module_;
  unsigned blocks_;
  bool reads_count_;
};

}  // namespace

std::unique_ptr<Kernel> fused_loop_kernel(const Loop& loop, const ModuleLoader& loader) {
  return std::make_unique<FusedLoopKernel>(loop, loader);
}

}  // namespace muricea::cuda
