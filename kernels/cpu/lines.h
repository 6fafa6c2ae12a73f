// The loops for core/operations/lines.h. They are bound by memory and by branches, so one build
// serves every instruction set.
#pragma once

#include <cstdint>

#include "muricea/core/operations/lines.h"

namespace muricea::cpu {

/// Lines that are processed side by side: at one outer index, those from `begin` up to `end` along
/// the inner axis.
struct Bundle {
  static constexpr std::int64_t kMostLines = 256;

  std::int64_t outer;
  std::int64_t begin;
  std::int64_t end;
};

/// Computes the sums of a bundle of lines. `order` has the positions that sort the keys.
void sum_by_key(const SumByKey& op, const Bundle& bundle, const void* values,
                const std::int64_t* keys, const std::int64_t* order, void* sums);

}  // namespace muricea::cpu
