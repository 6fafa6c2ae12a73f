#include "muricea/compiler/lowering/kernel_writer.h"

#include <optional>
#include <ranges>
#include <utility>

#include "muricea/core/base/text.h"

namespace muricea {
namespace {

class KernelWriter {
 public:
  KernelWriter(Values& values, Instruction& instruction, InputNumbers& numbers, const Group& group)
      : values_(values),
        instruction_(instruction),
        numbers_(numbers),
        fused_{group.space, group.kept} {
    for (const Member& member : std::views::reverse(group.members)) {
      const int step = compute(member);
      known_.emplace_back(member.access, step);
      if (!member.stored) continue;
      fused_.stores.push_back(
          {step, static_cast<int>(instruction.outputs.size()), member.access.map});
      instruction.outputs.push_back(values.define(*member.access.node));
    }
    for (const auto& [source, target] : group.pieces)
      fused_.stores.push_back({fetch(source), 0, target});
    if (group.scatter) compute(*group.scatter);
  }

  Fused finish() && { return simplified(std::move(fused_)); }

 private:
  int add(Step step) { return fused_.add(std::move(step)); }

  int input_number(const Node& node) { return numbers_.of(values_.of(node)); }

  // Returns the step for an operand: that of a member, or else a new step that generates or loads
  // it.
  int fetch(const Access& access) {
    for (const auto& [known, step] : std::views::reverse(known_)) {
      if (known.node == access.node && known.map == access.map) return step;
    }
    const Node& node = *access.node;
    int step = 0;
    if (const auto* number = node.as<op::Literal>()) {
      step = add({step::Constant{number->value}, node.dtype});
    } else if (node.is<op::Range>()) {
      step = add({step::Index{}, node.dtype, {}, access.map});
    } else {
      step = add({step::Load{input_number(node)}, node.dtype, {}, access.map});
    }
    known_.emplace_back(access, step);
    return step;
  }

  int compute(const Member& member) {
    const Node& node = *member.access.node;
    std::vector<int> arguments;
    arguments.reserve(member.operands.size());
    for (const Access& operand : member.operands) arguments.push_back(fetch(operand));

    if (const auto* op = node.as<op::Elementwise>()) {
      return add({step::Apply{op->opcode}, node.dtype, arguments});
    }
    if (const auto* op = node.as<op::Reduce>()) {
      return add({step::Reduce{op->reducer}, node.dtype, arguments});
    }
    if (const auto* op = node.as<op::Gather>()) {
      if (member.source.node == nullptr)
        return add({position(*op, node.operand(0)), node.dtype, arguments});
      return add({gather(*op, member), node.dtype, arguments, member.source.map});
    }
    if (const auto* op = node.as<op::Philox>()) {
      return add({step::Philox{op->part}, node.dtype, arguments});
    }
    if (const auto* op = node.as<op::Bin>()) {
      return add(
          {step::Bin{input_number(*member.source.node), op->binning}, node.dtype, arguments});
    }
    if (const auto* op = node.as<op::Scatter>())
      return add({scatter(*op, node.shape), node.dtype, arguments, member.access.map});
    if (member.shifted_axis) return shift(node, *member.shifted_axis, arguments[0]);
    if (!member.bounds.empty()) return bordered_load(member);
    if (node.is<op::Cast>()) return add({step::Cast{}, node.dtype, arguments});
    return node.is_view() ? arguments[0] : fetch(member.access);
  }

  int shift(const Node& node, int axis, int argument) {
    const op::Shift& op = *node.as<op::Shift>();
    IndexMap coordinate;
    coordinate.strides[axis] = 1;
    return add({step::Shift{static_cast<int>(op.offset), op.edge, op.fill},
                node.dtype,
                {argument},
                coordinate});
  }

  int bordered_load(const Member& member) {
    std::optional<int> inside;
    std::optional<int> displacement;
    const auto combine = [this](std::optional<int>& total, Opcode opcode, const Step& term) {
      const int added = add(term);
      total = total ? add({step::Apply{opcode}, term.dtype, {*total, added}}) : added;
    };
    for (const auto& [coordinate, size, edge, stride] : member.bounds) {
      if (edge == Edge::constant) {
        combine(inside, Opcode::logical_and, {step::Within{size}, boolean, {}, coordinate});
      } else {
        combine(displacement, Opcode::add, {step::Fold{size, edge, stride}, i64, {}, coordinate});
      }
    }
    std::vector arguments = {inside ? *inside : add({step::Constant{Scalar(true)}, boolean})};
    if (displacement) arguments.push_back(*displacement);
    return add({step::LoadIf{input_number(*member.source.node), member.fill},
                member.access.node->dtype, arguments, member.source.map});
  }

  int add_check(IndexCheck check) {
    instruction_.checks_indices = true;
    std::vector<IndexCheck>& checks = values_.program.index_checks;
    checks.push_back(std::move(check));
    return static_cast<int>(checks.size()) - 1;
  }

  step::Scatter scatter(const op::Scatter& op, const Shape& shape) {
    return {.reducer = op.reducer,
            .size = shape[op.axis],
            .stride = row_major_strides(shape)[op.axis],
            .from_end = op.from_end,
            .check = op.checked ? std::optional(add_check({op.caller, op.indexed})) : std::nullopt};
  }

  step::Position position(const op::Gather& op, const Node& range) {
    return {range.shape[op.axis], op.from_end, add_check({op.caller, op.indexed})};
  }

  step::Gather gather(const op::Gather& op, const Member& member) {
    return {.input = input_number(*member.source.node),
            .size = member.access.node->operand(0).shape[op.axis],
            .stride = member.gather_stride,
            .from_end = op.from_end,
            .check = add_check({op.caller, op.indexed})};
  }

  Values& values_;
  Instruction& instruction_;
  InputNumbers& numbers_;
  Fused fused_;
  std::vector<std::pair<Access, int>> known_;
};

}  // namespace

std::vector<Fused> write_kernels(std::span<const Group> groups, Values& values,
                                 Instruction& instruction) {
  InputNumbers numbers(instruction);
  std::vector<Fused> kernels;
  kernels.reserve(groups.size());
  for (const Group& group : groups) {
    kernels.push_back(KernelWriter(values, instruction, numbers, group).finish());
  }
  return kernels;
}

}  // namespace muricea
