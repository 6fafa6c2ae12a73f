// Chooses the order in which an einsum multiplies its operands. "ij,jk,k->i" takes n³
// multiplications from the left, and 2n² from the right.
#pragma once

#include <cstddef>
#include <vector>

#include "muricea/ops/einsum/equation.h"

namespace muricea {

/// The product of two terms, summed over their labels other than `kept`. The operands are the first
/// terms, and each contraction's result takes the next number.
struct Contraction {
  std::size_t left;
  std::size_t right;
  LabelSet kept;
};

/// Contracts all the operands into one term with the labels of `result`. For up to ten operands the
/// order has the least cost, and for more it is chosen greedily.
std::vector<Contraction> contraction_order(const std::vector<LabelSet>& operands, LabelSet result,
                                           const LabelSizes& sizes);

}  // namespace muricea
