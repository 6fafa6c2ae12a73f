#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "muricea/backends/cpu/jit/run_loop.h"
#include "muricea/backends/cpu/thin_matmul/line_layout.h"

namespace muricea::cpu {

/// Where one of a loop's pointers starts.
struct RunPointer {
  static constexpr int kSums = -1;
  static constexpr int kConstants = -2;
  static constexpr int kTable = -3;

  /// The number of an input, or one of the above.
  int array;
  DType dtype;
  /// It varies only along the lines and the runs.
  IndexMap map;
};

/// The source of a loop over a stretch, and what it has to be given.
struct RunProgram {
  jit::RunSource source;
  std::vector<RunPointer> pointers;
  std::vector<std::int32_t> constants;
};

/// Collects the operands and the statements of a run. Asked twice for the same value, it gives the
/// same statement.
class RunBuilder {
 public:
  /// The coordinates of a vector's first point, in the first run of the first line.
  using Point = std::array<std::int64_t, kMaxRank>;

  /// A loop that `takes_strips` of the lines prefetches from the next line.
  RunBuilder(const Stretch& stretch, int run_axis, bool takes_strips);

  int lanes() const { return program_.source.lanes; }
  /// The index that a map gives at a point.
  static std::int64_t index(const IndexMap& map, const Point& point);
  /// Whether a map gives the same index in all lanes.
  bool is_same_in_lanes(const IndexMap& map) const;

  /// The vector of an array's elements that a map gives at a point.
  int operand(int array, DType dtype, const IndexMap& map, const Point& point);
  /// The same with another layout, for which the map gives only the first element.
  int operand(int array, DType dtype, IndexMap map, const Point& point,
              jit::Operand::Layout layout);
  /// Half a vector, `offset` bytes into the row of the weights' table whose number an operand has.
  int table_operand(int row, int offset);
  /// Makes each run fetch what the operand will be a little later.
  void prefetch_ahead_of(int operand);

  /// These return the number of a statement. A constant has a value for each lane, or one for all.
  int read(int operand);
  int constant(std::vector<std::int32_t> bits, DType dtype);
  int constant(float value);
  int apply(const jit::Op& op, std::vector<int> arguments);
  int apply(Opcode opcode, DType operands, std::vector<int> arguments);
  int apply(jit::LoopSource::Special special, std::vector<int> arguments);
  /// Always appends a new one.
  int append(jit::LoopSource::Statement statement);

  /// Returns nothing if the operands need more pointers than a loop has.
  std::optional<RunProgram> finish() &&;

 private:
  int add_operand(RunPointer wanted, jit::Operand::Layout layout, std::optional<int> table_row);
  int shared(std::array<int, 3> kind, jit::LoopSource::Statement statement);

  int run_axis_;
  int lane_axis_;
  bool takes_strips_;
  RunProgram program_;
  std::map<std::tuple<int, std::int64_t, jit::Operand::Layout, std::optional<int>>, int> operands_;
  std::map<std::pair<std::array<int, 3>, std::vector<int>>, int> statements_;
  std::map<std::vector<std::int32_t>, int> constants_;
};

}  // namespace muricea::cpu
