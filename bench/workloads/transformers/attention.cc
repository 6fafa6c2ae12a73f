#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>

#include "muricea/bench/in_parallel.h"
#include "muricea/bench/workloads/science.h"
#include "muricea/bench/workloads/transformers/reference_transformer.h"
#include "muricea/bench/workloads/transformers/transformers.h"

namespace bench {
namespace {

namespace mu = muricea;
using reference::Row;
using reference::Rows;

Rows last_rows(const mu::Tensor& tensor, std::int64_t count) {
  const reference::Table table(tensor);
  return table.rows(table.size() - count, count);
}

// Computes the last rows of the output, and of the gradients of q, k and v, for one head. Only the
// last queries see the last keys, so the other queries add nothing to those.
std::array<Rows, 4> last_of_attention(const Rows& q, const Rows& k, const Rows& v, const Rows& g) {
  const std::int64_t count = std::ssize(q);
  const std::int64_t first = std::ssize(k) - count;
  Rows out(count);
  Rows dq(count);
  Rows weights(count);
  Rows slopes(count);
  in_parallel(count, [&](std::int64_t i) {
    weights[i] = reference::attention_weights(q[i], std::span(k).first(first + i + 1));
    out[i] = reference::mixed(weights[i], v);
    const double mean = reference::dot(g[i], out[i]);
    slopes[i] = weights[i];
    for (std::size_t j = 0; j < slopes[i].size(); ++j)
      slopes[i][j] *= (reference::dot(g[i], v[j]) - mean) / std::sqrt(q[i].size());
    dq[i] = reference::mixed(slopes[i], k);
  });
  Rows dk(count, Row(k[0].size()));
  Rows dv = dk;
  for (std::int64_t i = 0; i < count; ++i) {
    for (std::int64_t j = 0; j <= i; ++j) {
      reference::add_to(dk[j], q[i], slopes[i][first + j]);
      reference::add_to(dv[j], g[i], weights[i][first + j]);
    }
  }
  return {out, dq, dk, dv};
}

Row in_one_row(const Rows& rows) {
  Row all;
  for (const Row& row : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

void check_attention(const std::vector<mu::Tensor>& inputs,
                     const std::vector<mu::Tensor>& results) {
  constexpr std::array kNames = {"the output", "q's gradient", "k's gradient", "v's gradient"};
  const std::int64_t length = inputs[0].shape()[-2];
  const std::int64_t count = std::min<std::int64_t>(length, 300);
  const std::array expected =
      last_of_attention(last_rows(inputs[0], count), last_rows(inputs[1], length),
                        last_rows(inputs[2], length), last_rows(inputs.back(), count));
  for (std::size_t i = 0; i < results.size(); ++i) {
    reference::require_close(kNames.at(i), in_one_row(last_rows(results[i], count)),
                             in_one_row(expected.at(i)), 1e-2);
  }
}

Job attention_job(int shrink, bool with_gradients) {
  const mu::Shape shape = {pick(shrink, 4, 1, 1), pick(shrink, 16, 4, 2),
                           pick(shrink, 4096, 1024, 64), pick(shrink, 128, 128, 16)};
  const mu::Expr q = mu::input("q", mu::bf16, shape);
  const mu::Expr k = mu::input("k", mu::bf16, shape);
  const mu::Expr v = mu::input("v", mu::bf16, shape);
  std::vector<mu::Expr> inputs = {q, k, v};
  std::vector<mu::Expr> outputs = {mu::nn::attention(q, k, v, {.causal = true})};
  if (with_gradients) {
    inputs.push_back(mu::input("g", mu::bf16, shape));
    const std::vector<mu::Expr> gradients = mu::vjp(outputs, {q, k, v}, {inputs.back()});
    outputs.insert(outputs.end(), gradients.begin(), gradients.end());
  }

  const mu::Random rng(0);
  std::vector<mu::Tensor> values(inputs.size());
  std::ranges::generate(values, [&] { return mu::eval(mu::normal(rng, shape, mu::bf16)); });
  return {mu::Graph(inputs, outputs), values,
          [values](const std::vector<mu::Tensor>& results) { check_attention(values, results); }};
}

}  // namespace

Workload attention_fwd() {
  return {"attention_fwd", [](int shrink) { return attention_job(shrink, false); }};
}

Workload attention_bwd() {
  return {"attention_bwd", [](int shrink) { return attention_job(shrink, true); }};
}

}  // namespace bench
