#include "muricea/backends/cpu/thin_matmul/run_builder.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "muricea/kernels/cpu/kernel_set.h"

namespace muricea::cpu {
namespace {

// An operand's offset has 32 bits, of which a prefetch may need a part.
constexpr std::int64_t kFarthestPrefetch = 1 << 27;
constexpr std::int64_t kFarthestOffset = INT32_MAX - kFarthestPrefetch;

}  // namespace

RunBuilder::RunBuilder(const Stretch& stretch, int run_axis, bool takes_strips)
    : run_axis_(run_axis),
      lane_axis_(stretch.weights.space.rank() - 1),
      takes_strips_(takes_strips),
      program_{} {
  program_.source.lanes = std::max(stretch.points, kFewestLanes);
  program_.source.points = stretch.points;
}

std::int64_t RunBuilder::index(const IndexMap& map, const Point& point) {
  return std::inner_product(point.begin(), point.end(), map.strides.begin(), map.offset);
}

bool RunBuilder::is_same_in_lanes(const IndexMap& map) const {
  return map.strides[lane_axis_] == 0 || program_.source.points == 1;
}

int RunBuilder::operand(int array, DType dtype, const IndexMap& map, const Point& point) {
  return operand(array, dtype, map, point,
                 is_same_in_lanes(map) ? jit::Operand::per_row : jit::Operand::consecutive);
}

int RunBuilder::operand(int array, DType dtype, IndexMap map, const Point& point,
                        jit::Operand::Layout layout) {
  map.offset = index(map, point);
  std::fill(map.strides.begin() + run_axis_ + 1, map.strides.end(), 0);
  return add_operand({array, dtype, map}, layout, std::nullopt);
}

int RunBuilder::table_operand(int row, int offset) {
  return add_operand({RunPointer::kTable, u8, {offset}}, jit::Operand::half_vector, row);
}

int RunBuilder::add_operand(RunPointer wanted, jit::Operand::Layout layout,
                            std::optional<int> table_row) {
  const IndexMap& map = wanted.map;
  const auto distance = [&](const RunPointer& from) {
    return (map.offset - from.map.offset) * static_cast<std::int64_t>(size_of(wanted.dtype));
  };
  std::vector<RunPointer>& pointers = program_.pointers;
  auto pointer = std::ranges::find_if(pointers, [&](const RunPointer& each) {
    return each.array == wanted.array && each.dtype == wanted.dtype &&
           each.map.strides == map.strides && std::abs(distance(each)) < kFarthestOffset;
  });
  if (pointer == pointers.end()) pointer = pointers.insert(pointer, wanted);

  const auto number = static_cast<int>(pointer - pointers.begin());
  std::vector<jit::Operand>& operands = program_.source.operands;
  const auto [known, is_new] = operands_.try_emplace({number, map.offset, layout, table_row},
                                                     static_cast<int>(operands.size()));
  if (is_new) {
    operands.push_back({.dtype = wanted.dtype,
                        .layout = layout,
                        .pitch = map.strides[run_axis_ - 1],
                        .pointer = number,
                        .offset = static_cast<std::int32_t>(distance(*pointer)),
                        .run_pitch = map.strides[run_axis_],
                        .table_row = table_row});
  }
  return known->second;
}

void RunBuilder::prefetch_ahead_of(int operand) {
  // The processor's own prefetching stops at the end of each page.
  constexpr std::int64_t kBytesAhead = 384;
  constexpr std::int64_t kLineBytes = kCacheLine;
  jit::Operand ahead = program_.source.operands[operand];
  const std::int64_t size = ElementSizes(ahead.dtype).stored;
  // Slow streams, such as those of scales, are left to the processor.
  if (ahead.run_pitch * size < kLineBytes / 4 || ahead.pitch <= 0) return;
  const auto shares_its_line = [&](int earlier) {
    const jit::Operand& other = program_.source.operands[earlier];
    return other.pointer == ahead.pointer &&
           std::abs(std::int64_t{other.offset} - ahead.offset) < kLineBytes;
  };
  ahead.offset += static_cast<std::int32_t>(
      takes_strips_ ? std::min(ahead.pitch * size, kFarthestPrefetch) : kBytesAhead);
  if (std::ranges::any_of(program_.source.prefetched, shares_its_line)) return;
  program_.source.prefetched.push_back(static_cast<int>(program_.source.operands.size()));
  program_.source.operands.push_back(ahead);
}

int RunBuilder::append(jit::LoopSource::Statement statement) {
  program_.source.statements.push_back(std::move(statement));
  return static_cast<int>(program_.source.statements.size()) - 1;
}

int RunBuilder::shared(std::array<int, 3> kind, jit::LoopSource::Statement statement) {
  const auto [known, is_new] = statements_.try_emplace({kind, statement.arguments});
  if (is_new) known->second = append(std::move(statement));
  return known->second;
}

int RunBuilder::read(int operand) { return shared({operand}, {jit::LoopSource::Read{operand}}); }

int RunBuilder::apply(const jit::Op& op, std::vector<int> arguments) {
  return shared({op.opcode ? static_cast<int>(*op.opcode) : -1, static_cast<int>(op.operands),
                 static_cast<int>(op.result)},
                {op, std::move(arguments)});
}

int RunBuilder::apply(Opcode opcode, DType operands, std::vector<int> arguments) {
  return apply({opcode, operands, result_dtype(opcode, operands)}, std::move(arguments));
}

int RunBuilder::apply(jit::LoopSource::Special special, std::vector<int> arguments) {
  return shared({-2, static_cast<int>(special)}, {special, std::move(arguments)});
}

int RunBuilder::constant(std::vector<std::int32_t> bits, DType dtype) {
  bits.resize(lanes(), bits[0]);
  std::vector<std::int32_t>& all = program_.constants;
  const auto [known, is_new] = constants_.try_emplace(bits, static_cast<int>(all.size()));
  if (is_new) all.insert(all.end(), bits.begin(), bits.end());
  return read(add_operand({RunPointer::kConstants, dtype, {known->second}},
                          jit::Operand::consecutive, std::nullopt));
}

int RunBuilder::constant(float value) {
  return constant({std::bit_cast<std::int32_t>(value)}, f32);
}

std::optional<RunProgram> RunBuilder::finish() && {
  if (std::ssize(program_.pointers) > jit::kMostRunPointers) return std::nullopt;
  return std::move(program_);
}

}  // namespace muricea::cpu
