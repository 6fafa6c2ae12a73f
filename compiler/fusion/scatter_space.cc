#include "muricea/compiler/fusion/scatter_space.h"

namespace muricea {

ScatterSpace scatter_space(const Node& scatter) {
  const Shape& given = scatter.operand(0).shape;
  const int axis = scatter.as<op::Scatter>()->axis;
  const int combined = given.rank() - (scatter.shape.rank() - 1);
  const IndexMap operands = IndexMap::dense(given);
  const IndexMap result = IndexMap::dense(scatter.shape);

  ScatterSpace found = {};
  const auto add_axis = [&](int from, std::int64_t result_stride) {
    if (given[from] == 1) return;
    found.operands.strides[found.space.size()] = operands.strides[from];
    found.result.strides[found.space.size()] = result_stride;
    found.space.push_back(given[from]);
  };
  for (int i = 0; i < scatter.shape.rank(); ++i) {
    if (i != axis) add_axis(i < axis ? i : i - 1 + combined, result.strides[i]);
  }
  found.kept = found.space.rank();
  for (int i = 0; i < combined; ++i) add_axis(axis + i, 0);
  return found;
}

}  // namespace muricea
