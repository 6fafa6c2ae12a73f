// Packs the `Problem` of kernels/cuda/convolution/problem.cuh, and prints what is compiled in.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "muricea/backends/cuda/codegen/code.h"
#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// Strides add up to at most this, so that the input's gradient has room for its phases.
inline constexpr int kMostPhaseEntries = 48;

/// How a kernel shares out a convolution. The fields are those of the `Problem`.
struct ConvolutionShares {
  /// Along each axis.
  Shape windows_along;
  std::int64_t windows = 0;
  std::int64_t across = 1;
  std::int64_t parts = 1;
  std::int64_t part_steps = 0;
};

inline bool gives_x(const Convolution& c) { return c.pass == Convolution::Pass::input_gradient; }
inline bool gives_w(const Convolution& c) { return c.pass == Convolution::Pass::weight_gradient; }

/// Whether it is the input's gradient with a stride, and not depthwise.
bool has_phases(const Convolution& convolution);

/// The least and the greatest coordinate in the source that a first window reads, in any phase.
IndexRange reach_of_first_windows(const Convolution& convolution, int axis);

/// The positions among a stage's inputs of the tensor that the windows slide over, and of the
/// other.
std::array<int, 2> source_and_other(const MatmulStage& stage);

/// Opens the struct that the templates call C, with the members that all of them need.
void open_config(const Convolution& convolution, Code& code);

class ConvolutionProblem {
 public:
  ConvolutionProblem(const MatmulStage& stage, const ConvolutionShares& shares);

  /// The words of one launch. Partial sums are at the start of the scratch.
  std::vector<std::uint64_t> bind(const Operands& operands) const;

 private:
  void add(std::int64_t word) { words_.push_back(static_cast<std::uint64_t>(word)); }
  void add_divisor(std::int64_t size);
  void add_phases(const Convolution& convolution, int axis);

  std::array<int, 2> inputs_;
  std::vector<std::uint64_t> words_;
};

}  // namespace muricea::cuda
