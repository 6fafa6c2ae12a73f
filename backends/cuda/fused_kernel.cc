#include "muricea/backends/cuda/fused_kernel.h"

#include <algorithm>
#include <array>
#include <vector>

#include "muricea/backends/cuda/codegen/batches.h"
#include "muricea/backends/cuda/runtime/queue.h"
#include "muricea/backends/cuda/scatter_kernel.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

class FusedKernel final : public QueuedKernel {
 public:
  FusedKernel(std::span<const Fused> pieces, const ModuleLoader& loader)
      : QueuedKernel(loader.context()), piece_count_(pieces.size()) {
    for (Batch& batch : make_batches(pieces, loader.context().multiprocessors())) {
      unsigned blocks = 0;
      for (const Piece& piece : batch.pieces) {
        blocks = std::max(blocks, grid_size(piece.tiling.blocks));
        scratch_bytes_ = std::max(scratch_bytes_, piece.arguments.scratch_bytes());
      }
      auto module = loader.load({batch.source, batch.compile_seconds});
      loaded_.push_back({std::move(batch), std::move(module), blocks});
      launches_ += loaded_.back().tiling().combines() ? 2 : 1;
    }
  }

  void enqueue(const Operands& operands, Queue& queue) const override {
    for (const Loaded& each : loaded_) {
      each.launch(operands, false, queue);
      if (each.tiling().combines()) each.launch(operands, true, queue);
    }
  }

  std::string method() const override {
    if (piece_count_ != 1) {
      return format("{} pieces in {} launch{}", piece_count_, launches_, launches_ > 1 ? "es" : "");
    }
    constexpr std::array kNames = {"elementwise", "transposing", "rows", "columns", "neighbours"};
    const Tiling& tiling = loaded_.back().tiling();
    const std::string name = kNames.at(static_cast<std::size_t>(tiling.kind));
    return tiling.combines() ? format("{}, {} parts", name, tiling.parts) : name;
  }

  std::size_t scratch_bytes() const override { return scratch_bytes_; }
  Registers registers() const override { return loaded_.back().module->registers(); }
  int launches() const override { return launches_; }

 private:
  struct Loaded {
    Batch batch;
    std::shared_ptr<const Module> module;
    unsigned blocks;

    const Tiling& tiling() const { return batch.pieces[0].tiling; }

    void launch(const Operands& operands, bool combining, Queue& queue) const {
      std::vector<std::uint64_t> words = batch.bind(operands, combining);
      void* parameter = words.data();
      queue.launch({.function = module->function(),
                    .grid = {blocks, combining ? 1 : static_cast<unsigned>(tiling().parts),
                             static_cast<unsigned>(batch.pieces.size())},
                    .block = {static_cast<unsigned>(tiling().threads), 1, 1},
                    .shared_bytes = static_cast<unsigned>(tiling().shared_bytes),
                    .parameters = &parameter,
                    .early = true});
    }
  };

  std::size_t piece_count_;
  std::vector<Loaded> loaded_;
  std::size_t scratch_bytes_ = 0;
  int launches_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> fused_kernel(std::span<const Fused> pieces, const ModuleLoader& loader) {
  // A scatter is always its instruction's only piece.
  if (pieces.size() == 1 && pieces[0].scatter() != nullptr)
    return scatter_kernel(pieces[0], loader);
  return std::make_unique<FusedKernel>(pieces, loader);
}

}  // namespace muricea::cuda
