// Moving whole tensors, of any strides, between and within devices.
#pragma once

#include "muricea/core/buffer_pool.h"
#include "muricea/vm/backend.h"

namespace muricea {

/// Whether the backend's kernels can use the tensor where it lies.
bool usable_in_place(const Tensor& tensor, const Backend& backend);

/// Copies between tensors of one type. A copy within the accelerator stays there.
void copy_tensor(const Tensor& from, const Tensor& to, Accelerator& accelerator,
                 Counters& counters);

/// It counts the allocations that are on an accelerator.
Allocator allocator(Backend& backend, Counters& counters);

}  // namespace muricea
