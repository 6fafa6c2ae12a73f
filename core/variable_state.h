// What a Variable is made of. Its value is never written in place: an update or an assignment
// replaces it. So readers wait for nobody, and a run that fails has nothing to undo.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "muricea/core/buffer_pool.h"
#include "muricea/core/tensor.h"

namespace muricea {

class VariableState;
using VariableStates = std::vector<std::shared_ptr<VariableState>>;

/// One value that a Variable has had, as dense copies on the devices that have needed it.
class VariableValue {
 public:
  explicit VariableValue(Tensor first) : copies_{std::move(first)} {}

  /// Where it was made.
  Device origin() const;
  /// Its copy on `device`, which the first call makes in memory from the owner's pool. `copied` is
  /// set if this call did.
  Tensor on(Device device, VariableState& owner, const Allocator& allocate, bool& copied);
  /// A host tensor that nothing else refers to.
  Tensor read(const VariableState& owner) const;

 private:
  Tensor best_source() const;

  mutable std::mutex mutex_;
  std::vector<Tensor> copies_;
};

class VariableState {
 public:
  /// Takes a dense tensor that nothing else refers to.
  VariableState(Tensor value, std::string name);

  const TensorType& type() const { return type_; }
  const std::string& name() const { return name_; }
  /// Such as "the Variable w f32[2,3]".
  std::string description() const;

  /// Room for a value. Old values come back to a pool, so a Variable that is updated again and
  /// again alternates between two addresses.
  Tensor new_tensor(Device device, const Allocator& allocate);

 private:
  friend class Turn;
  friend std::vector<std::shared_ptr<VariableValue>> snapshot(const VariableStates& variables);

  TensorType type_;
  std::string name_;
  std::shared_ptr<VariableValue> value_;
  /// Recursive, so that a callback that assigns during a run does not hang.
  std::recursive_mutex turn_;
  std::mutex pools_mutex_;
  std::vector<std::pair<Device, std::shared_ptr<BufferPool>>> pools_;
};

/// Their values at one moment: no commit is seen in part.
std::vector<std::shared_ptr<VariableValue>> snapshot(const VariableStates& variables);

/// The right to change some variables, each listed once. It waits for other Turns on any of them.
class Turn {
 public:
  /// The list has to outlive it.
  explicit Turn(const VariableStates& variables);

  /// Gives each its new value, all at one moment. The tensors are dense, and nothing else will
  /// write to them.
  void commit(std::span<const Tensor> values) const;

 private:
  const VariableStates& variables_;
  std::vector<std::unique_lock<std::recursive_mutex>> locks_;
};

}  // namespace muricea
