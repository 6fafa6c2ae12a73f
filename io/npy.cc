#include "muricea/io/npy.h"

#include "muricea/core/tensor_data.h"
#include "muricea/io/npy_format.h"

namespace muricea {

Tensor load_npy(const std::filesystem::path& path) {
  Tensor tensor;
  with_source("load_npy", path, [&tensor](const Source& source) { tensor = read_npy(source); });
  return tensor;
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const std::string preamble = npy_preamble({tensor.dtype(), tensor.shape()}, "save_npy:");
  const Tensor dense = dense_on_host(tensor);
  save_parts("save_npy", path, {preamble, raw_bytes(dense)});
}

}  // namespace muricea
