#include "muricea/vm/ir/matmul_chain.h"

namespace muricea {

MatmulStage bare_stage(const Matmul& matmul) {
  const Shape all = matmul.batch.count() * matmul.m * matmul.n;
  return {.matmul = matmul,
          .a = 0,
          .b = 1,
          .epilogue = {.space = all,
                       .kept = 1,
                       .steps = {{step::Result{}, matmul.result_dtype()}},
                       .stores = {{.step = 0, .output = 0, .map = IndexMap::dense(all)}}}};
}

MatmulStage bare_stage(const Convolution& convolution) {
  MatmulStage stage = bare_stage(results_as_matmul(convolution));
  stage.convolution = convolution;
  return stage;
}

}  // namespace muricea
