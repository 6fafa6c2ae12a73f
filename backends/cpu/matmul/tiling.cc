#include "muricea/backends/cpu/matmul/tiling.h"

#include <algorithm>

namespace muricea::cpu {
namespace {

// A tile's packed `b` stays in the second-level cache, and serves all of its rows.
constexpr std::int64_t kMostColumns = 256;
constexpr std::int64_t kMostRows = 1056;
constexpr std::int64_t kMostRowsBeforeAnEpilogue = 384;
// Tiles that share their packed `b` can be short, so that the threads finish together.
constexpr std::int64_t kMostRowsGoingDown = 96;
// A matmul with a smaller k is bound by its writes, which are quicker along the rows.
constexpr std::int64_t kLeastDepthGoingDown = 128;
constexpr std::int64_t kDeepestBytes = 1536;
// These are multiples of the register tile of every kernel.
constexpr std::int64_t kRowMultiple = 12;
constexpr std::int64_t kColumnMultiple = 64;
constexpr std::int64_t kLeastTermsPerTask = 1 << 18;

std::int64_t even_length(std::int64_t size, std::int64_t count, std::int64_t multiple) {
  return std::min(size, round_up(ceil_divide(size, count), multiple));
}

}  // namespace

std::int64_t MatmulTiling::parts_of(const Matmul& matmul) {
  constexpr std::int64_t kMostResults = 1 << 15;
  constexpr std::int64_t kShortestPart = 1024;
  constexpr std::int64_t kMostParts = 32;
  const bool is_deep =
      matmul.batch.count() * matmul.m * matmul.n <= kMostResults && matmul.k >= 4 * kShortestPart;
  return is_deep && (!is_narrow(matmul.dtype) || is_half(matmul.dtype))
             ? std::min(kMostParts, matmul.k / kShortestPart)
             : 1;
}

MatmulTiling::MatmulTiling(const Matmul& matmul, int threads, bool has_epilogue)
    : rows(matmul.m),
      columns(matmul.n),
      parts(parts_of(matmul)),
      part_length(ceil_divide(matmul.k, parts)),
      depth(even_length(
          part_length,
          ceil_divide<std::int64_t>(part_length, kDeepestBytes / static_cast<std::int64_t>(size_of(
                                                                     compute_dtype(matmul.dtype)))),
          16)),
      matrices(matmul.batch.count()) {
  // The rounding of a complex sum depends on its place in a tile, so those tiles must not depend on
  // the number of threads.
  constexpr std::int64_t kUsualThreads = 16;
  const std::int64_t sharers = kind_of(matmul.dtype) == Kind::complex ? kUsualThreads : threads;
  const auto cut = [&](std::int64_t down, std::int64_t across) {
    rows = even_length(matmul.m, down, kRowMultiple);
    columns = even_length(matmul.n, across, kColumnMultiple);
    tiles_down = ceil_divide(matmul.m, rows);
    tiles_across = ceil_divide(matmul.n, columns);
  };
  const bool is_wide_real = kind_of(matmul.dtype) == Kind::floating && !is_narrow(matmul.dtype);
  goes_down = is_wide_real && depth == part_length && matmul.m > kMostRowsBeforeAnEpilogue &&
              depth >= kLeastDepthGoingDown;
  const std::int64_t most_rows =
      is_wide_real && !has_epilogue ? kMostRows : kMostRowsBeforeAnEpilogue;
  std::int64_t down = ceil_divide(matmul.m, goes_down ? kMostRowsGoingDown : most_rows);
  std::int64_t across = ceil_divide(matmul.n, kMostColumns);
  cut(down, across);
  // Split further until the threads are evenly loaded. Narrower tiles are preferred, since they
  // pack no part of `b` twice.
  while (tile_count() < 4 * sharers && tile_count() % sharers != 0 &&
         rows * columns * part_length >= 2 * kLeastTermsPerTask) {
    if (columns > kColumnMultiple && 4 * columns > rows) {
      ++across;
    } else if (rows > kRowMultiple) {
      ++down;
    } else {
      break;
    }
    cut(down, across);
  }
  tiles_per_task = ceil_divide(kLeastTermsPerTask, rows * columns * part_length);
}

MatmulTiling::Tile MatmulTiling::tile(std::int64_t number) const {
  const std::int64_t matrix = number / (tiles_down * tiles_across);
  const std::int64_t down = (goes_down ? number : number / tiles_across) % tiles_down;
  const std::int64_t across = (goes_down ? number / tiles_down : number) % tiles_across;
  return {matrix / matrices, matrix % matrices, down * rows, across * columns};
}

}  // namespace muricea::cpu
