#include "muricea/io/files.h"

#include <cerrno>
#include <fstream>
#include <new>
#include <system_error>

#include "muricea/core/atomic_file.h"
#include "muricea/core/error.h"
#include "muricea/core/tensor_data.h"
#include "muricea/core/text.h"

namespace muricea {
namespace {

std::optional<std::string_view> kind_of_file(std::string_view start) {
  if (start.starts_with("\x93NUMPY")) return "an .npy file";
  if (begins_as_safetensors(start)) return "a safetensors file";
  if (start.starts_with("PK")) return "a zip archive, such as an .npz or a PyTorch checkpoint";
  if (start.starts_with("\x1f\x8b")) return "compressed with gzip";
  if (start.starts_with("version http")) return "a Git LFS pointer (run `git lfs pull`)";
  if (start.starts_with("\x89HDF")) return "an HDF5 file";
  if (start.starts_with("GGUF")) return "a GGUF file";
  if (start.starts_with('<')) return "a web page or XML, as from a download that failed";
  if (start.starts_with('\x80')) return "a Python pickle";
  return std::nullopt;
}

// The system would take the part before it for the whole.
void require_no_nul(const std::filesystem::path& path) {
  if (path.native().find('\0') != std::string::npos)
    throw FileError("the path holds a NUL character");
}

}  // namespace

std::string Source::read_some(std::size_t bytes) const {
  std::string text(bytes, '\0');
  in.read(text.data(), static_cast<std::streamsize>(bytes));
  text.resize(static_cast<std::size_t>(in.gcount()));
  return text;
}

std::string Source::read_exactly(std::size_t bytes, std::string_view part) const {
  std::string text = read_some(bytes);
  if (text.size() < bytes) fail<FileError>("it ends within {}", part);
  return text;
}

std::uint64_t Source::required_size() const {
  if (!size) throw FileError("it is not a regular file, which this format needs");
  return *size;
}

void with_source(std::string_view caller, const std::filesystem::path& path,
                 const std::function<void(const Source&)>& read) {
  try {
    require_no_nul(path);
    std::error_code no_size;
    if (std::filesystem::is_directory(path, no_size)) throw FileError("it is a folder");
    std::ifstream in(path, std::ios::binary);
    if (!in) throw FileError(std::generic_category().message(errno));
    const std::uint64_t size = std::filesystem::file_size(path, no_size);
    read({in, no_size ? std::nullopt : std::optional(size)});
  } catch (const FileError& error) {
    fail<FileError>("{}: {}: {}", caller, printable(path.string()), error.what());
  } catch (const MemoryError& error) {
    fail<MemoryError>("{}: {}: {}", caller, printable(path.string()), error.what());
  } catch (const std::bad_alloc&) {
    fail<MemoryError>("{}: {}: there is too little memory to read it", caller,
                      printable(path.string()));
  }
}

void save_parts(std::string_view caller, const std::filesystem::path& path,
                const std::vector<std::string_view>& parts) {
  try {
    require_no_nul(path);
    write_atomically(path, parts);
  } catch (const FileError& error) {
    fail<FileError>("{}: {}", caller, error.what());
  }
}

// Some writers pad the header at its front.
bool begins_as_safetensors(std::string_view start) {
  return start.size() > 8 && start.substr(5, 3) == std::string(3, '\0') &&
         std::string_view("{ \t\r\n").find(start[8]) != std::string_view::npos;
}

void refuse_other_kind(std::string_view start, std::string_view expected) {
  if (start.empty()) throw FileError("it is empty");
  const auto kind = kind_of_file(start);
  if (kind && kind != expected) fail<FileError>("it is {}, and not {}", *kind, expected);
  fail<FileError>("it is not {}, or is damaged", expected);
}

void check_stored_shape(const Shape& shape) {
  if (const auto fault = shape_fault(shape)) throw FileError("its header: " + *fault);
}

std::string_view raw_bytes(const Tensor& dense) {
  return {static_cast<const char*>(dense.data()), TensorData::of(dense).bytes()};
}

std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
    value = value << 8 | static_cast<unsigned char>(*byte);
  }
  return value;
}

std::string to_little_endian(std::uint64_t value, std::size_t bytes) {
  std::string text;
  for (; text.size() < bytes; value >>= 8) text += static_cast<char>(value & 0xff);
  return text;
}

}  // namespace muricea
