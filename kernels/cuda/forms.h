// How ops are spelled in CUDA source. Dtypes need no table, since base/types.cuh gives them the
// same names as on the host.
#pragma once

#include <string_view>

#include "muricea/core/operations/opcode.h"

namespace muricea::cuda {

/// Returns an expression in the operands `a`, `b` and `c`, which have their `argument_dtype`.
std::string_view form(Opcode opcode);

/// Returns the name of a template of base/reducers.cuh.
std::string_view form(Reducer reducer);

}  // namespace muricea::cuda
