#include "muricea/backends/cpu/convolution/convolution_kernel.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

std::array<std::int64_t, 2> operand_counts(const Convolution& c) {
  const std::int64_t x = c.batch * c.channels * c.lengths.count();
  const std::int64_t w = c.outputs * (c.channels / c.groups) * c.kernel.count();
  const std::int64_t y = c.batch * c.outputs * c.places.count();
  return {c.pass == Convolution::Pass::input_gradient ? w : x,
          c.pass == Convolution::Pass::output ? w : y};
}

}  // namespace

ConvolutionKernel::ConvolutionKernel(const ConvolutionJob& job)
    : convolution_(job.convolution),
      kernels_(job.kernels),
      loops_(convolution_.dtype == f64 ? convolution_table(kernels_.vector_bytes).of_f64
                                       : convolution_table(kernels_.vector_bytes).of_f32),
      element_size_(ElementSizes(convolution_.dtype).computed),
      lanes_(kernels_.vector_bytes / element_size_),
      strips_(strip_loops(kernels_.vector_bytes, element_size_)),
      threads_(job.threads),
      counts_(operand_counts(convolution_)) {
  if (job.stage == nullptr) {
    streams_ = {{true, 0, element_size_}};
    return;
  }
  const Fused& work = job.stage->epilogue;
  const auto add_stream = [&](const IndexMap& map, bool is_output, int number, DType dtype) {
    if (map.offset == 0 && map.is_contiguous(work.space))
      streams_.push_back({is_output, number, ElementSizes(dtype).stored});
  };
  for (const Step& step : work.steps) {
    if (step.is<step::Load>()) add_stream(step.map, false, *step.input(), step.dtype);
  }
  for (const Store& store : work.stores)
    add_stream(store.map, true, store.output, work.steps[store.step].dtype);
  inputs_ = {job.stage->a, job.stage->b};
  epilogue_.emplace(work, kernels_);
  epilogue_scratch_ = reserve_for_each_thread(epilogue_->scratch_bytes());
}

std::size_t ConvolutionKernel::reserve_shared(std::size_t bytes) {
  return std::exchange(shared_bytes_, shared_bytes_ + round_up(bytes, kCacheLine));
}

std::size_t ConvolutionKernel::reserve_for_each_thread(std::size_t bytes) {
  return std::exchange(worker_bytes_, worker_bytes_ + round_up(bytes, kCacheLine));
}

void ConvolutionKernel::reserve_wide_operands() {
  if (is_half(convolution_.dtype))
    wide_ = {reserve_shared(bytes(counts_[0])), reserve_shared(bytes(counts_[1]))};
}

void ConvolutionKernel::limit_threads(std::int64_t tasks) {
  constexpr double kLeastTermsPerThread = 1 << 17;
  const Convolution& c = convolution_;
  const std::int64_t inputs = c.channels / c.groups;
  const double terms = static_cast<double>(c.batch * c.outputs * c.places.count()) *
                       static_cast<double>(inputs * c.kernel.count());
  const double most = std::min(static_cast<double>(tasks), terms / kLeastTermsPerThread);
  threads_ = static_cast<int>(std::clamp<double>(most, 1, threads_));
}

std::array<const std::byte*, 2> ConvolutionKernel::wide_operands(const Operands& operands) const {
  constexpr std::int64_t kPiece = 1 << 15;
  if (!is_half(convolution_.dtype)) return {operand(0, operands), operand(1, operands)};
  const LoadLoop load = kernels_.load(convolution_.dtype);
  const std::int64_t stored = ElementSizes(convolution_.dtype).stored;
  for (const int i : {0, 1}) {
    parallel_for(ceil_divide(counts_[i], kPiece), threads_, [&](std::int64_t piece, int) {
      const std::int64_t first = piece * kPiece;
      load(operands.scratch + wide_[i] + bytes(first), operand(i, operands) + first * stored, 1,
           std::min(kPiece, counts_[i] - first));
    });
  }
  return {operands.scratch + wide_[0], operands.scratch + wide_[1]};
}

void ConvolutionKernel::list_results(PrefetchList& list, std::int64_t first, std::int64_t pitch,
                                     std::int64_t rows, std::int64_t columns,
                                     const Operands& operands) const {
  for (const auto& [is_output, number, size] : streams_) {
    list.add((is_output ? operands.outputs : operands.inputs)[number] + first * size,
             columns * size, rows, pitch * size);
  }
}

void ConvolutionKernel::finish(const std::byte* results, std::int64_t first, std::int64_t pitch,
                               std::int64_t rows, std::int64_t columns, const Operands& operands,
                               std::byte* scratch) const {
  if (epilogue_) {
    epilogue_->apply(results, first, pitch, rows, columns, operands, scratch + epilogue_scratch_);
    return;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    std::memcpy(operands.outputs[0] + bytes(first + row * pitch), results + bytes(row * columns),
                bytes(columns));
  }
}

}  // namespace muricea::cpu
