// A node of a graph: an op, its operands and its type.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "muricea/graph/intrinsics.h"

namespace muricea {

struct Update;

/// Assigns a bit to each listed op type, so that a traversal can skip subgraphs without that op.
template <class... Records>
struct SearchedRecords {
  static std::uint32_t bit_of(const Op& op) {
    return ((op.is<Records>() ? kBit<Records> : 0) | ...);
  }

  template <class T>
    requires(std::is_same_v<T, Records> || ...)
  static constexpr std::uint32_t kBit = [] {
    std::uint32_t bit = 1;
    static_cast<void>(((std::is_same_v<T, Records> || (bit *= 2) == 0) || ...));
    return bit;
  }();
};
using Searched =
    SearchedRecords<op::Input, op::Parameter, op::Constant, op::Variable, op::Cast, op::Reshape,
                    op::Gather, op::Matmul, op::Scatter, op::Draw, op::Loop>;

struct detail::Node {
  Op op;
  DType dtype;
  Shape shape;
  std::vector<Expr> operands = {};
  std::string name = {};
  /// Whether the node is weakly typed: it is computed from C++ numbers alone, and so takes the
  /// dtype of a tensor that it is combined with.
  bool weak = false;
  /// For a copy made by `named`, the original node. `grad` treats the two as the same value.
  Expr original = {};
  /// For a value computed from floats with no explicit dtype, the same value computed in f64. See
  /// graph/precise.h.
  Expr precise = {};
  /// Updates that any Graph which uses this node also makes. See graph/carried_updates.h.
  std::shared_ptr<const std::vector<Update>> updates = {};
  /// Not empty for a node with several results, which only `op::Result` nodes read. Such a node has
  /// no value of its own, and its type is boolean[].
  std::vector<TensorType> results = {};
  /// The creation number. A newer node has a higher serial.
  std::uint64_t serial = 0;
  /// Bit sets of the `Searched` op types and the `Form`s that occur in this node or its
  /// dependencies.
  std::uint32_t records_beneath = 0;
  std::uint8_t forms_beneath = 0;
  /// A hash. Nodes that are equal (graph/equal_nodes.h) have the same one, and others rarely do.
  std::uint32_t fingerprint = 0;
  /// Whether this node or any of its dependencies has `updates`.
  bool updates_beneath = false;

  /// Throws if `x` holds nothing.
  static const Node& of(const Expr& x) { return x.node_ ? *x.node_ : refuse_absent(); }
  static bool is_absent(const Expr& x) { return !x.node_; }
  /// Returns a lower bound on the serials of all nodes created from now on.
  static std::uint64_t next_serial();
  /// Finishes the node and wraps it in an Expr, adding its `precise` form if the operands have one.
  /// It validates nothing; the builders in ops/ do that.
  Expr into_expr() &&;

  template <class T>
  const T* as() const {
    return op.as<T>();
  }
  template <class T>
  bool is() const {
    return op.is<T>();
  }
  bool is(Form form) const { return op.traits().form == form; }
  bool is(Opcode opcode) const {
    return is<op::Elementwise>() && as<op::Elementwise>()->opcode == opcode;
  }
  bool is_view() const {
    return is<op::Reshape>() || is<op::Broadcast>() || is<op::Transpose>() || is<op::Slice>() ||
           (is<op::Window>() && as<op::Window>()->guarded.none());
  }
  template <class T>
  bool is_or_depends_on() const {
    return (records_beneath & Searched::kBit<T>) != 0;
  }
  bool is_or_depends_on(Form form) const { return (forms_beneath & bit_of(form)) != 0; }
  bool is_input() const { return is<op::Input>() || is<op::Parameter>(); }
  /// Whether its value is in memory before a run starts.
  bool is_given() const { return is_input() || is<op::Constant>() || is<op::Variable>(); }
  bool has_several_results() const { return !results.empty(); }
  const Node& operand(std::size_t i) const { return of(operands[i]); }
  TensorType type() const { return {dtype, shape}; }

 private:
  [[noreturn]] static const Node& refuse_absent();
  static unsigned bit_of(Form form) { return 1U << static_cast<unsigned>(form); }
};

std::vector<TensorType> operand_types(const Node& node);
/// Returns the node's type, or the type of each result if it has several.
std::vector<TensorType> result_types(const Node& node);

/// Returns an `op::Result` for each result of a node that has several, or else just x.
Exprs results_of(const Expr& x);

Expr literal(const Scalar& value);

/// Returns an identity node, for ops that turn out to change nothing. Being a separate node, it has
/// a gradient that excludes the other uses of x. The compiler removes it. Integers and booleans
/// have no gradient and are returned as they are.
Expr alias(const Expr& x);
bool is_alias(const Node& node);
const Node& through_aliases(const Node& node);

/// Whether it is a cast from f16 or bf16 to f32.
inline bool widens_half(const Node& node) {
  return node.is<op::Cast>() && node.dtype == f32 && is_half(node.operand(0).dtype);
}

/// Whether the node is weakly typed and may be narrowed to another operand's dtype. A weak integer
/// with an unknown value may not, since it could wrap unnoticed.
bool yields(const Node& node);

/// Converts x to `dtype` if x has no explicit dtype and can take this one. Otherwise it returns x.
Expr yielding_to(const Expr& x, DType dtype);

/// The value of a literal, or of views of one.
std::optional<Scalar> literal_value(const Node& node);

/// The map from a view's points to the row-major indices of its operand.
IndexMap view_map(const Node& view);

/// Composes a window's coordinates with `source`, the index map of the window's operand.
IndexMap window_map(const op::Window& window, const IndexMap& source);

/// Makes the node that reads a Variable's state.
Expr variable_node(std::shared_ptr<VariableState> state);
/// The state behind an Expr that was converted from a Variable.
const std::shared_ptr<VariableState>& state_of(const Expr& variable);

}  // namespace muricea
