#pragma once

#include <memory>
#include <vector>

#include "muricea/core/product_trial.h"
#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// The process's one backend for that GPU, whether or not it exists. Nothing is started yet.
std::shared_ptr<Accelerator> backend(int index);

/// The API's functions of these names, on that GPU.
ProductTrial time_product(int index, const Product& product, const ProductPolicy& policy);
std::vector<ProductTrial> tune_product(int index, const Product& product,
                                       const TuningProgress& progress);

}  // namespace muricea::cuda
