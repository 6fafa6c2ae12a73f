// The cliff finder. It draws everyday programs from seeds, times each against the least time that
// the hardware allows, and prints those that are farthest from it.
#include <muricea/muricea.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <optional>
#include <random>
#include <ranges>
#include <stdexcept>

#include "muricea/bench/cliff_finder/bound.h"
#include "muricea/bench/cliff_finder/families.h"
#include "muricea/bench/cliff_finder/operands.h"
#include "muricea/bench/in_parallel.h"
#include "muricea/bench/timing.h"
#include "muricea/tools/cli/command_line.h"

namespace bench {
namespace {

namespace mu = muricea;

struct Flags {
  std::string device = "cuda";
  std::optional<std::int64_t> seed;
  std::int64_t count = 300;
  std::int64_t worst = 30;
  std::optional<std::int64_t> elements;
  std::vector<std::string> families;
  std::vector<std::string> explained;
  bool check = false;
  bool verbose = false;
};

struct Trial {
  std::uint64_t seed = 0;
  Program program;
  std::optional<mu::Machine> machine = {};
  std::string error = {};
  double seconds = HUGE_VAL;
  Bound bound = {};
  std::uint64_t kernels = 0;

  /// A program that failed is infinitely slow.
  double slowdown() const { return seconds / bound.seconds; }
};

mu::Graph graph_of(const Program& program) {
  std::vector<mu::Expr> inputs(program.operands.size());
  std::ranges::transform(program.operands, inputs.begin(), &Operand::input);
  return {inputs, program.outputs};
}

std::vector<Trial> drawn_trials(const Flags& flags) {
  const std::int64_t elements = flags.elements.value_or(flags.device == "cpu" ? 1 << 23 : 1 << 26);
  std::vector<Trial> trials;
  trials.reserve(flags.count);
  for (const std::string& seed : flags.explained) {
    trials.push_back({std::stoull(seed), draw_program(std::stoull(seed), elements)});
  }
  if (!trials.empty()) return trials;
  std::uint64_t seed = flags.seed.value_or(std::random_device()() % 1'000'000 * 1000);
  for (; std::ssize(trials) < flags.count; ++seed) {
    Program program = draw_program(seed, elements);
    if (flags.families.empty() || std::ranges::count(flags.families, program.family) > 0) {
      trials.push_back({seed, std::move(program)});
    }
  }
  return trials;
}

template <class Work>
void recording_errors(Trial& trial, const Work& work) {
  try {
    if (trial.error.empty()) work();
  } catch (const std::exception& error) {  // one failure must not hide the other programs
    trial.error = error.what();
  }
}

void compile(Trial& trial, mu::Device device) {
  recording_errors(trial,
                   [&] { trial.machine.emplace(graph_of(trial.program), options_for(device)); });
}

// NVRTC parses only one source at a time in a process, so several processes share the compiling and
// leave the kernels in the disk cache. They have to be forked before this one starts CUDA.
void fill_kernel_cache(std::vector<Trial>& trials) {
  constexpr std::int64_t kThreadsEach = 3;
  // Each process takes half a GiB of the GPU's memory, and a second to start.
  const auto processes = std::min<std::int64_t>({usable_cores() / 2, std::ssize(trials) / 10, 8});
  for (std::int64_t process = 0; process < processes; ++process) {
    if (fork() != 0) continue;
    std::atomic<std::int64_t> next = process;
    in_parallel(kThreadsEach, [&](std::int64_t) {
      for (std::int64_t i = 0; (i = next.fetch_add(processes)) < std::ssize(trials);) {
        compile(trials[i], mu::Device::cuda(0));
      }
    });
    _exit(0);
  }
  while (wait(nullptr) > 0) continue;
}

// The devices add in different orders, so their floats agree only to a few roundings.
void compare_with_cpu(const Trial& trial, const std::vector<mu::Tensor>& inputs) {
  const std::vector<mu::Tensor> found = trial.machine->run(inputs);
  const std::vector<mu::Tensor> expected =
      mu::Machine(graph_of(trial.program), options_for(mu::Device::cpu())).run(inputs);
  for (std::size_t i = 0; i < found.size(); ++i) {
    const mu::Expr ours = mu::cast(mu::copy_to(found[i], mu::Device::cpu()), mu::f64);
    const mu::Expr theirs = mu::cast(expected[i], mu::f64);
    const mu::Expr error = mu::where(mu::equal(ours, theirs), 0, mu::abs(ours - theirs));
    const double tolerance = mu::size_of(found[i].dtype()) == 2 ? 2e-2 : 1e-4;
    const mu::Expr agree = mu::all(error <= tolerance * mu::max(mu::abs(theirs)));
    if (!mu::eval(agree, options_for(mu::Device::cpu())).item<bool>()) {
      throw std::runtime_error("output " + std::to_string(i) + " differs from the CPU's");
    }
  }
}

void print_rates(const Rates& rates) {
  std::printf("launch %.1f us, copy %.0f GB/s, multiply-adds %.0f G/s in f32 and %.0f G/s in f64\n",
              rates.launch_seconds * 1e6, rates.bytes / 1e9, rates.f32_instructions / 1e9,
              rates.f64_instructions / 1e9);
  for (const auto& [dtype, rate] : rates.tensor_cores) {
    std::printf("a large matmul in %s: %.0f G/s\n", mu::to_string(dtype).c_str(), rate / 1e9);
  }
  for (const auto& [bytes, reads] : rates.random_reads) {
    std::printf("a table of %6.0f KiB: %5.1f G random reads/s, %5.1f G updates/s\n", bytes / 1024,
                reads / 1e9, rates.random_updates.at(bytes) / 1e9);
  }
}

void print_heading() {
  std::printf("\n%10s %8s %9s %9s %-10s %7s %-8s program\n", "seed", "slowdown", "us", "bound",
              "set by", "kernels", "family");
}

void print_row(const Trial& trial) {
  std::string text = trial.program.formula + ";";
  for (const Operand& operand : trial.program.operands) {
    const mu::Expr& x = operand.input;
    text += " " + x.name() + " " + mu::to_string(mu::TensorType{x.dtype(), x.shape()});
  }
  if (!trial.error.empty()) text += "; FAILED: " + trial.error;
  std::printf("%10ju %8.1f %9.1f %9.1f %-10s %7ju %-8s %s\n", std::uintmax_t{trial.seed},
              trial.slowdown(), trial.seconds * 1e6, trial.bound.seconds * 1e6, trial.bound.limit,
              std::uintmax_t{trial.kernels}, trial.program.family.c_str(), text.c_str());
}

void print_summary(const std::vector<Trial>& worst_first) {
  std::printf("\n%-8s %8s %10s %10s %7s %7s\n", "family", "programs", "within 3x", "beyond 10x",
              "median", "worst");
  std::vector<std::string> names = family_names();
  names.emplace_back("all");
  for (const std::string& name : names) {
    std::vector<double> slowdowns;
    for (const Trial& trial : worst_first) {
      if (name == "all" || name == trial.program.family) slowdowns.push_back(trial.slowdown());
    }
    if (slowdowns.empty()) continue;
    std::printf("%-8s %8zu %10td %10td %7.1f %7.1f\n", name.c_str(), slowdowns.size(),
                std::ranges::count_if(slowdowns, [](double each) { return each <= 3; }),
                std::ranges::count_if(slowdowns, [](double each) { return each > 10; }),
                slowdowns[slowdowns.size() / 2], slowdowns.front());
  }
}

void run(const Flags& flags) {
  const mu::Device device = flags.device == "cpu" ? mu::Device::cpu() : mu::Device::cuda(0);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const auto note = [&flags, start = Clock::now()](const char* what) {
    if (flags.verbose) std::printf("%s after %.1f s\n", what, milliseconds_since(start) / 1e3);
  };
  std::vector<Trial> trials = drawn_trials(flags);
  if (device.is_cuda()) {
    fill_kernel_cache(trials);
    if (!mu::cuda_available()) {
      throw std::runtime_error(
          "there is no GPU to use (MURICEA_LOG=info says why); try --device cpu");
    }
  }
  in_parallel(std::ssize(trials), [&](std::int64_t i) { compile(trials[i], device); });
  note("compiled");
  Rates rates;
  measure_rates(device, rates);
  note("measured the rates");

  OperandPools pools(device);
  for (Trial& trial : trials) {
    trial.bound = bound_of(trial.program, rates);
    recording_errors(trial, [&] {
      const std::vector<mu::Tensor> inputs = pools.inputs_of(trial.program);
      if (flags.check) compare_with_cpu(trial, inputs);
      trial.seconds = best_seconds(*trial.machine, inputs);
      trial.kernels = trial.machine->stats().kernels / trial.machine->stats().runs;
      if (flags.explained.empty()) return;
      std::printf("\nseed %ju\n%s", std::uintmax_t{trial.seed}, trial.machine->explain().c_str());
    });
    trial.machine.reset();
    if (flags.verbose) print_row(trial);
  }
  note("timed");
  // Other work on a host makes its rates look lower for a while, which would flatter every program.
  if (device.is_cpu()) measure_rates(device, rates);
  for (Trial& trial : trials) trial.bound = bound_of(trial.program, rates);
  print_rates(rates);

  const std::uint64_t first_seed = trials.front().seed;
  std::ranges::stable_sort(trials, std::greater(), &Trial::slowdown);
  print_heading();
  std::ranges::for_each(trials | std::views::take(flags.worst), print_row);
  if (flags.explained.empty()) {
    print_summary(trials);
    std::printf("\n--seed %ju draws these again. --explain %ju runs the worst, with its plan.\n",
                std::uintmax_t{first_seed}, std::uintmax_t{trials.front().seed});
  }
  if (!trials.front().error.empty()) throw std::runtime_error("a program failed");
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Flags flags;
  cli::CommandLine command(
      "Times randomly drawn programs against the hardware's limits, and prints the worst.");
  command.add_option("--device", flags.device, "Where to run")
      ->check(CLI::IsMember({"cuda", "cpu"}));
  command.add_integer("--seed", flags.seed, 0, "The first program's seed; by default a fresh one");
  command.add_integer("--count", flags.count, 1, "How many programs to draw");
  command.add_integer("--worst", flags.worst, 0, "How many of them to list");
  command.add_integer("--elements", flags.elements, 1 << 17,
                      "The size of the largest arrays; by default 2^26, or 2^23 on a CPU");
  command.add_repeated("--family", flags.families, "Draws only from these families")
      ->delimiter(',')
      ->check(CLI::IsMember(bench::family_names()));
  command.add_repeated("--explain", flags.explained, "Runs just these programs, with their plans")
      ->delimiter(',')
      ->check(CLI::TypeValidator<std::uint64_t>())
      ->type_name("SEED,...");
  command.add_flag("--check", flags.check, "Also compares each result with the CPU's");
  command.add_flag("--verbose", flags.verbose, "Also prints each program as soon as it is timed");
  return command.run(argc, argv, [&] { bench::run(flags); });
}
