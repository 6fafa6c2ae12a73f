// The workloads, written with the public API as a user would write them. peers.py, science.py and
// models.py in bench/ have the same workloads in PyTorch and JAX.
#pragma once

#include <muricea/muricea.h>

#include <functional>
#include <string>
#include <vector>

namespace bench {

/// The large workloads are this many times smaller on a CPU.
inline constexpr int kShrinkOnCpu = 16;
/// They are this many times smaller in a quick check, whose times mean little.
inline constexpr int kShrinkWhenSmall = 256;

struct Job {
  muricea::Graph graph;
  /// The inputs, on any device.
  std::vector<muricea::Tensor> inputs;
  /// Throws unless the first run's results match those of plain f64 loops.
  std::function<void(const std::vector<muricea::Tensor>& results)> check;
  /// The benchmark overrides the placement.
  muricea::Options options = {};
  /// If there are any, the first run takes these inputs instead. They serve where the reference
  /// would take too long for the timed ones.
  std::vector<muricea::Tensor> checked_inputs = {};
};

struct Workload {
  std::string name;
  /// Makes the graph and its inputs. `shrink` is 1, `kShrinkOnCpu` or `kShrinkWhenSmall`.
  std::function<Job(int shrink)> prepare;
  bool gpu_only = false;
  /// Whether it only moves memory, and so is measured against the copy rate.
  bool reports_rate = false;
  /// Whether the peer has the very same inputs, so that the two sides' checksums must agree.
  bool has_peers_data = false;
};

std::vector<Workload> workloads();

}  // namespace bench
