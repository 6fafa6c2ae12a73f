// An epilogue is the elementwise work that a matmul kernel does on its results before it stores
// them. This generates it as a type for the matmul templates to call.
#pragma once

#include <string>
#include <string_view>

#include <vector>
#include "muricea/backends/cuda/codegen/arguments.h"
#include "muricea/backends/cuda/codegen/code.h"
#include "muricea/backends/cuda/codegen/step_source.h"
#include "muricea/vm/ir/matmul_chain.h"

namespace muricea::cuda {

class Epilogue {
 public:
  /// The epilogue is given packs of `width` neighbouring results, which never cross the end of a
  /// row.
  Epilogue(const MatmulStage& stage, int width);

  /// Returns an epilogue whose first few loads are a function of their own, `fetch(positions)`,
  /// which a kernel can call early. Its result is the epilogue's third argument. With packs of
  /// several results, those of one call must all be in the same columns, unless the stage is a
  /// convolution with its channels first. It fetches up to so many bytes for each result, which
  /// wait in registers. Their `of_pack(u)` serves a call with just that pack.
  static Epilogue fetching(const MatmulStage& stage, int width, std::size_t most_bytes);

  /// Returns the source of a struct that holds the `arguments`. It is called with the row-major
  /// positions of some packs, or -1 where there is none, and with their sums in each section. It
  /// stores the results, and returns the values that the next stage of a chain takes.
  std::string source(std::string_view name) const;
  const Arguments& arguments() const { return arguments_; }

 private:
  std::string tile_source(std::string_view tile, std::string_view positions,
                          std::string_view packs) const;
  bool is_same_in_each_pack(const IndexMap& map) const;
  void print_fetch(const StepSource& steps, Code& code) const;

  Tiled tiled_;
  Arguments arguments_;
  std::optional<int> carried_;
  std::int64_t period_;
  /// The steps that `fetch` loads, if there is such a function.
  std::optional<std::vector<int>> fetched_;
};

}  // namespace muricea::cuda
