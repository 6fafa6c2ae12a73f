#include "muricea/api/layout_variants.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "muricea/core/tensor_data.h"

namespace muricea {
namespace {

// A smaller input is copied in less time than another plan would be worth.
constexpr std::size_t kLeastBytesInPlace = std::size_t{64} << 10;
constexpr std::size_t kMostVariants = 8;

// Returns the span as a dense tensor. It may be used only while the strided one is alive.
Tensor span_of(const Tensor& tensor, const InputLayout& layout, Accelerator& accelerator) {
  const TensorData& data = TensorData::of(tensor);
  if (layout.map.offset == 0) return dense_tensor(data.dtype, layout.span, data.buffer);
  std::byte* start = data.buffer->data() - byte_size(data.dtype, layout.map.offset);
  auto buffer = tensor.device().is_cpu() ? wrap_host(start) : accelerator.wrap(start);
  buffer->set_checks(data.buffer->checks());
  return dense_tensor(data.dtype, layout.span, std::move(buffer));
}

}  // namespace

Planner planner_for(std::shared_ptr<const Program> program, const PlanOptions& options,
                    const Backends& backends) {
  return [program = std::move(program), options, backends](const PlanConstraints& constraints,
                                                           Counters& counters) {
    return make_plan(*program, options, backends, constraints, counters);
  };
}

LayoutVariants::LayoutVariants(Executor& dense, const PlanOptions& options, Backends backends)
    : dense_(dense), options_(options), backends_(std::move(backends)) {}

std::vector<Tensor> LayoutVariants::run(RunCall call) {
  std::vector<InputLayout> layouts;
  for (ValueId input = 0; input < call.inputs.size(); ++input) {
    if (const auto layout = layout_of(input, *call.inputs[input])) layouts.push_back(*layout);
  }
  if (layouts.empty()) {
    latest_is_dense_.store(true, std::memory_order_relaxed);
    return dense_.run(call);
  }

  const std::shared_ptr<Executor> variant = executor_for(layouts);
  std::vector<const Tensor*> inputs(call.inputs.begin(), call.inputs.end());
  std::vector<Tensor> spans;
  spans.reserve(layouts.size());  // `inputs` points into it
  for (const InputLayout& layout : layouts) {
    inputs[layout.input] =
        &spans.emplace_back(span_of(*inputs[layout.input], layout, *backends_.device));
  }
  call.inputs = inputs;
  return variant->run(call);
}

std::shared_ptr<const Executor> LayoutVariants::latest() const {
  const std::scoped_lock lock(mutex_);
  if (latest_is_dense_) return {std::shared_ptr<const Executor>(), &dense_};
  return variants_.back().executor;
}

void LayoutVariants::give_back() {
  dense_.give_back();
  const std::scoped_lock lock(mutex_);
  for (const Variant& variant : variants_) variant.executor->give_back();
}

std::optional<InputLayout> LayoutVariants::layout_of(ValueId input, const Tensor& tensor) const {
  const TensorData& data = TensorData::of(tensor);
  if (data.contiguous || data.bytes() < kLeastBytesInPlace) return std::nullopt;
  const bool on_host = tensor.device().is_cpu();
  // A variant's run allocates, which a real-time run on the host must not. It copies its inputs, so
  // with any other number of threads a host input has to give the bits of a copy too.
  if (on_host && options_.real_time) return std::nullopt;
  if (!on_host && tensor.device() != backends_.device->device()) return std::nullopt;

  // On an accelerator the span begins at an aligned address, as every operand does.
  const std::size_t slack =
      on_host ? 0 : reinterpret_cast<std::uintptr_t>(data.range.begin) % kOperandAlignment;
  const auto elements_up_to = [&](const std::byte* end) {
    return static_cast<std::int64_t>((end - data.range.begin + slack) / size_of(data.dtype));
  };
  InputLayout layout{input, data.map(), elements_up_to(data.range.end), /*keeps_bits=*/on_host};
  layout.map.offset = elements_up_to(data.buffer->data());

  // The gaps in a span would be sent to the accelerator with it, and count against its limit.
  const bool has_gaps = std::cmp_greater(data.range.end - data.range.begin, data.bytes());
  if (has_gaps && (on_host ? dense_.plan()->uses(Side::device) : options_.device_memory_limit > 0))
    return std::nullopt;
  return layout;
}

std::shared_ptr<Executor> LayoutVariants::executor_for(const std::vector<InputLayout>& layouts) {
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find(variants_, layouts, &Variant::layouts);
  if (known != variants_.end()) {
    std::rotate(known, known + 1, variants_.end());
  } else {
    const auto program =
        std::make_shared<const Program>(with_strided_inputs(dense_.program(), layouts));
    variants_.push_back({layouts, std::make_shared<Executor>(
                                      program, backends_, planner_for(program, options_, backends_),
                                      dense_.shared_counters())});
    if (variants_.size() > kMostVariants) variants_.erase(variants_.begin());
  }
  latest_is_dense_ = false;
  return variants_.back().executor;
}

}  // namespace muricea
