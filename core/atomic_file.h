#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace muricea {

/// Replaces the file with `parts`, one after another. Readers, a crash or a full disk see the old
/// file or the new one, never a piece. Throws a FileError that gives the system's reason.
void write_atomically(const std::filesystem::path& path,
                      std::initializer_list<std::string_view> parts);

}  // namespace muricea
