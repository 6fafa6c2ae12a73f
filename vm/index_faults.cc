#include "muricea/vm/index_faults.h"

#include <algorithm>
#include <utility>

#include "muricea/core/error.h"
#include "muricea/core/tensor_data.h"
#include "muricea/core/text.h"

namespace muricea {

void throw_if_faulted(const IndexFault& fault, const std::vector<IndexCheck>& checks) {
  if (fault.check_plus_one == 0) return;
  const IndexCheck& check = checks.at(static_cast<std::size_t>(fault.check_plus_one - 1));
  fail<IndexError>("{}: the index {} is out of range for {}", check.caller, fault.index,
                   check.indexed);
}

DeviceFault::DeviceFault(std::shared_ptr<Buffer> record,
                         std::shared_ptr<const std::vector<IndexCheck>> checks)
    : record_(std::move(record)), checks_(std::move(checks)) {
  const IndexFault none;
  record_->write(&none, record_->data(), sizeof none);
}

IndexFault* DeviceFault::address() const { return reinterpret_cast<IndexFault*>(record_->data()); }

void DeviceFault::verify_so_far() const {
  IndexFault fault;
  record_->read(record_->data(), &fault, sizeof fault);
  throw_if_faulted(fault, *checks_);
}

void DeviceFault::verify() {
  if (passed_) return;
  verify_so_far();
  passed_ = true;
}

DeferredChecks open_checks(std::span<const Tensor> tensors) {
  constexpr std::size_t kMostOpen = 32;
  DeferredChecks open;
  for (const Tensor& tensor : tensors) {
    if (tensor.device().is_cpu()) continue;
    for (auto& check : TensorData::of(tensor).buffer->checks()) {
      if (!check->passed() && std::ranges::find(open, check) == open.end()) {
        open.push_back(std::move(check));
      }
    }
  }
  if (open.size() < kMostOpen) return open;
  for (const auto& check : open) check->verify();
  return {};
}

}  // namespace muricea
