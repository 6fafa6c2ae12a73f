// Reads an einsum's equation, and checks it against the operands.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

#include "muricea/ops/support/checks.h"

namespace muricea {

/// Each axis has a label, which is a small number. The axes of "..." come first, aligned at their
/// last one as in broadcasting, and then the letters in ASCII order.
inline constexpr int kLabelCount = kMaxRank + 2 * 26;
using Labels = std::vector<int>;
using LabelSet = std::bitset<kLabelCount>;
using LabelSizes = std::array<std::int64_t, kLabelCount>;

LabelSet set_of(const Labels& labels);

struct Equation {
  std::vector<Labels> operands;
  Labels result;
  /// Every axis has its label's size, or else size 1.
  LabelSizes sizes;
};

/// Throws a ShapeError if the text is no equation, or does not fit the call's operands.
Equation read_equation(const Call& call, std::string_view text);

}  // namespace muricea
