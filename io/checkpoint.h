#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "muricea/graph/variable.h"

#pragma GCC visibility push(default)
namespace muricea {

/// Variables that are saved and loaded together, as one safetensors file with a tensor under each
/// one's name.
class Checkpoint {
 public:
  Checkpoint() = default;
  explicit Checkpoint(const std::vector<Variable>& variables) { add(variables); }

  /// Each needs a name of its own. Adding one again changes nothing.
  Checkpoint& add(const std::vector<Variable>& variables) &;
  Checkpoint add(const std::vector<Variable>& variables) && { return add(variables); }

  /// Their values at one moment, even while other threads update them. A crash or a full disk
  /// leaves the old file whole.
  void save(const std::filesystem::path& path) const;

  /// Assigns all of them, or if one is missing or does not fit, none. Floats of another dtype are
  /// converted, and tensors of other names are ignored.
  void load(const std::filesystem::path& path) const;
  /// The same from memory, such as what `load_npz` gives.
  void assign(const std::map<std::string, Tensor>& tensors) const;

 private:
  std::map<std::string, Variable> variables_;
};

}  // namespace muricea
#pragma GCC visibility pop
