#include "muricea/core/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "muricea/core/error.h"
#include "muricea/core/text.h"

namespace muricea {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

class HostBuffer : public Buffer {
 public:
  explicit HostBuffer(void* data) : Buffer(static_cast<std::byte*>(data), Device::cpu()) {}

  void read(const std::byte* source, void* target, std::size_t bytes) const override {
    std::memcpy(target, source, bytes);
  }
  void write(const void* source, std::byte* target, std::size_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void wait() const override {}
};

class OwnedHostBuffer final : public HostBuffer {
 public:
  using HostBuffer::HostBuffer;
  ~OwnedHostBuffer() override { std::free(data()); }
};

}  // namespace

DeferredChecks Buffer::checks() const {
  const std::scoped_lock lock(mutex_);
  return checks_;
}

void Buffer::set_checks(DeferredChecks checks) {
  const std::scoped_lock lock(mutex_);
  checks_ = std::move(checks);
}

void Buffer::verify() const {
  for (const auto& check : checks()) check->verify();
}

std::shared_ptr<Buffer> allocate_host(std::size_t bytes) {
  const bool large = bytes >= 2 * kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, large ? kHugePage : kCacheLine, std::max<std::size_t>(bytes, 1)) != 0) {
    fail<MemoryError>("cannot allocate {} of host memory", format_bytes(bytes));
  }
  // With small pages, first touching a large buffer costs more than computing it.
  if (large) madvise(data, bytes, MADV_HUGEPAGE);
  return std::make_shared<OwnedHostBuffer>(data);
}

std::shared_ptr<Buffer> wrap_host(void* data) { return std::make_shared<HostBuffer>(data); }

}  // namespace muricea
