#include "muricea/ops/transforms/gradient_sum.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/scatter.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

using Part = GradientSum::Part;

// Parts are joined if padding each to the full shape would take over this many times the work.
constexpr std::int64_t kLeastSaving = 4;
constexpr std::int64_t kLargeGradient = 1 << 20;

int axis_of(const Part& part) {
  const Node& node = Node::of(part.node);
  return node.is<op::Slice>() ? node.as<op::Slice>()->axis : node.as<op::Gather>()->axis;
}

std::int64_t length_of(const Part& part) { return part.node.shape()[axis_of(part)]; }

// Returns a key that is equal for parts that can be concatenated along their axis.
std::vector<std::int64_t> family_of(const Part& part) {
  const Node& node = Node::of(part.node);
  std::vector<std::int64_t> family = {axis_of(part)};
  if (const auto* gather = node.as<op::Gather>()) {
    family.push_back(gather->from_end ? 1 : 0);
    for (Shape shape : {node.shape, compact_indices(node).shape()}) {
      shape[gather->axis] = 1;
      family.insert(family.end(), shape.begin(), shape.end());
    }
  }
  return family;
}

// The gradient of contiguous, disjoint slices is a concatenation with zeros in the gaps.
std::optional<Expr> side_by_side(std::vector<Part> parts, const Shape& whole) {
  const auto slice_of = [](const Part& part) { return *Node::of(part.node).as<op::Slice>(); };
  std::ranges::sort(parts, {}, [&](const Part& part) { return slice_of(part).start; });
  const int axis = axis_of(parts[0]);
  std::vector<Expr> pieces;
  std::int64_t done = 0;
  const auto skip_to = [&](std::int64_t start) {
    Shape gap = whole;
    gap[axis] = start - done;
    if (start > done) pieces.push_back(zeros(gap, parts[0].gradient.dtype()));
  };
  for (const Part& part : parts) {
    const op::Slice slice = slice_of(part);
    if (slice.start < done || (slice.step != 1 && length_of(part) > 1)) return std::nullopt;
    skip_to(slice.start);
    pieces.push_back(part.gradient);
    done = slice.start + length_of(part);
  }
  skip_to(whole[axis]);
  return concat(pieces, axis);
}

Expr positions_of_slices(const std::vector<Part>& parts) {
  std::vector<std::int64_t> positions;
  for (const Part& part : parts) {
    const op::Slice& slice = *Node::of(part.node).as<op::Slice>();
    for (std::int64_t i = 0; i < length_of(part); ++i)
      positions.push_back(slice.start + i * slice.step);
  }
  Shape shape = std::vector<int>(parts[0].node.shape().size(), 1);
  shape[axis_of(parts[0])] = std::ssize(positions);
  return tensor<std::int64_t>(shape, positions);
}

Expr indices_of_gathers(const std::vector<Part>& parts) {
  const int axis = axis_of(parts[0]);
  std::vector<Expr> indices;
  for (const Part& part : parts) {
    const Expr& compact = compact_indices(Node::of(part.node));
    Shape shape = compact.shape();
    shape[axis] = length_of(part);
    indices.push_back(broadcast_to(cast(compact, i64), shape));
  }
  return concat(indices, axis);
}

// Sums the gradients of parts with the same key, by one concatenation or one scatter.
Expr joined_gradient(const std::vector<Part>& parts, const Shape& whole) {
  const int axis = axis_of(parts[0]);
  const auto* gather = Node::of(parts[0].node).as<op::Gather>();
  if (gather == nullptr) {
    if (std::optional<Expr> joined = side_by_side(parts, whole)) return *joined;
  }
  std::vector<Expr> gradients;
  gradients.reserve(parts.size());
  for (const Part& part : parts) gradients.push_back(part.gradient);
  const Expr all = concat(gradients, axis);
  const op::Gather lookup =
      gather != nullptr ? *gather : op::Gather{axis, false, "slice", "its operand"};
  const Expr indices = gather != nullptr ? indices_of_gathers(parts) : positions_of_slices(parts);
  return sum_to(
      gather_adjoint(lookup, indices, convert(all, compute_dtype(all.dtype())), whole[axis]),
      whole);
}

// Whether the slices hold every element between them, end to end or interleaved.
bool slices_cover(const std::vector<Part>& parts, std::int64_t size) {
  std::map<std::int64_t, std::int64_t> ends;
  std::map<std::int64_t, std::set<std::int64_t>> starts_by_step;
  for (const Part& part : parts) {
    const auto* slice = Node::of(part.node).as<op::Slice>();
    if (slice == nullptr) return false;
    const std::int64_t step = std::abs(slice->step);
    const std::int64_t reach = (length_of(part) - 1) * step;
    const std::int64_t first = slice->step > 0 ? slice->start : slice->start - reach;
    if (step == 1 || reach == 0) ends[first] = std::max(ends[first], first + length_of(part));
    if (first < step && first + reach + step >= size) starts_by_step[step].insert(first);
  }
  std::int64_t done = 0;
  for (const auto& [start, end] : ends) {
    if (start <= done) done = std::max(done, end);
  }
  return done == size || std::ranges::any_of(starts_by_step, [](const auto& each) {
           return std::ssize(each.second) == each.first;
         });
}

bool is_run(const Part& part) {
  const auto* slice = Node::of(part.node).as<op::Slice>();
  return slice != nullptr && slice->step == 1;
}

// Whether the gradient is one of a node's several results. It is then in memory anyway, and the
// node may be able to write it straight into a concatenation.
bool is_a_result(const Part& part) {
  const Node* node = &Node::of(part.gradient);
  while (node->is_view()) node = &node->operand(0);
  return node->is<op::Result>();
}

bool is_worth_joining(const std::vector<Part>& parts, const Shape& whole) {
  const auto size = static_cast<double>(whole[axis_of(parts[0])]);
  double joined = size;
  for (const Part& part : parts) joined += static_cast<double>(length_of(part));
  // The parts of a large `split` are joined too, since a padded load cannot read through a
  // transpose, and so needs a copy.
  const bool is_large_split =
      joined == 2 * size && whole.count() >= kLargeGradient && std::ranges::all_of(parts, is_run);
  const bool is_split = parts.size() > 1 &&
                        (is_large_split || std::ranges::all_of(parts, is_a_result)) &&
                        slices_cover(parts, whole[axis_of(parts[0])]);
  return is_split || static_cast<double>(parts.size()) * size > kLeastSaving * joined;
}

Masked masked_by_family(const std::vector<Part>& parts, const Shape& whole) {
  Masked least = Masked::anything;
  for (const Part& part : parts)
    least = std::min(least, masked_below(Node::of(part.node), 0, part.masked));
  const bool all_count = std::ranges::max(parts, {}, &Part::masked).masked == Masked::nothing;
  return all_count && slices_cover(parts, whole[axis_of(parts[0])]) ? Masked::nothing : least;
}

Expr spread_gradient(const Part& part) {
  const Gradient gradient = {part.gradient};
  const NodeTest everything = [](const Node&) { return true; };
  return Node::of(part.node).op->vjp(
      {"grad", part.node, {&gradient, 1}, everything, everything})[0];
}

}  // namespace

void GradientSum::add(const Gradient& gradient) {
  wholes_.push_back(gradient.value);
  hides_ = hides_ && gradient.hides;
  masked_ = std::min(masked_, gradient.masked);
  is_of_f16_ = is_of_f16_ && gradient.is_of_f16;
  steep_ = steep_ || gradient.steep;
}

void GradientSum::add_part(const Expr& part, const Gradient& gradient) {
  parts_.push_back({part, gradient.value, gradient.masked});
  is_of_f16_ = false;
  steep_ = steep_ || gradient.steep;
}

Gradient GradientSum::total(const TensorType& type) && {
  std::map<std::vector<std::int64_t>, std::vector<Part>> families;
  for (Part& part : parts_) families[family_of(part)].push_back(std::move(part));
  for (const auto& [family, parts] : families) {
    masked_ = std::min(masked_, masked_by_family(parts, type.shape));
    if (is_worth_joining(parts, type.shape)) {
      wholes_.push_back(joined_gradient(parts, type.shape));
      continue;
    }
    for (const Part& part : parts) wholes_.push_back(spread_gradient(part));
  }
  if (wholes_.size() == 1) return {wholes_[0], hides_, steep_, masked_, is_of_f16_};
  Expr sum = convert(wholes_[0], compute_dtype(type.dtype));
  for (const Expr& more : std::span(wholes_).subspan(1)) sum += more;
  return {convert(sum, gradient_dtype(type.dtype)), hides_, steep_, masked_, is_of_f16_};
}

}  // namespace muricea
