#include "muricea/backends/cpu/thin_matmul_kernel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "muricea/backends/cpu/fused_kernel.h"
#include "muricea/backends/cpu/thin_matmul/streamed_product.h"
#include "muricea/backends/cpu/thin_matmul/unpacking_product.h"
#include "muricea/backends/cpu/thin_matmul/weights_writer.h"
#include "muricea/kernels/cpu/strips/strips.h"
#include "muricea/vm/ir/unroll.h"

namespace muricea::cpu {
namespace {

// How many inputs and outputs the instruction has.
struct OperandCounts {
  explicit OperandCounts(const ThinMatmul& matmul) {
    add(matmul.left);
    for (const ThinMatmul::Weights& weights : matmul.weights) add(weights.values);
    for (const ThinMatmul::Part& part : matmul.parts) add(part.epilogue);
  }

  void add(const Fused& fused) {
    for (const Step& step : fused.steps) {
      if (step.input() != nullptr) inputs = std::max(inputs, *step.input() + 1);
    }
    for (const Store& store : fused.stores) outputs = std::max(outputs, store.output + 1);
  }

  int inputs = 0;
  int outputs = 0;
};

// The parts get one more input and one more output than the instruction has, for the left operand
// or the sums. The scratch memory holds those longer lists, the left operand, the sums, and then
// the parts' own scratch.
class ThinMatmulKernel final : public Kernel {
 public:
  ThinMatmulKernel(const ThinMatmul& matmul, const KernelSet& kernels, int threads,
                   WeightTables& tables)
      : counts_(matmul), strips_(strip_loops(kernels.vector_bytes, sizeof(float))) {
    reserve((counts_.inputs + counts_.outputs + 2) * sizeof(std::byte*));
    left_offset_ = reserve(byte_size(f32, matmul.m * matmul.k));
    left_ = fused_kernel(left_in_f32(matmul.left), kernels, threads);
    products_.reserve(matmul.weights.size());
    for (int i = 0; i < std::ssize(matmul.weights); ++i)
      add_product(ThinProduct::of(matmul, i, counts_.inputs).value(), kernels, threads, tables);
    epilogues_.reserve(matmul.parts.size());
    for (const ThinMatmul::Part& part : matmul.parts)
      epilogues_.push_back(fused_kernel(loading_the_sums(part), kernels, threads));
  }

  void run(const Operands& operands) const override {
    std::byte** const inputs = reinterpret_cast<std::byte**>(operands.scratch);
    std::byte** const outputs = inputs + counts_.inputs + 1;
    std::copy_n(operands.inputs.begin(), counts_.inputs, inputs);
    std::copy_n(operands.outputs.begin(), counts_.outputs, outputs);
    inputs[counts_.inputs] = outputs[counts_.outputs] = operands.scratch + left_offset_;
    Operands own = operands;
    own.inputs = {inputs, outputs};
    own.outputs = {outputs, outputs + counts_.outputs + 1};
    own.scratch += own_bytes_;

    left_->run(own);
    for (const Product& product : products_) multiply(product, own, operands.scratch);
    inputs[counts_.inputs] = operands.scratch;
    for (const auto& epilogue : epilogues_) epilogue->run(own);
  }

  std::string method() const override {
    const auto is_interpreted = [](const Product& product) { return product.streamed == nullptr; };
    return std::ranges::any_of(products_, is_interpreted) ? "weights in blocks"
                                                          : products_[0].streamed->method();
  }

  std::size_t scratch_bytes() const override {
    std::size_t most = left_->scratch_bytes();
    for (const Product& product : products_) {
      for (const Kernel* each : {product.streamed.get(), product.interpreted.get()})
        most = std::max(most, each != nullptr ? each->scratch_bytes() : 0);
    }
    for (const auto& epilogue : epilogues_) most = std::max(most, epilogue->scratch_bytes());
    return own_bytes_ + most;
  }

 private:
  struct Product {
    std::int64_t n;
    std::int64_t count;
    std::size_t offset;
    /// With both kernels, the second computes again each sum that is not finite.
    std::unique_ptr<Kernel> streamed = nullptr;
    std::unique_ptr<Kernel> interpreted = nullptr;
    std::size_t second_offset = 0;
  };

  std::size_t reserve(std::size_t bytes) {
    return std::exchange(own_bytes_, own_bytes_ + round_up(bytes, kCacheLine));
  }

  Fused left_in_f32(Fused left) const {
    Store& store = *std::ranges::find(left.stores, ThinMatmul::kOperand, &Store::output);
    store = {cast_step(left, store.step, f32), counts_.outputs, store.map};
    return left;
  }

  void add_product(ThinProduct of, const KernelSet& kernels, int threads, WeightTables& tables) {
    const std::size_t bytes = byte_size(f32, of.m * of.n);
    Product& product = products_.emplace_back(Product{of.n, of.m * of.n, reserve(bytes)});
    if (of.m > kMostThinRows) {
      product.streamed = unpacking_product(of, kernels, threads);
      return;
    }
    of = tables.tabulated(std::move(of), kernels);
    product.streamed = streamed_product(of, kernels, threads);
    if (product.streamed && !rounds_by_splitting(of)) return;
    product.interpreted = fused_kernel(of.as_fused(), kernels, threads);
    if (product.streamed) product.second_offset = reserve(bytes);
  }

  Fused loading_the_sums(const ThinMatmul::Part& part) const {
    Fused fused = part.epilogue;
    std::vector<int> renumbered;
    renumbered.reserve(fused.steps.size());
    for (Step& step : std::exchange(fused.steps, {})) {
      for (int& argument : step.arguments) argument = renumbered[argument];
      const auto* result = step.as<step::Result>();
      if (result == nullptr) {
        renumbered.push_back(fused.add(std::move(step)));
        continue;
      }
      auto [weights, map] = part.sections[result->section];
      map.offset += static_cast<std::int64_t>(products_[weights].offset / sizeof(float));
      map.strides[0] = products_[weights].n;
      renumbered.push_back(cast_step(fused, fused.load(counts_.inputs, f32, map), step.dtype));
    }
    for (Store& store : fused.stores) store.step = renumbered[store.step];
    return simplified(std::move(fused));
  }

  void multiply(const Product& product, Operands operands, std::byte* scratch) const {
    const auto run_into = [&](const Kernel& kernel, std::size_t offset) {
      const std::array outputs = {scratch + offset};
      operands.outputs = outputs;
      kernel.run(operands);
      return reinterpret_cast<float*>(outputs[0]);
    };
    float* sums =
        run_into(product.streamed ? *product.streamed : *product.interpreted, product.offset);
    if (!product.streamed || !product.interpreted || strips_.are_finite(sums, product.count))
      return;
    const float* again = run_into(*product.interpreted, product.second_offset);
    for (std::int64_t i = 0; i < product.count; ++i) {
      if (!std::isfinite(sums[i])) sums[i] = again[i];
    }
  }

  OperandCounts counts_;
  const StripLoops& strips_;
  std::size_t own_bytes_ = 0;
  std::size_t left_offset_ = 0;
  std::unique_ptr<Kernel> left_;
  std::vector<Product> products_;
  std::vector<std::unique_ptr<Kernel>> epilogues_;
};

class SharedKernel final : public Kernel {
 public:
  explicit SharedKernel(std::shared_ptr<const Kernel> kernel) : kernel_(std::move(kernel)) {}

  void run(const Operands& operands) const override { kernel_->run(operands); }
  std::string method() const override { return kernel_->method(); }
  std::size_t scratch_bytes() const override { return kernel_->scratch_bytes(); }

 private:
  std::shared_ptr<const Kernel> kernel_;
};

bool is_worth_taking(const ThinProduct& product, const KernelSet& kernels) {
  // The loops' offsets have 32 bits.
  constexpr std::int64_t kLongestSide = 1 << 24;
  // Along shorter lines, the work at their ends takes the time.
  constexpr std::int64_t kShortestLine = 32;
  // Threads do not share the sum along a column, and a GEMM's do.
  constexpr std::int64_t kFewColumns = 32;
  constexpr std::int64_t kLongestLoneSum = 1 << 14;
  constexpr std::int64_t kTermsForEachRow = 8;
  // With more rows, the interpreter is slower than storing the weights for a GEMM.
  constexpr std::int64_t kMostInterpretedRows = 4;
  if (std::max(product.n, product.k) > kLongestSide || product.n * product.k < kFewestThinWeights ||
      product.line_length() < kShortestLine ||
      (product.n < kFewColumns && product.k > kLongestLoneSum)) {
    return false;
  }
  const bool is_computed = product.weights.steps.size() > 1;
  const auto loads_integers = [](const Step& step) {
    return step.is<step::Load>() && kind_of(step.dtype) == Kind::integer;
  };
  if (product.m > kMostThinRows)
    return std::ranges::any_of(product.weights.steps, loads_integers) && product.has_columns &&
           product.n >= kFewColumns && can_stream(product, kernels);
  // For many short sums, a GEMM's packing costs less than adding up the lanes of each.
  if (!is_computed && product.has_columns && product.k < kTermsForEachRow * product.m) return false;
  return product.m <= (is_computed ? kMostInterpretedRows : 1) || can_stream(product, kernels);
}

}  // namespace

bool ThinMatmulKernels::suits(const ThinMatmul& matmul) const {
  const int left_input = OperandCounts(matmul).inputs;
  for (int i = 0; i < std::ssize(matmul.weights); ++i) {
    const std::optional<ThinProduct> product = ThinProduct::of(matmul, i, left_input);
    if (!product || !is_worth_taking(*product, kernels_)) return false;
  }
  return true;
}

std::unique_ptr<Kernel> ThinMatmulKernels::prepare(const ThinMatmul& matmul) {
  const std::optional<Signature> signature = signature_of(matmul);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Kernel> kernel = signature ? known_[*signature].lock() : nullptr;
  if (!kernel) {
    std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
    kernel = std::make_shared<ThinMatmulKernel>(matmul, kernels_, threads_, tables_);
    if (signature) known_[*signature] = kernel;
  }
  return std::make_unique<SharedKernel>(std::move(kernel));
}

}  // namespace muricea::cpu
