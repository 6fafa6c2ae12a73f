// Turning an index that a kernel found out of range into an IndexError.
#pragma once

#include <memory>
#include <vector>

#include "muricea/vm/backend.h"

namespace muricea {

void throw_if_faulted(const IndexFault& fault, const std::vector<IndexCheck>& checks);

/// One run's IndexFault in device memory. It is read only when a result is, so runs do not wait.
class DeviceFault final : public DeferredCheck {
 public:
  DeviceFault(std::shared_ptr<Buffer> record,
              std::shared_ptr<const std::vector<IndexCheck>> checks);

  IndexFault* address() const;
  /// Throws for what the kernels enqueued so far have found; later ones may still find more.
  void verify_so_far() const;

  void verify() override;
  bool passed() const override { return passed_; }

 private:
  std::shared_ptr<Buffer> record_;
  std::shared_ptr<const std::vector<IndexCheck>> checks_;
  std::atomic<bool> passed_ = false;
};

/// The checks of `tensors` that are still open, and that what is computed from them inherits.
/// When a chain of runs has piled up too many, it waits for them instead.
DeferredChecks open_checks(std::span<const Tensor> tensors);

}  // namespace muricea
