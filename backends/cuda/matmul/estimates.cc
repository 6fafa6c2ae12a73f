#include "muricea/backends/cuda/matmul/estimates.h"

#include <algorithm>

#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/matmul/tensor_launches.h"

namespace muricea::cuda {
namespace {

constexpr double kMatmulStartSeconds = 4e-6;
constexpr double kSecondKernelSeconds = 2e-6;

double terms_per_second(const MatmulRates& rates, const Matmul& matmul) {
  const double flops_per_term = kind_of(matmul.dtype) == Kind::complex ? 8 : 2;
  return rates.of(matmul.dtype, matmul.precision) / flops_per_term;
}

double narrow_result_bytes(const Matmul& matmul) {
  return static_cast<double>(byte_size(matmul.dtype, {matmul.batch.count(), matmul.m, matmul.n}));
}

// Tensor cores are so quick that memory often takes the time.
double memory_seconds(const Matmul& matmul, const DeviceSpeed& speed) {
  const auto operand_bytes = [&](const MatrixLayout& layout, std::int64_t lines) {
    return static_cast<double>(distinct_indices(matmul.batch, layout.batch)) *
           static_cast<double>(byte_size(matmul.dtype, {lines, matmul.k}));
  };
  return (operand_bytes(matmul.a, matmul.m) + operand_bytes(matmul.b, matmul.n) +
          narrow_result_bytes(matmul)) /
         speed.memory_bytes_per_second;
}

// Our tensor tiles' rate over cuBLAS's. Cards for data centres after Hopper reach their peak only
// with instructions of their own.
double tensor_share(int architecture) {
  constexpr int kBlackwellForDesktops = 120;
  if (architecture == kHopper) return 0.95;
  return architecture > kHopper && architecture < kBlackwellForDesktops ? 0.25 : 0.75;
}

}  // namespace

// A call of cuBLAS takes one batch axis, so the other axes are a loop of calls.
double blas_seconds(const Matmul& matmul, const DeviceSpeed& speed) {
  const std::int64_t calls =
      sub_shape(matmul.batch, 0, std::max(matmul.batch.rank() - 1, 0)).count();
  const auto results = static_cast<double>(matmul.batch.count() * matmul.m * matmul.n);
  const double start = kMatmulStartSeconds * static_cast<double>(calls);
  const double arithmetic =
      results * static_cast<double>(matmul.k) / terms_per_second(speed.library_matmul, matmul);
  if (!is_half(matmul.dtype)) return start + arithmetic;
  // Its quick kernels for 16 bits need rows that start at multiples of 16 bytes.
  constexpr double kUnalignedSlowdown = 5;
  return start +
         std::max(arithmetic * (alignment_of(matmul) < kOperandAlignment ? kUnalignedSlowdown : 1),
                  memory_seconds(matmul, speed));
}

// Tiles run in waves of one for each multiprocessor, and a partial wave takes as long as a full
// one.
double plain_seconds(const Matmul& matmul, const Blocking& blocking, int multiprocessors,
                     const DeviceSpeed& speed) {
  const std::int64_t tiles = matmul.batch.count() *
                             ceil_divide<std::int64_t>(matmul.m, blocking.rows) *
                             ceil_divide<std::int64_t>(matmul.n, blocking.columns);
  const auto results = static_cast<double>(round_up<std::int64_t>(tiles, multiprocessors) *
                                           blocking.rows * blocking.columns);
  return kMatmulStartSeconds +
         results * static_cast<double>(matmul.k) / terms_per_second(speed.plain_matmul, matmul);
}

double split_seconds(const Matmul& matmul, int multiprocessors, const DeviceSpeed& speed) {
  constexpr double kStartSeconds = 5e-6;
  constexpr double kTileSeconds = 5e-6;
  // Splitting reads the operands twice, and writes the parts once.
  constexpr double kPassesOverParts = 3;
  // Each term is three multiply-adds in f16. The main loop, which is priced without the start and
  // the end of a tile, runs above the rate of a whole matmul.
  constexpr double kFlopsPerTerm = 6;
  constexpr double kMainLoopGain = 1.155;
  const std::int64_t tiles =
      matmul.batch.count() * ceil_divide(matmul.m, kBand) * ceil_divide(matmul.n, kBand);
  const auto waves = static_cast<double>(ceil_divide<std::int64_t>(tiles, multiprocessors));
  const auto wave_terms = static_cast<double>(multiprocessors * kBand * kBand) *
                          static_cast<double>(round_up(matmul.k, kSplitDepth));
  const double main_loop = kFlopsPerTerm * wave_terms / (kMainLoopGain * speed.library_matmul.f16);
  return kStartSeconds + kPassesOverParts * part_bytes(matmul) / speed.memory_bytes_per_second +
         waves * (kTileSeconds + main_loop);
}

double tensor_seconds(const Matmul& matmul, int architecture, int multiprocessors,
                      const DeviceSpeed& speed) {
  constexpr std::int64_t kDepth = 64;
  // With a shorter sum, a tile takes as long as handing on its results does.
  constexpr std::int64_t kShortestSum = 192;
  const double terms =
      static_cast<double>(round_up<std::int64_t>(tensor_tile_count(matmul), multiprocessors) *
                          kTensorTileSide * kTensorTileSide) *
      static_cast<double>(std::max(round_up(matmul.k, kDepth), kShortestSum));
  // A term of 16-bit floats is two operations, and 8-bit integers are twice as quick.
  const double rate = tensor_share(architecture) * speed.library_matmul.f16 /
                      static_cast<double>(size_of(matmul.dtype));
  const auto repacked = static_cast<double>(repacked_bytes(matmul));
  const double repacking =
      repacked > 0 ? kSecondKernelSeconds + 2 * repacked / speed.memory_bytes_per_second : 0;
  return kMatmulStartSeconds + repacking + std::max(terms / rate, memory_seconds(matmul, speed));
}

// The epilogue of a block's last tile has no multiplications to hide behind. And the epilogue also
// runs on the parts of tiles that lie outside the matrix, in two warpgroups at a time.
double seconds_saved_by_merging(const MatmulStage& stage, int multiprocessors,
                                const DeviceSpeed& speed) {
  constexpr double kTileSecondsPerStep = 0.25e-6;
  const Matmul& matmul = stage.matmul;
  double bytes = narrow_result_bytes(matmul);
  for (const Traffic& each : traffic_of(stage.epilogue))
    bytes += static_cast<double>(each.count) * each.element_bytes;
  const std::int64_t full_tiles =
      matmul.batch.count() * matmul.m * matmul.n / (kTensorTileSide * kTensorTileSide);
  const double exposed_tiles =
      1 + static_cast<double>(tensor_tile_count(matmul) - full_tiles) / (2 * multiprocessors);
  return kSecondKernelSeconds + bytes / speed.memory_bytes_per_second -
         exposed_tiles * kTileSecondsPerStep * static_cast<double>(stage.epilogue.steps.size());
}

}  // namespace muricea::cuda
