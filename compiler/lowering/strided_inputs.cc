#include "muricea/compiler/lowering/strided_inputs.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "muricea/core/base/overloaded.h"
#include "muricea/vm/ir/schedule.h"

namespace muricea {
namespace {

// An input as instructions address it, and as it lies in memory.
struct Strided {
  Shape shape;
  IndexMap map;
};

// Splits each axis along which the step's map runs from one of the input's axes into the next,
// since the map would not be affine in the input's memory. The axes of a stencil and of a scatter
// stay as they are.
void split_merged_axes(Fused& fused, std::size_t step, const Strided& input) {
  if (fused.shifts() || fused.scatter() != nullptr) return;
  for (const std::int64_t boundary : row_major_strides(merge_axes(input.shape, input.map).first)) {
    for (int axis = 0; axis < fused.space.rank() && fused.space.rank() < kMaxRank; ++axis) {
      const std::int64_t stride = fused.steps[step].map.strides[axis];
      if (stride <= 0 || stride >= boundary || boundary % stride != 0) continue;
      const std::int64_t inner = boundary / stride;
      if (fused.space[axis] > inner && fused.space[axis] % inner == 0)
        fused = with_axis_split(fused, axis, fused.space[axis] / inner);
    }
  }
}

// Only elementwise work transposes its loads, and only a plain reduction can run across the rows.
bool reads_in_any_order(const Fused& fused) {
  const auto along_row = [&](const Store& store) { return fused.varies_along_row(store.map); };
  return !fused.shifts() && fused.scatter() == nullptr && pass_count(fused) <= 1 &&
         std::ranges::none_of(fused.stores, along_row);
}

// The gathered axis is taken as one more axis of the space. A gather is slow unless what it takes
// at each index is contiguous, so it reads only such an input in place.
bool redirect_gather(Step& step, Shape space, const Strided& input) {
  auto& gather = std::get<step::Gather>(step.what);
  const int rank = space.rank();
  if (rank == kMaxRank) return false;
  space.push_back(gather.size);
  step.map.strides[rank] = gather.stride;
  const std::optional<IndexMap> map = compose(space, step.map, input.shape, input.map);
  if (!map || input.map.strides[input.shape.rank() - 1] != 1) return false;
  step.map = *map;
  gather.stride = std::exchange(step.map.strides[rank], 0);
  return true;
}

// These make the operation read its input `number` in place. If they return false, they leave it
// unusable.
bool redirect(Fused& fused, int number, const Strided& input) {
  for (std::size_t i = 0; i < fused.steps.size(); ++i) {
    if (fused.steps[i].input() == nullptr || *fused.steps[i].input() != number) continue;
    split_merged_axes(fused, i, input);
    Step& step = fused.steps[i];
    if (step.is<step::Gather>()) {
      if (!redirect_gather(step, fused.space, input)) return false;
      continue;
    }
    const std::optional<IndexMap> map = compose(fused.space, step.map, input.shape, input.map);
    if (!step.is<step::Load>() || !map) return false;
    const int last = fused.space.rank() - 1;
    if (map->strides[last] != step.map.strides[last] && !reads_in_any_order(fused)) return false;
    step.map = *map;
  }
  if (fused.reduces() && fused.scatter() == nullptr) fused = simplified(std::move(fused));
  return true;
}

bool redirect(Matmul& matmul, int number, const Strided& input) {
  MatrixLayout& layout = number == 0 ? matmul.a : matmul.b;
  Shape shape = matmul.batch;
  IndexMap matrices = layout.batch;
  matrices.strides[shape.size()] = layout.row_stride();
  matrices.strides[shape.size() + 1] = layout.column_stride();
  shape.push_back(number == 0 ? matmul.m : matmul.k);
  shape.push_back(number == 0 ? matmul.k : matmul.n);
  const std::optional<IndexMap> map = compose(shape, matrices, input.shape, input.map);
  const std::optional<MatrixLayout> found = map ? matrix_layout(shape, *map) : std::nullopt;
  if (found) layout = *found;
  return found.has_value();
}

std::optional<Operation> reading_in_place(Operation operation, int number, const Strided& input) {
  const auto redirected = [&](Fused& fused) { return redirect(fused, number, input); };
  const bool can =
      std::visit(Overloaded{
                     redirected,
                     [&](Pieces& all) { return std::ranges::all_of(all.pieces, redirected); },
                     [&](Matmul& matmul) { return redirect(matmul, number, input); },
                     [](auto&) { return false; },
                 },
                 operation);
  return can ? std::optional(std::move(operation)) : std::nullopt;
}

bool rounds_by_layout(const Operation& operation) {
  const auto rounds = [](const Step& step) {
    const auto* reduce = step.as<step::Reduce>();
    const bool accumulates =
        reduce != nullptr && (reduce->reducer == Reducer::sum || reduce->reducer == Reducer::prod);
    return (accumulates || step.is<step::Scatter>()) && !is_exact(step.dtype);
  };
  const auto has_rounding = [&](const Fused& fused) {
    return std::ranges::any_of(fused.steps, rounds);
  };
  return std::visit(
      Overloaded{
          has_rounding,
          [&](const Pieces& all) { return std::ranges::any_of(all.pieces, has_rounding); },
          [](const Matmul& matmul) { return !is_exact(matmul.dtype); },
          [](const auto&) { return false; },
      },
      operation);
}

void read_in_place(Program& program, const InputLayout& layout) {
  const TensorType type = program.values[layout.input].type;
  const Strided input{type.shape, layout.map};
  program.values[layout.input].type.shape = {layout.span};

  const ValueId copy = program.values.size();
  std::optional<std::ptrdiff_t> first_to_need_a_copy;
  for (std::ptrdiff_t i = 0; i < std::ssize(program.instructions); ++i) {
    Instruction& instruction = program.instructions[i];
    for (int number = 0; number < std::ssize(instruction.inputs); ++number) {
      if (instruction.inputs[number] != layout.input) continue;
      std::optional<Operation> operation;
      if (!layout.keeps_bits || !rounds_by_layout(instruction.operation))
        operation = reading_in_place(instruction.operation, number, input);
      if (operation) {
        instruction.operation = std::move(*operation);
      } else {
        instruction.inputs[number] = copy;
        if (!first_to_need_a_copy) first_to_need_a_copy = i;
      }
    }
  }
  if (!first_to_need_a_copy) return;

  program.values.push_back({type});
  Instruction copying{strided_copy(type.dtype, type.shape, layout.map, IndexMap::dense(type.shape)),
                      {layout.input},
                      {copy},
                      "copy"};
  copying.work = measure(program, copying);
  program.instructions.insert(program.instructions.begin() + *first_to_need_a_copy,
                              std::move(copying));
}

}  // namespace

Program with_strided_inputs(Program program, const std::vector<InputLayout>& layouts) {
  for (const InputLayout& layout : layouts) read_in_place(program, layout);
  verify(program);
  return program;
}

}  // namespace muricea
