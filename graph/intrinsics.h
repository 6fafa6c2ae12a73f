// The op records that compiler passes and transforms recognise by their C++ type. Their rules are
// built from public ops, and so are defined in ops/primitives/. graph/record/record.h says what a
// record holds.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "muricea/core/base/text.h"
#include "muricea/core/operations/binning.h"
#include "muricea/core/operations/edge.h"
#include "muricea/core/operations/opcode.h"
#include "muricea/graph/derivative.h"
#include "muricea/graph/record/op.h"

namespace muricea::op {

inline constexpr Traits kSelecting = {.form = Form::intrinsic};
inline constexpr Traits kLinearSelecting = {.form = Form::intrinsic, .is_linear = true};
inline constexpr Traits kLinear = {.form = Form::intrinsic, .selects = false, .is_linear = true};
inline constexpr Traits kLinearAtAnyRank = {
    .form = Form::intrinsic, .selects = false, .is_linear = true, .takes_leading_axes = true};
inline constexpr Traits kWithoutGradient = {
    .form = Form::intrinsic, .is_differentiable = false, .takes_leading_axes = true};
inline constexpr Traits kSource = {.form = Form::intrinsic,
                                   .is_differentiable = false,
                                   .is_unique = true,
                                   .takes_leading_axes = true};
inline constexpr Traits kMarker = {
    .form = Form::annotation, .is_differentiable = false, .takes_leading_axes = true};

struct Input {
  static constexpr std::string_view kName = "input";
  static constexpr Traits kTraits = kSource;
  static TensorType types(const Signature& in);
};

/// A placeholder for a value that a loop passes to its body, or a composite to its expansion.
struct Parameter {
  static constexpr std::string_view kName = "parameter";
  static constexpr Traits kTraits = kSource;
  static TensorType types(const Signature& in);
};

struct Constant {
  Tensor tensor;

  static constexpr std::string_view kName = "constant";
  static constexpr Traits kTraits = kWithoutGradient;
  static constexpr std::tuple kFields = {Field{"tensor", &Constant::tensor}};
  TensorType types(const Signature& in) const;
};

struct Variable {
  std::shared_ptr<VariableState> state;

  static constexpr std::string_view kName = "variable";
  static constexpr Traits kTraits = kSource;
  static constexpr std::tuple kFields = {Field{"tensor", &Variable::state}};
  static TensorType types(const Signature& in);
};

/// A constant of rank 0, which kernels take as an argument.
struct Literal {
  Scalar value;

  static constexpr std::string_view kName = "literal";
  static constexpr Traits kTraits = kWithoutGradient;
  static constexpr std::tuple kFields = {Field{"value", &Literal::value}};
  static std::string_view label() { return "number"; }
  TensorType types(const Signature& in) const;
};

/// The i64 values 0, 1, 2, … in row-major order.
struct Range {
  static constexpr std::string_view kName = "range";
  static constexpr Traits kTraits = kWithoutGradient;
  static TensorType types(const Signature& in);
};

/// An elementwise op. The operands have the node's shape and, except for a condition, one dtype.
struct Elementwise {
  Opcode opcode;

  static constexpr std::string_view kName = "elementwise";
  static constexpr Traits kTraits = {
      .form = Form::intrinsic, .selects = false, .takes_leading_axes = true};
  static constexpr std::tuple kFields = {
      Choice{"function", &Elementwise::opcode, static_cast<Opcode>(kOpcodes.size() - 1)}};
  std::string_view label() const { return name_of(opcode); }
  TensorType types(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs jvp(const Pushforward& pushforward) const;
};

struct Cast {
  static constexpr std::string_view kName = "cast";
  static constexpr Traits kTraits = kLinearAtAnyRank;
  static TensorType types(const Signature& in);
  static Exprs vjp(const Pullback& pullback);
};

/// Reshape, Broadcast, Transpose and Slice are views: they only change how elements are addressed.
struct Reshape {
  static constexpr std::string_view kName = "reshape";
  static constexpr Traits kTraits = kLinearAtAnyRank;
  static TensorType types(const Signature& in);
  static Exprs vjp(const Pullback& pullback);
};

/// A broadcast whose operand already has the node's rank.
struct Broadcast {
  static constexpr std::string_view kName = "broadcast";
  static constexpr Traits kTraits = kLinearAtAnyRank;
  static TensorType types(const Signature& in);
  static Exprs vjp(const Pullback& pullback);
};

struct Transpose {
  Axes order;

  static constexpr std::string_view kName = "transpose";
  static constexpr Traits kTraits = kLinear;
  static constexpr std::tuple kFields = {Field{"order", &Transpose::order}};
  TensorType types(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs vmap(const Batching& batching) const;
};

struct Slice {
  int axis;
  std::int64_t start;
  std::int64_t step;

  static constexpr std::string_view kName = "slice";
  static constexpr Traits kTraits = kLinearSelecting;
  static constexpr std::tuple kFields = {Field{"axis", &Slice::axis}, Field{"start", &Slice::start},
                                         Field{"step", &Slice::step}};
  TensorType types(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs vmap(const Batching& batching) const;
};

/// An affine view: each result position maps to coordinates in the operand, which is not empty.
/// Along the `guarded` axes the coordinates may be out of bounds, and the value is then `fill`. A
/// Window with no guarded axis counts as a view.
struct Window {
  std::vector<IndexMap> coordinates;
  AxisSet guarded;
  Scalar fill;

  static constexpr std::string_view kName = "window";
  static constexpr Traits kTraits = kSelecting;
  static constexpr std::tuple kFields = {Field{"coordinates", &Window::coordinates},
                                         Unsaved{&Window::guarded}, Field{"fill", &Window::fill}};
  TensorType types(const Signature& in) const;
  Expr rebuild(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs jvp(const Pushforward& pushforward) const;
  Exprs vmap(const Batching& batching) const;
  static bool masks(const Node& /*node*/) { return true; }
};

/// Reads the element `offset` positions further along the axis. The axis is longer than |offset|.
struct Shift {
  int axis;
  std::int64_t offset;
  Edge edge;
  Scalar fill;

  static constexpr std::string_view kName = "shift";
  static constexpr Traits kTraits = kSelecting;
  static constexpr std::tuple kFields = {
      Field{"axis", &Shift::axis}, Field{"offset", &Shift::offset},
      Choice{"edge", &Shift::edge, Edge::wrap}, Field{"fill", &Shift::fill}};
  TensorType types(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs jvp(const Pushforward& pushforward) const;
  Exprs vmap(const Batching& batching) const;
  static bool masks(const Node& /*node*/) { return true; }
};

/// Joins operands along an axis. No operand is empty.
struct Concat {
  int axis;

  static constexpr std::string_view kName = "concat";
  static constexpr Traits kTraits = kLinear;
  static constexpr std::tuple kFields = {Field{"axis", &Concat::axis}};
  TensorType types(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs vmap(const Batching& batching) const;
};

/// The operands are a source, and integer indices of the node's shape. Along other axes than `axis`
/// the source has the node's size, or 1.
struct Gather {
  int axis;
  bool from_end;        ///< whether negative indices count from the end, or are errors
  std::string caller;   ///< the public op, for the error
  std::string indexed;  ///< such as "axis 0 of x f32[5,3]"

  static constexpr std::string_view kName = "gather";
  static constexpr Traits kTraits = kLinearSelecting;
  static constexpr std::tuple kFields = {
      Field{"axis", &Gather::axis}, Field{"from_end", &Gather::from_end},
      Note{"caller", &Gather::caller}, Note{"indexed", &Gather::indexed}};
  std::string_view label() const { return caller; }
  TensorType types(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs vmap(const Batching& batching) const;
};

/// A reduction. The reduced axes stay in the shape with size 1. In the operand each is longer than
/// 1.
struct Reduce {
  Reducer reducer;
  AxisSet axes;

  static constexpr std::string_view kName = "reduce";
  static constexpr Traits kTraits = kSelecting;
  static constexpr std::tuple kFields = {Choice{"reducer", &Reduce::reducer, Reducer::argmin},
                                         Field{"axes", &Reduce::axes}};
  std::string_view label() const { return name_of(reducer); }
  TensorType types(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs jvp(const Pushforward& pushforward) const;
  Exprs vmap(const Batching& batching) const;
};

/// The operands are […, m, k] and […, k, n], with the same batch axes and k > 0. They have the
/// node's dtype, except that the compiler may give an f32 node operands of 16 bits.
struct Matmul {
  static constexpr std::string_view kName = "matmul";
  static constexpr Traits kTraits = {.form = Form::intrinsic, .selects = false};
  static TensorType types(const Signature& in);
  static Exprs vjp(const Pullback& pullback);
  static Exprs jvp(const Pushforward& pushforward);
  static Exprs vmap(const Batching& batching);
};

/// The i32 bin of each value of operand 0, an f32 or f64. Operand 1 is the table of edges.
struct Bin {
  Binning binning;

  static constexpr std::string_view kName = "bin";
  static constexpr Traits kTraits = {.form = Form::intrinsic, .is_differentiable = false};
  static constexpr std::tuple kFields = {Unsaved{&Bin::binning}};
  static TensorType types(const Signature& in);
  static Expr rebuild(const Signature& in);
  static Exprs vmap(const Batching& batching);
};

/// Combines values by index, and is the adjoint of a gather. Operand 0 holds integer indices and is
/// not empty. Operand 1 holds values of the same shape and of the node's dtype, which is i32, i64,
/// f32 or f64. Without it each value is an i64 1, which makes a histogram.
///
/// The operands' first `axis` axes are the result's first, and their last axes are those that the
/// result has after `axis`. Over the axes between, the values are combined by `reducer`, each at
/// its index along `axis`. An element that gets none is the reducer's identity.
struct Scatter {
  int axis;
  Reducer reducer;      ///< sum, max or min
  bool checked;         ///< whether an index out of range is an error, or is ignored
  bool from_end;        ///< whether negative indices count from the end, or are out of range
  std::string caller;   ///< the public op, for the error
  std::string indexed;  ///< such as "axis 0 of x f32[5,3]"

  static constexpr std::string_view kName = "scatter";
  static constexpr Traits kTraits = kSelecting;
  static constexpr std::tuple kFields = {
      Field{"axis", &Scatter::axis},       Choice{"reducer", &Scatter::reducer, Reducer::min},
      Field{"checked", &Scatter::checked}, Field{"from_end", &Scatter::from_end},
      Note{"caller", &Scatter::caller},    Note{"indexed", &Scatter::indexed}};
  std::string_view label() const { return caller; }
  TensorType types(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs jvp(const Pushforward& pushforward) const;
  Exprs vmap(const Batching& batching) const;
  bool masks(const Node& /*node*/) const { return !checked; }
};

/// A placeholder for the number of the random stream that one draw uses. The operand is the
/// generator's state. The compiler replaces the node once it knows all the draws of a run.
struct Draw {
  static constexpr std::string_view kName = "draw";
  static constexpr Traits kTraits = {
      .form = Form::intrinsic, .is_differentiable = false, .is_unique = true};
  static TensorType types(const Signature& in);
  static Exprs vmap(const Batching& batching);
};

/// Random bits. The operands are an i64 key, stream and position, each of the node's shape. `part`
/// selects one 64-bit half of their Philox block. An i64 result is that half, and an f32 or f64
/// result is its top bits as a fraction in [0, 1).
struct Philox {
  int part;

  static constexpr std::string_view kName = "philox";
  static constexpr Traits kTraits = kWithoutGradient;
  static constexpr std::tuple kFields = {Field{"part", &Philox::part}};
  static std::string_view label() { return "random"; }
  TensorType types(const Signature& in) const;
};

/// One of the results of its operand, a node that has several.
struct Result {
  std::size_t number;

  static constexpr std::string_view kName = "result";
  /// It needs no rules, since a transform calls the operand's rule once for all results.
  static constexpr Traits kTraits = kWithoutGradient;
  static constexpr std::tuple kFields = {Field{"number", &Result::number}};
  std::string label() const { return format("result {}", number); }
  TensorType types(const Signature& in) const;
};

/// All control flow: a body that runs some number of times. graph/loop.h describes its operands and
/// its results. The number is fixed by `count`, or found by `condition`, or else is the last
/// operand. A branch of `cond` is a loop that takes one step or none.
struct Loop {
  std::shared_ptr<const LoopBody> body;
  std::optional<std::int64_t> count;
  bool backwards = false;
  /// Whether the backward pass stores every step's state, however much memory that takes.
  bool keeps_every_state = false;
  /// The number of a state, a boolean of rank 0. If set, the loop runs while that state is true.
  std::optional<std::int64_t> condition = {};
  /// A bound for a loop without a `count`. A `condition` that still holds after so many steps is an
  /// error, and a count in an operand is clamped to it.
  std::optional<std::int64_t> max_steps = {};
  std::string caller = "repeat";  ///< the public op, for messages

  static constexpr std::string_view kName = "loop";
  static constexpr Traits kTraits = {.form = Form::intrinsic, .fixes_dtypes = true};
  static constexpr std::tuple kFields = {
      Field{"body", &Loop::body},           Field{"count", &Loop::count},
      Field{"backwards", &Loop::backwards}, Field{"keeps_every_state", &Loop::keeps_every_state},
      Field{"condition", &Loop::condition}, Field{"max_steps", &Loop::max_steps},
      Note{"caller", &Loop::caller}};
  std::string_view label() const { return caller; }
  std::vector<TensorType> types(const Signature& in) const;
  static Exprs vjp(const Pullback& pullback);
  static Exprs jvp(const Pushforward& pushforward);
  static Exprs vmap(const Batching& batching);
  /// A loop that may take no step may use nothing of what it captures.
  bool masks(const Node& /*node*/) const { return !count; }

  bool has_count_operand() const { return !count && !condition; }
  bool is_branch() const { return has_count_operand() && max_steps == 1; }
  /// The most steps that it can take, which is the number of rows of its stacks.
  std::optional<std::int64_t> most_steps() const { return count ? count : max_steps; }
};

/// A user's op. It has several results if its definition has a `multi_shape_rule`.
struct Custom {
  std::shared_ptr<const CustomOp> definition;
  /// The user's VJP. It may be empty, and is always empty in a loaded graph.
  MultiDerivative derivative = {};

  static constexpr std::string_view kName = "custom";
  static constexpr Traits kTraits = {
      .form = Form::intrinsic, .is_unique = true, .fixes_dtypes = true};
  static constexpr std::tuple kFields = {Field{"custom", &Custom::definition},
                                         Unsaved{&Custom::derivative}};
  std::string label() const { return printable(definition->name); }
  ResultTypes types(const Signature& in) const;
  Exprs vjp(const Pullback& pullback) const;
  static Exprs jvp(const Pushforward& pushforward);
  static Exprs vmap(const Batching& batching);
};

/// Passes its operands to a host function, and has no value. Only the compiler creates probes.
struct Probe {
  std::string purpose;
  std::function<void(const std::vector<Tensor>&)> inspect;

  static constexpr std::string_view kName = "probe";
  static constexpr Traits kTraits = {.form = Form::intrinsic,
                                     .is_differentiable = false,
                                     .is_unique = true,
                                     .fixes_dtypes = true,
                                     .takes_leading_axes = true};
  static constexpr std::tuple kFields = {Unsaved{&Probe::purpose}, Unsaved{&Probe::inspect}};
  std::string_view label() const { return purpose; }
  static TensorType types(const Signature& in);
};

/// An annotation that blocks the gradient, because its value is its only operand.
struct StopGradient {
  static constexpr std::string_view kName = "stop_gradient";
  static constexpr Traits kTraits = kMarker;
  static TensorType types(const Signature& in);
};

/// An annotation that passes the gradient unchanged to operand 1, a simpler formula for the same
/// value.
struct Refined {
  static constexpr std::string_view kName = "refined";
  static constexpr Traits kTraits = {
      .form = Form::annotation, .selects = false, .takes_leading_axes = true};
  static TensorType types(const Signature& in);
  static Exprs vjp(const Pullback& pullback);
  static Exprs jvp(const Pushforward& pushforward);
};

/// An annotation with a user-defined VJP, which may use Exprs that are not among the operands.
struct CustomVjp {
  std::string caller;
  /// The user's VJP. It is empty in a loaded graph.
  Derivative derivative = {};

  static constexpr std::string_view kName = "custom_vjp";
  static constexpr Traits kTraits = {
      .form = Form::annotation, .is_unique = true, .fixes_dtypes = true};
  static constexpr std::tuple kFields = {Note{"caller", &CustomVjp::caller},
                                         Unsaved{&CustomVjp::derivative}};
  std::string_view label() const { return caller; }
  static TensorType types(const Signature& in);
  Exprs vjp(const Pullback& pullback) const;
  static Exprs jvp(const Pushforward& pushforward);
  Exprs vmap(const Batching& batching) const;
};

/// Marks the condition of a `where` that chooses between the cases of a built-in formula. Unlike a
/// user's mask, it cannot keep a NaN from reaching the loss, so matmul VJPs need no guard for it.
struct Case {
  static constexpr std::string_view kName = "case";
  static constexpr Traits kTraits = kMarker;
  static TensorType types(const Signature& in);
};

}  // namespace muricea::op
