// Generates the type by which a thin matmul reads one matrix of weights, a run at a time:
//
//   Raw                                    the bytes behind a run, with a `Stored` for each load
//   locate(raw, line, run, ahead, visit)   calls `visit` with each of those and with its address,
//   for
//                                          the run that lies a multiple of four `ahead` of `run`
//   values(raw)                            computes the run's weights
//
// Loading and computing are apart, so that many runs can be in flight in few registers.
#pragma once

#include <string>
#include <string_view>

#include "muricea/backends/cuda/codegen/arguments.h"
#include "muricea/vm/ir/thin_matmul.h"

namespace muricea::cuda {

class WeightsSource {
 public:
  /// Whether each step is one that it can print.
  static bool suits(const WeightRuns& runs);

  /// With `in_pairs`, the values are `Halves` for tensor cores. Otherwise they are f32. The first
  /// two arguments must outlive it.
  WeightsSource(const ThinMatmul& matmul, const WeightRuns& runs, bool in_pairs);

  std::string source(std::string_view name) const;
  const Arguments& arguments() const { return arguments_; }
  /// The size of the elements that are loaded for one run.
  int loaded_bytes() const;

 private:
  class Printer;

  const ThinMatmul& matmul_;
  const WeightRuns& runs_;
  bool in_pairs_;
  Tiled tiled_;
  Arguments arguments_;
};

}  // namespace muricea::cuda
