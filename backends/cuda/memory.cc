#include "muricea/backends/cuda/memory.h"

#include <algorithm>

#include "muricea/core/text.h"

namespace muricea::cuda {
namespace {

cudaPointerAttributes attributes_of(const Context& context, const void* pointer) {
  cudaPointerAttributes attributes{};
  context.check(cudaPointerGetAttributes(&attributes, pointer), "looking up a pointer");
  return attributes;
}

class DeviceBuffer : public Buffer {
 public:
  DeviceBuffer(const Context& context, void* data)
      : Buffer(static_cast<std::byte*>(data), context.device()), context_(context) {}

  void read(const std::byte* source, void* target, std::size_t bytes) const override {
    read_device(context_, source, target, bytes);
  }

  void write(const void* source, std::byte* target, std::size_t bytes) override {
    const Context::Scope scope(context_);
    context_.check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, context_.stream()),
                   "copying to the GPU");
    // Pageable memory has been staged by now, but pinned memory is read only when its turn comes.
    if (attributes_of(context_, source).type != cudaMemoryTypeUnregistered) context_.synchronize();
  }

  void wait() const override {
    const Context::Scope scope(context_);
    context_.synchronize();
  }

 protected:
  const Context& context() const { return context_; }

 private:
  const Context& context_;
};

class OwnedDeviceBuffer final : public DeviceBuffer {
 public:
  using DeviceBuffer::DeviceBuffer;

  // cudaFree waits for the work in flight.
  ~OwnedDeviceBuffer() override {
    context().release([this] { context().check(cudaFree(data()), "freeing device memory"); });
  }
};

}  // namespace

void read_device(const Context& context, const std::byte* source, void* target, std::size_t bytes) {
  const Context::Scope scope(context);
  context.check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, context.stream()),
                "copying from the GPU");
  context.synchronize();
}

std::shared_ptr<Buffer> allocate_device(const Context& context, std::size_t bytes) {
  const Context::Scope scope(context);
  void* data = nullptr;
  context.check(cudaMalloc(&data, std::max<std::size_t>(bytes, 1)),
                format("allocating {}", format_bytes(bytes)));
  return std::make_shared<OwnedDeviceBuffer>(context, data);
}

std::shared_ptr<Buffer> wrap_device(const Context& context, void* data) {
  const Context::Scope scope(context);
  if (data != nullptr) {
    const cudaPointerAttributes attributes = attributes_of(context, data);
    const bool elsewhere =
        attributes.type == cudaMemoryTypeDevice && attributes.device != context.device().index();
    if (attributes.devicePointer != data || attributes.type == cudaMemoryTypeUnregistered ||
        elsewhere) {
      fail<DeviceError>("borrow: the pointer is not to memory of {}", context.device());
    }
  }
  return std::make_shared<DeviceBuffer>(context, data);
}

}  // namespace muricea::cuda
