#pragma once

#include <array>
#include <optional>
#include <vector>

#include "muricea/backends/cpu/thin_matmul/run_builder.h"
#include "muricea/vm/ir/integer_ranges.h"

namespace muricea::cpu {

/// Whether the product's loops round to bf16 by arithmetic on floats, which takes a third of the
/// instructions. That overflows from about 2¹¹² on, so a sum that is not finite has to be computed
/// again. It keeps more bits of a subnormal. With many rows the saving is not worth that.
bool rounds_by_splitting(const ThinProduct& product);

/// Writes the statements that compute vectors of weights. It knows which values are small whole
/// numbers, as those of quantised weights are, and so leaves out most of their roundings.
class WeightsWriter {
 public:
  WeightsWriter(const ThinProduct& product, const Stretch& stretch, RunBuilder& builder);

  /// The statement for the f32 values of a store at a point, or nothing if a native loop cannot
  /// compute them.
  std::optional<int> values(const Store& store, const RunBuilder::Point& point);

 private:
  struct Value {
    int statement;
    /// A float has no more significant bits than this.
    int digits = 24;
    bool is_same_in_lanes = false;
    /// Whether the lanes hold the bits of a u32. Any other integer is held as its own value.
    bool is_word = false;
    /// If it is a product of two values that bf16 holds, those: first the one that varies less.
    std::optional<std::array<int, 2>> factors = {};
  };

  int from_table(const Store& store, RunBuilder::Point point);
  std::optional<Value> compute(const Step& step, const RunBuilder::Point& point);
  std::vector<std::int64_t> numbers_at(const Step& step, const RunBuilder::Point& point) const;
  void note_range(const std::vector<std::int64_t>& numbers);
  /// Takes a number for each lane, or one for all.
  std::optional<Value> known(const std::vector<std::int64_t>& numbers, DType dtype);
  std::optional<Value> load(const Step& step, const RunBuilder::Point& point);
  std::optional<Value> look_up(const Step& step, const RunBuilder::Point& point);
  std::optional<Value> cast(const Step& step);
  std::optional<Value> apply(const Step& step);
  std::optional<Value> apply_to_bits(const Step& step);
  Value rounded(const Value& value, DType dtype);

  const ThinProduct& product_;
  const Fused& fused_;
  RunBuilder& builder_;
  bool splits_;
  /// These two go by step, at the current point. The last range is that of the current step.
  std::vector<Value> values_;
  std::vector<IntegerRange> ranges_;
};

}  // namespace muricea::cpu
