// A block program is a fused kernel translated to a list of calls of block loops. Their operands
// are in "registers", each of which is a block of scratch memory. Registers are reused as values
// die, so that the live ones stay in cache.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "muricea/backends/cpu/interpreter/partition.h"
#include "muricea/backends/cpu/interpreter/walk.h"
#include "muricea/backends/cpu/jit/native_loop.h"
#include "muricea/vm/ir/stencil_schedule.h"

namespace muricea::cpu {

/// A ring buffer of blocks, which holds the most recent planes of one step of a stencil.
struct Ring {
  int first;
  int planes;
  std::int64_t element_bytes;
};

namespace call {

/// Loads a block from an input, converting it to the compute type.
struct Load {
  LoadLoop loop;
  int input;
  ElementSizes sizes;
  /// Whether memory holds the compute type, so that a contiguous run can be used without a copy.
  bool in_place;
  Walk walk;
  /// Set if the walk's runs are contiguous. It loads all rows of a patch at once, and is quicker
  /// than `loop` for a short run.
  RunsLoop rows = nullptr;
};

/// A Load that goes by squares. Its block is whole rows of a transposed matrix.
struct TransposedLoad {
  TransposeLoop loop;
  int input;
  ElementSizes sizes;
  std::shared_ptr<const Transposed> walk;
};

/// A Load for a walk whose runs are contiguous or broadcast, and too short to be worth a call each.
struct RunsLoad {
  RunsLoop loop;
  int input;
  ElementSizes sizes;
  /// The walk from the start of each run to that of the next.
  Walk starts;
  std::int64_t length;
  std::int64_t stride;
};

/// These three are Load, Store and Within for a walk that has a Pattern. A PatternLoad with an
/// argument acts as a LoadIf.
struct PatternLoad {
  PatternLoops loops;
  int input;
  ElementSizes sizes;
  std::shared_ptr<const Pattern> pattern;
};

struct PatternStore {
  PatternLoops loops;
  int output;
  ElementSizes sizes;
  std::shared_ptr<const Pattern> pattern;
};

struct PatternWithin {
  WithinLoop loop;
  std::int64_t size;
  std::shared_ptr<const Pattern> pattern;
};

/// Loads where its first argument is true, at an index that is displaced by its second argument.
/// Elsewhere the value is arbitrary.
struct LoadIf {
  Load load;
};

/// Computes a `step::Within` for a block.
struct Within {
  std::int64_t size;
  Walk walk;
};

/// Computes a `step::Fold` for a block.
struct Fold {
  step::Fold step;
  Walk walk;
};

/// Stores a block in an output, converting it from the compute type.
struct Store {
  StoreLoop loop;
  int output;
  ElementSizes sizes;
  Walk walk;
};

/// Gives the walk's index at each point.
struct Index {
  Walk walk;
};

/// Computes a `step::Position` from i32 or i64 indices.
struct Position {
  step::Gather axis;
  DType indices;
};

/// A gather whose index stays the same for `row_length` points, which it loads as runs.
struct GatherRows {
  step::Gather axis;
  DType indices;
  Load load;
  std::int64_t row_length;
};

/// Computes a `step::Gather` from i32 or i64 indices.
struct Gather {
  GatherLoop loop;
  step::Gather axis;
  DType indices;
  ElementSizes sizes;
  Walk walk;
  /// Set if the walk has one.
  std::shared_ptr<const Pattern> pattern;
};

/// An elementwise loop.
struct Map {
  MapLoop loop;
  /// These two mean the same as in MapOperands.
  unsigned splat = 0;
  bool subtracts = false;
  /// If the operands and the result all have the same float type, these hold that type and the op
  /// or pair of ops. `join_calls` uses them.
  std::optional<DType> all_of = {};
  std::optional<Opcode> opcode = {};
  std::optional<OpPair> pair = {};
  /// Set if the loop is a single op or cast.
  std::optional<jit::Op> op = {};
};

/// A native loop, which stands for several Maps and for the loads and stores next to them.
struct Native {
  /// Where one of the loop's pointers points.
  struct Binding {
    enum Kind : std::uint8_t {
      splat,
      argument,
      result,
      row_values,  ///< a register with one value for each row, in a sweep
      input,
      output,
    };
    Kind kind;
    /// The number of the register, or of the kernel's input or output.
    int number;
    std::int64_t element_bytes;
    /// For the last three kinds, the map from `space`.
    IndexMap map = {};
    /// For a result, this means the same as in BlockCall.
    std::optional<Ring> ring = {};
  };

  std::shared_ptr<const jit::NativeLoop> loop;
  std::vector<Binding> bindings;
  /// The points, in their order. The loop's rows lie along the last axis.
  Shape space;
};

/// A Map that writes its result straight into an output.
struct MapStore {
  Map map;
  Store store;
};

/// Expands a splat to a whole block.
struct Repeat {
  SpreadLoop loop;
  DType dtype;
};

/// Repeats each row's value along its stretch of the block.
struct Spread {
  SpreadLoop loop;
  /// If set, the result is a splat. That suffices for a block with a single row.
  bool as_splat;
};

/// Adds a block to a reduction's running states.
struct Accumulate {
  int reduction;
  std::int64_t element_bytes;
};

/// Turns a reduction's states into the rows' results.
struct Finish {
  int reduction;
};

/// Gives the matmul's results, in a program that is its epilogue.
struct Result {};

/// Finds the bin of each value in a block.
struct Bin {
  step::Bin step;
  BinLoop loop;
};

/// Combines a block of indices, with any values, into the totals that the interpreter was given.
struct Scatter {
  Destinations destinations;
  DType indices;
  DType values;
  std::optional<int> check;
};

/// Copies its argument into the ring, as the newest plane.
struct PushPlane {
  Ring ring;
};

/// Gives the plane that was the ring's newest `delay` planes ago.
struct ReadPlane {
  Ring ring;
  int delay;
};

/// Writes a border into the halo of a ring's newest plane, past the ends of an axis. The shifts
/// that share that border then only displace a pointer.
struct Border {
  Ring ring;
  step::Shift step;
  Role role;
  /// The offsets of those shifts.
  Interval offsets;
  /// This loads the fill value of a constant border.
  LoadLoop load;
};

/// Gives the values that lie some bytes after those of its argument, which is in a ring.
struct Displace {
  std::int64_t bytes;
};

/// Gives a ring's values as seen through a shift, with its border applied.
struct Shift {
  ReadPlane source;
  step::Shift step;
  Role role;
  /// This loads the fill value of a constant border.
  LoadLoop load;
  /// A ring of one plane, for values that are not in the source as they are.
  Ring room;
};

}  // namespace call

inline constexpr int kNoRegister = -1;
using Registers = std::array<int, kMostMapOperands>;
constexpr Registers only(int a, int b = kNoRegister, int c = kNoRegister) {
  return {a, b, c, kNoRegister};
}
inline constexpr Registers kNoRegisters = only(kNoRegister);

/// One call of a block program, with its argument and result registers.
struct BlockCall {
  std::variant<call::Load, call::LoadIf, call::Within, call::Fold, call::Store, call::Index,
               call::Position, call::Gather, call::GatherRows, call::Map, call::Spread,
               call::Accumulate, call::Finish, call::Bin, call::Scatter, call::PushPlane,
               call::ReadPlane, call::Shift, call::Result, call::PatternLoad, call::PatternStore,
               call::PatternWithin, call::MapStore, call::Repeat, call::RunsLoad, call::Native,
               call::Border, call::Displace, call::TransposedLoad>
      what;
  Registers arguments = kNoRegisters;
  int result = kNoRegister;
  /// In a stencil, how many planes ahead of the stores it works.
  int lead = 0;
  /// If set, the result is written directly into that ring's newest plane.
  std::optional<Ring> ring = {};
  /// In a stencil, whether it works only on the points that are stored.
  bool only_where_stored = false;

  /// What a plain load, store or spread accesses, for a native loop that does so itself.
  struct Access {
    call::Native::Binding::Kind kind;
    int number;
    DType dtype;
    Walk walk;
  };
  std::optional<Access> access = {};
};

/// Calls `visit(int& register)` for each register that the call reads, or else that it writes.
template <class Visitor>
void for_each_register(BlockCall& call, bool written, const Visitor& visit) {
  using Binding = call::Native::Binding;
  if (auto* native = std::get_if<call::Native>(&call.what)) {
    for (Binding& binding : native->bindings) {
      if (binding.kind < Binding::input && (binding.kind == Binding::result) == written)
        visit(binding.number);
    }
  }
  for (int& each : written ? std::span(&call.result, 1) : std::span<int>(call.arguments)) {
    if (each != kNoRegister) visit(each);
  }
}

/// All the calls of one fused kernel, and the scratch memory that they need.
struct BlockProgram {
  /// A splat register that is filled once and never reused.
  struct Constant {
    int target;
    Scalar value;
  };
  struct Reduction {
    ReduceLoops loops;
    /// Where its rows' states begin, within the program's `state_bytes`.
    std::size_t offset;
  };
  struct Pass {
    std::vector<BlockCall> before;  ///< these calls work on one value for each row
    std::vector<BlockCall> sweep;   ///< these calls run on each block of the rows' points
    std::vector<int> reductions;
  };

  std::vector<Constant> constants;
  /// Calls that run once, on splats, for values that are the same at all points. Their registers
  /// are never reused either.
  std::vector<BlockCall> setup;
  std::vector<Reduction> reductions;
  std::vector<Pass> passes;
  std::vector<BlockCall> last;  ///< these calls work on one value for each row
  std::int64_t block_size = 0;
  bool prefetches = false;
  int ring_planes = 0;
  int register_count = 0;
  /// The most pointers that any native loop takes.
  std::size_t most_bindings = 0;
  std::size_t register_bytes = 0;
  std::size_t state_bytes = 0;

  /// All lists but the setup, in the order in which they run.
  std::vector<std::vector<BlockCall>*> lists();
  /// For each register, how many times the calls of those lists read it.
  std::vector<int> count_readers();
};

/// Translates a fused kernel that has no shifts.
BlockProgram make_block_program(const Fused& fused, const Partition& partition,
                                const KernelSet& kernels);

}  // namespace muricea::cpu
