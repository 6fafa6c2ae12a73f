#include "muricea/ops/convolution/channels_last.h"

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// A pack has 16 bytes, or 8 if that saves a copy or half of the work.
std::int64_t padded_count(std::int64_t channels, DType dtype) {
  const auto half_pack = static_cast<std::int64_t>(std::max<std::size_t>(8 / size_of(dtype), 1));
  const bool takes_halves = channels % half_pack == 0 || channels < half_pack;
  return round_up(channels, takes_halves ? half_pack : 2 * half_pack);
}

// The zeros cost little on tensor cores, as long as the merged group fills no more than one step.
std::int64_t groups_to_merge(const op::ChannelsLastConvolution& record, DType dtype) {
  const std::int64_t most_channels = is_half(dtype) ? 64 : 16;
  const auto has_whole_packs = [&](std::int64_t count) {
    return padded_count(count, dtype) == count;
  };
  if (record.inputs == 1) return 1;
  for (std::int64_t count = most_channels / std::max(record.inputs, record.outputs); count > 1;
       --count) {
    if (record.groups % count == 0 && has_whole_packs(count * record.inputs) &&
        has_whole_packs(count * record.outputs)) {
      return count;
    }
  }
  return 1;
}

// Moves a tensor between the two layouts.
class LayoutChange {
 public:
  LayoutChange(const op::ChannelsLastConvolution& record, ConvolutionTensor tensor)
      : record_(record),
        is_weight_(tensor == ConvolutionTensor::weight),
        own_(tensor == ConvolutionTensor::input ? record.inputs : record.outputs) {}

  Expr to_last(const Expr& x, bool is_operand) const {
    const Shape& given = x.shape();
    Expr moved = transpose(reshape(x, is_weight_ ? Shape{record_.groups, own_, record_.inputs, -1}
                                                 : Shape{given[0], record_.groups, own_, -1}),
                           is_weight_ ? Axes{3, 2, 0, 1} : Axes{0, 3, 1, 2});
    // A depthwise kernel has its packs across the groups, and so needs no padding.
    if (is_operand && record_.merged == 1 && record_.inputs * record_.outputs > 1)
      moved = padded(moved);
    if (is_operand && record_.merged > 1 && is_weight_) moved = with_zeros_between_groups(moved);
    Shape all = is_weight_ ? Shape{} : Shape{given[0]};
    for (int axis = 2; axis < given.rank(); ++axis) all.push_back(given[axis]);
    if (is_weight_) all.push_back(moved.shape()[1]);
    all.push_back(record_.groups * moved.shape()[3]);
    return reshape(moved, all);
  }

  Expr to_first(const Expr& x, bool is_operand) const {
    const Shape& given = x.shape();
    const int first = is_weight_ ? 0 : 1;
    const Shape spatial = sub_shape(given, first, first + given.rank() - 2);
    const std::int64_t width = given[-1] / record_.groups;
    Expr moved = reshape(x, is_weight_ ? Shape{-1, given[-2], record_.groups, width}
                                       : Shape{given[0], -1, record_.groups, width});
    if (is_operand && record_.merged > 1 && is_weight_) moved = within_groups(moved);
    moved = slice(moved, 3, 0, own_);
    if (is_weight_) moved = slice(moved, 1, 0, record_.inputs);
    const std::int64_t channels = record_.groups * own_;
    Shape all = is_weight_ ? Shape{channels, record_.inputs} : Shape{given[0], channels};
    for (const std::int64_t size : spatial) all.push_back(size);
    return reshape(transpose(moved, is_weight_ ? Axes{2, 3, 1, 0} : Axes{0, 2, 3, 1}), all);
  }

 private:
  // These three work on [taps, inputs, groups, outputs], or the first on [items, positions, groups,
  // channels].
  Expr padded(const Expr& x) const {
    Shape shape = x.shape();
    shape[3] = padded_count(shape[3], x.dtype());
    if (is_weight_) shape[1] = padded_count(shape[1], x.dtype());
    return embed(x, shape, {0, 0, 0, 0}, Scalar(0).cast(x.dtype()));
  }

  Expr with_zeros_between_groups(const Expr& w) const {
    const std::int64_t merged = record_.merged;
    const Expr is_own =
        equal(reshape(arange(merged), {-1, 1, 1, 1, 1}), reshape(arange(merged), {-1, 1}));
    const Expr all =
        where(is_own, reshape(w, {w.shape()[0], 1, record_.inputs, -1, merged, own_}), 0);
    return reshape(all, {-1, merged * record_.inputs, record_.groups, own_});
  }

  Expr within_groups(const Expr& w) const {
    const std::int64_t merged = record_.merged;
    const Expr all = reshape(w, {w.shape()[0], merged, record_.inputs, -1, merged, own_});
    const Expr own = diagonal(transpose(all, {0, 2, 3, 5, 1, 4}));
    return reshape(swapaxes(own, 3, 4), {-1, record_.inputs, record_.groups, own_});
  }

  const op::ChannelsLastConvolution& record_;
  bool is_weight_;
  /// The channels of a group along its last axis.
  std::int64_t own_;
};

}  // namespace

// The ops of the expansion check all that there is to check.
TensorType op::ChannelsLastConvolution::types(const Signature& in) const {
  in.require_operands(2);
  if (std::min({groups, inputs, outputs, merged}) < 1 ||
      std::min(in[0].shape().rank(), in[1].shape().rank()) < 3)
    in.refuse<ShapeError>("it takes groups, and operands with spatial axes");
  return Node::of(expand({in[0], in[1]})[0]).type();
}

Exprs op::ChannelsLastConvolution::expand(const Exprs& operands) const {
  Exprs plain = operands;
  for (const std::size_t i : {0, 1})
    plain[i] = LayoutChange(*this, takes()[i]).to_first(plain[i], /*is_operand=*/true);
  const Expr result = apply_op(Convolution{ConvolutionFields(*this)}, plain);
  return {LayoutChange(*this, gives).to_last(result, /*is_operand=*/false)};
}

Expr with_channels_last(const Node& convolution) {
  const op::Convolution& plain = *convolution.as<op::Convolution>();
  const Shape weight = plain.shapes(convolution.operands).w;
  op::ChannelsLastConvolution record = {op::ConvolutionFields(plain), weight[1],
                                        weight[0] / plain.groups};
  record.merged = groups_to_merge(record, convolution.operand(0).dtype);
  Exprs operands = convolution.operands;
  for (const std::size_t i : {0, 1})
    operands[i] = LayoutChange(record, record.takes()[i]).to_last(operands[i], /*is_operand=*/true);
  return apply_op(record, operands);
}

Expr with_channels_first(const Expr& result) {
  const auto& record = *Node::of(result).as<op::ChannelsLastConvolution>();
  return LayoutChange(record, record.gives).to_first(result, /*is_operand=*/false);
}

}  // namespace muricea
