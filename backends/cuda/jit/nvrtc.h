// Compiles CUDA source to machine code, through NVRTC and the disk cache. It needs no GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "muricea/backends/cuda/jit/disk_cache.h"

namespace muricea::cuda {

/// How much of CUDA C++ a source may use.
enum class Dialect : std::uint8_t {
  minimal,  ///< no textures and no device runtime, which spares NVRTC parsing their declarations
  full,     ///< everything, for a user's own kernel
};

struct Binary {
  /// CUBIN or PTX. The driver loads either.
  std::string image;
  /// False if it came from the cache.
  bool compiled;
};

/// Returns a text that identifies NVRTC's version and the templates. With a source and its options,
/// that determines a binary. Throws a DeviceError.
const std::string& toolchain();

/// Returns the newest architecture that NVRTC knows, up to the given one and to any that
/// MURICEA_CUDA_ARCHITECTURE names. Architectures are numbers such as 90 for sm_90. Throws a
/// DeviceError.
int compiled_architecture(int architecture);

/// Compiles a source, unless the cache has it. The result is CUBIN, since a driver that is older
/// than the compiler would refuse PTX. A card that NVRTC does not know must have a newer driver,
/// and so gets PTX for its `compiled_architecture`. Throws a DeviceError that quotes the compiler's
/// first error.
Binary build_kernel(const std::string& source, int architecture, const DiskCache& cache,
                    Dialect dialect = Dialect::minimal);
/// The image that `build_kernel` would give, if the cache has it. This compiles nothing.
std::optional<std::string> find_kernel(const std::string& source, int architecture,
                                       const DiskCache& cache, Dialect dialect);

}  // namespace muricea::cuda
