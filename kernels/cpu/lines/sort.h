// The CPU's three ways to sort: many short lines at once, one line, or the first few of one line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "muricea/core/operations/lines.h"
#include "muricea/kernels/cpu/kernel_set.h"

namespace muricea::cpu {

/// Sorts the lines of one op, in batches.
class Sorter {
 public:
  virtual ~Sorter() = default;

  virtual const char* method() const = 0;
  /// The most lines in a batch.
  virtual std::int64_t batch_lines() const { return 1; }
  /// The scratch memory for a batch that so many threads share.
  virtual std::size_t room_bytes(int threads) const = 0;
  /// `values` and `results` are those of the batch's first line.
  virtual void sort(const std::byte* values, std::byte* results, std::int64_t lines,
                    std::byte* room, int threads) const = 0;
};

/// Picks the quickest way for the op's sizes. All give the same results.
std::unique_ptr<Sorter> sorter_for(const Sort& op, const KernelSet& kernels);

}  // namespace muricea::cpu
