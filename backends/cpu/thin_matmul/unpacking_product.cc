#include "muricea/backends/cpu/thin_matmul/unpacking_product.h"

#include <algorithm>
#include <array>
#include <utility>

#include "muricea/backends/cpu/matmul/transposed_gemm.h"
#include "muricea/backends/cpu/thin_matmul/product_run.h"
#include "muricea/core/base/error.h"

namespace muricea::cpu {
namespace {

// If the loops write a line in another order than its own, the scratch memory has room for both.
class UnpackedLines final : public WeightLines {
 public:
  UnpackedLines(const ThinProduct& product, const LineLayout& layout, const KernelSet& kernels)
      : k_(product.k),
        lines_(sub_shape(product.weights.space, 0, product.line_axes)),
        order_(layout.order),
        reorder_(kernels.pattern(f32)) {
    loops_.reserve(layout.stretches.size());
    for (const Stretch& stretch : layout.stretches) {
      RunProgram program =
          product_run(product, stretch, {.lines = 1, .spacing = 0, .rows = 0}).value();
      auto code = jit::compile_runs(program.source, kernels.vector_bytes);
      if (code == nullptr) throw DeviceError("there is no executable memory");
      loops_.push_back({std::move(code), std::move(program), stretch.weights.space[lines_.rank()]});
    }
    for (const Step& step : product.weights.steps) {
      const std::int64_t size = ElementSizes(step.dtype).stored;
      const std::int64_t pitch = step.map.strides[0] * size;
      if (step.is<step::Load>() && lines_.rank() == 1 && pitch > 0)
        streams_.push_back({*step.input(), step.map.offset * size, pitch, pitch});
    }
  }

  std::size_t scratch_bytes(std::int64_t lines) const override {
    return byte_size(f32, (order_.empty() ? 1 : 2) * lines * k_);
  }

  GemmOperand load(std::int64_t first, std::int64_t lines, const Operands& operands,
                   std::byte* scratch) const override {
    auto* const unpacked = reinterpret_cast<float*>(scratch);
    // One call of a loop stays within the last of the axes that number lines.
    for (std::int64_t done = 0; done < lines;) {
      const std::int64_t count = std::min(lines - done, lines_[-1] - (first + done) % lines_[-1]);
      for (const Loop& loop : loops_)
        run(loop, first + done, count, operands, unpacked + done * k_);
      done += count;
    }
    if (order_.empty()) return {unpacked, k_, false};
    float* const ordered = unpacked + lines * k_;
    for (std::int64_t line = 0; line < lines; ++line)
      reorder_.store(unpacked + line * k_, ordered, {line * k_, order_.data(), k_});
    return {ordered, k_, false};
  }

  bool unpacks() const override { return true; }

 private:
  struct Loop {
    std::shared_ptr<const jit::NativeLoop> code;
    RunProgram program;
    std::int64_t runs;
  };

  void run(const Loop& loop, std::int64_t first, std::int64_t lines, const Operands& operands,
           float* target) const {
    std::array<const void*, jit::kMostRunPointers> pointers = {};
    std::ranges::transform(
        loop.program.pointers, pointers.begin(), [&](const RunPointer& pointer) -> const void* {
          if (pointer.array == RunPointer::kSums) return target + pointer.map.offset;
          if (pointer.array == RunPointer::kConstants)
            return loop.program.constants.data() + pointer.map.offset;
          return operands.inputs[pointer.array] +
                 index_at(lines_, pointer.map, first) * ElementSizes(pointer.dtype).stored;
        });
    loop.code->run(pointers.data(), lines, loop.runs);
  }

  std::int64_t k_;
  /// The axes that number the lines.
  Shape lines_;
  std::vector<std::int32_t> order_;
  PatternLoops reorder_;
  std::vector<Loop> loops_;
};

}  // namespace

std::unique_ptr<Kernel> unpacking_product(const ThinProduct& product, const KernelSet& kernels,
                                          int threads) {
  MatmulStage stage = bare_stage({.dtype = f32,
                                  .precision = Precision::full,
                                  .batch = {},
                                  .m = product.m,
                                  .n = product.n,
                                  .k = product.k,
                                  .a = {{}, /*transposed=*/false, product.k},
                                  .b = {{}, /*transposed=*/true, product.k}});
  stage.a = product.left_input;
  return transposed_gemm(
      stage, /*has_epilogue=*/false,
      std::make_unique<UnpackedLines>(product, usable_layout(product, kernels).value(), kernels),
      kernels, threads);
}

}  // namespace muricea::cpu
