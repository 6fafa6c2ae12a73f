// From source to machine code, through NVRTC and the disk cache. It needs no GPU.
#pragma once

#include <string>

#include "muricea/backends/cuda/disk_cache.h"

namespace muricea::cuda {

struct Binary {
  std::string cubin;
  /// False if it came from the cache.
  bool compiled;
};

/// All that decides a binary, besides its source and architecture. Throws a DeviceError.
const std::string& toolchain();

/// `architecture` is such as 90 for sm_90. The result is CUBIN rather than PTX, which a driver
/// older than the compiler would refuse. Throws a DeviceError with the compiler's first complaint.
Binary build_kernel(const std::string& source, int architecture, const DiskCache& cache);

}  // namespace muricea::cuda
