// Layers and optimisers against the values that pytorch_values.py has from PyTorch.
#include <map>
#include <set>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

using Exprs = std::vector<Expr>;
using Tensors = std::map<std::string, Tensor>;
using Variables = std::vector<Variable>;

const Tensors& pytorch_values() {
  static const Tensors kAll = load_safetensors("tests/nn/pytorch_values.safetensors");
  return kAll;
}

template <class Cases>
std::set<std::string> names_of(const Cases& cases) {
  std::set<std::string> names;
  for (const auto& each : cases) names.insert(each.first);
  return names;
}

class AsPyTorch : public OnTargetsByName {
 protected:
  static Tensors group(const std::string& group) {
    const std::string prefix = name() + "/" + group + "/";
    Tensors found;
    for (const auto& [key, tensor] : pytorch_values()) {
      if (key.starts_with(prefix)) found[key.substr(prefix.size())] = tensor;
    }
    return found;
  }

  void SetUp() override {
    OnTargetsByName::SetUp();
    for (const auto& [number, given] : group("inputs")) {
      inputs.push_back(input(number, given.dtype(), given.shape()));
      arguments.push_back(given);
    }
  }

  static void expect_close(const Tensor& found, const Tensor& expected, const std::string& what) {
    EXPECT_TRUE(matches(found, to_array(expected), {.ulps = 1000, .scale = 1})) << what;
  }

  void expect_state_after() const {
    const Tensors after = group("after");
    EXPECT_EQ(model.variables().size(), after.size());
    for (const Variable& each : model.variables()) {
      expect_close(each.value(), after.at(each.name()), each.name());
    }
  }

  const nn::Module model{Random(0), f64};
  Exprs inputs;
  std::vector<Tensor> arguments;
};

using Layer = std::function<Expr(const nn::Module&, nn::Context&, const Exprs&)>;

#define LAYER(name, ...)                                                                  \
  {#name, []([[maybe_unused]] const nn::Module& m, [[maybe_unused]] nn::Context& context, \
             const Exprs& x) { return __VA_ARGS__; }}

Expr two_lstm_steps(const nn::LSTMCell& cell, const Exprs& x) {
  const nn::LSTMCell::State last = cell(x[1], cell(x[0]));
  return stack({last.h, last.c});
}

Expr two_gru_steps(const nn::GRUCell& cell, const Exprs& x) { return cell(x[1], cell(x[0])); }

Expr in_one_line(const nn::LSTM::Result& y) {
  return concat({reshape(y.output, -1), reshape(y.state.h, -1), reshape(y.state.c, -1)});
}
Expr in_one_line(const nn::GRU::Result& y) {
  return concat({reshape(y.output, -1), reshape(y.state, -1)});
}

Expr ctc_of_logits(const Exprs& x, std::int64_t blank, nn::Reduction reduction) {
  return nn::ctc_loss(log_softmax(x[0]), x[1], x[2], x[3], {blank, reduction, true});
}

Expr applied_twice(const nn::BatchNorm& norm, const Expr& x, nn::Context& context) {
  return norm(tanh(norm(x, context)), context);
}

Expr evaluated(const nn::BatchNorm& norm, const Expr& x) {
  nn::Context evaluation;
  return norm(x, evaluation);
}

const std::map<std::string, Layer> kLayers = {
    LAYER(linear, nn::Linear(m, 4, 3)(x[0])),
    LAYER(linear_no_bias, nn::Linear(m, 4, 3, {.bias = false})(x[0])),
    LAYER(embedding, nn::Embedding(m, 5, 3)(x[0])),
    LAYER(lstm, two_lstm_steps(nn::LSTMCell(m, 3, 2), x)),
    LAYER(gru_cell, two_gru_steps(nn::GRUCell(m, 3, 2), x)),
    LAYER(lstm_layers, in_one_line(nn::LSTM(m, 3, 2, {.num_layers = 2, .bidirectional = true})(
                           x[0], {x[1], x[2]}))),
    LAYER(lstm_unbatched, nn::LSTM(m, 3, 2, {.bias = false})(x[0]).output),
    LAYER(gru_layers,
          in_one_line(nn::GRU(
              m, 3, 2, {.num_layers = 2, .batch_first = true, .bidirectional = true})(x[0]))),
    LAYER(ctc_loss, ctc_of_logits(x, 0, nn::Reduction::mean)),
    LAYER(ctc_loss_each, ctc_of_logits(x, 2, nn::Reduction::none)),
    LAYER(conv1d, nn::Conv1d(m, 2, 3, 3, {.stride = 2, .padding = 2, .dilation = 2})(x[0])),
    LAYER(conv2d, nn::Conv2d(m, 2, 3, 3, {.padding = 1})(x[0])),
    LAYER(
        conv2d_uneven,
        nn::Conv2d(m, 2, 2, {2, 3},
                   {.stride = {2, 1}, .padding = {0, 2}, .dilation = {1, 2}, .bias = false})(x[0])),
    LAYER(conv2d_wide, nn::Conv2d(m, 2, 5, 2)(x[0])),
    LAYER(conv1d_same,
          nn::Conv1d(m, 4, 6, 4, {.padding = "same", .dilation = 3, .groups = 2})(x[0])),
    LAYER(conv2d_depthwise, nn::Conv2d(m, 3, 6, 3, {.stride = 2, .padding = 1, .groups = 3})(x[0])),
    LAYER(conv2d_reflected,
          nn::Conv2d(m, 2, 2, 3, {.padding = {2, 1}, .padding_mode = Border::mirror})(x[0])),
    LAYER(conv3d, nn::Conv3d(m, 2, 3, {2, 3, 2}, {.stride = {1, 2, 1}, .padding = 1})(x[0])),
    LAYER(conv_transpose1d,
          nn::ConvTranspose1d(
              m, 2, 3, 3, {.stride = 3, .padding = 1, .dilation = 2, .output_padding = 2})(x[0])),
    LAYER(
        conv_transpose2d,
        nn::ConvTranspose2d(
            m, 4, 2, 3, {.stride = 2, .padding = 1, .groups = 2, .output_padding = {1, 0}})(x[0])),
    LAYER(conv_transpose3d, nn::ConvTranspose3d(m, 2, 2, 2, {.stride = 2})(x[0])),
    LAYER(max_pool2d_ceil,
          nn::max_pool2d(x[0], 2, {.padding = 1, .dilation = {1, 2}, .ceil_mode = true})),
    LAYER(avg_pool3d_ceil, nn::avg_pool3d(x[0], 3, {.stride = 2, .padding = 1, .ceil_mode = true})),
    LAYER(adaptive_max_pool2d, nn::adaptive_max_pool2d(x[0], {3, 4})),
    LAYER(bicubic,
          nn::interpolate(x[0], {7, 3}, {.mode = nn::Interpolation::cubic, .align_corners = true})),
    LAYER(bicubic_antialiased,
          nn::interpolate(x[0], {3, 4}, {.mode = nn::Interpolation::cubic, .antialias = true})),
    LAYER(grid_sample_cubic, nn::grid_sample(x[0], x[1],
                                             {.mode = nn::Interpolation::cubic,
                                              .padding_mode = nn::GridPadding::reflection})),
    LAYER(grid_sample_volume,
          nn::grid_sample(x[0], x[1],
                          {.padding_mode = nn::GridPadding::border, .align_corners = true})),
    LAYER(max_pool1d, nn::max_pool1d(x[0], 3, {.stride = 2, .padding = 1})),
    LAYER(max_pool2d_ties, nn::max_pool2d(x[0], 2)),
    LAYER(max_pool2d_overlapping, nn::max_pool2d(x[0], {3, 2}, {.stride = {2, 1}, .padding = 1})),
    LAYER(avg_pool1d, nn::avg_pool1d(x[0], 3)),
    LAYER(avg_pool2d, nn::avg_pool2d(x[0], 3, {.stride = 2, .padding = 1})),
    LAYER(global_max_pool, nn::global_max_pool(x[0])),
    LAYER(global_avg_pool, nn::global_avg_pool(x[0])),
    LAYER(upsample_nearest, nn::upsample_nearest(x[0], {2, 3})),
    LAYER(upsample_linear, nn::upsample_linear(x[0], {2, 3})),
    LAYER(batch_norm_twice, applied_twice(nn::BatchNorm(m, 3, {.momentum = 0.3}), x[0], context)),
    LAYER(batch_norm_evaluation, evaluated(nn::BatchNorm(m, 3), x[0])),
    LAYER(layer_norm, nn::LayerNorm(m, {2, 3}, {.eps = 1e-3})(x[0])),
    LAYER(rms_norm, nn::RMSNorm(m, 5)(x[0])),
    LAYER(rms_norm_planes, nn::RMSNorm(m, {2, 3}, {.eps = 0.1})(x[0])),
    LAYER(rope, nn::rope(x[0], x[1])),
    LAYER(rope_by_item, nn::rope(x[0], x[1], 50)),
    LAYER(group_norm, nn::GroupNorm(m, 2, 6)(x[0])),
    LAYER(attention_causal, nn::attention(x[0], x[1], x[2], {.causal = true})),
    LAYER(attention_masked, nn::attention(x[0], x[1], x[2], {.mask = x[3]})),
    LAYER(attention_biased, nn::attention(x[0], x[1], x[2], {.mask = x[3], .scale = 0.3})),
    LAYER(multihead_attention, nn::MultiheadAttention(m, 4, 2)(x[0], x[1], x[1], {.mask = x[2]})),
    LAYER(leaky_relu, nn::leaky_relu(x[0], 0.2)),
    LAYER(gelu, nn::gelu(x[0])),
    LAYER(gelu_tanh, nn::gelu_tanh(x[0])),
    LAYER(silu, nn::silu(x[0])),
    LAYER(mish, nn::mish(x[0])),
    LAYER(cross_entropy, nn::cross_entropy(x[0], x[1])),
    LAYER(cross_entropy_map, nn::cross_entropy(x[0], x[1], nn::Reduction::none)),
    LAYER(cross_entropy_soft, nn::cross_entropy(x[0], x[1], nn::Reduction::sum)),
    LAYER(cross_entropy_padded, nn::cross_entropy(x[0], x[1])),
    LAYER(cross_entropy_smoothed,
          nn::cross_entropy(x[0], x[1], {.ignore_index = 1, .label_smoothing = 0.2})),
    LAYER(cross_entropy_soft_smoothed, nn::cross_entropy(x[0], x[1], {.label_smoothing = 0.3})),
    LAYER(binary_cross_entropy, nn::binary_cross_entropy(x[0], x[1])),
    LAYER(binary_cross_entropy_with_logits, nn::binary_cross_entropy_with_logits(x[0], x[1])),
    LAYER(mse_loss, nn::mse_loss(x[0], x[1])),
};

using Layers = AsPyTorch;

TEST_P(Layers, GivePyTorchsValuesGradientsAndState) {
  nn::Context context(nn::Mode::training);
  const Expr y = kLayers.at(name())(model, context, inputs);
  Checkpoint(model.variables()).assign(group("before"));

  std::map<std::string, Expr> by_name;
  for (std::size_t i = 0; i < inputs.size(); ++i) by_name[std::to_string(i)] = inputs[i];
  for (const Variable& parameter : model.parameters()) by_name[parameter.name()] = parameter;
  const Tensors gradients = group("gradients");
  Exprs varying;
  for (const auto& each : gradients) varying.push_back(by_name.at(each.first));
  Exprs outputs = vjp({y}, varying, {group("result").at("w")});
  outputs.push_back(y);

  const std::vector<Tensor> found =
      machine(Graph(inputs, outputs, context.updates())).run(arguments);
  expect_close(found.back(), group("result").at("y"), "the result");
  for (auto next = found.begin(); const auto& [key, expected] : gradients) {
    expect_close(*next++, expected, "the gradient of " + key);
  }
  expect_state_after();
}

struct Recipe {
  std::function<nn::Optimizer(const Variables&)> make;
  Exprs (*clip)(const Exprs&, double) = nullptr;
};

#define OPTIMIZER(...) [](const Variables& p) -> nn::Optimizer { return __VA_ARGS__; }

const std::map<std::string, Recipe> kRecipes = {
    {"sgd", {OPTIMIZER(nn::SGD(p))}},
    {"sgd_momentum", {OPTIMIZER(nn::SGD(p, {.momentum = 0.9, .weight_decay = 0.1}))}},
    {"sgd_nesterov", {OPTIMIZER(nn::SGD(p, {.momentum = 0.8, .nesterov = true}))}},
    {"sgd_clipped_norm", {OPTIMIZER(nn::SGD(p)), nn::clip_grad_norm}},
    {"sgd_clipped_values", {OPTIMIZER(nn::SGD(p)), nn::clip_grad_value}},
    {"adagrad", {OPTIMIZER(nn::AdaGrad(p, {.weight_decay = 0.1}))}},
    {"rmsprop", {OPTIMIZER(nn::RMSProp(p))}},
    {"rmsprop_momentum",
     {OPTIMIZER(nn::RMSProp(p, {.alpha = 0.9, .weight_decay = 0.1, .momentum = 0.5}))}},
    {"adam", {OPTIMIZER(nn::Adam(p))}},
    {"adam_decay",
     {OPTIMIZER(nn::Adam(p, {.beta1 = 0.8, .beta2 = 0.9, .eps = 1e-3, .weight_decay = 0.1}))}},
    {"adamw", {OPTIMIZER(nn::AdamW(p))}},
};

using Optimizers = AsPyTorch;

TEST_P(Optimizers, TakePyTorchsStepsAtARateThatChanges) {
  const Recipe& recipe = kRecipes.at(name());
  const Expr loss = nn::mse_loss(nn::Linear(model, 3, 2)(inputs[0]), inputs[1]);
  Checkpoint(model.variables()).assign(group("before"));
  const nn::Optimizer optimizer = recipe.make(model.parameters());
  Exprs gradients = grad(loss, model.parameters());
  if (recipe.clip != nullptr) gradients = recipe.clip(gradients, 0.4);
  const Machine step = machine(Graph(inputs, {}, optimizer.step(gradients)));
  const std::uint64_t compiles = step.stats().compiles;
  for (const double rate : {0.1, 0.1, 0.1, 0.03, 0.03, 0.03}) {
    optimizer.set_learning_rate(rate);
    step.run(arguments);
  }
  expect_state_after();
  EXPECT_EQ(step.stats().compiles, compiles);
}

const auto kTargets = testing::Values(Target::cpu, Target::fake_gpu, Target::cuda);
INSTANTIATE_TEST_SUITE_P(, Layers, testing::Combine(kTargets, testing::ValuesIn(names_of(kLayers))),
                         OnTargetsByName::label);
INSTANTIATE_TEST_SUITE_P(, Optimizers,
                         testing::Combine(kTargets, testing::ValuesIn(names_of(kRecipes))),
                         OnTargetsByName::label);

TEST(PyTorchValues, AreAllUsed) {
  for (const auto& each : pytorch_values()) {
    const std::string name = each.first.substr(0, each.first.find('/'));
    EXPECT_TRUE(kLayers.contains(name) || kRecipes.contains(name)) << name;
  }
}

}  // namespace
}  // namespace muricea::test
