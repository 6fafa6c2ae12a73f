#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <ranges>

#include "muricea/io/safetensors_reader.h"
#include "muricea/io/safetensors_writer.h"
#include "muricea/tests/support/cases/op_cases.h"
#include "muricea/tests/support/every_node.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

using Json = nlohmann::json;

Machine on_cpu(const Graph& graph) { return Machine(graph, {.placement = Placement::cpu}); }

class SavedGraphs : public testing::Test {
 protected:
  Graph reloaded(const Graph& graph, const std::vector<CustomOp>& ops = {}) const {
    save_graph(path, graph);
    return load_graph(path, ops);
  }

  void expect_same_runs(const Graph& graph, const std::vector<Tensor>& inputs,
                        const std::vector<CustomOp>& ops = {}) const {
    expect_same_results(reloaded(graph, ops), graph, inputs);
  }

  static void expect_same_results(const Graph& copy, const Graph& graph,
                                  const std::vector<Tensor>& inputs) {
    const Machine loaded = on_cpu(copy);
    const Machine original = on_cpu(graph);
    for (int run = 0; run < (graph.variables().empty() ? 1 : 3); ++run) {
      const std::vector<Tensor> actual = loaded.run(inputs);
      const std::vector<Tensor> expected = original.run(inputs);
      ASSERT_EQ(actual.size(), expected.size());
      for (std::size_t i = 0; i < actual.size(); ++i) {
        EXPECT_TRUE(matches(actual[i], to_array(expected[i])))
            << "output " << i << " of run " << run;
      }
    }
  }

  void change_file(const std::function<void(safetensors::Contents&)>& change) const {
    safetensors::Contents file{.metadata = safetensors::Reader(path).metadata()};
    for (const auto& [name, tensor] : load_safetensors(path)) file.tensors.emplace(name, tensor);
    change(file);
    safetensors::write("test", path, file);
  }

  // Its nodes are x, w, their sum and its tanh.
  void save_changed(const std::string& pointer, const Json& value) const {
    const Expr x = input("x", f32, {2, 2});
    const Variable w(tensor(f32, {2, 2}), "w");
    save_graph(path, Graph({x}, {tanh(x + w)}));
    change_file([&](safetensors::Contents& file) {
      Json graph = Json::parse(file.metadata["graph"]);
      graph[Json::json_pointer(pointer)] = value;
      file.metadata["graph"] = graph.dump();
    });
  }

  const std::filesystem::path path = scratch_folder() / "model";
};

// The outputs, and the gradient of the sum of their squares for each float or complex input.
Graph with_gradients(const Graph& graph) {
  const auto has_gradient = [](const Expr& x) { return !is_exact(x.dtype()); };
  Expr loss = zeros({}, f64);
  for (const Expr& y : graph.outputs() | std::views::filter(has_gradient))
    loss += sum(cast(square(abs(y)), f64));
  Exprs xs;
  std::ranges::copy_if(graph.inputs(), std::back_inserter(xs), has_gradient);
  Exprs outputs = graph.outputs();
  for (const Expr& gradient : grad(loss, xs)) outputs.push_back(gradient);
  return {graph.inputs(), outputs};
}

class SavedOpCases : public SavedGraphs, public testing::WithParamInterface<std::string> {};

// The built graph's values and gradients are checked against the reference in tests/ops/.
TEST_P(SavedOpCases, RunAndDifferentiateAsTheyDidBefore) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  std::vector<Tensor> tensors;
  Exprs inputs;
  Exprs outputs;
  for (const OpCase& each : op_cases()) {
    if (each.name != GetParam()) continue;
    for (const Operand& operand : each.operands)
      tensors.push_back(
          to_tensor(random_array(operand.dtype, operand.shape, operand.fill, random)));
    const Exprs own = inputs_for(each.operands);
    inputs.insert(inputs.end(), own.begin(), own.end());
    outputs.push_back(each.build(own));
  }
  const Graph graph(inputs, outputs);
  const Graph differentiated = with_gradients(graph);
  expect_same_results(with_gradients(reloaded(graph)), differentiated, tensors);
  expect_same_runs(differentiated, tensors);
}

INSTANTIATE_TEST_SUITE_P(, SavedOpCases, testing::ValuesIn(case_names()),
                         [](const auto& info) { return info.param; });

TEST_F(SavedGraphs, OfLayersDifferentiateTwiceAsTheyDidBefore) {
  const Random rng(3);
  const nn::Module model(rng);
  nn::Context training(nn::Mode::training, rng);
  nn::Context evaluation(nn::Mode::evaluation, rng);
  const Expr x = input("x", f32, {2, 2, 6, 6});
  const Expr y = nn::Conv2d(model / "conv", 2, 4, 3, {.stride = 2, .padding = 2, .dilation = 2})(x);
  const Graph graph(
      {x},
      {nn::max_pool2d(y, 2, {.padding = 1}), nn::avg_pool2d(x, 3), nn::global_max_pool(y),
       nn::BatchNorm(model / "a", 4)(y, training), nn::BatchNorm(model / "b", 4)(y, evaluation),
       nn::LayerNorm(model / "c", 3)(y), nn::GroupNorm(model / "d", 2, 4)(y),
       nn::attention(x, x, x, {.mask = x > 0, .causal = true}),
       nn::binary_cross_entropy(abs(tanh(x)), abs(sin(x))), nn::leaky_relu(x),
       nn::RMSNorm(model / "e", 3)(y), nn::cross_entropy(reshape(x, {2, -1}), vec<int>({3, 70}))});
  const std::vector<Tensor> inputs = {eval(normal(rng, x.shape()))};
  const Graph once = with_gradients(graph);
  expect_same_results(with_gradients(reloaded(graph)), once, inputs);
  expect_same_results(with_gradients(reloaded(once)), with_gradients(once), inputs);
}

TEST_F(SavedGraphs, KeepLoopsDrawsUpdatesAndCustomOps) {
  expect_same_runs(every_node_graph(), every_node_inputs(), {reversal_op()});
}

TEST_F(SavedGraphs, KeepATrainingStep) {
  const Random rng(3);
  const nn::Module model(rng);
  const nn::Conv2d conv(model / "conv", 1, 2, 3, {.padding = 1});
  const nn::Linear head(model / "head", 8, 3);
  const Expr images = input("images", f32, {2, 1, 4, 4});
  const Expr logits = head(reshape(nn::max_pool2d(relu(conv(images)), 2), {2, -1}));
  const Expr loss = nn::cross_entropy(logits, vec<int>({2, 0}));
  const nn::Adam adam(model.parameters());
  expect_same_runs(Graph({images}, {loss}, adam.step(grad(loss, adam.parameters()))),
                   {eval(normal(rng, {2, 1, 4, 4}))});
}

TEST_F(SavedGraphs, KeepTheUpdatesThatTravelWithAValue) {
  const Variable total(vec({0}), "total");
  const Expr x = input("x", f32, {1});
  const auto counted = [&total](const Expr& u) {
    return with_updates(u * u, {{total, total + u}});
  };
  const Graph loaded = reloaded(Graph({x}, {named(counted(repeat(2, counted(x), counted)), "y")}));
  EXPECT_EQ(loaded.outputs()[0].name(), "y");
  const Expr slope = grad(sum(loaded.outputs()[0]), loaded.inputs()[0]);
  for (const Graph& graph : {loaded, Graph(loaded.inputs(), {slope})}) {
    loaded.variables()[0].assign(vec({0}));
    on_cpu(graph).run({vec({2})});
    EXPECT_EQ(loaded.variables()[0].value().item<double>(), 2 + 4 + 16 + 256);
  }
}

TEST_F(SavedGraphs, KeepNamesAsTheyAre) {
  const Strings names = {"twin",
                         "twin",
                         "",
                         "a \"quote\"\n\\",
                         "__metadata__",
                         "caf\xc3\xa9",
                         "not UTF-8 \xff",
                         std::string("a\0b", 3)};
  Exprs outputs;
  for (const std::string& name : names)
    outputs.push_back(named(Variable(vec<std::size_t>({outputs.size()}), name), "of " + name));
  const Graph loaded = reloaded(Graph({input("unused", c128, {})}, outputs));
  ASSERT_EQ(loaded.variables().size(), names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    EXPECT_EQ(loaded.variables()[i].name(), names[i]);
    EXPECT_EQ(loaded.variables()[i].value().item<std::size_t>(), i);
    EXPECT_EQ(loaded.outputs()[i].name(), "of " + names[i]);
  }
  EXPECT_EQ(loaded.inputs().at(0).name(), "unused");
}

TEST_F(SavedGraphs, AreCheckpointsTooAndShareNoVariableWithTheOriginal) {
  const Variable w(vec({1, 2}), "w");
  on_cpu(reloaded(Graph({}, {}, {{w, w + 1}}))).run();
  EXPECT_EQ(w.value().to_vector<double>(), (Doubles{1, 2}));
  EXPECT_EQ(load_safetensors(path).at("w").to_vector<double>(), (Doubles{1, 2}));
}

TEST_F(SavedGraphs, CanBeDifferentiatedWhereTheFileHoldsTheRule) {
  const Expr x = input("x", f32, {});
  const Expr straight = with_derivative(
      round(x), {x}, [](const auto&, const Expr&, const Expr& g) { return Exprs{g}; });
  const Graph loaded =
      reloaded(Graph({x}, {repeat(2, x, [](const Expr& u) { return u * u; }), straight}));
  EXPECT_EQ(on_cpu(Graph(loaded.inputs(), {grad(loaded.outputs()[0], loaded.inputs()[0])}))
                .run({2})[0]
                .item<double>(),
            32);
  EXPECT_ERROR(Error, "take the gradient before save_graph",
               grad(loaded.outputs()[1], loaded.inputs()[0]));
}

TEST_F(SavedGraphs, MayBeDeep) {
  const Expr x = input("x", f32, {});
  Expr y = x;
  for (int i = 0; i < 30000; ++i) y = y + 1;
  EXPECT_EQ(on_cpu(reloaded(Graph({x}, {y}))).run({0})[0].item<double>(), 30000);
}

// These two files are never written again. The results are from before the graph was saved.
TEST(SavedGraphOfVersion1, StillOpensAndGivesItsResults) {
  const Machine machine = on_cpu(load_graph("tests/io/version1.safetensors", {reversal_op()}));
  const auto stored = load_safetensors("tests/io/version1_results.safetensors");
  const std::vector<Tensor> inputs = {stored.at("x"), stored.at("count")};
  std::size_t compared = 0;
  for (int run = 0; run < 2; ++run) {
    int number = 0;
    for (const Tensor& result : machine.run(inputs)) {
      const std::string name = std::to_string(run) + "." + std::to_string(number++);
      EXPECT_TRUE(matches(result, to_array(stored.at(name)), {.ulps = 64, .scale = 1})) << name;
      ++compared;
    }
  }
  EXPECT_EQ(compared + inputs.size(), stored.size());
}

// The nodes of windows(x, 2, {.padding = 1}), as version 1 wrote them: with no derivative.
TEST_F(SavedGraphs, OfVersion1DifferentiateThroughWindows) {
  save_graph(path, Graph({}, {}));
  change_file([](safetensors::Contents& file) {
    file.metadata["version"] = "1";
    file.metadata["graph"] = R"({"inputs": [0], "outputs": [2], "updates": [], "nodes": [
      {"op": "input", "dtype": "f32", "shape": [3], "operands": [], "name": "x"},
      {"op": "window", "dtype": "f32", "shape": [4, 2], "operands": [0], "fill": "00000000",
       "coordinates": [{"offset": -1, "strides": [1, 1]}]},
      {"op": "derived", "dtype": "f32", "shape": [4, 2], "operands": [1, 0], "caller": "windows"}]})";
  });
  EXPECT_EQ(on_cpu(with_gradients(load_graph(path))).run({vec({1, 2, 3})})[1].to_vector<double>(),
            (Doubles{4, 8, 12}));
}

// Whatever number stands in a field, the file is refused, or it runs and has a gradient.
TEST_F(SavedGraphs, WithAnyOneNumberChangedAreRefusedOrSound) {
  const Expr x = input("x", f32, {1, 2, 4});
  const Expr rows = transpose(concat({slice(cumsum(x, 2), 2, 3, 0, -2), x}, 2), {1, 0, 2});
  save_graph(path, Graph({x}, {nn::max_pool1d(pad(rows, {{0, 1}}), 2), top_k(x, 2).values,
                               nn::conv1d(x, x, {}, {.padding = 1}), max(shift(x, 1), 1)}));
  const Json graph = Json::parse(safetensors::Reader(path).metadata().at("graph"));
  const Json fields = graph.flatten();
  std::map<bool, int> opened;
  for (const auto& [pointer, value] : fields.items()) {
    if (!value.is_number() || pointer.starts_with("/nodes/0/")) continue;
    for (const std::int64_t number : {std::int64_t{0}, value.get<std::int64_t>() + 1, INT64_MAX}) {
      Json changed = graph;
      changed[Json::json_pointer(pointer)] = number;
      const std::string header =
          Json{{"__metadata__",
                {{"format", "muricea.graph"}, {"version", "2"}, {"graph", changed.dump()}}}}
              .dump();
      const std::uint64_t size = header.size();
      std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(&size), sizeof size)
          << header;
      std::optional<Graph> loaded;
      static_cast<void>(throws<FileError>([&] { loaded = load_graph(path); }, ""));
      ++opened[loaded.has_value()];
      if (!loaded) {
        EXPECT_ERROR(FileError, "load_graph", load_graph(path)) << pointer << " = " << number;
        continue;
      }
      EXPECT_NO_THROW(on_cpu(with_gradients(*loaded)).run({tensor(f32, x.shape())}))
          << pointer << " = " << number;
    }
  }
  EXPECT_GT(opened[true], 0);
  EXPECT_GT(opened[false], 0);
}

TEST_F(SavedGraphs, AreNotWrittenIfTheyCouldNotBeRead) {
  std::function<Expr(const Expr&)> body = [](const Expr& u) { return u + 1; };
  for (int depth = 0; depth < 33; ++depth)
    body = [body](const Expr& u) { return repeat(2, u, body); };
  EXPECT_ERROR(FileError, "its loops are nested more than 32 deep",
               save_graph(path, Graph({}, {body(ones({}))})));
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(SavedGraphs, SayWhichCustomOpTheyNeed) {
  EXPECT_ERROR(FileError, "it needs the custom op \"reversal\"", reloaded(every_node_graph()));
}

TEST_F(SavedGraphs, OfALaterVersionOrOfNoGraphAreRefused) {
  save_graph(path, Graph({}, {ones({})}));
  change_file([](safetensors::Contents& file) { file.metadata["version"] = "3"; });
  EXPECT_ERROR(FileError, "it is of version 3 of the format", load_graph(path));
  change_file([](safetensors::Contents& file) { file.metadata["version"] = "1.0"; });
  EXPECT_ERROR(FileError, "its version, \"1.0\"", load_graph(path));
  save_safetensors(path, {{"w", vec({1})}});
  EXPECT_ERROR(FileError, "it holds tensors but no graph", load_graph(path));
}

TEST_F(SavedGraphs, ThatAreDamagedNameTheNodeAndTheFault) {
  const std::vector<std::tuple<std::string, Json, std::string>> faults = {
      {"/nodes/0/shape", {2, 3}, "its node 2: add: x f32[2,3] and w f32[2,2]"},
      {"/nodes/0/shape", {-1}, "its node 0: its \"shape\""},
      {"/nodes/0/dtype", "f8", "its \"dtype\", f8, is unknown"},
      {"/nodes/1/shape", {4, 4}, "its tensor is f32[2,2], and not f32[4,4]"},
      {"/nodes/1/tensor", "v", "its tensor v is missing"},
      {"/nodes/2/operands",
       {0, 3},
       "its node 2: its \"operands\" has to hold whole numbers from 0 to 1"},
      {"/nodes/2/operands", {0}, "it takes 2 operands"},
      {"/nodes/3/shape", {4}, "it says f32[4], and this elementwise gives f32[2,2]"},
      {"/nodes/3/op", "system", "its \"op\", system, is unknown"},
      {"/nodes/2",
       {{"op", "variable"}, {"dtype", "f32"}, {"shape", {2, 2}}, {"tensor", "w"}},
       "its tensor is another Variable's"},
      {"/nodes", std::vector(500'001, Json::object()), "it has more than 500000 nodes"},
      {"/inputs", Json::parse(std::string(40, '[') + std::string(40, ']')),
       "its graph is nested more than 32 deep"},
      {"/nodes/3", 7, "in place of a JSON object"},
      {"/inputs", Json::array(), "x"},
      {"/updates/0", {{"variable", 0}, {"value", 3}}, "it updates a node that is no Variable"},
  };
  for (const auto& [pointer, value, message] : faults) {
    save_changed(pointer, value);
    EXPECT_ERROR(FileError, message, load_graph(path)) << pointer;
  }
}

TEST_F(SavedGraphs, CutShortAnywhereAreRefused) {
  save_changed("/unknown", "fields are ignored");
  EXPECT_EQ(load_graph(path).outputs().size(), 1);
  const std::string whole = read_file(path);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    std::ofstream(path, std::ios::binary) << whole.substr(0, size);
    EXPECT_ERROR(FileError, "load_graph", load_graph(path)) << size;
  }
}

}  // namespace
}  // namespace muricea::test
