#include "muricea/io/npy.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <optional>
#include <system_error>

#include "muricea/core/atomic_file.h"
#include "muricea/core/dtype_rules.h"
#include "muricea/core/error.h"
#include "muricea/core/tensor_data.h"
#include "muricea/core/text.h"
#include "muricea/io/npy_header.h"

namespace muricea {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kLongestHeader = 1 << 20;

// Up to `bytes`; fewer at the end of the file.
std::string read_some(std::istream& in, std::size_t bytes) {
  std::string text(bytes, '\0');
  in.read(text.data(), static_cast<std::streamsize>(bytes));
  text.resize(static_cast<std::size_t>(in.gcount()));
  return text;
}

std::string read_header_part(std::istream& in, std::size_t bytes) {
  std::string text = read_some(in, bytes);
  if (text.size() < bytes) throw FileError("it ends within its header");
  return text;
}

std::string_view other_kind_of_file(std::string_view start) {
  if (start.empty()) return "it is empty";
  if (start.starts_with("PK")) return "it is a zip archive, such as an .npz, and not an .npy file";
  if (start.starts_with("\x1f\x8b")) return "it is compressed with gzip; unpack it first";
  if (start.starts_with("\x80")) return "it is a Python pickle, and not an .npy file";
  if (start == "versio") return "it looks like a Git LFS pointer; run `git lfs pull`";
  return "it is not an .npy file: it does not begin with \\x93NUMPY";
}

NpyHeader read_header(std::istream& in) {
  const std::string start = read_some(in, kMagic.size());
  if (start != kMagic) throw FileError(std::string(other_kind_of_file(start)));
  const std::string version = read_header_part(in, 2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail<FileError>("it is of version {}.{}, and only 1.0, 2.0 and 3.0 are known",
                    +static_cast<unsigned char>(version[0]),
                    +static_cast<unsigned char>(version[1]));
  }
  std::size_t length = 0;
  int shift = 0;
  for (const unsigned char byte : read_header_part(in, version[0] == 1 ? 2 : 4)) {
    length |= std::size_t{byte} << shift;
    shift += 8;
  }
  if (length > kLongestHeader) {
    fail<FileError>("its header claims {} bytes, and the limit is {}", length, kLongestHeader);
  }
  return parse_npy_header(read_header_part(in, length));
}

void swap_bytes(const Tensor& tensor) {
  const std::size_t part = size_of(real_dtype(tensor.dtype()));
  auto* bytes = static_cast<std::byte*>(tensor.data());
  const std::byte* end = bytes + TensorData::of(tensor).bytes();
  for (; bytes != end; bytes += part) std::reverse(bytes, bytes + part);
}

Tensor from_column_major(const Tensor& raw) {
  TensorData view = TensorData::of(raw);
  std::int64_t stride = 1;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    view.strides[axis] = stride;
    stride *= view.shape[axis];
  }
  return dense_on_host(std::move(view).into_tensor());
}

// `size` is that of the whole stream, if it is known.
Tensor read_npy(std::istream& in, std::optional<std::size_t> size) {
  const NpyHeader header = read_header(in);
  try {
    check_shape("its header", header.type.shape);
  } catch (const ShapeError& error) {
    throw FileError(error.what());
  }
  const std::size_t bytes = byte_size(header.type.dtype, header.type.shape);
  const auto require_bytes = [&](std::size_t present) {
    if (present >= bytes) return;
    fail<FileError>("it is cut short: {} takes {} bytes, and {} are there", header.type, bytes,
                    present);
  };
  if (size) require_bytes(*size - static_cast<std::size_t>(in.tellg()));

  const Tensor raw = uninitialized_tensor(header.type.dtype, header.type.shape);
  in.read(static_cast<char*>(raw.data()), static_cast<std::streamsize>(bytes));
  require_bytes(static_cast<std::size_t>(in.gcount()));
  if (header.swapped) swap_bytes(raw);
  return header.column_major ? from_column_major(raw) : raw;
}

}  // namespace

Tensor load_npy(const std::filesystem::path& path) {
  try {
    std::error_code no_size;
    if (std::filesystem::is_directory(path, no_size)) throw FileError("it is a folder");
    std::ifstream in(path, std::ios::binary);
    if (!in) throw FileError(std::generic_category().message(errno));
    const std::size_t size = std::filesystem::file_size(path, no_size);
    return read_npy(in, no_size ? std::nullopt : std::optional(size));
  } catch (const FileError& error) {
    fail<FileError>("load_npy: {}: {}", printable(path.string()), error.what());
  }
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  // Version 1.0, with the header padded so that the data is aligned.
  constexpr std::size_t kBeforeHeader = kMagic.size() + 4;
  constexpr std::size_t kAlignment = 64;
  std::string header = npy_header_text({tensor.dtype(), tensor.shape()});
  header.resize(round_up(kBeforeHeader + header.size() + 1, kAlignment) - kBeforeHeader, ' ');
  header.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() & 0xff),
                                          static_cast<char>(header.size() >> 8)};
  const Tensor dense = dense_on_host(tensor);
  const std::string_view data(static_cast<const char*>(dense.data()),
                              TensorData::of(dense).bytes());
  try {
    write_atomically(path, {kMagic, version_and_length, header, data});
  } catch (const FileError& error) {
    fail<FileError>("save_npy: {}", error.what());
  }
}

}  // namespace muricea
