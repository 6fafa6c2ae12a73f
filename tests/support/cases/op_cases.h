// The one list of op cases. It drives every device, the finite differences, and the kernels'
// compile test.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "muricea/graph/expr.h"
#include "muricea/tests/support/arrays.h"

namespace muricea::test {

struct Operand {
  DType dtype;
  reference::Sizes shape;
  Fill fill = Fill::moderate;
};

using Exprs = std::vector<Expr>;
using Arrays = std::vector<Array>;

struct OpCase {
  /// The op's name. Cases with the same name form one test.
  std::string name;
  std::vector<Operand> operands;
  std::function<Expr(const Exprs&)> build;
  std::function<Array(const Arrays&)> expected;
  Tolerance tolerance = {};
};

const std::vector<OpCase>& op_cases();
std::set<std::string> case_names();

/// Such as "f32[2,3] i64[4]".
std::string describe(const std::vector<Operand>& operands);
Exprs inputs_for(const std::vector<Operand>& operands);
/// The operands in f64, or nothing if the case is for other dtypes or has no derivative.
std::optional<std::vector<Operand>> widened_operands(const OpCase& each);

inline const std::vector<DType> kAllDtypes = {boolean, u8,  i8,   u16, i16, u32, i32, u64,
                                              i64,     f16, bf16, f32, f64, c64, c128};

// The families, each in a file of its own.
void add_elementwise_cases(std::vector<OpCase>& cases);
void add_reduction_cases(std::vector<OpCase>& cases);
void add_shape_cases(std::vector<OpCase>& cases);
void add_array_cases(std::vector<OpCase>& cases);
void add_matmul_cases(std::vector<OpCase>& cases);
void add_attention_cases(std::vector<OpCase>& cases);
void add_line_cases(std::vector<OpCase>& cases);
void add_order_cases(std::vector<OpCase>& cases);
void add_window_cases(std::vector<OpCase>& cases);
void add_spatial_cases(std::vector<OpCase>& cases);
void add_neighbour_cases(std::vector<OpCase>& cases);
void add_scatter_cases(std::vector<OpCase>& cases);
void add_count_cases(std::vector<OpCase>& cases);
void add_draw_cases(std::vector<OpCase>& cases);

}  // namespace muricea::test
