#pragma once

#include <cstdint>
#include <vector>

#include "muricea/vm/product.h"

namespace muricea::cuda {

enum class ProductMethod : std::uint8_t {
  split,  ///< split_product.cuh
  blas,
  plain,  ///< plain_product.cuh
  fused,  ///< a sum of elementwise products
};

/// The best comes first. A later one serves if an earlier one's library is missing.
std::vector<ProductMethod> product_methods(const Product& product, int architecture,
                                           int multiprocessors);

}  // namespace muricea::cuda
