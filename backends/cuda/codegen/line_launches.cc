#include "muricea/backends/cuda/codegen/line_launches.h"

#include <utility>

#include "muricea/backends/cuda/codegen/source.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {

Instantiation instantiation(const TemplateCall& call) {
  const std::string_view function = call.path.substr(call.path.rfind('/') + 1);
  return {format(R"(#include "base/dependent_launch.cuh"
#include "{}.cuh"
using namespace mu;

extern "C" __global__ void __launch_bounds__({}, {}) {}(const __grid_constant__ {} args) {{
  await_earlier_kernels();
  {}<{}>(args);
}}
)",
                 call.path, call.threads, call.resident_blocks, kKernelName, call.arguments,
                 function, call.parameters),
          call.threads};
}

std::size_t LineLaunches::reserve(std::size_t bytes) {
  constexpr std::size_t kCacheLine = 128;
  return std::exchange(scratch_bytes, scratch_bytes + round_up(bytes, kCacheLine));
}

void LineLaunches::clear_from(std::size_t offset) {
  constexpr std::size_t kBytesPerThread = 16;
  const auto count = static_cast<std::int64_t>((scratch_bytes - offset) / kBytesPerThread);
  launches.push_back(
      {instantiation({"lines/clear", "ClearArguments", std::to_string(kLineThreads)}),
       ceil_divide<std::int64_t>(count, kLineThreads),
       [=](const Operands& x) { return ArgumentWords{word(x.scratch + offset), count}; }});
}

}  // namespace muricea::cuda
