#include "muricea/backends/cuda/convolution/launch_writer.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "muricea/backends/cuda/codegen/source.h"
#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/matmul/template_call.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

// The sums have left their registers when the epilogue runs, so there is room for much.
constexpr std::size_t kMostFetchedBytes = 24;

}  // namespace

int width_of_packs(const MatmulStage& stage, std::int64_t run, int widest) {
  std::vector<Traffic> traffic = traffic_of(stage.epilogue);
  std::erase_if(traffic, [&stage](const Traffic& each) {
    return !each.is_store && each.count <= stage.matmul.n && each.element_bytes <= 4;
  });
  return static_cast<int>(std::gcd(run, std::min(widest, kPackBytes / largest_element(traffic))));
}

ConvolutionWriter::ConvolutionWriter(const MatmulStage& stage, const ConvolutionShares& shares,
                                     std::string config, int width)
    : epilogue_(Epilogue::fetching(stage, width, kMostFetchedBytes)),
      config_(std::move(config)),
      inputs_(source_and_other(stage)),
      results_(stage.matmul.m * stage.matmul.n),
      parts_(shares.parts),
      width_(width) {
  plan_.prefetches = true;
  plan_.bind = [problem = ConvolutionProblem(stage, shares),
                epilogue = epilogue_](const Operands& operands) {
    std::vector<std::uint64_t> words = problem.bind(operands);
    epilogue.arguments().append_to(words, operands, false);
    return words;
  };
}

void ConvolutionWriter::describe(const std::array<TiledArray, 2>& arrays) {
  plan_.tiled_arrays = [arrays, inputs = inputs_](const Operands& operands) {
    std::array<TiledArray, 2> placed = arrays;
    for (const std::size_t i : {0, 1}) placed[i].data = operands.inputs[inputs[i]];
    return placed;
  };
}

MatmulLaunches ConvolutionWriter::launches(const Kernel& kernel, const std::string& method) && {
  add(kernel);
  if (!kernel.finishes) {
    add(sum_of_parts());
    plan_.scratch_bytes = byte_size(f32, parts_ * results_);
  }
  plan_.method = parts_ > 1 ? format("{}, {} parts", method, parts_) : method;
  return std::move(plan_);
}

void ConvolutionWriter::add(const Kernel& kernel) {
  constexpr std::string_view kQualifiers = "\n    const __grid_constant__";
  std::string parameters =
      format("{} {}", kQualifiers,
             kernel.finishes ? "Finishing<Config, Epilogue> all" : "Problem<Config> problem");
  if (plan_.tiled_arrays && plan_.launches.empty())
    parameters += format(",{} hopper::OperandMaps maps", kQualifiers);
  Code code;
  // It starts while the kernel before still runs (dependent_launch.cuh).
  code.line("#define MU_MAY_ALIAS");
  code.line(format("#include \"convolution/{}\"", kernel.header));
  code.line("using namespace mu;\nusing namespace mu::convolution;\n");
  code.line(config_);
  if (kernel.finishes) code.line(epilogue_.source("Epilogue"));
  code.open(
      format("extern \"C\" __global__ void {} {}({})", kernel.attributes, kKernelName, parameters));
  if (kernel.finishes) code.line("const auto& [problem, epilogue] = all;");
  code.line(kernel.statement + ";");
  code.close();
  plan_.launches.push_back({code.text(), kernel.blocks, static_cast<unsigned>(kernel.threads),
                            static_cast<unsigned>(kernel.shared_bytes)});
}

// A thread has few loads in flight, so it gets few parts, unless there are threads enough.
ConvolutionWriter::Kernel ConvolutionWriter::sum_of_parts() const {
  constexpr int kThreads = 256;
  constexpr std::int64_t kFewParts = 16;
  constexpr std::int64_t kManyThreads = 1 << 16;
  const std::int64_t packs = results_ / width_;
  int sharers = 1;
  for (const int more : {8, 32}) {
    if (parts_ > kFewParts * sharers && packs * sharers < kManyThreads) sharers = more;
  }
  return {.header = "parts.cuh",
          .attributes = launch_bounds(kThreads, 1),
          .statement = format("add_parts<{}>(problem, epilogue)", sharers),
          .finishes = true,
          .blocks = ceil_divide<std::int64_t>(packs * sharers, kThreads),
          .threads = kThreads};
}

}  // namespace muricea::cuda
