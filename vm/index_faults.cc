#include "muricea/vm/index_faults.h"

#include <algorithm>
#include <array>
#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/base/log.h"
#include "muricea/core/base/text.h"
#include "muricea/core/tensor_data.h"

namespace muricea {
namespace {

std::string limit_message(std::int64_t max_steps) {
  return format("while_loop: the condition still holds after max_steps, {}", max_steps);
}

const IndexCheck& check_of(const IndexFault& fault, const std::vector<IndexCheck>& checks) {
  return checks.at(static_cast<std::size_t>(fault.check_plus_one - 1));
}

std::string fault_message(const IndexFault& fault, const std::vector<IndexCheck>& checks) {
  const IndexCheck& check = check_of(fault, checks);
  if (check.limits_steps) return limit_message(fault.index);
  return format("{}: the index {} is out of range for {}", check.caller, fault.index,
                check.indexed);
}

}  // namespace

void throw_if_faulted(const IndexFault& fault, const std::vector<IndexCheck>& checks) {
  if (fault.check_plus_one == 0) return;
  if (check_of(fault, checks).limits_steps) refuse_further_steps(fault.index);
  throw IndexError(fault_message(fault, checks));
}

void refuse_further_steps(std::int64_t max_steps) { throw NumericError(limit_message(max_steps)); }

class FaultPage {
 public:
  static constexpr std::size_t kSlots = 256;
  using Records = std::array<IndexFault, kSlots>;

  FaultPage(std::shared_ptr<Buffer> memory, std::shared_ptr<const Program> program)
      : memory_(std::move(memory)), program_(std::move(program)) {
    const Records none{};
    memory_->write(none.data(), memory_->data(), sizeof none);
  }
  FaultPage(const FaultPage&) = delete;
  FaultPage& operator=(const FaultPage&) = delete;

  ~FaultPage() {
    try {
      if (!program_->updated.empty()) warn_of_unread();
    } catch (const std::exception& error) {
      log_message(LogLevel::info, error.what());
    }
  }

  IndexFault* address(std::size_t slot) const {
    return reinterpret_cast<IndexFault*>(memory_->data()) + slot;
  }

  void verify(std::size_t slot) {
    IndexFault fault;
    memory_->read(reinterpret_cast<std::byte*>(address(slot)), &fault, sizeof fault);
    if (fault.check_plus_one != 0) thrown_[slot] = true;
    throw_if_faulted(fault, program_->index_checks);
  }

 private:
  void warn_of_unread() const {
    Records records;
    memory_->read(memory_->data(), records.data(), sizeof records);
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
      if (records[slot].check_plus_one == 0 || thrown_[slot]) continue;
      log_message(LogLevel::warn,
                  "a run whose results were never read has failed, and made no updates: " +
                      fault_message(records[slot], program_->index_checks));
      return;
    }
  }

  std::shared_ptr<Buffer> memory_;
  std::shared_ptr<const Program> program_;
  std::array<std::atomic<bool>, kSlots> thrown_{};
};

std::size_t FaultRecords::peak_bytes() { return 2 * sizeof(FaultPage::Records); }

FaultRecords::FaultRecords(std::shared_ptr<const Program> program)
    : program_(std::move(program)),
      pool_(std::make_shared<BufferPool>(sizeof(FaultPage::Records))) {}

std::shared_ptr<DeviceFault> FaultRecords::next(const Allocator& allocate) {
  const std::scoped_lock lock(mutex_);
  if (!page_ || used_ == FaultPage::kSlots) {
    // The last result still holds a page when the next page is needed, so the first allocation adds
    // a spare.
    const std::shared_ptr<Buffer> spare = page_ ? nullptr : pool_->take(allocate);
    page_ = std::make_shared<FaultPage>(pool_->take(allocate), program_);
    used_ = 0;
  }
  return std::make_shared<DeviceFault>(page_, used_++);
}

DeviceFault::DeviceFault(std::shared_ptr<FaultPage> page, std::size_t slot)
    : page_(std::move(page)), slot_(slot) {}

IndexFault* DeviceFault::address() const { return page_->address(slot_); }

void DeviceFault::verify_so_far() const { page_->verify(slot_); }

void DeviceFault::verify() {
  if (passed_) return;
  verify_so_far();
  passed_ = true;
}

DeferredChecks open_checks(std::span<const Tensor* const> tensors) {
  constexpr std::size_t kMostOpen = 32;
  DeferredChecks open;
  for (const Tensor* tensor : tensors) {
    if (tensor->device().is_cpu()) continue;
    for (auto& check : TensorData::of(*tensor).buffer->checks()) {
      if (!check->passed() && std::ranges::find(open, check) == open.end()) {
        open.push_back(std::move(check));
      }
    }
    if (open.size() < kMostOpen) continue;
    for (const auto& check : std::exchange(open, {})) check->verify();
  }
  return open;
}

}  // namespace muricea
