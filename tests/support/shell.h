#pragma once

#include <filesystem>
#include <string>

namespace muricea::test {

struct Outcome {
  int status;
  /// Both stdout and stderr.
  std::string output;
};

/// Runs a command line in `folder`. In it, `$root` is where the test's data files are.
Outcome shell(const std::string& command, const std::filesystem::path& folder = ".");

std::string read_file(const std::filesystem::path& path);

}  // namespace muricea::test
