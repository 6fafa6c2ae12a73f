#include "muricea/models/llama_folder.h"

#include <string>
#include <utility>

#include "muricea/models/text/json_file.h"

namespace models {
namespace {

namespace mu = muricea;

std::int64_t size_in(const Json& settings, const std::string& key,
                     std::optional<std::int64_t> otherwise = std::nullopt) {
  if (otherwise && field(settings, key).is_null()) return *otherwise;
  const Json& size = field(settings, key);
  if (!size.is_number_integer() || size < 1 || size > INT32_MAX)
    throw mu::FileError(key + " is " + size.dump() + ", and has to be a positive integer");
  return size;
}

// transformers 5 has all of these in one place, and earlier versions in two.
void read_rope(const Json& settings, LlamaConfig& config) {
  const Json& rope =
      field(settings, settings.contains("rope_parameters") ? "rope_parameters" : "rope_scaling");
  config.rope_base = value_or(rope, "rope_theta", value_or(settings, "rope_theta", 10000.0));
  if (!(config.rope_base > 0)) refuse_setting("rope_theta", config.rope_base);
  require_setting(settings, "partial_rotary_factor", 1);
  require_setting(rope, "partial_rotary_factor", 1);
  const auto type = value_or(rope, "rope_type", value_or<std::string>(rope, "type", "default"));
  if (type == "default") return;
  if (type != "llama3") refuse_setting("rope_type", type);
  config.rope_scaling = {rope.at("factor"), rope.at("original_max_position_embeddings"),
                         rope.at("low_freq_factor"), rope.at("high_freq_factor")};
}

LlamaConfig config_from(const Json& settings) {
  const Json& type = field(settings, "model_type");
  if (type != "llama" && type != "qwen2" && type != "mistral")
    throw mu::FileError("model_type " + type.dump() +
                        " is not supported; llama, qwen2 and mistral are");
  require_setting(settings, "hidden_act", "silu");
  for (const char* key : {"attention_bias", "mlp_bias", "use_sliding_window", "rope_interleaved"})
    require_setting(settings, key, false);
  require_setting(settings, "quantization_config", nullptr);

  LlamaConfig config = {};
  config.layers = size_in(settings, "num_hidden_layers");
  config.width = size_in(settings, "hidden_size");
  config.heads = size_in(settings, "num_attention_heads");
  config.kv_heads = size_in(settings, "num_key_value_heads", config.heads);
  config.head_width = size_in(settings, "head_dim", config.width / config.heads);
  config.hidden = size_in(settings, "intermediate_size");
  config.tokens = size_in(settings, "vocab_size");
  config.eps = value_or(settings, "rms_norm_eps", 1e-6);
  config.has_qkv_bias = type == "qwen2";
  config.ties_words = value_or(settings, "tie_word_embeddings", false);
  if (type == "mistral" && !field(settings, "sliding_window").is_null())
    config.window = size_in(settings, "sliding_window");
  read_rope(settings, config);
  return config;
}

mu::DType dtype_from(const Json& settings) {
  const auto name = value_or(settings, "dtype", value_or<std::string>(settings, "torch_dtype", ""));
  if (name == "bfloat16") return mu::bf16;
  return name == "float16" ? mu::f16 : mu::f32;
}

void add_end_tokens(const Json& settings, std::vector<std::int64_t>& tokens) {
  // A number iterates as a list of one, and null as an empty one.
  for (const Json& token : field(settings, "eos_token_id")) tokens.push_back(token);
}

// The model has one matrix for q, k and v, and one for the gate and its operand. The file has each.
std::vector<std::string> stored_names(const std::string& name) {
  using Parts = std::vector<std::string>;
  for (const auto& [joined, parts] :
       {std::pair<std::string, Parts>{"qkv", {"q", "k", "v"}}, {"gate_up", {"gate", "up"}}}) {
    const std::size_t place = name.find(joined);
    if (place == std::string::npos) continue;
    Parts names = parts;
    for (std::string& part : names) part = std::string(name).replace(place, joined.size(), part);
    return names;
  }
  return {name};
}

mu::Tensor read_weight(const std::filesystem::path& file, const std::string& name,
                       const mu::TensorType& type) {
  std::vector<mu::Expr> parts;
  std::int64_t rows = 0;
  std::string found;
  for (const std::string& stored : stored_names(name)) {
    mu::Tensor part = mu::load_safetensors(file, stored);
    if (mu::TensorType{part.dtype(), part.shape()} == type && stored == name) return part;
    mu::Shape shape = part.shape();
    found += (found.empty() ? "" : ", ") + stored + " of " + to_string(shape);
    rows += shape.empty() ? 0 : std::exchange(shape[0], type.shape[0]);
    if (shape == type.shape) parts.push_back(mu::cast(part, type.dtype));
  }
  if (rows != type.shape[0] || parts.size() != stored_names(name).size()) {
    throw mu::FileError(file.string() + " does not fit config.json, by which " + name + " is " +
                        to_string(type.shape) + ". It has " + found);
  }
  return mu::eval(mu::concat(parts), {.placement = mu::Placement::cpu});
}

bool holds(const std::filesystem::path& file, const std::string& name) try {
  mu::load_safetensors(file, name);
  return true;
} catch (const mu::FileError&) {
  return false;
}

}  // namespace

LlamaFolder::LlamaFolder(std::filesystem::path folder) : path(std::move(folder)) {
  read_json(path / "config.json", [this](const Json& settings) {
    config = config_from(settings);
    stored_dtype = dtype_from(settings);
    most_positions = size_in(settings, "max_position_embeddings");
    add_end_tokens(settings, end_tokens);
  });
  if (const auto file = path / "generation_config.json"; std::filesystem::exists(file))
    read_json(file, [this](const Json& settings) { add_end_tokens(settings, end_tokens); });
}

Llama LlamaFolder::load(mu::DType dtype, std::optional<int> bits) const {
  const auto index = path / "model.safetensors.index.json";
  const auto file = std::filesystem::exists(index) ? index : path / "model.safetensors";
  const mu::nn::Module module(mu::Random(0), dtype);
  Llama model(config, module, [&](const std::string& name, const mu::Shape& shape) -> mu::Expr {
    const mu::Tensor weight = read_weight(file, name, {dtype, shape});
    if (!bits || shape.rank() != 2) return weight;
    // Errors in the output layer go straight into the logits, so it keeps 8 bits.
    const bool is_output =
        name == (config.ties_words ? "model.embed_tokens.weight" : "lm_head.weight");
    return mu::nn::quantize(weight, {.bits = is_output ? 8 : *bits});
  });
  mu::Checkpoint(module.variables()).load(file);
  const std::string layers = std::to_string(config.layers);
  if (holds(file, "model.layers." + layers + ".input_layernorm.weight"))
    throw mu::FileError(file.string() + " has more than the " + layers + " layers of config.json");
  return model;
}

}  // namespace models
