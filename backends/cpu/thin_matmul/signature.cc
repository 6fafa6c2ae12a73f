#include "muricea/backends/cpu/thin_matmul/signature.h"

#include <utility>

#include "muricea/core/base/overloaded.h"

namespace muricea::cpu {
namespace {

class SignatureWriter {
 public:
  template <class... Numbers>
  void add(Numbers... numbers) {
    (signature_.push_back(static_cast<std::int64_t>(numbers)), ...);
  }

  template <class List>
  void add_list(const List& list) {
    add(std::size(list));
    signature_.insert(signature_.end(), list.begin(), list.end());
  }

  void add_map(const IndexMap& map) {
    add(map.offset);
    add_list(map.strides);
  }

  void add_kernel(const Fused& fused) {
    add_list(fused.space);
    add(fused.kept, fused.may_alias, fused.steps.size(), fused.stores.size());
    for (const Step& step : fused.steps) add_step(step);
    for (const Store& store : fused.stores) {
      add(store.step, store.output);
      add_map(store.map);
    }
  }

  std::optional<Signature> finish() && {
    return is_complete_ ? std::optional(std::move(signature_)) : std::nullopt;
  }

 private:
  void add_step(const Step& step) {
    add(step.what.index(), step.dtype);
    add_list(step.arguments);
    add_map(step.map);
    std::visit(Overloaded{
                   [this](const step::Constant& constant) { add_list(constant.value.bits()); },
                   [this](const step::Load& load) { add(load.input); },
                   [this](const step::Apply& apply) { add(apply.opcode); },
                   [this](const step::Reduce& reduce) { add(reduce.reducer); },
                   [this](const step::Result& result) { add(result.section); },
                   [](const step::Cast&) {},
                   [](const step::Index&) {},
                   [this](const auto&) { is_complete_ = false; },
               },
               step.what);
  }

  Signature signature_;
  bool is_complete_ = true;
};

}  // namespace

std::optional<Signature> signature_of(const Fused& fused) {
  SignatureWriter writer;
  writer.add_kernel(fused);
  return std::move(writer).finish();
}

std::optional<Signature> signature_of(const ThinMatmul& matmul) {
  SignatureWriter writer;
  writer.add(matmul.dtype, matmul.m, matmul.k, matmul.weights.size(), matmul.parts.size());
  writer.add_kernel(matmul.left);
  for (const ThinMatmul::Weights& weights : matmul.weights) {
    writer.add(weights.has_columns, weights.line_length);
    writer.add_kernel(weights.values);
  }
  for (const auto& [sections, epilogue] : matmul.parts) {
    writer.add(sections.size());
    for (const auto& [weights, columns] : sections) {
      writer.add(weights);
      writer.add_map(columns);
    }
    writer.add_kernel(epilogue);
  }
  for (const auto& [input, numbers] : matmul.tables) {
    writer.add(input);
    writer.add_list(numbers);
  }
  return std::move(writer).finish();
}

}  // namespace muricea::cpu
