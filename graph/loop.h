// The body of a loop, which is the one kind of region in a graph. `repeat`, `scan`, `while_loop`
// and `cond` all make loops, and differ only in how the number of steps is found (`op::Loop`).
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

/// One step of a loop, as a function of its parameters. The step uses no other outside value. A
/// state is carried from step to step, a slice is one row of a stacked operand, and a capture is an
/// outside value that every step reads.
///
/// The loop's operands are each state's initial value, a stack for each slice, each capture's value
/// and, if it `has_count_operand`, the step count. Its results are the final states and then a
/// stack of each collected value. Row i of a stack belongs to step i, and the rows of steps that
/// are not taken are zeros. A backward loop runs the steps from the last to the first.
struct LoopBody {
  /// States and slices are created by `parameter`.
  std::vector<Expr> states;
  std::vector<Expr> slices = {};
  /// These are the outside nodes themselves. A rewrite of the graph changes only the loop's
  /// operands, and the captures then merely stand for those.
  std::vector<Expr> captures = {};

  std::vector<Expr> next;
  std::vector<Expr> collected = {};

  /// The step counter, which is among the parameters only if it is needed. If it is empty, no
  /// random draw belongs to the body.
  Expr step = {};
  /// The captured random draws that give new values in each step.
  std::vector<Expr> draws = {};
  /// The serial at which the body begins. Nodes with a lower serial are outside it.
  std::uint64_t since = 0;

  std::vector<Expr> parameters() const;
  std::vector<Expr> results() const;
};

Expr parameter(std::string name, const TensorType& type);

/// Throws in the name of `caller` if the node is a parameter, which means nothing outside its body.
void require_no_parameter(std::string_view caller, const Node& node);

/// The type of a stack of `count` values of type `row`. Each row is flat and padded for alignment.
TensorType stack_type(const TensorType& row, std::int64_t count);

/// Says for each of `candidates` whether the body's results depend on it.
std::vector<bool> used_by(const LoopBody& body, std::span<const Expr> candidates);

/// Whether the body, or a loop nested in it, calls a custom op that has side effects.
bool calls_an_op_with_effects(const LoopBody& body);
/// Whether the node is such an op, or such a loop.
bool has_effects(const Node& node);

/// Fills in `captures` and `draws`. Loop-invariant values are hoisted out of the loop, with some
/// exceptions. The body's own views stay inside, since a captured broadcast would get a gradient of
/// its full size. Its casts from 16 bits stay too, since they fuse into their users for free.
/// A value that carries an update stays, since each step makes that update.
/// Nothing is hoisted out of a branch, whose work must not happen unless it is taken. Nor is work
/// that can fail hoisted out of a loop that data may leave without a step.
void find_captures(LoopBody& body, const op::Loop& loop);

std::vector<TensorType> result_types(const op::Loop& loop);

/// Creates a loop node and returns its results.
std::vector<Expr> loop_results(op::Loop loop, std::vector<Expr> operands);

/// A loop under construction. Its body refers to outside values directly, and its captures are
/// found when it is finished.
struct OpenLoop {
  /// Its `body` is ignored.
  op::Loop op;
  LoopBody body;
  /// An initial value for each state, and a stack for each slice.
  std::vector<Expr> firsts = {};
  std::vector<Expr> stacks = {};
  /// The i64 number of steps, if the op `has_count_operand`.
  Expr count = {};

  /// These return the number of the new state, and the new slice itself.
  std::size_t add_state(const Expr& parameter, const Expr& first, const Expr& next);
  Expr add_slice(const Expr& parameter, const Expr& stack);
  /// Creates the loop node and returns its results.
  std::vector<Expr> finish() &&;
};

/// Whether each of the body's captures is the very node that these operands give for it.
bool captures_its_operands(const LoopBody& body, std::span<const Expr> operands);

/// Opens a loop with these operands, so that a transform can add to it. Unless the body
/// `captures_its_operands`, it is built again on them, with new parameters.
OpenLoop opened(const op::Loop& loop, std::span<const Expr> operands);

}  // namespace muricea
