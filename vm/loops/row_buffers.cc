#include "muricea/vm/loops/row_buffers.h"

#include <array>
#include <cstddef>

#include "muricea/vm/gate.h"
#include "muricea/vm/loops/body_call.h"

namespace muricea {
namespace {

// A block is copied in one piece, with the padding between its rows.
TensorType block_of(const Value& row, std::int64_t rows, std::size_t pitch) {
  const auto elements = static_cast<std::int64_t>(pitch / size_of(row.type.dtype));
  return {row.type.dtype, {(rows - 1) * elements + row.type.shape.count()}};
}

OpCall row_store(const TensorType& type, std::int64_t rows, std::size_t pitch) {
  const TensorType stack = {type.dtype, {rows, pitch / size_of(type.dtype)}};
  return {.name = "overwrite",
          .attributes = {{{"axis", std::int64_t{0}}}},
          .operands = {stack, {i64, {1}}, {type.dtype, {1, type.shape.count()}}},
          .results = {stack}};
}

Fused zero_fill(const TensorType& type, int output) {
  Fused fill{type.shape, 1};
  fill.stores.push_back(
      {fill.constant(Scalar(0).cast(type.dtype)), output, IndexMap::dense(type.shape)});
  return fill;
}

}  // namespace

Fused row_fetch(const TensorType& type, int number, std::int64_t rows, std::size_t pitch,
                int record, std::size_t field) {
  Fused fetch{{type.shape.count()}, 1};
  const IndexMap all = IndexMap::dense(fetch.space);
  const int row = fetch.load(record, i64, {static_cast<std::int64_t>(field / size_of(i64))});
  const step::Gather gather = {.input = number,
                               .size = rows,
                               .stride = static_cast<std::int64_t>(pitch / size_of(type.dtype)),
                               .from_end = false,
                               .check = 0};
  fetch.stores.push_back({fetch.add({gather, type.dtype, {row}, all}), number, all});
  return fetch;
}

RowBuffers::RowBuffers(const Loop& loop, const Blocks& blocks, LoopSetup& setup)
    : states_(loop.states), blocks_(blocks) {
  const Program& body = loop.body();
  const auto rows = static_cast<std::size_t>(blocks.rows);
  Pieces fetches;
  for (std::size_t i = 0; i < loop.slices; ++i) {
    const std::size_t pitch = loop.input_pitch(states_ + i);
    slices_.push_back({pitch});
    if (pitch == 0) continue;
    fetches.pieces.push_back(row_fetch(block_of(body.values[states_ + i], blocks.rows, pitch),
                                       static_cast<int>(i), blocks.count, rows * pitch,
                                       static_cast<int>(loop.slices), offsetof(GateRecord, row)));
  }
  if (!fetches.pieces.empty()) fetch_ = setup.kernel(fetches);

  Pieces clears;
  for (std::size_t i = 0; states_ + i < body.outputs.size(); ++i) {
    const Value& row = body.values[body.outputs[states_ + i]];
    const std::size_t pitch = loop.output_pitch(states_ + i);
    const TensorType block = block_of(row, blocks.rows, pitch);
    collected_.push_back({pitch});
    stores_.push_back(pitch > 0 ? setup.kernel(row_store(block, blocks.count, rows * pitch))
                                : nullptr);
    // A stack's padding has to stay zero.
    if (rows > 1 && pitch > row.bytes())
      clears.pieces.push_back(zero_fill(block, static_cast<int>(i)));
  }
  if (!clears.pieces.empty()) clear_ = setup.kernel(clears);
}

void RowBuffers::lay_out(LoopSetup& setup) {
  for (auto* stacks : {&slices_, &collected_}) {
    for (Stack& stack : *stacks)
      stack.offset = setup.take(static_cast<std::size_t>(blocks_.rows) * stack.pitch);
  }
}

std::byte* RowBuffers::input_row(const Operands& loop, std::size_t input, std::int64_t row) const {
  return in_buffer(loop, slices_[input - states_], row);
}

std::byte* RowBuffers::output_row(const Operands& loop, std::size_t output,
                                  std::int64_t row) const {
  return in_buffer(loop, collected_[output - states_], row);
}

void RowBuffers::clear(const Operands& loop, const Kernel::PartVisitor& visit) const {
  if (!clear_) return;
  std::pmr::vector<std::byte*> buffers(collected_.size(), heap_of(loop));
  for (std::size_t i = 0; i < collected_.size(); ++i)
    buffers[i] = in_buffer(loop, collected_[i], 0);
  visit(*clear_, {{}, buffers, loop.scratch});
}

void RowBuffers::fetch(const Operands& loop, std::byte* record,
                       const Kernel::PartVisitor& visit) const {
  if (!fetch_) return;
  std::pmr::vector<std::byte*> from(slices_.size() + 1, record, heap_of(loop));
  std::pmr::vector<std::byte*> to(slices_.size(), heap_of(loop));
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    from[i] = loop.inputs[states_ + i] + skipped_bytes(slices_[i]);
    to[i] = in_buffer(loop, slices_[i], 0);
  }
  visit(*fetch_, {from, to, loop.scratch});
}

void RowBuffers::store(const Operands& loop, std::byte* record,
                       const Kernel::PartVisitor& visit) const {
  for (std::size_t i = 0; i < collected_.size(); ++i) {
    if (!stores_[i]) continue;
    std::byte* const stack = loop.outputs[states_ + i] + skipped_bytes(collected_[i]);
    const std::array inputs = {stack, record + offsetof(GateRecord, row),
                               in_buffer(loop, collected_[i], 0)};
    visit(*stores_[i], {inputs, {&stack, 1}, loop.scratch});
  }
}

std::byte* RowBuffers::in_buffer(const Operands& loop, const Stack& stack, std::int64_t row) {
  return loop.scratch + stack.offset + static_cast<std::size_t>(row) * stack.pitch;
}

std::size_t RowBuffers::skipped_bytes(const Stack& stack) const {
  return static_cast<std::size_t>(blocks_.first) * stack.pitch;
}

}  // namespace muricea
