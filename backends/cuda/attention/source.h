// Prints the kernels of an attention, with the user's change to its scores.
#pragma once

#include <optional>
#include <string>

#include "muricea/backends/cuda/attention/tiles.h"
#include "muricea/backends/cuda/codegen/arguments.h"

namespace muricea::cuda {

/// A kernel's first parameter is an `AttentionProblem`, and its second holds the change's
/// arguments.
class AttentionSource {
 public:
  explicit AttentionSource(const Attention& attention);

  std::string of_pass(const AttentionTiles& tiles) const;
  /// The kernel that combines the parts of the keys. It needs a thread for each column.
  std::string of_parts() const;

  std::vector<std::uint64_t> bind_change(const Operands& operands) const;

 private:
  std::string change_type(const AttentionTiles& tiles) const;

  const Attention& attention_;
  struct Change {
    Attention::Change given;
    Tiled tiled;
    Arguments arguments;
  };
  std::optional<Change> change_;
};

}  // namespace muricea::cuda
