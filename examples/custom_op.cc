// Two ops of our own in one graph. One has a CUDA kernel. The other has none, so on a GPU its
// operand comes to the CPU, and its result goes back.
#include <muricea/muricea.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <vector>

namespace mu = muricea;

namespace {

mu::TensorType like_an_f32_matrix(const std::vector<mu::TensorType>& operands) {
  if (operands.size() != 1 || operands[0].dtype != mu::f32 || operands[0].shape.rank() != 2) {
    throw mu::TypeError("this op takes one f32 matrix");
  }
  return operands[0];
}

mu::Expr sort_rows(const mu::Expr& x) {
  const auto on_the_cpu = [](const std::vector<mu::Tensor>& operands, const mu::Tensor& result) {
    const std::int64_t count = result.shape().count();
    const std::int64_t width = result.shape()[1];
    auto* out = result.data<float>();
    std::copy_n(operands[0].data<float>(), count, out);
    for (float* row = out; row != out + count; row += width) std::sort(row, row + width);
  };
  return mu::custom({.name = "sort_rows", .shape_rule = like_an_f32_matrix, .cpu = on_the_cpu},
                    {x});
}

mu::Expr halve(const mu::Expr& x) {
  const auto on_the_cpu = [](const std::vector<mu::Tensor>& operands, const mu::Tensor& result) {
    const auto* in = operands[0].data<float>();
    std::transform(in, in + result.shape().count(), result.data<float>(),
                   [](float value) { return value / 2; });
  };
  const char* on_a_gpu = R"(
    extern "C" __global__ void kernel(const float* x, float* result, long long count) {
      const long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
      if (i < count) result[i] = x[i] / 2;
    })";
  return mu::custom({.name = "halve",
                     .shape_rule = like_an_f32_matrix,
                     .cpu = on_the_cpu,
                     .cuda_source = on_a_gpu},
                    {x});
}

}  // namespace

int main() {
  const mu::Expr x = mu::input("x", mu::f32, {2, 4});
  const mu::Expr y = halve(sort_rows(mu::square(x))) + 1;

  const mu::Machine machine(mu::Graph({x}, {y}), {.placement = mu::Placement::prefer_cuda});
  std::cout << machine.run({mu::tensor<float>({2, 4}, {4, -2, 0, 6, -8, 2, 10, -4})})[0] << "\n\n"
            << machine.explain() << machine.stats() << '\n';
}
