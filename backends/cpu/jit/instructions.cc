#include "muricea/backends/cpu/jit/instructions.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/base/overloaded.h"
#include "muricea/core/dtype_rules.h"

namespace muricea::cpu::jit {
namespace {

// Orders the statements so that few values are alive at once: each is computed just before its
// first use, and of two arguments the one with more work beneath it comes first.
std::vector<int> depth_first(const std::vector<LoopSource::Statement>& statements) {
  std::vector<int> heights(statements.size());
  std::vector<int> waiting;
  for (int i = 0; i < std::ssize(statements); ++i) {
    for (const int argument : statements[i].arguments)
      heights[i] = std::max(heights[i], heights[argument] + 1);
    if (std::holds_alternative<LoopSource::Write>(statements[i].what) ||
        std::holds_alternative<LoopSource::SumOfProducts>(statements[i].what)) {
      waiting.push_back(i);
    }
  }
  std::ranges::reverse(waiting);
  std::vector<int> order;
  while (!waiting.empty()) {
    int highest = waiting.back();
    int most = -1;
    for (const int argument : statements[waiting.back()].arguments) {
      if (heights[argument] > most) most = heights[highest = argument];
    }
    if (most >= 0) {
      waiting.push_back(highest);
      continue;
    }
    heights[highest] = -1;  // this marks it as done
    order.push_back(highest);
    waiting.pop_back();
  }
  return order;
}

// A boolean stays a mask until something needs it as 0 or 1.
struct Value {
  int position = kNoSource;
  DType dtype = i32;
  bool is_mask = false;
};
using Values = std::array<Value, 3>;

// The formulas here give the same bits as those of kernels/cpu/forms.h and core/element.h.
class Selector {
 public:
  explicit Selector(const LoopSource& source) : source_(source), sums_(running_sums(source)) {}

  Instructions run() && {
    std::vector<Value> values(source_.statements.size());
    for (const int index : depth_first(source_.statements)) {
      const LoopSource::Statement& statement = source_.statements[index];
      Values x = {};
      std::ranges::transform(statement.arguments, x.begin(), [&](int i) { return values[i]; });
      values[index] =
          std::visit(Overloaded{
                         [&](LoopSource::Read read) { return this->read(read.operand); },
                         [&](LoopSource::Write write) { return this->write(write.operand, x[0]); },
                         [&](const Op& op) {
                           return op.opcode ? apply(*op.opcode, x) : cast(x[0], op.result);
                         },
                         [&](LoopSource::Special special) { return this->special(special, x); },
                         [&](LoopSource::SumOfProducts sum) { return accumulate(sum, x); },
                     },
                     statement.what);
    }
    return with_setup_first();
  }

 private:
  Value emit(Mnemonic mnemonic, DType dtype, const Values& x = {}, std::int64_t number = 0) {
    list_.push_back({mnemonic, dtype, {x[0].position, x[1].position, x[2].position}, number});
    return {static_cast<int>(list_.size()) - 1, dtype};
  }
  Value binary(Mnemonic mnemonic, Value a, Value b) { return emit(mnemonic, a.dtype, {a, b}); }
  Value shift(Mnemonic mnemonic, Value a, int by) { return emit(mnemonic, a.dtype, {a}, by); }
  Value convert(Value a, DType to) {
    return emit(Mnemonic::convert, to, {a}, static_cast<int>(a.dtype));
  }
  static Value marked(Value mask) { return {mask.position, mask.dtype, true}; }
  static Value viewed_as(DType dtype, Value a) { return {a.position, dtype}; }

  Value bits(DType dtype, std::int64_t pattern) {
    const auto [known, is_new] = constants_.try_emplace({dtype, pattern});
    if (is_new) known->second = emit(Mnemonic::constant, dtype, {}, pattern);
    return known->second;
  }
  Value literal(DType dtype, double value) {
    return bits(dtype, dtype == f64   ? std::bit_cast<std::int64_t>(value)
                       : dtype == f32 ? std::bit_cast<std::int32_t>(static_cast<float>(value))
                                      : static_cast<std::int32_t>(value));
  }

  Value compared(Predicate predicate, Value a, Value b) {
    if (a.dtype != i32)
      return marked(emit(Mnemonic::compare, a.dtype, {a, b}, static_cast<int>(predicate)));
    if (predicate == Predicate::less) return marked(binary(Mnemonic::greater, b, a));
    if (predicate == Predicate::less_equal) return inverted(binary(Mnemonic::greater, a, b));
    const Value same = marked(binary(Mnemonic::equal, a, b));
    return predicate == Predicate::equal ? same : inverted(same);
  }
  Value inverted(Value mask) {
    return marked(binary(Mnemonic::bit_xor, mask, bits(mask.dtype, -1)));
  }

  // A boolean as a mask for lanes of `dtype`. All ones is a NaN, which a conversion leaves all
  // ones.
  Value mask_for(DType dtype, Value a) {
    if (!a.is_mask) a = binary(Mnemonic::greater, a, bits(i32, 0));
    if (dtype == f64 && a.dtype != f64) a = emit(Mnemonic::widen_mask, f64, {a});
    if (dtype != f64 && a.dtype == f64) a = convert(a, f32);
    return marked(viewed_as(dtype, a));
  }
  Value number(Value a, DType dtype = i32) {
    return a.is_mask ? binary(Mnemonic::bit_and, mask_for(dtype, a), literal(dtype, 1)) : a;
  }
  Value selected(Value condition, Value a, Value b) {
    return emit(Mnemonic::select, a.dtype, {mask_for(a.dtype, condition), a, b});
  }

  Value negated(Value a) {
    return a.dtype == i32 ? binary(Mnemonic::subtract, bits(i32, 0), a)
                          : binary(Mnemonic::bit_xor, a, literal(a.dtype, -0.0));
  }
  Value magnitude(Value a) {
    if (a.dtype == i32) return binary(Mnemonic::max, a, negated(a));
    return binary(Mnemonic::bit_and, a, bits(a.dtype, a.dtype == f64 ? INT64_MAX : INT32_MAX));
  }
  Value extreme(Mnemonic mnemonic, Value a, Value b) {
    const Value chosen = binary(mnemonic, a, b);
    return a.dtype == i32 ? chosen : selected(compared(Predicate::unordered, a, a), a, chosen);
  }

  Value logical(Opcode opcode, Value a, Value b) {
    const DType lanes = a.is_mask ? a.dtype : i32;
    if (opcode == Opcode::logical_not) return inverted(mask_for(lanes, a));
    const Value first = mask_for(lanes, a);
    return marked(binary(opcode == Opcode::logical_and ? Mnemonic::bit_and : Mnemonic::bit_or,
                         first, mask_for(lanes, b)));
  }

  Value apply(Opcode opcode, Values x) {
    if (info(opcode).rule == TypeRule::logical) return logical(opcode, x[0], x[1]);
    for (int i = opcode == Opcode::where ? 1 : 0; i < info(opcode).arity; ++i) x[i] = number(x[i]);
    const auto [a, b, c] = x;
    const auto infinity = [&, dtype = a.dtype] {
      return literal(dtype, std::numeric_limits<double>::infinity());
    };
    using enum Mnemonic;
    switch (opcode) {
      case Opcode::neg: return negated(a);
      case Opcode::abs: return magnitude(a);
      case Opcode::square: return binary(multiply, a, a);
      case Opcode::cube: return binary(multiply, binary(multiply, a, a), a);
      case Opcode::sqrt: return emit(sqrt, a.dtype, {a});
      case Opcode::rsqrt: return binary(divide, literal(a.dtype, 1), emit(sqrt, a.dtype, {a}));
      case Opcode::reciprocal: return binary(divide, literal(a.dtype, 1), a);
      case Opcode::relu: return extreme(max, a, literal(a.dtype, 0));
      case Opcode::isnan: return compared(Predicate::unordered, a, a);
      case Opcode::isinf: return compared(Predicate::equal, magnitude(a), infinity());
      case Opcode::isfinite: return compared(Predicate::less, magnitude(a), infinity());
      case Opcode::bitwise_not: return binary(bit_xor, a, bits(i32, -1));
      case Opcode::add: return binary(add, a, b);
      case Opcode::subtract: return binary(subtract, a, b);
      case Opcode::multiply: return binary(multiply, a, b);
      case Opcode::divide: return binary(divide, a, b);
      case Opcode::maximum: return extreme(max, a, b);
      case Opcode::minimum: return extreme(min, a, b);
      case Opcode::equal: return compared(Predicate::equal, a, b);
      case Opcode::not_equal: return compared(Predicate::not_equal, a, b);
      case Opcode::less: return compared(Predicate::less, a, b);
      case Opcode::less_equal: return compared(Predicate::less_equal, a, b);
      case Opcode::greater: return compared(Predicate::less, b, a);
      case Opcode::greater_equal: return compared(Predicate::less_equal, b, a);
      case Opcode::bitwise_and: return binary(bit_and, a, b);
      case Opcode::bitwise_or: return binary(bit_or, a, b);
      case Opcode::bitwise_xor: return binary(bit_xor, a, b);
      case Opcode::left_shift: return binary(shift_left_by, a, b);
      case Opcode::right_shift: return binary(shift_right_signed_by, a, b);
      case Opcode::where: return selected(a, b, c);
      case Opcode::clip: return extreme(min, extreme(max, a, b), c);
      default: throw InternalError("an op has no native form");
    }
  }

  Value special(LoopSource::Special special, const Values& x) {
    using Special = LoopSource::Special;
    const Value a = number(x[0]);
    const Value b = number(x[1]);
    switch (special) {
      case Special::multiply_add: return emit(Mnemonic::multiply_add, f32, x);
      case Special::permute: return emit(Mnemonic::permute, f32, {a, b});
      case Special::shift_in_zeros: return binary(Mnemonic::shift_right_by, a, b);
      case Special::shuffle_bytes: return binary(Mnemonic::shuffle_bytes, a, b);
      case Special::interleave_low: return binary(Mnemonic::interleave_low, a, b);
      case Special::interleave_high: return binary(Mnemonic::interleave_high, a, b);
      case Special::widen_low_f16: return convert(viewed_as(f16, a), f32);
      case Special::widen_high_f16: break;
    }
    return convert(emit(Mnemonic::upper_half, f16, {a}), f32);
  }

  Value accumulate(const LoopSource::SumOfProducts& sum, const Values& x) {
    return emit(Mnemonic::accumulate, f32, x, std::ranges::find(sums_, sum) - sums_.begin());
  }

  Value rounded_to_bf16(Value a) {
    using enum Mnemonic;
    const Value all = viewed_as(i32, a);
    const Value odd = binary(bit_and, shift(shift_right, all, 16), bits(i32, 1));
    const Value sum = binary(add, binary(add, all, bits(i32, 0x7fff)), odd);
    const Value rounded = viewed_as(f32, binary(bit_and, sum, bits(i32, -0x10000)));
    return selected(compared(Predicate::unordered, a, a), bits(f32, 0x7fc00000), rounded);
  }

  Value wrapped_to(DType dtype, Value a) {
    const int width = 8 * static_cast<int>(size_of(dtype));
    if (is_unsigned(dtype)) return binary(Mnemonic::bit_and, a, bits(i32, (1 << width) - 1));
    return shift(Mnemonic::shift_right_signed, shift(Mnemonic::shift_left, a, 32 - width),
                 32 - width);
  }

  Value cast(Value a, DType to) {
    if (a.is_mask) return to == boolean ? a : number(a, compute_dtype(to));
    if (to == boolean) return compared(Predicate::not_equal, a, literal(a.dtype, 0));
    if (to == f16) return convert(convert(a, f16), f32);
    if (to == bf16) return rounded_to_bf16(a);
    return is_narrow(to) ? wrapped_to(to, a) : convert(a, to);
  }

  Value read(int operand) {
    const DType dtype = source_.operands[operand].dtype;
    const Operand::Layout layout = source_.operands[operand].layout;
    if (layout == Operand::half_vector) return emit(Mnemonic::broadcast_half, i32, {}, operand);
    const Mnemonic mnemonic = layout == Operand::uniform   ? Mnemonic::uniform
                              : layout == Operand::per_row ? Mnemonic::broadcast
                                                           : Mnemonic::load;
    const Value loaded = emit(mnemonic, compute_dtype(dtype), {}, operand);
    if (dtype == bf16) return shift(Mnemonic::shift_left, loaded, 16);
    return dtype == boolean ? mask_for(i32, loaded) : loaded;
  }

  Value write(int operand, Value a) {
    const DType dtype = source_.operands[operand].dtype;
    a = number(a);
    if (dtype == f16) {
      a = convert(a, f16);
    } else if (is_narrow(dtype)) {
      const DType packed = size_of(dtype) == 1 ? u8 : u16;
      if (dtype == bf16) a = shift(Mnemonic::shift_right, viewed_as(i32, a), 16);
      a = convert(dtype == i8 || dtype == i16 ? wrapped_to(packed, a) : a, packed);
    }
    return emit(Mnemonic::store, a.dtype, {a}, operand);
  }

  Instructions with_setup_first() const {
    Instructions ordered;
    ordered.reserve(list_.size());
    std::vector<int> moved_to(list_.size());
    for (const bool setup : {true, false}) {
      for (std::size_t i = 0; i < list_.size(); ++i) {
        if (is_set_up(list_[i]) != setup) continue;
        moved_to[i] = static_cast<int>(ordered.size());
        for (int& source : ordered.emplace_back(list_[i]).sources) {
          if (source != kNoSource) source = moved_to[source];
        }
      }
    }
    return ordered;
  }

  const LoopSource& source_;
  std::vector<LoopSource::SumOfProducts> sums_;
  Instructions list_;
  std::map<std::pair<DType, std::int64_t>, Value> constants_;
};

}  // namespace

bool can_access(DType dtype) {
  const DType held = compute_dtype(dtype);
  return held == i32 || held == f32 || held == f64;
}

bool can_compile(const Op& op) {
  if (!can_access(op.operands) || !can_access(op.result)) return false;
  const DType from = compute_dtype(op.operands);
  // A float saturates on its way to an integer, and only an f32 rounds to 16 bits in one step.
  if (!op.opcode) {
    return is_half(op.result) ? from == f32
                              : op.result == boolean || from == i32 || !is_exact(op.result);
  }
  using enum Opcode;
  const auto is_among = [&op](std::initializer_list<Opcode> opcodes) {
    return std::ranges::count(opcodes, *op.opcode) > 0;
  };
  return is_among({neg, abs, square, cube, relu, add, subtract, multiply, maximum, minimum, equal,
                   not_equal, less, less_equal, greater, greater_equal, where, clip}) ||
         (from == i32 ? is_among({logical_not, logical_and, logical_or, bitwise_not, bitwise_and,
                                  bitwise_or, bitwise_xor, left_shift, right_shift})
                      : is_among({sqrt, rsqrt, reciprocal, divide, isnan, isinf, isfinite}));
}

std::vector<LoopSource::SumOfProducts> running_sums(const LoopSource& source) {
  using Sum = LoopSource::SumOfProducts;
  std::vector<Sum> sums;
  for (const LoopSource::Statement& statement : source.statements) {
    const auto* sum = std::get_if<Sum>(&statement.what);
    if (sum != nullptr && std::ranges::count(sums, *sum) == 0) sums.push_back(*sum);
  }
  return sums;
}

Instructions select_instructions(const LoopSource& source) { return Selector(source).run(); }

Instructions unrolled(const Instructions& instructions, int vectors) {
  struct Copies {
    int first;
    bool is_shared;
  };
  std::vector<Copies> copies;
  copies.reserve(instructions.size());
  Instructions all;
  for (const Instruction& instruction : instructions) {
    const bool is_shared = instruction.mnemonic != Mnemonic::load &&
                           instruction.mnemonic != Mnemonic::store &&
                           std::ranges::all_of(instruction.sources, [&](int source) {
                             return source == kNoSource || copies[source].is_shared;
                           });
    copies.push_back({static_cast<int>(all.size()), is_shared});
    for (int vector = 0; vector < (is_shared ? 1 : vectors); ++vector) {
      Instruction& copy = all.emplace_back(instruction);
      copy.vector = vector;
      for (int& source : copy.sources) {
        if (source != kNoSource)
          source = copies[source].first + (copies[source].is_shared ? 0 : vector);
      }
    }
  }
  return all;
}

}  // namespace muricea::cpu::jit
