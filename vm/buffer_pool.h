#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "muricea/vm/backend.h"

namespace muricea {

/// Buffers of one size, for one output of a program. A result that its user has dropped comes
/// back, so a steady run allocates nothing and yet overwrites no result that is still held.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  explicit BufferPool(std::size_t bytes) : bytes_(bytes) {}

  /// The buffer may outlive the pool.
  std::shared_ptr<Buffer> take(Backend& backend, Counters& counters);

 private:
  void give_back(std::shared_ptr<Buffer> buffer);

  std::size_t bytes_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Buffer>> spare_;
};

}  // namespace muricea
