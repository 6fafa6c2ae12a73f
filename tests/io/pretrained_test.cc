// Weights that other programs wrote: what loads, and what would load wrongly.
#include <cmath>

#include "muricea/tests/io/written_by_hand.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

class Pretrained : public testing::Test {
 protected:
  void write_index(const std::string& weight_map) const {
    save_text(index, "{\n  \"metadata\": {\"total_size\": 8},\n  \"weight_map\": {" + weight_map +
                         "}\n}\n");
  }

  void write_shards() const {
    save_safetensors(folder / "1.safetensors", {{"fc.weight", tensor<float>({1, 1}, {2})}});
    save_safetensors(folder / "2.safetensors", {{"fc.bias", vec({3})}});
    write_index(R"("fc.weight": "1.safetensors", "fc.bias": "2.safetensors")");
  }

  const std::filesystem::path folder = scratch_folder();
  const std::filesystem::path path = folder / "model.safetensors";
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  const Variable weight{tensor(f32, {1, 1}), "fc.weight"};
  const Variable bias{tensor(f32, {1}), "fc.bias"};
  const Tensor five = tensor<float>({1, 1}, {5});
};

TEST_F(Pretrained, ShardsLoadByTheirIndex) {
  write_shards();
  // In Hugging Face's cache, each file is a link into another folder.
  const std::filesystem::path blob = scratch_folder() / "blob";
  std::filesystem::rename(folder / "2.safetensors", blob);
  std::filesystem::create_symlink(blob, folder / "2.safetensors");
  Checkpoint({weight, bias}).load(index);
  EXPECT_EQ(weight.value().item<int>(), 2);
  EXPECT_EQ(bias.value().item<int>(), 3);
  EXPECT_ERROR(FileError, "an index of shards", Checkpoint({weight, bias}).save(index));
  const auto tensors = load_safetensors(index);
  EXPECT_EQ(tensors.size(), 2);
  EXPECT_EQ(tensors.at("fc.bias").item<int>(), 3);
  EXPECT_ERROR(FileError, "has fc.bias beside fc.weight", Checkpoint({weight}).load(index));
}

TEST_F(Pretrained, OneTensorLoadsByItsName) {
  write_shards();
  EXPECT_EQ(load_safetensors(index, "fc.bias").item<int>(), 3);
  EXPECT_EQ(load_safetensors(folder / "1.safetensors", "fc.weight").item<int>(), 2);
  EXPECT_ERROR(FileError, "it has no fc.scale", load_safetensors(index, "fc.scale"));
}

TEST_F(Pretrained, AnIndexThatIsWrongNamesTheShardAndChangesNothing) {
  write_shards();
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"3.safetensors", "3.safetensors: No such file"},
      {"1.safetensors", "it puts fc.bias in 1.safetensors, which has no such tensor"},
      {"../2.safetensors", "is not inside the index's folder"},
      {(folder / "2.safetensors").string(), "is not inside the index's folder"},
      {index.filename().string(), "it is JSON, and not a safetensors file"}};
  for (const auto& fault : faults) {
    write_index(R"("fc.weight": "1.safetensors", "fc.bias": ")" + fault.first + '"');
    EXPECT_ERROR(FileError, fault.second, Checkpoint({weight, bias}).load(index));
  }
  EXPECT_EQ(weight.value().item<int>(), 0);
  save_text(path, R"({"model_type": "bert"})");
  EXPECT_ERROR(FileError, "not an index of shards", load_safetensors(path));
}

TEST_F(Pretrained, TiedWeightsLoadUnderEitherNameOrBoth) {
  save_text(path, with_header(R"({"__metadata__":{"format":"pt","head.weight":"fc.weight"},)" +
                                  entry("fc.weight", "F8_E4M3", "[1,1]", "[0,1]") + "}",
                              "\x40"));
  const Variable head(tensor(f32, {1, 1}), "head.weight");
  for (const auto& variables :
       {std::vector{weight}, std::vector{head}, std::vector{weight, head}}) {
    for (const Variable& each : variables) each.assign(five);
    Checkpoint(variables).load(path);
    for (const Variable& each : variables) EXPECT_EQ(each.value().item<int>(), 2);
  }
  const auto tensors = load_safetensors(path);
  EXPECT_EQ(tensors.size(), 2);
  EXPECT_EQ(tensors.at("head.weight").data(), tensors.at("fc.weight").data());
}

TEST_F(Pretrained, AnEightBitWeightIsRefusedWithoutItsScale) {
  save_text(path, with_header("{" + entry("fc.weight", "F8_E4M3", "[1,1]", "[0,1]") + "," +
                                  entry("fc.weight_scale", "F8_E8M0", "[]", "[1,2]") + "}",
                              "\x40\x7d"));
  EXPECT_ERROR(FileError, "has fc.weight_scale beside fc.weight", Checkpoint({weight}).load(path));
  EXPECT_EQ(weight.value().item<int>(), 0);
  const Variable scale(tensor(f32, {}), "fc.weight_scale");
  Checkpoint({weight, scale}).load(path);
  EXPECT_EQ(eval(weight * scale).item<double>(), 0.5);
}

TEST_F(Pretrained, AFloatBesideAWeightIsRefusedUnlessThatIsWaived) {
  for (const std::string name : {"fc.bias", "fc.weight_scale_inv", "fc.scales", "fc.running_mean",
                                 "fc.weight.absmax", "fc.weight.SCB", "fc.weight_quantizer._amax",
                                 "fc.lora_A.weight", "fc.lora_A.default.weight", "fc.gain"}) {
    weight.assign(tensor(f32, {1, 1}));
    const std::map<std::string, Tensor> tensors = {{"fc.weight", five}, {name, vec({1})}};
    save_safetensors(path, tensors);
    EXPECT_ERROR(FileError, name, Checkpoint({weight}).load(path));
    EXPECT_ERROR(Error, name, Checkpoint({weight}).assign(tensors));
    EXPECT_EQ(weight.value().item<int>(), 0);
    Checkpoint({weight}).load(path, {.ignore_unclaimed = true});
    EXPECT_EQ(weight.value().item<int>(), 5);
  }
  EXPECT_ERROR(
      Error, "has fc.lora_A.weight beside fc.weight",
      Checkpoint({Variable(five, "fc.bias"), weight})
          .assign({{"fc.bias", five}, {"fc.weight", five}, {"fc.lora_A.weight", vec({1})}}));
  EXPECT_ERROR(Error, "has bias beside weight",
               Checkpoint({Variable(five, "weight")}).assign({{"weight", five}, {"bias", five}}));
  EXPECT_ERROR(Error, "has w_scale beside w",
               Checkpoint({Variable(five, "w")}).assign({{"w", five}, {"w_scale", five}}));
}

TEST_F(Pretrained, OtherNamesAreIgnored) {
  std::map<std::string, Tensor> tensors = {{"fc.weight", five}, {"fc.position_ids", vec<int>({1})}};
  for (const char* name : {"fc2.bias", "fc.upscale.weight", "loss", "logit_scale", "pooler.fc.bias",
                           "optimizer.fc.weight.master", "optimizer.fc.weight.exp_avg"})
    tensors[name] = five;
  Checkpoint({weight}).assign(tensors);
  EXPECT_EQ(weight.value().item<int>(), 5);

  save_text(path, with_header("{" + entry("fc.weight", "F8_E4M3", "[1,1]", "[0,1]") + "," +
                                  entry("other", "Q3", "[8]", "[1,2]") + "}",
                              "\x40\x7d"));
  Checkpoint({weight}).load(path);
  EXPECT_EQ(weight.value().item<int>(), 2);
}

TEST_F(Pretrained, AnOptimiserTakesWhatItNeedsOfAnothersState) {
  const Variable narrow(cast(five, bf16), "fc.weight");
  Checkpoint({narrow})
      .add(nn::RMSProp({narrow}, {.learning_rate = 0.25, .momentum = 0.9}).state())
      .save(path);
  for (const nn::Optimizer& other : std::vector<nn::Optimizer>{
           nn::RMSProp({weight}), nn::SGD({weight}), nn::SGD({weight}, {.momentum = 0.9})}) {
    Checkpoint({weight}).add(other.state()).load(path);
    EXPECT_EQ(other.learning_rate().value().item<double>(), 0.25);
  }
  EXPECT_EQ(weight.value().item<int>(), 5);
}

TEST_F(Pretrained, AValueThatOverflowsIsRefusedByName) {
  struct Conversion {
    DType from;
    DType to;
    double largest;
    double too_large;
  };
  for (const Conversion& each : {Conversion{f32, f16, 65504, 1e5},
                                 {f32, f16, -65504, -65520},
                                 {bf16, f16, 65280, 65536},
                                 {f32, bf16, 0x1.fep127, 0x1.ffp127},
                                 {f64, f32, 0x1.fffffep127, 1e39}}) {
    // The last value lies beyond the first chunk that is converted.
    Doubles numbers(70'000, each.largest);
    numbers[0] = -INFINITY;
    const auto stored = [&] { return eval(cast(vec<double>(numbers), each.from)); };
    const Variable w(tensor(each.to, {numbers.size()}), "w");
    save_safetensors(path, {{"w", stored()}});
    Checkpoint({w}).load(path);
    const Doubles before = numbers;
    numbers.back() = each.too_large;
    save_safetensors(path, {{"w", stored()}});
    const std::string message = "the Variable w " + to_string(each.to) + "[70000], which overflows";
    EXPECT_ERROR(TypeError, message, Checkpoint({w}).load(path));
    EXPECT_ERROR(TypeError, message, Checkpoint({w}).assign({{"w", stored()}}));
    EXPECT_TRUE(w.value().to_vector<double>() == before);
  }
}

}  // namespace
}  // namespace muricea::test
