// vmap and jvp on the list of op cases. A GPU compiles kernels for each, so it takes a sample.
#include <algorithm>
#include <cmath>

#include "muricea/tests/support/cases/functions.h"
#include "muricea/tests/support/cases/op_cases.h"
#include "muricea/tests/support/transforms.h"

namespace muricea::test {
namespace {

constexpr std::int64_t kItems = 3;

GraphFunction function_of(const OpCase& each) {
  return [&each](const Exprs& x) { return Exprs{each.build(x)}; };
}

Tensors random_arguments(const std::vector<Operand>& operands, const std::vector<bool>& is_mapped,
                         std::mt19937_64& random) {
  Tensors arguments;
  for (const auto& [dtype, shape, fill] : operands) {
    reference::Sizes sizes = shape;
    if (is_mapped[arguments.size()]) sizes.insert(sizes.begin(), kItems);
    arguments.push_back(to_tensor(random_array(dtype, sizes, fill, random)));
  }
  return arguments;
}

// All operands mapped, and then each of them alone.
std::vector<std::vector<bool>> ways_to_map(std::size_t count) {
  std::vector<std::vector<bool>> ways = {std::vector<bool>(count, true)};
  for (std::size_t i = 0; i < count && count > 1; ++i) ways.emplace_back(count, false)[i] = true;
  return ways;
}

bool has_room_for_items(const OpCase& each) {
  const auto has_room = [](const Operand& x) { return std::ssize(x.shape) < kMaxRank; };
  return !each.operands.empty() && std::ranges::all_of(each.operands, has_room) &&
         each.build(inputs_for(each.operands)).shape().rank() < kMaxRank;
}

// The operands in f64 with moderate values, or nothing if the case has no derivative in f64.
std::optional<std::vector<Operand>> smooth_operands(const OpCase& each) {
  std::optional<std::vector<Operand>> operands = widened_operands(each);
  if (!operands) return std::nullopt;
  for (Operand& operand : *operands) {
    if (operand.fill == Fill::wild && !reference::is_integer(operand.dtype))
      operand.fill = Fill::moderate;
  }
  return operands;
}

std::optional<std::vector<Operand>> small_smooth_operands(const OpCase& each) {
  const auto is_small = [](const Operand& x) { return reference::count(x.shape) <= 5000; };
  return std::ranges::all_of(each.operands, is_small) ? smooth_operands(each) : std::nullopt;
}

Tensor with_middle_item_spoilt(const Tensor& x) {
  Array array = to_array(x);
  const std::int64_t count = std::ssize(array.values) / kItems;
  const reference::Real spoilt = x.dtype() == boolean               ? 1
                                 : reference::is_integer(x.dtype()) ? 100
                                                                    : NAN;
  std::fill_n(array.values.begin() + count, count, spoilt);
  return to_tensor(array);
}

Tensor rounded_to_halves(const Tensor& x) {
  Array array = to_array(x);
  for (reference::Value& value : array.values)
    value = {std::round(2 * value.real()) / 2, std::round(2 * value.imag()) / 2};
  return to_tensor(array);
}

class EveryOp : public WithRunner<OnTargetsByName> {
 protected:
  void for_each_case(const std::function<void(const OpCase&, std::mt19937_64&)>& check) const {
    int number = 0;
    for (const OpCase& each : op_cases()) {
      if (each.name != name() || (target() == Target::cuda && number > 0)) continue;
      if (target() == Target::cuda && !smooth_operands(each)) continue;
      std::mt19937_64 random(++number);
      SCOPED_TRACE("case " + std::to_string(number) + ": " + describe(each.operands));
      check(each, random);
    }
  }
};

TEST_P(EveryOp, IsMappedAsByALoop) {
  for_each_case([this](const OpCase& each, std::mt19937_64& random) {
    if (!has_room_for_items(each)) return;
    const GraphFunction f = function_of(each);
    const Tolerance either_way = {2 * each.tolerance.ulps, each.tolerance.scale};
    for (const std::vector<bool>& is_mapped : ways_to_map(each.operands.size())) {
      EXPECT_TRUE(runner.are_equal(by_vmap(f, is_mapped), by_loop(f, is_mapped),
                                   random_arguments(each.operands, is_mapped, random), either_way))
          << testing::PrintToString(is_mapped);
      if (target() == Target::cuda) break;
    }
  });
}

TEST_P(EveryOp, HasATangentThatAgreesWithItsGradient) {
  for_each_case([this](const OpCase& each, std::mt19937_64& random) {
    const auto operands = smooth_operands(each);
    if (!operands) return;
    Tensors arguments = random_arguments(*operands, std::vector<bool>(operands->size()), random);
    EXPECT_TRUE(runner.modes_agree(function_of(each), arguments));
    if (target() == Target::cuda) return;
    std::ranges::transform(arguments, arguments.begin(), rounded_to_halves);
    EXPECT_TRUE(runner.modes_agree(function_of(each), arguments)) << "with ties and zeros";
  });
}

using EveryOpNested = EveryOp;

TEST_P(EveryOpNested, NestsInAnyOrder) {
  for_each_case([this](const OpCase& each, std::mt19937_64& random) {
    const auto operands = small_smooth_operands(each);
    if (!operands) return;
    const GraphFunction f = function_of(each);
    const Tensors one = random_arguments(*operands, std::vector<bool>(operands->size()), random);
    EXPECT_TRUE(runner.modes_agree(gradients_of(f), one)) << "of the gradient";
    EXPECT_TRUE(runner.modes_agree(tangents_of(f), one)) << "of the tangent";
    if (!has_room_for_items(each)) return;

    const std::vector<std::vector<bool>> ways = ways_to_map(operands->size());
    const std::vector<bool>& is_mapped = ways[random() % ways.size()];
    const Tensors many = random_arguments(*operands, is_mapped, random);
    for (const auto derivatives : {gradients_of, tangents_of}) {
      EXPECT_TRUE(runner.are_equal(by_vmap(derivatives(f), is_mapped),
                                   by_loop(derivatives(f), is_mapped), many))
          << "vmap of derivatives";
      EXPECT_TRUE(runner.are_equal(derivatives(by_vmap(f, is_mapped)),
                                   derivatives(by_loop(f, is_mapped)), many))
          << "derivatives of vmap";
    }
  });
}

// The middle item does not take the branch, and holds nothing but NaNs and indices out of range.
TEST_P(EveryOpNested, HasNoEffectInABranchThatAnItemDoesNotTake) {
  for_each_case([this](const OpCase& each, std::mt19937_64& random) {
    const auto operands = small_smooth_operands(each);
    if (!operands || !has_room_for_items(each)) return;
    const GraphFunction if_taken = [&each](const Exprs& x) {
      const Exprs own(x.begin(), x.end() - 1);
      const Expr y = each.build(own);
      return cond(
          x.back(), [&] { return Exprs{each.build(own)}; },
          [&] { return Exprs{zeros(y.shape(), y.dtype())}; });
    };
    for (std::vector<bool> is_mapped : ways_to_map(operands->size())) {
      Tensors arguments = random_arguments(*operands, is_mapped, random);
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (is_mapped[i]) arguments[i] = with_middle_item_spoilt(arguments[i]);
      }
      arguments.push_back(to_tensor({boolean, {kItems}, {1, 0, 1}}));
      is_mapped.push_back(true);
      EXPECT_TRUE(runner.are_equal(gradients_of(by_vmap(if_taken, is_mapped)),
                                   gradients_of(by_loop(if_taken, is_mapped)), arguments))
          << testing::PrintToString(is_mapped);
    }
  });
}

const auto kOnTheCpu =
    testing::Combine(testing::Values(Target::cpu), testing::ValuesIn(case_names()));
INSTANTIATE_TEST_SUITE_P(, EveryOp, kOnTheCpu, OnTargetsByName::label);
INSTANTIATE_TEST_SUITE_P(, EveryOpNested, kOnTheCpu, OnTargetsByName::label);
INSTANTIATE_TEST_SUITE_P(Sample, EveryOp,
                         testing::Combine(testing::Values(Target::cuda),
                                          testing::Values("tanh", "matmul", "take", "scatter_add",
                                                          "cumsum", "sort", "shift",
                                                          "log_softmax")),
                         OnTargetsByName::label);

// For an elementwise op the two modes are one product, so they have the same accuracy and range.
TEST(ElementwiseTangents, EqualTheGradientsOverTheWholeRangeOfEachFloat) {
  std::mt19937_64 random(1);
  for (const Function& f : functions()) {
    for (const DType dtype : {f16, bf16, f32}) {
      if (!f.takes(dtype)) continue;
      const Exprs xs = inputs_for(std::vector<Operand>(f.arity() + 1, {dtype, {500}}));
      const Expr y = f.apply({xs.begin(), xs.end() - 1});
      if (y.dtype() != dtype) continue;
      const Expr seed = where(isfinite(xs.back()), xs.back(), 1);
      const Expr counts = isfinite(y);
      Exprs outputs;
      for (std::size_t i = 0; i < f.arity(); ++i) {
        const Expr gradient = vjp({y}, {xs[i]}, {seed})[0];
        for (const Expr& found : {jvp({y}, {xs[i]}, {seed})[0], gradient})
          outputs.push_back(where(counts & ~isnan(gradient), found, 0));
      }
      Tensors arguments;
      for (std::size_t i = 0; i < xs.size(); ++i)
        arguments.push_back(to_tensor(random_array(dtype, {500}, Fill::wild, random)));
      const Tensors results =
          Machine(Graph(xs, outputs), {.placement = Placement::cpu}).run(arguments);
      for (std::size_t i = 0; i < results.size(); i += 2)
        EXPECT_TRUE(matches(results[i], to_array(results[i + 1]))) << f.name << ' ' << dtype;
    }
  }
}

}  // namespace
}  // namespace muricea::test
