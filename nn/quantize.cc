// The compiler knows nothing of this format. `dequantized` is ordinary elementwise code, so any
// other format that is written in the same way runs as fast.
#include "muricea/nn/quantize.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "muricea/core/tensor_data.h"
#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"

namespace muricea::nn {
namespace {

// A weight is quantised in pieces of about this many elements, which bounds the working memory.
constexpr std::int64_t kPieceElements = std::int64_t{1} << 21;
constexpr int kCandidateScales = 16;

// The integers run from -limit to limit - 1.
int integer_limit(int bits) { return 1 << (bits - 1); }

// bf16 has the range of f32. Its coarse steps cost nothing, since the integers are chosen for the
// scale as it is stored.
DType scale_dtype(DType weight) { return weight == f64 ? f64 : bf16; }

// The values in units of their scales. A group of zeros has the scale 0.
Expr in_steps(const Expr& values, const Expr& scales) {
  return values / where(equal(scales, 0), 1, scales);
}

Expr nearest_integers(const Expr& steps, int bits) {
  return clip(round(steps), -integer_limit(bits), integer_limit(bits) - 1);
}

// Returns a scale [count, 1] for groups [count, size]. Each candidate maps the group's largest
// magnitude to about -limit, since that end has one more integer, so a scale may be negative. The
// candidate with the least squared error wins. At 4 bits that often clips the largest value a bit.
Expr best_scales(const Expr& groups, int bits) {
  const DType wide = compute_dtype(groups.dtype());
  const Expr values = cast(groups, wide);
  const Expr low = min(values, 1, true);
  const Expr high = max(values, 1, true);
  const Expr peak = where(high > -low, high, low);
  const Expr numbers = arange(kCandidateScales, wide);
  const Expr divisors = bits == 4 ? 7 + numbers / 8 : 128 - numbers / 2;
  const Expr candidates = cast(peak / -divisors, scale_dtype(groups.dtype()));

  const Expr scales = cast(candidates, wide);
  const Expr steps = in_steps(expand_dims(values, 1), expand_dims(scales, 2));
  // Errors are relative to the peak, so that their squares stay in range.
  const Expr errors =
      sum(square(nearest_integers(steps, bits) - steps), 2) * square(in_steps(scales, peak));
  const Expr new_peak = nearest_integers(in_steps(peak, scales), bits) * scales;
  const Expr overflows = isinf(cast(new_peak, groups.dtype()));
  const Expr best =
      argmin(where(overflows, std::numeric_limits<double>::infinity(), errors), 1, true);
  return take_along_axis(candidates, best, 1);
}

// At 4 bits, a byte's low half holds an integer from the first half of the group, and its high half
// the matching one from the second, each plus 8. One mask or shift of a vector of bytes then gives
// neighbouring weights, and 16 bytes are a whole group of 32.
Expr packed_integers(const Expr& groups, const Expr& scales, int bits) {
  const DType wide = compute_dtype(groups.dtype());
  const Expr integers = nearest_integers(in_steps(cast(groups, wide), cast(scales, wide)), bits);
  if (bits == 8) return cast(integers, i8);
  const std::vector<Expr> halves = split(cast(integers + 8, u8), 2, 1);
  return halves[0] | halves[1] << 4;
}

// The integers are [rows, groups, 1, bytes], and the scales [rows, groups, 1, 1].
Expr dequantized(const Expr& packed, const Expr& scales, const TensorType& type, int bits) {
  // A product with a bf16 scale is rounded once, so bf16 needs nothing wider.
  const DType wide = type.dtype == f16 ? f32 : type.dtype;
  const Expr integers = bits == 8
                            ? cast(packed, wide)
                            : cast(packed >> reshape(arange(0, 8, 4, u8), {2, 1}) & 15, wide) - 8;
  return reshape(cast(integers * cast(scales, wide), type.dtype), type.shape);
}

// Evaluates x. This folder lies below `eval`, which a Variable reaches.
Tensor computed(const Expr& x) { return Variable(x).value(); }

// Copies a dense piece to `place`, and returns where the next one goes.
std::byte* append_piece(const Tensor& piece, std::byte* place) {
  const std::size_t bytes = TensorData::of(piece).bytes();
  std::memcpy(place, piece.data(), bytes);
  return place + bytes;
}

}  // namespace

Expr quantize(const Tensor& weight, const QuantizeOptions& options) {
  const Expr operand = weight;
  const Call call("quantize", operand);
  const int bits = options.bits;
  const std::int64_t group = positive_size("quantize", "the group", options.group);
  const Shape& shape = weight.shape();
  require_floats(call, operand);
  if (bits != 8 && bits != 4) call.refuse<Error>("it takes 8 or 4 bits, not {}", bits);
  if (shape.empty() || shape[-1] % group != 0)
    call.refuse<ShapeError>("the last axis has to hold whole groups of {}", group);
  if (bits == 4 && group % 2 != 0)
    call.refuse<ShapeError>("at 4 bits the group has to be even, and is {}", group);
  if (shape.count() == 0) return zeros(shape, weight.dtype());

  const std::int64_t rows = shape.count() / shape[-1];
  const std::int64_t groups_in_row = shape[-1] / group;
  const Tensor packed =
      uninitialized_tensor(bits == 8 ? i8 : u8, {rows, groups_in_row, 1, group * bits / 8});
  const Tensor scales =
      uninitialized_tensor(scale_dtype(weight.dtype()), {rows, groups_in_row, 1, 1});
  const Tensor dense = dense_on_host(weight);
  const auto* next_weights = static_cast<const std::byte*>(dense.data());
  auto* next_packed = static_cast<std::byte*>(packed.data());
  auto* next_scales = static_cast<std::byte*>(scales.data());
  for (std::int64_t left = rows * groups_in_row; left > 0;) {
    const std::int64_t count = std::clamp<std::int64_t>(kPieceElements / group, 1, left);
    const Tensor piece = tensor(weight.dtype(), {count, group}, next_weights, count * group);
    if (!computed(all(isfinite(piece))).item<bool>())
      call.refuse<NumericError>("the weight holds a NaN or an infinity");
    const Tensor piece_scales = computed(best_scales(piece, bits));
    next_scales = append_piece(piece_scales, next_scales);
    next_packed = append_piece(computed(packed_integers(piece, piece_scales, bits)), next_packed);
    next_weights += TensorData::of(piece).bytes();
    left -= count;
  }
  return dequantized(packed, scales, {weight.dtype(), shape}, bits);
}

}  // namespace muricea::nn
