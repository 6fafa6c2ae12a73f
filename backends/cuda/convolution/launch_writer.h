// Writes the kernels of one convolution, which share their Config and their parameter.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "muricea/backends/cuda/codegen/epilogue.h"
#include "muricea/backends/cuda/convolution/problem.h"
#include "muricea/backends/cuda/matmul/launches.h"

namespace muricea::cuda {

/// The widest pack of results up to `widest` that divides `run`, and stays within 16 bytes in every
/// large array of the epilogue.
int width_of_packs(const MatmulStage& stage, std::int64_t run, int widest);

class ConvolutionWriter {
 public:
  /// A kernel is one statement, which can use `Config` and `problem`.
  struct Kernel {
    std::string_view header;
    std::string attributes;
    std::string statement;
    /// Whether it can use `epilogue` too.
    bool finishes;
    std::int64_t blocks;
    int threads;
    int shared_bytes = 0;
  };

  /// The epilogue takes packs of `width` results.
  ConvolutionWriter(const MatmulStage& stage, const ConvolutionShares& shares, std::string config,
                    int width);

  /// Lets the first kernel use `maps`, which describe the source and the other operand.
  void describe(const std::array<TiledArray, 2>& arrays);
  /// Unless the kernel finishes, it is followed by one that adds up its parts.
  MatmulLaunches launches(const Kernel& kernel, const std::string& method) &&;

 private:
  void add(const Kernel& kernel);
  Kernel sum_of_parts() const;

  Epilogue epilogue_;
  std::string config_;
  std::array<int, 2> inputs_;
  std::int64_t results_;
  std::int64_t parts_;
  int width_;
  MatmulLaunches plan_;
};

}  // namespace muricea::cuda
