// The options of a Machine, and of one run.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "muricea/core/options/blocking.h"
#include "muricea/core/options/policy.h"
#include "muricea/core/options/profile.h"
#include "muricea/core/options/progress.h"
#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// How a Machine compiles and runs its graph. Later releases may append fields.
struct Options {
  /// Where the graph runs. The environment variable MURICEA_PLACEMENT replaces `automatic`.
  Placement placement = Placement::automatic;
  /// How accurately f32 and c64 matmuls are computed.
  Precision precision = Precision::full;
  /// The most GPU memory to use, in bytes, or 0 for whatever is free. Work that needs more runs in
  /// tiles.
  std::size_t device_memory_limit = 0;
  /// The most CPU threads that a run, or the compiling of its GPU kernels, uses. 0 means one for
  /// each core that the process may use, even if the thread that makes the Machine is pinned.
  int threads = 0;

  /// Makes a run throw a NumericError that names the first node to produce a NaN or an infinity.
  /// This is slow.
  bool watch = false;
  /// Nodes whose values each run prints to stderr.
  std::vector<Expr> trace = {};
  /// If set, it receives a host copy of each traced value, and nothing is printed.
  std::function<void(const std::string& name, const Tensor& value)> on_trace = {};

  /// Whether repeated runs on a GPU may be replayed as a CUDA Graph. While a call of cuBLAS is
  /// being recorded, CUDA refuses `cudaDeviceSynchronize` from the program's other threads.
  bool replay = true;

  /// The most steps of a `repeat` that one pass over memory takes, or 0 to choose that for speed.
  /// Only 0 lets a loop whose points are independent become one kernel.
  int steps_per_pass = 0;

  /// Whether to tune each matmul on a GPU, as `tune_product` does, unless a similar one has been
  /// tuned. Tuning takes seconds and extra memory, so it is skipped under a `device_memory_limit`.
  bool tune = false;
  /// Makes each matmul on a GPU use Muricea's plain template, with these tile sizes.
  std::optional<Blocking> blocking = {};
};

/// The options of one run. Later releases may append fields.
struct RunOptions {
  /// A callback after each tile, so only a plan with tiles calls it. It is called on the thread
  /// that started the run. A run that it cancels makes no updates.
  Progress progress = {};
  /// If set, the run writes its timings there. It then launches kernels one by one, and waits for
  /// the device.
  Profile* profile = nullptr;
  /// A `cudaStream_t` of yours, with which the run is ordered: the run sees the work queued before
  /// it, and work queued after it sees the results. If all tensors are on the device, the host does
  /// not wait. You may drop a tensor of the run while the stream still works on it.
  void* stream = nullptr;
};

}  // namespace muricea
#pragma GCC visibility pop
