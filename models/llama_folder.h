// Reads a Llama from a folder as transformers saves it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "muricea/models/llama.h"

namespace models {

struct LlamaFolder {
  /// Reads the settings, but no weights yet. Throws a FileError that names any setting which
  /// `Llama` cannot follow.
  explicit LlamaFolder(std::filesystem::path folder);

  /// Reads the weights one at a time, and converts them to `dtype`. With `bits`, it quantises each
  /// matrix before it reads the next.
  Llama load(muricea::DType dtype, std::optional<int> bits = std::nullopt) const;

  std::filesystem::path path;
  LlamaConfig config = {};
  muricea::DType stored_dtype = muricea::f32;
  std::int64_t most_positions = 0;
  /// The tokens that end a text or a reply.
  std::vector<std::int64_t> end_tokens;
};

}  // namespace models
