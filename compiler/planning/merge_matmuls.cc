#include "muricea/compiler/planning/merge_matmuls.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "muricea/compiler/planning/extend_epilogue.h"
#include "muricea/compiler/planning/merge_thin_matmuls.h"
#include "muricea/core/base/text.h"

namespace muricea {
namespace {

// Builds a MatmulChain one instruction at a time. Each `add` function returns whether the
// instruction fits.
class ChainWriter {
 public:
  /// `is_needed` says whether a value is read after the chain.
  ChainWriter(const Program& program, std::function<bool(ValueId)> is_needed)
      : program_(program), is_needed_(std::move(is_needed)) {}

  bool add(const Instruction& part) {
    const auto* matmul = std::get_if<Matmul>(&part.operation);
    const auto* fused = std::get_if<Fused>(&part.operation);
    const std::optional<Convolution> convolution = convolution_with_images(part.operation);
    const bool fits = matmul != nullptr ? add_matmul(*matmul, part)
                      : convolution     ? add_convolution(*convolution, part)
                                        : fused != nullptr && add_epilogue(*fused, part);
    if (!fits) return false;
    made_.insert(part.outputs.begin(), part.outputs.end());
    labels_.push_back(part.label);
    whole_.checks_indices = whole_.checks_indices || part.checks_indices;
    return true;
  }

  Instruction finish() && {
    store_what_is_needed();
    constexpr std::size_t kMostLabels = 4;
    whole_.label = labels_.size() <= kMostLabels
                       ? join(labels_, "; ", std::identity())
                       : format("{}; {}; {} more", labels_[0], labels_[1], labels_.size() - 2);
    whole_.operation = std::move(chain_);
    whole_.work.bytes = operand_bytes(program_, whole_);
    return std::move(whole_);
  }

 private:
  bool add_matmul(const Matmul& matmul, const Instruction& part) {
    const bool first = chain_.stages.empty();
    if (made_.contains(part.inputs[1]) || (!first && !link_to_last_stage(matmul, part.inputs[0])))
      return false;
    MatmulStage stage = bare_stage(matmul);
    stage.a = first ? whole_.input_number(part.inputs[0]) : -1;
    stage.b = whole_.input_number(part.inputs[1]);
    chain_.stages.push_back(std::move(stage));
    stored_.push_back(part.outputs);
    return true;
  }

  bool add_convolution(const Convolution& convolution, const Instruction& part) {
    if (!chain_.stages.empty() || !add_matmul(results_as_matmul(convolution), part)) return false;
    chain_.stages[0].convolution = convolution;
    return true;
  }

  // Links a matmul to the previous stage. Its `a` has to be exactly the rows that this stage
  // produces.
  bool link_to_last_stage(const Matmul& matmul, ValueId a) {
    MatmulStage& last = chain_.stages.back();
    const auto store = std::ranges::find(
        last.epilogue.stores, a, [this](const Store& each) { return stored_.back()[each.output]; });
    if (store == last.epilogue.stores.end() || !is_row_major(store->map, last.epilogue.space))
      return false;
    last.carried = store->step;
    const MatrixLayout& layout = matmul.a;
    return last.sections == 1 && matmul.batch.empty() && last.matmul.batch.empty() &&
           matmul.m == last.matmul.m && matmul.k == last.matmul.n &&
           matmul.dtype == last.matmul.dtype && !last.matmul.wide_result &&
           layout.batch.offset == 0 && !layout.transposed && layout.leading == matmul.k;
  }

  bool add_epilogue(Fused next, const Instruction& part) {
    if (chain_.stages.empty()) return false;
    std::vector<ValueId>& stored = stored_.back();
    std::vector<EpilogueRead> reads;
    for (int i = 0; i < std::ssize(next.steps); ++i) {
      int* input = next.steps[i].input();
      if (input == nullptr) continue;
      const ValueId value = part.inputs[*input];
      if (const auto own = std::ranges::find(stored, value); own != stored.end()) {
        reads.push_back({i, static_cast<int>(own - stored.begin())});
      } else if (made_.contains(value)) {
        return false;
      } else {
        *input = whole_.input_number(value);
      }
    }
    for (Store& store : next.stores) store.output += static_cast<int>(stored.size());
    stored.insert(stored.end(), part.outputs.begin(), part.outputs.end());
    MatmulStage& stage = chain_.stages.back();
    return extend_epilogue(stage, next, reads) &&
           (stage.sections == 1 || chain_.stages.size() == 1);
  }

  void store_what_is_needed() {
    for (std::size_t i = 0; i < chain_.stages.size(); ++i) {
      std::vector<Store>& stores = chain_.stages[i].epilogue.stores;
      std::erase_if(stores,
                    [&](const Store& store) { return !is_needed_(stored_[i][store.output]); });
      for (Store& store : stores) store.output = whole_.output_number(stored_[i][store.output]);
    }
  }

  const Program& program_;
  std::function<bool(ValueId)> is_needed_;
  Instruction whole_;
  MatmulChain chain_;
  /// For each stage, the values that the `output` numbers of its stores refer to.
  std::vector<std::vector<ValueId>> stored_;
  std::unordered_set<ValueId> made_;
  std::vector<std::string> labels_;
};

}  // namespace

MatmulMerger::MatmulMerger(const Program& program)
    : program_(program), last_reader_(program.values.size()) {
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    for (const ValueId input : program.instructions[i].inputs) last_reader_[input] = i;
  }
  for (const ValueId output : program.outputs) last_reader_[output] = program.instructions.size();
}

std::optional<MatmulMerger::Merged> MatmulMerger::merge(
    std::size_t first, std::size_t end,
    const std::function<bool(const MatmulChain&)>& takes) const {
  constexpr std::size_t kMostMerged = 128;
  std::optional<Merged> longest;
  for (std::size_t count = 2; count <= std::min(end - first, kMostMerged); ++count) {
    std::optional<Instruction> instruction = merged(first, first + count);
    if (!instruction || !takes(std::get<MatmulChain>(instruction->operation))) break;
    longest = {std::move(*instruction), count};
  }
  return longest;
}

std::optional<MatmulMerger::Merged> MatmulMerger::merge_thin(
    std::size_t first, std::size_t end, const std::function<bool(const ThinMatmul&)>& takes) const {
  const auto rest = std::span(program_.instructions).subspan(first, end - first);
  for (std::size_t count = most_thin_merged(rest); count > 0; --count) {
    std::optional<Instruction> instruction =
        merge_thin_matmuls(program_, rest.first(count),
                           [&](ValueId value) { return last_reader_[value] >= first + count; });
    if (instruction && takes(std::get<ThinMatmul>(instruction->operation)))
      return Merged{std::move(*instruction), count};
  }
  return std::nullopt;
}

std::optional<Instruction> MatmulMerger::merged(std::size_t first, std::size_t end) const {
  ChainWriter writer(program_, [&](ValueId value) { return last_reader_[value] >= end; });
  for (std::size_t i = first; i < end; ++i) {
    if (!writer.add(program_.instructions[i])) return std::nullopt;
  }
  return std::move(writer).finish();
}

}  // namespace muricea
