#include "muricea/backends/cuda/product_choice.h"

#include <algorithm>

#include "muricea/backends/cuda/chain_launches.h"
#include "muricea/backends/cuda/tiling.h"

namespace muricea::cuda {
namespace {

constexpr int kSplitArchitecture = 90;
// Below this a plain loop is more accurate.
constexpr std::int64_t kShortestSplit = 256;
// The parts take as much memory as the operands, which must not be what fills the card.
constexpr double kMostPartBytes = 0x1p32;

// Both estimates are fitted to an H100, and lean towards cuBLAS.
double blas_seconds(const Product& product, int multiprocessors) {
  constexpr double kLaunch = 4e-6;
  constexpr double kTermsPerSecond = 2e11;
  const auto results = static_cast<double>(product.batch.count() * product.m * product.n);
  return kLaunch + results * static_cast<double>(product.k) / (kTermsPerSecond * multiprocessors);
}

double split_seconds(const Product& product, double part_bytes, int multiprocessors) {
  constexpr double kLaunches = 10e-6;
  // The operands are read twice, and written once.
  constexpr double kPartBytesPerSecond = 2.7e12 / 3;
  constexpr double kPerTile = 5e-6;
  constexpr double kPerBlock = 1.1e-6;
  const std::int64_t tiles =
      product.batch.count() * ceil_divide(product.m, kBand) * ceil_divide(product.n, kBand);
  const auto waves = static_cast<double>(ceil_divide<std::int64_t>(tiles, multiprocessors));
  const auto blocks = static_cast<double>(ceil_divide(product.k, kSplitDepth));
  return kLaunches + part_bytes / kPartBytesPerSecond + waves * (kPerTile + blocks * kPerBlock);
}

bool pays_to_split(const Product& product, int architecture, int multiprocessors) {
  if (product.dtype != f32 || product.precision != Precision::full ||
      architecture != kSplitArchitecture || product.k < kShortestSplit) {
    return false;
  }
  const std::int64_t lines = round_up(product.m, kBand) + round_up(product.n, kBand);
  const double part_bytes = static_cast<double>(product.batch.count() * lines) *
                            static_cast<double>(byte_size(f32, round_up(product.k, kSplitDepth)));
  return part_bytes <= kMostPartBytes && split_seconds(product, part_bytes, multiprocessors) <
                                             blas_seconds(product, multiprocessors);
}

// Tiles would be mostly empty, or too few for a long sum.
bool is_thin(const Product& product) {
  constexpr std::int64_t kShortestSide = 16;
  constexpr std::int64_t kResultsPerTerm = 16;
  return std::min(product.m, product.n) < kShortestSide ||
         product.batch.count() * product.m * product.n < kResultsPerTerm * product.k;
}

}  // namespace

std::vector<ProductMethod> product_methods(const Product& product, int architecture,
                                           int multiprocessors) {
  std::vector<ProductMethod> methods;
  if (suits_row_chain({{bare_stage(product)}})) methods.push_back(ProductMethod::rows);
  if (pays_to_split(product, architecture, multiprocessors))
    methods.push_back(ProductMethod::split);
  if (!is_exact(product.dtype)) methods.push_back(ProductMethod::blas);
  methods.push_back(is_thin(product) && as_fused(product) ? ProductMethod::fused
                                                          : ProductMethod::plain);
  return methods;
}

std::optional<ProductMethod> chain_method(const ProductChain& chain, int architecture,
                                          int multiprocessors) {
  // A tail is repeated for each of a thread's results, and its loads wait in registers.
  constexpr std::size_t kLongestTail = 32;
  const auto is_long = [](const ProductStage& stage) {
    return stage.tail.steps.size() > kLongestTail;
  };
  if (std::ranges::any_of(chain.stages, is_long)) return std::nullopt;
  if (suits_row_chain(chain)) return ProductMethod::rows;
  // A tail that reads or writes across the rows is better off with the transposing template.
  const ProductStage& stage = chain.stages[0];
  if (chain.stages.size() > 1 ||
      choose_tiling(stage.tail, multiprocessors).tiling.kind != Template::flat)
    return std::nullopt;
  const ProductMethod best = product_methods(stage.product, architecture, multiprocessors)[0];
  return best == ProductMethod::split || best == ProductMethod::plain ? std::optional(best)
                                                                      : std::nullopt;
}

ProductLaunches launches_by(ProductMethod method, const ProductChain& chain, int multiprocessors) {
  if (method == ProductMethod::rows) return chain_launches(chain);
  const ProductStage& stage = chain.stages[0];
  return method == ProductMethod::split
             ? split_launches(stage, multiprocessors)
             : plain_launches(stage, usual_blocking(stage.product, multiprocessors));
}

}  // namespace muricea::cuda
