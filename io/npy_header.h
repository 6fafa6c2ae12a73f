// The header of an .npy file: a Python dict literal.
#pragma once

#include <string>
#include <string_view>

#include "muricea/core/tensor.h"

namespace muricea {

struct NpyHeader {
  TensorType type;
  /// Whether its byte order is not this machine's.
  bool swapped = false;
  bool column_major = false;
};

/// Throws a FileError that says what is wrong, but not of which file.
NpyHeader parse_npy_header(std::string_view text);

/// The dict for a row-major array in this machine's byte order.
std::string npy_header_text(const TensorType& type);

}  // namespace muricea
