// A record is one struct that fully defines a primitive op: its attributes and its rules. There is
// no central list of records, so a record that no other code refers to can live in the file of its
// public op.
//
//     kName      its name in saved graphs and in the backends' tables
//     kTraits    see below
//     kFields    all of its fields, if it has any (fields.h)
//     types      the type rule. It trusts nothing, since saved graphs come through it
//     vjp        a gradient for each operand. A composite without one uses its expansion's
//     jvp        a tangent for each result. It is not needed if the op `is_linear`, or if it is a
//                composite whose `vjp` is missing or is a shortcut
//     vmap       the results for a whole batch. It is not needed if the op `takes_leading_axes`. A
//                composite without one, or whose rule returns nothing, uses its expansion's
//     expand     for a composite: its results in other ops. It may look only at the operands' types
//
// These are optional:
//
//     label      its name in messages, if that is not `kName`
//     rebuild    makes a loaded node, if that needs more than the saved fields and operands
//     shortcuts  for a composite whose `vjp` is only quicker than its expansion's: when to use it
//     masks      whether whole rows of an operand may not reach the result, as outside a slice
//     patch      for an op that changes little of its first operand: the slices that it writes
//     line_axis  for a kernel that treats each line along one axis by itself. It can then be tiled
//     cost       a kernel's scalar ops for each element of its first operand
//
// A new transform adds its rule to `Rules` in op.h, and asserts it in `RulesOf`. The build then
// names each record that lacks it.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "muricea/graph/expr.h"
#include "muricea/graph/record/fields.h"

namespace muricea {

using detail::Node;
using Exprs = std::vector<Expr>;
using NodeTest = std::function<bool(const Node&)>;

/// The arguments of `types`, `vjp`, `jvp` and `vmap`. All are defined in ops/support/.
class Signature;
struct Pullback;
struct Pushforward;
struct Batching;

/// How a node's value is computed.
enum class Form : std::uint8_t {
  /// The compiler knows the record by its type, and mostly fuses it. See graph/intrinsics.h.
  intrinsic,
  /// The CPU, and perhaps the GPU, has a kernel under the record's name. It takes whole, row-major
  /// operands.
  kernel,
  /// It runs as a kernel if a backend claims it. Otherwise the compiler expands it into simpler
  /// ops.
  composite,
  /// It is the value of operand 0. The node is only for derivatives, which are taken through the
  /// other operands instead.
  annotation,
};

struct Traits {
  Form form;
  /// False if no gradient can reach an operand, so that it needs no `vjp` and no `jvp`.
  bool is_differentiable = true;
  /// Whether the op may leave some operand elements out of its result. If so, the gradient below it
  /// is guarded against 0 · ∞ (ops/transforms/gradient_guards.h).
  bool selects = true;
  /// Whether its results are never infinite, whatever its data. A matmul's VJP then needs no guard
  /// against infinities in them.
  bool is_bounded = false;
  /// Whether a node is equal only to itself, as inputs and custom ops are.
  bool is_unique = false;
  /// Whether the op is tied to its operands' dtypes, and so gets no f64 twin (graph/precise.h).
  bool fixes_dtypes = false;
  /// Whether it is linear in its float operands together. Its tangent is then the op of theirs.
  bool is_linear = false;
  /// Whether the same record works on a batch, if every operand gets a leading axis for the items.
  bool takes_leading_axes = false;
};

/// What a type rule returns. A list, even of one type, makes a node with several results.
using ResultTypes = std::variant<TensorType, std::vector<TensorType>>;

template <class T>
concept HasTypeRule = requires(const T& record, const Signature& in) {
  { record.types(in) } -> std::convertible_to<ResultTypes>;
};

template <class T>
concept HasVjp = requires(const T& record, const Pullback& pullback) {
  { record.vjp(pullback) } -> std::same_as<Exprs>;
};

template <class T>
concept HasJvp = requires(const T& record, const Pushforward& pushforward) {
  { record.jvp(pushforward) } -> std::same_as<Exprs>;
};

template <class T>
concept HasVmap = requires(const T& record, const Batching& batching) {
  { record.vmap(batching) } -> std::same_as<Exprs>;
};

template <class T>
concept HasExpansion = requires(const T& record, const Exprs& operands) {
  { record.expand(operands) } -> std::same_as<Exprs>;
};

/// `varies` says which operands need a gradient.
template <class T>
concept HasShortcut = requires(const T& record, const Node& node, const NodeTest& varies) {
  { record.shortcuts(node, varies) } -> std::same_as<bool>;
};

template <class T>
concept HasDerivative = HasVjp<T> || HasExpansion<T> || !T::kTraits.is_differentiable;

/// If the expansion's gradient is not good enough for a composite, neither is its tangent.
template <class T>
concept HasTangent =
    HasJvp<T> || T::kTraits.is_linear || (HasExpansion<T> && (!HasVjp<T> || HasShortcut<T>)) ||
    !T::kTraits.is_differentiable;

template <class T>
concept HasBatchingRule = HasVmap<T> || T::kTraits.takes_leading_axes || HasExpansion<T>;

template <class T>
concept ExpandsIfComposite = HasExpansion<T> == (T::kTraits.form == Form::composite);

/// `RulesOf` in op.h asserts that it has all its other parts.
template <class T>
concept Record = std::same_as<decltype(T::kTraits), const Traits>;

}  // namespace muricea
