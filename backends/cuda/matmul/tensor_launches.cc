#include "muricea/backends/cuda/matmul/tensor_launches.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/matmul/template_call.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/plan.h"

namespace muricea::cuda {
namespace {

constexpr int kMostTiledBatchAxes = 3;

std::int64_t pack_of(DType dtype) { return kPackBytes / static_cast<std::int64_t>(size_of(dtype)); }

// An operand's matrices, as they lie in memory.
struct StoredShape {
  std::int64_t rows;
  std::int64_t columns;
};

StoredShape stored_shape(const Matmul& matmul, const OperandLines& lines) {
  return lines.contiguous ? StoredShape{lines.count, matmul.k} : StoredShape{matmul.k, lines.count};
}

bool is_read_in_place(const Matmul& matmul, const OperandLines& lines) {
  const auto aligned = [&](std::int64_t index) { return index % pack_of(matmul.dtype) == 0; };
  const MatrixLayout& layout = lines.layout;
  return (lines.contiguous || is_half(matmul.dtype)) && aligned(layout.leading) &&
         aligned(layout.batch.offset) && std::ranges::all_of(layout.batch.strides, aligned);
}

struct RepackedOperand {
  MatrixLayout layout;
  Fused copy;
  std::size_t bytes;
};

// Pads the rows to whole packs. An operand of 8 bits is also turned, if its lines are not
// contiguous.
RepackedOperand repacked(const Matmul& matmul, const OperandLines& lines) {
  const MatrixLayout& given = lines.layout;
  const bool turns = !lines.contiguous && !is_half(matmul.dtype);
  const auto [rows, columns] =
      stored_shape(matmul, {given, lines.count, lines.contiguous || turns});
  const int rank = matmul.batch.rank();
  Shape space;
  for (int axis = 0; axis < rank; ++axis)
    space.push_back(given.batch.strides[axis] != 0 ? matmul.batch[axis] : 1);
  Shape padded = space;
  space.push_back(rows);
  space.push_back(columns);
  padded.push_back(rows);
  padded.push_back(round_up(columns, pack_of(matmul.dtype)));

  IndexMap from = given.batch;
  from.strides[rank] = turns ? 1 : given.leading;
  from.strides[rank + 1] = turns ? given.leading : 1;
  const IndexMap to = IndexMap::dense(padded);
  MatrixLayout layout = {to, given.transposed != turns, padded[-1]};
  layout.batch.strides[rank] = layout.batch.strides[rank + 1] = 0;
  return {layout, simplified(strided_copy(matmul.dtype, space, from, to)),
          round_up(byte_size(matmul.dtype, padded), kArenaAlignment)};
}

// Says where a launch finds a and b: among the inputs, or at an offset into the scratch.
struct OperandPlaces {
  std::array<int, 2> inputs;
  std::array<std::optional<std::size_t>, 2> in_scratch = {};

  std::array<const std::byte*, 2> operator()(const Operands& operands) const {
    const auto address = [&](std::size_t i) -> const std::byte* {
      return in_scratch[i] ? operands.scratch + *in_scratch[i] : operands.inputs[inputs[i]];
    };
    return {address(0), address(1)};
  }
};

// Adds the copies that the operands need to the plan, and gives the stage their layouts.
OperandPlaces repack_operands(MatmulStage& stage, MatmulLaunches& plan) {
  Matmul& matmul = stage.matmul;
  OperandPlaces places = {{stage.a, stage.b}};
  for (std::size_t i = 0; i < 2; ++i) {
    const OperandLines lines = lines_of(matmul)[i];
    if (is_read_in_place(matmul, lines)) continue;
    auto [layout, copy, bytes] = repacked(matmul, lines);
    (i == 0 ? matmul.a : matmul.b) = layout;
    places.in_scratch[i] = plan.scratch_bytes;
    plan.repackings.push_back({std::move(copy), places.inputs[i], plan.scratch_bytes});
    plan.scratch_bytes += bytes;
  }
  return places;
}

TiledArray tiled_array(const Matmul& matmul, const OperandLines& lines, const std::byte* data) {
  constexpr int kPanelRows = 64;
  const MatrixLayout& layout = lines.layout;
  const auto [rows, columns] = stored_shape(matmul, lines);
  TiledArray array = {data + byte_size(matmul.dtype, layout.batch.offset),
                      matmul.dtype,
                      columns,
                      {{{rows, layout.leading}}},
                      kPanelRows};
  const int rank = matmul.batch.rank();
  for (int axis = 0; axis < rank; ++axis)
    array.axes[rank - axis] = {matmul.batch[axis], layout.batch.strides[axis]};
  return array;
}

// The widest pack that stays within a row, and within 16 bytes in every array.
int pack_width(const MatmulStage& stage) {
  constexpr int kWidest = 8;
  int width = std::min(kWidest, kPackBytes / largest_element(traffic_of(stage.epilogue)));
  while (stage.matmul.n / stage.sections % width != 0) width /= 2;
  return width;
}

// The arguments of both templates.
std::string template_arguments(const MatmulStage& stage, unsigned shared_bytes) {
  const auto [a, b] = lines_of(stage.matmul);
  return format("{}, {}, {}, {}, {}", stage.matmul.dtype, !a.contiguous, !b.contiguous,
                stage.sections, shared_bytes);
}

MatmulLaunches::Launch mma_launch(const MatmulStage& stage, const Epilogue& epilogue) {
  constexpr unsigned kThreads = 128;
  // Four stages, each with a line of 80 bytes for each row and column of the tile.
  constexpr unsigned kSharedBytes = 4 * (2 * kTensorTileSide * 80);
  return {.source = matmul_source("matmul/mma_matmul.cuh", &epilogue, launch_bounds(kThreads, 2),
                                  format("  MmaMatmul<{}>::run(args, all.epilogue);\n",
                                         template_arguments(stage, kSharedBytes))),
          .blocks = tensor_tile_count(stage.matmul),
          .threads = kThreads,
          .shared_bytes = kSharedBytes};
}

MatmulLaunches::Launch wgmma_launch(const MatmulStage& stage, const Epilogue& epilogue,
                                    int multiprocessors) {
  constexpr unsigned kThreads = 384;
  // The staging of eight warps, the stages, and their barriers.
  constexpr unsigned kSharedBytes = (16 + 192) * 1024 + 256;
  const std::string body = format("  WgmmaMatmul<{}>::run(args, maps, all.epilogue);\n",
                                  template_arguments(stage, kSharedBytes));
  return {.source = matmul_source("matmul/wgmma_matmul.cuh", &epilogue, launch_bounds(kThreads, 1),
                                  body, "hopper::OperandMaps maps"),
          .blocks = std::min<std::int64_t>(tensor_tile_count(stage.matmul), multiprocessors),
          .threads = kThreads,
          .shared_bytes = kSharedBytes};
}

}  // namespace

std::int64_t tensor_tile_count(const Matmul& matmul) {
  return matmul.batch.count() * ceil_divide(matmul.m, kTensorTileSide) *
         ceil_divide(matmul.n, kTensorTileSide);
}

bool suits_tensor_cores(const Matmul& matmul, int architecture) {
  constexpr int kOldestArchitecture = 80;
  // The kernels count lines, terms and tiles in 32 bits.
  constexpr std::int64_t kMost = std::int64_t{1} << 30;
  return architecture >= kOldestArchitecture &&
         (is_half(matmul.dtype) || matmul.dtype == i8 || matmul.dtype == u8) &&
         matmul.batch.rank() <= kMostTiledBatchAxes &&
         std::max({matmul.m, matmul.n, matmul.k, tensor_tile_count(matmul)}) <= kMost;
}

bool tensor_tiles_take_sections(const MatmulStage& stage) {
  const Matmul& matmul = stage.matmul;
  return stage.sections == 1 || (stage.sections == 2 && matmul.n / 2 % pack_of(matmul.dtype) == 0);
}

std::size_t repacked_bytes(const Matmul& matmul) {
  std::size_t bytes = 0;
  for (const OperandLines& lines : lines_of(matmul))
    bytes += is_read_in_place(matmul, lines) ? 0 : repacked(matmul, lines).bytes;
  return bytes;
}

MatmulLaunches tensor_launches(const MatmulStage& given, int architecture, int multiprocessors) {
  const bool on_hopper = architecture == kHopper;
  MatmulLaunches plan = {.method = on_hopper ? "wgmma tiles" : "mma tiles"};
  MatmulStage stage = given;
  const OperandPlaces places = repack_operands(stage, plan);
  // What is fetched waits beside the sums, and the values of the piece before.
  constexpr std::size_t kMostFetchedBytes = 8;
  const Epilogue epilogue = Epilogue::fetching(stage, pack_width(stage), kMostFetchedBytes);
  plan.launches = {on_hopper ? wgmma_launch(stage, epilogue, multiprocessors)
                             : mma_launch(stage, epilogue)};
  plan.bind = [stage, places, epilogue](const Operands& operands) {
    return pack_arguments(stage, places(operands), epilogue, operands);
  };
  if (!on_hopper) return plan;
  plan.tiled_arrays = [matmul = stage.matmul, places](const Operands& operands) {
    const auto [a, b] = lines_of(matmul);
    const std::array addresses = places(operands);
    return std::array{tiled_array(matmul, a, addresses[0]), tiled_array(matmul, b, addresses[1])};
  };
  return plan;
}

}  // namespace muricea::cuda
