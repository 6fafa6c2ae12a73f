// The CPU's run-time code, against the baseline's precompiled loop for each op. The case lists
// compare those with the plain reference, and every op here has exactly one right result.
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <functional>
#include <random>

#include "muricea/api/machine_state.h"
#include "muricea/backends/cpu/backend.h"
#include "muricea/backends/cpu/jit/native_loop.h"
#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(NativeLoops, Target::cpu, Target::cpu_avx2);

constexpr std::array kNativeDTypes = {f32, f32, f64, f16, bf16, i32, u8, i8, u16, i16, boolean};

// Draws a formula over operands of any dtypes, which broadcast to [rows, length].
class Formula {
 public:
  Formula(std::uint64_t seed, std::int64_t rows, std::int64_t length) : random_(seed) {
    const std::array<reference::Sizes, 5> shapes = {
        {{rows, length}, {rows, length}, {rows, 1}, {length}, {}}};
    for (int i = 0; i < 6; ++i) {
      const Array x = random_array(any_dtype(), shapes[i == 0 ? 0 : below(5)],
                                   i % 2 == 0 ? Fill::moderate : Fill::wild, random_);
      given.push_back(to_tensor(x));
      inputs.push_back(input("x" + std::to_string(i), given.back().dtype(), given.back().shape()));
      values_.push_back(broadcast_to(inputs.back(), {rows, length}));
    }
  }

  /// Many results keep many values alive, more than there are registers.
  std::vector<Expr> results(int ops, int count) {
    for (int i = 0; i < ops; ++i) values_.push_back(drawn_op());
    return {values_.end() - count, values_.end()};
  }

  std::vector<Expr> inputs;
  std::vector<Tensor> given;

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  DType any_dtype() { return kNativeDTypes[below(kNativeDTypes.size())]; }

  Expr drawn_op() {
    const Expr& first = values_[below(values_.size())];
    const Expr a = first.dtype() == boolean && below(4) > 0 ? cast(first, any_dtype()) : first;
    const Expr b = cast(values_[below(values_.size())], a.dtype());
    const Expr c = cast(values_[below(values_.size())], a.dtype());
    using Choices = std::vector<std::function<Expr()>>;
    Choices all = {[&] { return a + b; },
                   [&] { return a * b; },
                   [&] { return maximum(a, b); },
                   [&] { return minimum(a, b); },
                   [&] { return where(a < b, a, c); },
                   [&] { return where(first, b, c); },
                   [&] { return a <= b; },
                   [&] { return logical_and(a > b, first); },
                   [&] { return logical_or(equal(a, b), logical_not(c)); },
                   [&] { return not_equal(a, b); },
                   [&] { return cast(a, any_dtype()); }};
    const auto add = [&all](const Choices& more) {
      all.insert(all.end(), more.begin(), more.end());
    };
    if (a.dtype() != boolean) {
      add({[&] { return a - b * c; }, [&] { return -a; }, [&] { return abs(a); },
           [&] { return square(a) + 3; }, [&] { return relu(a); }, [&] { return clip(a, b, c); }});
    }
    if (is_exact(a.dtype())) {
      add({[&] { return (a & b) ^ c; }, [&] { return ~a | b; }});
      add({[&] { return a << b; }, [&] { return a >> b; }});
    } else {
      add({[&] { return a / b; }, [&] { return sqrt(a); }, [&] { return rsqrt(a) * 0.3; },
           [&] { return isnan(a); }, [&] { return where(isinf(a), isfinite(b), a >= c); }});
    }
    return all[below(all.size())]();
  }

  std::mt19937_64 random_;
  std::vector<Expr> values_;
};

// All NaNs count as the same, and the two zeros as different.
bool are_the_same(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.to_vector<double>(), b.to_vector<double>(), [](double x, double y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  });
}

void expect_same_as_unfused(const Machine& fused, const Graph& graph,
                            const std::vector<Tensor>& given) {
  const std::vector<Tensor> found = fused.run(given);
  const Backends baseline = {cpu::make_backend(1, cpu::usable_kernel_sets()[0]), nullptr};
  const std::vector<Tensor> expected = MachineState::make(graph, {.placement = Placement::cpu},
                                                          {.backends = baseline, .fuse = false})
                                           .run(given);
  for (std::size_t i = 0; i < found.size(); ++i)
    EXPECT_TRUE(are_the_same(found[i], expected[i])) << "result " << i;
}

TEST_P(NativeLoops, RoundEachOpAsItWouldAlone) {
  constexpr std::array<std::int64_t, 7> kLengths = {1, 3, 8, 16, 37, 100, 1111};
  for (std::uint64_t seed = 0; seed < 280; ++seed) {
    SCOPED_TRACE(seed);
    Formula formula(seed, seed % 3 == 0 ? 1 : 45, kLengths[seed % kLengths.size()]);
    const bool is_wide = seed % 5 == 0;
    const Graph graph(formula.inputs, formula.results(is_wide ? 60 : 12, is_wide ? 24 : 3));
    expect_same_as_unfused(machine(graph), graph, formula.given);
  }
}

TEST_P(NativeLoops, ShiftAlongSeveralAxesWithAnyBorders) {
  const std::array<Border, 5> borders = {Border::constant, Border::constant(2), Border::clamp,
                                         Border::mirror, Border::wrap};
  const std::array<reference::Sizes, 5> shapes = {
      {{9, 70, 37}, {40, 530, 3}, {70, 5, 600}, {3, 2100, 2}, {150, 19, 20}}};
  std::mt19937_64 random(1);
  for (int turn = 0; turn < 100; ++turn) {
    SCOPED_TRACE(turn);
    const Tensor given =
        to_tensor(counting(std::array{f32, f64, f16, u8}[turn % 4], shapes[turn % 5], 13));
    const Expr u = input("u", given.dtype(), given.shape());
    const auto any_border = [&] { return borders[random() % borders.size()]; };
    Border border = turn % 2 == 0 ? any_border() : Border{any_border(), any_border(), any_border()};
    const auto offset = [&](int axis) {
      return u.shape()[axis] <= 3 && axis == 2 ? 0 : static_cast<std::int64_t>(random() % 5) - 2;
    };
    Expr v = u;
    for (int round = 0; round < 1 + turn % 3 / 2; ++round) {
      const Expr source = v;
      for (int tap = 0; tap < 3; ++tap) {
        if (turn % 7 == 0) border = any_border();
        v = v + shift(source, {offset(0), offset(1), offset(2)}, border);
      }
    }
    const Graph graph({u}, {turn % 6 == 0 ? max(v, {1, 2}) : v});
    expect_same_as_unfused(machine(graph), graph, {given});
  }
}

TEST_P(NativeLoops, ReduceAStencilThatHasAFactorForEachResult) {
  const Expr u = input("u", f32, {2, 32, 32});
  const Expr a = input("a", f32, {2, 1, 1});
  const Graph graph(
      {u, a}, {max((shift(u, {0, 1, 0}) + shift(u, {0, 0, 1})) * ((a * a + 1) * a - 2), {1, 2})});
  expect_same_as_unfused(
      machine(graph), graph,
      {to_tensor(counting(f32, {2, 32, 32}, 13)), to_tensor(counting(f32, {2, 1, 1}))});
}

// Linux has had this switch since 6.3. It cannot be undone, so a child process takes it.
TEST(NativeLoop, GivesWayToPrecompiledLoopsWithoutExecutableMemory) {
  constexpr int kSetDenyWriteExecute = 65;
  constexpr int kGetDenyWriteExecute = 66;
  if (prctl(kGetDenyWriteExecute, 0, 0, 0, 0) < 0) GTEST_SKIP() << "the kernel cannot refuse it";
  const auto is_right_when_refused = [] {
    prctl(kSetDenyWriteExecute, 1, 0, 0, 0);
    const Expr x = input("x", f32, {100});
    const Machine machine(Graph({x}, {abs(x * x - 10) + x}), {.placement = Placement::cpu});
    return cpu::jit::compile({}, 32) == nullptr &&
           machine.run({vec(std::vector(100, 3.0F))})[0].to_vector<float>() ==
               std::vector(100, 4.0F);
  };
  EXPECT_EXIT(_exit(is_right_when_refused() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(NativeLoop, TouchesNothingPastItsRows) {
  using Source = cpu::jit::LoopSource;
  constexpr std::int64_t kPitch = 80;
  const Source source = {
      {{f32, cpu::jit::Operand::consecutive, kPitch, 0},
       {f32, cpu::jit::Operand::consecutive, kPitch, 1}},
      {{Source::Read{0}}, {cpu::jit::Op{Opcode::square, f32, f32}, {0}}, {Source::Write{1}, {1}}}};
  const std::vector<float> x(2 * kPitch, 3);
  for (const cpu::KernelSet* set : cpu::usable_kernel_sets()) {
    if (!set->has_native_loops) continue;
    const auto loop = cpu::jit::compile(source, set->vector_bytes);
    ASSERT_NE(loop, nullptr);
    for (std::int64_t length = 1; length < kPitch; ++length) {
      std::vector<float> y(x.size());
      std::array<const void*, 2> pointers = {x.data(), y.data()};
      loop->run(pointers.data(), 2, length);
      for (std::int64_t i = 0; i < std::ssize(y); ++i)
        ASSERT_EQ(y[i], i % kPitch < length ? 9 : 0) << set->name << ' ' << length << ' ' << i;
    }
  }
}

}  // namespace
}  // namespace muricea::test
