// With `threads = 1`, a steady `run_into` starts no thread, shares no lock and allocates nothing.
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <set>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/replaced_new/replaced_new.h"

namespace {

struct Witness {
  int allocations = 0;
  std::size_t lock_count = 0;
  std::array<const void*, 4096> locks = {};
};

Witness* witness = nullptr;

}  // namespace

bool muricea::test::allow_allocation() noexcept {
  if (witness != nullptr) ++witness->allocations;
  return true;
}

// NOLINTBEGIN: the linker chooses these names and signatures
extern "C" int __real_posix_memalign(void** memory, std::size_t alignment, std::size_t bytes);
extern "C" int __wrap_posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) {
  muricea::test::allow_allocation();
  return __real_posix_memalign(memory, alignment, bytes);
}

extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
extern "C" int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  if (witness != nullptr) witness->locks.at(witness->lock_count++) = mutex;
  return __real_pthread_mutex_lock(mutex);
}
// NOLINTEND

namespace muricea::test {
namespace {

constexpr std::int64_t kSide = 300;

Witness watch(const std::function<void()>& call) {
  Witness seen;
  witness = &seen;
  call();
  witness = nullptr;
  return seen;
}

// Each makes a matrix like x, of x and a number.
using Body = Expr (*)(const Expr& x, const Expr& gain, std::vector<Update>& updates);

const std::map<std::string, Body>& bodies() {
  static const std::map<std::string, Body> all = {
      {"elementwise", [](auto& x, auto& gain, auto&) { return tanh(x * gain) + transpose(x); }},
      {"reductions", [](auto& x, auto& gain, auto&) { return softmax(x, 0) * var(x) * gain; }},
      {"products", [](auto& x, auto& gain, auto&) { return relu(matmul(x, x) + gain); }},
      {"complex_products",
       [](auto& x, auto&, auto&) { return real(matmul(cast(x, c64), cast(x, c64))); }},
      {"scans_and_indices",
       [](auto& x, auto&, auto&) { return take(cumsum(x, 1), argmax(x, 0), 0); }},
      {"gradients_of_indices",
       [](auto& x, auto&, auto&) { return grad(sum(square(take(x, argmax(x, 0), 0))), {x})[0]; }},
      {"histograms", [](auto& x, auto&, auto&) { return x + histogram(x, kSide, 0, 1); }},
      {"loops",
       [](auto& x, auto& gain, auto&) {
         return repeat(9, x, [&](const Expr& u) {
           return gain * shift(u, {1, 0}, Border::wrap) + shift(u, {0, 1});
         });
       }},
      {"variables",
       [](auto& x, auto& gain, auto& updates) {
         const Variable memory(zeros(x.shape()));
         updates.push_back({memory, gain * memory + x});
         return x + memory;
       }},
      {"precomputed",
       [](auto& x, auto&, auto&) {
         const Variable logits(zeros(kSide));
         return x * softmax(logits, 0);
       }},
      {"draws",
       [](auto& x, auto&, auto&) {
         const Random random(1);
         return x + normal(random, x.shape());
       }},
  };
  return all;
}

// A Machine with memory of its own, whose output has gaps.
struct Loop {
  explicit Loop(Body body) {
    const Expr x = input("x", f32, {kSide, kSide});
    const Expr gain = input("gain", f32, {});
    std::vector<Update> updates;
    const Expr y = body(x, gain, updates);
    machine.emplace(Graph({x, gain}, {y}, updates),
                    Options{.placement = Placement::cpu, .threads = 1});
  }

  void step() const { machine->run_into({from, 0.5}, {to}); }

  std::vector<float> memory = std::vector<float>(3 * kSide * kSide, 0.25);
  Tensor from = borrow(memory.data(), {kSide, kSide});
  Tensor to = borrow(memory.data() + kSide * kSide, {kSide, kSide}, {2 * kSide, 1});
  std::optional<Machine> machine;
};

std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

class OneThread : public testing::TestWithParam<std::string> {};

TEST_P(OneThread, RunsWithoutThreadsSharedLocksOrAllocation) {
  const std::array loops = {Loop(bodies().at(GetParam())), Loop(bodies().at(GetParam()))};
  const std::ptrdiff_t threads_before = thread_count();
  std::map<const void*, std::set<const Loop*>> takers;
  for (const Loop& loop : loops) {
    EXPECT_GT(watch([&] { loop.step(); }).allocations, 0)
        << "the first run makes its working space";
    loop.step();
    const Witness steady = watch([&] {
      for (int run = 0; run < 3; ++run) loop.step();
    });
    EXPECT_EQ(steady.allocations, 0);
    for (const void* lock : std::span(steady.locks).first(steady.lock_count))
      takers[lock].insert(&loop);
  }
  EXPECT_FALSE(takers.empty());
  for (const auto& [lock, who] : takers) EXPECT_EQ(who.size(), 1) << lock;
  EXPECT_EQ(thread_count(), threads_before);
}

Strings body_names() {
  Strings names;
  for (const auto& [name, body] : bodies()) names.push_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, OneThread, testing::ValuesIn(body_names()),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace muricea::test
