#include "muricea/backends/cuda/convolution/tile_launches.h"

#include <array>
#include <numeric>
#include <string>
#include <utility>

#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/convolution/launch_writer.h"
#include "muricea/backends/cuda/convolution/tensor_maps.h"
#include "muricea/backends/cuda/matmul/template_call.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

struct EngineNames {
  std::string_view method;
  std::string_view pipeline;
};

constexpr auto kEngineNames = std::to_array<EngineNames>({
    {"wgmma", "ThreadPipeline<Config, WgmmaEngine<Config>>"},
    {"TMA and wgmma", "TmaPipeline<Config>"},
    {"mma", "ThreadPipeline<Config, MmaEngine<Config>>"},
    {"plain", "ThreadPipeline<Config, PlainEngine<Config>>"},
});

// A pointwise convolution has no use for coordinates, so all its positions become one line.
Convolution flattened(Convolution c) {
  if (!c.is_pointwise()) return c;
  c.lengths = c.places = {std::exchange(c.batch, 1) * c.places.count()};
  c.kernel = {1};
  c.stride = c.dilation = {1};
  c.before = {0};
  return c;
}

// Whether a tile may get a NaN that the definition does not have: from a window that is guarded,
// from the zeros round y or between merged groups, or from an infinity in the parts of tf32.
bool has_to_mend(const Convolution& c, ConvolutionEngine engine) {
  if (c.is_guarded || (c.dtype == f32 && engine == ConvolutionEngine::mma)) return true;
  if (gives_w(c)) return false;
  return c.channels_last.value().merged > 1 || (gives_x(c) && !c.is_pointwise());
}

std::string tile_config(const Convolution& c, const ConvolutionTiling& tiling) {
  const auto [inputs, outputs, merged] = c.channels_last.value();
  const auto pack_bytes = [&c](std::int64_t channels) {
    return std::gcd(std::size_t{kPackBytes}, byte_size(c.dtype, channels));
  };
  Code code;
  open_config(c, code);
  code.line(format("static constexpr int kRows = {}, kColumns = {}, kThreads = {}, kStages = {};",
                   tiling.rows, tiling.columns, tiling.threads, tiling.stages));
  code.line(format("static constexpr int kClusterSize = {}, kInputBytes = {}, kOutputBytes = {};",
                   tiling.is_cluster ? tiling.parts : 1, pack_bytes(inputs), pack_bytes(outputs)));
  code.line(format("static constexpr bool kMends = {}, kIsMerged = {}, kIsPointwise = {};",
                   has_to_mend(c, tiling.engine), merged > 1, c.is_pointwise()));
  code.close(";");
  return code.text();
}

}  // namespace

MatmulLaunches tile_launches(const MatmulStage& given, const ConvolutionTiling& tiling,
                             int architecture) {
  MatmulStage stage = given;
  const Convolution& c = stage.convolution.emplace(flattened(given.convolution.value()));
  const ImplicitMatmul matmul(c);
  const ConvolutionShares shares = {
      .windows_along = matmul.windows_along,
      .windows = matmul.windows,
      .across = ceil_divide<std::int64_t>(matmul.columns, tiling.columns),
      .parts = tiling.parts,
      .part_steps = ceil_divide(matmul.steps, tiling.parts)};
  const bool finishes = tiling.parts == 1 || tiling.is_cluster;
  // The weight's gradient has results only within each of the groups that were merged.
  const std::int64_t runs = gives_w(c) ? c.channels_last.value().merged : 1;
  const int width = width_of_packs(stage, matmul.columns / runs, finishes ? 8 : 4);

  ConvolutionWriter writer(stage, shares, tile_config(c, tiling), width);
  const bool by_tma = tiling.engine == ConvolutionEngine::tma;
  if (by_tma) writer.describe(tiled_operands(c, tiling.rows, tiling.columns));
  std::string attributes = launch_bounds(tiling.threads, tiling.resident_blocks(c, architecture));
  if (tiling.is_cluster) attributes += format(" __cluster_dims__({}, 1, 1)", tiling.parts);
  const auto& [method, pipeline] = kEngineNames[static_cast<std::size_t>(tiling.engine)];
  const std::string epilogue =
      finishes ? "epilogue"
               : format("PartWriter<{}>(problem, blockIdx.x % u32(problem.parts.size))", width);
  return std::move(writer).launches(
      {.header = "tiles.cuh",
       .attributes = std::move(attributes),
       .statement = format("Tiles<Config, {}>::run(problem, {}{})", pipeline, epilogue,
                           by_tma ? ", maps" : ""),
       .finishes = finishes,
       .blocks = tiling.tiles(matmul) * tiling.parts,
       .threads = tiling.threads,
       .shared_bytes = tiling.shared_bytes(c)},
      format("{} tiles of {} x {}", method, tiling.rows, tiling.columns));
}

}  // namespace muricea::cuda
