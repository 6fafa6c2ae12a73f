#include "muricea/vm/ir/matmul.h"

#include <utility>

#include "muricea/vm/ir/unroll.h"

namespace muricea {
namespace {

Fused multiply_and_sum(const Matmul& matmul) {
  const int rank = matmul.batch.rank();
  Fused fused{.space = matmul.batch, .kept = rank + 2};
  fused.space.push_back(matmul.m);
  fused.space.push_back(matmul.n);
  const IndexMap result = IndexMap::dense(fused.space);
  fused.space.push_back(matmul.k);

  IndexMap a = matmul.a.batch;
  a.strides[rank] = matmul.a.row_stride();
  a.strides[rank + 2] = matmul.a.column_stride();
  IndexMap b = matmul.b.batch;
  b.strides[rank + 2] = matmul.b.row_stride();
  b.strides[rank + 1] = matmul.b.column_stride();

  const DType wide = compute_dtype(matmul.dtype);
  const int left = cast_step(fused, fused.load(0, matmul.dtype, a), wide);
  const int right = cast_step(fused, fused.load(1, matmul.dtype, b), wide);
  int total = fused.apply(Opcode::multiply, {left, right});
  if (matmul.k > 1) total = fused.add({step::Reduce{Reducer::sum}, wide, {total}});
  fused.stores = {{cast_step(fused, total, matmul.result_dtype()), 0, result}};
  return fused;
}

}  // namespace

std::optional<MatrixLayout> matrix_layout(const Shape& shape, const IndexMap& map) {
  const int rank = shape.rank();
  IndexMap batch = map;
  const std::int64_t row_stride = std::exchange(batch.strides[rank - 2], 0);
  const std::int64_t column_stride = std::exchange(batch.strides[rank - 1], 0);
  if (std::ranges::min(batch.strides) < 0) return std::nullopt;

  const std::int64_t rows = shape[-2];
  const std::int64_t columns = shape[-1];
  if ((columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns)) {
    return MatrixLayout{batch, false, rows == 1 ? columns : row_stride};
  }
  if ((rows == 1 || row_stride == 1) && (columns == 1 || column_stride >= rows)) {
    return MatrixLayout{batch, true, columns == 1 ? rows : column_stride};
  }
  return std::nullopt;
}

Matmul simplified(Matmul matmul) {
  // The batch axes of the two operands merge by the same rule as those of any two loads.
  const Fused batches = simplified(
      Fused{.space = matmul.batch,
            .kept = matmul.batch.rank(),
            .steps = {{.what = step::Load{0}, .dtype = matmul.dtype, .map = matmul.a.batch},
                      {.what = step::Load{1}, .dtype = matmul.dtype, .map = matmul.b.batch}}});
  matmul.batch = batches.space;
  matmul.a.batch = batches.steps[0].map;
  matmul.b.batch = batches.steps[1].map;

  const int last = matmul.batch.rank() - 1;
  const bool stacks = !matmul.a.transposed && matmul.b.batch.strides[last] == 0 &&
                      matmul.a.batch.strides[last] == matmul.m * matmul.a.leading;
  if (stacks || matmul.batch[last] == 1) {
    matmul.m *= matmul.batch[last];
    matmul.a.batch.strides[last] = 0;
    matmul.batch = sub_shape(matmul.batch, 0, last);
  }
  return matmul;
}

std::optional<Fused> as_fused(const Matmul& matmul) {
  if (matmul.batch.rank() + 3 > kMaxRank) return std::nullopt;
  return simplified(multiply_and_sum(matmul));
}

Fused as_elementwise(const Matmul& matmul) {
  const Fused sums = multiply_and_sum(matmul);
  return unrolled(sums, sums.kept).value();
}

}  // namespace muricea
