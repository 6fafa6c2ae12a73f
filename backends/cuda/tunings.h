// The tuner's winners, kept on disk for each class of products on each kind of GPU.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "muricea/backends/cuda/product_variant.h"

namespace muricea::cuda {

/// What products share that take the same winner: the dtype, the precision, the layout, and each
/// size rounded up to three significant bits.
std::string class_of(const Product& product);

class Tunings {
 public:
  /// A winner is stale if `versions` has changed since. That is called only when there is one,
  /// since it may have to open the libraries.
  Tunings(std::string gpu, std::function<std::string()> versions);

  std::optional<ProductVariant> find(const Product& product) const;
  /// One that cannot be written lasts as long as this object.
  void store(const Product& product, const ProductVariant& winner);

 private:
  std::string key_of(const Product& product) const;

  std::string gpu_;
  std::function<std::string()> versions_;
  mutable std::mutex mutex_;
  std::map<std::string, ProductVariant> unwritten_;
};

}  // namespace muricea::cuda
