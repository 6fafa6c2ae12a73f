#include "muricea/backends/cpu/thin_matmul/weight_tables.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "muricea/backends/cpu/interpreter/interpreter.h"
#include "muricea/vm/ir/integer_ranges.h"
#include "muricea/vm/ir/unroll.h"

namespace muricea::cpu {
namespace {

using Bytes = std::vector<std::uint8_t>;

constexpr std::int64_t kScales = 1 << 16;
constexpr std::int64_t kCodes = 16;
// The inputs of a formula, and its axes.
constexpr int kScaleInput = 0;
constexpr int kByteInput = 1;

// Gives each of the two weights that come from a byte a store of its own.
Fused with_two_stores(const ThinProduct& product) {
  const Fused& fused = product.weights;
  for (int axis = fused.space.rank() - 1; axis >= product.line_axes; --axis) {
    const auto shares_bytes = [&](const Step& step) {
      return !step.is<step::Load>() || step.map.strides[axis] == 0 ||
             product.tables.contains(*step.input());
    };
    if (fused.stores.size() > 1 || fused.space[axis] != 2 ||
        !std::ranges::all_of(fused.steps, shares_bytes)) {
      continue;
    }
    std::vector<int> others(fused.space.size());
    std::iota(others.begin(), others.end(), 0);
    std::erase(others, axis);
    return permuted(with_kept_axis_unrolled(fused, axis, 2), others);
  }
  return fused;
}

// The weights as a function of a scale and a byte, over [scales, bytes].
struct WeightFormula {
  Fused fused;
  /// The steps that load those, in the weights' own kernel.
  int codes = -1;
  int scales = -1;
};

// Writes out a lookup in a constant as a choice among its entries, if no index can be outside it.
std::optional<int> chosen_entry(Fused& fused, const Step& lookup, const ThinProduct& product) {
  const step::Gather& gather = *lookup.as<step::Gather>();
  const int index = lookup.arguments[0];
  std::vector<IntegerRange> ranges;
  ranges.reserve(fused.steps.size());
  for (const Step& step : fused.steps) ranges.push_back(integer_range(step, ranges));
  const auto codebook = product.codebooks.find(gather.input);
  if (codebook == product.codebooks.end() || lookup.map.varies(0) ||
      !is_within(ranges[index], 0, gather.size - 1)) {
    return std::nullopt;
  }
  const auto entry = [&](std::int64_t code) {
    return fused.constant(codebook->second[lookup.map.offset + code * gather.stride]);
  };
  const int codes = cast_step(fused, index, i32);
  int chosen = entry(0);
  for (std::int64_t code = 1; code <= ranges[index]->highest; ++code) {
    const int is_it = fused.apply(Opcode::equal, {codes, fused.constant(Scalar(code).cast(i32))});
    chosen = fused.apply(Opcode::where, {is_it, entry(code), chosen});
  }
  return chosen;
}

std::optional<WeightFormula> formula_of(const Fused& weights, const ThinProduct& product) {
  WeightFormula formula = {{.space = {}, .kept = 2}};
  Fused& fused = formula.fused;
  const int last = weights.space.rank() - 1;
  std::vector<int> renumbered;
  renumbered.reserve(weights.steps.size());
  for (Step step : weights.steps) {
    for (int& argument : step.arguments) argument = renumbered[argument];
    const auto is_first = [&](int& found, std::size_t size, std::int64_t stride) {
      return step.is<step::Load>() && size_of(step.dtype) == size &&
             step.map.strides[last] == stride &&
             std::exchange(found, static_cast<int>(renumbered.size())) < 0;
    };
    std::optional<int> added;
    if (step.is<step::Constant>() || step.is<step::Cast>() || step.is<step::Apply>()) {
      added = fused.add(step);
    } else if (step.is<step::Gather>()) {
      added = chosen_entry(fused, step, product);
    } else if (product.is_known(step, last)) {
      added = fused.constant(Scalar(product.known_at(step, step.map.offset)).cast(step.dtype));
    } else if (step.dtype != boolean && is_first(formula.codes, 1, 1)) {
      added = fused.load(kByteInput, step.dtype, {0, {0, 1}});
    } else if (is_first(formula.scales, 2, 0)) {
      added = fused.load(kScaleInput, step.dtype, {0, {1, 0}});
    }
    if (!added) return std::nullopt;
    renumbered.push_back(*added);
  }
  for (const Store& store : weights.stores) fused.stores.push_back({renumbered[store.step], 0, {}});
  return formula.codes >= 0 && formula.scales >= 0 ? std::optional(formula) : std::nullopt;
}

// The stored values of a step, for the first `count` scales and these bytes.
Bytes evaluated(Fused fused, int step, std::int64_t count, Bytes bytes, const KernelSet& kernels) {
  fused.space = {count, std::ssize(bytes)};
  fused.stores = {{step, 0, IndexMap::dense(fused.space)}};
  Bytes values(byte_size(fused.steps[step].dtype, fused.space));
  std::vector<std::uint16_t> scales(count);
  std::iota(scales.begin(), scales.end(), 0);
  const std::array inputs = {reinterpret_cast<std::byte*>(scales.data()),
                             reinterpret_cast<std::byte*>(bytes.data())};
  const std::array outputs = {reinterpret_cast<std::byte*>(values.data())};
  const Operands operands = {inputs, outputs};

  const Partition partition(fused);
  const BlockProgram program = make_block_program(without_dead_steps(fused), partition, kernels);
  const auto scratch = allocate_host(Interpreter::bytes_needed(program));
  Interpreter interpreter(program, kernels, operands, scratch->data());
  for (std::int64_t block = 0; block < partition.row_block_count(); ++block)
    interpreter.run_on_rows(program.last, partition.row_block(block));
  return values;
}

// Whether a step needs only the low half of a byte, or else only the high half. It is enough to try
// all bytes on the last steps before a scale comes in.
bool needs_one_half(const WeightFormula& formula, int result, bool is_high,
                    const KernelSet& kernels) {
  Fused own = formula.fused;
  own.space = {1, 1};
  own.stores = {{result, 0, {}}};
  own = without_dead_steps(std::move(own));
  Bytes all(256);
  std::iota(all.begin(), all.end(), 0);
  Bytes masked = all;
  for (std::uint8_t& byte : masked) byte &= is_high ? 0xf0 : 0x0f;

  std::vector<bool> is_scaled;
  is_scaled.reserve(own.steps.size());
  const auto is_right = [&](int step) {
    return is_scaled[step] ||
           evaluated(own, step, 1, all, kernels) == evaluated(own, step, 1, masked, kernels);
  };
  for (const Step& step : own.steps) {
    is_scaled.push_back((step.is<step::Load>() && *step.input() == kScaleInput) ||
                        std::ranges::any_of(step.arguments, [&](int i) { return is_scaled[i]; }));
    if (is_scaled.back() && !std::ranges::all_of(step.arguments, is_right)) return false;
  }
  return is_right(own.stores[0].step);
}

// Returns null unless the stores are the same function of a byte's low half and of its high half.
std::shared_ptr<const Bytes> table_of(const WeightFormula& formula, const KernelSet& kernels) {
  const auto step_of = [&](int half) { return formula.fused.stores[half].step; };
  if (!needs_one_half(formula, step_of(0), false, kernels) ||
      !needs_one_half(formula, step_of(1), true, kernels)) {
    return nullptr;
  }
  const auto weights_of = [&](int half) {
    Bytes codes(kCodes);
    for (int code = 0; code < kCodes; ++code)
      codes[code] = static_cast<std::uint8_t>(code << 4 * half);
    return evaluated(formula.fused, step_of(half), kScales, codes, kernels);
  };
  const Bytes weights = weights_of(0);
  Bytes table = weights_of(1);
  if (table != weights) return nullptr;
  for (std::size_t row = 0; row < table.size(); row += 2 * kCodes) {
    for (std::size_t code = 0; code < kCodes; ++code) {
      table[row + code] = weights[row + 2 * code];
      table[row + kCodes + code] = weights[row + 2 * code + 1];
    }
  }
  return std::make_shared<const Bytes>(std::move(table));
}

}  // namespace

ThinProduct WeightTables::tabulated(ThinProduct product, const KernelSet& kernels) {
  // With fewer weights, a table would be out of proportion.
  constexpr std::int64_t kFewestWeights = 1 << 16;
  if (!kernels.has_native_loops || product.n * product.k < kFewestWeights) return product;
  Fused weights = with_two_stores(product);
  for (Store& store : weights.stores) {
    // The loops widen the weights anyway.
    const Step& step = weights.steps[store.step];
    if (step.is<step::Cast>() && step.dtype == f32) store.step = step.arguments[0];
  }
  const auto dtype_of = [&](const Store& store) { return weights.steps[store.step].dtype; };
  if (weights.stores.size() != 2 || dtype_of(weights.stores[0]) != dtype_of(weights.stores[1]) ||
      !is_half(dtype_of(weights.stores[0])) || weights.space.rank() == product.line_axes ||
      weights.space[-1] % TabulatedWeights::kUnitBytes != 0) {
    return product;
  }
  std::optional<WeightFormula> formula = formula_of(weights, product);
  // Either half of a byte may come first.
  for (int turn = 0; formula && turn < 2; ++turn) {
    const Signature key = signature_of(formula->fused).value();
    if (!tables_.contains(key)) tables_.emplace(key, table_of(*formula, kernels));
    if (const auto& table = tables_[key]) {
      product.weights = std::move(weights);
      product.tabulated = {formula->codes, formula->scales, table};
      break;
    }
    std::ranges::reverse(formula->fused.stores);
    std::ranges::reverse(weights.stores);
  }
  return product;
}

}  // namespace muricea::cpu
