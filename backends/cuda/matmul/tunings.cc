#include "muricea/backends/cuda/matmul/tunings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <sstream>
#include <string_view>
#include <utility>

#include "muricea/backends/cuda/jit/disk_cache.h"
#include "muricea/core/base/log.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

// In the order of MatmulMethod.
constexpr auto kMethodNames = std::to_array<std::string_view>(
    {"rows", "sliced", "split", "tensor", "plain", "fused", "blas", "blas_lt"});

// Tunings are small, and each cost the user some time, so none is ever deleted.
DiskCache tunings_on_disk() { return DiskCache(cache_folder(), "tunings", std::nullopt); }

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

std::string written(const MatmulVariant& variant) {
  std::string text(kMethodNames.at(static_cast<std::size_t>(variant.method)));
  for_each_number(variant, [&text](auto number) { text += format(" {:d}", number); });
  return text;
}

std::optional<Winners> parsed(const std::string& text) {
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  Winners winners;
  for (std::string name; words >> name;) {
    const auto* found = std::ranges::find(kMethodNames, name);
    if (found == kMethodNames.end()) return std::nullopt;
    winners.push_back({static_cast<MatmulMethod>(found - kMethodNames.begin())});
    for_each_number(winners.back(), [&words](auto& number) { words >> number; });
    if (!words) return std::nullopt;
  }
  return winners;
}

}  // namespace

std::string class_of(const Matmul& matmul) {
  const bool has_precision = real_dtype(matmul.dtype) == f32;
  return format("{} x {} x {} x {} {}, precision {}, transposed {:d}{:d}, aligned to {}{}{}{}",
                size_class(matmul.batch.count()), size_class(matmul.m), size_class(matmul.n),
                size_class(matmul.k), matmul.dtype,
                has_precision ? static_cast<int>(matmul.precision) : 0, matmul.a.transposed,
                matmul.b.transposed, alignment_of(matmul), can_split(matmul) ? ", may split" : "",
                matmul.batch.rank() > 1 ? ", nested" : "",
                matmul.wide_result ? ", to 32 bits" : "");
}

Tunings::Tunings(std::string gpu, std::function<std::string()> versions)
    : gpu_(std::move(gpu)), versions_(std::move(versions)) {}

std::string Tunings::key_of(const Matmul& matmul) const {
  return format("{}\n{}\n", gpu_, class_of(matmul));
}

// An entry has a line with the versions, and then a line for each winner.
std::optional<Winners> Tunings::find(const Matmul& matmul) const {
  const std::string key = key_of(matmul);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto kept = remembered_.find(key); kept != remembered_.end()) return kept->second;
  }
  const std::optional<std::string> entry = tunings_on_disk().find(key);
  if (!entry) return std::nullopt;
  const std::string current = versions_() + '\n';
  return entry->starts_with(current) ? parsed(entry->substr(current.size())) : std::nullopt;
}

void Tunings::store(const Matmul& matmul, const Winners& winners) {
  const std::string key = key_of(matmul);
  if (tunings_on_disk().store(key, format("{}\n{}\n", versions_(), join(winners, "\n", written)))) {
    const std::scoped_lock lock(mutex_);
    remembered_.erase(key);
    return;
  }
  log_message(
      LogLevel::warn,
      format("the cache folder \"{}\" cannot be written, so a tuning lasts only for this process",
             printable(cache_folder().string())));
  remember(matmul, winners);
}

void Tunings::remember(const Matmul& matmul, const Winners& winners) {
  const std::scoped_lock lock(mutex_);
  remembered_[key_of(matmul)] = winners;
}

}  // namespace muricea::cuda
