#include "muricea/backends/cuda/disk_cache.h"

#include <fstream>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

namespace fs = std::filesystem;

TEST(DiskCache, FindsWhatAnotherInstanceStored) {
  const fs::path folder = scratch_folder() / "not" / "there" / "yet";
  const std::string binary("a\0\n\xff", 4);
  cuda::DiskCache(folder).store("key", binary);
  EXPECT_EQ(cuda::DiskCache(folder).find("key"), binary);
  EXPECT_EQ(cuda::DiskCache(folder).find("other key"), std::nullopt);
}

TEST(DiskCache, IgnoresAnEntryWithAnyByteChangedOrCut) {
  const fs::path folder = scratch_folder();
  const cuda::DiskCache cache(folder);
  cache.store("key", "value");
  const fs::path entry = *fs::directory_iterator(folder / "kernels");
  for (std::streamoff at = 0, size = static_cast<std::streamoff>(fs::file_size(entry)); at < size;
       ++at) {
    std::fstream(entry, std::ios::in | std::ios::out).seekp(at).put('#');
    EXPECT_EQ(cache.find("key"), std::nullopt) << at;
    cache.store("key", "value");
    fs::resize_file(entry, at);
    EXPECT_EQ(cache.find("key"), std::nullopt) << at;
    cache.store("key", "value");
  }
  EXPECT_EQ(cache.find("key"), "value");
}

TEST(DiskCache, DoesWithoutAFolderThatItCannotMake) {
  const fs::path file = scratch_folder() / "a file";
  std::ofstream(file) << "in the way";
  const cuda::DiskCache cache(file / "cache");
  cache.store("key", "value");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

}  // namespace
}  // namespace muricea::test
