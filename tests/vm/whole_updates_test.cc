// Whole Variables that are updated in place, by a run's last instruction.
#include <atomic>
#include <thread>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(WholeUpdates, Target::cpu, Target::fake_gpu, Target::cuda);

// Two f32 Variables of this odd size are just enough to be updated in place.
constexpr std::int64_t kRows = 1027;
constexpr std::int64_t kWidth = 1023;
constexpr std::size_t kBytes = sizeof(float) * kRows * kWidth;

Tensor table(int period) {
  return eval(cast(reshape(arange(kRows * kWidth) % period, {kRows, kWidth}), f32),
              {.placement = Placement::cpu});
}

std::size_t overwritten(const Machine& machine) {
  const MachineState& state = MachineState::of(machine);
  return state.executor.plan()->ends_in_place ? state.lowered.program->overwritable.size() : 0;
}

std::vector<float> floats_in(const Variable& variable) {
  return variable.value().to_vector<float>();
}

double first_of(const Variable& variable) { return floats_in(variable)[0]; }

struct Rule {
  const char* name;
  std::function<Exprs(const Expr& a, const Expr& b)> next;
  std::size_t overwritten;
};

TEST_P(WholeUpdates, ReadOnlyTheOldValues) {
  const auto transposed = [](const Expr& x) { return reshape(transpose(x), x.shape()); };
  const std::vector<Rule> rules = {
      {"each other", [](const Expr& a, const Expr& b) { return Exprs{a + 2 * b, b - a * 3 + 1}; },
       2},
      {"a value that ignores its own",
       [](const Expr& a, const Expr& b) { return Exprs{-b, a + b}; }, 2},
      {"a row of the other",
       [](const Expr& a, const Expr& b) { return Exprs{a + slice(b, 0, 0, 1), b + 1}; }, 1},
      {"its own transpose",
       [&](const Expr& a, const Expr& b) { return Exprs{a + transposed(a), b + 1}; }, 1},
      {"its neighbours",
       [](const Expr& a, const Expr& b) { return Exprs{a + roll(a, 1, 1), b + 1}; }, 1}};
  for (const auto& [name, next, count] : rules) {
    SCOPED_TRACE(name);
    std::vector<Tensor> expected = {table(7), table(5)};
    const Variable a(expected[0]);
    const Variable b(expected[1]);
    const Exprs updates = next(a, b);
    const Machine step = machine(Graph({}, {}, {{a, updates[0]}, {b, updates[1]}}));
    EXPECT_GE(overwritten(step), count) << step.explain();
    for (int run = 0; run < 2; ++run) {
      step.run();
      expected = eval(next(expected[0], expected[1]), {.placement = Placement::cpu});
    }
    EXPECT_TRUE(floats_in(a) == expected[0].to_vector<float>());
    EXPECT_TRUE(floats_in(b) == expected[1].to_vector<float>());
  }
}

TEST_P(WholeUpdates, AreLeftAloneByABadIndexThatOnlyAnUpdateUses) {
  const Variable a(table(7));
  const Variable b(table(5));
  const Expr i = input("i", i64, {});
  const std::vector<Update> updates = {{a, a + take(ones({3, kWidth}) * arange(kWidth) + 1, i, 0)},
                                       {b, b + 1}};
  const Tensor target = tensor(f32, {});
  for (const Exprs& outputs : {Exprs{max(b)}, Exprs{}}) {
    const Machine step = machine(Graph({i}, outputs, updates));
    EXPECT_EQ(overwritten(step), 2) << step.explain();
    const std::vector<Tensor> targets(outputs.size(), target);
    const auto run = [&step](int index) {
      for (const Tensor& result : step.run({index})) result.wait();
    };
    for (int round = 0; round < 2; ++round) {
      run(2);
      EXPECT_ERROR(IndexError, "take: the index 3 is out of range", run(3));
      EXPECT_ERROR(IndexError, "take: the index 4 is out of range", step.run_into({4}, targets));
    }
  }
  EXPECT_EQ(first_of(a), 4);
  EXPECT_EQ(first_of(b), 4);
}

TEST_P(WholeUpdates, AreSeenWhollyOrNotAtAll) {
  const Variable a(zeros({kRows, kWidth}));
  const Variable b(zeros({kRows, kWidth}));
  const Machine writer = machine(Graph({}, {}, {{a, a + 1}, {b, b + 1}}));
  const Machine reader = machine(Graph({}, {stack({min(a), max(a), min(b), max(b)})}));
  std::atomic<bool> is_done = false;
  const std::jthread writing([&] {
    for (int run = 0; run < 5000 && !is_done; ++run) writer.run();
  });
  for (int read = 0; read < 20; ++read) {
    const Doubles extremes = reader.run()[0].to_vector<double>();
    EXPECT_EQ(extremes, Doubles(4, extremes[0]));
    std::this_thread::yield();
  }
  is_done = true;
}

// A small network, whose AdamW has a little more than 8 MiB of Variables.
struct Training {
  Training() {
    const nn::Module model(Random(1));
    const nn::Embedding words(model / "words", 1024, 512);
    const nn::LayerNorm norm(model / "norm", 512);
    const nn::Linear head(model / "head", 512, 512);
    const Expr tokens = input("tokens", i64, {8});
    const Expr loss = nn::cross_entropy(head(norm(words(tokens))), tokens);
    graph = Graph({tokens}, {loss}, nn::AdamW(model.parameters()).minimize(loss));
  }

  std::size_t bytes() const {
    std::size_t total = 0;
    for (const Expr x : graph.variables()) total += byte_size(x.dtype(), x.shape());
    return total;
  }

  Graph graph = {{}, {}};
  Tensor batch = vec<std::int64_t>({1, 2, 3, 5, 8, 13, 21, 34});
};

TEST_P(WholeUpdates, TrainAsTheUnfusedProgramDoes) {
  const Training training;
  const Training plain;
  const Machine step = machine(training.graph);
  const Machine unfused =
      MachineState::make(plain.graph, {.placement = Placement::cpu}, {.fuse = false});
  EXPECT_GE(overwritten(step), 15) << step.explain();
  EXPECT_LT(instructions(step).size(), 30) << step.explain();
  for (int run = 0; run < 4; ++run) {
    EXPECT_NEAR(step.run({training.batch})[0].item<double>(),
                unfused.run({plain.batch})[0].item<double>(), 1e-4);
  }
}

TEST(WholeUpdatesOnAFakeGpu, TakeTheVariablesSizeOnce) {
  for (const Options& options :
       {Options{.placement = Placement::require_cuda},
        Options{.placement = Placement::require_cuda, .device_memory_limit = 14 << 20}}) {
    const auto gpu = std::make_shared<FakeGpu>();
    gpu->needs_no_scratch = true;
    const Training training;
    const Machine step = machine_with(gpu, training.graph, options);
    for (int run = 0; run < 4; ++run) step.run({training.batch});
    EXPECT_GT(gpu->bytes_in_use(), training.bytes());
    EXPECT_LT(gpu->bytes_in_use(), training.bytes() * 3 / 2) << step.explain();
    EXPECT_NEAR(step.stats().peak_device_bytes, gpu->bytes_in_use(), 1 << 16);
  }
}

TEST(WholeUpdatesOnAFakeGpu, GiveBackTheMemoryThatAReaderMadeThemTake) {
  const auto gpu = std::make_shared<FakeGpu>();
  const Variable a(table(7));
  const Variable b(table(5));
  const Machine step = machine_with(gpu, Graph({}, {}, {{a, a + 1}, {b, b + 1}}),
                                    {.placement = Placement::require_cuda});
  step.run();
  {
    const VariableValues reading = snapshot({state_of(a)});
    step.run();
    EXPECT_GE(gpu->bytes_in_use(), 4 * kBytes);
  }
  step.run();
  EXPECT_LT(gpu->bytes_in_use(), 3 * kBytes);
  EXPECT_EQ(first_of(a), 3);
}

TEST(WholeUpdatesOnAFakeGpu, AreMadeOnceOrNotAtAllWhateverFails) {
  const Tensor start = table(7);
  for (const Placement placement : {Placement::prefer_cuda, Placement::require_cuda}) {
    for (const auto fuse :
         {&FakeGpu::launches, &FakeGpu::copies, &FakeGpu::allocations, &FakeGpu::recordings}) {
      for (int failing = 0; failing < 7; ++failing) {
        const auto gpu = std::make_shared<FakeGpu>();
        const Variable a(start);
        const Variable b(start);
        const Machine step = machine_with(gpu, Graph({}, {min(a)}, {{a, a + 1}, {b, b + 2}}),
                                          {.placement = placement});
        const Tensor least = tensor(f32, {});
        ((*gpu).*fuse).failing = failing;
        int done = 0;
        for (int run = 0; run < 3; ++run) {
          try {
            step.run_into({}, {least});
            EXPECT_EQ(least.item<double>(), done++);
          } catch (const DeviceError&) {
            EXPECT_EQ(placement, Placement::require_cuda);
          }
        }
        ((*gpu).*fuse).failing = -1;
        EXPECT_EQ(first_of(a), done) << failing;
        EXPECT_EQ(first_of(b), 2 * done) << failing;
      }
    }
  }
}

TEST(WholeUpdatesInTiles, GoIntoNewMemory) {
  const Variable a(table(7));
  const Variable b(table(5));
  const Machine step =
      machine_with(std::make_shared<FakeGpu>(), Graph({}, {}, {{a, a + 1}, {b, b - a}}),
                   {.placement = Placement::prefer_cuda, .device_memory_limit = kBytes});
  EXPECT_EQ(overwritten(step), 0);
  for (int run = 0; run < 3; ++run) step.run();
  EXPECT_EQ(first_of(b), -3);
}

TEST(WholeUpdatesWithATrace, LeaveAValueAloneThatIsBeingRead) {
  const Variable a(table(7));
  const Variable b(table(5));
  VariableValues kept;
  bool assigns = false;
  const auto keep = [&](const std::string&, const Tensor&) {
    kept = snapshot({state_of(a)});
    if (assigns) a.assign(table(3));
  };
  const Machine step(Graph({}, {}, {{a, a + 1}, {b, b + 1}}),
                     {.placement = Placement::cpu, .trace = {sum(a)}, .on_trace = keep});
  EXPECT_EQ(overwritten(step), 2);
  for (int run = 0; run < 2; ++run, assigns = true) {
    step.run();
    EXPECT_EQ(kept[0]->first().data<float>()[0], run);
    EXPECT_EQ(first_of(a), run + 1);
  }
}

}  // namespace
}  // namespace muricea::test
