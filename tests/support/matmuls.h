// Extracts the matmuls that graphs lower to, for tests of the layers below the compiler.
#pragma once

#include <muricea/muricea.h>

#include "muricea/vm/ir/matmul_chain.h"

namespace muricea::test {

/// Returns the first matmul of the graph's program.
Matmul first_matmul(const Graph& graph, Precision precision = Precision::full);

/// Returns the matmul of two dense operands with these shapes.
Matmul product_of(DType dtype, const Shape& a, const Shape& b,
                  Precision precision = Precision::full);

/// Returns the graph's program as a matmul chain. The whole program must merge into one chain.
MatmulChain chain_of(const Graph& graph);

}  // namespace muricea::test
