#include "muricea/backends/cuda/gate_kernel.h"

#include "muricea/backends/cuda/codegen/line_launches.h"
#include "muricea/backends/cuda/codegen/tiling.h"
#include "muricea/backends/cuda/runtime/queue.h"

namespace muricea::cuda {
namespace {

class GateKernel final : public QueuedKernel {
 public:
  GateKernel(const Gate& gate, const ModuleLoader& loader)
      : QueuedKernel(loader.context()), gate_(gate), module_(loader.load({gate_source()})) {}

  void enqueue(const Operands& operands, Queue& queue) const override {
    if (!gate_.is_a_kernel()) return;
    ArgumentWords words = {static_cast<std::int64_t>(queue.conditional()),
                           word(operands.inputs[0]),
                           word(operands.outputs[0]),
                           reinterpret_cast<std::intptr_t>(operands.fault),
                           gate_.steps,
                           gate_.most_steps,
                           gate_.limit_check.value_or(-1) + 1,
                           gate_.backwards ? 1 : 0,
                           gate_.sets,
                           gate_.condition_pitch};
    void* parameter = words.data();
    queue.launch({.function = module_->function(),
                  .grid = {1, 1, 1},
                  .block = {kWarp, 1, 1},
                  .shared_bytes = 0,
                  .parameters = &parameter,
                  .early = true});
  }

  std::string method() const override { return "gate"; }
  int launches() const override { return gate_.is_a_kernel() ? 1 : 0; }
  const Gate* gate() const override { return &gate_; }

 private:
  Gate gate_;
  std::shared_ptr<const Module> module_;
};

}  // namespace

std::string gate_source() {
  return instantiation({"gate", "GateArguments", std::to_string(kWarp), kWarp}).source;
}

std::unique_ptr<Kernel> gate_kernel(const Gate& gate, const ModuleLoader& loader) {
  return std::make_unique<GateKernel>(gate, loader);
}

}  // namespace muricea::cuda
