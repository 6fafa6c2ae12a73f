#include "muricea/models/gpt.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <span>
#include <string>

#include "muricea/bench/in_parallel.h"
#include "muricea/bench/workloads/data.h"
#include "muricea/bench/workloads/science.h"
#include "muricea/bench/workloads/transformers/reference_transformer.h"
#include "muricea/bench/workloads/transformers/transformers.h"

namespace bench {
namespace {

namespace mu = muricea;
namespace nn = muricea::nn;
using reference::Row;
using reference::Rows;
using Tables = std::map<std::string, reference::Table>;

nn::AdamWOptions options_for_gpt() { return {.learning_rate = 1e-4}; }

// The model's loss in plain f64 loops, with each weight moved by `step` times its direction.
struct ReferenceGpt {
  models::GptSizes sizes;
  const Tables& weights;
  const Tables& directions;
  double step;

  Row row_of(const std::string& name, std::int64_t number = 0) const {
    Row row = weights.at(name)[number];
    if (step != 0) reference::add_to(row, directions.at(name)[number], step);
    return row;
  }

  Rows linear(const std::string& layer, const Rows& x) const {
    const std::string name = layer + ".weight";
    const std::int64_t outputs = weights.at(name).size();
    Rows y(x.size(), weights.contains(layer + ".bias") ? row_of(layer + ".bias") : Row(outputs));
    in_parallel(outputs, [&](std::int64_t i) {
      const Row weight = row_of(name, i);
      for (std::size_t t = 0; t < x.size(); ++t) y[t][i] += reference::dot(weight, x[t]);
    });
    return y;
  }

  Rows normalised(const std::string& layer, Rows x) const {
    for (Row& row : x) {
      const double mean = std::reduce(row.begin(), row.end()) / static_cast<double>(row.size());
      for (double& value : row) value -= mean;
      row = reference::rms_normalised(row, row_of(layer + ".weight"), 1e-5);
      reference::add_to(row, row_of(layer + ".bias"));
    }
    return x;
  }

  Rows attended(const Rows& qkv) const {
    const std::int64_t width = sizes.width / sizes.heads;
    Rows y(qkv.size());
    for (std::int64_t head = 0; head < sizes.heads; ++head) {
      Rows keys;
      Rows values;
      for (std::size_t t = 0; t < qkv.size(); ++t) {
        keys.push_back(reference::piece(qkv[t], sizes.heads + head, width));
        values.push_back(reference::piece(qkv[t], 2 * sizes.heads + head, width));
        const Row part = reference::mixed(
            reference::attention_weights(reference::piece(qkv[t], head, width), keys), values);
        y[t].insert(y[t].end(), part.begin(), part.end());
      }
    }
    return y;
  }

  static Rows activated(Rows x) {
    for (Row& row : x) {
      for (double& t : row)
        t *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (t + 0.044715 * t * t * t))) / 2;
    }
    return x;
  }

  /// The mean loss of the start of one sequence.
  double loss(std::span<const std::int64_t> tokens, std::span<const std::int64_t> next) const {
    Rows x(tokens.size());
    for (std::int64_t t = 0; t < std::ssize(x); ++t) {
      x[t] = row_of("words.weight", tokens[t]);
      reference::add_to(x[t], row_of("places.weight", t));
    }
    const auto add = [&x](const Rows& terms) {
      for (std::size_t t = 0; t < x.size(); ++t) reference::add_to(x[t], terms[t]);
    };
    for (std::int64_t number = 0; number < sizes.layers; ++number) {
      const std::string block = "blocks." + std::to_string(number) + ".";
      add(linear(block + "out",
                 attended(linear(block + "qkv", normalised(block + "first_norm", x)))));
      add(linear(block + "down",
                 activated(linear(block + "up", normalised(block + "second_norm", x)))));
    }
    const Rows logits = linear("words", normalised("last_norm", x));
    double total = 0;
    for (std::size_t t = 0; t < x.size(); ++t) {
      double odds = 0;
      for (const double logit : logits[t]) odds += std::exp(logit - logits[t][next[t]]);
      total += std::log(odds);
    }
    return total / static_cast<double>(x.size());
  }
};

// After the first step, AdamW's first moment is a tenth of the gradient.
void check_first_row(const std::string& name, const Row& before, const Row& tenths,
                     const Row& after) {
  const nn::AdamWOptions options = options_for_gpt();
  for (std::size_t i = 0; i < before.size(); ++i) {
    const double g = 10 * tenths[i];
    const double move = options.weight_decay * before[i] + g / (std::abs(g) + options.eps);
    require_small(name, after[i] - before[i] + options.learning_rate * move, 1e-6);
  }
}

// Moving the parameters slightly along the gradient has to change the reference's loss by the
// predicted amount, and the first row of each has to have moved by AdamW's rule.
void check_gpt_step(const models::GptSizes& sizes, const Tables& before, const nn::AdamW& adamw,
                    std::span<const std::int64_t> tokens, std::span<const std::int64_t> next,
                    double loss) {
  constexpr double kStep = 1e-7;
  const std::vector<mu::Variable> state = adamw.state();
  Tables tenths;
  double predicted = 0;
  for (const mu::Variable& parameter : adamw.parameters()) {
    const std::string& name = parameter.name();
    const reference::Table moment(
        std::ranges::find(state, "optimizer." + name + ".exp_avg", &mu::Variable::name)->value());
    check_first_row(name, before.at(name)[0], moment[0], reference::Table(parameter.value())[0]);
    Row squares(moment.size());
    in_parallel(moment.size(), [&](std::int64_t i) {
      const Row row = moment[i];
      squares[i] = reference::dot(row, row);
    });
    predicted += kStep * 10 * std::reduce(squares.begin(), squares.end());
    tenths.emplace(name, moment);
  }
  const double exact = ReferenceGpt{sizes, before, tenths, 0}.loss(tokens, next);
  const double moved = ReferenceGpt{sizes, before, tenths, kStep}.loss(tokens, next);
  require_small("the loss", loss - exact, 1e-2);
  require_small("the gradient", (moved - exact) / predicted - 1, 1e-2);
}

Job gpt_job(int shrink) {
  const models::GptSizes sizes = {.tokens = pick(shrink, 50304, 8192, 256),
                                  .positions = pick(shrink, 1024, 256, 32),
                                  .width = pick(shrink, 768, 256, 64),
                                  .heads = pick(shrink, 12, 4, 4),
                                  .layers = pick(shrink, 12, 4, 2)};
  const mu::Shape batch = {pick(shrink, 8, 2, 2), sizes.positions};
  const nn::Module model{mu::Random(0)};
  const models::Gpt gpt(model, sizes);
  const nn::AdamW adamw(model.parameters(), options_for_gpt());
  const mu::Expr x = mu::input("tokens", mu::i64, batch);
  const mu::Expr y = mu::input("next", mu::i64, batch);
  const mu::Expr loss = gpt.loss(x, y);

  const auto tokens = hashed_indices(batch.count(), 1, sizes.tokens).to_vector<std::int64_t>();
  const auto next = hashed_indices(batch.count(), 2, sizes.tokens).to_vector<std::int64_t>();
  // The checked run ignores all targets but the first few of the last sequence, so that the
  // reference has only those tokens to compute.
  constexpr std::int64_t kChecked = 6;
  const std::int64_t first = batch.count() - sizes.positions;
  std::vector<std::int64_t> few(next.size(), nn::CrossEntropyOptions().ignore_index);
  std::copy_n(next.begin() + first, kChecked, few.begin() + first);
  Tables before;
  for (const mu::Variable& each : model.parameters()) before.emplace(each.name(), each.value());

  return {.graph = mu::Graph({x, y}, {loss}, adamw.minimize(loss)),
          .inputs = {mu::tensor(batch, tokens), mu::tensor(batch, next)},
          .check =
              [=](const std::vector<mu::Tensor>& results) {
                check_gpt_step(sizes, before, adamw, std::span(tokens).subspan(first, kChecked),
                               std::span(next).subspan(first, kChecked), results[0].item<double>());
              },
          .checked_inputs = {mu::tensor(batch, tokens), mu::tensor(batch, few)}};
}

}  // namespace

Workload gpt2_step() { return {"gpt2_step", gpt_job}; }

}  // namespace bench
