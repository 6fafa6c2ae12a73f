// Cuts a cumulative op into cache-sized blocks, and shares them out among threads.
//
// A *bundle* is some neighbouring lines. If there are enough bundles, each thread takes whole ones.
// Otherwise a first pass finds the total of each part of the lines, so that the parts can be
// scanned side by side. The parts depend on the shape alone, so both ways give the same bits.
#include <algorithm>

#include "muricea/backends/cpu/op_kernel.h"
#include "muricea/core/system/thread_pool.h"
#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/ir/line_calls.h"

namespace muricea::cpu {
namespace {

constexpr std::int64_t kScanBlockElements = 2048;
constexpr std::int64_t kScanBlocksPerTask = 32;

class ScanKernel final : public Kernel {
 public:
  ScanKernel(const Cumulative& op, const KernelSet& kernels, int threads)
      : lines_(op.lines),
        loops_(kernels.scan(op)),
        load_(is_narrow(op.lines.dtype) ? kernels.load(op.lines.dtype) : nullptr),
        store_(is_narrow(op.result) ? kernels.store(op.result) : nullptr),
        value_sizes_(op.lines.dtype),
        result_sizes_(op.result),
        columns_(
            ceil_divide(lines_.inner, ceil_divide(lines_.inner, kScanBlockElements / kScanGroup))),
        rows_(kScanBlockElements / columns_ / kScanGroup * kScanGroup),
        outer_(columns_ < lines_.inner ? 1 : std::max<std::int64_t>(1, rows_ / lines_.length)),
        across_(ceil_divide(lines_.inner, columns_)),
        bundles_(ceil_divide(lines_.outer, outer_) * across_),
        parts_(ceil_divide(lines_.length, part_length())),
        task_bundles_(ceil_divide(kScanBlocksPerTask, ceil_divide(lines_.length, rows_))),
        shares_lines_(parts_ > 1 && bundles_ < threads),
        threads_(static_cast<int>(std::min<std::int64_t>(threads, task_count()))) {}

  void run(const Operands& x) const override {
    if (shares_lines_) return scan_parts_side_by_side(x);
    parallel_for(task_count(), threads_, [&](std::int64_t task, int worker) {
      const Room room = room_of(x, worker);
      const std::int64_t end = std::min(bundles_, (task + 1) * task_bundles_);
      for (std::int64_t bundle = task * task_bundles_; bundle < end; ++bundle) {
        if (!is_one_block()) loops_.start(room.carries, columns_);
        for (std::int64_t part = 0; part < parts_; ++part) {
          if (part > 0) loops_.combine(room.carries, room.carries, room.totals, columns_);
          scan_part(x, bundle, part, room, true);
        }
      }
    });
  }

  std::string method() const override { return "scan"; }
  std::size_t scratch_bytes() const override {
    return threads_ * room_bytes() + (shares_lines_ ? task_count() * accumulators_bytes() : 0);
  }

 private:
  // A thread's scratch memory. The blocks are for dtypes that are not their own compute type.
  struct Room {
    std::byte* values;
    std::byte* results;
    std::byte* carries;
    std::byte* totals;
  };

  static constexpr std::size_t kBlockBytes = kScanBlockElements * sizeof(std::int64_t);

  std::int64_t part_length() const { return rows_ * kScanBlocksPerTask; }
  bool is_one_block() const { return lines_.length <= rows_; }
  std::int64_t task_count() const {
    return shares_lines_ ? bundles_ * parts_ : ceil_divide(bundles_, task_bundles_);
  }
  std::size_t accumulators_bytes() const {
    return round_up(columns_ * loops_.accumulator_bytes, kCacheLine);
  }
  std::size_t block_bytes() const { return load_ != nullptr ? kBlockBytes : 0; }
  std::size_t room_bytes() const { return 2 * (block_bytes() + accumulators_bytes()); }

  Room room_of(const Operands& x, int worker) const {
    std::byte* start = x.scratch + worker * room_bytes();
    std::byte* carries = start + 2 * block_bytes();
    return {start, start + block_bytes(), carries, carries + accumulators_bytes()};
  }

  void scan_parts_side_by_side(const Operands& x) const {
    // Each part's total goes where the next part's carry will be.
    const auto carries = [&](std::int64_t task) {
      return x.scratch + threads_ * room_bytes() + task * accumulators_bytes();
    };
    parallel_for(task_count(), threads_, [&](std::int64_t task, int worker) {
      if (task % parts_ == 0) return loops_.start(carries(task), columns_);
      Room room = room_of(x, worker);
      loops_.start(room.carries, columns_);
      room.totals = carries(task);
      scan_part(x, task / parts_, task % parts_ - 1, room, false);
    });
    for (std::int64_t task = 0; task < task_count(); ++task) {
      if (task % parts_ > 0)
        loops_.combine(carries(task), carries(task - 1), carries(task), columns_);
    }
    // Going backwards, it starts on what is still in the cache.
    parallel_for(task_count(), threads_, [&](std::int64_t turn, int worker) {
      const std::int64_t task = task_count() - 1 - turn;
      Room room = room_of(x, worker);
      room.carries = carries(task);
      scan_part(x, task / parts_, task % parts_, room, true);
    });
  }

  // Leaves the part's totals in the room.
  void scan_part(const Operands& x, std::int64_t bundle, std::int64_t part, const Room& room,
                 bool writes) const {
    const std::int64_t outer = bundle / across_ * outer_;
    const std::int64_t column = bundle % across_ * columns_;
    if (!is_one_block()) loops_.start(room.totals, columns_);
    const std::int64_t end = std::min(lines_.length, (part + 1) * part_length());
    for (std::int64_t row = part * part_length(); row < end; row += rows_) {
      const std::int64_t first = (outer * lines_.length + row) * lines_.inner + column;
      scan_block({.values = x.inputs[0] + first * value_sizes_.stored,
                  .results = writes ? x.outputs[0] + first * result_sizes_.stored : nullptr,
                  .outer = std::min(outer_, lines_.outer - outer),
                  .rows = std::min(rows_, end - row),
                  .columns = std::min(columns_, lines_.inner - column),
                  .value_pitch = lines_.inner,
                  .result_pitch = lines_.inner,
                  .carries = is_one_block() ? nullptr : room.carries,
                  .totals = is_one_block() ? nullptr : room.totals},
                 room);
    }
  }

  // Scans a block of the operands, through the room if their dtypes need converting.
  void scan_block(const ScanBlock& stored, const Room& room) const {
    const std::int64_t runs = across_ == 1 ? 1 : stored.rows;
    const std::int64_t run = stored.outer * stored.rows * stored.columns / runs;
    ScanBlock block = stored;
    if (load_ != nullptr) {
      const auto* values = static_cast<const std::byte*>(stored.values);
      for (std::int64_t i = 0; i < runs; ++i) {
        load_(room.values + i * run * value_sizes_.computed,
              values + i * lines_.inner * value_sizes_.stored, 1, run);
      }
      block.values = room.values;
      block.value_pitch = stored.columns;
    }
    if (store_ == nullptr || stored.results == nullptr) return loops_.scan(block);
    block.results = room.results;
    block.result_pitch = stored.columns;
    loops_.scan(block);
    auto* results = static_cast<std::byte*>(stored.results);
    for (std::int64_t i = 0; i < runs; ++i) {
      store_(room.results + i * run * result_sizes_.computed,
             results + i * lines_.inner * result_sizes_.stored, 1, run);
    }
  }

  Lines lines_;
  ScanLoops loops_;
  LoadLoop load_;
  StoreLoop store_;
  ElementSizes value_sizes_;
  ElementSizes result_sizes_;
  // A block's sizes. It has several along the outer axis only if it holds whole lines.
  std::int64_t columns_;
  std::int64_t rows_;
  std::int64_t outer_;
  // The bundles along the inner axis, and in all.
  std::int64_t across_;
  std::int64_t bundles_;
  std::int64_t parts_;
  std::int64_t task_bundles_;
  bool shares_lines_;
  int threads_;
};

std::unique_ptr<Kernel> scan_kernel(const OpCall& call, int threads) {
  return std::make_unique<ScanKernel>(cumulative_of(call), chosen_kernel_set(), threads);
}

const Registered<OpKernel> kCumsum({"cumsum", scan_kernel});
const Registered<OpKernel> kCumprod({"cumprod", scan_kernel});
const Registered<OpKernel> kCummax({"cummax", scan_kernel});
const Registered<OpKernel> kCummin({"cummin", scan_kernel});

}  // namespace
}  // namespace muricea::cpu
