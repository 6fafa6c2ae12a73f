#include "muricea/backends/cpu/thin_matmul/product.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "muricea/vm/ir/unroll.h"

namespace muricea::cpu {

std::optional<ThinProduct> ThinProduct::of(const ThinMatmul& matmul, int weights, int left_input) {
  const ThinMatmul::Weights& own = matmul.weights[weights];
  std::optional<WeightRuns> lines = in_runs(own, own.line_length);
  if (!lines || lines->line_axes == 0 || lines->line_axes == lines->fused.space.rank())
    return std::nullopt;
  const std::int64_t count = sub_shape(lines->fused.space, 0, lines->line_axes).count();
  return ThinProduct{.m = matmul.m,
                     .n = own.has_columns ? count : own.line_length,
                     .k = matmul.k,
                     .left_input = left_input,
                     .has_columns = own.has_columns,
                     .weights = std::move(lines->fused),
                     .line_axes = lines->line_axes,
                     .tables = matmul.tables,
                     .codebooks = matmul.codebooks};
}

IndexMap ThinProduct::coordinate(IndexMap store, bool of_line) const {
  for (int axis = 0; axis < kMaxRank; ++axis) {
    std::int64_t& stride = store.strides[axis];
    if (of_line) stride /= line_length();
    if (of_line != (axis < line_axes)) stride = 0;
  }
  if (of_line) store.offset = 0;
  return store;
}

bool ThinProduct::is_known(const Step& step, int axis) const {
  const bool is_table = step.is<step::Load>() && tables.contains(*step.input());
  return (is_table || step.is<step::Index>()) && !step.map.varies(0, axis + 1);
}

Fused ThinProduct::as_fused() const {
  Fused fused = weights;
  std::vector<Store> made = std::exchange(fused.stores, {});
  for (Store& store : made) store.step = cast_step(fused, store.step, f32);
  for (std::int64_t row = 0; row < m; ++row) {
    std::vector<int> terms;
    for (const Store& store : made) {
      IndexMap factor = term_of(store.map);
      IndexMap sum = sum_of(store.map);
      factor.offset += row * k;
      sum.offset += row * n;
      terms.push_back(
          fused.apply(Opcode::multiply, {store.step, fused.load(left_input, f32, factor)}));
      // All stores to a column add to the same sum.
      if (has_columns && &store != &made.back()) continue;
      const int term = combined_in_pairs(std::exchange(terms, {}), [&fused](int a, int b) {
        return fused.apply(Opcode::add, {a, b});
      });
      fused.stores.push_back({fused.add({step::Reduce{Reducer::sum}, f32, {term}}), 0, sum});
    }
  }
  std::vector<int> order(fused.space.size());
  std::iota(order.begin(), order.end(), 0);
  if (!has_columns) std::ranges::rotate(order, order.begin() + line_axes);
  fused.kept = has_columns ? line_axes : fused.space.rank() - line_axes;
  return simplified(permuted(std::move(fused), order));
}

}  // namespace muricea::cpu
