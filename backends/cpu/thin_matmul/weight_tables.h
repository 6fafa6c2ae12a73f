// Rounding each product of a code and a scale to 16 bits takes longer than reading 4 bits from
// memory. But a group of such weights has only 16 values, and a scale of 16 bits has few enough
// values too. So the weights' own expression is evaluated once for all of those, whatever it is,
// and the loops then pick the weights from a group's row of the table by shuffling bytes.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "muricea/backends/cpu/thin_matmul/product.h"
#include "muricea/backends/cpu/thin_matmul/signature.h"
#include "muricea/kernels/cpu/kernel_set.h"

namespace muricea::cpu {

/// The tables of one backend, each of 2 MiB. Weights with the same expression share one.
class WeightTables {
 public:
  /// Returns the product with tabulated weights, or unchanged if they are few or have another form.
  ThinProduct tabulated(ThinProduct product, const KernelSet& kernels);

 private:
  /// A table is null if its expression can have none.
  std::map<Signature, std::shared_ptr<const std::vector<std::uint8_t>>> tables_;
};

}  // namespace muricea::cpu
