#include <array>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <set>
#include <tuple>

#include "muricea/graph/traversal.h"
#include "muricea/tests/random/generator.h"
#include "muricea/tests/random/ops.h"
#include "muricea/tests/random/shrink.h"
#include "muricea/tests/support/every_node.h"
#include "muricea/tests/support/transforms.h"
#include "muricea/tests/tiles/limited.h"

namespace muricea::test {
namespace {

constexpr int kBatches = 16;

bool draws(const Recipe& recipe) {
  return recipe.uses("uniform") || recipe.uses("randint") || recipe.uses("categorical");
}

// How a graph is run.
struct Conditions {
  explicit Conditions(std::uint64_t seed) : Conditions(std::mt19937_64(~seed)) {}
  explicit Conditions(std::mt19937_64 random)
      : share_of_memory(random() % 5 < 2
                            ? 1.25 * std::pow(16, -std::uniform_real_distribution<>()(random))
                            : 0),
        placement(random() % 8 == 0 ? Placement::automatic : Placement::prefer_cuda),
        is_saved(random() % 4 == 0),
        is_resident(random() % 2 == 0) {}

  /// 0 for no limit.
  double share_of_memory;
  Placement placement;
  bool is_saved;
  bool is_resident;
};

class RandomGraphs : public TargetTest,
                     public testing::WithParamInterface<std::tuple<Target, int>> {
 protected:
  Target target() const override { return std::get<0>(GetParam()); }

  // A GPU compiles for each.
  std::vector<long> seeds(long on_cuda, long elsewhere) const {
    const char* setting = std::getenv("MURICEA_RANDOM_GRAPHS");
    const long total = setting != nullptr         ? std::strtol(setting, nullptr, 10)
                       : target() == Target::cuda ? on_cuda
                                                  : elsewhere;
    std::vector<long> own;
    for (long number = std::get<1>(GetParam()); number < total; number += kBatches)
      own.push_back(1'000'000 * static_cast<long>(target()) + number);
    return own;
  }

  testing::AssertionResult run(const Recipe& recipe, const Conditions& conditions) try {
    auto [graph, inputs] = build(recipe);
    if (conditions.is_saved) {
      save_graph(file_, graph);
      graph = load_graph(file_, {reversal_op()});
    }
    if (target() == Target::cpu_baseline)
      return verify(recipe, machine(graph, {.threads = 1}).run(inputs));
    if (conditions.is_resident && target() == Target::cuda)
      std::ranges::transform(inputs, inputs.begin(),
                             [this](const Tensor& x) { return resident(x); });
    const auto limit = static_cast<std::size_t>(
        conditions.share_of_memory * static_cast<double>(limiting_bytes(target(), graph)));
    const Limited limited(target(), graph, limit > 0 ? limit + 1024 : 0, conditions.placement);

    // The third run of a GPU is a replay.
    std::vector<Tensor> results = limited.run(inputs);
    for (int again = 0; again < 2 && graph.updates().empty() && !draws(recipe); ++again)
      results = limited.run(inputs);
    tiled += limited.tiles() > 1 ? 1 : 0;
    for (const Update& update : graph.updates()) {
      if (auto same =
              matches(update.variable.value(), to_array(results[recipe.outputs.size() - 1]));
          !same)
        return same << ", in the Variable";
    }
    testing::AssertionResult verdict = verify(recipe, results);
    return verdict ? verdict : verdict << '\n' << limited.machine.explain();
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << "it throws " << error.what();
  }

  testing::AssertionResult is_the_same_unfused(const Recipe& recipe) {
    const auto results_with = [&](bool fuse) {
      const auto [graph, inputs] = build(recipe);
      return machine(graph, {}, fuse).run(inputs);
    };
    const std::vector<Tensor> fused = results_with(true);
    const std::vector<Tensor> unfused = results_with(false);
    for (std::size_t i = 0; i < fused.size(); ++i) {
      if (auto same = matches(fused[i], to_array(unfused[i])); !same)
        return same << ", in output " << i;
    }
    return testing::AssertionSuccess();
  }

  // Updates that do the same work are merged, which no single copy shows.
  testing::AssertionResult is_right_as_updates(const Recipe& recipe) try {
    Exprs inputs;
    std::vector<Tensor> tensors;
    std::vector<Update> updates;
    for (int copy = 0; copy < 2; ++copy) {
      const Built built = build(recipe);
      std::ranges::copy(built.graph.inputs(), std::back_inserter(inputs));
      std::ranges::copy(built.inputs, std::back_inserter(tensors));
      for (const Expr& x : built.graph.outputs())
        updates.push_back({Variable(tensor(x.dtype(), x.shape())), x});
    }
    const Graph graph(inputs, {}, updates);
    (target() == Target::cpu_baseline ? machine(graph) : Limited(target(), graph, 0).machine)
        .run(tensors);
    std::array<std::vector<Tensor>, 2> results;
    for (std::size_t i = 0; i < updates.size(); ++i)
      results.at(2 * i / updates.size()).push_back(updates[i].variable.value());
    const testing::AssertionResult first = verify(recipe, results[0]);
    return first ? verify(recipe, results[1]) : first;
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << "it throws " << error.what();
  }

  static void expect(long seed, const Recipe& recipe,
                     const std::function<testing::AssertionResult(const Recipe&)>& check) {
    if (check(recipe)) return;
    const Recipe small = shrunk(recipe, [&check](const Recipe& each) { return !check(each); });
    ADD_FAILURE() << "seed " << seed << " shrinks to\n"
                  << to_string(small) << check(small).message();
  }

  int tiled = 0;

 private:
  const std::filesystem::path file_ = scratch_folder() / "graph";
};

TEST_P(RandomGraphs, AgreeWithTheReference) {
  const std::vector<long> all = seeds(128, 320);
  for (const long seed : all) {
    SCOPED_TRACE(seed);
    expect(seed, random_recipe(seed),
           [&](const Recipe& recipe) { return run(recipe, Conditions(seed)); });
  }
  RecordProperty("tiled", tiled);
  if (target() == Target::fake_gpu) {
    EXPECT_GT(tiled, 0);
  }
}

TEST_P(RandomGraphs, AreRightWhenTwoCopiesOnlyUpdateVariables) {
  for (const long seed : seeds(32, 160)) {
    expect(seed, random_recipe(seed),
           [this](const Recipe& each) { return is_right_as_updates(each); });
  }
}

// Sums become leaves, since their order is free.
TEST_P(RandomGraphs, HaveTheSameBitsFusedOrNot) {
  for (const long seed : seeds(32, 160)) {
    Recipe recipe = random_recipe(seed);
    recipe.has_gradient = false;
    const Knowns knowns = know(recipe);
    for (std::size_t place = 0; place < knowns.size(); ++place) {
      Step& step = recipe.steps[place];
      const bool is_free = step.op.reorders && (!reference::is_integer(knowns[place].array.dtype) ||
                                                step.op.text.starts_with("repeat"));
      if (is_free || step.op.text.find("custom") != std::string::npos)
        step = {Leaf{knowns[place].array}};
    }
    expect(seed, without_dead_steps(recipe),
           [this](const Recipe& each) { return is_the_same_unfused(each); });
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs,
                         testing::Combine(testing::Values(Target::cpu, Target::cpu_baseline,
                                                          Target::fake_gpu, Target::cuda),
                                          testing::Range(0, kBatches)),
                         [](const auto& info) {
                           return std::to_string(std::get<1>(info.param)) + "_" +
                                  name_of(std::get<0>(info.param));
                         });

// Only the CPU runs these, since the graphs that a transform builds are like any others.
class TransformedRandomGraphs : public WithRunner<RandomGraphs> {
 protected:
  static GraphFunction function_of(const Graph& graph) {
    return [graph](const Exprs& x) { return substitute(graph.outputs(), graph.inputs(), x); };
  }

  // The recipe's own inputs are the middle item, between zeros and their mirror image.
  testing::AssertionResult is_right_as_an_item(const Recipe& recipe) const try {
    const auto [graph, inputs] = build(recipe);
    const auto is_full = [](const Expr& x) { return x.shape().rank() == kMaxRank; };
    if (inputs.empty() || draws(recipe) || std::ranges::any_of(graph.inputs(), is_full) ||
        std::ranges::any_of(graph.outputs(), is_full))
      return testing::AssertionSuccess();
    const auto middle_item = [f = function_of(graph)](Exprs x) {
      for (Expr& each : x) each = stack({zeros(each.shape(), each.dtype()), each, flip(each)});
      Exprs results = vmap(f, x);
      for (Expr& each : results) each = take(each, 1, 0);
      return results;
    };
    return verify(recipe, runner.run(middle_item, inputs));
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << "it throws " << error.what();
  }
};

TEST_P(TransformedRandomGraphs, AreRightAsAnItemOfVmap) {
  for (const long seed : seeds(0, 320))
    expect(seed, random_recipe(seed),
           [this](const Recipe& each) { return is_right_as_an_item(each); });
}

TEST_P(TransformedRandomGraphs, HaveTangentsThatAgreeWithTheirGradients) {
  for (const long seed : seeds(0, 640)) {
    const Recipe recipe = random_recipe(seed);
    if (!recipe.has_gradient) continue;
    expect(seed, recipe, [this](const Recipe& each) {
      const auto [graph, inputs] = build(each);
      return runner.modes_agree(function_of(graph), inputs);
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, TransformedRandomGraphs,
                         testing::Combine(testing::Values(Target::cpu),
                                          testing::Range(0, kBatches)),
                         [](const auto& info) { return std::to_string(std::get<1>(info.param)); });

TEST(RandomRecipes, UseEveryOpAndDtype) {
  std::set<std::string> missing = {"cast",
                                   "reshape",
                                   "broadcast_to",
                                   "transpose",
                                   "slice",
                                   "concat",
                                   "shift",
                                   "pad",
                                   "windows",
                                   "custom",
                                   "softmax",
                                   "log_softmax",
                                   "cumsum",
                                   "top_k",
                                   "matmul",
                                   "stencil",
                                   "histogram",
                                   "take",
                                   "take_along_axis",
                                   "scatter_add",
                                   "scatter",
                                   "scatter_max",
                                   "scatter_min",
                                   "repeat",
                                   "full",
                                   "arange",
                                   "eye",
                                   "uniform",
                                   "flip",
                                   "roll",
                                   "tile",
                                   "tril",
                                   "diagonal",
                                   "einsum",
                                   "dynamic_slice",
                                   "dynamic_update_slice"};
  missing.insert({"cumprod", "cummax", "cummin", "sort", "argsort", "median", "quantile",
                  "searchsorted", "interp", "nonzero", "unique"});
  missing.insert({"bitcast", "angle", "triu", "diag", "trace", "split", "moveaxis", "swapaxes",
                  "diff", "cross", "randint", "categorical"});
  for (const Function& f : functions()) missing.insert(f.name);
  for (const Reduction& reduction : reductions()) missing.insert(reduction.name);
  for (const DType dtype : kAllDtypes) missing.insert(to_string(dtype));
  for (int seed = 0; seed < 2000 && !missing.empty(); ++seed) {
    const Recipe recipe = random_recipe(seed);
    std::erase_if(missing, [&recipe](const std::string& name) { return recipe.uses(name); });
    for (const Step& step : recipe.steps) {
      if (step.leaf) missing.erase(to_string(step.leaf->array.dtype));
    }
  }
  EXPECT_EQ(missing, std::set<std::string>());
}

// The engine is given a wrong op, or a wrong derivative.
TEST(RandomRecipes, ShowAPlantedFaultAndShrinkToIt) {
  const auto fails = [](const Recipe& recipe) {
    const auto [graph, inputs] = build(recipe);
    return !verify(recipe, Machine(graph, {.placement = Placement::cpu}).run(inputs));
  };
  for (const bool in_gradient : {false, true}) {
    int found = 0;
    for (int seed = 0; seed < 1000 && found < 3; ++seed) {
      Recipe recipe = random_recipe(seed);
      if (!recipe.uses("tanh") || recipe.has_gradient != in_gradient) continue;
      for (Step& step : recipe.steps) {
        if (step.op.text != "tanh") continue;
        step.op.build = [in_gradient](const Exprs& x) {
          return in_gradient ? tanh(x[0]) + 0.01 * (x[0] - stop_gradient(x[0]))
                             : tanh(x[0]) * 1.001;
        };
      }
      if (!fails(recipe)) continue;
      ++found;
      const Recipe small = shrunk(recipe, fails);
      EXPECT_TRUE(small.uses("tanh") && small.steps.size() == 2) << to_string(small);
    }
    EXPECT_EQ(found, 3);
  }
}

}  // namespace
}  // namespace muricea::test
