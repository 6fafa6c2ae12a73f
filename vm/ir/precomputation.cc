#include "muricea/vm/ir/precomputation.h"

namespace muricea {

std::shared_ptr<PrecomputedResults> Precomputation::results_on(const Backend* accelerator) const {
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<PrecomputedResults>& entry = results_[accelerator];
  std::shared_ptr<PrecomputedResults> results = entry.lock();
  if (!results) entry = results = std::make_shared<PrecomputedResults>();
  return results;
}

}  // namespace muricea
