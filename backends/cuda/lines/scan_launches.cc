// Chooses the tile of kernels/cuda/lines/scan.cuh for a cumulative op.
#include <algorithm>

#include "muricea/backends/cuda/codegen/line_launches.h"
#include "muricea/backends/cuda/lines/powers.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/ir/line_calls.h"

namespace muricea::cuda {
namespace {

// A thread keeps this much in registers, and has as much in flight when it loads.
constexpr std::int64_t kScanBytesPerThread = 128;
// Lines that are not contiguous are taken side by side, so that a tile's rows are a cache line
// wide.
constexpr std::int64_t kScanRowBytes = 128;

std::string reducer_type(const Cumulative& op) {
  constexpr std::array kNames = {"Sum", "Prod", "Max", "Min"};
  return format("{}<{}, i64>", kNames[static_cast<std::size_t>(op.reducer)],
                op.result == u64 ? u64 : compute_dtype(op.result));
}

// A product of floats is held as a double and an exponent.
bool is_scaled(const Cumulative& op) { return op.reducer == Reducer::prod && !is_exact(op.result); }

std::int64_t value_bytes(const Cumulative& op) {
  return static_cast<std::int64_t>(size_of(compute_dtype(op.result)));
}

LineLaunches scan_launches(const OpCall& call, int /*multiprocessors*/) {
  const Cumulative op = cumulative_of(call);
  const Lines lines = op.lines;
  const std::int64_t items = kScanBytesPerThread / (is_scaled(op) ? 8 : value_bytes(op));
  const std::int64_t slots = kLineThreads * items;

  // The tile is as long as it can be at the least width. Short lines leave room for a wider one.
  const std::int64_t inner = power_of_2_from(lines.inner);
  const std::int64_t narrowest =
      std::min(inner, kScanRowBytes / static_cast<std::int64_t>(size_of(op.result)));
  const std::int64_t length = std::min(power_of_2_from(lines.length), slots / narrowest);
  const std::int64_t columns = std::min(inner, slots / length);
  const std::int64_t parts = ceil_divide(lines.length, length);
  const std::int64_t tiles = ceil_divide(lines.outer, slots / (length * columns)) * parts *
                             ceil_divide(lines.inner, columns);

  LineLaunches plan{parts > 1 ? format("scan, {} parts", parts) : "scan"};
  std::size_t totals = 0;
  if (parts > 1) {
    plan.reserve(sizeof(std::uint32_t));
    // Each word of a total is stored with a flag of the same size.
    const std::int64_t total_bytes = 2 * (is_scaled(op) ? 16 : value_bytes(op));
    totals = plan.reserve(static_cast<std::size_t>(tiles * columns * total_bytes));
    plan.clear_from(0);
  }
  const std::string parameters =
      format("{}, {}, {}, LineTile<{}, {}, {}, {}>", reducer_type(op), lines.dtype, op.result,
             kLineThreads, items, length, columns);
  plan.launches.push_back({instantiation({.path = "lines/scan",
                                          .arguments = "ScanArguments",
                                          .parameters = parameters,
                                          .resident_blocks = 4}),
                           tiles, [=](const Operands& x) {
                             return ArgumentWords{word(x.inputs[0]), word(x.outputs[0]),
                                                  word(x.scratch),   word(x.scratch + totals),
                                                  lines.outer,       lines.length,
                                                  lines.inner};
                           }});
  return plan;
}

const Registered<OpTemplate> kCumsum({"cumsum", scan_launches});
const Registered<OpTemplate> kCumprod({"cumprod", scan_launches});
const Registered<OpTemplate> kCummax({"cummax", scan_launches});
const Registered<OpTemplate> kCummin({"cummin", scan_launches});

}  // namespace
}  // namespace muricea::cuda
