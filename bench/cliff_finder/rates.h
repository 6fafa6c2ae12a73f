// What a device can do at best, as measured by the plainest loops and kernels. But for the launch
// and the large matmuls, they are written by hand and owe nothing to Muricea's compiler.
#pragma once

#include <muricea/muricea.h>

#include <cmath>
#include <map>
#include <vector>

namespace bench {

/// Returns the least time of a run in seconds, over a few batches of runs.
double best_seconds(const muricea::Machine& machine, const std::vector<muricea::Tensor>& inputs);

struct Rates {
  /// A run that adds 1 to one number.
  double launch_seconds = HUGE_VAL;
  /// The bytes that a large copy reads and writes in a second.
  double bytes = 0;
  /// Multiply-adds a second, in registers.
  double f32_instructions = 0;
  double f64_instructions = 0;
  /// Multiply-adds a second in a large matmul, for the dtypes that a GPU has tensor cores for.
  std::map<muricea::DType, double> tensor_cores;
  /// Independent 4-byte accesses a second to random places in a table, by the table's bytes.
  std::map<double, double> random_reads;
  std::map<double, double> random_updates;
};

/// Measures all the rates, and keeps those that are better than what `rates` holds.
void measure_rates(muricea::Device device, Rates& rates);

}  // namespace bench
