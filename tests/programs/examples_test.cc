#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <sstream>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

TEST(Quickstart, IsInTheReadmeWithItsOutput) {
  const std::string readme = read_file("README.md");
  EXPECT_TRUE(contains(readme, read_file("examples/quickstart.cc")));
  // The last digits, and the lines below the table, depend on the machine.
  const std::string output = shell("examples/quickstart").output;
  for (const std::string& text : {readme, output})
    EXPECT_TRUE(contains(text, "f32[2,2]\n[[0.368836"));
  const std::size_t table = output.find('#');
  EXPECT_TRUE(contains(readme, output.substr(table, output.find("\n\n", table) - table)));
}

TEST(Quickstart, RunsOnAProcessorWithoutAvx) {
  if (shell("[ $(uname -m) = x86_64 ] && command -v qemu-x86_64").status != 0)
    GTEST_SKIP() << "no qemu-x86_64";
  const Outcome outcome = shell("qemu-x86_64 -cpu qemu64 examples/quickstart");
  EXPECT_TRUE(ends_with_status(outcome, 0, "cpu (baseline"));
  EXPECT_TRUE(contains(outcome.output, "[[0.368836"));
}

TEST(CustomOpExample, ShowsTheFallback) {
  const Outcome outcome = shell("examples/custom_op");
  EXPECT_TRUE(ends_with_status(outcome, 0, "[[ 1,  3,  9, 19],\n [ 3,  9, 33, 51]]"));
  EXPECT_TRUE(contains(outcome.output, "fallback: "));
}

TEST(OutOfCore, ChecksEachWayOfMultiplying) {
  const Outcome outcome = shell("examples/out_of_core --size 600 --depth 333 --limit 2");
  for (const char* row : {"\nmatmul ", "\ngemm ", "\ncuBLAS-XT "})
    EXPECT_TRUE(ends_with_status(outcome, 0, row));
  EXPECT_TRUE(ends_with_status(shell("examples/out_of_core --limit 0"), 2, "--limit"));
}

TEST(TransfersExample, TimesEachKindOfMemoryOrSaysWhyNot) {
  EXPECT_TRUE(ends_with_status(shell("examples/transfers --size 9"), 0,
                               cuda_available() ? "pageable, staged" : "There is no GPU"));
}

class NearestOnOwnData : public testing::Test {
 protected:
  void SetUp() override {
    // So far from the origin that f32 distances would cancel to nothing.
    save_npy(folder / "points.npy", tensor<float>({3, 2}, {1e6, 0, 1e6 + 2, 0, 1e6, 4}));
    save_npy(folder / "labels.npy", vec<int>({7, 8, 9}));
    save_npy(folder / "queries.npy", tensor<float>({2, 2}, {1e6 + 1.25, 0, 1e6, 3}));
  }

  Outcome nearest(const std::string& flags) const {
    return shell("\"$root/examples/nearest\" --points points.npy --labels=labels.npy " + flags,
                 folder);
  }

  const std::filesystem::path folder = scratch_folder();
};

TEST_F(NearestOnOwnData, SavesTheLabelsAndScoresThem) {
  save_npy(folder / "answers.npy", tensor<double>({2, 1}, {8, 7}));
  EXPECT_TRUE(ends_with_status(
      nearest("--queries queries.npy --answers answers.npy --output out.npy"), 0, "1 of 2 right"));
  EXPECT_TRUE(matches(load_npy(folder / "out.npy"), {i32, {2}, {8, 9}}));
}

TEST_F(NearestOnOwnData, TellsNeighboursApartInClustersThatAreFarApart) {
  save_npy(folder / "points.npy", vec<std::int16_t>({0, 1, 20000, 20001}));
  save_npy(folder / "labels.npy", vec<int>({0, 1, 2, 3}));
  EXPECT_TRUE(
      ends_with_status(nearest("--queries points.npy --answers labels.npy"), 0, "4 of 4 right"));
}

TEST_F(NearestOnOwnData, SaysWhatIsWrong) {
  EXPECT_TRUE(ends_with_status(nearest(""), 2, "--points requires --queries"));
  EXPECT_TRUE(ends_with_status(nearest("--queries"), 2, "--queries: 1 required FILE missing"));
  EXPECT_TRUE(
      ends_with_status(nearest("--queries points.npy --querys"), 2, "not expected: --querys"));
  EXPECT_TRUE(ends_with_status(nearest("--queries none.npy"), 1, "none.npy: No such file"));
  EXPECT_TRUE(ends_with_status(nearest("--queries labels.npy"), 1, "the same number of values"));
  save_npy(folder / "nan.npy", tensor<float>({1, 2}, {0, NAN}));
  EXPECT_TRUE(ends_with_status(nearest("--queries nan.npy"), 1, "the queries hold a NaN"));
  save_npy(folder / "labels.npy", vec<int>({7, 8}));
  EXPECT_TRUE(ends_with_status(nearest("--queries queries.npy"), 1, "not one for each of 3 rows"));
}

TEST(Nearest, SaysHowToGetMissingDataAndNamesADamagedFile) {
  const std::filesystem::path folder = scratch_folder();
  const std::string command = "\"$root/examples/nearest\" --data .";
  EXPECT_TRUE(ends_with_status(shell(command, folder), 1, "apt install dataset-fashion-mnist"));
  std::ofstream(folder / "train-images-idx3-ubyte.gz") << "<html>Not found</html>";
  EXPECT_TRUE(
      ends_with_status(shell(command, folder), 1, "train-images-idx3-ubyte.gz is not an IDX file"));
  EXPECT_TRUE(ends_with_status(shell("examples/nearest --help"), 0, "--data DIR"));
}

TEST(Greeks, AreTheTextbooksAndMonteCarloAgrees) {
  const Outcome outcome = shell("examples/greeks --paths 100000");
  std::istringstream rows(outcome.output.substr(outcome.output.find('\n')));
  std::map<std::string, double> exact;
  std::string name;
  for (double simulated = 0, error = 0; rows >> name >> exact[name] >> simulated >> error;) {
    EXPECT_NEAR(simulated, exact[name], 4 * error) << name;
    if (name != "volga") {
      EXPECT_LT(error, std::abs(exact[name]) / 10) << name;
    }
  }
  // With d1 = 0.35 and d2 = 0.15: vanna is -vega d2 / 20, and volga is vega d1 d2 / 0.2.
  const std::map<std::string, double> known = {{"price", 10.4505835722}, {"delta", 0.6368306512},
                                               {"gamma", 0.0187620173},  {"vega", 37.5240346917},
                                               {"rho", 53.2324815454},   {"theta", -6.4140275464},
                                               {"vanna", -0.2814302602}, {"volga", 9.8500591066}};
  EXPECT_EQ(exact, known);
  EXPECT_TRUE(ends_with_status(shell("examples/greeks --years 0"), 2,
                               "--years: \"0\" is not a number above 0"));
  EXPECT_TRUE(ends_with_status(shell("examples/greeks --paths 1e6"), 2,
                               "--paths: \"1e6\" is not a whole number"));
  EXPECT_TRUE(ends_with_status(shell("examples/greeks --rate nan"), 2, "is not a finite number"));
}

TEST(Flags, ReadLeadingZerosAsDecimalAndTakeTheLastValue) {
  const auto output = [](const std::string& flags) {
    const Outcome outcome = shell("examples/greeks --paths 100 " + flags);
    EXPECT_EQ(outcome.status, 0) << outcome.output;
    return outcome.output;
  };
  EXPECT_EQ(output("--seed 8 --seed=010"), output("--seed 10"));
  EXPECT_NE(output("--seed 8"), output("--seed 10"));
}

TEST(Bench, ChecksAndPrintsAJsonLineForEachWorkload) {
  const Outcome outcome =
      shell("bench/bench --device cpu --only tiny,softmax,greeks,mlp_step,heat2d,hist_10");
  EXPECT_TRUE(ends_with_status(outcome, 0, R"({"workload": "softmax", "peer": "muricea", "ms": )"));
  EXPECT_EQ(std::ranges::count(outcome.output, '\n'), 6);
  EXPECT_TRUE(
      ends_with_status(shell("bench/bench --device cpu --only tinny"), 2, "no workload \"tinny\""));
}

TEST(Bench, TheTransformersAgreeWithTheirReferences) {
  const Outcome outcome = shell(
      "bench/bench --device cpu --small --only "
      "attention_fwd,attention_bwd,gelu_layer_gpt2,llm_prefill_1b,"
      "llm_decode_1b_4bit,llm_decode_1b_batch8,gpt2_step");
  EXPECT_TRUE(ends_with_status(outcome, 0, R"({"workload": "gpt2_step", "peer": "muricea", "ms")"));
  EXPECT_EQ(std::ranges::count(outcome.output, '\n'), 7);
}

TEST(Bench, TheConvolutionalNetworksAgreeWithTheirReferences) {
  const Outcome outcome = shell(
      "bench/bench --device cpu --small --only resnet50_b32,mobilenet_block,resnet50_step,unet3d");
  EXPECT_TRUE(ends_with_status(outcome, 0, R"({"workload": "unet3d", "peer": "muricea", "ms")"));
  EXPECT_EQ(std::ranges::count(outcome.output, '\n'), 4);
}

TEST(Bench, TheScientificProgramsAgreeWithTheirReferencesAndWithJax) {
  const Outcome outcome = shell(
      "bench/bench --device cpu --small --only nbody,nbody_soa,kmeans,segment_sum,segment_bincount,"
      "spmv_coo,sort,top_k,cumsum,bmm4x4,permute4d,col_mean_var,wave3d,cg_poisson,cg_while,"
      "trajectory,mandelbrot,rk4_grad,mc_grad");
  // bench/science.py prints this checksum for cg_poisson.
  EXPECT_TRUE(ends_with_status(outcome, 0, R"("check": 9.0535)"));
  EXPECT_EQ(std::ranges::count(outcome.output, '\n'), 19);
}

}  // namespace
}  // namespace muricea::test
