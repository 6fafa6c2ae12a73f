#include "muricea/compiler/planning/merge_thin_matmuls.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "muricea/core/base/text.h"
#include "muricea/vm/ir/unpacked_weights.h"
#include "muricea/vm/ir/unroll.h"

namespace muricea {
namespace {

bool loads_integers(const Instruction& instruction) {
  const Fused* fused = only_kernel_of(instruction.operation);
  return fused != nullptr && std::ranges::any_of(fused->steps, [](const Step& step) {
           return step.is<step::Load>() && kind_of(step.dtype) == Kind::integer;
         });
}

// A matmul of more rows counts too, if one of the `others` unpacks its weights from integers.
std::optional<ThinView> thin_view_of(const Instruction& instruction,
                                     std::span<const Instruction> others) {
  const auto* matmul = std::get_if<Matmul>(&instruction.operation);
  if (matmul == nullptr) return std::nullopt;
  if (auto view = as_thin(*matmul)) return view;
  const auto unpacks_weights = [&instruction](const Instruction& each) {
    return std::ranges::count(each.outputs, instruction.inputs[1]) > 0 && loads_integers(each);
  };
  if (!may_unpack_weights(*matmul) || std::ranges::none_of(others, unpacks_weights))
    return std::nullopt;
  return ThinView{*matmul, 0, 1};
}

// The instruction's kernel, if each point needs only its own row. A kernel that may write over
// one of its inputs, be that a Variable or a reused operand, stays apart.
const Fused* row_kernel_of(const Instruction& instruction) {
  const Fused* fused = only_kernel_of(instruction.operation);
  const bool fits =
      fused != nullptr && !fused->shifts() && fused->scatter() == nullptr && !fused->may_alias;
  return fits ? fused : nullptr;
}

// Makes the m rows of a result the kernel's first axis, given a map by which it reads that result.
bool put_rows_first(Fused& fused, const IndexMap& map, std::int64_t m, std::int64_t n) {
  const auto spans_rows = [&](int axis) {
    return m == 1 || (fused.space[axis] % m == 0 && map.strides[axis] * fused.space[axis] == m * n);
  };
  int axis = 0;
  while (axis < fused.space.rank() && !spans_rows(axis)) ++axis;
  if (axis == fused.space.rank() || fused.space.rank() == kMaxRank) return false;
  if (m == 1 || fused.space[axis] > m) fused = with_axis_split(std::move(fused), axis, m);
  std::vector<int> order(fused.space.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  fused = permuted(std::move(fused), order);
  return true;
}

// Builds a ThinMatmul. Each `add` function returns whether the instruction fits.
class ThinWriter {
 public:
  ThinWriter(const Program& program, std::span<const Instruction> instructions,
             const std::function<bool(ValueId)>& is_needed)
      : program_(program), instructions_(instructions), is_needed_(is_needed) {
    for (const Instruction& each : instructions) {
      for (const ValueId output : each.outputs) makers_[output] = &each;
    }
  }

  std::optional<Instruction> run() && {
    for (const Instruction& each : instructions_) {
      if (std::holds_alternative<Matmul>(each.operation) && !add_matmul(each)) return std::nullopt;
    }
    if (products_.empty()) return std::nullopt;
    for (const Instruction& each : instructions_) {
      if (std::ranges::count(added_, &each) == 0 && !add_epilogue(each)) return std::nullopt;
    }
    for (int i = 0; i < std::ssize(products_); ++i) store_other_columns(i);
    if (thin_.parts.empty()) return std::nullopt;

    whole_.label = label();
    whole_.checks_indices = std::ranges::any_of(instructions_, &Instruction::checks_indices);
    whole_.operation = std::move(thin_);
    whole_.work.bytes = operand_bytes(program_, whole_);
    return std::move(whole_);
  }

 private:
  // The result of one matmul. It has the same number as its weights.
  struct Product {
    ValueId value;
    DType dtype;
    std::int64_t n;
    /// For each column, whether an epilogue reads it.
    std::vector<std::uint8_t> is_read;
  };

  bool add_matmul(const Instruction& instruction) {
    const std::optional<ThinView> view = thin_view_of(instruction, instructions_);
    if (!view) return false;
    const Matmul& matmul = view->matmul;
    const ValueId left = instruction.inputs[view->left];
    const IndexMap rows = {matmul.a.batch.offset,
                           {matmul.m > 1 ? matmul.a.row_stride() : 0, matmul.a.column_stride()}};
    if (products_.empty()) {
      thin_ = {matmul.dtype, matmul.precision, matmul.m, matmul.k};
      left_ = {left, rows};
      if (!add_left(left, rows)) return false;
    } else if (left_ != std::pair(left, rows) || matmul.m != thin_.m || matmul.k != thin_.k) {
      return false;
    }
    added_.push_back(&instruction);
    products_.push_back({instruction.outputs[0], matmul.result_dtype(), matmul.n,
                         std::vector<std::uint8_t>(matmul.n)});
    return add_weights(instruction.inputs[view->weights], matmul);
  }

  bool add_left(ValueId value, const IndexMap& map) {
    const auto left = operand(value, {thin_.m, thin_.k}, map);
    if (!left || std::ranges::count(left->stores, ThinMatmul::kOperand, &Store::output) != 1)
      return false;
    thin_.left = *left;
    return left->space.count() == thin_.m * thin_.k;
  }

  bool add_weights(ValueId value, const Matmul& matmul) {
    const bool has_columns = matmul.b.transposed;
    const Shape lines = has_columns ? Shape{matmul.n, matmul.k} : Shape{matmul.k, matmul.n};
    const auto values = operand(value, lines, {matmul.b.batch.offset, {matmul.b.leading, 1}});
    const auto is_kept = [](const Store& store) { return store.output != ThinMatmul::kOperand; };
    if (!values || values->reduces() || std::ranges::any_of(values->stores, is_kept)) return false;
    bool is_fixed = true;
    for (const Step& step : values->steps) {
      if (step.is<step::Gather>()) note_codebook(*step.input());
      if (!step.is<step::Load>()) continue;
      note_table(*step.input());
      const Value& loaded = program_.values[whole_.inputs[*step.input()]];
      is_fixed = is_fixed && (loaded.constant || loaded.variable);
    }
    thin_.weights.push_back({*values, has_columns, lines[1], is_fixed});
    return true;
  }

  // Returns the kernel that gives a matmul one of its operands: the instruction that makes it, if
  // that is being merged, and otherwise a load.
  std::optional<Fused> operand(ValueId value, const Shape& shape, const IndexMap& map) {
    const auto maker = makers_.find(value);
    if (maker == makers_.end()) {
      Fused load = strided_copy(thin_.dtype, shape, map, IndexMap::dense(shape));
      *load.steps[0].input() = whole_.input_number(value);
      load.stores[0].output = ThinMatmul::kOperand;
      return load;
    }
    const Instruction& instruction = *maker->second;
    if (row_kernel_of(instruction) == nullptr || std::ranges::count(added_, &instruction) > 0 ||
        map.offset != 0 || !map.is_contiguous(shape) ||
        program_.values[value].type.shape.count() != shape.count()) {
      return std::nullopt;
    }
    added_.push_back(&instruction);
    Fused fused = *row_kernel_of(instruction);
    if (!renumber_inputs(fused, instruction)) return std::nullopt;
    std::vector<Store> handed_over;
    for (const Store& store : fused.stores) {
      if (instruction.outputs[store.output] == value)
        handed_over.push_back({store.step, ThinMatmul::kOperand, store.map});
    }
    renumber_outputs(fused, instruction);
    fused.stores.insert(fused.stores.end(), handed_over.begin(), handed_over.end());
    return fused;
  }

  const Tensor* small_constant(int input) const {
    constexpr std::int64_t kLargestTable = 64;
    const std::optional<Tensor>& constant = program_.values[whole_.inputs[input]].constant;
    const bool is_small =
        constant && constant->device().is_cpu() && constant->shape().count() <= kLargestTable;
    return is_small ? &*constant : nullptr;
  }

  void note_table(int input) {
    const Tensor* constant = small_constant(input);
    if (constant != nullptr && is_exact(constant->dtype()) && constant->dtype() != u64)
      thin_.tables[input] = constant->to_vector<std::int64_t>();
  }

  void note_codebook(int input) {
    const Tensor* constant = small_constant(input);
    if (constant == nullptr || size_of(constant->dtype()) > 4 || thin_.codebooks.contains(input))
      return;
    for (const double entry : constant->to_vector<double>())
      thin_.codebooks[input].push_back(Scalar(entry).cast(constant->dtype()));
  }

  bool add_epilogue(const Instruction& instruction) {
    if (row_kernel_of(instruction) == nullptr || row_kernel_of(instruction)->reduces())
      return false;
    ThinMatmul::Part part{.sections = {}, .epilogue = *row_kernel_of(instruction)};
    Fused& fused = part.epilogue;
    const auto product_of = [&](const Step& step) {
      if (!step.is<step::Load>()) return products_.end();
      return std::ranges::find(products_, instruction.inputs[*step.input()], &Product::value);
    };
    const auto reads_result = [&](const Step& step) { return product_of(step) != products_.end(); };
    // A rotation reads each pair of results both ways round, so one point takes the whole pair.
    for (int axis = 0; axis < fused.space.rank(); ++axis) {
      const auto is_flipped = [&](const Step& step) {
        return reads_result(step) && step.map.strides[axis] < 0;
      };
      if (fused.space[axis] != 2 || std::ranges::none_of(fused.steps, is_flipped)) continue;
      fused = simplified(with_kept_axis_unrolled(fused, axis, 2));
      break;
    }
    const auto first = std::ranges::find_if(fused.steps, reads_result);
    if (first == fused.steps.end() ||
        !put_rows_first(fused, IndexMap(first->map), thin_.m, product_of(*first)->n)) {
      return false;
    }
    renumber_outputs(fused, instruction);
    for (int i = 0; i < std::ssize(fused.steps); ++i) {
      const auto product = product_of(fused.steps[i]);
      if (product != products_.end() &&
          !read_section(part, i, static_cast<int>(product - products_.begin()))) {
        return false;
      }
    }
    if (!renumber_inputs(fused, instruction)) return false;
    thin_.parts.push_back(std::move(part));
    return true;
  }

  // Turns a step that loads a product into one that reads a section.
  bool read_section(ThinMatmul::Part& part, int number, int weights) {
    Product& product = products_[weights];
    Step& step = part.epilogue.steps[number];
    const IndexMap place = step.map;
    IndexMap columns = place;
    if (std::exchange(columns.strides[0], 0) != product.n && thin_.m > 1) return false;
    const auto known = std::ranges::find_if(part.sections, [&](const ThinMatmul::Section& each) {
      return each.weights == weights && each.columns == columns;
    });
    step = {step::Result{static_cast<int>(known - part.sections.begin())}, step.dtype};
    if (known != part.sections.end()) return true;

    const Shape& space = part.epilogue.space;
    if (std::ssize(part.sections) == kMostSections ||
        index_range(space, columns).highest >= product.n) {
      return false;
    }
    bool is_new = true;
    for_each_run(space, columns, 0, space.count() / thin_.m,
                 [&](std::int64_t, std::int64_t first, std::int64_t stride, std::int64_t length) {
                   for (std::int64_t i = 0; i < length && is_new; ++i)
                     is_new = std::exchange(product.is_read[first + i * stride], 1) == 0;
                 });
    part.sections.push_back({weights, columns});
    if (is_needed_(product.value))
      part.epilogue.stores.push_back({number, whole_.output_number(product.value), place});
    return is_new;
  }

  // If a product is read later, each stretch of the columns that no epilogue has gets a plain
  // store.
  void store_other_columns(int weights) {
    const auto& [value, dtype, n, is_read] = products_[weights];
    if (!is_needed_(value)) return;
    for (auto first = std::ranges::find(is_read, 0); first != is_read.end();) {
      const auto end = std::find(first, is_read.end(), 1);
      const std::int64_t column = first - is_read.begin();
      thin_.parts.push_back(
          {.sections = {{weights, {column, {0, 1}}}},
           .epilogue = {.space = {thin_.m, end - first},
                        .kept = 2,
                        .steps = {{step::Result{}, dtype}},
                        .stores = {{0, whole_.output_number(value), {column, {n, 1}}}}}});
      first = std::find(end, is_read.end(), 0);
    }
  }

  // A kernel cannot load what another part of the same launch stores.
  bool renumber_inputs(Fused& fused, const Instruction& instruction) {
    for (Step& step : fused.steps) {
      int* input = step.input();
      if (input == nullptr) continue;
      if (makers_.contains(instruction.inputs[*input])) return false;
      *input = whole_.input_number(instruction.inputs[*input]);
    }
    return true;
  }

  void renumber_outputs(Fused& fused, const Instruction& instruction) {
    const auto value = [&](const Store& store) { return instruction.outputs[store.output]; };
    std::erase_if(fused.stores, [&](const Store& store) { return !is_needed_(value(store)); });
    for (Store& store : fused.stores) store.output = whole_.output_number(value(store));
  }

  std::string label() const {
    constexpr std::size_t kMostLabels = 4;
    const auto own = [](const Instruction& each) { return each.label; };
    if (instructions_.size() <= kMostLabels) return join(instructions_, "; ", own);
    return format("{}; {} more, with {} matmuls", instructions_[0].label, instructions_.size() - 1,
                  products_.size());
  }

  const Program& program_;
  std::span<const Instruction> instructions_;
  const std::function<bool(ValueId)>& is_needed_;
  std::unordered_map<ValueId, const Instruction*> makers_;
  std::vector<const Instruction*> added_;
  /// The left operand, and the map from [m, k] by which the matmuls read it.
  std::pair<ValueId, IndexMap> left_;
  std::vector<Product> products_;
  ThinMatmul thin_{};
  Instruction whole_;
};

}  // namespace

std::optional<Instruction> merge_thin_matmuls(const Program& program,
                                              std::span<const Instruction> instructions,
                                              const std::function<bool(ValueId)>& is_needed) {
  return ThinWriter(program, instructions, is_needed).run();
}

std::size_t most_thin_merged(std::span<const Instruction> instructions) {
  constexpr std::size_t kMostMerged = 16;
  // The left operand and the weights may be made before the first matmul.
  constexpr std::size_t kMostBefore = 2;
  std::optional<ValueId> left;
  std::size_t count = 0;
  for (const Instruction& each : instructions.first(std::min(instructions.size(), kMostMerged))) {
    if (const auto view = thin_view_of(each, instructions.first(count))) {
      if (left && left != each.inputs[view->left]) break;
      left = each.inputs[view->left];
    } else if (row_kernel_of(each) == nullptr || (!left && count == kMostBefore)) {
      break;
    }
    ++count;
  }
  return left ? count : 0;
}

}  // namespace muricea
