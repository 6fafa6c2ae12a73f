#include "muricea/core/variable_state.h"

#include <algorithm>

#include "muricea/core/error.h"
#include "muricea/core/tensor_data.h"
#include "muricea/core/text.h"

namespace muricea {
namespace {

// Guards which value each variable has. It is held only while pointers are copied.
std::mutex& values_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

void download(const Tensor& source, const Tensor& target, const VariableState& owner) {
  try {
    read_elements(source, source.dtype(), target.data());
  } catch (const DeviceError& error) {
    fail<DeviceError>("{} cannot be read from {}: {}", owner.description(), source.device(),
                      error.what());
  }
}

}  // namespace

Device VariableValue::origin() const {
  const std::scoped_lock lock(mutex_);
  return copies_[0].device();
}

// One on the host survives the loss of a GPU.
Tensor VariableValue::best_source() const {
  const auto on_host = std::ranges::find(copies_, Device::cpu(), &Tensor::device);
  return on_host != copies_.end() ? *on_host : copies_[0];
}

Tensor VariableValue::on(Device device, VariableState& owner, const Allocator& allocate,
                         bool& copied) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find(copies_, device, &Tensor::device);
      found != copies_.end()) {
    return *found;
  }
  const Tensor copy = owner.new_tensor(device, allocate);
  if (device.is_cpu()) {
    download(best_source(), copy, owner);
  } else {
    write_elements(dense_on_host(best_source()).data(), copy);
  }
  copied = true;
  return copies_.emplace_back(copy);
}

Tensor VariableValue::read(const VariableState& owner) const {
  const std::scoped_lock lock(mutex_);
  Tensor copy = uninitialized_tensor(owner.type().dtype, owner.type().shape);
  download(best_source(), copy, owner);
  return copy;
}

VariableState::VariableState(Tensor value, std::string name)
    : type_{value.dtype(), value.shape()},
      name_(std::move(name)),
      value_(std::make_shared<VariableValue>(std::move(value))) {}

std::string VariableState::description() const {
  return format("the Variable {}{}{}", printable(name_), name_.empty() ? "" : " ", type_);
}

Tensor VariableState::new_tensor(Device device, const Allocator& allocate) {
  const std::scoped_lock lock(pools_mutex_);
  auto pool = std::ranges::find(pools_, device, [](const auto& each) { return each.first; });
  if (pool == pools_.end()) {
    pool = pools_.emplace(pool, device,
                          std::make_shared<BufferPool>(byte_size(type_.dtype, type_.shape)));
  }
  return dense_tensor(type_.dtype, type_.shape, pool->second->take(allocate));
}

std::vector<std::shared_ptr<VariableValue>> snapshot(const VariableStates& variables) {
  std::vector<std::shared_ptr<VariableValue>> values;
  if (variables.empty()) return values;
  values.reserve(variables.size());
  const std::scoped_lock lock(values_mutex());
  for (const auto& variable : variables) values.push_back(variable->value_);
  return values;
}

Turn::Turn(const VariableStates& variables) : variables_(variables) {
  locks_.reserve(variables.size());
  for (const auto& variable : variables) locks_.emplace_back(variable->turn_, std::defer_lock);
  // Everybody locks in the same order, so nobody waits in a circle.
  std::ranges::sort(locks_, {}, [](const auto& lock) { return lock.mutex(); });
  for (auto& lock : locks_) lock.lock();
}

void Turn::commit(std::span<const Tensor> values) const {
  if (values.empty()) return;
  // The old values end up here, to be released after the lock is.
  std::vector<std::shared_ptr<VariableValue>> swapped;
  swapped.reserve(values.size());
  for (const Tensor& value : values) swapped.push_back(std::make_shared<VariableValue>(value));
  const std::scoped_lock lock(values_mutex());
  for (std::size_t i = 0; i < swapped.size(); ++i) variables_[i]->value_.swap(swapped[i]);
}

}  // namespace muricea
