#pragma once

#include <cstddef>
#include <cstdint>

#include "muricea/backends/cpu/interpreter/block_program.h"
#include "muricea/backends/cpu/interpreter/patch.h"
#include "muricea/vm/backend.h"

namespace muricea::cpu {

/// Runs a block program on one thread, in `bytes_needed` bytes of scratch memory.
class Interpreter {
 public:
  static std::size_t bytes_needed(const BlockProgram& program);

  Interpreter(const BlockProgram& program, const KernelSet& kernels, const Operands& operands,
              std::byte* scratch);

  /// Runs a pass over positions `begin` up to `end` of the rows, and leaves the reductions' results
  /// in `states()`.
  void sweep(const BlockProgram::Pass& pass, const Partition& partition, const RowBlock& rows,
             std::int64_t begin, std::int64_t end);
  /// Runs a stencil's program over all planes of a patch, and does the same with any reductions.
  void sweep(Patch& patch);
  /// Sets `states()` to the combination of `count` copies of them, which lie one after another.
  void combine_states(const std::byte* parts, std::int64_t count, std::int64_t rows);
  /// Runs calls that have one value for each row.
  void run_on_rows(const std::vector<BlockCall>& calls, const RowBlock& rows);

  /// Supplies the matmul's results for the next block of its epilogue.
  void give_results(const void* results) { results_ = results; }
  /// Where a scatter's totals are. They begin with those of the group at `first_point`.
  struct Totals {
    const ScatterLoops* loops;
    std::byte* memory;
    std::int64_t first_point;
    std::int64_t group_points;
  };
  void give_totals(const Totals& totals) { totals_ = totals; }
  /// The running states of all reductions, which take `state_bytes` bytes.
  std::byte* states() const { return states_; }

 private:
  void start_reductions(const BlockProgram::Pass& pass, std::int64_t rows);
  void run(const std::vector<BlockCall>& calls);
  void perform(const call::Load& load, const BlockCall& call);
  void perform(const call::LoadIf& guarded, const BlockCall& call);
  void perform(const call::Within& within, const BlockCall& call);
  void perform(const call::Fold& fold, const BlockCall& call);
  void perform(const call::Store& store, const BlockCall& call);
  void perform(const call::Index& index, const BlockCall& call);
  void perform(const call::Position& position, const BlockCall& call);
  void perform(const call::Gather& gather, const BlockCall& call);
  void perform(const call::GatherRows& gather, const BlockCall& call);
  void perform(const call::Map& map, const BlockCall& call);
  void perform(const call::Spread& spread, const BlockCall& call);
  void perform(const call::Accumulate& accumulate, const BlockCall& call);
  void perform(const call::Finish& finish, const BlockCall& call);
  void perform(const call::Result& result, const BlockCall& call);
  void perform(const call::TransposedLoad& load, const BlockCall& call);
  void perform(const call::RunsLoad& load, const BlockCall& call);
  void perform(const call::PatternLoad& load, const BlockCall& call);
  void perform(const call::PatternStore& store, const BlockCall& call);
  void perform(const call::PatternWithin& within, const BlockCall& call);
  void perform(const call::MapStore& both, const BlockCall& call);
  void perform(const call::Repeat& repeat, const BlockCall& call);
  void perform(const call::Bin& bin, const BlockCall& call);
  void perform(const call::Scatter& scatter, const BlockCall& call);
  void perform(const call::PushPlane& push, const BlockCall& call);
  void perform(const call::ReadPlane& read, const BlockCall& call);
  void perform(const call::Shift& shift, const BlockCall& call);
  void perform(const call::Border& border, const BlockCall& call);
  void perform(const call::Displace& displace, const BlockCall& call);
  void perform(const call::Native& native, const BlockCall& call);

  /// Applies `for_each_run` to the current block's points.
  template <class Visitor>
  void visit_runs(const Walk& walk, const BlockCall& call, const Visitor& visit) const;

  /// Returns the memory to write a result to, which is the register's own or the call's ring, and
  /// makes that the register's value.
  std::byte* fill(int target);
  std::byte* fill(int target, const std::optional<Ring>& ring);
  std::byte* fill(const BlockCall& call) { return fill(call.result, call.ring); }
  /// The address of a native loop's operand for the point at `place` in the block. `index` is what
  /// the binding's map gives there.
  const std::byte* address(const call::Native::Binding& binding, std::int64_t place,
                           std::int64_t index);
  MapOperands operands_of(const call::Map& map, const BlockCall& call);
  /// Reports a run to the prefetcher, if it covers most of a block that is not a stencil's.
  void note(const BlockCall& call, const std::byte* run, std::int64_t count, std::int64_t stride,
            ElementSizes sizes);
  std::int64_t splat_count() const { return std::min(kSplatCount, program_.block_size); }
  const void* argument(const BlockCall& call, int i) const;

  const BlockProgram& program_;
  const Operands& operands_;
  std::byte* registers_;
  std::byte* states_;
  /// For each register, where its value is: in the register itself, or still in an input or a ring.
  const void** values_;
  /// Room for the operands of a native loop.
  const void** pointers_;

  Prefetcher prefetcher_;
  Totals totals_ = {};

  // The current block.
  std::int64_t first_ = 0;
  std::int64_t first_row_ = 0;
  std::int64_t position_ = 0;
  BlockShape shape_{};
  const void* results_ = nullptr;
  /// In a stencil, the patch says where the current points are instead.
  const Patch* patch_ = nullptr;
};

}  // namespace muricea::cpu
