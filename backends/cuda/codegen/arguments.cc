#include "muricea/backends/cuda/codegen/arguments.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/core/base/overloaded.h"

namespace muricea::cuda {
namespace {

constexpr std::size_t kLargestState = 16;

std::uint64_t address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

}  // namespace

// This is Granlund and Montgomery's round-up method.
std::uint64_t division_constants(std::int64_t size) {
  if (size > INT32_MAX) return 0;
  const auto divisor = static_cast<std::uint64_t>(size);
  const auto shift = static_cast<std::uint64_t>(std::bit_width(divisor - 1));
  const std::uint64_t multiplier = (((std::uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  return multiplier | shift << 32;
}

Arguments::Arguments(const Tiled& tiled) {
  const Fused& fused = tiled.fused;
  const int rank = fused.space.rank();
  add_geometry(tiled);

  for (const Step& step : fused.steps) {
    if (const int* input = step.input()) inputs_.push_back({words_.size(), *input});
    if (step.is<step::Scatter>()) outputs_.push_back({words_.size(), 0});
    const bool has_map = step.input() != nullptr || step.is<step::Index>() ||
                         step.is<step::Within>() || step.is<step::Fold>() ||
                         step.is<step::Scatter>();
    if (step.is<step::Load>()) {
      step_accesses_.push_back(add_array(tiled, step.map, step.dtype));
    } else {
      step_accesses_.push_back(has_map ? add_access(step.map, rank) : -1);
    }
  }
  first_store_access_ = access_count_;
  for (const Store& store : fused.stores) {
    if (store.output != ThinMatmul::kOperand) outputs_.push_back({words_.size(), store.output});
    add_array(tiled, store.map, fused.steps[store.step].dtype);
  }

  if (access_count_ == 0) add_access({}, rank);  // C++ has no empty arrays

  const std::size_t first_word = words_.size();
  for (const Step& step : fused.steps) {
    step_words_.push_back(static_cast<int>(words_.size() - first_word));
    add_words(tiled, step);
    if (step.is<step::Reduce>() && tiled.tiling.combines()) {
      scratch_bytes_ += static_cast<std::size_t>(tiled.tiling.parts * fused.rows()) * kLargestState;
    }
  }
  if (words_.size() == first_word) add(0);
  word_count_ = static_cast<int>(words_.size() - first_word);
}

void Arguments::add_geometry(const Tiled& tiled) {
  for (const std::int64_t size : tiled.fused.space) {
    add(size);
    words_.push_back(division_constants(size));
  }
  add(tiled.fused.rows());
  add(tiled.fused.row_length());
  add(tiled.tiling.parts);
  add(tiled.tiling.part_length);
  launch_fields_ = words_.size();
  words_.resize(launch_fields_ + 3);
}

void Arguments::add_words(const Tiled& tiled, const Step& step) {
  std::visit(Overloaded{
                 [&](const step::Constant& constant) { add_value(constant.value); },
                 [&](const step::LoadIf& load) { add_value(load.fill); },
                 [&](const step::Shift& shift) { add_value(shift.fill); },
                 [&](const step::Within& within) { add(within.size); },
                 [&](const step::Fold& fold) { add(fold.size, fold.stride); },
                 [&](const step::Gather& gather) {
                   add(gather.size, gather.stride, gather.from_end ? gather.size : 0,
                       gather.check + 1);
                 },
                 [&](const step::Bin& bin) {
                   const auto& [bins, low, high, scale, margin] = bin.binning;
                   add(bins);
                   for (const double number : {low, high, scale, margin}) {
                     add_value(Scalar(number).cast(tiled.fused.steps[step.arguments[0]].dtype));
                   }
                 },
                 [&](const step::Position& position) {
                   add(position.size, 0, position.from_end ? position.size : 0, position.check + 1);
                 },
                 [&](const step::Scatter& scatter) {
                   const ScatterShape& shape = tiled.tiling.scatter;
                   add(scatter.size, scatter.stride, scatter.check.value_or(-1) + 1, shape.results,
                       shape.entries, shape.log_copies, shape.digit_bits, shape.guesses ? 1 : 0);
                 },
                 [](const auto&) {},
             },
             step.what);
}

int Arguments::add_access(const IndexMap& map, int rank) {
  add(0);
  add(map.offset);
  for (int axis = 0; axis < rank; ++axis) add(map.strides[axis]);
  return access_count_++;
}

// A dense array's offset is added to its address here, which saves each thread an addition.
int Arguments::add_array(const Tiled& tiled, IndexMap map, DType dtype) {
  const std::size_t address_word = words_.size();
  const std::int64_t skipped =
      access_pattern(tiled, map, dtype) == "dense" ? std::exchange(map.offset, 0) : 0;
  const int access = add_access(map, tiled.fused.space.rank());
  words_[address_word] = byte_size(dtype, skipped);
  return access;
}

void Arguments::add_value(const Scalar& value) {
  words_.push_back(value.bits()[0]);
  if (value.dtype() == c128) words_.push_back(value.bits()[1]);
}

void Arguments::append_to(std::vector<std::uint64_t>& launch, const Operands& operands,
                          bool combining) const {
  launch.insert(launch.end(), words_.begin(), words_.end());
  const std::span words = std::span(launch).last(words_.size());
  words[launch_fields_] = combining ? 1 : 0;
  words[launch_fields_ + 1] = address(operands.scratch);
  words[launch_fields_ + 2] = address(operands.fault);
  for (const auto& [word, input] : inputs_) words[word] += address(operands.inputs[input]);
  for (const auto& [word, output] : outputs_) words[word] += address(operands.outputs[output]);
}

}  // namespace muricea::cuda
