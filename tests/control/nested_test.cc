// Seeded random programs with nested control flow, against the same programs written out.
#include <algorithm>
#include <cstdlib>
#include <random>

#include "muricea/graph/node.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(NestedControlFlow, Target::cpu, Target::fake_gpu, Target::cuda);

Expr row_of(const Expr& x, int i) { return squeeze(slice(x, 0, i, i + 1), 0); }

// Builds a program from a seed, either with loops and branches or with none. Every value is an f64
// array of one shape, and stays small, so the written-out form may compute both sides of a branch.
// NOLINTBEGIN(misc-no-recursion): once for each level of nesting
class Programs {
 public:
  Programs(bool is_unrolled, bool mixes_points) : is_unrolled_(is_unrolled), mixes_(mixes_points) {}

  /// Computes `count` values from those of the pool.
  Exprs block(std::uint64_t seed, Exprs pool, int depth, std::size_t count) const {
    std::mt19937_64 random(seed);
    for (std::uint64_t left = 2 + random() % 3; left > 0; --left) {
      const Exprs made = depth > 0 && random() % 2 == 0 ? region(random, pool, depth - 1)
                                                        : Exprs{formula(random, pool)};
      pool.insert(pool.end(), made.begin(), made.end());
    }
    Exprs results = picks(random, pool, count);
    results[0] = pool.back();
    return results;
  }

 private:
  using Generator = std::mt19937_64;
  using Step = std::function<Scanned(const Exprs& state, const Expr& row)>;

  // Later values are likelier, so that little of the program is dead.
  static Exprs picks(Generator& random, const Exprs& pool, std::size_t count) {
    Exprs picked(count);
    for (Expr& x : picked) {
      const std::size_t first = random() % pool.size();
      x = pool[std::max(first, random() % pool.size())];
    }
    return picked;
  }

  static Exprs joined(Exprs a, const Exprs& b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
  }

  Expr formula(Generator& random, const Exprs& pool) const {
    const Exprs x = picks(random, pool, 2);
    switch (random() % (mixes_ ? 8 : 5)) {
      case 0: return sin(x[0] + 2 * x[1]);
      case 1: return tanh(x[0] * x[1] + 0.5);
      case 2: return cos(x[0]) * sin(row_of(row_of(pool[0], 0), 1));
      case 3: return 0.5 * (x[0] - x[1] * row_of(pool[1], 0));
      case 4: return tanh(concat({slice(x[0], 1, 1, 3), slice(x[1], 1, 0, 1) * 2}, 1));
      case 5: return cos(x[0] + mean(x[1]));
      case 6: return sin(shift(x[0], {1, 0}) + x[1]);
      default: return tanh(matmul(x[0], slice(x[1], 0, 0, 3)));
    }
  }

  Exprs region(Generator& random, const Exprs& pool, int depth) const {
    const Exprs state = picks(random, pool, 1 + random() % 3);
    const std::uint64_t seed = random();
    const auto steps = static_cast<int>(random() % (depth > 0 ? 3 : 5));
    const Expr level = 20 * row_of(row_of(picks(random, pool, 1)[0], 1), 2);
    const Step step = [&](const Exprs& now, const Expr& row) {
      Exprs next = block(seed, joined(joined(pool, {row}), now), depth, now.size() + 1);
      const Expr output = next.back();
      next.pop_back();
      return Scanned{next, {output}};
    };
    switch (random() % 5) {
      case 0: return repeated(steps, state, step);
      case 1: return scanned(stack(picks(random, pool, steps + 1)), state, step);
      case 2: return until(level, steps + 1, random() % 2 == 0, state, step);
      case 3:
        return either(
            sin(level) > 0, [&] { return step(state, pool[0]).state; },
            [&] { return Exprs(state); });
      default:
        return either(
            sin(level) > 0, [&] { return step(state, pool[0]).state; },
            [&] { return block(seed + 1, pool, depth, state.size()); });
    }
  }

  Exprs repeated(int steps, Exprs state, const Step& step) const {
    const auto next = [&](const Exprs& now, const Expr& number) {
      return step(now, broadcast_to(cos(cast(number, f64)), now[0].shape())).state;
    };
    if (!is_unrolled_) return repeat(steps, state, next);
    for (int i = 0; i < steps; ++i) state = next(state, i);
    return state;
  }

  Exprs scanned(const Expr& rows, const Exprs& state, const Step& step) const {
    Scanned all = {state};
    if (is_unrolled_) {
      for (int i = 0; i < rows.shape()[0]; ++i) {
        const Scanned one = step(all.state, row_of(rows, i));
        all = {one.state, joined(all.outputs, one.outputs)};
      }
      all.outputs = {stack(all.outputs)};
    } else {
      all = scan(state, {rows}, [&](const Exprs& now, const Exprs& x) { return step(now, x[0]); });
    }
    return joined(all.state, {sin(mean(cumsum(all.outputs[0], 0), 0))});
  }

  // It takes up to `most` steps, and its condition holds a branch.
  Exprs until(const Expr& level, int most, bool has_loose_bound, const Exprs& first,
              const Step& step) const {
    const auto holds = [&](const Exprs& now) {
      const Expr& number = now.back();
      return either(
          number < most, [&] { return Exprs{sin(level + number) > -0.7}; },
          [] { return Exprs{false}; })[0];
    };
    const auto next = [&](const Exprs& now) {
      return joined(step({now.begin(), now.end() - 1}, first[0]).state, {now.back() + 1});
    };
    Exprs state = joined(first, {zeros({}, i32)});
    if (is_unrolled_) {
      for (int i = 0; i < most; ++i)
        state = either(holds(state), [&] { return next(state); }, [&] { return Exprs(state); });
    } else {
      state = while_loop(state, holds, next, {.max_steps = has_loose_bound ? 100'000 : most});
    }
    state.pop_back();
    return state;
  }

  Exprs either(const Expr& predicate, const std::function<Exprs()>& if_true,
               const std::function<Exprs()>& if_false) const {
    if (!is_unrolled_) return cond(predicate, if_true, if_false);
    Exprs results = if_true();
    const Exprs others = if_false();
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = where(predicate, results[i], others[i]);
    return results;
  }

  bool is_unrolled_;
  bool mixes_;
};
// NOLINTEND(misc-no-recursion)

// The program's values, its gradients and, for the shallower ones, its second derivatives.
Graph graph_for(int seed, bool is_unrolled) {
  const Exprs inputs = {input("a", f64, {5, 3}), input("b", f64, {5, 3})};
  const int depth = 1 + seed % 3;
  Exprs outputs = Programs(is_unrolled, seed % 2 == 1).block(seed, inputs, depth, 2);
  Expr loss = sum(outputs[0] * outputs[1]);
  for (int order = depth < 3 ? 2 : 1; order > 0; --order) {
    const Exprs gradients = grad(loss, inputs);
    outputs.insert(outputs.end(), gradients.begin(), gradients.end());
    loss = sum(sin(gradients[0]) + gradients[1] * inputs[0]);
  }
  return {inputs, outputs};
}

TEST_P(NestedControlFlow, EqualsItsUnrolledFormWithGradientsAndWhenSaved) {
  const char* wanted = std::getenv("MURICEA_RANDOM_GRAPHS");  // NOLINT(concurrency-mt-unsafe)
  const int usual = GetParam() == Target::cpu ? 60 : GetParam() == Target::cuda ? 2 : 15;
  const std::filesystem::path file = scratch_folder() / "nested.safetensors";
  for (int seed = 0; seed < (wanted != nullptr ? std::stoi(wanted) / 20 : usual); ++seed) {
    std::mt19937_64 random(seed);
    const Tensor a = to_tensor(random_array(f64, {5, 3}, Fill::moderate, random));
    const Tensor b = to_tensor(random_array(f64, {5, 3}, Fill::moderate, random));
    Graph graph = graph_for(seed, false);
    if (seed % 4 >= 2) {
      save_graph(file, graph);
      graph = load_graph(file);
    }
    const Machine looping = machine(graph);
    const Machine unrolled(graph_for(seed, true), {.placement = Placement::cpu});
    for (const std::vector<Tensor>& given : {std::vector{a, b}, {b, a}, {a, a}}) {
      const std::vector<Tensor> found = looping.run({given[0], given[1]});
      const std::vector<Tensor> expected = unrolled.run({given[0], given[1]});
      for (std::size_t i = 0; i < found.size(); ++i) {
        ASSERT_TRUE(matches(found[i], to_array(expected[i]), {.ulps = 1e6, .scale = 1}))
            << "seed " << seed << ", output " << i;
      }
    }
  }
}

}  // namespace
}  // namespace muricea::test
