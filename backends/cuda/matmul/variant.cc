#include "muricea/backends/cuda/matmul/variant.h"

#include <algorithm>
#include <numeric>

#include "muricea/backends/cuda/codegen/tiling.h"
#include "muricea/backends/cuda/matmul/chain_launches.h"
#include "muricea/backends/cuda/matmul/tensor_launches.h"
#include "muricea/vm/ir/blocking_rules.h"

namespace muricea::cuda {
namespace {

constexpr auto kCandidateBlockings = std::to_array<Blocking>({
    kLargeBlocks,
    {128, 128, 16, 16, 8},
    {128, 128, 16, 8, 16},
    {128, 128, 8, 8, 8},
    {.rows = 128,
     .columns = 128,
     .depth = 16,
     .thread_rows = 8,
     .thread_columns = 8,
     .max_registers = 128},
    {256, 128, 8, 16, 8},
    {128, 64, 8, 8, 8},
    {64, 64, 16, 8, 8},
    {64, 64, 16, 4, 4},
    {64, 64, 8, 4, 4},
    {.depth = 16, .unroll = 4, .prefetch = false},
    {32, 32, 16, 4, 4},
    {16, 32, 16, 4, 4},
});

// A blocking is not worth timing if its sums alone would spill from the registers, or most of each
// tile would be empty.
bool is_promising(const Blocking& blocking, const Matmul& matmul) {
  constexpr std::size_t kMostSumBytes = 512;
  constexpr std::int64_t kSmallSide = 32;
  const int sums = blocking.thread_rows * blocking.thread_columns;
  return byte_size(compute_dtype(matmul.dtype), sums) <= kMostSumBytes &&
         blocking.rows <= std::max(2 * matmul.m, kSmallSide) &&
         blocking.columns <= std::max(2 * matmul.n, kSmallSide);
}

}  // namespace

bool can_split(const Matmul& matmul) {
  // With a shorter k, a plain f32 loop is more accurate than a split matmul.
  constexpr std::int64_t kShortestSplit = 256;
  // The split operands are scratch, which must not be what fills the card.
  constexpr double kMostPartBytes = 0x1p32;
  return matmul.dtype == f32 && matmul.precision == Precision::full && matmul.k >= kShortestSplit &&
         part_bytes(matmul) <= kMostPartBytes;
}

bool can_run(const MatmulVariant& variant, const Matmul& matmul, int architecture) {
  switch (variant.method) {
    case MatmulMethod::rows: return suits_row_chain({{bare_stage(matmul)}});
    case MatmulMethod::sliced: return suits_slices(matmul);
    case MatmulMethod::split: return architecture == kHopper && can_split(matmul);
    case MatmulMethod::tensor: return suits_tensor_cores(matmul, architecture);
    case MatmulMethod::plain: return !flaw_of(variant.blocking, matmul.dtype);
    case MatmulMethod::fused: return as_fused(matmul).has_value();
    case MatmulMethod::blas: return !is_exact(matmul.dtype);
    case MatmulMethod::blas_lt: return !is_exact(matmul.dtype) && matmul.batch.rank() <= 1;
  }
  return false;
}

bool can_finish(MatmulMethod method, const MatmulStage& stage, int multiprocessors) {
  const bool takes_sections = method == MatmulMethod::tensor
                                  ? tensor_tiles_take_sections(stage)
                                  : stage.sections == 1 || method == MatmulMethod::sliced;
  if (!takes_sections) return false;
  if (is_library(method)) {
    // With fewer results, or in f64, cuBLASLt's kernels with a bias are slower by more than the
    // epilogue saves.
    constexpr std::int64_t kFewestResults = 1'000'000;
    const Matmul& matmul = stage.matmul;
    const bool has_quick_kernels =
        matmul.dtype == f32 || (matmul.wide_result && alignment_of(matmul) >= kPackBytes);
    return has_quick_kernels && stage.epilogue.space.count() >= kFewestResults &&
           matmul.batch.rank() <= 1 && bias_of(stage);
  }
  // An epilogue that reads or writes across the rows is better off with the transposing template.
  return takes_any_epilogue(method) &&
         choose_tiling(stage.epilogue, multiprocessors).tiling.kind == Template::flat;
}

// cuBLASLt's other epilogues differ from our functions: its ReLU does not promise to keep NaN, and
// its GELU is the tanh form. With 16-bit floats it adds the bias to the f32 sums, and then rounds.
std::optional<int> bias_of(const MatmulStage& stage) {
  const Matmul& matmul = stage.matmul;
  const Fused& epilogue = stage.epilogue;
  // The steps are the sums, the bias and their addition. For 16-bit floats there are also a cast of
  // the bias and a cast of the result.
  const std::size_t steps = matmul.wide_result ? 5 : 3;
  if ((matmul.result_dtype() != f32 && matmul.dtype != f64) || epilogue.steps.size() != steps ||
      epilogue.stores.size() != 1) {
    return std::nullopt;
  }
  const auto beneath_cast = [&epilogue](int number) -> const Step& {
    const Step& step = epilogue.steps[number];
    return step.is<step::Cast>() ? epilogue.steps[step.arguments[0]] : step;
  };
  const Store& store = epilogue.stores[0];
  const Step& sum = beneath_cast(store.step);
  if (!sum.is<step::Apply>() || sum.as<step::Apply>()->opcode != Opcode::add ||
      sum.dtype != matmul.result_dtype() || epilogue.steps[store.step].dtype != matmul.dtype ||
      store.map != IndexMap::dense(epilogue.space)) {
    return std::nullopt;
  }

  const bool sums_first = epilogue.steps[sum.arguments[0]].is<step::Result>();
  const Step& bias = beneath_cast(sum.arguments[sums_first ? 1 : 0]);
  IndexMap by_column;
  by_column.strides[epilogue.space.rank() - 1] = 1;
  if (!epilogue.steps[sum.arguments[sums_first ? 0 : 1]].is<step::Result>() ||
      !bias.is<step::Load>() || bias.dtype != matmul.dtype || bias.map != by_column ||
      epilogue.space[-1] != matmul.n) {
    return std::nullopt;
  }
  return bias.as<step::Load>()->input;
}

std::size_t alignment_of(const Matmul& matmul) {
  auto elements = std::gcd<std::int64_t>(kOperandAlignment, matmul.n);
  elements = std::gcd(elements, matmul.a.transposed ? matmul.m : matmul.k);
  elements = std::gcd(elements, matmul.b.transposed ? matmul.k : matmul.n);
  for (const MatrixLayout& layout : {matmul.a, matmul.b}) {
    elements = std::gcd(elements, std::gcd(layout.leading, layout.batch.offset));
    for (const std::int64_t stride : layout.batch.strides) elements = std::gcd(elements, stride);
  }
  return std::min(byte_size(matmul.dtype, elements), kOperandAlignment);
}

std::vector<MatmulVariant> candidates_for(const Matmul& matmul, int architecture) {
  // The fused method reuses no loads. If both sides are longer than this it cannot win, and timing
  // it is slow.
  constexpr std::int64_t kLongestThinSide = 64;
  // With more results, the usual tiles fill the card.
  constexpr std::int64_t kMostSlicedResults = 1 << 19;
  std::vector<MatmulVariant> all = {
      {MatmulMethod::blas}, {MatmulMethod::split}, {MatmulMethod::tensor}, {MatmulMethod::rows}};
  if (std::min(matmul.m, matmul.n) <= kLongestThinSide) all.push_back({MatmulMethod::fused});
  if (matmul.batch.count() * matmul.m * matmul.n <= kMostSlicedResults)
    all.push_back({MatmulMethod::sliced});
  for (const Blocking& blocking : kCandidateBlockings) {
    if (is_promising(blocking, matmul)) all.push_back({MatmulMethod::plain, blocking});
  }
  std::erase_if(all, [&](const auto& each) { return !can_run(each, matmul, architecture); });
  return all;
}

MatmulLaunches launches_by(const MatmulVariant& variant, const MatmulChain& chain, int architecture,
                           int multiprocessors) {
  if (variant.method == MatmulMethod::rows) return chain_launches(chain);
  if (variant.method == MatmulMethod::sliced)
    return sliced_launches(chain.stages[0], multiprocessors);
  if (variant.method == MatmulMethod::tensor)
    return tensor_launches(chain.stages[0], architecture, multiprocessors);
  return variant.method == MatmulMethod::split ? split_launches(chain.stages[0], multiprocessors)
                                               : plain_launches(chain.stages[0], variant.blocking);
}

}  // namespace muricea::cuda
