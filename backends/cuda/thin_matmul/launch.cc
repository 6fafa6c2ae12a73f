#include "muricea/backends/cuda/thin_matmul/launch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "muricea/backends/cuda/codegen/code.h"
#include "muricea/backends/cuda/codegen/epilogue.h"
#include "muricea/backends/cuda/codegen/source.h"
#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/thin_matmul/left_source.h"
#include "muricea/backends/cuda/thin_matmul/weights_source.h"

namespace muricea::cuda {
namespace {

// The fields of one `Part` of part.cuh.
struct ThinPartArguments {
  ThinShares shares;
  std::vector<Arguments> weights;
  std::vector<std::int64_t> columns;
  Arguments epilogue;

  void append_to(std::vector<std::uint64_t>& words, const Operands& operands) const {
    // Outside a CUDA Graph, the kernel before may be an earlier run's update of the weights.
    ThinShares own = shares;
    if (!operands.is_recorded) own.loads_early = 0;
    const auto fields = std::bit_cast<std::array<std::uint64_t, sizeof(own) / 8>>(own);
    words.insert(words.end(), fields.begin(), fields.end());
    for (const Arguments& each : weights) each.append_to(words, operands, false);
    words.insert(words.end(), columns.begin(), columns.end());
    epilogue.append_to(words, operands, false);
  }
};

// Prints the type `Part<number>`, and returns its fields.
ThinPartArguments print_part(const ThinMatmul& matmul, const ThinLayout& layout, std::size_t number,
                             Code& code) {
  const ThinMatmul::Part& part = matmul.parts[number];
  const int rank = part.epilogue.space.rank();
  MatmulStage stage{.matmul = {}, .a = 0, .b = 0, .epilogue = part.epilogue};
  // Interleaved stores that come in order are made by a whole warp, which this kernel cannot do.
  if (has_interleaved_stores({stage.epilogue, {}})) std::ranges::reverse(stage.epilogue.stores);
  const Epilogue epilogue(stage, 1);
  ThinPartArguments arguments{layout.shares[number], {}, {}, epilogue.arguments()};
  for (const auto& [weights, columns] : part.sections) {
    const WeightsSource source(matmul, layout.weights[weights],
                               layout.engine == ThinEngine::tensor);
    if (arguments.weights.empty()) code.line(source.source(format("Weights{}", number)));
    arguments.weights.push_back(source.arguments());
    arguments.columns.insert(arguments.columns.end(), {0, columns.offset});
    arguments.columns.insert(arguments.columns.end(), columns.strides.begin(),
                             columns.strides.begin() + rank);
  }
  code.line(epilogue.source(format("Epilogue{}", number)));
  code.line(format("using Part{0} = thin::Part<Weights{0}, Epilogue{0}, {1}, {2}>;\n", number, rank,
                   part.sections.size()));
  return arguments;
}

// A block leaves some of a multiprocessor's registers free, so that it can start beside small
// kernels. It is better if two large blocks do not fit: started early, they may share one and leave
// another idle.
void print_thin_kernel(const ThinMatmul& matmul, const ThinLayout& layout, Code& code) {
  constexpr int kMostRegisters = 112;
  constexpr std::array kEngines = {"Tensor", "Column", "Row"};
  code.open("struct All");
  code.line("Left left;");
  for (std::size_t i = 0; i < matmul.parts.size(); ++i) code.line(format("Part{0} part{0};", i));
  code.close(";\n");
  code.open(
      format("extern \"C\" __global__ void __maxnreg__({}) {}(const __grid_constant__ All all)",
             kMostRegisters, kKernelName));
  code.line("extern __shared__ __align__(16) char shared[];");
  code.line(format("using Engine = thin::{}Engine<{}, {}, {}>;",
                   kEngines.at(static_cast<std::size_t>(layout.engine)), matmul.dtype, layout.rows,
                   layout.run));
  code.line("const auto left = [&] { return all.left(shared); };");
  for (std::size_t i = 0; i < matmul.parts.size(); ++i) {
    code.line(format("if (thin::run_part<Engine, {}, {}>(all.part{}, shared, left)) return;",
                     layout.threads, layout.batch, i));
  }
  code.close();
}

}  // namespace

MatmulLaunches thin_launch(const ThinMatmul& matmul, const ThinLayout& layout) {
  const LeftSource left(matmul, layout);
  Code code;
  code.line("#define MU_MAY_ALIAS");
  code.line(
      "#include \"row_layout.cuh\"\n#include \"thin_matmul/part.cuh\"\nusing namespace mu;\n");
  code.line(left.source());
  std::vector<ThinPartArguments> parts;
  parts.reserve(matmul.parts.size());
  for (std::size_t i = 0; i < matmul.parts.size(); ++i)
    parts.push_back(print_part(matmul, layout, i, code));
  print_thin_kernel(matmul, layout, code);

  const auto bind = [left, parts = std::move(parts)](const Operands& operands) {
    std::vector<std::uint64_t> words;
    left.append_to(words, operands);
    for (const ThinPartArguments& part : parts) part.append_to(words, operands);
    return words;
  };
  return {.method = "streamed weights",
          .launches = {{.source = code.text(),
                        .blocks = layout.blocks,
                        .threads = static_cast<unsigned>(layout.threads),
                        .shared_bytes = static_cast<unsigned>(layout.shared_bytes)}},
          .bind = bind,
          .prefetches = layout.engine != ThinEngine::rows};
}

}  // namespace muricea::cuda
