#pragma once

#include <memory>

#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// The process's one backend for that GPU, whether or not it exists. Nothing is started yet.
std::shared_ptr<Accelerator> backend(int index);

}  // namespace muricea::cuda
