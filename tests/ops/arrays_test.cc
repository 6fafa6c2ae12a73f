// What the case list cannot show of rearrangements, dynamic slices and einsum: their errors, and
// the work that they take.
#include <cmath>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(DynamicSlices, Target::cpu, Target::fake_gpu, Target::cuda);

TEST_P(DynamicSlices, RefuseEveryStartThatDoesNotFit) {
  const Expr x = named(arange(10, f32), "x");
  const Expr start = input("start", i64, {});
  for (const Expr& y :
       {dynamic_slice(x, 0, start, 8), dynamic_update_slice(x, 0, start, ones({8}))}) {
    const Machine compiled = machine(Graph({start}, {y}));
    for (const std::int64_t good : {0, 2, -8, -10}) compiled.run({good})[0].wait();
    for (const std::int64_t bad : reference::Sizes{3, 10, -1, -7, -11, INT64_MAX, INT64_MIN})
      EXPECT_ERROR(
          IndexError,
          "the index " + std::to_string(bad) +
              " is out of range for axis 0 of x f32[10], where a slice of length 8 has to fit",
          compiled.run({bad})[0].wait());
  }
  EXPECT_ERROR(IndexError, "dynamic_slice", values(dynamic_slice(x, 0, 9, 2)));
  EXPECT_ERROR(IndexError, "dynamic_slice", values(dynamic_slice(x, 0, UINT64_MAX, 1)));
}

TEST_P(DynamicSlices, FillABufferInALoopAndPassItsGradient) {
  const Expr x = vec<float>({1, 2, 3, 4, 5, 6});
  const Expr filled = repeat(3, x * 0, [&](const Expr& buffer, const Expr& step) {
    return dynamic_update_slice(buffer, 0, 4 - 2 * step, square(dynamic_slice(x, 0, 2 * step, 2)));
  });
  EXPECT_EQ(values(filled), (Doubles{25, 36, 9, 16, 1, 4}));
  EXPECT_EQ(values(grad(sum(filled * arange(6)), x)), (Doubles{8, 20, 12, 24, 0, 12}));
}

TEST(Arrays, KeepTheirDtypeWhenValuesAreWrittenIntoThem) {
  using Write = std::function<Expr(const Expr&, const Expr&)>;
  const Expr at = vec<int>({1});
  const std::vector<std::pair<Write, double>> writes = {
      {[](const Expr& x, const Expr& v) { return dynamic_update_slice(x, 0, 1, v); }, 0},
      {[&](const Expr& x, const Expr& v) { return scatter(x, at, v); }, 0},
      {[&](const Expr& x, const Expr& v) { return scatter_max(x, at, v); }, -1},
      {[&](const Expr& x, const Expr& v) { return scatter_min(x, at, v); }, 2}};
  for (const auto& [write, old] : writes) {
    const Write& into = write;
    const Expr row = vec<float>({1 + 0x1p-10F});
    const Expr cache = write(full({2}, old, bf16), row);
    EXPECT_EQ(cache.dtype(), bf16);
    EXPECT_EQ(eval(cache).to_vector<double>(), (Doubles{old, 1}));
    EXPECT_EQ(eval(grad(sum(cache), row)).to_vector<double>(), Doubles{1});
    EXPECT_EQ(write(zeros({2}, i16), ones({1}, i64)).dtype(), i16);
    EXPECT_EQ(write(zeros({2}, f16), ones({1}, i64)).dtype(), f16);
    EXPECT_EQ(write(zeros({2}), ones({1}, f64)).dtype(), f64) << "no dtype was named";
    EXPECT_ERROR(TypeError, "i32 cannot hold values of f32", into(zeros({2}, i32), row));
    EXPECT_ERROR(TypeError, "x f32[2]", into(input("x", f32, {2}), ones({1}, c64)));
  }
  EXPECT_EQ(scatter_add(zeros({2}, bf16), at, ones({1}, f32)).dtype(), f32);
}

TEST(Arrays, HideTheValuesThatTheyLeaveOut) {
  const Expr x = tensor<float>({2, 2}, {4, -1, 1, 1});
  const Expr start = tensor<int>({}, {0});
  const auto slopes = [&x](const Expr& y) { return eval(grad(sum(y), x)).to_vector<double>(); };
  EXPECT_EQ(slopes(tril(sqrt(x))), (Doubles{0.25, 0, 0.5, 0.5}));
  EXPECT_EQ(slopes(trace(sqrt(x))), (Doubles{0.25, 0, 0, 0.5}));
  EXPECT_EQ(slopes(dynamic_update_slice(sqrt(x), 0, start, ones({1, 1}))),
            (Doubles{0, 0, 0.5, 0.5}));
}

TEST(Arrays, FuseWithTheirUsersAndSoDoTheirGradients) {
  const Expr x = input("x", f32, {64, 64});
  const Expr v = input("v", f32, {64});
  const Expr at = input("at", i32, {});
  for (const Expr& y : {flip(x), roll(x, 20, 1), tril(x), diagonal(transpose(x), 3), trace(x),
                        diag(v), diff(x), dynamic_slice(x, 1, at, 5), einsum("ij,ji->i", {x, x}),
                        dynamic_update_slice(x, 0, at, expand_dims(v, 0)),
                        grad(sum(diagonal(x) * v), x), grad(sum(diag(v) * x), v)}) {
    const Machine machine(Graph({x, v, at}, {exp(y)}), {.placement = Placement::cpu});
    EXPECT_EQ(instructions(machine).size(), 1) << y << '\n' << machine.explain();
  }
}

TEST(Arrays, NameTheRuleThatIsBroken) {
  const Expr x = input("x", f32, {2, 3});
  const Expr v = input("v", f32, {4});
  EXPECT_ERROR(ShapeError, "flip: x f32[2,3]: there is no axis 2", flip(x, 2));
  EXPECT_ERROR(ShapeError, "moveaxis: x f32[2,3]: the axes [0,1] and [0]", moveaxis(x, {0, 1}, 0));
  EXPECT_ERROR(ShapeError, "tile: x f32[2,3]: the count -1 is negative", tile(x, {-1}));
  EXPECT_ERROR(ShapeError, "beyond any memory", tile(x, {INT64_MAX}));
  EXPECT_ERROR(ShapeError, "size 3, which does not divide into 2 equal parts", split(x, 2, 1));
  EXPECT_ERROR(ShapeError, "trace: v f32[4]: it needs at least two axes", trace(v));
  EXPECT_ERROR(ShapeError, "it takes a vector or a matrix", diag(expand_dims(x, 0)));
  EXPECT_ERROR(ShapeError, "the last axis of each has to have size 3", cross(x, v));
  EXPECT_ERROR(ShapeError, "the length is 5, and axis 0 has 4", dynamic_slice(v, 0, 0, 5));
  EXPECT_ERROR(TypeError, "the start is an integer, not f64", dynamic_slice(v, 0, 0.5, 1));
  EXPECT_ERROR(ShapeError, "the start has to have rank 0", dynamic_slice(v, 0, arange(1), 1));
  EXPECT_ERROR(ShapeError, "unique: v f32[4]: the size of the result, -1, is neg", unique(v, -1));
  EXPECT_ERROR(ShapeError, "have the rank of x", dynamic_update_slice(x, 0, 0, v));
}

TEST(Einsum, NamesWhatIsWrongWithAnEquation) {
  const Expr x = input("x", f32, {2, 3});
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"ij", "it is for 1 operands, and there are 2"},
      {"ij,jk", "'j' has size 2 in operand 1, and 3 in an earlier one"},
      {"ij,ijk", "operand 1 has 2 axes, and \"ijk\" does not fit them"},
      {"ii,jk", "operand 0 repeats 'i' for axes of the sizes 2 and 3"},
      {"ij,i2", "\"i2\" may hold only letters"},
      {"ij,......", "and \"...\" once"},
      {"ij,ij->k", "no operand has the result's 'k'"},
      {"ij,ij->ii", "the result repeats 'i'"},
      {"...j,ij->i", "the result needs a \"...\""},
      {"...j,i...", "axis -1 of \"...\" has size 3 in operand 1"}};
  for (const auto& [equation, fault] : faults) {
    const std::string& text = equation;
    EXPECT_ERROR(ShapeError, fault, einsum(text, {x, x})) << equation;
  }
  EXPECT_ERROR(ShapeError, "it is for 1 operands, and there are 0", einsum("", {}));
}

// Any other order has a product of two matrices in it.
TEST(Einsum, MultipliesAChainFromTheEndThatHasTheVector) {
  const Expr matrix = input("matrix", f32, {300, 300});
  const Expr vector = input("vector", f32, {300});
  for (const int matrices : {2, 7, 14}) {
    std::string equation;
    for (char letter = 'a'; letter < 'a' + matrices; ++letter)
      equation += {letter, static_cast<char>(letter + 1), ','};
    equation += static_cast<char>('a' + matrices);
    std::vector<Expr> operands(matrices, matrix);
    operands.push_back(vector);
    const Machine machine(Graph({matrix, vector}, {einsum(equation, operands)}),
                          {.placement = Placement::cpu});
    EXPECT_FALSE(contains(machine.explain(), "[300,300]")) << machine.explain();
  }
}

}  // namespace
}  // namespace muricea::test
