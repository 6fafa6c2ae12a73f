#include "muricea/core/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "muricea/core/error.h"
#include "muricea/core/text.h"

namespace muricea {
namespace {

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

class OutputFile {
 public:
  OutputFile(const std::filesystem::path& path, int flags)
      : descriptor_(open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666)) {
    check(descriptor_ >= 0);
  }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void write(const std::vector<std::string_view>& parts) const {
    for (std::string_view part : parts) {
      while (!part.empty()) {
        const ssize_t written = ::write(descriptor_, part.data(), part.size());
        check(written >= 0 || errno == EINTR);
        if (written > 0) part.remove_prefix(static_cast<std::size_t>(written));
      }
    }
  }

 private:
  int descriptor_;
};

// What a link points to need not exist yet.
std::filesystem::path behind_links(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; std::filesystem::is_symlink(path); ++links) {
    if (links == kMostLinks) throw std::system_error(ELOOP, std::generic_category());
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return path;
}

void replace(const std::filesystem::path& path, const std::vector<std::string_view>& parts) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    OutputFile(path, 0).write(parts);  // a pipe or a device is written to, not replaced
    return;
  }

  const auto target = behind_links(path);
  const auto temporary =
      target.parent_path() / format(".muricea-{}-{:08x}.part", getpid(), std::random_device()());
  const OutputFile file(temporary, O_CREAT | O_EXCL);
  try {
    if (exists) fchmod(file.descriptor(), old.st_mode);
    file.write(parts);
    check(fsync(file.descriptor()) == 0);
    check(rename(temporary.c_str(), target.c_str()) == 0);
  } catch (const std::system_error&) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

void write_atomically(const std::filesystem::path& path,
                      const std::vector<std::string_view>& parts) {
  try {
    replace(path, parts);
  } catch (const std::system_error& error) {
    fail<FileError>("cannot write {}: {}", printable(path.string()), error.code().message());
  }
}

}  // namespace muricea
