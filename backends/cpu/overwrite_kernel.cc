// Writes slices in place (vm/ir/overwrite.h).
#include <cstring>

#include "muricea/backends/cpu/op_kernel.h"
#include "muricea/vm/ir/overwrite.h"

namespace muricea::cpu {
namespace {

class OverwriteKernel final : public Kernel {
 public:
  explicit OverwriteKernel(const OpCall& call) : writes_(call) {}

  void run(const Operands& operands) const override {
    if (const std::byte* guard = guard_among(operands.inputs);
        guard != nullptr && *guard == std::byte{0})
      return;
    const auto* positions = reinterpret_cast<const std::int64_t*>(operands.inputs[1]);
    const std::byte* slice = operands.inputs[2];
    for (std::int64_t outer = 0; outer < writes_.outer; ++outer) {
      for (std::int64_t i = 0; i < writes_.count; ++i, slice += writes_.bytes) {
        std::memcpy(operands.outputs[0] + (outer * writes_.size + positions[i]) * writes_.pitch,
                    slice, static_cast<std::size_t>(writes_.bytes));
      }
    }
  }

  std::string method() const override { return "in place"; }

 private:
  SliceWrites writes_;
};

std::unique_ptr<Kernel> overwrite_kernel(const OpCall& call, int /*threads*/) {
  return std::make_unique<OverwriteKernel>(call);
}

const Registered<OpKernel> kOverwrite({"overwrite", overwrite_kernel});

}  // namespace
}  // namespace muricea::cpu
