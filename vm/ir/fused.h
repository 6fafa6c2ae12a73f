// The fused form, which every backend runs. A fused kernel is a list of scalar steps that is
// evaluated at each point of one index space, with loads and stores that go through affine index
// maps. It may also have reductions, or shifts, or a scatter.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "muricea/core/layout.h"
#include "muricea/core/operations/binning.h"
#include "muricea/core/operations/edge.h"
#include "muricea/core/operations/opcode.h"
#include "muricea/core/scalar.h"

namespace muricea {

namespace step {

/// The same value at every point.
struct Constant {
  Scalar value;
};

/// Loads the element of an input at the index that the step's map gives.
struct Load {
  int input;
};

/// A conditional load. Where the boolean argument is false the result is `fill`, and the map may
/// point anywhere. An optional second argument, an i64, is added to the index.
struct LoadIf {
  int input;
  Scalar fill;
};

/// A bounds test: whether the value of the step's map is at least 0 and below `size`.
struct Within {
  std::int64_t size;
};

/// The index correction for a border mode. The step's map gives a coordinate, and the result is the
/// i64 distance that brings it inside `size`, times `stride`.
struct Fold {
  std::int64_t size;
  Edge edge;
  std::int64_t stride;
};

/// The argument's value at the point `offset` further along one axis. The step's map gives the
/// coordinate along that axis. A kernel with shifts has no gathers.
struct Shift {
  int offset;
  Edge edge;
  Scalar fill;
};

/// The value of the step's map, as an i64.
struct Index {};

/// Loads the element of an input at the step's map plus `stride` times the argument. An argument
/// that is outside `size` is not loaded from, and fails the program's index check number `check`.
struct Gather {
  int input;
  std::int64_t size;
  std::int64_t stride;
  bool from_end;
  int check;
};

/// The i64 position that the argument stands for along an axis of `size`. It is checked as for a
/// gather, and is 0 if it fails.
struct Position {
  std::int64_t size;
  bool from_end;
  int check;
};

/// Applies an elementwise op to the arguments.
struct Apply {
  Opcode opcode;
};

/// Converts the argument to the step's dtype.
struct Cast {};

/// One half of the Philox random block for the arguments key, stream and position. An i64 step gets
/// the bits as they are, and a float step gets the top bits as a fraction.
struct Philox {
  int part;
};

/// Combines the argument over a whole row.
struct Reduce {
  Reducer reducer;
};

/// The matmul's result at this point of one of its sections (see MatmulStage). It appears only in a
/// matmul's epilogue.
struct Result {
  int section = 0;
};

/// Finds the argument's histogram bin. The input is the table of thresholds, in the argument's
/// dtype.
struct Bin {
  int input;
  Binning binning;
};

/// Combines the second argument, or 1 if there is none, with the element of output 0 at the step's
/// map plus `stride` times the first argument. If the first argument is outside `size`, it does
/// nothing and fails the index check, if there is one. Elements start as the reducer's identity.
///
/// It is always the last step of a kernel that has no stores, and each row has destinations of its
/// own. Its dtype is i32, i64, f32 or f64, and its reducer is sum, max or min.
struct Scatter {
  Reducer reducer;
  std::int64_t size;
  std::int64_t stride;
  bool from_end;
  std::optional<int> check;
};

}  // namespace step

/// Computes one scalar at each point. The value is held in the compute type of `dtype`, after being
/// wrapped or rounded to `dtype`.
struct Step {
  std::variant<step::Constant, step::Load, step::LoadIf, step::Within, step::Fold, step::Shift,
               step::Index, step::Gather, step::Position, step::Apply, step::Cast, step::Philox,
               step::Reduce, step::Result, step::Bin, step::Scatter>
      what;
  DType dtype;
  /// The numbers of the earlier steps that it reads.
  std::vector<int> arguments = {};
  IndexMap map = {};

  template <class T>
  const T* as() const {
    return std::get_if<T>(&what);
  }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(what);
  }

  /// Points to the number of the instruction's input that this step reads, or is null if it reads
  /// none.
  int* input();
  const int* input() const { return const_cast<Step*>(this)->input(); }
};

/// Writes a step's value to an output of the instruction, at the index that `map` gives.
struct Store {
  int step;
  int output;
  IndexMap map;
};

/// A fused kernel. The first `kept` axes of its space number the rows, and the other axes run along
/// a row and are reduced. A step or store that does not depend on the reduced axes happens once for
/// each row. A kernel without reductions keeps all axes.
struct Fused {
  Shape space;
  int kept = 0;
  std::vector<Step> steps = {};
  std::vector<Store> stores = {};
  /// Whether an output may have the memory of an input. The kernel is then elementwise, and loads
  /// that input only through the map by which it stores the output. A backend has to finish loading
  /// a point before it stores it, and must not compute a point twice.
  bool may_alias = false;

  bool reduces() const { return kept < space.rank(); }
  bool shifts() const { return std::ranges::any_of(steps, &Step::is<step::Shift>); }
  const step::Scatter* scatter() const { return steps.back().as<step::Scatter>(); }
  std::int64_t rows() const { return sub_shape(space, 0, kept).count(); }
  std::int64_t row_length() const { return sub_shape(space, kept, space.rank()).count(); }
  bool varies_along_row(const IndexMap& map) const { return map.varies(kept); }
  /// The size in bytes of the largest compute type among the steps' values.
  int widest_value() const;

  /// These append a step, and return its number.
  int add(Step step);
  int apply(Opcode opcode, std::vector<int> arguments);
  int constant(const Scalar& value) { return add({step::Constant{value}, value.dtype()}); }
  int load(int input, DType dtype, const IndexMap& map) {
    return add({step::Load{input}, dtype, {}, map});
  }
};

/// Returns an equivalent kernel over as few axes as possible (but at least one), ordered for the
/// best memory access.
Fused simplified(Fused fused);

/// Returns an equivalent kernel in which axis `order[i]` has become axis i.
Fused permuted(Fused fused, std::span<const int> order);

/// Restricts the kernel to `size` points of an axis, from `start` on. The axis must not be a
/// shifted one.
Fused narrowed(Fused fused, int axis, std::int64_t start, std::int64_t size);

/// Returns an equivalent kernel with the axis split in two, of which the first has the size
/// `outer`.
Fused with_axis_split(Fused fused, int axis, std::int64_t outer);

/// Removes the steps that neither a store nor the scatter needs.
Fused without_dead_steps(Fused fused);

/// Whether a reduction has a table of results, and either its rows or the table's last axis are as
/// short as the components of a point. If its loads hit the cache and allow it, vectors along that
/// last axis then share most of their loads, and need no final sum.
bool is_quicker_across_rows(const Shape& space, int kept);
inline constexpr std::int64_t kLongestShortRow = 128;

/// Whether the kernel reduces values that are computed from far fewer, as between all pairs of two
/// sets of points. Its loads then hit the cache, and its arithmetic takes the time.
bool reads_from_cache(const Fused& fused);

/// Whether there are many short rows that all load the same values, as when each of many points is
/// compared with a few centres.
bool rows_share_their_loads(const Fused& fused);

/// Whether adjacent rows lie closer together in memory than adjacent elements of a row, as in a sum
/// over the first axis of a matrix, or share their loads. A backend then reduces many rows side by
/// side.
bool reads_across_rows(const Fused& fused);

/// Whether the step is a gather that reads neighbouring elements with one index.
bool gathers_rows(const Fused& fused, const Step& step);

/// The number of elements of output 0, up to the last that the kernel's scatter can reach.
std::int64_t scattered_count(const Fused& fused);

/// Returns a kernel that copies input 0 to output 0, through these two maps.
Fused strided_copy(DType dtype, const Shape& shape, const IndexMap& from, const IndexMap& to);

}  // namespace muricea
