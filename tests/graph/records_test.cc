// Records, composites, and nodes with several results.
#include <map>
#include <set>

#include "muricea/backends/cpu/op_kernel.h"
#include "muricea/graph/equal_nodes.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

struct Named {
  static constexpr std::string_view kName = "incomplete";
  static constexpr Traits kTraits = {.form = Form::kernel};
};
struct WithoutDerivative : Named {
  static TensorType types(const Signature& in);
};
struct WithoutTypeRule : Named {
  static Exprs vjp(const Pullback& pullback);
};
struct WithAGradient : WithoutDerivative {
  static Exprs vjp(const Pullback& pullback);
};
struct WithoutExpansion : WithAGradient {
  static constexpr Traits kTraits = {.form = Form::composite};
};
struct WithAnUnlistedField {
  int axis;
  int forgotten;

  static constexpr std::string_view kName = "incomplete";
  static constexpr Traits kTraits = {.form = Form::kernel, .is_differentiable = false};
  static constexpr std::tuple kFields = {Field{"axis", &WithAnUnlistedField::axis}};
  static TensorType types(const Signature& in);
};
static_assert(HasDerivative<WithAGradient> && !HasDerivative<WithoutDerivative>);
static_assert(HasTangent<op::Slice> && HasTangent<op::Reduce> && !HasTangent<WithAGradient>);
static_assert(HasBatchingRule<op::Cast> && HasBatchingRule<op::Slice> &&
              !HasBatchingRule<WithAGradient>);
static_assert(HasTypeRule<WithAGradient> && !HasTypeRule<WithoutTypeRule>);
static_assert(ExpandsIfComposite<WithAGradient> && !ExpandsIfComposite<WithoutExpansion>);
static_assert(fields::are_all_listed<op::Slice>() &&
              !fields::are_all_listed<WithAnUnlistedField>());

TEST(Records, HaveNamesOfTheirOwnAndTheKernelsThatTheyNeed) {
  std::set<std::string_view> names;
  for (const OpLoader& each : Registered<OpLoader>::all()) {
    EXPECT_TRUE(names.insert(each.name).second) << each.name;
    if (each.form != Form::kernel) continue;
    const auto* kernel = Registered<cpu::OpKernel>::find(each.name);
    EXPECT_TRUE(kernel != nullptr && kernel->accepts == nullptr) << each.name;
  }
  for (const cpu::OpKernel& each : Registered<cpu::OpKernel>::all())
    EXPECT_TRUE(names.contains(each.name)) << each.name;
}

TEST(Records, AreEqualIfTheirAttributesAre) {
  const Expr x = input("x", f32, {2, 2});
  EqualNodes equal;
  const auto first_equal = [&equal](const Expr& y) {
    for (const Expr& each : topological_order({&y, 1})) equal.add(each);
    return &equal.first(Node::of(y));
  };
  EXPECT_EQ(first_equal(cumsum(x, 0)), first_equal(cumsum(x, -2)));
  EXPECT_NE(first_equal(cumsum(x, 0)), first_equal(cumsum(x, 1)));
  EXPECT_EQ(first_equal(nn::attention(x, x, x)), first_equal(nn::attention(x, x, x)));
  EXPECT_NE(first_equal(nn::attention(x, x, x, {.scale = 0.0})),
            first_equal(nn::attention(x, x, x, {.scale = -0.0})));
}

// (a + k · b, a - k · b). The CPU has a kernel for it in f32.
struct Butterfly {
  double k;

  static constexpr std::string_view kName = "butterfly";
  static constexpr Traits kTraits = {.form = Form::composite};
  static constexpr std::tuple kFields = {Field{"k", &Butterfly::k}};

  static std::vector<TensorType> types(const Signature& in) {
    in.require_operands(2);
    return {in.type(0), in.type(0)};
  }
  Exprs expand(const Exprs& x) const { return {x[0] + k * x[1], x[0] - k * x[1]}; }
};

class ButterflyKernel final : public Kernel {
 public:
  explicit ButterflyKernel(const OpCall& call)
      : k_(static_cast<float>(call.attributes.get<double>("k"))),
        count_(call.operands[0].shape.count()) {}

  void run(const Operands& x) const override {
    const auto floats = [](std::byte* address) { return reinterpret_cast<float*>(address); };
    for (std::int64_t i = 0; i < count_; ++i) {
      floats(x.outputs[0])[i] = floats(x.inputs[0])[i] + k_ * floats(x.inputs[1])[i];
      floats(x.outputs[1])[i] = floats(x.inputs[0])[i] - k_ * floats(x.inputs[1])[i];
    }
  }
  std::string method() const override { return "the test's library"; }

 private:
  float k_;
  std::int64_t count_;
};

const Registered<cpu::OpKernel> kButterfly({
    .name = "butterfly",
    .prepare = [](const OpCall& call, int /*threads*/) -> std::unique_ptr<Kernel> {
      return std::make_unique<ButterflyKernel>(call);
    },
    .accepts = [](const OpCall& call) { return call.operands[0].dtype == f32; },
});

Exprs butterfly(const Expr& a, const Expr& b) { return results_of(apply_op(Butterfly{2}, {a, b})); }

std::vector<Doubles> all_values(const std::vector<Tensor>& results) {
  std::vector<Doubles> all;
  all.reserve(results.size());
  for (const Tensor& result : results) all.push_back(result.to_vector<double>());
  return all;
}

MURICEA_TEST_ON(Composites, Target::cpu, Target::fake_gpu, Target::cuda);

TEST_P(Composites, GiveTheSameResultsAndGradientsWhetherClaimedOrNot) {
  for (const DType dtype : {f32, f64}) {
    const Expr a = input("a", dtype, {3});
    const Expr b = input("b", dtype, {3});
    const Exprs y = butterfly(a, b * b);
    const Exprs g = grad(sum(y[0] * y[1]), {a, b});
    const Expr twice = repeat(2, a, [&b](const Expr& u) { return butterfly(u, b)[1]; });
    const Machine run =
        machine(Graph({a, b}, {y[0], y[1], g[0], g[1], twice, grad(sum(twice), b)}));
    EXPECT_EQ(all_values(
                  run.run({eval(cast(vec({1, 2, 3}), dtype)), eval(cast(vec({1, 0, -2}), dtype))})),
              (std::vector<Doubles>{
                  {3, 2, 11}, {-1, 2, -5}, {2, 4, 6}, {-16, 0, 128}, {-3, 2, 11}, {-4, -4, -4}}));
    EXPECT_EQ(std::ranges::count(instructions(run), "butterfly"), dtype == f32 ? 1 : 0);
  }
}

TEST(CompositesThatAreClaimed, AreExpandedOnASideThatHasNoKernel) {
  const Expr x = input("x", f32, {2});
  const Graph graph({x}, butterfly(x, x + 1));
  for (const bool expands : {false, true}) {
    const auto gpu = std::make_shared<FakeGpu>();
    gpu->expands_composites = expands;
    const Machine run = machine_with(gpu, graph, {.placement = Placement::require_cuda});
    EXPECT_EQ(all_values(run.run({vec({1, 2})})), (std::vector<Doubles>{{5, 8}, {-3, -4}}));
    EXPECT_TRUE(contains(run.explain(), expands ? "expanded" : "the test's library"));
  }
}

TEST(CompositesThatAreClaimed, AreExpandedForTheWatch) {
  const Expr x = input("x", f32, {1});
  const Machine run(Graph({x}, butterfly(x, x)), {.placement = Placement::cpu, .watch = true});
  EXPECT_ERROR(NumericError, "multiply", run.run({vec({3e38})}));
}

TEST(CompositesOfUnnamedFloats, LoseNothingInDoublePrecision) {
  const Expr tenth = full({1}, 0.1);
  EXPECT_EQ(eval(cast(butterfly(tenth, tenth)[0], f64)).item<double>(), 0.1 + 2 * 0.1);
  const Expr row = reshape(tenth, {1, 1});
  EXPECT_EQ(eval(cast(nn::attention(row, row, row), f64)).item<double>(), 0.1);
  EXPECT_EQ(eval(nn::attention(ones({1, 1}, f64), row, row)).item<double>(), 0.1);
}

TEST(CompositesOfLayers, KeepTheirNames) {
  const nn::Module model(Random(1));
  const Expr x = input("x", f32, {2, 2, 4, 4});
  nn::Context context(nn::Mode::training, Random(2));
  const std::map<std::string, Expr> layers = {
      {"attention(...)[0]", nn::attention(x, x, x)},
      {"conv2d(x, x)", nn::conv2d(x, x)},
      {"LayerNorm(x, a.weight, a.bias)", nn::LayerNorm(model / "a", 4)(x)},
      {"GroupNorm(x, b.weight, b.bias)", nn::GroupNorm(model / "b", 1, 2)(x)},
      {"BatchNorm(...)[0]", nn::BatchNorm(model / "c", 2)(x, context)}};
  for (const auto& [formula, y] : layers) EXPECT_TRUE(contains(testing::PrintToString(y), formula));
}

// The squares of x, the cubes, and how many there are.
CustomOp powers() {
  return {.name = "powers",
          .cuda_source = R"(
extern "C" __global__ void kernel(const float* x, float* squares, float* cubes, long long* count,
                                  long long n) {
  const long long i = blockIdx.x * 1LL * blockDim.x + threadIdx.x;
  if (i >= n) return;
  squares[i] = x[i] * x[i];
  cubes[i] = x[i] * x[i] * x[i];
  if (i == 0) *count = n;
})",
          .multi_shape_rule =
              [](const std::vector<TensorType>& x) {
                return std::vector<TensorType>{x[0], x[0], {i64, {}}};
              },
          .multi_cpu =
              [](const std::vector<Tensor>& x, const std::vector<Tensor>& out) {
                const std::vector<float> given = x[0].to_vector<float>();
                for (std::size_t i = 0; i < given.size(); ++i) {
                  static_cast<float*>(out[0].data())[i] = given[i] * given[i];
                  static_cast<float*>(out[1].data())[i] = given[i] * given[i] * given[i];
                }
                *static_cast<std::int64_t*>(out[2].data()) = std::ssize(given);
              }};
}

Exprs powers_derivative(const Exprs& x, const Exprs& y, const Exprs& g) {
  return {g[0] * 2 * x[0] + g[1] * 3 * y[0]};
}

MURICEA_TEST_ON(CustomOpsWithSeveralResults, Target::cpu, Target::fake_gpu, Target::cuda);

TEST_P(CustomOpsWithSeveralResults, RunOnceAndHaveGradients) {
  const Expr x = input("x", f32, {2});
  const Exprs y = multi_custom(powers(), {x}, powers_derivative);
  const Expr slope = grad(sum(y[1]), x);
  const Machine run =
      machine(Graph({x}, {y[0], y[1], y[2], grad(sum(y[0] - y[1]), x), grad(sum(slope), x)}));
  EXPECT_EQ(all_values(run.run({vec({2, -3})})),
            (std::vector<Doubles>{{4, 9}, {8, -27}, {2}, {-8, -33}, {12, -18}}));
  EXPECT_EQ(std::ranges::count(instructions(run), "powers"), 1);
}

TEST_P(CustomOpsWithSeveralResults, WorkInLoops) {
  const Expr x = vec({2, -1});
  const Expr y =
      repeat(2, x, [](const Expr& u) { return multi_custom(powers(), {u}, powers_derivative)[1]; });
  EXPECT_EQ(values(y), (Doubles{512, -1}));
  EXPECT_EQ(values(grad(sum(y), x)), (Doubles{9 * 256, 9}));
}

TEST(CustomOpWithSeveralResults, IsSavedAndChecked) {
  const Expr x = input("x", f32, {2});
  const std::filesystem::path path = scratch_folder() / "graph";
  save_graph(path, Graph({x}, multi_custom(powers(), {x})));
  EXPECT_EQ(all_values(Machine(load_graph(path, {powers()})).run({vec({2, 3})})),
            (std::vector<Doubles>{{4, 9}, {8, 27}, {2}}));

  EXPECT_ERROR(Error, "apply it with multi_custom", custom(powers(), {x}));
  EXPECT_ERROR(Error, "has no derivative", grad(sum(multi_custom(powers(), {x})[0]), x));
  EXPECT_TRUE(contains(to_dot(Graph({x}, multi_custom(powers(), {x}))), "f32[2], f32[2], i64[]"));
  CustomOp broken = powers();
  broken.multi_shape_rule = [](const auto& types) { return types; };
  EXPECT_ERROR(FileError, "powers has no result 1", load_graph(path, {broken}));
  broken = powers();
  broken.multi_cpu = {};
  EXPECT_ERROR(Error, "no multi_cpu", multi_custom(broken, {x}));
  broken = powers();
  broken.multi_shape_rule = [](const auto&) { return std::vector<TensorType>(); };
  EXPECT_ERROR(ShapeError, "it has no result", multi_custom(broken, {x}));
  const Machine watched(Graph({x}, multi_custom(powers(), {x})), {.watch = true});
  EXPECT_ERROR(NumericError, "powers(...)[0]", watched.run({vec({1, 1e30})}));
}

}  // namespace
}  // namespace muricea::test
