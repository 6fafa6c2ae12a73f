#pragma once

#include <string_view>

#include "muricea/core/tensor_data.h"

namespace muricea {

/// A view of memory that the user owns, once its layout has been checked in the name of `caller`.
TensorData borrowed(std::string_view caller, void* data, const TensorType& type,
                    const Strides& strides, Device device);

}  // namespace muricea
