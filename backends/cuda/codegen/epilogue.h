// An epilogue is the elementwise work that a matmul kernel does on its results before it stores
// them. This generates it as a type for the matmul templates to call.
#pragma once

#include <string>
#include <string_view>

#include "muricea/backends/cuda/codegen/arguments.h"
#include "muricea/vm/ir/matmul_chain.h"

namespace muricea::cuda {

class Epilogue {
 public:
  /// The epilogue is given packs of `width` neighbouring results, which never cross the end of a
  /// row.
  Epilogue(const MatmulStage& stage, int width);

  /// Returns the source of a struct that holds the `arguments`. It is called with the row-major
  /// positions of some packs, or -1 where there is none, and with their sums in each section. It
  /// stores the results, and returns the values that the next stage of a chain takes.
  std::string source(std::string_view name) const;
  const Arguments& arguments() const { return arguments_; }

 private:
  Tiled tiled_;
  Arguments arguments_;
  std::optional<int> carried_;
};

}  // namespace muricea::cuda
