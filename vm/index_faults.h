// Turns an out-of-range index that a kernel has recorded into an IndexError.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "muricea/core/buffer_pool.h"
#include "muricea/vm/backend.h"

namespace muricea {

/// Throws the error for the fault, if one was recorded.
void throw_if_faulted(const IndexFault& fault, const std::vector<IndexCheck>& checks);

/// Throws the error of a while loop whose condition still holds after its `max_steps`.
[[noreturn]] void refuse_further_steps(std::int64_t max_steps);

class FaultPage;

/// One run's IndexFault record in device memory. It is read only when a result is read, so runs
/// need not wait for the device.
class DeviceFault final : public DeferredCheck {
 public:
  DeviceFault(std::shared_ptr<FaultPage> page, std::size_t slot);

  IndexFault* address() const;
  /// Throws if the kernels enqueued so far have found a fault. Later kernels may still find one.
  void verify_so_far() const;

  void verify() override;
  bool passed() const override { return passed_; }

 private:
  std::shared_ptr<FaultPage> page_;
  std::size_t slot_;
  std::atomic<bool> passed_ = false;
};

/// Gives each run of a program a cleared fault record. Records come in pages, so that one write
/// clears many. If the program updates Variables, a fault whose results nobody read is logged when
/// its page is released.
class FaultRecords {
 public:
  /// The device memory that this takes: one page and one spare.
  static std::size_t peak_bytes();

  explicit FaultRecords(std::shared_ptr<const Program> program);

  std::shared_ptr<DeviceFault> next(const Allocator& allocate);

 private:
  std::shared_ptr<const Program> program_;
  std::shared_ptr<BufferPool> pool_;
  std::mutex mutex_;
  std::shared_ptr<FaultPage> page_;
  std::size_t used_ = 0;
};

/// Collects the unfinished checks of `tensors`, which results computed from them inherit. If a
/// chain of runs has accumulated too many, this waits for them instead.
DeferredChecks open_checks(std::span<const Tensor* const> tensors);

}  // namespace muricea
