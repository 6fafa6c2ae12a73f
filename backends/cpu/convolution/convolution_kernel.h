// What the CPU's convolution kernels share: their operands, their scratch memory and their results.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/backends/cpu/convolution/geometry.h"
#include "muricea/backends/cpu/convolution/kernels.h"
#include "muricea/backends/cpu/matmul/epilogue.h"
#include "muricea/kernels/cpu/strips/strips.h"

namespace muricea::cpu {

/// The scratch memory holds what all threads share, and then the buffers of each.
class ConvolutionKernel : public Kernel {
 public:
  std::size_t scratch_bytes() const final { return shared_bytes_ + threads_ * worker_bytes_; }

 protected:
  explicit ConvolutionKernel(const ConvolutionJob& job);

  /// These set aside memory while the kernel is made, and return its offset.
  std::size_t reserve_shared(std::size_t bytes);
  std::size_t reserve_for_each_thread(std::size_t bytes);
  /// Makes room for f32 copies of 16-bit operands, which `wide_operands` needs.
  void reserve_wide_operands();
  /// Takes no more threads than there are tasks, or than the work is worth waking.
  void limit_threads(std::int64_t tasks);

  /// The size of so many elements of the result.
  std::size_t bytes(std::int64_t elements) const { return elements * element_size_; }
  std::byte* scratch_of(int worker, const Operands& operands) const {
    return operands.scratch + shared_bytes_ + worker * worker_bytes_;
  }
  const std::byte* operand(int i, const Operands& operands) const {
    return operands.inputs[inputs_[i]];
  }
  /// Both operands in the result's dtype.
  std::array<const std::byte*, 2> wide_operands(const Operands& operands) const;
  /// Where that has left one of them.
  const std::byte* wide_operand(int i, const Operands& operands) const {
    return is_half(convolution_.dtype) ? operands.scratch + wide_[i] : operand(i, operands);
  }
  std::int64_t operand_count(int i) const { return counts_[i]; }

  /// Passes dense `rows` × `columns` results to the epilogue, or else stores them. In the whole
  /// result the rows start at `first`, and lie `pitch` apart.
  void finish(const std::byte* results, std::int64_t first, std::int64_t pitch, std::int64_t rows,
              std::int64_t columns, const Operands& operands, std::byte* scratch) const;

  /// Lists what `finish` will read and write for those results.
  void list_results(PrefetchList& list, std::int64_t first, std::int64_t pitch, std::int64_t rows,
                    std::int64_t columns, const Operands& operands) const;

  const Convolution convolution_;
  const KernelSet& kernels_;
  const ConvolutionLoops& loops_;
  const std::int64_t element_size_;
  const std::int64_t lanes_;
  const StripLoops& strips_;
  std::optional<MatmulEpilogue> epilogue_;
  int threads_;

 private:
  /// An input or an output of the instruction that lies as the result does.
  struct Stream {
    bool is_output;
    int number;
    std::int64_t element_size;
  };

  std::vector<Stream> streams_;
  std::array<int, 2> inputs_ = {0, 1};
  std::array<std::int64_t, 2> counts_;
  std::array<std::size_t, 2> wide_ = {};
  std::size_t epilogue_scratch_ = 0;
  std::size_t shared_bytes_ = 0;
  std::size_t worker_bytes_ = 0;
};

}  // namespace muricea::cpu
