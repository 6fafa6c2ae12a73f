#include "muricea/backends/cuda/disk_cache.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <utility>

#include "muricea/core/atomic_file.h"
#include "muricea/core/error.h"
#include "muricea/core/log.h"
#include "muricea/core/text.h"

namespace muricea::cuda {
namespace {

// An entry is this line, the whole key and the value. With the key in it, two keys of one
// fingerprint only displace each other.
std::string first_line(std::string_view key, std::string_view value) {
  return format("muricea cache 1 {:016x} {:016x}\n", key.size(), fingerprint(value));
}

std::filesystem::path from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

std::uint64_t fingerprint(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

std::filesystem::path cache_folder() {
  if (auto chosen = from_environment("MURICEA_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const auto xdg = from_environment("XDG_CACHE_HOME"); xdg.is_absolute())
    return xdg / "muricea";
  const auto home = from_environment("HOME");
  return home.empty() ? home : home / ".cache" / "muricea";
}

DiskCache::DiskCache(const std::filesystem::path& folder, std::string_view section)
    : folder_(folder.empty() ? folder : folder / section) {}

std::filesystem::path DiskCache::entry(std::string_view key) const {
  return folder_ / format("{:016x}", fingerprint(key));
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream read;
  read << std::ifstream(entry(key), std::ios::binary).rdbuf();
  const std::string content = std::move(read).str();
  const std::size_t value_start = first_line(key, {}).size() + key.size();
  if (content.size() < value_start) return std::nullopt;
  std::string value = content.substr(value_start);
  if (!content.starts_with(first_line(key, value) + std::string(key))) return std::nullopt;
  return value;
}

bool DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return false;
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder_, reported_by_the_write);
  try {
    write_atomically(entry(key), {first_line(key, value), key, value});
    return true;
  } catch (const FileError& error) {
    log_message(LogLevel::info, format("the cache is not written: {}", error.what()));
    return false;
  }
}

}  // namespace muricea::cuda
