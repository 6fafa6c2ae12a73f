// A Program is what the compiler hands to the VM: a list of instructions over numbered values, in
// which each loop has a program of its own. It says nothing of devices or addresses; a Plan adds
// those.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "muricea/core/custom_op.h"
#include "muricea/core/operations/attributes.h"
#include "muricea/core/operations/lines.h"
#include "muricea/core/variable_state.h"
#include "muricea/vm/ir/attention.h"
#include "muricea/vm/ir/fused.h"
#include "muricea/vm/ir/fused_loop.h"
#include "muricea/vm/ir/matmul_chain.h"
#include "muricea/vm/ir/thin_matmul.h"

namespace muricea {

/// An index into `Program::values`.
using ValueId = std::size_t;

/// A dense row-major array. Instructions address it as flat memory, through their index maps.
struct Value {
  TensorType type;
  std::string name = {};
  std::optional<Tensor> constant = {};
  /// If this is the value of a Variable before the run, its index in `Program::variables`.
  std::optional<std::size_t> variable = {};

  std::size_t bytes() const { return byte_size(type.dtype, type.shape); }
};

/// Several independent fused kernels in one instruction: the parts of a concatenation, or merged
/// updates.
struct Pieces {
  std::vector<Fused> pieces;
};

/// A call of a user's custom op.
struct CustomCall {
  std::shared_ptr<const CustomOp> op;
  std::vector<TensorType> operands;
  std::vector<TensorType> results;
};

/// Passes its inputs to a function on the host, for debugging.
struct Inspection {
  static constexpr const char* kReason = "values are inspected on the host";

  std::function<void(const std::vector<Tensor>&)> inspect;
  std::vector<TensorType> operands;
};

struct Precomputation;
struct Program;

/// A loop. Its inputs are those of the body, except that each slice comes as a stack with one row
/// for each step; without a `count` or a `condition`, the count follows as the last input. Its
/// outputs are the final states, and then a stack for each of the body's other outputs.
struct Loop {
  /// A version of the body that takes `steps` steps of the loop in one pass.
  struct Unrolling {
    int steps;
    std::shared_ptr<const Program> body;
  };

  /// The versions of the body, longest first. Their index checks are numbered in the enclosing
  /// program.
  std::vector<Unrolling> unrollings;
  std::optional<std::int64_t> count;
  /// The body's inputs begin with this many states, followed by this many slices.
  std::size_t states;
  std::size_t slices;
  /// Whether the steps go through the stacks from the last row to the first.
  bool backwards;
  /// If set, the loop runs while the state of this number is true.
  std::optional<std::int64_t> condition = {};
  /// A condition that still holds after so many steps is an error. A count is clamped to it.
  std::optional<std::int64_t> max_steps = {};
  /// For each state, whether the body writes it in place. It then stays in the loop's output.
  std::vector<bool> in_place = {};
  /// These copy states from an input to the output of the same number: `seeds` those that are
  /// written in place and, if the count is not fixed, `copies` the others.
  Pieces seeds = {};
  Pieces copies = {};
  /// Writes zeros to the parts of the collected stacks that the steps may not write.
  Pieces clears = {};
  /// The number of the check that fails if a condition holds past `max_steps`.
  std::optional<int> limit_check = {};
  /// If set, a backend runs the whole loop as one kernel. The body is then needed only out of core.
  std::shared_ptr<const FusedLoop> fused = {};

  const Program& body() const { return *unrollings[0].body; }
  /// How many passes that unrolling makes in a loop of `steps` steps.
  std::int64_t passes(std::size_t unrolling, std::int64_t steps) const;
  /// The count if it is fixed, and otherwise a guess for cost estimates.
  std::int64_t expected_count() const;
  bool is_branch() const { return !condition && max_steps == 1; }
  /// The bytes from one row to the next in an input or an output, or 0 if that is not a stack.
  std::size_t input_pitch(std::size_t input) const;
  std::size_t output_pitch(std::size_t output) const;
};

/// An op that each backend runs by a kernel of that name, over whole, row-major operands.
struct OpCall {
  std::string_view name;
  Attributes attributes;
  std::vector<TensorType> operands;
  std::vector<TensorType> results;
  /// Whether each of those is [outer, length, inner], and each line along the middle axis is
  /// computed by itself. Only the lengths may differ.
  bool is_by_lines = false;
  /// The scalar ops for each element of the first operand.
  double cost = 0;
  /// For a composite: what a backend that has no such kernel runs, as a loop of one step.
  std::optional<Loop> expansion = {};
  /// For attention and its gradient, which read and write through views, all that a kernel needs.
  std::shared_ptr<const Attention> attention = {};

  /// The lines of the first operand, which has three axes.
  Lines lines() const {
    const auto& [dtype, shape] = operands[0];
    return {dtype, shape[0], shape[1], shape[2]};
  }
};

/// What an instruction does. A `MatmulChain` or a `ThinMatmul` appears only in plans, never in a
/// Program.
using Operation = std::variant<Fused, Pieces, Matmul, MatmulChain, ThinMatmul, OpCall, CustomCall,
                               Inspection, Loop>;

/// What an instruction costs, in units that each backend prices for itself.
struct Work {
  std::size_t bytes = 0;
  double scalar_ops = 0;
  double matmul_flops = 0;
  /// The number of scalar ops that are arithmetic, for profiles.
  double element_flops = 0;
  /// The scalar ops on f64 or c128 values, at which most GPUs are far slower.
  double f64_ops = 0;
  /// What `matmul_flops` are computed in. For a loop, these are of its largest matmul.
  DType matmul_dtype = f32;
  Precision matmul_precision = Precision::full;
};

/// One operation, with the values that it reads and writes.
struct Instruction {
  Operation operation;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// The names of the graph ops that it computes, such as "add, tanh".
  std::string label;
  Work work = {};
  bool checks_indices = false;
  /// Whether its output has the memory of its first input, which no later instruction reads. It is
  /// then an `overwrite` (vm/ir/overwrite.h).
  bool in_place = false;

  /// Returns the value's position among the inputs, appending it if it is not there yet.
  int input_number(ValueId value);
  /// The same among the outputs.
  int output_number(ValueId value);
};

/// A constant-time `input_number`, for an instruction with thousands of inputs. Nothing else may
/// add inputs while this is in use.
class InputNumbers {
 public:
  explicit InputNumbers(Instruction& instruction) : instruction_(instruction) {}

  int of(ValueId value);

 private:
  Instruction& instruction_;
  std::unordered_map<ValueId, int> numbers_;
};

/// The record that a kernel writes when an index is out of range. All zeros means that every index
/// was valid.
struct IndexFault {
  std::int64_t check_plus_one = 0;
  std::int64_t index = 0;

  /// Records a fault on the host, unless there is one already. Any thread may call it.
  void raise(int check, std::int64_t bad_index);
};

/// The parts of an IndexError's message: "`caller`: the index 7 is out of range for `indexed`".
struct IndexCheck {
  std::string caller;
  std::string indexed;
  /// Set for the check of a while loop's `max_steps`, whose failure is a NumericError instead.
  bool limits_steps = false;
};

/// Every value that is neither given (see `is_given`) nor empty is written by exactly one
/// instruction, before any instruction reads it. The outputs are distinct values, and none of them
/// is given.
struct Program {
  /// The first `input_count` values are the inputs.
  std::vector<Value> values;
  std::size_t input_count = 0;
  std::vector<Instruction> instructions;
  /// The results, followed by the new values of the `updated` Variables.
  std::vector<ValueId> outputs;
  std::vector<IndexCheck> index_checks;
  /// The Variables that the program reads, and those that it updates.
  VariableStates variables;
  VariableStates updated;
  /// The positions in `updated` of the Variables whose new values may take the memory of their old
  /// ones. The last instruction writes them all, and no result.
  std::vector<std::size_t> overwritable;
  /// What computes those `variables` that are placeholders (vm/ir/precomputation.h).
  std::vector<std::shared_ptr<const Precomputation>> precomputations;

  std::size_t result_count() const { return outputs.size() - updated.size(); }
  /// Whether the value exists before a run: an input, a constant or a Variable.
  bool is_given(ValueId id) const {
    return id < input_count || values[id].constant || values[id].variable;
  }
};

/// Whether the instruction is a custom op with side effects, or a loop that contains one. Such an
/// instruction runs entirely on the host.
bool has_effects(const Instruction& instruction);

/// The loop that it is, or the expansion that it has. Null for any other operation.
const Loop* loop_in(const Operation& operation);

/// The convolution that it is, if that gives x or y. Like a matmul, it may then have an epilogue.
std::optional<Convolution> convolution_with_images(const Operation& operation);

/// The fused kernel that it is, or its only piece. Null for any other operation.
const Fused* only_kernel_of(const Operation& operation);

/// Whether a fused instruction loads all of the value that `is_old` picks out, and each element
/// only at the point where `store` writes its position. The store may then write over that value.
bool loads_where_it_stores(const Program& program, const Instruction& instruction,
                           const Store& store, const std::function<bool(ValueId)>& is_old);

/// Estimates the instruction's work. Each byte that it reads or writes counts once.
Work measure(const Program& program, const Instruction& instruction);
/// The size of all its inputs and outputs, however much of them it touches.
std::size_t operand_bytes(const Program& program, const Instruction& instruction);

/// Throws an InternalError if the program breaks the rules above, or if an index map of a fused
/// kernel reaches outside its value.
void verify(const Program& program);

}  // namespace muricea
