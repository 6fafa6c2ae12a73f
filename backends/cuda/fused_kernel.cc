#include "muricea/backends/cuda/fused_kernel.h"

#include <array>
#include <vector>

#include "muricea/backends/cuda/source.h"
#include "muricea/core/text.h"

namespace muricea::cuda {
namespace {

class FusedKernel final : public Kernel {
 public:
  FusedKernel(const Tiled& tiled, const Context& context, Modules& modules, Counters& counters)
      : context_(context),
        tiling_(tiled.tiling),
        arguments_(tiled),
        module_(modules.get(kernel_source(tiled, arguments_), counters)) {}

  void run(const Operands& operands) const override {
    const Context::Scope scope(context_);
    launch(operands, false);
    if (tiling_.parts > 1) launch(operands, true);
  }

  std::string method() const override {
    constexpr std::array kNames = {"elementwise", "transposing", "rows", "columns"};
    const std::string name = kNames.at(static_cast<std::size_t>(tiling_.kind));
    return tiling_.parts > 1 ? format("{}, {} parts", name, tiling_.parts) : name;
  }

  std::size_t scratch_bytes() const override { return arguments_.scratch_bytes(); }
  int launches() const override { return tiling_.parts > 1 ? 2 : 1; }

 private:
  void launch(const Operands& operands, bool combining) const {
    std::vector<std::uint64_t> words = arguments_.bind(operands, combining);
    void* parameter = words.data();
    context_.launch(module_->function(),
                    {static_cast<unsigned>(tiling_.blocks),
                     combining ? 1 : static_cast<unsigned>(tiling_.parts), 1},
                    {static_cast<unsigned>(tiling_.threads), 1, 1}, 0, &parameter);
  }

  const Context& context_;
  Tiling tiling_;
  Arguments arguments_;
  std::shared_ptr<const Module> module_;
};

}  // namespace

std::unique_ptr<Kernel> fused_kernel(const Fused& fused, const Context& context, Modules& modules,
                                     Counters& counters) {
  const Tiled tiled = choose_tiling(fused, context.multiprocessors());
  if (tiled.tiling.blocks > INT32_MAX)
    throw DeviceError("the work needs too many blocks for a grid");
  return std::make_unique<FusedKernel>(tiled, context, modules, counters);
}

}  // namespace muricea::cuda
