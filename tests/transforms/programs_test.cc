// Whole programs under each transform: layers, control flow, and ops that hold a user's code.
#include <map>
#include <set>

#include "muricea/tests/support/every_node.h"
#include "muricea/tests/support/transforms.h"

namespace muricea::test {
namespace {

using reference::Sizes;

struct SampleProgram {
  /// Of its arguments, which are f64.
  std::vector<Sizes> shapes;
  GraphFunction f;
};

// It is 0 to 4, and differs from item to item.
Expr small_count(const Expr& x) { return cast(abs(sum(x)) * 1000, i64) % 5; }

Exprs sum_of_peaks(const Exprs& x) {
  const Exprs p = split(x[0], 4);
  return {sum(p[0] * exp(-square((x[1] - p[1]) / (2 + sin(p[2])))) + p[3] * x[1], 1)};
}

Exprs scanned(const Exprs& x) {
  const Scanned all = scan({x[0], cast(0, f64)}, {x[1]}, [&](const Exprs& s, const Exprs& row) {
    const Expr h = tanh(matmul(x[2], s[0]) + row[0]);
    return Scanned{{h, s[1] + sum(x[2])}, {h * s[1], sum(row[0])}};
  });
  return {all.state[0], all.state[1], all.outputs[0], all.outputs[1]};
}

// Past its own last step, an item would read beyond the table and take the root of a negative.
Exprs walked(const Exprs& x) {
  const Expr steps = small_count(x[0]);
  const auto body = [&](const Exprs& s) {
    const Expr left = cast(steps - s[1], f64);
    return Exprs{sin(s[0]) * take(x[1], s[1] - steps + 4, 0) + sqrt((left - 0.5) * (2 + sin(s[0]))),
                 s[1] + 1};
  };
  return while_loop({x[0], 0}, [&](const Exprs& s) { return s[1] < steps; }, body,
                    {.max_steps = 4});
}

Exprs branched(const Exprs& x) {
  return cond(
      sum(x[0]) > 0, [&] { return Exprs{sqrt(sum(x[0])) * x[1], x[0]}; },
      [&] { return Exprs{log(-sum(x[0])) + square(x[1]), -x[0]}; });
}

Exprs looked_up_if_in_range(const Exprs& x) {
  const Expr at = small_count(x[0]);
  return cond(
      at < 3, [&] { return Exprs{scatter_add(x[1], at, take(x[1], at, 0) * sum(x[0]))}; },
      [&] { return Exprs{matmul(x[1], outer(x[0], x[0]))}; });
}

// The inner loop would pass its bound in an item whose branch is not taken.
Exprs nested_regions(const Exprs& x) {
  const auto step = [&](const Exprs& s, const Expr& number) {
    const Expr steps = small_count(s[0]);
    const auto counted = [&] {
      const auto body = [&](const Exprs& t) { return Exprs{cos(t[0]) * x[1], t[1] + 1}; };
      return Exprs{while_loop({s[0], 0}, [&](const Exprs& t) { return t[1] < steps; }, body,
                              {.max_steps = 3})[0]};
    };
    const Exprs next = cond(steps < 4, counted, [&] { return Exprs{s[0] + number}; });
    return Scanned{next, next};
  };
  return scan_steps(3, {x[0]}, step).outputs;
}

Exprs else_if(const Exprs& x) {
  const auto otherwise = [&] {
    return cond(
        sum(x[1]) > 0, [&] { return Exprs{sqrt(sum(x[1])) * x[0]}; },
        [&] { return Exprs{exp(x[0])}; });
  };
  return cond(sum(x[0]) > 0, [&] { return Exprs{log(sum(x[0])) * x[1]}; }, otherwise);
}

// Each step takes a Jacobian and a Hessian at its own state, and maps over its rows.
Exprs transforms_in_a_loop(const Exprs& x) {
  const auto step = [&](const Exprs& s) {
    const Expr y = tanh(matmul(x[1], s[0]));
    const Expr both = jacobian(y, s[0]) + hessian(sum(square(y)), s[0]);
    const auto of_row = [&](const Exprs& row) { return Exprs{sin(dot(row[0], s[0]))}; };
    return Exprs{vmap(of_row, {both})[0], s[1] + 1};
  };
  return while_loop({x[0], 0}, [&](const Exprs& s) { return s[1] < small_count(x[0]) % 3; }, step,
                    {.max_steps = 2});
}

Exprs recurrent_alignment(const Exprs& x) {
  const nn::GRU layer(nn::Module(Random(1), f64), 2, 3);
  return {
      nn::ctc_loss(log_softmax(layer(x[0]).output), vec<int>({1, 2}), 4, small_count(x[0]) % 3)};
}

// NOLINTNEXTLINE(misc-no-recursion): the derivative is called later
Expr reversed_in_custom_op(const Expr& x) {
  return custom(reversal_op(), {x}, [](const Exprs&, const Expr&, const Expr& g) {
    return Exprs{reversed_in_custom_op(g)};
  });
}

// The rule reads a value that is not among its operands.
Exprs with_own_derivative(const Exprs& x) {
  const Expr slope = cos(x[0] * x[1]);
  return {
      with_derivative(sin(x[0] * x[1]), x, [slope](const Exprs& in, const Expr&, const Expr& g) {
        return Exprs{g * slope * in[1], g * slope * in[0]};
      })};
}

Exprs own_derivative_in_a_branch(const Exprs& x) {
  const auto root = [&] {
    return Exprs{with_derivative(
        sqrt(sum(x[0]) * square(x[1])), x, [](const Exprs& in, const Expr& y, const Expr& g) {
          return Exprs{ones(in[0].shape()) * sum(g * y) / (2 * sum(in[0])), g * y / in[1]};
        })};
  };
  return cond(sum(x[0]) > 0, root, [&] { return Exprs{x[1]}; });
}

Exprs through_the_most_axes(const Exprs& x) {
  const Expr all = reshape(x[0], {2, 1, 2, 1, 1, 3, 1, 1}) * reshape(x[1], {3, 1, 1});
  return {sum(exp(transpose(all)), {0, 3, 5})};
}

template <class Layer, class... Settings>
Expr fresh_layer(const Expr& x, const Settings&... settings) {
  return Layer(nn::Module(Random(1), f64), settings...)(x);
}

#define ONE_RESULT(...) [](const Exprs& x) { return Exprs{__VA_ARGS__}; }

const std::map<std::string, SampleProgram> kSamplePrograms = {
    {"mlp",
     {{{4}, {4, 5}, {5, 3}},
      ONE_RESULT(
          nn::cross_entropy(matmul(tanh(matmul(x[0], x[1])), x[2]), small_count(x[0]) % 3))}},
    {"peaks", {{{12}, {9, 1}}, sum_of_peaks}},
    {"matrix_vector", {{{5, 4}, {4}}, ONE_RESULT(sigmoid(matmul(x[0], sigmoid(x[1]))))}},
    {"convolution",
     {{{2, 2, 5, 4}, {3, 2, 2, 3}, {3}},
      ONE_RESULT(
          nn::max_pool2d(nn::conv2d(x[0], x[1], x[2], {.stride = {2, 1}, .padding = 1}), 2))}},
    {"attention",
     {{{2, 3, 4}, {5, 4}, {2, 2, 5, 2}, {3, 5}},
      ONE_RESULT(nn::attention(x[0], x[1], x[2], {.mask = x[3]}))}},
    {"normalisations",
     {{{2, 4, 3}},
      ONE_RESULT(fresh_layer<nn::LayerNorm>(x[0], Shape{3}),
                 fresh_layer<nn::GroupNorm>(x[0], 2, 4))}},
    {"transformer_parts",
     {{{3, 4}, {3}},
      ONE_RESULT(nn::rope(fresh_layer<nn::RMSNorm>(x[0], Shape{4}), x[1]),
                 nn::cross_entropy(x[0], arange(3), {.ignore_index = 1, .label_smoothing = 0.2}))}},
    {"losses",
     {{{4}, {4}},
      ONE_RESULT(nn::binary_cross_entropy(0.5 + 0.4 * sin(x[0]), square(cos(x[1]))),
                 nn::mse_loss(x[0], x[1]))}},
    {"repeat",
     {{{3}, {3}},
      ONE_RESULT(repeat(20, x[0],
                        [&](const Expr& u, const Expr& i) { return sin(u * x[1]) + 0.1 * i; }))}},
    {"scan", {{{3}, {7, 3}, {3, 3}}, scanned}},
    {"while_loop", {{{3}, {4, 3}}, walked}},
    {"cond", {{{3}, {2}}, branched}},
    {"cond_with_lookups", {{{2}, {3, 2}}, looked_up_if_in_range}},
    {"else_if", {{{2}, {2}}, else_if}},
    {"transforms_in_a_loop", {{{2}, {2, 2}}, transforms_in_a_loop}},
    {"recurrent", {{{4, 2}}, recurrent_alignment}},
    {"nested_regions", {{{3}, {3}}, nested_regions}},
    {"custom", {{{2, 3}, {3}}, ONE_RESULT(sin(reversed_in_custom_op(x[0] * x[1])))}},
    {"with_derivative", {{{3}, {3}}, with_own_derivative}},
    {"with_derivative_in_cond", {{{3}, {2}}, own_derivative_in_a_branch}},
    {"recompute", {{{3}, {7, 3}, {3, 3}}, [](const Exprs& x) { return recompute(scanned, x); }}},
    {"most_axes", {{{12}, {3}}, through_the_most_axes}},
};

std::set<std::string> sample_program_names() {
  std::set<std::string> names;
  for (const auto& each : kSamplePrograms) names.insert(each.first);
  return names;
}

class SamplePrograms : public WithRunner<OnTargetsByName> {
 protected:
  static const GraphFunction& f() { return kSamplePrograms.at(name()).f; }
  static std::size_t arity() { return kSamplePrograms.at(name()).shapes.size(); }

  /// Each argument that is marked gets the leading axes `items`.
  Tensors arguments(const std::vector<bool>& is_mapped, const Sizes& items) {
    Tensors all;
    for (Sizes shape : kSamplePrograms.at(name()).shapes) {
      if (is_mapped[all.size()]) shape.insert(shape.begin(), items.begin(), items.end());
      all.push_back(to_tensor(random_array(f64, shape, Fill::moderate, random_)));
    }
    return all;
  }

  static std::vector<bool> marked_by(std::size_t bits) {
    std::vector<bool> is_mapped(arity());
    for (std::size_t i = 0; i < is_mapped.size(); ++i) is_mapped[i] = (bits >> i & 1) != 0;
    return is_mapped;
  }

 private:
  std::mt19937_64 random_{7};
};

TEST_P(SamplePrograms, AreMappedAsByALoopWithTheirDerivatives) {
  for (std::size_t bits = 1; bits < std::size_t{1} << arity(); ++bits) {
    SCOPED_TRACE(bits);
    const std::vector<bool> is_mapped = marked_by(bits);
    const Tensors given = arguments(is_mapped, {5});
    EXPECT_TRUE(runner.are_equal(by_vmap(f(), is_mapped), by_loop(f(), is_mapped), given));
    for (const auto derivatives : {gradients_of, tangents_of}) {
      EXPECT_TRUE(runner.are_equal(by_vmap(derivatives(f()), is_mapped),
                                   by_loop(derivatives(f()), is_mapped), given));
      EXPECT_TRUE(runner.are_equal(derivatives(by_vmap(f(), is_mapped)),
                                   derivatives(by_loop(f(), is_mapped)), given));
    }
  }
}

TEST_P(SamplePrograms, AreMappedTwice) {
  const std::vector<bool> all(arity(), true);
  const std::vector<bool> first = marked_by(1);
  Tensors given = arguments(all, {2});
  given[0] = arguments(first, {2, 3})[0];
  const GraphFunction g = gradients_of(f());
  EXPECT_TRUE(
      runner.are_equal(by_vmap(by_vmap(g, first), all), by_loop(by_loop(g, first), all), given));
}

TEST_P(SamplePrograms, HaveTangentsThatAgreeWithTheirGradients) {
  for (int trial = 0; trial < 3; ++trial) {
    const Tensors given = arguments(marked_by(0), {});
    EXPECT_TRUE(runner.modes_agree(f(), given));
    EXPECT_TRUE(runner.modes_agree(gradients_of(f()), given));
    EXPECT_TRUE(runner.modes_agree(tangents_of(f()), given));
  }
}

// Padding the result with zeros makes the Jacobian tall, and padding the argument makes it wide.
TEST_P(SamplePrograms, HaveOneJacobianInBothModes) {
  const auto jacobian_with = [](std::int64_t more_rows, std::int64_t more_columns) {
    return [=](Exprs x) {
      const std::int64_t columns = x[0].shape().count();
      const Expr flat = pad(reshape(x[0], -1), {{0, more_columns}});
      x[0] = reshape(slice(flat, 0, 0, columns), x[0].shape());
      const Expr y = reshape(f()(x)[0], -1);
      const Expr all = jacobian(pad(y, {{0, more_rows}}), flat);
      return Exprs{slice(slice(all, 0, 0, y.shape()[0]), 1, 0, columns)};
    };
  };
  EXPECT_TRUE(
      runner.are_equal(jacobian_with(100, 0), jacobian_with(0, 100), arguments(marked_by(0), {})));
}

using SavedSamplePrograms = SamplePrograms;

TEST_P(SavedSamplePrograms, KeepTheirTransformsAndTakeFurtherOnes) {
  const std::vector<bool> is_mapped = marked_by(1);
  const GraphFunction mapped = by_vmap(f(), is_mapped);
  const Tensors given = arguments(is_mapped, {4});
  Exprs inputs;
  for (const Tensor& x : given) inputs.push_back(input("x", x.dtype(), x.shape()));
  const std::filesystem::path file = scratch_folder() / "graph";
  const auto saved = [&](const GraphFunction& g) {
    save_graph(file, Graph(inputs, g(inputs)));
    return load_graph(file, {reversal_op()});
  };
  const auto expect_like = [&](const Graph& loaded, const Exprs& outputs, const GraphFunction& g) {
    const Tensors found = machine(Graph(loaded.inputs(), outputs)).run(given);
    const Tensors wanted = runner.run(g, given);
    for (std::size_t i = 0; i < wanted.size(); ++i)
      EXPECT_TRUE(matches(found.at(i), to_array(wanted[i]), {1000, 10})) << i;
  };
  for (const auto derivatives : {gradients_of, tangents_of}) {
    const Graph whole = saved(derivatives(mapped));
    expect_like(whole, whole.outputs(), derivatives(mapped));
    // A file does not hold a user's derivative.
    if (name() == "custom" || name().starts_with("with_derivative")) continue;
    const Graph plain = saved(mapped);
    expect_like(plain, derivatives([&](const Exprs&) { return plain.outputs(); })(plain.inputs()),
                derivatives(mapped));
  }
}

const auto kEveryProgram =
    testing::Combine(testing::Values(Target::cpu), testing::ValuesIn(sample_program_names()));
INSTANTIATE_TEST_SUITE_P(, SamplePrograms, kEveryProgram, OnTargetsByName::label);
INSTANTIATE_TEST_SUITE_P(, SavedSamplePrograms, kEveryProgram, OnTargetsByName::label);

using SampleProgramsOnGpus = SamplePrograms;

TEST_P(SampleProgramsOnGpus, GiveTheGradientsOfEachItemThatTheCpuDoes) {
  const std::vector<bool> is_mapped = marked_by(1);
  const Tensors given = arguments(is_mapped, {5});
  const FunctionRunner cpu(
      [](const Graph& g) { return Machine(g, {.placement = Placement::cpu}); });
  const Tensors wanted = cpu.run(by_loop(gradients_of(f()), is_mapped), given);
  const Tensors found = runner.run(by_vmap(gradients_of(f()), is_mapped), given);
  for (std::size_t i = 0; i < wanted.size(); ++i)
    EXPECT_TRUE(matches(found.at(i), to_array(wanted[i]), {1e5, 10})) << i;
}

INSTANTIATE_TEST_SUITE_P(, SampleProgramsOnGpus,
                         testing::Combine(testing::Values(Target::fake_gpu, Target::cuda),
                                          testing::Values("mlp", "while_loop")),
                         OnTargetsByName::label);

}  // namespace
}  // namespace muricea::test
