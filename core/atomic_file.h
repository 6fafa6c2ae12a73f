#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace muricea {

/// Replaces the file with `parts`, one after another. Readers, a crash or a full disk see the old
/// file or the new one, never a piece. Throws a FileError that gives the system's reason.
void write_atomically(const std::filesystem::path& path,
                      const std::vector<std::string_view>& parts);

}  // namespace muricea
