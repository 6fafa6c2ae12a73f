// Packs the one parameter of a generated kernel. It is the `Arguments` struct of
// kernels/cuda/base/space.cuh, built here as 64-bit words. Everything but the addresses is filled
// in once, when the kernel is made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "muricea/backends/cuda/codegen/tiling.h"
#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// Returns the multiplier and the shift of space.cuh's `Axis`, in one word. Kernels divide that way
/// only by sizes below 2³¹.
std::uint64_t division_constants(std::int64_t size);

class Arguments {
 public:
  explicit Arguments(const Tiled& tiled);

  /// These give positions in the kernel's `accesses` and `words`, for the generated source.
  int access_of_step(int step) const { return step_accesses_[step]; }
  int access_of_store(int store) const { return first_store_access_ + store; }
  int word_of_step(int step) const { return step_words_[step]; }
  int access_count() const { return access_count_; }
  int word_count() const { return word_count_; }

  /// The scratch that holds a state for each part of each row, if rows are reduced in parts.
  std::size_t scratch_bytes() const { return scratch_bytes_; }

  /// The size of the whole parameter, in words.
  std::size_t size() const { return words_.size(); }
  /// Appends the words for one launch, with the operands' addresses filled in.
  void append_to(std::vector<std::uint64_t>& launch, const Operands& operands,
                 bool combining) const;

 private:
  /// A word to which an operand's address is added at each launch.
  struct Pointer {
    std::size_t word;
    int operand;
  };

  void add_geometry(const Tiled& tiled);
  void add_words(const Tiled& tiled, const Step& step);
  int add_access(const IndexMap& map, int rank);
  int add_array(const Tiled& tiled, IndexMap map, DType dtype);
  void add_value(const Scalar& value);
  template <Integer... Words>
  void add(Words... words) {
    (words_.push_back(static_cast<std::uint64_t>(words)), ...);
  }

  std::vector<std::uint64_t> words_;
  std::size_t launch_fields_ = 0;
  std::vector<Pointer> inputs_;
  std::vector<Pointer> outputs_;
  std::vector<int> step_accesses_;
  std::vector<int> step_words_;
  int first_store_access_ = 0;
  int access_count_ = 0;
  int word_count_ = 0;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace muricea::cuda
