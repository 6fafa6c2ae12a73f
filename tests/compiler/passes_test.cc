// Each pass does what it is for, and keeps the values.
#include <algorithm>
#include <cmath>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

Machine on_cpu(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs) {
  return Machine(Graph(inputs, outputs), {.placement = Placement::cpu});
}

Strings compiled(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs) {
  return instructions(on_cpu(inputs, outputs));
}

class Passes : public testing::Test {
 protected:
  const Expr x = input("x", f32, {256, 256});
  const Expr w = input("w", f32, {256, 256});
  const Expr bias = input("bias", f32, {256});

  Strings of(const std::vector<Expr>& outputs) const { return compiled({x, w, bias}, outputs); }
};

TEST_F(Passes, ShareEqualSubexpressionsAndNoOthers) {
  EXPECT_EQ(of({exp(x + 1) * exp(x + 1)}), Strings{"add, exp, multiply"});
  EXPECT_EQ(of({(x + 0.0) * (x + -0.0)}), Strings{"add, add, multiply"});
  EXPECT_EQ(of({matmul(x, w) + matmul(x, w)}), (Strings{"matmul", "add"}));
  EXPECT_EQ(of({sum(x, 0) + sum(x, 1)}).size(), 2);
}

TEST_F(Passes, DropDeadCode) {
  const Expr unused = matmul(x, w);
  EXPECT_EQ(of({tanh(x)}), Strings{"tanh"});
  EXPECT_EQ(of({slice(unused, 0, 0, 0)}), Strings{});
}

TEST_F(Passes, FoldSmallValuesButNoLargeRanges) {
  const Expr scalar = input("scalar", f32, {});
  const Machine folded = on_cpu({scalar}, {scalar * (sum(arange(5, f32)) + sqrt(Expr(4)))});
  EXPECT_EQ(instructions(folded), Strings{"multiply"});
  EXPECT_EQ(folded.run({2})[0].item<double>(), 24);
  EXPECT_EQ(of({x * eye(256)}), Strings{"equal, cast, multiply"});
}

TEST_F(Passes, FoldWorkOnLargeConstants) {
  const Expr threes = eval(full({256, 256}, 3, f32));
  const Machine folded = on_cpu({x}, {x * matmul(threes / sum(threes, 0), transpose(threes + 1))});
  EXPECT_EQ(instructions(folded), Strings{"multiply"});
  EXPECT_EQ(folded.run({eval(full({256, 256}, 2, f32))})[0].to_vector<double>(), Doubles(65536, 8));
  EXPECT_EQ(of({x + sum(sin(arange(100'000, f32)))}), Strings{"add"});
}

TEST_F(Passes, ShareAFoldedConstantWhileItsValuesAreTheSame) {
  const Tensor given = eval(full({256, 256}, 3, f32), {.placement = Placement::cpu});
  const auto scaling = [&] { return on_cpu({x}, {x * (Expr(given) * 2)}); };
  const auto constant_of = [](const Machine& machine) {
    const auto& values = MachineState::of(machine).lowered.program->values;
    const auto is_constant = [](const auto& value) { return value.constant.has_value(); };
    return std::ranges::find_if(values, is_constant)->constant->data();
  };
  const Machine first = scaling();
  EXPECT_EQ(constant_of(scaling()), constant_of(first));
  given.data<float>()[65535] = 4;
  const Tensor units = eval(ones({256, 256}));
  EXPECT_EQ(scaling().run({units})[0].to_vector<double>().back(), 8);
  EXPECT_EQ(first.run({units})[0].to_vector<double>().back(), 6);
}

TEST_F(Passes, FoldNothingThatWouldWidenAConstant) {
  const Expr bytes = eval(full({256, 256}, 3, u8));
  EXPECT_EQ(of({x * cast(bytes + 1, f32)}), Strings{"cast, multiply"});
  // Each half is as large as the bytes, so together they are larger.
  EXPECT_EQ(of({x * cast(bytes & 15, f32) * cast(bytes >> 4, f32)}),
            Strings{"bitwise_and, cast, multiply, right_shift, cast, multiply"});
  EXPECT_EQ(of({x * exp(Variable(ones({256, 256})))}), Strings{"exp, multiply"});
}

TEST_F(Passes, FuseElementwiseOpsAndViews) {
  EXPECT_EQ(of({sigmoid(x * w + bias)}), Strings{"multiply, add, sigmoid"});
  EXPECT_EQ(of({reshape(tanh(transpose(slice(exp(x), 0, 0, 64, 2))), {256, 4, 8}) + 1}),
            Strings{"exp, tanh, add"});
  EXPECT_EQ(of({concat({exp(x), tanh(w)})}), Strings{"exp, tanh, concat"});
  EXPECT_EQ(of({exp(take(x, cast(bias, i32), 0))}), Strings{"cast, take, exp"});
}

TEST_F(Passes, FuseSeveralOutputs) {
  const Expr shared = exp(x);
  EXPECT_EQ(of({shared, shared + w, shared * w}), Strings{"exp, add, multiply"});
  EXPECT_EQ(of({sum(shared, 1), max(shared, 1), shared}), Strings{"exp, sum, max"});
}

TEST_F(Passes, FuseReductionsWithWhatComesBeforeAndAfter) {
  EXPECT_EQ(of({sqrt(sum(square(x - w), 0))}), Strings{"subtract, square, sum, sqrt"});
}

TEST_F(Passes, FuseWholeRows) {
  const Expr centred = x + w - mean(x + w, -1, true);
  const Expr layer_norm = centred * rsqrt(mean(square(centred), -1, true) + 1e-5) * bias + bias;
  for (const Expr& y : {softmax(x), log_softmax(x), logsumexp(x, 1), var(x, 1), layer_norm}) {
    EXPECT_EQ(of({y}).size(), 1) << y;
  }
}

TEST_F(Passes, DoNotLeaveOneLongRowToOneThread) {
  const Expr big = input("big", f32, {1 << 22});
  EXPECT_EQ(compiled({big}, {big - mean(big)}).size(), 2);
}

TEST_F(Passes, DoNotRepeatWorkBeneathABroadcast) {
  EXPECT_EQ(of({x * exp(bias)}), (Strings{"exp", "multiply"}));
}

TEST_F(Passes, FoldViewsIntoProducts) {
  EXPECT_EQ(of({matmul(transpose(x), transpose(slice(w, 0, 3, 9)))}), Strings{"matmul"});
  EXPECT_EQ(of({reshape(matmul(reshape(x, {4, 64, 256}), w), {-1})}), Strings{"matmul"});
}

TEST_F(Passes, KeepTheValuesOfALongChainOfViews) {
  const Expr start = input("start", i32, {2, 2});
  Expr turned = start;
  Expr total = 0;
  for (int i = 0; i < 1000; ++i) {
    turned = reshape(transpose(reshape(turned, {2, 2})), {4});
    total += turned;
  }
  EXPECT_EQ(
      on_cpu({start}, {total}).run({tensor<int>({2, 2}, {1, 2, 4, 8})})[0].to_vector<double>(),
      (Doubles{1000, 3000, 3000, 8000}));
}

TEST_F(Passes, ReuseBuffers) {
  Expr y = x;
  for (int layer = 0; layer < 20; ++layer) y = tanh(matmul(y, w));
  const auto arena_bytes = [&](const Expr& output) {
    return MachineState::of(on_cpu({x, w}, {output})).executor.plan()->memory.host.arena_bytes;
  };
  // Forty intermediate values need hardly more room than three do.
  EXPECT_LE(arena_bytes(y),
            arena_bytes(tanh(matmul(tanh(matmul(x, w)), w))) + sizeof(float) * 256 * 256);
}

struct Rewrite {
  std::function<Expr(const Expr&)> written;
  std::string becomes;
  float at;
  double exact;
};

TEST(Rewrites, FireAndImproveTheResult) {
  const std::vector<Rewrite> rewrites = {
      {[](const Expr& x) { return log(1 + x); }, "log1p", 1e-10F, 1e-10},
      {[](const Expr& x) { return log(x + 1); }, "log1p", 3, std::log(4)},
      {[](const Expr& x) { return exp(x) - 1; }, "expm1", 1e-10F, 1e-10},
      {[](const Expr& x) { return -1 + exp(x); }, "expm1", 1, std::exp(1) - 1},
      {[](const Expr& x) { return log(1 + exp(x)); }, "softplus", 200, 200},
      {[](const Expr& x) { return log(sigmoid(x)); }, "neg, softplus, subtract", -200, -200},
      {[](const Expr& x) { return log(1 - sigmoid(x)); }, "softplus, subtract", 200, -200},
      {[](const Expr& x) { return x * 1 / 1; }, "copy", 7, 7},
      {[](const Expr& x) { return pow(x, 2); }, "square", -3, 9},
      {[](const Expr& x) { return pow(x, -1); }, "reciprocal", -4, -0.25},
      {[](const Expr& x) { return pow(x, 1); }, "copy", 7, 7},
      // These only look like the ones above.
      {[](const Expr& x) { return log(2 + x); }, "add, log", 1, std::log(3)},
      {[](const Expr& x) { return 1 - exp(x); }, "exp, subtract", 1, 1 - std::exp(1)},
      {[](const Expr& x) { return log(exp(x) / sum(exp(-x), 0, true)); },
       "exp, neg, exp, sum, divide, log", 0, -std::log(2)},
  };
  const Expr x = input("x", f32, {2});
  for (const Rewrite& rewrite : rewrites) {
    const Machine machine = on_cpu({x}, {rewrite.written(x)});
    EXPECT_EQ(instructions(machine), Strings{rewrite.becomes});
    EXPECT_NEAR(machine.run({vec({rewrite.at, 0})})[0].to_vector<double>()[0] / rewrite.exact, 1,
                3e-7)
        << rewrite.becomes;
  }
}

TEST(Rewrites, FindASoftmaxInEverySpelling) {
  const Expr x = vec({-200, 0});
  EXPECT_EQ(eval(log(softmax(x))).to_vector<double>(), (Doubles{-200, 0}));
  EXPECT_EQ(eval(log(exp(x) / sum(exp(x)))).to_vector<double>(), (Doubles{-200, 0}));
  EXPECT_EQ(eval(log(softmax(cast(vec({-200, 0}), f16)))).to_vector<double>(), (Doubles{-200, 0}));
}

TEST(Verify, RejectsAProgramThatReachesOutsideAValue) {
  const Expr x = input("x", f32, {4});
  Program program = *MachineState::of(on_cpu({x}, {-x})).lowered.program;
  std::get<Fused>(program.instructions[0].operation).steps[0].map.offset = 1;
  EXPECT_ERROR(InternalError, "\"neg\" reaches outside a value", verify(program));
}

TEST_F(Passes, CheckingClassesTakesNoKernelOfItsOwn) {
  const Expr labels = input("labels", i32, {2});
  const Machine machine(Graph({labels}, {one_hot(labels, 3)}), {.placement = Placement::cpu});
  EXPECT_EQ(std::ranges::count(instructions(machine), "range"), 0);
  EXPECT_EQ(machine.run({vec<int>({2, 0})})[0].to_vector<double>(), (Doubles{0, 0, 1, 1, 0, 0}));
  EXPECT_ERROR(IndexError, "3 classes", machine.run({vec<int>({3, 0})}));
}

}  // namespace
}  // namespace muricea::test
