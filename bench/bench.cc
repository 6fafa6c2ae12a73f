// Checks each workload's result and then times it, by the method and in the format of peers.py.
#include <muricea/muricea.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "muricea/bench/timing.h"
#include "muricea/bench/workloads/workloads.h"
#include "muricea/tools/cli/command_line.h"

namespace bench {
namespace {

namespace mu = muricea;

struct Flags {
  std::string device = "cuda";
  std::vector<std::string> only;
  bool small = false;
  bool profile = false;
};

std::size_t bytes_of(const mu::Tensor& tensor) {
  return mu::size_of(tensor.dtype()) * static_cast<std::size_t>(tensor.shape().count());
}

// The mean of |x[i]| * (1 + i % 7), as in science.py. The weights make it depend on the order. It
// is compared to four digits, so f32 holds the elements well enough.
double checksum(const mu::Tensor& tensor) {
  const std::vector<float> values = tensor.to_vector<float>();
  double total = 0;
  for (std::size_t i = 0; i < values.size(); ++i) total += std::abs(values[i]) * (1.0 + i % 7);
  return total / static_cast<double>(values.size());
}

// Checks and times one workload, and returns the fields of its line of JSON.
std::string measure(const Workload& workload, mu::Device device, const Flags& flags) {
  const int shrink = device.is_cpu() ? kShrinkOnCpu : 1;
  const Job job = workload.prepare(flags.small ? kShrinkWhenSmall : shrink);
  std::vector<mu::Tensor> resident;
  resident.reserve(job.inputs.size());
  for (const mu::Tensor& input : job.inputs) resident.push_back(mu::copy_to(input, device));

  mu::Options options = job.options;
  options.placement = device.is_cpu() ? mu::Placement::cpu : mu::Placement::require_cuda;
  const auto start = Clock::now();
  const mu::Machine machine(job.graph, options);
  const std::vector<mu::Tensor> results =
      machine.run(job.checked_inputs.empty() ? resident : job.checked_inputs);
  results[0].wait();
  const double first_ms = milliseconds_since(start);
  const mu::Stats first_run = machine.stats();
  job.check(results);

  std::vector<mu::Tensor> latest;
  const std::clock_t ticks_before = std::clock();
  const double ms = steady_ms([&] { latest = machine.run(resident); }, [&] { latest[0].wait(); });
  const double cpu_ms = 1e3 * static_cast<double>(std::clock() - ticks_before) / CLOCKS_PER_SEC /
                        static_cast<double>(machine.stats().runs - first_run.runs);
  if (flags.profile) {
    mu::Profile profile;
    machine.run(resident, {.profile = &profile});
    std::cerr << workload.name << '\n' << profile << '\n';
  }
  std::ostringstream fields;
  fields << std::fixed << std::setprecision(4) << R"("ms": )" << ms << R"(, "first_ms": )"
         << first_ms << R"(, "kernels": )" << first_run.kernels << R"(, "compiles": )"
         << first_run.compiles << R"(, "captures": )" << machine.stats().graph_captures
         << R"(, "cpu_ms": )" << cpu_ms << R"(, "device": ")" << flags.device << '"';
  if (device.is_cuda()) {
    fields << R"(, "peak_mib": )" << std::setprecision(1)
           << static_cast<double>(machine.stats().peak_device_bytes) / (1 << 20);
  }
  if (workload.reports_rate) {
    std::size_t bytes = bytes_of(results[0]);
    for (const mu::Tensor& input : resident) bytes += bytes_of(input);
    fields << R"(, "gb_per_s": )" << std::setprecision(1) << static_cast<double>(bytes) / ms / 1e6;
  }
  if (workload.has_peers_data) {
    fields << R"(, "check": )" << std::defaultfloat << std::setprecision(9) << checksum(results[0]);
  }
  return fields.str();
}

std::vector<Workload> chosen(const Flags& flags) {
  std::vector<Workload> all = workloads();
  if (flags.only.empty()) return all;
  std::vector<Workload> some;
  for (const std::string& name : flags.only) {
    const auto found = std::ranges::find(all, name, &Workload::name);
    if (found == all.end()) throw std::invalid_argument("there is no workload \"" + name + "\"");
    some.push_back(*found);
  }
  return some;
}

void run(const Flags& flags) {
  const mu::Device device = flags.device == "cpu" ? mu::Device::cpu() : mu::Device::cuda(0);
  const std::vector<Workload> list = chosen(flags);
  if (device.is_cuda() && !mu::cuda_available()) {
    throw std::runtime_error(
        "there is no GPU to use (MURICEA_LOG=info says why); try --device cpu");
  }

  bool failed = false;
  for (const Workload& workload : list) {
    if (workload.gpu_only && device.is_cpu()) continue;
    std::ostringstream fields;
    try {
      fields << measure(workload, device, flags);
    } catch (const std::exception& error) {  // one failure must not hide the other rows
      fields << R"("error": )" << std::quoted(error.what());
      failed = true;
    }
    std::cout << R"({"workload": ")" << workload.name << R"(", "peer": "muricea", )" << fields.str()
              << "}\n"
              << std::flush;
  }
  if (failed) throw std::runtime_error("a workload failed");
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Flags flags;
  cli::CommandLine command("Checks and times workloads, and prints a line of JSON for each.");
  std::string names = "The workloads are:";
  for (const bench::Workload& workload : bench::workloads()) names += "\n  " + workload.name;
  command.footer(names);
  command.add_option("--device", flags.device, "Where to run")
      ->check(CLI::IsMember({"cuda", "cpu"}));
  command.add_repeated("--only", flags.only, "Runs only these workloads")
      ->delimiter(',')
      ->type_name("NAME,...");
  command.add_flag("--small", flags.small, "Uses small sizes, for a quick check");
  command.add_flag("--profile", flags.profile, "Also prints each workload's profile, to stderr");
  return command.run(argc, argv, [&] { bench::run(flags); });
}
