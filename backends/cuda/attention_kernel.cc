#include "muricea/backends/cuda/attention_kernel.h"

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "muricea/backends/cuda/attention/cache_launch.h"
#include "muricea/backends/cuda/attention/problem.h"
#include "muricea/backends/cuda/attention/source.h"
#include "muricea/backends/cuda/runtime/queue.h"
#include "muricea/backends/cuda/runtime/tensor_map.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

// A card that runs an older card's kernels may have less shared memory than that one, and cannot
// run Hopper's. So it gets the tiles of the card that has the least.
int tiled_architecture(const Context& context) {
  constexpr int kWithLeastSharedMemory = 86;
  return context.architecture() == context.card_architecture() ? context.architecture()
                                                               : kWithLeastSharedMemory;
}

class AttentionKernel final : public QueuedKernel {
 public:
  AttentionKernel(std::shared_ptr<const Attention> attention, const ModuleLoader& loader)
      : QueuedKernel(loader.context()),
        context_(loader.context()),
        attention_(std::move(attention)),
        source_(*attention_),
        cache_launch_(CacheLaunch::of(*attention_, context_.multiprocessors())) {
    constexpr double kCompileSeconds = 0.8;
    for (const AttentionTiles& tiles :
         choose_tiles(*attention_, tiled_architecture(context_), context_.multiprocessors())) {
      const auto bytes = static_cast<unsigned>(tiles.shared_bytes);
      passes_.push_back({tiles, loader.load({source_.of_pass(tiles), kCompileSeconds, bytes})});
    }
    if (merges_in_memory()) combiner_ = loader.load({source_.of_parts()});
    if (cache_launch_) cache_module_ = loader.load({cache_launch_->source()});
  }

  void enqueue(const Operands& operands, Queue& queue) const override {
    if (cache_launch_) compute_cache(*cache_launch_, operands, queue);
    std::vector<std::uint64_t> change = source_.bind_change(operands);
    for (const auto& [tiles, module] : passes_) {
      AttentionProblem problem = problem_of(*attention_, tiles, operands);
      if (tiles.on_hopper) make_tensor_maps(problem, tiles);
      std::array<void*, 2> parameters = {&problem, change.data()};
      queue.launch({.function = module->function(),
                    .grid = {grid_size(tiles.blocks), static_cast<unsigned>(tiles.parts), 1},
                    .block = {static_cast<unsigned>(tiles.threads), 1, 1},
                    .shared_bytes = static_cast<unsigned>(tiles.shared_bytes),
                    .parameters = parameters.data(),
                    .early = true,
                    .overlaps = tiles.slices > 1});
      if (!merges_in_memory()) continue;
      queue.launch({.function = combiner_->function(),
                    .grid = {grid_size(attention_->batch.count() * attention_->queries), 1, 1},
                    .block = {static_cast<unsigned>(attention_->value_width), 1, 1},
                    .shared_bytes = 0,
                    .parameters = parameters.data(),
                    .early = true,
                    .overlaps = tiles.slices > 1});
    }
  }

  std::string method() const override {
    const AttentionTiles& tiles = passes_[0].tiles;
    const std::string name = format("{} tiles of {} x {}", tiles.on_hopper ? "wgmma" : "mma",
                                    tiles.own_rows, tiles.slices * tiles.tile_rows);
    return tiles.parts > 1 ? format("{}, {} parts", name, tiles.parts) : name;
  }

  std::size_t scratch_bytes() const override {
    return AttentionScratch(*attention_, passes_[0].tiles).bytes;
  }
  Registers registers() const override { return passes_[0].module->registers(); }
  int launches() const override {
    return static_cast<int>(passes_.size()) + (merges_in_memory() ? 1 : 0) +
           (cache_launch_ ? 1 : 0);
  }

 private:
  bool merges_in_memory() const { return passes_[0].tiles.merge == AttentionMerge::in_memory; }

  void compute_cache(const CacheLaunch& launch, const Operands& operands, Queue& queue) const {
    const AttentionTiles& tiles = passes_[0].tiles;
    AttentionProblem problem = problem_of(*attention_, tiles, operands);
    std::vector<std::uint64_t> words = launch.bind(operands, {*attention_, tiles});
    std::array<void*, 2> parameters = {&problem, words.data()};
    queue.launch({.function = cache_module_->function(),
                  .grid = launch.grid(),
                  .block = {CacheLaunch::kThreads, 1, 1},
                  .shared_bytes = 0,
                  .parameters = parameters.data(),
                  .early = true,
                  .overlaps = tiles.slices > 1});
  }

  void make_tensor_maps(AttentionProblem& problem, const AttentionTiles& tiles) const {
    const auto [own, streamed] = tiles.owns_keys() ? std::pair(problem.keys, problem.queries)
                                                   : std::pair(problem.queries, problem.keys);
    for (int i = 0; i < 2; ++i) {
      problem.streamed_maps[i] =
          map_of(problem.streamed[i], streamed, problem.widths[i], tiles.tile_rows);
      if (i < tiles.own_operands())
        problem.own_maps[i] = map_of(problem.own[i], own, problem.widths[i], tiles.own_rows);
    }
  }

  TensorMap map_of(const AttentionProblem::Array& array, int positions, int width, int rows) const {
    const Shape& batch = attention_->batch;
    const std::array<std::int64_t, 4> sizes = {positions, batch[2], batch[1], batch[0]};
    TiledArray tiled = {array.data, attention_->dtype, width, {}, rows};
    for (std::size_t i = 0; i < sizes.size(); ++i)
      tiled.axes[i] = {sizes[i], array.strides[Attention::position_axis - i]};
    return tensor_map_of(tiled, context_);
  }

  struct LoadedPass {
    AttentionTiles tiles;
    std::shared_ptr<const Module> module;
  };

  const Context& context_;
  std::shared_ptr<const Attention> attention_;
  AttentionSource source_;
  std::optional<CacheLaunch> cache_launch_;
  std::shared_ptr<const Module> cache_module_;
  std::vector<LoadedPass> passes_;
  std::shared_ptr<const Module> combiner_;
};

}  // namespace

std::unique_ptr<Kernel> attention_kernel(std::shared_ptr<const Attention> attention,
                                         const ModuleLoader& loader) {
  return std::make_unique<AttentionKernel>(std::move(attention), loader);
}

}  // namespace muricea::cuda
