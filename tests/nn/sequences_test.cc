// What PyTorch's values cannot show of the recurrent layers and of ctc_loss.
#include <cmath>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Sequences, Target::cpu);

Expr waves(const Shape& shape, DType dtype) {
  return cast(sin(reshape(arange(shape.count(), f64), shape)), dtype);
}

TEST_P(Sequences, OfSixteenBitsRoundEachStepAsACellDoes) {
  const nn::GRU layer(nn::Module(Random(1), bf16), 3, 4);
  const nn::GRUCell cell(nn::Module(Random(1), bf16), 3, 4);
  const Expr x = waves({2, 5, 3}, bf16);
  const Expr last = layer(x).state;
  EXPECT_EQ(last.dtype(), bf16);
  EXPECT_EQ(values(last), values(cell(take(x, 1, 0), cell(take(x, 0, 0)))));
}

TEST_P(Sequences, DropOutBetweenLayersOnlyInTraining) {
  const nn::LSTM layer(nn::Module(Random(1)), 3, 4, {.num_layers = 2, .dropout = 1});
  const nn::Context training(nn::Mode::training, Random(2));
  const Expr x = waves({3, 2, 3}, f32);
  const auto change = [&](const nn::Context& context) {
    return values(max(abs(layer(x, context).state.h - layer(-x, context).state.h), {1, 2}) > 0);
  };
  EXPECT_EQ(change(training), (Doubles{1, 0}));
  EXPECT_EQ(change(nn::Context()), (Doubles{1, 1}));
}

TEST_P(Sequences, MayHaveNoStepsOrNoItems) {
  const nn::GRU layer(nn::Module(Random(1)), 3, 2, {.bidirectional = true});
  const nn::GRU::Result none = layer(zeros({0, 1, 3}), ones({2, 1, 2}));
  EXPECT_EQ(evaluate(none.output).shape(), (Shape{0, 1, 4}));
  EXPECT_EQ(values(none.state), Doubles(4, 1));
  EXPECT_EQ(evaluate(layer(zeros({5, 0, 3})).output).shape(), (Shape{5, 0, 4}));
}

// Of the four paths through two steps, "1 1", "1 -" and "- 1" give the target "1".
TEST_P(Sequences, CtcIgnoresWhatLiesBeyondALength) {
  const Expr p = tensor<double>({3, 2}, {0.25, 0.75, 0.5, 0.5, NAN, NAN});
  const Expr loss = nn::ctc_loss(log(p), vec<int>({1, -100}), 2, 1);
  EXPECT_NEAR(values(loss)[0], -std::log(0.875), 1e-15);
  EXPECT_TRUE(
      matches(evaluate(grad(loss, p) * -0.875), {f64, {3, 2}, {0.5, 1, 0.75, 1, 0, 0}}, {8}));
  EXPECT_EQ(values(nn::ctc_loss(log(p), vec<int>({1, 1}), 2, 2)), Doubles{INFINITY});
  EXPECT_TRUE(std::isnan(values(sum(grad(nn::ctc_loss(log(p), vec<int>({1, 1}), 2, 2), p)))[0]));
  EXPECT_EQ(values(nn::ctc_loss(zeros({0, 2}), zeros({0}, i32), 0, 0)), Doubles{0});
}

TEST_P(Sequences, CtcRefusesLabelsAndLengthsOutOfRange) {
  const Expr x = zeros({3, 2});
  const Expr target = vec<int>({1});
  EXPECT_ERROR(IndexError, "ctc_loss: the index 2 is out of range for 2 classes",
               values(nn::ctc_loss(x, target + 1, 3, 1)));
  EXPECT_ERROR(IndexError, "input lengths of 0 to 3", values(nn::ctc_loss(x, target, 4, 1)));
  EXPECT_ERROR(IndexError, "target lengths of 0 to 1", values(nn::ctc_loss(x, target, 3, -1)));
  EXPECT_ERROR(IndexError, "the blank 2", nn::ctc_loss(x, target, 3, 1, {.blank = 2}));
  EXPECT_ERROR(ShapeError, "a row for each item", nn::ctc_loss(zeros({3, 1, 2}), target, 3, 1));
  EXPECT_ERROR(ShapeError, "both lengths have to be []", nn::ctc_loss(x, target, target, 1));
  EXPECT_ERROR(TypeError, "the targets are integers", nn::ctc_loss(x, ones({1}), 3, 1));
}

TEST(RecurrentLayers, SayWhatTheyRefuse) {
  const nn::Module model(Random(0));
  const nn::LSTM lstm(model / "lstm", 3, 2);
  EXPECT_ERROR(ShapeError, "LSTM: x f32[4,2]: the last axis has to hold 3",
               lstm(input("x", f32, {4, 2})));
  EXPECT_ERROR(ShapeError, "neither [steps, inputs] nor [steps, batch, inputs]", lstm(zeros({3})));
  EXPECT_ERROR(ShapeError, "have to be [1,5,2]",
               lstm(zeros({4, 5, 3}), {zeros({5, 2}), zeros({5, 2})}));
  EXPECT_ERROR(ShapeError, "the state has to be [2]",
               nn::GRUCell(model / "cell", 3, 2)(zeros({3}), zeros({3})));
  EXPECT_ERROR(ShapeError, "GRU: num_layers is 0", nn::GRU(model, 3, 2, {.num_layers = 0}));
  EXPECT_ERROR(Error, "the dropout 2", nn::GRU(model, 3, 2, {.dropout = 2}));
}

}  // namespace
}  // namespace muricea::test
