// Files that hold several tensors by name. Tensors load row-major on the host, and may be saved
// from any strides and device. A crash or a full disk during a save leaves the old file intact.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "muricea/core/tensor.h"

#pragma GCC visibility push(default)
namespace muricea {

/// Reads what `numpy.savez` and `savez_compressed` write. A member that no tensor can hold, such as
/// an array of strings, is skipped with a warning that names it.
std::map<std::string, Tensor> load_npz(const std::filesystem::path& path);

/// Writes without compression, as `numpy.savez` does. NumPy has no bf16, so that is a TypeError.
void save_npz(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors);

/// Reads one file, or all the shards that an index such as model.safetensors.index.json lists. A
/// tied weight appears under each of its names, as one tensor. Floats of 8 bits or fewer are
/// widened exactly: F8_E8M0 to bf16, and the others to f16.
std::map<std::string, Tensor> load_safetensors(const std::filesystem::path& path);
/// Reads only the tensor of that name, so that a model can be converted a weight at a time.
Tensor load_safetensors(const std::filesystem::path& path, const std::string& name);

/// Writes one file. The format has no c128, so that is a TypeError. Names have to be UTF-8.
void save_safetensors(const std::filesystem::path& path,
                      const std::map<std::string, Tensor>& tensors);

}  // namespace muricea
#pragma GCC visibility pop
