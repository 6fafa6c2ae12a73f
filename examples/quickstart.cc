#include <muricea/muricea.h>

#include <iostream>

namespace mu = muricea;

int main() {
  // A graph: one dense layer, and the probability of each of two classes.
  const mu::Tensor weights = mu::tensor<float>({3, 2}, {0.5, -1, 0.25, 0.5, -0.5, 1});
  const mu::Expr x = mu::input("x", mu::f32, {2, 3});
  const mu::Expr probabilities = mu::softmax(mu::tanh(mu::matmul(x, weights) + 1), 1);

  // The Machine compiles it once, and picks the device.
  const mu::Machine machine(mu::Graph({x}, {probabilities}));
  const mu::Tensor batch = mu::tensor<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  std::cout << machine.run({batch})[0] << "\n\n" << machine.explain();
}
