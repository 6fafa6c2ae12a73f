// What the compiler hands the VM: a flat list of instructions over numbered values. It says
// nothing of devices or addresses; a Plan adds those.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "muricea/core/custom_op.h"
#include "muricea/vm/fused.h"
#include "muricea/vm/product.h"

namespace muricea {

using ValueId = std::size_t;

/// A row-major array. Instructions see it flat, through their index maps.
struct Value {
  TensorType type;
  std::string name = {};
  std::optional<Tensor> constant = {};

  std::size_t bytes() const { return byte_size(type.dtype, type.shape); }
};

/// Kernels that each fill a part of one output, as in a concatenation.
struct Pieces {
  std::vector<Fused> pieces;
};

struct CustomCall {
  std::shared_ptr<const CustomOp> op;
  std::vector<TensorType> operands;
  TensorType result;
};

/// Shows its inputs to a function on the host.
struct Inspection {
  std::function<void(const std::vector<Tensor>&)> inspect;
  std::vector<TensorType> operands;
};

using Operation = std::variant<Fused, Pieces, Product, CustomCall, Inspection>;

/// What an instruction costs, in units that each backend prices for itself.
struct Work {
  std::size_t bytes = 0;
  double scalar_ops = 0;
  double product_flops = 0;
};

struct Instruction {
  Operation operation;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// The ops that it stands for, such as "add, tanh".
  std::string label;
  Work work = {};
};

/// What a kernel leaves behind when an index is out of range. All zeros means that none was.
struct IndexFault {
  std::int64_t check_plus_one = 0;
  std::int64_t index = 0;
};

/// The words of an IndexError: "`caller`: the index 7 is out of range for `indexed`".
struct IndexCheck {
  std::string caller;
  std::string indexed;
};

/// Each value but the inputs, the constants and the empty ones is written by one instruction,
/// before any reads it. No two outputs share a value, and none is an input or a constant.
struct Program {
  /// The first `input_count` are the inputs.
  std::vector<Value> values;
  std::size_t input_count = 0;
  std::vector<Instruction> instructions;
  std::vector<ValueId> outputs;
  std::vector<IndexCheck> index_checks;
};

/// Counts each byte that the instruction reads or writes once.
Work measure(const Program& program, const Instruction& instruction);

/// Throws an InternalError unless the program keeps the rules above and no index map of a fused
/// kernel leaves its value.
void verify(const Program& program);

}  // namespace muricea
