#include "muricea/backends/cuda/matmul/chain_launches.h"

#include <algorithm>
#include <utility>

#include "muricea/backends/cuda/codegen/code.h"
#include "muricea/backends/cuda/codegen/epilogue.h"
#include "muricea/backends/cuda/codegen/source.h"

namespace muricea::cuda {
namespace {

constexpr int kWidestRow = 256;
// The matmuls have to be small, since each row's block reads all of b, and each thread goes down a
// whole column.
constexpr std::int64_t kLongestColumn = 128;
constexpr std::int64_t kMostSmallTerms = std::int64_t{1} << 22;
constexpr std::int64_t kMostChainedRows = 2048;
// A transposed b has to be smaller still, since a warp's reads of it do not coalesce.
constexpr std::int64_t kLargestTransposed = 2048;
// This is well below the 32,764 bytes that a kernel's parameters may take.
constexpr std::size_t kMostChainWords = 3072;
constexpr std::size_t kMatrixWords = 5;

bool is_small(const Matmul& matmul) {
  return (matmul.dtype == f32 || matmul.dtype == f64) && matmul.batch.empty() &&
         matmul.m <= kMostChainedRows && matmul.n <= kWidestRow && matmul.k <= kLongestColumn &&
         matmul.b.leading <= INT32_MAX / kWidestRow &&
         matmul.m * round_up<std::int64_t>(matmul.n, kWarp) * matmul.k <= kMostSmallTerms &&
         (!matmul.b.transposed || matmul.n * matmul.k <= kLargestTransposed);
}

// Packs a `SmallMatrix` of row_chain.cuh.
void append_matrix(std::vector<std::uint64_t>& words, const std::byte* data,
                   const MatrixLayout& layout, DType dtype, std::int64_t rows,
                   std::int64_t columns) {
  words.push_back(reinterpret_cast<std::uintptr_t>(data + byte_size(dtype, layout.batch.offset)));
  for (const std::int64_t word : {layout.row_stride(), layout.column_stride(), rows, columns}) {
    words.push_back(static_cast<std::uint64_t>(word));
  }
}

// Neighbouring stages with the same epilogue become a loop, so a long chain is still a short
// kernel.
std::string chain_source(DType dtype, const std::vector<Epilogue>& epilogues, int threads) {
  std::vector<std::pair<const Epilogue*, int>> runs;
  for (const Epilogue& epilogue : epilogues) {
    if (runs.empty() || runs.back().first->source("") != epilogue.source(""))
      runs.emplace_back(&epilogue, 0);
    ++runs.back().second;
  }
  Code code;
  code.line("#include \"matmul/row_chain.cuh\"\nusing namespace mu;\n");
  for (std::size_t i = 0; i < runs.size(); ++i)
    code.line(runs[i].first->source(format("Epilogue{}", i)));
  code.open("struct Chain");
  code.line("SmallMatrix a;");
  for (std::size_t i = 0; i < runs.size(); ++i)
    code.line(format("Stage<Epilogue{0}> run{0}[{1}];", i, runs[i].second));
  code.close(";");
  code.open(format(
      "extern \"C\" __global__ void __launch_bounds__({}) {}(const __grid_constant__ Chain chain)",
      threads, kKernelName));
  code.line("await_earlier_kernels();");
  code.line(format("RowChain<{}, {}> row(chain.a);", dtype, kWidestRow));
  for (std::size_t i = 0; i < runs.size(); ++i)
    code.line(format("row.pass_through(chain.run{});", i));
  code.close();
  return code.text();
}

}  // namespace

bool suits_row_chain(const MatmulChain& chain) {
  std::size_t words = kMatrixWords;
  for (const MatmulStage& stage : chain.stages) {
    if (!is_small(stage.matmul) || stage.sections > 1) return false;
    words += kMatrixWords + Epilogue(stage, 1).arguments().size();
  }
  return words <= kMostChainWords;
}

MatmulLaunches chain_launches(const MatmulChain& chain) {
  std::vector<Epilogue> epilogues;
  int threads = kWarp;
  for (const MatmulStage& stage : chain.stages) {
    epilogues.emplace_back(stage, 1);
    threads = std::max(threads, covering(stage.matmul.n, kWidestRow));
  }
  const auto bind = [chain, epilogues](const Operands& operands) {
    std::vector<std::uint64_t> words;
    const MatmulStage& first = chain.stages[0];
    const Matmul& start = first.matmul;
    append_matrix(words, operands.inputs[first.a], start.a, start.dtype, start.m, start.k);
    for (std::size_t i = 0; i < epilogues.size(); ++i) {
      const Matmul& matmul = chain.stages[i].matmul;
      append_matrix(words, operands.inputs[chain.stages[i].b], matmul.b, matmul.dtype, matmul.k,
                    matmul.n);
      epilogues[i].arguments().append_to(words, operands, false);
    }
    return words;
  };
  const Matmul& start = chain.stages[0].matmul;
  return {.method = "row by row",
          .launches = {{chain_source(start.dtype, epilogues, threads), start.m,
                        static_cast<unsigned>(threads)}},
          .bind = bind};
}

}  // namespace muricea::cuda
