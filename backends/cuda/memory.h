#pragma once

#include <memory>

#include "muricea/backends/cuda/context.h"
#include "muricea/core/buffer.h"

namespace muricea::cuda {

std::shared_ptr<Buffer> allocate_device(const Context& context, std::size_t bytes);

/// Device memory that the caller owns. Throws a DeviceError if the GPU cannot reach it.
std::shared_ptr<Buffer> wrap_device(const Context& context, void* data);

/// Waits for the work before it.
void read_device(const Context& context, const std::byte* source, void* target, std::size_t bytes);

}  // namespace muricea::cuda
