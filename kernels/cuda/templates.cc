#include "muricea/kernels/cuda/templates.h"

#include <array>

namespace muricea::cuda {

std::span<const TemplateFile> template_files() {
  static constexpr auto kFiles = std::to_array<TemplateFile>({
#include "muricea/kernels/cuda/embedded.inc"
  });
  return kFiles;
}

}  // namespace muricea::cuda
