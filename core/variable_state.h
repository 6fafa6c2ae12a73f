// The internal representation of a Variable. An update or an assignment usually replaces its value.
// Readers then never wait for the writer, and a run that fails has nothing to undo. A run may
// instead write a value in place if nobody else is reading it, and then keeps new readers out until
// it ends.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "muricea/core/base/idle_memory.h"
#include "muricea/core/buffer_pool.h"
#include "muricea/core/tensor.h"

namespace muricea {

class VariableState;
class VariableValue;
using VariableValues = std::vector<std::shared_ptr<VariableValue>>;
using VariableStates = std::vector<std::shared_ptr<VariableState>>;

/// One version of a Variable's value, as dense copies on the devices that have needed it.
class VariableValue {
 public:
  explicit VariableValue(Tensor first) : first_(std::move(first)) {}

  /// The original tensor, on the device where it was made.
  const Tensor& first() const { return first_; }
  Device origin() const { return first_.device(); }
  /// How often the Variable had been changed when it got this value. Unlike the object's address,
  /// it also tells apart the values before and after a write in place.
  std::uint64_t version() const { return version_; }
  /// Returns the copy on `device`. The first call for a device makes that copy, in memory from the
  /// owner's pool, and sets `copied`.
  Tensor on(Device device, VariableState& owner, const Allocator& allocate, bool& copied);
  /// Returns a new host copy that nothing else refers to.
  Tensor read(const VariableState& owner) const;
  /// Drops all copies but that on `device`, once that one has been written in place.
  void keep_only(Device device);

 private:
  friend class VariableGroup;
  friend class VariableState;

  Tensor best_source() const;

  Tensor first_;
  std::uint64_t version_ = 0;
  mutable std::mutex mutex_;
  std::vector<Tensor> copies_;
};

/// What a Variable is loaded with when a checkpoint has no tensor under its name.
struct StandIn {
  /// The name of the tensor to load instead. If it is empty, the Variable is set to zeros.
  std::string name = {};
};

/// The state that all copies of a Variable share: its type, its name and its current value.
class VariableState {
 public:
  /// Takes a dense tensor that nothing else refers to.
  VariableState(Tensor value, std::string name);
  /// Puts off the first value until it is needed, which it never is if it is replaced before. The
  /// function returns such a tensor. Several threads may call it, and must get the same values.
  VariableState(TensorType type, std::function<Tensor()> first_value, std::string name);
  VariableState(const VariableState&) = delete;
  VariableState& operator=(const VariableState&) = delete;
  ~VariableState();

  const TensorType& type() const { return type_; }
  const std::string& name() const { return name_; }
  /// Returns text such as "the Variable w f32[2,3]", for error messages.
  std::string description() const;

  /// Computes the first value if it was put off, and there is still no other.
  void require_value();

  /// Without a stand-in, a checkpoint must contain the Variable. Whoever creates the Variable sets
  /// it, before sharing the Variable with other threads.
  const std::optional<StandIn>& stand_in() const { return stand_in_; }
  void set_stand_in(StandIn stand_in) { stand_in_ = std::move(stand_in); }

  /// Returns memory for the next value; the caller must hold the write lock. The previous value's
  /// memory is reused if nobody reads it any more, so a Variable that is updated repeatedly
  /// alternates between two addresses.
  std::shared_ptr<VariableValue> new_value(Device device, const Allocator& allocate);
  void forget_previous() { previous_.reset(); }
  /// Whether the caller's snapshot is the value's only reader, and no other is waiting. The caller
  /// must have excluded readers.
  bool has_no_other_reader() const;
  /// These count the plans that update the Variable. The spare memory is freed when the last of
  /// them goes.
  void add_updater() { ++updaters_; }
  void remove_updater() noexcept;

 private:
  friend class VariableGroup;
  friend class VariableValue;
  friend void copy_variables_to_host() noexcept;

  void enlist();
  std::shared_ptr<BufferPool> pool_on(Device device);
  Tensor new_tensor(Device device, const Allocator& allocate);
  bool give_back(Device device);

  TensorType type_;
  std::string name_;
  std::optional<StandIn> stand_in_;
  /// Guards `value_`. It is held only while that pointer is copied or swapped, or for a run that
  /// writes in place.
  std::mutex value_mutex_;
  /// While a reader waits for that mutex, writers copy, so that they cannot starve it.
  std::atomic<int> waiting_readers_ = 0;
  /// It is null while `lacks_value_`, which can be read without the mutex.
  std::shared_ptr<VariableValue> value_;
  std::uint64_t commits_ = 0;
  std::atomic<bool> lacks_value_ = true;
  std::function<Tensor()> first_value_;
  std::shared_ptr<VariableValue> previous_;
  /// The write lock. It is recursive, so that a callback that assigns to the Variable during a run
  /// does not deadlock.
  std::recursive_mutex write_mutex_;
  std::mutex pools_mutex_;
  std::vector<std::pair<Device, std::shared_ptr<BufferPool>>> pools_;
  std::atomic<int> updaters_ = 0;
  /// Only a large Variable registers its spare memory as idle.
  std::optional<IdleMemory> idle_memory_;
};

/// A set of Variables that are read or changed together. Once constructed, a group of Variables
/// that have values allocates nothing. It contends only with groups that share one of them.
class VariableGroup {
 public:
  /// A group that is only read may have null entries, whose values are null.
  explicit VariableGroup(VariableStates variables);

  /// Takes a consistent snapshot of the values, in which no commit is seen in part.
  void snapshot(VariableValues& values) const;

  /// Takes or releases the write lock of every Variable in the group.
  void lock() const;
  void unlock() const;
  /// Between these two, no snapshot can be taken of any Variable in the group.
  void exclude_readers() const;
  void admit_readers() const;
  /// Gives all Variables their new values, admits readers, and empties `values`. The caller must
  /// hold the write lock and have excluded readers. A value that was written in place may be the
  /// old one.
  void commit(VariableValues& values) const;

 private:
  VariableStates variables_;
  /// Every thread takes the locks in address order, which rules out deadlock.
  std::vector<VariableState*> by_address_;
};

/// Gives every existing Variable a copy on the host, where possible. This is called when a device
/// is about to shut down, since the program may still want to save them.
void copy_variables_to_host() noexcept;

/// Returns a consistent snapshot of the Variables' values.
VariableValues snapshot(const VariableStates& variables);
/// Takes the write lock and commits the values. They must be dense tensors that nothing else refers
/// to.
void assign(const VariableStates& variables, std::span<const Tensor> values);

}  // namespace muricea
