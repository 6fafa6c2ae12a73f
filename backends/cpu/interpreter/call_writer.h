#pragma once

#include <map>
#include <memory>
#include <vector>

#include "muricea/backends/cpu/interpreter/block_program.h"
#include "muricea/backends/cpu/interpreter/compile_calls.h"

namespace muricea::cpu {

/// Writes the calls for a kernel's steps, with a new register for each result. The caller decides
/// the order of the steps, and the points that they run over.
class CallWriter {
 public:
  CallWriter(const Fused& fused, const KernelSet& kernels)
      : fused_(fused), kernels_(kernels), shifts_(fused.shifts()) {}

  BlockProgram& program() { return program_; }
  /// Directs the following calls to one of the program's lists.
  void append_to(std::vector<BlockCall>& calls) { calls_ = &calls; }
  /// Sets these two fields of the following calls.
  void set_extent(int lead, bool only_where_stored) {
    lead_ = lead;
    only_where_stored_ = only_where_stored;
  }

  /// These four return the register that holds the result.
  int emit(BlockCall call);
  /// Writes the calls for any step except a reduction or a shift. The step's first argument is
  /// known to stay the same for `repeats` points at a time.
  int compute(const Step& step, Registers arguments, const Walk& where, std::int64_t repeats = 1);
  /// Wraps or rounds a value from the compute type to `dtype`.
  int narrowed(DType dtype, int source);
  /// Repeats each row's value along its stretch of a block. The walk gives each point's row.
  int spread(int source, DType dtype, const Walk& rows, bool as_splat);

  /// Adds a reduction with states for this many rows, and the call that adds a block of `dtype` to
  /// them. Returns the reduction's number.
  int accumulate(const ReduceLoops& loops, std::int64_t rows, int argument, DType dtype);
  /// Returns the register that holds a reduction's results.
  int finish_reduction(int reduction, DType dtype);

  /// Whether the register is filled once during setup, and so can be used in any list.
  bool is_uniform(int source) const;

  void emit_without_result(BlockCall call);
  void store(const Store& store, int argument, const Walk& where);

  /// Joins and compiles calls, reuses registers, and sizes them for blocks of this many points.
  BlockProgram finish(std::int64_t block_size, const std::optional<Pitches>& patch = {}) &&;

 private:
  struct Splat {
    DType dtype;
    bool is_uniform;
  };

  int set_up(BlockCall call, DType dtype);
  int map(call::Map map, Registers arguments, DType result);
  call::Load load_of(int input, DType dtype, const Walk& where) const;
  std::shared_ptr<const Pattern> pattern_of(const Walk& where) const;
  int constant(const Scalar& value);
  BlockCall load_call(int input, DType dtype, const Walk& where) const;
  int load(int input, DType dtype, const Walk& where);
  int load_if(const step::LoadIf& load, DType dtype, Registers arguments, const Walk& where);
  int gather(const step::Gather& axis, const Step& step, int indices, const Walk& where,
             std::int64_t repeats);
  int convert(int source, DType from, DType to);
  int apply(Opcode opcode, const Step& step, Registers arguments);

  const Fused& fused_;
  const KernelSet& kernels_;
  bool shifts_;
  BlockProgram program_;
  /// The registers that hold splats.
  std::map<int, Splat> splats_;
  std::vector<BlockCall>* calls_ = nullptr;
  int lead_ = 0;
  bool only_where_stored_ = false;
};

}  // namespace muricea::cpu
