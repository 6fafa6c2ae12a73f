// Translates nodes from earlier versions of the file format to the current one.
#pragma once

#include <optional>
#include <string>

#include "muricea/graph/node.h"
#include "muricea/io/graph/graph_format.h"

namespace muricea::graph_format {

/// Changes the op's name, and perhaps its operands. Its other fields are read as they are.
void upgrade_from_version_1(const Fields& fields, std::string& op, Exprs& operands);

/// Builds a node of the ops that `scatter` has replaced. Returns nothing for any other op.
std::optional<Expr> scatter_of_version_1(const Fields& fields, const std::string& op,
                                         const Exprs& operands);

/// Whether version 1 lacks the field, which then keeps its default.
bool is_new_since_version_1(std::string_view op, std::string_view field);

}  // namespace muricea::graph_format
