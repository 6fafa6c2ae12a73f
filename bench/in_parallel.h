// A plain parallel loop, for the benchmarks' own work: making data, computing references, and
// measuring the machine.
#pragma once

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <thread>
#include <vector>

namespace bench {

/// The cores that this process may run on, which may be few of the machine's.
inline std::int64_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/// Calls `work(i)` for each i below `count`. Each thread takes one run of consecutive indices.
/// `work` must not throw.
template <class Work>
void in_parallel(std::int64_t count, const Work& work) {
  const std::int64_t parts = std::min(usable_cores(), count);
  const auto do_part = [&](std::int64_t part) {
    for (std::int64_t i = count * part / parts, end = count * (part + 1) / parts; i < end; ++i) {
      work(i);
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(parts));
  for (std::int64_t part = 1; part < parts; ++part) threads.emplace_back(do_part, part);
  if (parts > 0) do_part(0);
}

}  // namespace bench
