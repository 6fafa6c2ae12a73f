#include "muricea/backends/cpu/matmul/weight_lines.h"

namespace muricea::cpu {
namespace {

class StoredLines final : public WeightLines {
 public:
  StoredLines(const MatmulStage& stage, const KernelSet& kernels)
      : k_(stage.matmul.k),
        leading_(stage.matmul.b.leading),
        widen_(is_half(stage.matmul.dtype) ? kernels.runs(stage.matmul.dtype, /*repeats=*/false)
                                           : nullptr) {
    const std::int64_t size = ElementSizes(stage.matmul.dtype).stored;
    streams_ = {{stage.b, stage.matmul.b.batch.offset * size, leading_ * size, k_ * size}};
  }

  std::size_t scratch_bytes(std::int64_t lines) const override {
    return widen_ != nullptr ? byte_size(f32, lines * k_) : 0;
  }

  GemmOperand load(std::int64_t first, std::int64_t lines, const Operands& operands,
                   std::byte* scratch) const override {
    const Stream& all = streams_[0];
    const std::byte* stored = operands.inputs[all.input] + all.offset + first * all.pitch;
    if (widen_ == nullptr) return {stored, leading_, false};
    widen_(scratch, k_, stored, leading_, lines, k_);
    return {scratch, k_, false};
  }

 private:
  std::int64_t k_;
  std::int64_t leading_;
  RunsLoop widen_;
};

}  // namespace

std::unique_ptr<WeightLines> stored_lines(const MatmulStage& stage, const KernelSet& kernels) {
  return std::make_unique<StoredLines>(stage, kernels);
}

}  // namespace muricea::cpu
