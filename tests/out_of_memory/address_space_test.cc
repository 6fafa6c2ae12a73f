// The library in a child process whose address space may grow only by so much.
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

std::size_t in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

void allow_growth_by(std::size_t bytes) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = pages * static_cast<std::size_t>(getpagesize()) + bytes;
  setrlimit(RLIMIT_AS, &limit);
}

std::string outcome_in_a_child(const std::function<bool()>& is_right) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      _exit(is_right() ? 0 : 1);
    } catch (const MemoryError&) {
      _exit(2);
    } catch (...) {
      _exit(3);
    }
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (!WIFEXITED(status)) return "a signal";
  return Strings{"right", "wrong", "MemoryError", "another exception"}.at(WEXITSTATUS(status));
}

TEST(AddressSpace, ALongGradientIsRightOrAMemoryErrorUnderEveryCap) {
  const std::filesystem::path file = scratch_folder() / "graph.safetensors";
  const auto build_save_and_run = [&file] {
    const Expr x = input("x", f64, {1});
    Expr y = x;
    for (int i = 0; i < 1000; ++i) y = relu(y * x / x);
    const Graph graph({x}, {grad(sum(y), {x})[0]});
    save_graph(file, graph);
    const Machine machine(graph, {.placement = Placement::cpu});
    return machine.run({vec<double>({1})})[0].item<double>() == 1;
  };
  std::map<std::string, int> outcomes;
  for (std::size_t cap = 64 << 10; cap < 256 * kMiB; cap += cap / 5) {
    const std::string outcome = outcome_in_a_child([&] {
      allow_growth_by(cap);
      return build_save_and_run();
    });
    EXPECT_TRUE(outcome == "right" || outcome == "MemoryError") << outcome << " under " << cap;
    if (++outcomes[outcome] == 2 && outcome == "right") break;
  }
  EXPECT_GT(outcomes["MemoryError"], 10);
  EXPECT_GT(outcomes["right"], 0);
}

// Its working space is n by 1,024 floats, twice.
Expr sum_of_running_sums(const Expr& x) {
  return max(cumsum(reshape(x, {-1, 1}) + zeros({1, 1024}), 1));
}

Tensor column_of(std::int64_t n) { return vec(std::vector<float>(n, 1)); }

TEST(AddressSpace, OneJitOverManyShapesNeedsAboutTheLargestOnes) {
  EXPECT_EQ("right", outcome_in_a_child([] {
              const auto f = jit(sum_of_running_sums, {.placement = Placement::cpu, .threads = 1});
              allow_growth_by(64 * kMiB);
              bool is_right = true;
              for (int n = 2000; n < 2040; ++n) is_right &= f(column_of(n)).item<float>() == 1024;
              return is_right;
            }));
}

TEST(AddressSpace, AJitKeepsSpareResultsOnlyForItsLastShapes) {
  const auto f = jit([](const Expr& x) { return reshape(x, {-1, 1}) + zeros({1, 1024}); },
                     {.placement = Placement::cpu});
  const std::size_t before = in_use();
  for (int n = 4000; n < 4020; ++n) EXPECT_EQ(f(column_of(n)).data<float>()[n], 1);
  EXPECT_LT(in_use() - before, 80 * kMiB) << "twenty results take 313 MiB";
}

TEST(AddressSpace, IdleMemoryIsGivenBackWhenItIsShort) {
  EXPECT_EQ("right", outcome_in_a_child([] {
              const Expr x = input("x", f32, {8192});
              const Machine machine(Graph({x}, {sum_of_running_sums(x)}),
                                    {.placement = Placement::cpu, .threads = 1});
              allow_growth_by(100 * kMiB);
              machine.run({column_of(8192)});
              tensor(u8, {80 * kMiB});
              {
                const Tensor in_the_way = tensor(u8, {80 * kMiB});
                if (!throws<MemoryError>([&] { machine.run({column_of(8192)}); }, "host memory"))
                  return false;
              }
              return machine.run({column_of(8192)})[0].item<float>() == 1024;
            }));
}

TEST(AddressSpace, IdleMemoryIsGivenBackForAVector) {
  EXPECT_EQ("right", outcome_in_a_child([] {
              const Expr x = input("x", f32, {16384});
              const Machine machine(Graph({x}, {sum_of_running_sums(x)}),
                                    {.placement = Placement::cpu});
              machine.run({column_of(16384)});
              const Tensor bytes = tensor(u8, {15 * kMiB});
              allow_growth_by(kMiB);
              return bytes.to_vector<double>().size() == 15 * kMiB;
            }));
}

// In this test and the next, the flip keeps the update from being written in place.
TEST(AddressSpace, AVariablesSpareGoesWhenMemoryIsShort) {
  EXPECT_EQ("right", outcome_in_a_child([] {
              const Variable w(tensor(u8, {100 * kMiB}));
              const Machine step(Graph({}, {}, {{w, flip(w, 0) + 1}}),
                                 {.placement = Placement::cpu, .threads = 1});
              for (int run = 0; run < 3; ++run) step.run();
              allow_growth_by(8 * kMiB);
              if (w.value().data<std::uint8_t>()[5] != 3) return false;
              step.run();
              return w.value().data<std::uint8_t>()[5] == 4;
            }));
}

TEST(AddressSpace, AVariablesSpareGoesWithTheLastMachineThatUpdatesIt) {
  const Variable w(tensor(u8, {8 * kMiB}));
  const std::size_t before = in_use();
  {
    const Machine step(Graph({}, {}, {{w, flip(w, 0) + 1}}), {.placement = Placement::cpu});
    for (int run = 0; run < 4; ++run) step.run();
    EXPECT_GT(in_use(), before + 4 * kMiB);
  }
  EXPECT_LT(in_use(), before + 4 * kMiB);
  w.assign(tensor(u8, {8 * kMiB}));
  EXPECT_LT(in_use(), before + 4 * kMiB);
}

TEST(AddressSpace, AJitKeepsOneCopyOfEachViewOfABuffer) {
  constexpr std::int64_t kSide = 1024;
  std::vector<float> numbers(kSide * kSide);
  numbers[1] = 1;
  const Tensor rows = borrow(numbers.data(), {kSide, kSide});
  const Tensor columns = borrow(numbers.data(), {kSide, kSide}, {1, kSide});
  const auto f = jit([&](const Expr& x) { return sum(matmul(matmul(x, rows), columns)); },
                     {.placement = Placement::cpu});
  const std::size_t before = in_use();
  for (int n = 1; n <= 12; ++n) EXPECT_EQ(f(eval(ones({n, kSide}))).item<int>(), n);
  EXPECT_LT(in_use(), before + 32 * kMiB) << "twelve copies of both take 96 MiB";
}

}  // namespace
}  // namespace muricea::test
