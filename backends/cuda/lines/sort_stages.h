// The stages that a sort or a selection is made of. Each adds its launches to a plan.
#pragma once

#include <cstdint>
#include <optional>

#include "muricea/backends/cuda/codegen/line_launches.h"
#include "muricea/core/operations/lines.h"

namespace muricea::cuda {

/// What a stage reads. See `Candidates` in kernels/cuda/lines/keys.cuh.
struct Candidates {
  /// The offset of the values in the scratch, if they are not the op's operand.
  std::optional<std::size_t> values;
  std::int64_t length;
  /// The offset of each line's list of groups, if not all of the line is read.
  std::optional<std::size_t> groups = {};
  std::int64_t group_size = 1;
  /// How many elements of each line are read.
  std::int64_t count = length;
};

class SortStages {
 public:
  /// The offset of a stage's results in the scratch, if they are not the op's own.
  using Target = std::optional<std::size_t>;

  SortStages(const Sort& op, int multiprocessors) : op_(op), multiprocessors_(multiprocessors) {}

  /// The most candidates that `network_sort` takes.
  std::int64_t network_capacity() const;
  /// Estimates of the time that some of the stages take, in instructions of one thread. A network
  /// past its capacity takes for ever.
  double network_cost(std::int64_t count) const;
  double group_best_cost(std::int64_t length) const;
  double warp_select_cost() const;

  /// These three write the op's `wanted` results for each line.
  void network_sort(const Candidates& in, Target target = {});
  void radix_sort(const Candidates& in);
  /// For elements of one byte, without their positions.
  void counting_sort(const Candidates& in);

  /// Finds the element that sorts first in each group of neighbours.
  Candidates group_best(const Candidates& in, std::int64_t group_size);
  /// These two find which elements are wanted, but not their order. The first is for many lines.
  Candidates warp_select(const Candidates& in);
  Candidates radix_select(const Candidates& in);

  /// Scratch for a stage's positions.
  std::size_t reserve_positions() { return reserve(i64, op_.wanted); }

  LineLaunches finish(std::string method) &&;

 private:
  /// The offsets of the results of radix_count.cuh.
  struct DigitCounts {
    std::size_t counts;
    std::size_t varying;
  };

  /// Counts the digits. Before that it also clears the scratch from `cleared` on.
  DigitCounts count_digits(const Candidates& in, std::size_t cleared);
  /// Adds a launch whose argument is the candidates, and then the words of `rest`.
  void add(const TemplateCall& call, std::int64_t blocks, const Candidates& in,
           const std::function<ArgumentWords(const Operands&)>& rest);
  /// Sets aside so many elements for each line.
  std::size_t reserve(DType dtype, std::int64_t count);
  /// How many blocks share each line in a launch that only reads it.
  std::int64_t reading_parts(std::int64_t count) const;
  /// The elements that each thread holds.
  std::int64_t network_items(std::int64_t width) const;
  std::int64_t radix_items(std::int64_t count) const;
  std::int64_t digits() const { return static_cast<std::int64_t>(size_of(op_.lines.dtype)); }

  Sort op_;
  int multiprocessors_;
  LineLaunches plan_;
};

}  // namespace muricea::cuda
