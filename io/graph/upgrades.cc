#include "muricea/io/graph/upgrades.h"

#include "muricea/ops/formulas/scatter.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/signature.h"

namespace muricea::graph_format {
namespace {

// Version 1 had one op for all annotations, and most of them recorded only which function created
// them. This picks the current op from that name.
std::string annotation_for(const Fields& fields, Exprs& operands) {
  if (operands.size() < 2) return "stop_gradient";
  const std::string maker = fields.text("caller");
  if (Node::of(operands[0]).is<op::Custom>()) return "custom_vjp";
  if (maker == "pow") return "refined";
  if (maker == "norm") return "norm_vjp";
  if (maker != "pad" && maker != "windows" && maker != "fold") return "custom_vjp";
  // These values are built from Window nodes, so the general VJP of Window can differentiate them.
  operands = {operands[0], operands[0]};
  return "refined";
}

// A histogram along the last axes.
Expr from_tally(const Fields& fields, const Exprs& operands) {
  const TensorType type = fields.type();
  const bool checked = fields.flag("checked");
  const int axis = type.shape.rank() - 1;
  const op::Scatter scatter = {axis,
                               Reducer::sum,
                               checked,
                               false,
                               checked ? "bincount" : "histogram",
                               format("{} bins", axis >= 0 ? type.shape[axis] : 0)};
  return restore_op(scatter, operands, type, "");
}

// The operands are values [outer, n, inner], their keys [outer or 1, inner or 1, n], and perhaps
// the positions that sort the keys.
Expr from_sum_by_key(const Fields& fields, const Exprs& operands) {
  const TensorType type = fields.type();
  const Signature in("sum_by_key", operands, type);
  in.require_operands(2, 3);
  in.require_arithmetic(Domain::complex);
  const Shape& shape = in[0].shape();
  const Shape& keys = in[1].shape();
  if (shape.rank() != 3 || keys.rank() != 3 || in[1].dtype() != i64 || type.shape.rank() != 3 ||
      type.shape[1] == 0) {
    in.refuse<ShapeError>("it takes values and i64 keys of rank 3, and at least one key");
  }
  if (keys[2] != shape[1] || in.broadcast({keys[0], keys[2], keys[1]}, shape) != shape)
    in.refuse<ShapeError>("the keys do not fit the values");
  const std::int64_t size = type.shape[1];
  if (type != TensorType{in[0].dtype(), {shape[0], size, shape[2]}})
    in.refuse<ShapeError>("it cannot give {}", type);
  return gather_adjoint({1, false, "scatter_add", format("{} keys", size)},
                        transpose(in[1], {0, 2, 1}), in[0], size);
}

}  // namespace

void upgrade_from_version_1(const Fields& fields, std::string& op, Exprs& operands) {
  if (op == "scan") op = "cumsum";
  if (op == "sort") op = "argsort";
  if (op == "loop_result") op = "result";
  if (op == "derived") op = annotation_for(fields, operands);
}

bool is_new_since_version_1(std::string_view op, std::string_view field) {
  return op == "loop" && field == "caller";
}

std::optional<Expr> scatter_of_version_1(const Fields& fields, const std::string& op,
                                         const Exprs& operands) {
  if (op == "tally") return from_tally(fields, operands);
  return op == "sum_by_key" ? std::optional(from_sum_by_key(fields, operands)) : std::nullopt;
}

}  // namespace muricea::graph_format
