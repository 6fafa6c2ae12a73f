#include "muricea/backends/cuda/tunings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <sstream>
#include <string_view>
#include <utility>

#include "muricea/backends/cuda/disk_cache.h"
#include "muricea/core/text.h"

namespace muricea::cuda {
namespace {

// In the order of ProductMethod.
constexpr auto kMethodNames =
    std::to_array<std::string_view>({"rows", "split", "plain", "fused", "blas", "blas_lt"});

DiskCache tunings_on_disk() { return DiskCache(cache_folder(), "tunings"); }

std::int64_t size_class(std::int64_t size) {
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size)));
  return round_up(size, std::int64_t{1} << std::max(bits - 3, 0));
}

// Calls `visit` with each number of a variant's text, in order.
template <class Variant, class Visitor>
void for_each_number(Variant& variant, const Visitor& visit) {
  auto& [rows, columns, depth, thread_rows, thread_columns, unroll, prefetch, max_registers] =
      variant.blocking;
  for (auto* number :
       {&rows, &columns, &depth, &thread_rows, &thread_columns, &unroll, &max_registers}) {
    visit(*number);
  }
  visit(prefetch);
  for (auto& word : variant.algorithm) visit(word);
}

std::string written(const ProductVariant& variant) {
  std::string text(kMethodNames.at(static_cast<std::size_t>(variant.method)));
  for_each_number(variant, [&text](auto number) { text += format(" {:d}", number); });
  return text;
}

std::optional<ProductVariant> parsed(const std::string& text) {
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  std::string name;
  words >> name;
  const auto* found = std::ranges::find(kMethodNames, name);
  if (found == kMethodNames.end()) return std::nullopt;
  ProductVariant variant{static_cast<ProductMethod>(found - kMethodNames.begin())};
  for_each_number(variant, [&words](auto& number) { words >> number; });
  return words ? std::optional(variant) : std::nullopt;
}

}  // namespace

std::string class_of(const Product& product) {
  return format("{} x {} x {} x {} {}, precision {}, transposed {:d}{:d}, aligned to {}",
                size_class(product.batch.count()), size_class(product.m), size_class(product.n),
                size_class(product.k), product.dtype,
                real_dtype(product.dtype) == f32 ? static_cast<int>(product.precision) : 0,
                product.a.transposed, product.b.transposed, alignment_of(product));
}

Tunings::Tunings(std::string gpu, std::function<std::string()> versions)
    : gpu_(std::move(gpu)), versions_(std::move(versions)) {}

std::string Tunings::key_of(const Product& product) const {
  return format("{}\n{}\n", gpu_, class_of(product));
}

// An entry is a line of the versions, and one of the winner.
std::optional<ProductVariant> Tunings::find(const Product& product) const {
  const std::string key = key_of(product);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto kept = unwritten_.find(key); kept != unwritten_.end()) return kept->second;
  }
  const std::optional<std::string> entry = tunings_on_disk().find(key);
  if (!entry) return std::nullopt;
  const std::string current = versions_() + '\n';
  return entry->starts_with(current) ? parsed(entry->substr(current.size())) : std::nullopt;
}

void Tunings::store(const Product& product, const ProductVariant& winner) {
  const std::string key = key_of(product);
  const bool stored =
      tunings_on_disk().store(key, format("{}\n{}\n", versions_(), written(winner)));
  const std::scoped_lock lock(mutex_);
  unwritten_.erase(key);
  if (!stored) unwritten_.emplace(key, winner);
}

}  // namespace muricea::cuda
