// Which way a product runs: as pinned, else as tuned, else by the built-in table.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "muricea/backends/cuda/product_variant.h"

namespace muricea::cuda {

struct ProductChoice {
  ProductVariant variant;
  /// "pinned", "tuned", or nothing for the table's.
  std::string_view origin = {};
};

struct ProductChooser {
  int architecture;
  int multiprocessors;
  ProductPolicy policy = {};
  /// The winner among products like this one, if there is one.
  std::function<std::optional<ProductVariant>(const Product&)> tuned = {};

  /// The best comes first. A later one serves if an earlier one's library is missing. Throws an
  /// Error if the pinned blocking cannot run it.
  std::vector<ProductChoice> choices(const Product& product) const;

  /// What runs a whole chain, if anything is quicker than the chain's parts.
  std::optional<ProductChoice> choice(const ProductChain& chain) const;
};

/// The table's.
Blocking usual_blocking(const Product& product, int multiprocessors);

}  // namespace muricea::cuda
