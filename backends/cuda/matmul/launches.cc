#include "muricea/backends/cuda/matmul/launches.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "muricea/backends/cuda/codegen/epilogue.h"
#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/matmul/template_call.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/ir/blocking_rules.h"
#include "muricea/vm/plan.h"

namespace muricea::cuda {
namespace {

constexpr unsigned kPreparingThreads = 256;
constexpr unsigned kSplitThreads = 384;
constexpr std::int64_t kBlockBytes = kBand * kSplitDepth * 4;
// A split matmul holds three stages, each with a block of both operands and two barriers.
constexpr unsigned kSplitSharedBytes = 3 * (2 * kBlockBytes + 16);

// How many elements one aligned load can take.
int load_width(const Matmul& matmul, const OperandLines& lines) {
  const int width = std::min(4, kPackBytes / static_cast<int>(size_of(matmul.dtype)));
  const auto aligned = [width](std::int64_t index) { return index % width == 0; };
  const bool packed = aligned(lines.contiguous ? matmul.k : lines.count) &&
                      aligned(lines.layout.leading) && aligned(lines.layout.batch.offset) &&
                      std::ranges::all_of(lines.layout.batch.strides, aligned);
  return packed ? width : 1;
}

// Returns the two `Reading` types of plain_matmul.cuh, for a and b.
std::string readings(const Matmul& matmul, int sections = 1) {
  return join(lines_of(matmul, sections), ", ", [&](const OperandLines& lines) {
    return format("Reading<{}, {}>", lines.contiguous, load_width(matmul, lines));
  });
}

// A kernel cannot have both __launch_bounds__ and __maxnreg__, so a cap on registers also has to be
// low enough for the block to fit.
std::string register_bounds(const Blocking& blocking) {
  constexpr int kRegistersOfABlock = 65536;
  const int threads = threads_of(blocking);
  if (blocking.max_registers == 0) return launch_bounds(threads, 1);
  return format("__maxnreg__({})", std::min(blocking.max_registers, kRegistersOfABlock / threads));
}

// After a split matmul, the kernel skips the tiles that are already done.
MatmulLaunches::Launch plain_launch(const Matmul& matmul, const Epilogue& epilogue,
                                    const Blocking& blocking, bool after_split) {
  const std::string body = format(
      "  using Matmul = PlainMatmul<{}, Blocking<{}, {}, {}, {}, {}, {}, {}>, {}>;\n"
      "  const auto tile = Matmul::Order(args)[blockIdx.x];\n"
      "  {}Matmul::run(args, tile, all.epilogue);\n",
      matmul.dtype, blocking.rows, blocking.columns, blocking.depth, blocking.thread_rows,
      blocking.thread_columns, blocking.unroll != 0 ? blocking.unroll : blocking.depth,
      blocking.prefetch, readings(matmul), after_split ? "if (!parts_suffice(args, tile)) " : "");
  return {.source = matmul_source(after_split ? "matmul/split.cuh" : "matmul/plain_matmul.cuh",
                                  &epilogue, register_bounds(blocking), body),
          .blocks = matmul.batch.count() * ceil_divide<std::int64_t>(matmul.m, blocking.rows) *
                    ceil_divide<std::int64_t>(matmul.n, blocking.columns),
          .threads = static_cast<unsigned>(threads_of(blocking))};
}

Epilogue epilogue_in_packs_of(const MatmulStage& stage, int width) {
  return {stage, stage.matmul.n % width == 0 ? width : 1};
}

// The sizes of a block's work in sliced_matmul.cuh.
struct SlicedTile {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;

  // A tile's columns are shared out among a power of two of sections.
  std::int64_t count_in(const MatmulStage& stage) const {
    const Matmul& matmul = stage.matmul;
    const std::int64_t width = columns / std::bit_ceil(static_cast<unsigned>(stage.sections));
    return matmul.batch.count() * ceil_divide(matmul.m, rows) *
           ceil_divide(matmul.n / stage.sections, width);
  }
};

// A larger tile reuses more of its loads. So this is the largest of which most multiprocessors get
// one, and which is more than half full.
SlicedTile sliced_tile(const MatmulStage& stage, int multiprocessors) {
  constexpr SlicedTile kSmallest = {4, 16, 256};
  for (const SlicedTile tile :
       {SlicedTile{32, 32, 128}, {16, 32, 128}, {16, 16, 256}, {8, 16, 256}}) {
    if (2 * tile.count_in(stage) > multiprocessors && 2 * stage.matmul.m > tile.rows &&
        2 * round_up(stage.matmul.n, kSmallest.columns) > tile.columns) {
      return tile;
    }
  }
  return kSmallest;
}

// Returns a function that packs the parameter, for operands that are read where they lie.
auto binder(const MatmulStage& stage, const Epilogue& epilogue, const PartsLayout& parts = {}) {
  return [stage, epilogue, parts](const Operands& operands) {
    return pack_arguments(stage, {operands.inputs[stage.a], operands.inputs[stage.b]}, epilogue,
                          operands, parts);
  };
}

}  // namespace

MatmulLaunches plain_launches(const MatmulStage& stage, const Blocking& blocking) {
  const Matmul& matmul = stage.matmul;
  const Epilogue epilogue = epilogue_in_packs_of(
      stage, kPackBytes / static_cast<int>(size_of(compute_dtype(matmul.dtype))));
  return {.method = "tiles of " + describe(blocking),
          .launches = {plain_launch(matmul, epilogue, blocking, false)},
          .bind = binder(stage, epilogue)};
}

bool suits_slices(const Matmul& matmul) {
  // The kernel counts lines and their elements in 32 bits, and a grid's blocks in 31.
  constexpr std::int64_t kMost = std::int64_t{1} << 30;
  return matmul.dtype == f32 && matmul.k <= kMost &&
         matmul.batch.count() * matmul.m * matmul.n <= kMost;
}

MatmulLaunches sliced_launches(const MatmulStage& stage, int multiprocessors) {
  constexpr unsigned kThreads = 256;
  const SlicedTile tile = sliced_tile(stage, multiprocessors);
  const Epilogue epilogue(stage, 1);
  // Loads of single elements need more registers than two blocks on a multiprocessor can have.
  const bool is_packed = std::ranges::all_of(
      lines_of(stage.matmul, stage.sections),
      [&](const OperandLines& lines) { return load_width(stage.matmul, lines) > 1; });
  const std::string body = format(
      "  SlicedMatmul<{}, {}, {}, {}, {}, {}>::run(args, all.epilogue);\n", tile.rows, tile.columns,
      tile.depth, kThreads, stage.sections, readings(stage.matmul, stage.sections));
  return {.method = "sliced tiles",
          .launches = {{.source = matmul_source("matmul/sliced_matmul.cuh", &epilogue,
                                                launch_bounds(kThreads, is_packed ? 2 : 1), body),
                        .blocks = tile.count_in(stage),
                        .threads = kThreads}},
          .bind = binder(stage, epilogue)};
}

double part_bytes(const Matmul& matmul) {
  const std::int64_t lines = round_up(matmul.m, kBand) + round_up(matmul.n, kBand);
  return static_cast<double>(matmul.batch.count() * lines) *
         static_cast<double>(byte_size(f32, round_up(matmul.k, kSplitDepth)));
}

MatmulLaunches split_launches(const MatmulStage& stage, int multiprocessors) {
  const Matmul& matmul = stage.matmul;
  const Epilogue epilogue = epilogue_in_packs_of(stage, 2);
  constexpr std::int64_t kMostStretches = 16;
  constexpr std::int64_t kRangeBlocksPerMultiprocessor = 16;
  const std::int64_t blocks = ceil_divide(matmul.k, kSplitDepth);
  const std::array bands = {matmul.batch.count() * ceil_divide(matmul.m, kBand),
                            matmul.batch.count() * ceil_divide(matmul.n, kBand)};
  const std::int64_t all_bands = bands[0] + bands[1];
  const std::int64_t stretches =
      std::min({blocks, kMostStretches,
                ceil_divide(kRangeBlocksPerMultiprocessor * multiprocessors, all_bands)});

  PartsLayout parts = {.stretches = stretches};
  std::size_t scratch_bytes = 0;
  auto* offset = parts.offsets.begin();
  for (const std::int64_t count : bands) {
    for (const std::int64_t bytes_of_a_band :
         {stretches * kBand * 8, kBand * 4, std::int64_t{4}, blocks * kBlockBytes}) {
      *offset++ = scratch_bytes;
      scratch_bytes += round_up(static_cast<std::size_t>(count * bytes_of_a_band), kArenaAlignment);
    }
  }

  const auto preparing = [&](bool splits, std::int64_t along) {
    const std::string body = format("  admit_next_kernel();\n  prepare_parts<{}, {}>(args);\n",
                                    splits, readings(matmul));
    return MatmulLaunches::Launch{
        .source =
            matmul_source("matmul/split.cuh", nullptr, launch_bounds(kPreparingThreads, 4), body),
        .blocks = all_bands * along,
        .threads = kPreparingThreads};
  };
  const MatmulLaunches::Launch rest = plain_launch(matmul, epilogue, kLargeBlocks, true);
  const MatmulLaunches::Launch multiplying = {
      .source = matmul_source("matmul/split_matmul.cuh", &epilogue, launch_bounds(kSplitThreads, 1),
                              "  SplitMatmul::run(args, all.epilogue);\n"),
      .blocks = std::min<std::int64_t>(rest.blocks, multiprocessors),
      .threads = kSplitThreads,
      .shared_bytes = kSplitSharedBytes};
  return {.method = "split f32",
          .launches = {preparing(false, stretches), preparing(true, blocks), multiplying, rest},
          .main = 2,
          .scratch_bytes = scratch_bytes,
          .bind = binder(stage, epilogue, parts)};
}

}  // namespace muricea::cuda
