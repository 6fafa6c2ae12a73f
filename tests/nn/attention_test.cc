// Attention's kernels against its expansion, and what the compiler folds into them. The op cases
// check each option against the reference.
#include <algorithm>
#include <cmath>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(AttentionKernels, Target::cpu, Target::cpu_baseline);
MURICEA_TEST_ON(AttentionRules, Target::cpu, Target::cuda);

constexpr double kEndless = std::numeric_limits<double>::infinity();

Expr drawn(const Shape& shape, std::uint64_t seed, DType dtype = f32) {
  return eval(cast(normal(Random(seed), shape), dtype));
}

// y, and the gradients of a sum of it that weighs each element differently.
std::vector<Expr> with_its_gradients(const Expr& y, const std::vector<Expr>& xs) {
  std::vector<Expr> all = grad(sum(y * drawn(y.shape(), 9, y.dtype())), xs);
  all.insert(all.begin(), y);
  return all;
}

void expect_near(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                 double tolerance) {
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const Expr wanted = cast(expected[i], f64);
    EXPECT_LE(eval(max(abs(cast(actual[i], f64) - wanted)) / max(abs(wanted))).item<double>(),
              tolerance)
        << "result " << i;
  }
}

std::int64_t attention_count(const Machine& machine) {
  return std::ranges::count_if(
      instructions(machine), [](const std::string& each) { return each.starts_with("attention"); });
}

struct AttentionSizes {
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t width;
  DType dtype;
  double tolerance;
};

TEST_P(AttentionKernels, AgreeWithTheExpansionOverRaggedSizesAndEveryOption) {
  const auto capped = [](const Expr& s, const Expr& i, const Expr& j) {
    return 3 * tanh(s / 3) - reshape(arange(4, s.dtype()), {4, 1, 1}) / 64 * abs(i - j);
  };
  for (const auto& [queries, keys, width, dtype, tolerance] :
       {AttentionSizes{301, 277, 24, f32, 1e-5}, AttentionSizes{2, 2100, 13, f64, 1e-13},
        AttentionSizes{70, 131, 8, bf16, 2e-2}, AttentionSizes{33, 17, 256, f16, 4e-3}}) {
    const Expr q = drawn({2, 4, queries, width}, 1, dtype);
    const Expr k = drawn({2, 2, keys, width}, 2, dtype);
    const Expr v = drawn({2, 2, keys, 19}, 3, dtype);
    const Expr offset = tensor<std::int64_t>({2, 1}, {keys - queries, -1});
    const Expr length = tensor<std::int64_t>({2, 1}, {keys + 1, keys / 2});
    for (const nn::AttentionOptions& options : std::vector<nn::AttentionOptions>{
             {},
             {.causal = true, .offset = offset, .window = 150},
             {.mask = drawn({2, 1, queries, keys}, 4) > 0, .length = length},
             {.mask = transpose(drawn({keys, queries}, 5)), .offset = offset, .score = capped}}) {
      const Graph graph({}, with_its_gradients(nn::attention(q, k, v, options), {q, k, v}));
      const Machine fused = machine(graph);
      // With hidden rows, the f16 gradient is one kernel in each branch of a `cond`.
      const bool branches = dtype == f16 && (options.offset || options.mask);
      ASSERT_EQ(attention_count(fused), branches ? 1 : 2);
      ASSERT_TRUE(contains(fused.explain(), "attention gradient"));
      ASSERT_FALSE(contains(fused.explain(), "matmul"));
      expect_near(fused.run({}), machine(graph, {}, /*fuse=*/false).run({}), tolerance);
    }
  }
}

TEST_P(AttentionKernels, GiveTheSameBitsOnAnyNumberOfThreads) {
  for (const std::int64_t queries : {3, 900}) {
    const Expr q = drawn({queries, 16}, 1);
    const Expr k = drawn({2500, 16}, 2);
    const Graph graph({}, with_its_gradients(nn::attention(q, k, k), {q, k}));
    expect_near(machine(graph, {.threads = 1}).run({}), machine(graph, {.threads = 3}).run({}), 0);
  }
}

TEST_P(AttentionKernels, ReadAndWriteThroughViews) {
  const Expr qkv = drawn({2, 40, 3 * 32}, 1);
  std::vector<Expr> heads = split(qkv, 3, -1);
  for (Expr& x : heads) x = swapaxes(reshape(x, {2, 40, 4, 8}), 1, 2);
  const Expr mixed = nn::attention(heads[0], heads[1], heads[2], {.causal = true});
  const Graph graph({}, with_its_gradients(reshape(swapaxes(mixed, 1, 2), {2, 40, 32}), {qkv}));
  const Machine fused = machine(graph);
  EXPECT_EQ(instructions(fused), (Strings{"attention", "multiply, sum", "attention gradient"}));
  const std::vector<Tensor> expected = machine(graph, {}, /*fuse=*/false).run({});
  expect_near(fused.run({}), expected, 1e-5);

  // A device without the kernel runs the same instructions by their expansions.
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->expands_composites = true;
  const Machine expanded = machine_with(gpu, graph, {.placement = Placement::require_cuda});
  EXPECT_TRUE(contains(expanded.explain(), "expanded"));
  expect_near(expanded.run({}), expected, 1e-5);
}

TEST_P(AttentionKernels, ComputeCheapMasksAndBiasesThemselves) {
  const Expr x = input("x", f32, {2, 4, 100, 8});
  const Expr slopes = input("slopes", f32, {4, 1, 1});
  const Expr is_token = input("is_token", boolean, {2, 1, 1, 100});
  const auto alibi = [&](const Expr& s, const Expr& i, const Expr& j) {
    return s - slopes * (i - j);
  };
  const Expr mask = logical_and(is_token, arange(100) <= expand_dims(arange(100), 1));
  const Expr y = nn::attention(x, x, x, {.mask = mask, .score = alibi});
  EXPECT_EQ(instructions(machine(Graph({x, slopes, is_token}, {y}))), Strings{"attention"});
}

// A GPU reorders the arithmetic of a score, but must not move a value across a step or out of a
// function's domain: 41 * (1 / 41) is below 1 in f32.
TEST_P(AttentionRules, TakeAnyFormulaOfScoresPositionsAndArrays) {
  const Exprs x = {drawn({2, 4, 70, 16}, 1, bf16), drawn({2, 2, 90, 16}, 2, bf16),
                   drawn({2, 2, 90, 16}, 3, bf16)};
  const Expr slopes = eval(abs(drawn({4, 1, 1}, 4)) / 16);
  const Expr caps = eval(2 + abs(drawn({2, 1, 1, 1}, 5)));
  const Expr by_query = drawn({70, 1}, 6);
  const Expr by_key = drawn({2, 1, 1, 90}, 7);
  const Expr by_both = transpose(drawn({90, 70}, 8));
  const auto score = [&](const Expr& s, const Expr& i, const Expr& j) {
    const Expr distance = cast(i - j, s.dtype());
    const Expr capped = caps * tanh(s * (1 + sigmoid(by_query + distance / 9)) / caps);
    return capped - slopes * minimum(abs(j - i), 30) + by_key - by_both / 2 + floor(distance / 41) +
           sqrt(1 - minimum(abs(distance), 7) / 7);
  };
  const auto graph_in = [&](DType dtype) {
    const Expr y = nn::attention(cast(x[0], dtype), cast(x[1], dtype), cast(x[2], dtype),
                                 {.causal = true, .offset = 20, .score = score});
    return Graph({}, with_its_gradients(cast(y, f32), x));
  };
  const Machine fused = machine(graph_in(bf16));
  ASSERT_EQ(attention_count(fused), 2);
  expect_near(fused.run({}), Machine(graph_in(f64), {.placement = Placement::cpu}).run({}), 1e-2);
}

// In 16 bits a GPU leaves the scale, and most of a linear bias, to the softmax.
TEST_P(AttentionRules, KeepAMaskAndALinearBiasWhateverTheSizeOfTheScores) {
  const Expr q = input("q", f32, {4, 70, 16});
  const Expr k = drawn({4, 300, 16}, 2, bf16);
  const Expr v = drawn({4, 300, 16}, 3, bf16);
  const Expr slopes = eval(reshape(exp2(-3 * arange(4, f32)), {4, 1, 1}));
  const auto alibi = [&](const Expr& s, const Expr& i, const Expr& j) {
    return slopes * (j - i) + s;
  };
  const auto graph_in = [&](DType dtype) {
    const nn::AttentionOptions options = {
        .mask = drawn({70, 300}, 4) > -1, .causal = true, .offset = 230, .score = alibi};
    const Expr y = nn::attention(cast(q, dtype), cast(k, dtype), cast(v, dtype), options);
    return Graph({q}, with_its_gradients(cast(y, f32), {v}));
  };
  const Machine narrow = machine(graph_in(bf16));
  const Machine exact(graph_in(f64), {.placement = Placement::cpu});
  for (const double size : {1.0, 1024.0}) {
    const Tensor queries = eval(cast(drawn(q.shape(), 1, bf16), f32) * size);
    expect_near(narrow.run({queries}), exact.run({queries}), 1e-2);
  }
}

TEST_P(AttentionRules, GiveEachHeadOfAGroupItsOwnSlopeWhenDecoding) {
  const Expr q = drawn({6, 2, 16}, 1, bf16);
  const Expr k = drawn({2, 300, 16}, 2, bf16);
  const Expr slopes = eval(reshape(exp2(-arange(6, f32)), {6, 1, 1}));
  const auto alibi = [&](const Expr& s, const Expr& i, const Expr& j) {
    return s - slopes * (i - j);
  };
  const auto attended = [&](DType dtype) {
    return nn::attention(cast(q, dtype), cast(k, dtype), cast(k, dtype),
                         {.causal = true, .offset = 280, .score = alibi});
  };
  expect_near({evaluate(attended(bf16))}, {eval(attended(f64), {.placement = Placement::cpu})},
              1e-2);
}

TEST_P(AttentionRules, ComputeACacheOfAnotherDtypeOnlyAsFarAsItsLength) {
  const Shape shape = {2, 2, 6000, 24};
  const Expr length = input("length", i64, {2, 1});
  const Expr position = input("position", i64, {});
  const Variable narrow(drawn(shape, 1, bf16));
  const Variable codes(cast(30 * drawn(shape, 2), i8));
  const Variable scales(drawn({2, 2, 6000, 1}, 3, bf16) / 30);
  const Expr keys = dynamic_update_slice(narrow, 2, position, drawn({2, 2, 1, 24}, 4, bf16));
  // One query of f32 converts both operands, and many of bf16 only unpack the values.
  for (const auto& [queries, dtype] : {std::pair{1, f32}, {70, bf16}}) {
    const Expr q = drawn({2, 4, queries, 24}, 5, dtype);
    const auto graph_with = [&](const nn::AttentionOptions& options) {
      const Expr y = nn::attention(q, keys, cast(codes, bf16) * scales, options);
      return Graph({length, position}, {y}, {{narrow, keys}});
    };
    const Machine fused = machine(graph_with({.length = length}));
    const Program& program = *MachineState::of(fused).lowered.program;
    for (const Instruction& each : program.instructions) {
      if (std::holds_alternative<OpCall>(each.operation)) continue;
      for (const ValueId id : each.outputs)
        ASSERT_LT(program.values[id].type.shape.count(), 6000) << fused.explain();
    }
    const Machine masked(graph_with({.mask = arange(6000) < reshape(length, {2, 1, 1, 1})}),
                         {.placement = Placement::cpu});
    for (const auto& [first, second] : {std::pair{131, 7}, {9000, 0}, {1, 5999}}) {
      const std::vector<Tensor> inputs = {tensor<std::int64_t>({2, 1}, {first, second}),
                                          tensor<std::int64_t>({}, {5})};
      expect_near(fused.run(inputs), masked.run(inputs), dtype == f32 ? 1e-5 : 2e-2);
    }
  }
}

TEST_P(AttentionKernels, HaveSecondDerivativesInF16WhereTheFirstGradientIsZero) {
  const Expr x = eval(cast(drawn({6, 8}, 1, f16), f32));
  const auto curvature = [&](DType dtype) {
    const Expr narrow = cast(x, dtype);
    const Expr y = cast(nn::attention(narrow, narrow, narrow), f32);
    return evaluate(grad(sum(grad(sum(square(y - stop_gradient(y))), x) * drawn({6, 8}, 2)), x));
  };
  expect_near({curvature(f16)}, {curvature(f32)}, 1e-2);
}

TEST_P(AttentionKernels, HaveSecondDerivativesAndGradientsOfWhatTheScoreCaptures) {
  const Expr q = drawn({2, 5, 4}, 1, f64);
  const Expr k = drawn({1, 6, 4}, 2, f64);
  const Expr cap = eval(full({}, 1.5, f64));
  const auto capped = [&](const Expr& s, const Expr&, const Expr&) { return cap * tanh(s); };
  const auto derivatives = [&](const Expr& y) {
    const Expr slope = grad(sum(sin(y)), q);
    return Graph({},
                 {grad(sum(square(slope)), k), grad(sum(sin(y)), cap), hessian(sum(sin(y)), q)});
  };
  const Expr weights = exp(capped(matmul(q, swapaxes(k, 1, 2)) / 2, {}, {}));
  expect_near(machine(derivatives(nn::attention(q, k, k, {.score = capped}))).run({}),
              machine(derivatives(matmul(weights, k) / sum(weights, -1, true))).run({}), 1e-12);
}

TEST_P(AttentionKernels, TakeAScoreFunctionThatNoKernelCan) {
  const Expr x = drawn({2, 5, 4}, 1);
  const auto centred = [](const Expr& s, const Expr&, const Expr&) {
    return s - mean(s, -1, true);
  };
  expect_near({evaluate(nn::attention(x, x, x, {.causal = true, .score = centred}))},
              {evaluate(nn::attention(x, x, x, {.causal = true}))}, 1e-5);
}

TEST_P(AttentionRules, KeysPastTheLengthHaveNoEffectEvenIfNan) {
  const Expr q = drawn({3, 4}, 1);
  const Expr kept = drawn({2, 4}, 2);
  const Expr cache = eval(concat({kept, full({3, 4}, NAN)}));
  std::vector<Expr> expected = with_its_gradients(nn::attention(q, kept, kept), {q, kept});
  expected[2] = concat({expected[2], zeros({3, 4})});
  const Graph graph({},
                    with_its_gradients(nn::attention(q, cache, cache, {.length = 2}), {q, cache}));
  for (const bool fuse : {true, false})
    expect_near(machine(graph, {}, fuse).run({}), eval(expected), 1e-5);
}

TEST_P(AttentionRules, InfiniteScoresShareTheWeightAndABlindQueryGivesZeros) {
  const Expr mask =
      tensor<double>({2, 3}, {kEndless, 0, kEndless, -kEndless, -kEndless, -kEndless});
  const Expr v = reshape(vec({1, 100, 3}), {3, 1});
  const Expr y = nn::attention(ones({2, 4}, f32), ones({3, 4}, f32), v, {.mask = cast(mask, f32)});
  EXPECT_EQ(values(y), (Doubles{2, 0}));
  EXPECT_EQ(values(grad(sum(y), v)), (Doubles{0.5, 0, 0.5}));
}

TEST_P(AttentionKernels, IgnoreANanQueryThatTheLossLeavesOut) {
  const Expr q = drawn({2, 4}, 1);
  const Expr k = drawn({3, 4}, 2);
  const Expr padded = nn::attention(concat({q, full({1, 4}, NAN)}), k, k);
  expect_near({evaluate(grad(sum(slice(padded, 0, 0, 2)), k))},
              {evaluate(grad(sum(nn::attention(q, k, k)), k))}, 1e-5);
}

TEST_P(AttentionRules, AMaskedInfinityOrHugeValueHasNoEffect) {
  const Expr q = drawn({3, 4}, 1);
  const Expr kept = drawn({2, 4}, 2);
  const Expr k = eval(concat({kept, full({1, 4}, kEndless)}));
  const Expr v = eval(concat({kept, full({1, 4}, std::numeric_limits<float>::max())}));
  const Expr y = nn::attention(q, k, v, {.mask = arange(3) < 2});
  const Expr plain = nn::attention(q, kept, kept);
  expect_near({evaluate(y), evaluate(grad(1e-3 * sum(y), q))},
              eval({plain, grad(1e-3 * sum(plain), q)}), 1e-5);
}

TEST_P(AttentionKernels, GiveNoGradientToAKeyWhoseScoresAreMinusInfinity) {
  for (const DType dtype : {f32, bf16, f16}) {
    // The first query is so small that the largest f16 would not make its scores saturate.
    const Expr q = eval(cast(abs(drawn({3, 4}, 1)) * tensor<float>({3, 1}, {1e-5, 1, 1}), dtype));
    const Expr kept = drawn({2, 4}, 2, dtype);
    const Expr k = eval(concat({kept, full({2, 4}, -kEndless, dtype)}));
    const Expr v = drawn({4, 4}, 3, dtype);
    const Expr y = nn::attention(q, k, v, {.mask = arange(4) < 3});
    const Expr plain = nn::attention(q, kept, slice(v, 0, 0, 2));
    expect_near(machine(Graph({}, with_its_gradients(y, {q, v}))).run({}),
                eval(with_its_gradients(plain, {q, v})), dtype == f32 ? 1e-5 : 2e-2);
  }
}

TEST_P(AttentionKernels, GiveABroadcastBiasItsGradient) {
  const Expr x = drawn({128, 4}, 1);
  const Expr stored = eval(zeros({128, 128}, f32));
  const Expr bias = broadcast_to(eval(zeros({128}, f32)), {128, 128});
  const auto slope = [&](const Expr& y, const Expr& of) { return evaluate(grad(sum(sin(y)), of)); };
  const Tensor expected = slope(nn::attention(x, x, x, {.mask = stored}), stored);
  expect_near({slope(nn::attention(x, x, x, {.mask = bias}), bias),
               slope(matmul(softmax(matmul(x, transpose(x)) / 2 + bias), x), bias)},
              {expected, expected}, 1e-5);
}

TEST_P(AttentionKernels, KeepLargeGradientsInF16) {
  const Expr q = eval(zeros({1, 1}, f16));
  const Expr k = eval(cast(tensor<float>({2, 1}, {200, -200}), f16));
  EXPECT_EQ(values(grad(sum(cast(nn::attention(q, k, k), f32)) / 1024, q)), Doubles{39.0625});
  const Expr v = eval(ones({1, 1}, f32));
  const Expr many = nn::attention(zeros({4096, 1}, f16), ones({1, 1}, f16), cast(v, f16));
  EXPECT_EQ(values(grad(32 * sum(cast(many, f32)), v)), Doubles{32 * 4096});
}

TEST_P(AttentionKernels, KeepGradientsThatAreTooSmallForF16) {
  const Expr x = drawn({6, 8}, 1);
  const auto gradient = [&](DType dtype) {
    const Expr narrow = cast(x, dtype);
    return evaluate(grad(1e-9 * sum(sin(cast(nn::attention(narrow, narrow, narrow), f32))), x));
  };
  expect_near({gradient(f16)}, {gradient(f32)}, 1e-2);
}

TEST_P(AttentionKernels, KeepColumnsOfTheGradientThatAreFarApartInF16) {
  const Expr x = drawn({6, 2}, 1, f16);
  const Expr v = drawn({6, 2}, 2);
  const Expr sizes = tensor<float>({2}, {1e4, 1e-4});
  const auto gradient = [&](DType dtype) {
    const Expr y = nn::attention(cast(x, dtype), cast(x, dtype), cast(v, dtype));
    return evaluate(grad(sum(cast(y, f32) * sizes), v) / sizes);
  };
  expect_near({gradient(f16)}, {gradient(f32)}, 2e-3);
}

TEST_P(AttentionKernels, FindGradientsInF16WhateverTheirSize) {
  const auto operand = [](std::int64_t heads, int seed) -> Expr {
    return eval(cast(drawn({2, heads, 300, 16}, seed, f16), f32));
  };
  const Exprs own = {operand(4, 1), operand(2, 2), operand(2, 3)};
  const Expr size = input("size", f32, {});
  const auto gradients = [&](DType dtype) {
    const Expr y = nn::attention(cast(own[0], dtype), cast(own[1], dtype), cast(own[2], dtype),
                                 {.causal = true});
    return machine(Graph({size}, grad(sum(cast(y, f32) * drawn(y.shape(), 9)) * size, own)));
  };
  const Machine narrow = gradients(f16);
  const Machine wide = gradients(f32);
  for (const double factor : {1e-20, 1e-6, 1.0, 2e3})
    expect_near(narrow.run({factor}), wide.run({factor}), 2e-3);
}

Expr written_scores(const Expr& q, const Expr& k) { return matmul(q, swapaxes(k, -2, -1)); }

TEST_P(AttentionKernels, RunAttentionThatIsWrittenOut) {
  const Expr q = drawn({2, 4, 48, 8}, 1);
  const Expr k = drawn({2, 4, 48, 8}, 2);
  const Expr v = drawn({2, 4, 48, 8}, 3);
  const Expr i = expand_dims(arange(48), 1);
  const Expr j = arange(48);
  const Expr s = written_scores(q, k);
  const auto mix = [&](const Expr& scores) { return matmul(softmax(scores), v); };
  const auto repeated = [](const Expr& x) {
    return reshape(broadcast_to(expand_dims(slice(x, 1, 0, 2), 2), {2, 2, 2, 48, 8}), x.shape());
  };
  // Each spelling, and how many kernels it takes without its gradient. A causal one takes three
  // more for the NaNs of hidden values.
  const std::vector<std::pair<Expr, std::size_t>> spellings = {
      {mix(s * 0.3), 1},
      {mix(written_scores(0.3 * q, k)), 2},
      {mix(where(j <= i, s / 3, -kEndless)), 4},
      {mix(where(j < i + 2, s, -kEndless)), 1},
      {mix(where(j >= i, s, -kEndless)), 1},
      {mix(where(triu(ones({48, 48}, boolean), 1), -kEndless, s)), 4},
      {mix(where(tril(ones({48, 48}, boolean)), s, -1e9)), 1},
      {mix(drawn({2, 1, 1, 48}, 4) + 2 * tanh(s / 2)), 1},
      {matmul(softmax(written_scores(q, repeated(k))), repeated(v)), 1},
      {einsum("bhij,bhjd->bhid", {softmax(einsum("bhid,bhjd->bhij", {q, k})), v}), 1}};
  for (const auto& [y, kernels] : spellings) {
    SCOPED_TRACE(testing::PrintToString(y));
    EXPECT_EQ(instructions(machine(Graph({}, {y}))).size(), kernels);
    const Machine fused = machine(Graph({}, with_its_gradients(y, {q, k, v})));
    EXPECT_EQ(attention_count(fused), 2);
    // A tangent takes the ops as they are written, and its transpose is the gradient.
    const std::vector<Tensor> found = fused.run({});
    const Expr along = jvp({sum(y * drawn(y.shape(), 9))}, {q, k, v}, {v, q, k})[0];
    expect_near({found[0], eval(sum(found[1] * v + found[2] * q + found[3] * k))},
                machine(Graph({}, {y, along}), {}, /*fuse=*/false).run({}), 1e-4);
  }
}

TEST_P(AttentionKernels, RunWrittenOutAttentionWithASoftmaxInF32) {
  const Expr x = drawn({2, 96, 8}, 1, bf16);
  const Expr wide = cast(x, f32);
  for (const Expr& scores :
       {cast(written_scores(x, x) * 0.3, f32), written_scores(wide, wide) * 0.3}) {
    const Machine fused = machine(Graph({}, {matmul(cast(softmax(scores), bf16), x)}));
    EXPECT_EQ(instructions(fused), Strings{"attention"});
    expect_near(fused.run({}), {evaluate(nn::attention(x, x, x, {.scale = 0.3}))}, 0);
  }
}

TEST_P(AttentionKernels, KeepTheNansAndTheInnerValuesOfWhatIsWrittenOut) {
  const Expr x = drawn({128, 8}, 1);
  const Expr bias = drawn({128}, 2);
  const Expr scores = written_scores(x, x) + bias;
  const Expr shares = softmax(where(expand_dims(arange(128) > 0, 1), scores, -kEndless));
  const Expr y = matmul(shares, x);
  const Machine fused = machine(Graph({}, {y}));
  EXPECT_EQ(attention_count(fused), 1);
  EXPECT_EQ(eval(sum(isnan(fused.run({})[0]))).item<std::int64_t>(), 8);
  EXPECT_EQ(attention_count(machine(Graph({}, {y, shares}))), 0);

  const Expr loss = sum(sin(matmul(softmax(scores), x)));
  expect_near({evaluate(grad(loss, bias))}, {evaluate(sum(grad(loss, scores), 0))}, 1e-4);
}

TEST_P(AttentionKernels, KeepTheNansOfValuesThatAWrittenOutCausalMaskHides) {
  const Expr x = drawn({2, 600, 4}, 1);
  const Expr key = expand_dims(arange(600), 1);
  const auto at = [&](int position, int column) {
    return equal(key, position) & equal(arange(4), column) & reshape(arange(2) > 0, {2, 1, 1});
  };
  const Expr v = eval(where(at(599, 0), NAN, where(at(500, 2), kEndless, x)));
  const Expr y = matmul(softmax(where(arange(600) <= key, written_scores(x, x), -kEndless)), v);
  const Graph graph({}, {sum(isnan(y), 1), sum(isinf(y), 1)});
  const Machine fused = machine(graph);
  EXPECT_EQ(attention_count(fused), 1);
  const std::vector<Tensor> counts = fused.run({});
  EXPECT_EQ(counts[0].to_vector<double>(), (Doubles{0, 0, 0, 0, 600, 0, 500, 0}));
  EXPECT_EQ(counts[1].to_vector<double>(), (Doubles{0, 0, 0, 0, 0, 0, 100, 0}));
}

TEST(AttentionUnderALimit, IsCutIntoTilesByTheFirstMachineOnACardThatHasNoKernel) {
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->card = cuda::kH100;
  gpu->card->architecture = 75;
  const Expr x = input("x", f32, {1, 1024, 8});
  const Machine limited =
      machine_with(gpu, Graph({x}, {nn::attention(x, x, x)}),
                   {.placement = Placement::prefer_cuda, .device_memory_limit = 1 << 20});
  EXPECT_EQ(attention_count(limited), 0);
  EXPECT_EQ(limited.stats().fallbacks, 0) << limited.explain();
}

TEST(AttentionUnderALimit, IsCutIntoTiles) {
  const Expr x = input("x", f32, {8, 200, 16});
  const Graph graph({x}, with_its_gradients(nn::attention(x, x, x, {.causal = true}), {x}));
  const Machine limited =
      machine_with(std::make_shared<FakeGpu>(), graph,
                   {.placement = Placement::require_cuda, .device_memory_limit = 1 << 20});
  EXPECT_EQ(attention_count(limited), 0);
  const std::vector<Tensor> inputs = {eval(drawn(x.shape(), 1))};
  expect_near(limited.run(inputs), Machine(graph, {.placement = Placement::cpu}).run(inputs), 1e-5);
}

TEST(AttentionOptions, AreChecked) {
  const Expr x = input("x", f32, {2, 3, 5, 4});
  const Expr two_heads = input("k", f32, {2, 2, 5, 4});
  EXPECT_ERROR(ShapeError, "the 2 heads of k and v do not divide the 3 of q",
               nn::attention(x, two_heads, two_heads));
  EXPECT_ERROR(TypeError, "the offset is f32", nn::attention(x, x, x, {.offset = ones({}, f32)}));
  EXPECT_ERROR(ShapeError, "the length [2] does not broadcast to the leading axes [2,3]",
               nn::attention(x, x, x, {.length = arange(2)}));
  EXPECT_ERROR(Error, "the window is 0", nn::attention(x, x, x, {.window = 0}));
  const auto widening = [](const Expr& s, const Expr&, const Expr&) { return stack({s, s}); };
  EXPECT_ERROR(ShapeError, "`score` returned [2,2,3,5,5]",
               nn::attention(x, x, x, {.score = widening}));
  const Expr tokens = input("tokens", f32, {2, 5, 4});
  const nn::MultiheadAttention layer(nn::Module(Random(1)), 4, 2);
  EXPECT_ERROR(ShapeError, "the length [2] could be for each item or for each head",
               layer(tokens, tokens, tokens, {.length = arange(2)}));
}

}  // namespace
}  // namespace muricea::test
