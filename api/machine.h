// `Machine`, which compiles a graph and runs it, and `eval`, which does both at once.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "muricea/api/options.h"
#include "muricea/graph/graph.h"

namespace muricea::detail {
struct MachineState;
}

#pragma GCC visibility push(default)
namespace muricea {

/// What a run takes for one input: a tensor of its dtype and shape, or for rank 0 a number.
using Argument = std::variant<Tensor, Number>;

/// The arguments of one call: a braced list or a vector. It does not own them, so use it only as a
/// parameter type.
class Arguments {
 public:
  Arguments() = default;
  Arguments(std::initializer_list<Argument> list) : list_(std::span(list)) {}
  Arguments(const std::vector<Argument>& list) : list_(std::span(list)) {}
  Arguments(const std::vector<Tensor>& list) : list_(std::span(list)) {}

 private:
  friend struct detail::MachineState;

  std::variant<std::span<const Argument>, std::span<const Tensor>> list_;
};

/// Counts of what a Machine has done since it was made. Later releases may append fields.
struct Stats {
  /// Calls of `run` and `run_into`.
  std::uint64_t runs = 0;
  /// Kernels launched, on either device. A call of cuBLAS counts as one.
  std::uint64_t kernels = 0;
  /// Tensors copied between the host and a GPU, and their bytes.
  std::uint64_t transfers = 0;
  std::uint64_t transfer_bytes = 0;
  /// CUDA kernels compiled, rather than found in a cache.
  std::uint64_t compiles = 0;
  /// Instructions of the current plan that were meant for the GPU and fell back to the CPU.
  std::uint64_t fallbacks = 0;
  /// Blocks of GPU memory allocated from the system, rather than reused.
  std::uint64_t device_allocations = 0;
  /// CUDA Graphs recorded, and runs that were one launch of such a graph.
  std::uint64_t graph_captures = 0;
  std::uint64_t graph_launches = 0;
  /// The current plan's peak memory on the GPU, as in `explain()`.
  std::uint64_t peak_device_bytes = 0;
};

/// Prints all the counts on one line.
std::ostream& operator<<(std::ostream& out, const Stats& stats);

/// A compiled graph. Any number of threads may run it at once. Copies are handles to the same
/// Machine.
class Machine {
 public:
  /// Compiles the graph for its inputs' dtypes and shapes, and chooses the device.
  explicit Machine(const Graph& graph, const Options& options = {});

  /// Runs the graph, and returns a new tensor for each output. A result is on the device that
  /// computed it, or on the host if it was computed in tiles. A GPU may still be computing it when
  /// the call returns; reading it waits. Runs that update the same Variable take turns.
  std::vector<Tensor> run(Arguments inputs = {}, const RunOptions& options = {}) const;

  /// Runs the graph, and writes the results into `outputs`, which may have any strides and be on
  /// any device. No output may overlap an input or another output.
  void run_into(Arguments inputs, Arguments outputs, const RunOptions& options = {}) const;

  /// Returns a table of the instructions, with each one's device, bytes and reason, and the peak
  /// memory.
  std::string explain() const;

  /// Returns the counts of what the Machine has done so far.
  Stats stats() const;

 private:
  friend struct detail::MachineState;
  explicit Machine(std::shared_ptr<detail::MachineState> state);

  std::shared_ptr<detail::MachineState> state_;
};

/// Compiles and runs an expression that has no inputs.
Tensor eval(const Expr& x, const Options& options = {});
/// Compiles and runs several such expressions as one graph.
std::vector<Tensor> eval(const std::vector<Expr>& xs, const Options& options = {});
std::vector<Tensor> eval(std::initializer_list<Expr> xs, const Options& options = {});

/// Draws the compiled graph in Graphviz's language, with a box round each instruction: green on the
/// GPU, blue on the CPU, and orange where it fell back.
std::string to_dot(const Machine& machine);

}  // namespace muricea
#pragma GCC visibility pop
