// Moves the channels of a value to the end, whatever shape it has been given since the convolution.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

/// Where the channels are in a value's row-major order, which is [outer, channels, inner]. A
/// reshape leaves this as it is.
struct ChannelPlace {
  std::int64_t channels;
  std::int64_t inner;

  bool is_last() const { return channels == 1 || inner == 1; }
};

/// A shape whose axes are cut where the channels begin and end, and the order of those *factors*
/// with the channels last. So [n · c, h, w] becomes [n, h, w, c], and so does [n, c, h, w].
class ChannelOrder {
 public:
  /// Returns nothing if the cuts do not divide the axes, or give too many.
  static std::optional<ChannelOrder> of(const Shape& shape, ChannelPlace place);

  const Shape& moved_shape() const { return moved_; }
  /// These are views, of a value of the first shape and of one of the moved shape.
  Expr moved(const Expr& x) const;
  Expr restored(const Expr& x) const;

  /// The axis of the first shape that a moved axis is a factor of.
  int origin_of(int moved_axis) const { return factors_[order_[moved_axis]].axis; }
  /// Whether each axis is a single factor, and if so where it goes.
  bool keeps_axes() const { return factors_.size() == shape_.size(); }
  int moved_axis(int axis) const;

  /// The place of the channels in what is left of the value, if these of its axes are reduced.
  ChannelPlace place_without(AxisSet axes) const;
  /// Whether moving keeps the elements along these axes in their order.
  bool keeps_order_of(AxisSet axes) const;

  /// Rewrites a map from the first shape as one from the moved shape.
  IndexMap moved(const IndexMap& map) const;
  /// The shape of the factors in their first order, and a coordinate along each of them for each
  /// along the first shape's axes. It fails if a cut axis is crossed or left, within `space`.
  Shape factored_shape() const;
  std::optional<std::vector<IndexMap>> factored(const std::vector<IndexMap>& coordinates,
                                                const Shape& space) const;

 private:
  enum class Role : std::uint8_t { outer, inner, channels };
  struct Factor {
    int axis;
    std::int64_t size;
    /// How far a step along it goes along its axis.
    std::int64_t step;
    Role role;
  };

  std::int64_t count_of(Role role, AxisSet axes) const;

  Shape shape_;
  std::vector<Factor> factors_;
  Axes order_;
  Shape moved_;
};

}  // namespace muricea
