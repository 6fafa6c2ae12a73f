#include <muricea/muricea.h>

#include <algorithm>
#include <cmath>

#include "muricea/tests/support/cases/case_writing.h"

namespace muricea::test {
namespace {

using reference::Real;

// A query and a key, by their places in [items, heads, length].
struct Pair {
  std::int64_t item;
  std::int64_t head;
  std::int64_t query;
  std::int64_t key;
};

// Gives the score that enters the softmax, or -∞.
using Rescoring = std::function<Real(const Arrays& x, Real score, const Pair& pair)>;
constexpr Real kUnseen = -std::numeric_limits<Real>::infinity();

Array attended(const Arrays& x, const Rescoring& rescore) {
  const Array& q = x[0];
  const Array& k = x[1];
  const Array& v = x[2];
  const std::int64_t width = q.shape[3];
  const auto element = [&](const reference::Sizes& at) -> reference::Value {
    const std::int64_t shared = at[1] / (q.shape[1] / k.shape[1]);
    Real total = 0;
    Real sum = 0;
    for (std::int64_t key = 0; key < k.shape[2]; ++key) {
      Real product = 0;
      for (std::int64_t i = 0; i < width; ++i)
        product += q.at({at[0], at[1], at[2], i}).real() * k.at({at[0], shared, key, i}).real();
      const Real score = product / std::sqrt(static_cast<Real>(width));
      const Real weight = std::exp(rescore(x, score, {at[0], at[1], at[2], key}));
      total += weight;
      sum += weight * v.at({at[0], shared, key, at[3]}).real();
    }
    return total == 0 ? 0 : sum / total;
  };
  return reference::tabulate(q.dtype, {q.shape[0], q.shape[1], q.shape[2], v.shape[3]}, element);
}

using OptionsFrom = std::function<nn::AttentionOptions(const Exprs&)>;

// Two items, with four heads of three queries, and `heads` heads of five keys.
void add_attention(std::vector<OpCase>& cases, DType dtype, std::int64_t heads,
                   const std::vector<Operand>& more, const OptionsFrom& options,
                   const Rescoring& rescore) {
  std::vector<Operand> operands = {
      {dtype, {2, 4, 3, 4}}, {dtype, {2, heads, 5, 4}}, {dtype, {2, heads, 5, 2}}};
  operands.insert(operands.end(), more.begin(), more.end());
  cases.push_back({"attention", operands,
                   BOTH(nn::attention(x[0], x[1], x[2], options(x)), attended(x, rescore)),
                   size_of(dtype) == 2 ? Tolerance{2, 2} : Tolerance{16, 2}});
}

void add_positions(std::vector<OpCase>& cases) {
  add_attention(
      cases, f32, 2, {{i64, {2, 1}}, {i32, {2, 1}}},
      [](const Exprs& x) -> nn::AttentionOptions {
        return {.causal = true, .offset = mod(x[3], 5) - 1, .length = abs(x[4]), .window = 3};
      },
      [](const Arrays& x, Real score, const Pair& at) {
        const std::int64_t position = (whole_numbers(x[3])[at.item] + 10) % 5 - 1 + at.query;
        const bool is_seen = at.key <= position && position - at.key < 3 &&
                             at.key < std::abs(whole_numbers(x[4])[at.item]);
        return is_seen ? score : kUnseen;
      });
  add_attention(
      cases, f32, 2, {{i64, {4}}},
      [](const Exprs& x) -> nn::AttentionOptions { return {.length = x[3]}; },
      [](const Arrays& x, Real score, const Pair& at) {
        return at.key < whole_numbers(x[3])[at.head] ? score : kUnseen;
      });
}

void add_changes(std::vector<OpCase>& cases) {
  add_attention(
      cases, f32, 1, {{f32, {4, 3, 5}}},
      [](const Exprs& x) -> nn::AttentionOptions { return {.mask = x[3]}; },
      [](const Arrays& x, Real score, const Pair& at) {
        return score + x[3].at({at.head, at.query, at.key}).real();
      });
  // A soft cap, ALiBi and a mask of padding.
  add_attention(
      cases, f32, 2, {{boolean, {2, 1, 1, 5}}},
      [](const Exprs& x) -> nn::AttentionOptions {
        const Expr slopes = reshape(arange(4, x[0].dtype()) / 8, {4, 1, 1});
        return {
            .mask = x[3], .offset = 2, .score = [=](const Expr& s, const Expr& i, const Expr& j) {
              return 2 * tanh(s / 2) - slopes * abs(i - j);
            }};
      },
      [](const Arrays& x, Real score, const Pair& at) {
        if (x[3].at({at.item, 0, 0, at.key}).real() == 0) return kUnseen;
        return 2 * std::tanh(score / 2) -
               static_cast<Real>(at.head * std::abs(at.query + 2 - at.key)) / 8;
      });
}

}  // namespace

void add_attention_cases(std::vector<OpCase>& cases) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    const bool causal = dtype != f32;
    add_attention(
        cases, dtype, dtype == f32 ? 4 : 2, {},
        [=](const Exprs&) -> nn::AttentionOptions { return {.causal = causal}; },
        [=](const Arrays&, Real score, const Pair& at) {
          return causal && at.key > at.query ? kUnseen : score;
        });
  }
  add_positions(cases);
  add_changes(cases);
}

}  // namespace muricea::test
