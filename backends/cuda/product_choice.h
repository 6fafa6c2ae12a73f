#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/backends/cuda/product_launches.h"

namespace muricea::cuda {

enum class ProductMethod : std::uint8_t {
  rows,   ///< row_chain.cuh
  split,  ///< split_product.cuh
  blas,
  plain,  ///< plain_product.cuh
  fused,  ///< a sum of elementwise products
};

/// The best comes first. A later one serves if an earlier one's library is missing.
std::vector<ProductMethod> product_methods(const Product& product, int architecture,
                                           int multiprocessors);

/// The template that runs a whole chain, if one is quicker than the chain's parts.
std::optional<ProductMethod> chain_method(const ProductChain& chain, int architecture,
                                          int multiprocessors);

/// For a method that is one of our templates.
ProductLaunches launches_by(ProductMethod method, const ProductChain& chain, int multiprocessors);

}  // namespace muricea::cuda
