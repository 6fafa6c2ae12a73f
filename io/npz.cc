#include <algorithm>

#include "muricea/core/log.h"
#include "muricea/core/tensor_data.h"
#include "muricea/core/text.h"
#include "muricea/io/named_tensors.h"
#include "muricea/io/npy_format.h"
#include "muricea/io/npy_header.h"
#include "muricea/io/zip_reader.h"
#include "muricea/io/zip_writer.h"

namespace muricea {
namespace {

constexpr std::string_view kSuffix = ".npy";

// Archives that were packed by hand also hold folders, notes and macOS's resource forks.
bool is_array(const ZipMember& member) {
  return member.name.ends_with(kSuffix) && !member.name.starts_with("__MACOSX/");
}

// Returns why the member is skipped, if it is. Its checksum is verified even then, so that damage
// cannot pass for an unusual dtype.
std::optional<std::string> add_member(const Source& archive, const ZipMember& member,
                                      std::map<std::string, Tensor>& tensors) {
  std::optional<std::string> skipped;
  read_member(archive, member, [&](const Source& source) {
    try {
      if (!is_array(member)) throw UnsupportedContents("it is not an .npy array");
      const std::string name = member.name.substr(0, member.name.size() - kSuffix.size());
      if (!tensors.emplace(name, read_npy(source)).second) throw FileError("it is there twice");
    } catch (const UnsupportedContents& error) {
      skipped = error.what();
    }
  });
  return skipped;
}

}  // namespace

std::map<std::string, Tensor> load_npz(const std::filesystem::path& path) {
  std::map<std::string, Tensor> tensors;
  with_source("load_npz", path, [&](const Source& archive) {
    const std::vector<ZipMember> members = zip_members(archive);
    if (!members.empty() && std::ranges::none_of(members, is_array)) {
      throw FileError("it is a zip archive without .npy arrays, such as a PyTorch checkpoint");
    }
    for (const ZipMember& member : members) {
      try {
        if (const auto reason = add_member(archive, member, tensors)) {
          log_message(LogLevel::warn,
                      format("load_npz: {}: {} is skipped: {}", printable(path.string()),
                             printable(member.name), *reason));
        }
      } catch (const FileError& error) {
        fail<FileError>("{}: {}", printable(member.name), error.what());
      }
    }
  });
  return tensors;
}

void save_npz(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors) {
  constexpr std::size_t kLongestName = 0xffff - kSuffix.size();
  std::vector<Tensor> dense;
  ZipWriter archive;
  for (const auto& [name, tensor] : tensors) {
    if (name.size() > kLongestName || printable(name) != name) {
      fail<FileError>("save_npz: the name \"{:.80}\" is not printable UTF-8 of at most {} bytes",
                      printable(name), kLongestName);
    }
    const std::string preamble =
        npy_preamble({tensor.dtype(), tensor.shape()}, "save_npz: " + name);
    archive.add(name + std::string(kSuffix), preamble,
                raw_bytes(dense.emplace_back(dense_on_host(tensor))));
  }
  save_parts("save_npz", path, archive.finish());
}

}  // namespace muricea
