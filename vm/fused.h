// The fused form, which every backend runs: loads through index maps, scalar steps, reductions
// and stores, over one index space.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "muricea/core/layout.h"
#include "muricea/core/opcode.h"
#include "muricea/core/scalar.h"

namespace muricea {

namespace step {

struct Constant {
  Scalar value;
};

/// The element of an input at the step's map.
struct Load {
  int input;
};

/// The same where the boolean argument is true. Elsewhere it is `fill`, and the map may lead
/// anywhere.
struct LoadIf {
  int input;
  Scalar fill;
};

/// Whether the step's map is at least 0 and below `size`.
struct Within {
  std::int64_t size;
};

/// The step's map itself, as an i64.
struct Index {};

/// The element of an input at the step's map plus `stride` times the argument. An argument
/// outside `size` is not followed, and raises the program's index check number `check`.
struct Gather {
  int input;
  std::int64_t size;
  std::int64_t stride;
  bool from_end;
  int check;
};

struct Apply {
  Opcode opcode;
};

struct Cast {};

/// One half of the Philox block of the arguments key, stream and position: for i64 as it is, and
/// for a float its top bits as a fraction.
struct Philox {
  int part;
};

/// Combines the argument over a whole row.
struct Reduce {
  Reducer reducer;
};

}  // namespace step

/// One scalar value at each point. It is held in its dtype's compute type, wrapped or rounded to
/// its dtype.
struct Step {
  std::variant<step::Constant, step::Load, step::LoadIf, step::Within, step::Index, step::Gather,
               step::Apply, step::Cast, step::Philox, step::Reduce>
      what;
  DType dtype;
  /// Earlier steps.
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

  /// The instruction's input that it reads, or null.
  int* input();
  const int* input() const { return const_cast<Step*>(this)->input(); }
};

struct Store {
  int step;
  int output;
  IndexMap map;
};

/// The space's first `kept` axes number its rows, and the others run along a row. A step or store
/// that does not depend on those happens once for each row. Without reductions all axes are kept.
struct Fused {
  Shape space;
  int kept = 0;
  std::vector<Step> steps = {};
  std::vector<Store> stores = {};

  bool reduces() const { return kept < space.rank(); }
  std::int64_t rows() const { return sub_shape(space, 0, kept).count(); }
  std::int64_t row_length() const { return sub_shape(space, kept, space.rank()).count(); }
  bool varies_along_row(const IndexMap& map) const { return map.varies(kept); }
  /// The bytes of the largest compute type among the steps.
  int widest_value() const;
};

/// The same work over as few axes as can be (at least one), in the order that reads best.
Fused simplified(Fused fused);

/// The same work with axis `order[i]` as axis i.
Fused permuted(Fused fused, std::span<const int> order);

/// Whether neighbouring rows lie closer in memory than neighbours in a row, as in a sum over the
/// first axis of a matrix. A backend then reduces many rows side by side.
bool reads_across_rows(const Fused& fused);

/// Copies input 0 to output 0.
Fused strided_copy(DType dtype, const Shape& shape, const IndexMap& from, const IndexMap& to);

}  // namespace muricea
