#include "muricea/backends/cuda/matmul/template_call.h"

#include "muricea/backends/cuda/codegen/source.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {

std::array<OperandLines, 2> lines_of(const Matmul& matmul, int sections) {
  return {{{matmul.a, matmul.m, !matmul.a.transposed},
           {matmul.b, matmul.n / sections, matmul.b.transposed}}};
}

std::string launch_bounds(unsigned threads, int resident) {
  return format("__launch_bounds__({}, {})", threads, resident);
}

std::string matmul_source(std::string_view header, const Epilogue* epilogue,
                          std::string_view bounds, std::string_view body,
                          std::string_view second_parameter) {
  constexpr std::string_view kQualifiers = "\n    const __grid_constant__ ";
  std::string parameters =
      format("{}{}", kQualifiers,
             epilogue != nullptr ? "WithEpilogue<Epilogue> all" : "MatmulArguments args");
  if (!second_parameter.empty()) parameters += format(",{}{}", kQualifiers, second_parameter);
  return format(
      "#include \"{}\"\nusing namespace mu;\n\n{}"
      "extern \"C\" __global__ void {} {}({}) {{\n{}  await_earlier_kernels();\n{}}}\n",
      header, epilogue != nullptr ? epilogue->source("Epilogue") : "", bounds, kKernelName,
      parameters, epilogue != nullptr ? "  const MatmulArguments& args = all.matmul;\n" : "", body);
}

std::vector<std::uint64_t> pack_arguments(const MatmulStage& stage,
                                          const std::array<const std::byte*, 2>& matrices,
                                          const Epilogue& epilogue, const Operands& operands,
                                          const PartsLayout& parts) {
  constexpr int kBatchAxes = kMaxRank - 2;
  const Matmul& matmul = stage.matmul;
  const auto word = [](const std::byte* address) {
    return reinterpret_cast<std::int64_t>(address);
  };
  std::vector<std::int64_t> words;
  const auto* data = matrices.begin();
  for (const auto& [layout, count, contiguous] : lines_of(matmul, stage.sections)) {
    words.insert(words.end(), {word(*data++), count, layout.leading, layout.batch.offset});
    words.insert(words.end(), layout.batch.strides.begin(),
                 layout.batch.strides.begin() + kBatchAxes);
  }
  words.insert(words.end(), {matmul.k, matmul.batch.rank()});
  words.insert(words.end(), matmul.batch.begin(), matmul.batch.end());
  words.resize(words.size() + kBatchAxes - matmul.batch.size());
  words.push_back(matmul.batch.count());
  for (const std::size_t offset : parts.offsets) words.push_back(word(operands.scratch + offset));
  words.push_back(parts.stretches);
  std::vector<std::uint64_t> all(words.begin(), words.end());
  epilogue.arguments().append_to(all, operands, false);
  return all;
}

}  // namespace muricea::cuda
