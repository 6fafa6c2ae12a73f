// Prints the CUDA expression for one step of a fused kernel. It is the same in every template.
#pragma once

#include <string>
#include <string_view>

#include <span>
#include "muricea/backends/cuda/codegen/arguments.h"
#include "muricea/backends/cuda/codegen/tiling.h"

namespace muricea::cuda {

/// The points at which a step is computed.
struct Points {
  /// An expression for the tile, or for a part of it.
  std::string tile;
  /// Whether there is one point for each row, as for the steps that follow a reduction.
  bool per_row = false;
  /// If it is not empty, an expression for the bytes from the operand's start to the part in use.
  std::string displacement = {};

  /// Returns the expression for an access with that displacement.
  std::string displaced(const std::string& access) const;
};

class StepSource {
 public:
  /// The loads in `fetched` have been started earlier, and are members of a variable of that name.
  StepSource(const Tiled& tiled, const Arguments& arguments, std::span<const int> fetched = {})
      : tiled_(tiled), arguments_(arguments), fetched_(fetched) {}
  virtual ~StepSource() = default;

  /// Returns the expression for any step but a reduction, a shift or a scatter. `operands` are
  /// separated by commas.
  std::string value(int index, const Points& points, const std::string& operands) const;
  /// Returns the statement for a store.
  virtual std::string store(int index, const Points& points, const std::string& value) const;
  /// One statement for all the stores of a kernel that `has_interleaved_stores`.
  std::string interleaved_store(const std::string& values) const;

  /// These return expressions for the step's part of the kernel's parameter.
  std::string access(int index) const;
  std::string store_access(int index) const;
  std::string words(int index) const;

  /// Wraps or rounds a value of the compute type, so that it is a value of `dtype`.
  static std::string narrowed(const std::string& value, DType dtype);

 private:
  std::string applied(Opcode opcode, const Step& step, const std::string& operands) const;
  std::string_view pattern(const IndexMap& map, DType dtype, const Points& points) const;

  const Tiled& tiled_;
  const Arguments& arguments_;
  std::span<const int> fetched_;
};

}  // namespace muricea::cuda
