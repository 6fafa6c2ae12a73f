#include "muricea/core/variable_state.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "muricea/core/base/error.h"
#include "muricea/core/base/process_mutex.h"
#include "muricea/core/base/text.h"
#include "muricea/core/tensor_data.h"

namespace muricea {
namespace {

void download(const Tensor& source, const Tensor& target, const VariableState& owner) {
  try {
    read_elements(source, source.dtype(), target.data());
  } catch (const DeviceError& error) {
    fail<DeviceError>("{} cannot be read from {}: {}", owner.description(), source.device(),
                      error.what());
  }
}

// The set is never destroyed, since a static Variable could outlive it.
std::unordered_set<VariableState*>& living_variables() {
  static auto* const living = new std::unordered_set<VariableState*>;
  return *living;
}

}  // namespace

// A copy on the host is preferred, because it survives the loss of a GPU.
Tensor VariableValue::best_source() const {
  const auto on_host = std::ranges::find(copies_, Device::cpu(), &Tensor::device);
  return on_host != copies_.end() ? *on_host : first_;
}

Tensor VariableValue::on(Device device, VariableState& owner, const Allocator& allocate,
                         bool& copied) {
  if (first_.device() == device) return first_;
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

void VariableValue::keep_only(Device device) {
  const auto found = std::ranges::find(copies_, device, &Tensor::device);
  if (found != copies_.end()) first_ = std::move(*found);
  copies_.clear();
}

VariableState::VariableState(Tensor value, std::string name)
    : type_{value.dtype(), value.shape()},
      name_(std::move(name)),
      value_(std::make_shared<VariableValue>(std::move(value))),
      lacks_value_(false) {
  enlist();
}

VariableState::VariableState(TensorType type, std::function<Tensor()> first_value, std::string name)
    : type_(type), name_(std::move(name)), first_value_(std::move(first_value)) {
  enlist();
}

void VariableState::enlist() {
  if (byte_size(type_.dtype, type_.shape) >= kLargeBufferBytes)
    idle_memory_.emplace([this](Device device) { return give_back(device); });
  const std::scoped_lock lock(process_mutex(ProcessLock::variables));
  living_variables().insert(this);
}

VariableState::~VariableState() {
  const std::scoped_lock lock(process_mutex(ProcessLock::variables));
  living_variables().erase(this);
}

// No lock is held while the value is computed, so that an assignment need not wait for it.
void VariableState::require_value() {
  if (!lacks_value_) return;
  auto first = std::make_shared<VariableValue>(first_value_());
  const std::scoped_lock lock(value_mutex_);
  if (lacks_value_.exchange(false)) value_ = std::move(first);
}

void copy_variables_to_host() noexcept {
  const std::scoped_lock lock(process_mutex(ProcessLock::variables));
  for (VariableState* variable : living_variables()) {
    const std::shared_ptr<VariableValue> value = [variable] {
      const std::scoped_lock value_lock(variable->value_mutex_);
      return variable->value_;
    }();
    if (!value) continue;
    try {
      bool copied = false;
      value->on(Device::cpu(), *variable, allocate_host, copied);
    } catch (const std::exception&) {
      continue;  // whoever reads it gets the error
    }
  }
}

std::string VariableState::description() const {
  return format("the Variable {}{}{}", printable(name_), name_.empty() ? "" : " ", type_);
}

std::shared_ptr<BufferPool> VariableState::pool_on(Device device) {
  const NoGiveBack ban;
  const std::scoped_lock lock(pools_mutex_);
  auto pool = std::ranges::find(pools_, device, [](const auto& each) { return each.first; });
  if (pool == pools_.end()) {
    pool = pools_.emplace(pool, device,
                          std::make_shared<BufferPool>(byte_size(type_.dtype, type_.shape)));
  }
  return pool->second;
}

Tensor VariableState::new_tensor(Device device, const Allocator& allocate) {
  const auto pool = with_heap_retry([&] { return pool_on(device); });
  return dense_tensor(type_.dtype, type_.shape, pool->take(allocate));
}

// Memory that another thread is using is not idle, so this only tries the locks and never waits.
bool VariableState::give_back(Device device) {
  bool any = false;
  if (const std::unique_lock writing(write_mutex_, std::try_to_lock);
      writing && previous_ && previous_->origin() == device) {
    previous_.reset();
    any = true;
  }
  const std::unique_lock lock(pools_mutex_, std::try_to_lock);
  if (!lock) return any;
  for (const auto& [where, pool] : pools_) any |= where == device && pool->clear();
  return any;
}

// If another thread holds the write lock now, it is either an assignment, which keeps no previous
// value, or a new updater, which will use it.
void VariableState::remove_updater() noexcept {
  if (--updaters_ > 0) return;
  if (const std::unique_lock writing(write_mutex_, std::try_to_lock); writing) previous_.reset();
  const std::scoped_lock lock(pools_mutex_);
  pools_.clear();
}

std::shared_ptr<VariableValue> VariableState::new_value(Device device, const Allocator& allocate) {
  std::shared_ptr<VariableValue> previous = std::move(previous_);
  if (previous && previous->origin() != device) {
    // The updates have moved to another device, perhaps because the old one is short of memory.
    const std::scoped_lock lock(pools_mutex_);
    std::erase_if(pools_,
                  [&previous](const auto& each) { return each.first == previous->origin(); });
  } else if (previous.use_count() == 1) {
    // `use_count` gives no memory ordering. Dropping a copy does, and so orders this thread after
    // the last reader.
    std::shared_ptr<VariableValue>(previous).reset();
    previous->copies_.clear();
    return previous;
  }
  return std::make_shared<VariableValue>(new_tensor(device, allocate));
}

bool VariableState::has_no_other_reader() const {
  if (value_.use_count() > 2 || waiting_readers_ > 0) return false;
  // As in `new_value`, this orders the thread after the last reader.
  std::shared_ptr<VariableValue>(value_).reset();
  return true;
}

VariableGroup::VariableGroup(VariableStates variables) : variables_(std::move(variables)) {
  std::set<VariableState*> distinct;
  for (const auto& variable : variables_) distinct.insert(variable.get());
  distinct.erase(nullptr);
  by_address_.assign(distinct.begin(), distinct.end());
}

void VariableGroup::snapshot(VariableValues& values) const {
  values.clear();
  values.reserve(variables_.size());
  for (VariableState* variable : by_address_) variable->require_value();
  for (VariableState* variable : by_address_) {
    if (variable->value_mutex_.try_lock()) continue;
    ++variable->waiting_readers_;
    variable->value_mutex_.lock();
    --variable->waiting_readers_;
  }
  for (const auto& variable : variables_) values.push_back(variable ? variable->value_ : nullptr);
  for (VariableState* variable : by_address_) variable->value_mutex_.unlock();
}

void VariableGroup::lock() const {
  for (VariableState* variable : by_address_) variable->write_mutex_.lock();
}

void VariableGroup::unlock() const {
  for (VariableState* variable : by_address_) variable->write_mutex_.unlock();
}

void VariableGroup::exclude_readers() const {
  for (VariableState* variable : by_address_) variable->value_mutex_.lock();
}

void VariableGroup::admit_readers() const {
  for (VariableState* variable : by_address_) variable->value_mutex_.unlock();
}

void VariableGroup::commit(VariableValues& values) const {
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i]->version_ = ++variables_[i]->commits_;
    variables_[i]->value_.swap(values[i]);
    variables_[i]->lacks_value_.store(false, std::memory_order_release);
    if (values[i] == variables_[i]->value_) values[i].reset();
  }
  admit_readers();
  for (std::size_t i = 0; i < values.size(); ++i) {
    VariableState& variable = *variables_[i];
    // Writes in place have no use for the second buffer, which an earlier run needed for a reader.
    if (!values[i] && variable.previous_) {
      const std::scoped_lock lock(variable.pools_mutex_);
      variable.pools_.clear();
    }
    variable.previous_ = std::move(values[i]);
  }
  values.clear();
}

VariableValues snapshot(const VariableStates& variables) {
  VariableValues values;
  VariableGroup(variables).snapshot(values);
  return values;
}

void assign(const VariableStates& variables, std::span<const Tensor> values) {
  VariableValues next;
  next.reserve(values.size());
  for (const Tensor& value : values) next.push_back(std::make_shared<VariableValue>(value));
  const VariableGroup group(variables);
  const std::scoped_lock writing(group);
  group.exclude_readers();
  group.commit(next);
  for (const auto& variable : variables) variable->forget_previous();
}

}  // namespace muricea
