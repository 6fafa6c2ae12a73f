#include "muricea/backends/cuda/codegen/batches.h"

#include <bit>
#include <map>
#include <optional>
#include <utility>

#include "muricea/backends/cuda/codegen/source.h"

namespace muricea::cuda {
namespace {

constexpr std::size_t kMostBatchedPieces = 32;
// This is well below the 32,764 bytes that a kernel's parameters may take.
constexpr std::size_t kMostArgumentWords = 3072;

// Every layer of the grid is as large as the largest piece needs, so a large piece is batched only
// with others of about its size. Returns nothing for a piece that needs a launch of its own.
std::optional<int> size_class(const Tiling& tiling) {
  constexpr std::int64_t kMostSmallBlocks = 512;
  constexpr std::int64_t kMostBlocksUnlessFlat = 2048;
  if (tiling.parts > 1) return std::nullopt;
  if (tiling.kind != Template::flat)
    return tiling.blocks <= kMostBlocksUnlessFlat ? std::optional(0) : std::nullopt;
  if (tiling.blocks <= kMostSmallBlocks) return 0;
  return std::bit_width(static_cast<std::uint64_t>(tiling.blocks));
}

bool has_room_for_another(const Batch& batch) {
  const std::size_t capacity = std::bit_ceil(batch.pieces.size() + 1);
  return capacity <= kMostBatchedPieces &&
         capacity * (batch.pieces[0].arguments.size() + 1) <= kMostArgumentWords;
}

// Each step is unrolled over a thread's points, and steps on wide values take more instructions.
double compile_seconds(const Tiled& tiled) {
  constexpr double kLeastSeconds = 0.04;
  constexpr double kSecondsPerByte = 0.04e-3;
  const Tiling& tiling = tiled.tiling;
  const int points = tiling.width * tiling.packs * tiling.stencil.planes * tiling.stencil.strips;
  const std::int64_t bytes = std::ssize(tiled.fused.steps) * points * tiled.fused.widest_value();
  return kLeastSeconds + kSecondsPerByte * static_cast<double>(bytes);
}

}  // namespace

std::vector<std::uint64_t> Batch::bind(const Operands& operands, bool combining) const {
  std::vector<std::uint64_t> words;
  if (capacity > 1) {
    for (const Piece& piece : pieces)
      words.push_back(static_cast<std::uint64_t>(piece.tiling.blocks));
    words.resize(capacity);
  }
  const std::size_t total = words.size() + capacity * pieces[0].arguments.size();
  words.reserve(total);
  for (const Piece& piece : pieces) piece.arguments.append_to(words, operands, combining);
  words.resize(total);
  return words;
}

std::vector<Batch> make_batches(std::span<const Fused> pieces, int multiprocessors) {
  std::vector<Batch> batches;
  std::vector<Tiled> patterns;
  std::map<std::pair<int, std::string>, std::size_t> open;
  for (const Fused& fused : pieces) {
    Tiled tiled = choose_tiling(fused, multiprocessors);
    const Piece piece{tiled.tiling, Arguments(tiled)};
    const std::string source = kernel_source(tiled, piece.arguments, 1);
    if (const std::optional<int> size = size_class(piece.tiling)) {
      const std::pair kind(*size, source);
      if (open.contains(kind) && has_room_for_another(batches[open[kind]])) {
        batches[open[kind]].pieces.push_back(piece);
        continue;
      }
      open[kind] = batches.size();
    }
    batches.push_back({source, {piece}});
    patterns.push_back(std::move(tiled));
  }
  for (std::size_t i = 0; i < batches.size(); ++i) {
    Batch& batch = batches[i];
    batch.compile_seconds = compile_seconds(patterns[i]);
    batch.capacity = std::bit_ceil(batch.pieces.size());
    if (batch.capacity == 1) continue;
    batch.source = kernel_source(patterns[i], batch.pieces[0].arguments, batch.capacity);
  }
  return batches;
}

}  // namespace muricea::cuda
