#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "muricea/vm/ir/thin_matmul.h"

namespace muricea::cpu {

/// Weights of 16 bits that are looked up, and not computed (weight_tables.h).
struct TabulatedWeights {
  /// A byte's two codes make a *unit* with those of its neighbours, which share their scale.
  static constexpr int kUnitBytes = 16;

  /// The steps that load the codes and the scales.
  int codes;
  int scales;
  /// For each scale's bits, the low bytes of the 16 weights, and then their high bytes.
  std::shared_ptr<const std::vector<std::uint8_t>> table;
};

/// Multiplies the left operand of a ThinMatmul by one of its matrices of weights. The left operand
/// is an input of its own, and the sums are output 0. Both are dense, and in f32.
struct ThinProduct {
  /// Returns nothing if the weights' kernel has no axes that number just their lines.
  static std::optional<ThinProduct> of(const ThinMatmul& matmul, int weights, int left_input);

  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  int left_input;
  bool has_columns;
  /// Its first axes number the lines, and there is at least one. Its stores differ only in where
  /// they begin within a line.
  Fused weights;
  int line_axes;
  std::map<int, std::vector<std::int64_t>> tables;
  std::map<int, std::vector<Scalar>> codebooks;
  /// If set, the weights have two stores: for the low and the high half of each byte.
  std::optional<TabulatedWeights> tabulated = {};

  std::int64_t line_length() const { return has_columns ? k : n; }
  /// For the weights that a store's map puts in place, these give the index of their factor in a
  /// row of the left operand, and that of their sum in a row of the result.
  IndexMap term_of(const IndexMap& store) const { return coordinate(store, !has_columns); }
  IndexMap sum_of(const IndexMap& store) const { return coordinate(store, has_columns); }

  /// Whether the step's values are integers that are known now, and that do not vary up to and
  /// including this axis.
  bool is_known(const Step& step, int axis) const;
  /// The value of such a step where its map gives this index.
  std::int64_t known_at(const Step& step, std::int64_t index) const {
    return step.is<step::Index>() ? index : tables.at(*step.input())[index];
  }

  /// The product as a fused multiply and sum, which computes each weight once for all the rows.
  Fused as_fused() const;

 private:
  IndexMap coordinate(IndexMap store, bool of_line) const;
};

}  // namespace muricea::cpu
