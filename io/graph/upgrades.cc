#include "muricea/io/graph/upgrades.h"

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

}  // namespace

void upgrade_from_version_1(const Fields& fields, std::string& op, Exprs& operands) {
  if (op == "scan") op = "cumsum";
  if (op == "sort") op = "argsort";
  if (op == "tally") op = "histogram";
  if (op == "loop_result") op = "result";
  if (op == "derived") op = annotation_for(fields, operands);
}

}  // namespace muricea::graph_format
