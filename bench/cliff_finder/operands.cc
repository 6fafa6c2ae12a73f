#include "muricea/bench/cliff_finder/operands.h"

#include <bit>

namespace bench {

namespace mu = muricea;

mu::Options options_for(mu::Device device) {
  return {.placement = device.is_cpu() ? mu::Placement::cpu : mu::Placement::require_cuda};
}

OperandPools::OperandPools(mu::Device device) : device_(device), random_(1) {}

const mu::Tensor& OperandPools::pool(mu::DType dtype, std::int64_t count) {
  mu::Tensor& pool = pools_[dtype];
  if (pool.shape().count() >= count) return pool;
  const auto capacity = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
  const bool is_integer = dtype == mu::u8 || dtype == mu::i32 || dtype == mu::i64;
  const mu::Expr fractions = mu::uniform(random_, {capacity}, dtype == mu::f64 ? dtype : mu::f32);
  pool = mu::eval(mu::cast(is_integer ? fractions * 128 : fractions, dtype), options_for(device_));
  return pool;
}

mu::Tensor OperandPools::indices(const Operand& operand) {
  const mu::Shape& shape = operand.input.shape();
  const std::int64_t count = shape.count();
  // The sizes are inputs, so that one compiled kernel serves them all.
  const mu::Expr scale = mu::input("scale", mu::f64, {});
  const mu::Expr uniform = mu::input("uniform", mu::f64, {count});
  mu::Expr fractions = uniform;
  auto factor = static_cast<double>(operand.bound);
  if (operand.spread == Spread::skewed) fractions = mu::square(mu::square(mu::square(uniform)));
  if (operand.spread == Spread::sorted) {
    fractions = mu::cast(mu::arange(count), mu::f64) + uniform / 2;
    factor /= static_cast<double>(count);
  }
  const mu::Expr result = mu::reshape(mu::cast(fractions * scale, operand.input.dtype()), shape);
  const mu::Tensor source = mu::borrow(pool(mu::f64, count).data(), mu::f64, {count}, {}, device_);
  mu::Tensor made = mu::Machine(mu::Graph({uniform, scale}, {result}), options_for(device_))
                        .run({source, factor})[0];
  made.wait();
  return made;
}

std::vector<mu::Tensor> OperandPools::inputs_of(const Program& program) {
  // Each operand is aligned as a tensor of its own would be, and none overlaps another.
  const auto padded = [](const Operand& of) {
    return (of.input.shape().count() + 255) / 256 * 256;
  };
  std::vector<mu::Tensor> inputs(program.operands.size());
  // Indices come first, since making them may replace a pool.
  std::int64_t total = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Operand& operand = program.operands[i];
    if (operand.bound > 0) inputs[i] = indices(operand);
    if (operand.bound == 0) total += padded(operand);
  }
  std::int64_t used = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Operand& operand = program.operands[i];
    if (operand.bound > 0) continue;
    const mu::DType dtype = operand.input.dtype();
    const mu::Tensor& values = pool(dtype, total);
    values.wait();
    void* first = static_cast<std::byte*>(values.data()) + used * mu::size_of(dtype);
    inputs[i] = mu::borrow(first, dtype, operand.input.shape(), {}, device_);
    used += padded(operand);
  }
  return inputs;
}

}  // namespace bench
