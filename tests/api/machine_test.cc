#include <sstream>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

class Calls : public testing::Test {
 protected:
  const Expr x = input("x", f32, {2});
  const Expr n = input("n", u8, {});
  const Machine machine{Graph({x, n}, {x * n, x + 1})};
  const Tensor pair = vec({1, 2});
};

TEST_F(Calls, TakeListsAndVectorsOfTensorsAndNumbers) {
  const Doubles tripled = {3, 6};
  EXPECT_EQ(machine.run({pair, 3})[0].to_vector<double>(), tripled);
  EXPECT_EQ(machine.run(std::vector<Argument>{pair, 3})[0].to_vector<double>(), tripled);
  EXPECT_EQ(machine.run(std::vector{pair, tensor<std::uint8_t>({}, {3})})[0].to_vector<double>(),
            tripled);
  EXPECT_TRUE(Machine(Graph({}, {})).run({}).empty());
}

TEST_F(Calls, RefuseWrongInputs) {
  EXPECT_ERROR(ShapeError, "run: the graph has 2 inputs, but was given 1", machine.run({pair}));
  EXPECT_ERROR(TypeError, "run: input 0, x f32[2]: the tensor is f64[2]",
               machine.run({vec<double>({1, 2}), 1}));
  EXPECT_ERROR(ShapeError, "run: input 0, x f32[2]: the tensor is f32[3]",
               machine.run({vec({1, 2, 3}), 1}));
  EXPECT_ERROR(ShapeError, "the number 1 only serves for rank 0", machine.run({1, 1}));
  EXPECT_ERROR(TypeError, "input 1, n u8[]: the number 256 does not fit u8",
               machine.run({pair, 256}));
  EXPECT_ERROR(TypeError, "the number 0.5 does not fit u8", machine.run({pair, 0.5}));
}

TEST_F(Calls, RefuseWrongOutputsBeforeWritingAny) {
  std::vector<float> memory(4, 7);
  const Tensor out = borrow(memory.data(), {2});
  const auto into = [&](const Tensor& second) { machine.run_into({pair, 1}, {out, second}); };
  EXPECT_ERROR(ShapeError, "run_into: the graph has 2 outputs, but was given 1",
               machine.run_into({pair, 1}, {out}));
  EXPECT_ERROR(TypeError, "a number cannot be written to", machine.run_into({pair, 1}, {out, 1}));
  EXPECT_ERROR(ShapeError, "output 1, f32[2]: the tensor is f32[1]", into(vec({1})));
  EXPECT_ERROR(Error, "output 1, f32[2]: its memory overlaps input 0", into(pair));
  EXPECT_ERROR(Error, "overlaps output 0", into(borrow(&memory[2], {2}, {-1})));
  EXPECT_ERROR(Error, "with the strides [0] its elements overlap",
               into(borrow(&memory[2], {2}, {0})));
  EXPECT_ERROR(Error, "borrowed as const", into(borrow(std::as_const(memory).data() + 2, {2})));
  EXPECT_ERROR(Error, "overlaps the graph's constant 0",
               Machine(Graph({x}, {x + out * 2})).run_into({pair}, {out}));
  EXPECT_EQ(memory, std::vector<float>(4, 7));
  into(borrow(&memory[2], {2}));
  EXPECT_EQ(memory, (std::vector<float>{1, 2, 2, 3}));
}

TEST_F(Calls, RefuseNonsenseOptionsAndEvalWithInputs) {
  EXPECT_ERROR(Error, "Options::threads is -1", eval(pair, {.threads = -1}));
  EXPECT_ERROR(Error, "eval: the input x f32[2] has no value", eval(x + 1));
}

TEST_F(Calls, AreCounted) {
  machine.run({pair, 1});
  machine.run({pair, 1});
  std::ostringstream text;
  text << machine.stats();
  EXPECT_EQ(text.str(),
            "runs 2, kernels 2, transfers 0 (0 B), compiles 0, fallbacks 0, device allocations 0, "
            "graph captures 0, graph launches 0, peak device memory 0 B");
}

TEST(Explain, IsATableWithThePeakMemory) {
  const Expr x = input("x", f32, {256, 256});
  const Expr y = named(relu(matmul(x, x)), "größe\n");
  const std::string text =
      Machine(Graph({x}, {y}), {.placement = Placement::cpu, .threads = 1}).explain();
  EXPECT_TRUE(
      contains(text,
               "#  instruction   result                  device  method      bytes  why\n"
               "0  matmul; relu  größe\\x0a f32[256,256]  cpu     GEMM    512.0 KiB  placement "
               "is cpu\n"));
  EXPECT_TRUE(contains(text, ", 1 thread): peak memory "));
}

TEST(Explain, SaysWhyLargeWorkIsNotOnAGpu) {
  const Expr x = input("x", f32, {8192, 8192});
  const std::string text = Machine(Graph({x}, {matmul(x, x)})).explain();
  EXPECT_TRUE(contains(text, cuda_available() ? "  cuda:0  " : "fallback: "));
}

TEST(Borrow, SharesMemoryAndChecksItsArguments) {
  std::vector<std::int16_t> memory = {1, 2, 3, 4};
  const Tensor view = borrow(static_cast<void*>(memory.data()), i16, {2, 2}, {1, 2});
  const Tensor copy = copy_to(view, Device::cpu());
  memory[1] = 9;
  EXPECT_EQ(view.to_vector<int>(), (std::vector{1, 3, 9, 4}));
  EXPECT_EQ(copy.to_vector<int>(), (std::vector{1, 3, 2, 4}));

  EXPECT_ERROR(ShapeError, "i16[2,2] has 2 axes, but the strides are [1]",
               borrow(memory.data(), {2, 2}, {1}));
  EXPECT_ERROR(ShapeError, "beyond any memory", borrow(memory.data(), {2}, {INT64_MAX}));
  EXPECT_ERROR(Error, "is null", borrow(static_cast<float*>(nullptr), {2}));
  EXPECT_ERROR(Error, "is not a multiple of 4", borrow(static_cast<void*>(&memory[1]), f32, {1}));
}

TEST(Devices, CopyToAGpuWorksOrSaysWhyNot) {
  if (cuda_available()) {
    EXPECT_EQ(copy_to(vec({1, 2}), Device::cuda(0)).to_vector<double>(), (Doubles{1, 2}));
  } else {
    EXPECT_ERROR(DeviceError, "cuda:0 cannot be used: ", copy_to(vec({1, 2}), Device::cuda(0)));
  }
}

}  // namespace
}  // namespace muricea::test
