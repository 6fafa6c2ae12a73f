#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace muricea {

/// Lays out a zip archive of stored members without copying their data. It always uses zip64, so
/// that large archives take the same path as small ones, and no clock, so that saves repeat.
class ZipWriter {
 public:
  /// The member holds `head` and then `data`, which has to outlive the writer.
  void add(const std::string& name, std::string head, std::string_view data);

  /// The archive in parts, which refer to the writer.
  const std::vector<std::string_view>& finish();

 private:
  void append(std::string bytes);

  std::deque<std::string> owned_;
  std::vector<std::string_view> parts_;
  std::string directory_;
  std::uint64_t members_ = 0;
  std::uint64_t offset_ = 0;
};

}  // namespace muricea
