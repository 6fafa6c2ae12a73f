#include "muricea/backends/cuda/lines/sort_stages.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "muricea/backends/cuda/lines/powers.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

constexpr std::int64_t kRadix = 256;
constexpr std::int64_t kWarpsInBlock = kLineThreads / 32;
constexpr std::int64_t kFewestNetworkItems = 4;
constexpr std::int64_t kNetworkItems = 16;
constexpr std::int64_t kGroupBestItems = 8;

// These are in the unit of the cost estimates, and are for an H100.
constexpr double kLaunchCost = 4e7;
constexpr double kComparisonCost = 3.5;
constexpr double kNetworkMoveCost = 40;
constexpr double kGroupBestCost = 20;
constexpr double kWarpSelectCost = 80;
constexpr double kWarpSelectLineCost = 10000;

std::int64_t address(const Operands& x, std::optional<std::size_t> offset, std::byte* otherwise) {
  return word(offset ? x.scratch + *offset : otherwise);
}

// The kind of item in network_sort.cuh.
std::string item_type(const Sort& op) {
  const std::size_t bytes = size_of(op.lines.dtype);
  if (!op.gives_positions) return format("ValueItems<{}>", op.lines.dtype);
  if (bytes == 8) return "WideItems";
  return bytes <= 2 && op.lines.length <= UINT16_MAX ? "PackedItems<u32>" : "PackedItems<u64>";
}

}  // namespace

std::int64_t SortStages::network_capacity() const {
  // As many items as a thread has registers for. A radix sort of narrow keys wins before that.
  const std::int64_t items =
      !op_.gives_positions && digits() == 4 ? 2 * kNetworkItems : kNetworkItems;
  return kLineThreads * items;
}

// Little work is spread over more blocks, each of which is then done sooner.
std::int64_t SortStages::network_items(std::int64_t width) const {
  const std::int64_t spread = op_.lines.outer * width / kLineThreads / multiprocessors_;
  return std::max(width / kLineThreads,
                  std::clamp(power_of_2_from(spread), kFewestNetworkItems, kNetworkItems));
}

// A line is cut into tiles of about equal size, which are as large as the registers allow unless
// that would leave multiprocessors idle.
std::int64_t SortStages::radix_items(std::int64_t count) const {
  constexpr std::int64_t kFewest = 8;
  constexpr std::int64_t kStep = 4;
  const std::int64_t spread = op_.lines.outer * count / kRadix / 2 / multiprocessors_;
  const std::int64_t most =
      std::clamp<std::int64_t>(spread / kStep * kStep, kFewest, digits() == 8 ? 16 : 20);
  return round_up(ceil_divide(count, ceil_divide(count, most * kRadix) * kRadix), kStep);
}

double SortStages::network_cost(std::int64_t count) const {
  if (count > network_capacity()) return std::numeric_limits<double>::infinity();
  const std::int64_t width = power_of_2_from(count);
  const double levels = std::log2(width);
  const std::int64_t slots =
      std::max(op_.lines.outer * width, network_items(width) * kLineThreads * multiprocessors_);
  return kLaunchCost + static_cast<double>(slots) *
                           (kNetworkMoveCost + kComparisonCost * levels * (levels + 1) / 2);
}

double SortStages::group_best_cost(std::int64_t length) const {
  const std::int64_t slots = op_.lines.outer * round_up(length, 32 * kGroupBestItems);
  return kLaunchCost + kGroupBestCost * static_cast<double>(slots);
}

double SortStages::warp_select_cost() const {
  // With fewer warps than this on each multiprocessor, they only wait for memory.
  constexpr std::int64_t kBusyWarps = 32;
  const std::int64_t lines = std::max(op_.lines.outer, kBusyWarps * multiprocessors_);
  return kLaunchCost +
         static_cast<double>(lines) *
             (kWarpSelectLineCost + kWarpSelectCost * static_cast<double>(op_.lines.length));
}

void SortStages::network_sort(const Candidates& in, Target target) {
  const std::int64_t width = power_of_2_from(in.count);
  const std::int64_t items = network_items(width);
  add({.path = "lines/network_sort",
       .arguments = "NetworkSortArguments",
       .parameters = format("{}, {}, LineTile<{}, {}, {}, 1>", op_.lines.dtype, item_type(op_),
                            kLineThreads, items, width),
       .resident_blocks = 2},
      ceil_divide(op_.lines.outer, kLineThreads * items / width), in,
      [target, wanted = op_.wanted](const Operands& x) {
        return ArgumentWords{address(x, target, x.outputs[0]), wanted};
      });
}

void SortStages::radix_sort(const Candidates& in) {
  const std::int64_t items = radix_items(in.count);
  const std::int64_t parts = ceil_divide(in.count, kRadix * items);

  const std::size_t tickets = plan_.reserve(byte_size(u32, digits()));
  std::vector<std::size_t> published(digits());
  for (std::size_t& offset : published) offset = reserve(u32, parts * kRadix);
  const DigitCounts counted = count_digits(in, tickets);

  // The first pass reads the operand and the last writes the result, so few digits need few
  // buffers.
  std::array<std::size_t, 2> elements = {};
  std::array<std::size_t, 2> positions = {};
  for (int i = 0; i < 2 && i + 1 < digits(); ++i) {
    elements[i] = reserve(op_.lines.dtype, in.count);
    if (op_.gives_positions) positions[i] = reserve(u32, in.count);
  }
  const TemplateCall pass = {
      .path = "lines/radix_pass",
      .arguments = "RadixPassArguments",
      .parameters = format("{}, {}, {}", op_.lines.dtype, op_.gives_positions, items),
      .threads = kRadix,
      .resident_blocks = op_.gives_positions || digits() == 8 ? 3 : 4};
  for (std::int64_t digit = 0; digit < digits(); ++digit) {
    add(pass, op_.lines.outer * parts, in,
        [=, wanted = op_.wanted, own = published[digit]](const Operands& x) {
          const auto at = [&x](std::size_t offset) { return word(x.scratch + offset); };
          return ArgumentWords{word(x.outputs[0]),
                               wanted,
                               at(elements[0]),
                               at(elements[1]),
                               at(positions[0]),
                               at(positions[1]),
                               at(counted.counts),
                               at(counted.varying),
                               at(tickets + byte_size(u32, digit)),
                               at(own),
                               digit};
        });
  }
}

void SortStages::counting_sort(const Candidates& in) {
  const std::size_t counts = count_digits(in, plan_.scratch_bytes).counts;
  const std::int64_t parts = reading_parts(in.count);
  add({"lines/counting_fill", "CountingFillArguments", to_string(op_.lines.dtype), kRadix},
      op_.lines.outer * parts, in, [=](const Operands& x) {
        return ArgumentWords{word(x.outputs[0]), word(x.scratch + counts), parts};
      });
}

Candidates SortStages::group_best(const Candidates& in, std::int64_t group_size) {
  const std::int64_t groups = ceil_divide(in.length, group_size);
  const std::size_t best = reserve(op_.lines.dtype, groups);
  const std::int64_t warps = op_.lines.outer * ceil_divide(in.length, 32 * kGroupBestItems);
  add({"lines/group_best", "GroupBestArguments",
       format("{}, {}, {}", op_.lines.dtype, group_size, kGroupBestItems)},
      ceil_divide(warps, kWarpsInBlock), in,
      [best](const Operands& x) { return ArgumentWords{word(x.scratch + best)}; });
  return {best, groups};
}

Candidates SortStages::warp_select(const Candidates& in) {
  const std::size_t selected = reserve_positions();
  add({"lines/warp_select", "WarpSelectArguments",
       format("{}, {}", op_.lines.dtype, kWarpsInBlock)},
      ceil_divide(op_.lines.outer, kWarpsInBlock), in,
      [selected, wanted = op_.wanted](const Operands& x) {
        return ArgumentWords{word(x.scratch + selected), wanted};
      });
  return {.values = in.values, .length = in.length, .groups = selected, .count = op_.wanted};
}

Candidates SortStages::radix_select(const Candidates& in) {
  const std::int64_t parts = reading_parts(in.count);
  const std::size_t selected = reserve_positions();
  const std::size_t tallies = reserve(u64, parts);
  const std::size_t counts = reserve(u32, digits() * kRadix);
  plan_.clear_from(counts);
  for (std::int64_t step = 0; step < digits() + 2; ++step) {
    add({"lines/radix_select", "RadixSelectArguments", to_string(op_.lines.dtype), kRadix},
        op_.lines.outer * parts, in, [=, wanted = op_.wanted](const Operands& x) {
          return ArgumentWords{word(x.scratch + selected), wanted, word(x.scratch + counts),
                               word(x.scratch + tallies),  parts,  step};
        });
  }
  return {.values = in.values, .length = in.length, .groups = selected, .count = op_.wanted};
}

LineLaunches SortStages::finish(std::string method) && {
  plan_.method = std::move(method);
  return std::move(plan_);
}

SortStages::DigitCounts SortStages::count_digits(const Candidates& in, std::size_t cleared) {
  const std::size_t counts = reserve(u32, digits() * kRadix);
  const std::size_t varying = reserve(u32, 1);
  plan_.clear_from(cleared);
  const std::int64_t parts = reading_parts(in.count);
  add({"lines/radix_count", "RadixCountArguments", to_string(op_.lines.dtype), kRadix},
      op_.lines.outer * parts, in, [=](const Operands& x) {
        return ArgumentWords{word(x.scratch + counts), word(x.scratch + varying), parts};
      });
  return {counts, varying};
}

void SortStages::add(const TemplateCall& call, std::int64_t blocks, const Candidates& in,
                     const std::function<ArgumentWords(const Operands&)>& rest) {
  const auto bind = [op = op_, in, rest](const Operands& x) {
    ArgumentWords words = {address(x, in.values, x.inputs[0]),
                           op.lines.outer,
                           in.length,
                           op.descending ? -1 : 0,
                           address(x, in.groups, nullptr),
                           std::countr_zero(static_cast<std::uint64_t>(in.group_size)),
                           in.count};
    const ArgumentWords more = rest(x);
    words.insert(words.end(), more.begin(), more.end());
    return words;
  };
  plan_.launches.push_back({instantiation(call), blocks, bind});
}

std::size_t SortStages::reserve(DType dtype, std::int64_t count) {
  return plan_.reserve(byte_size(dtype, op_.lines.outer * count));
}

// Each block ends with an atomic for each counter, so there are only enough to fill the GPU.
std::int64_t SortStages::reading_parts(std::int64_t count) const {
  constexpr std::int64_t kShortestPart = 4096;
  constexpr std::int64_t kResidentBlocks = 6;
  const std::int64_t blocks = kResidentBlocks * multiprocessors_;
  return std::min(ceil_divide(count, kShortestPart), ceil_divide(blocks, op_.lines.outer));
}

}  // namespace muricea::cuda
