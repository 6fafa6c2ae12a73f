#include "muricea/tests/support/shell.h"

#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {

Outcome shell(const std::string& command, const std::filesystem::path& folder) {
  setenv("MURICEA_TEST_FOLDER", folder.c_str(), /*replace=*/1);
  const std::string script =
      "exec 2>&1; root=$PWD; cd \"$MURICEA_TEST_FOLDER\" || exit; " + command;
  FILE* pipe = popen(script.c_str(), "r");  // NOLINT(bugprone-command-processor): its purpose
  if (pipe == nullptr) throw std::runtime_error("cannot start a shell");
  std::string output;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

testing::AssertionResult ends_with_status(const Outcome& outcome, int status,
                                          const std::string& part) {
  if (outcome.status == status) return contains(outcome.output, part);
  return testing::AssertionFailure() << "the status is " << outcome.status << ":\n"
                                     << outcome.output;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

}  // namespace muricea::test
