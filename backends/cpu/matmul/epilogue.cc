#include "muricea/backends/cpu/matmul/epilogue.h"

#include <algorithm>

#include "muricea/backends/cpu/interpreter/interpreter.h"
#include "muricea/backends/cpu/matmul/tiling.h"

namespace muricea::cpu {

bool MatmulEpilogue::suits(const MatmulChain& chain) {
  const Matmul& matmul = chain.stages[0].matmul;
  return chain.stages.size() == 1 && chain.stages[0].sections == 1 &&
         (matmul.dtype == f32 || matmul.dtype == f64) && matmul.m > 1 &&
         MatmulTiling::parts_of(matmul) == 1 && runs_along_rows(chain.stages[0]);
}

bool MatmulEpilogue::runs_along_rows(const MatmulStage& stage) {
  // With shorter rows than this, the calls cost more than the cache saves.
  constexpr std::int64_t kShortestRun = 16;
  const Fused& epilogue = stage.epilogue;
  const int last = epilogue.space.rank() - 1;
  const auto runs_along = [last](const auto& each) {
    return each.map.strides[last] == 0 || each.map.strides[last] == 1;
  };
  return std::min(stage.matmul.n, epilogue.space[last]) >= kShortestRun &&
         std::ranges::all_of(epilogue.steps, runs_along) &&
         std::ranges::all_of(epilogue.stores, runs_along);
}

MatmulEpilogue::MatmulEpilogue(const Fused& epilogue, const KernelSet& kernels)
    : kernels_(kernels),
      program_(make_block_program(epilogue, Partition(epilogue), kernels)),
      result_bytes_(
          ElementSizes(std::ranges::find_if(epilogue.steps, &Step::is<step::Result>)->dtype)
              .computed) {}

std::size_t MatmulEpilogue::scratch_bytes() const { return Interpreter::bytes_needed(program_); }

void MatmulEpilogue::apply(const std::byte* results, std::int64_t first, std::int64_t pitch,
                           std::int64_t rows, std::int64_t columns, const Operands& operands,
                           std::byte* scratch) const {
  if (pitch == columns) columns *= std::exchange(rows, 1);
  Interpreter interpreter(program_, kernels_, operands, scratch);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t done = 0; done < columns; done += program_.block_size) {
      interpreter.give_results(results + (row * columns + done) * result_bytes_);
      interpreter.run_on_rows(program_.last, {first + row * pitch + done,
                                              std::min(program_.block_size, columns - done), 1});
    }
  }
}

}  // namespace muricea::cpu
